#include "device/cuda/card.h"

#include <dlfcn.h>
#include <string.h>

/* The compiled programs. */
alignas(16) static const unsigned char narrow_image[] = {
#embed "narrow.fatbin"
};
alignas(16) static const unsigned char mixed_image[] = {
#embed "mixed.fatbin"
};
alignas(16) static const unsigned char wide_image[] = {
#embed "wide.fatbin"
};

static const char *cause_of(const struct card *card, CUresult result) {
  const char *cause = nullptr;
  card->driver.cuGetErrorString(result, &cause);
  return cause ? cause : "unknown error";
}

static bool check(const struct card *card, CUresult result, lockstep_error *error) {
  return result == CUDA_SUCCESS || fail(error, "the GPU (%s) failed: %s", card->name, cause_of(card, result));
}

#define CALL(card, error, function, ...)                                                                     \
  (!failed(error) && check(card, (card)->driver.function(__VA_ARGS__), error))

void load_symbol(void *library, const char *name, void *function, lockstep_error *error) {
  void *address = dlsym(library, name);
  if (!address) (void)refuse(error, "--device cuda: %s", dlerror());
  memcpy(function, &address, sizeof address);
}

/* The driver stays loaded, as it does not survive being unloaded. */
static bool find_device(struct card *card, int place, lockstep_error *error) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
  if (!library)
    return refuse(error, "--device cuda: no GPU, as this node has no NVIDIA driver (%s)", dlerror());
#define LOAD(name) LOAD_SYMBOL(card->driver, library, name, error)
  EACH_DRIVER_CALL(LOAD)
  dlclose(library);
  if (failed(error)) return false;
  int count = 0;
  CUresult result = card->driver.cuInit(0);
  if (result == CUDA_SUCCESS) result = card->driver.cuDeviceGetCount(&count);
  if (count == 0)
    return refuse(error, "--device cuda: no GPU is visible to this process (%s)",
                  cause_of(card, result == CUDA_SUCCESS ? CUDA_ERROR_NO_DEVICE : result));
  return CALL(card, error, cuDeviceGet, &card->device, place % count) &&
         CALL(card, error, cuDeviceGetName, card->name, sizeof card->name, card->device);
}

static void load_program(struct card *card, struct program *program, const void *image, int64_t real_bytes,
                         lockstep_error *error) {
#define KERNEL_NAME(name) #name,
  static const char *const names[] = {EACH_KERNEL(KERNEL_NAME)};
  if (failed(error)) return;
  CUresult result = card->driver.cuModuleLoadData(&program->module, image);
  if (result != CUDA_SUCCESS)
    (void)refuse(
        error, "--device cuda: this build's kernels, made by CUDA %d.%d for %s, do not load on the %s: %s",
        CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10, PROGRAM_TARGETS, card->name, cause_of(card, result));
  program->real_bytes = real_bytes;
  for (int kernel = 0; kernel < KERNEL_COUNT; kernel++) {
    int blocks = 0;
    (void)CALL(card, error, cuModuleGetFunction, &program->functions[kernel], program->module, names[kernel]);
    (void)CALL(card, error, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, program->functions[kernel],
               THREADS, 0);
    program->resident[kernel] = blocks * card->processors;
  }
  for (int kernel = KERNEL_dense_batch; kernel <= KERNEL_sparse_logistic; kernel++)
    (void)CALL(card, error, cuFuncSetAttribute, program->functions[kernel],
               CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, card->table_bytes);
}

bool card_open(struct card *card, int place, lockstep_precision rows, lockstep_error *error) {
  if (!find_device(card, place, error) ||
      !CALL(card, error, cuDeviceGetAttribute, &card->processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
            card->device) ||
      !CALL(card, error, cuDeviceGetAttribute, &card->table_bytes,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, card->device) ||
      !CALL(card, error, cuDevicePrimaryCtxRetain, &card->context, card->device))
    return false;
  /* The L1 cache shares this memory, and reads in flight need room there. */
  card->table_bytes = card->table_bytes / 20 * 17;
  card_enter(card);
  (void)CALL(card, error, cuStreamCreate, &card->stream, CU_STREAM_NON_BLOCKING);
  if (rows == LOCKSTEP_F32) load_program(card, &card->programs[0], narrow_image, sizeof(float), error);
  load_program(card, &card->programs[1], rows == LOCKSTEP_F32 ? mixed_image : wide_image, sizeof(double),
               error);
  card_leave(card);
  return !failed(error);
}

void card_close(struct card *card) {
  if (!card->context) return;
  card_enter(card);
  for (int index = 0; index < COUNT_OF(card->programs); index++)
    if (card->programs[index].module) card->driver.cuModuleUnload(card->programs[index].module);
  if (card->stream) card->driver.cuStreamDestroy(card->stream);
  card_leave(card);
  card->driver.cuDevicePrimaryCtxRelease(card->device);
}

void card_enter(const struct card *card) { card->driver.cuCtxPushCurrent(card->context); }
void card_leave(const struct card *card) { card->driver.cuCtxPopCurrent(&(CUcontext){}); }

int64_t card_free_bytes(const struct card *card, lockstep_error *error) {
  size_t available = 0;
  size_t total = 0;
  (void)CALL(card, error, cuMemGetInfo, &available, &total);
  return (int64_t)available;
}

void *card_allocate(const struct card *card, int64_t bytes, lockstep_error *error) {
  CUdeviceptr memory = 0;
  if (failed(error)) return nullptr;
  CUresult result = card->driver.cuMemAlloc(&memory, (size_t)greatest(bytes, 1));
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    (void)fail(error, "the GPU (%s) has no room for another %.3g GB; use more GPUs", card->name,
               (double)bytes / 1e9);
  return check(card, result, error) ? (void *)memory : nullptr;
}

void card_free(const struct card *card, void *memory) {
  if (!memory) return;
  card->driver.cuStreamSynchronize(card->stream);
  card->driver.cuMemFree((CUdeviceptr)memory);
}

void card_zero(const struct card *card, void *memory, int64_t bytes, lockstep_error *error) {
  if (bytes > 0)
    (void)CALL(card, error, cuMemsetD8Async, (CUdeviceptr)memory, 0, (size_t)bytes, card->stream);
}

void card_upload(const struct card *card, void *to, const void *from, int64_t bytes, lockstep_error *error) {
  if (bytes > 0)
    (void)CALL(card, error, cuMemcpyHtoDAsync, (CUdeviceptr)to, from, (size_t)bytes, card->stream);
}

void card_download(const struct card *card, void *to, const void *from, int64_t bytes,
                   lockstep_error *error) {
  if (bytes > 0)
    (void)CALL(card, error, cuMemcpyDtoHAsync, to, (CUdeviceptr)from, (size_t)bytes, card->stream);
  card_wait(card, error);
}

void card_wait(const struct card *card, lockstep_error *error) {
  (void)CALL(card, error, cuStreamSynchronize, card->stream);
}

void card_launch(const struct card *card, struct launch launch, const void *argument, lockstep_error *error) {
  void *arguments[] = {(void *)argument};
  if (launch.blocks > 0)
    (void)CALL(card, error, cuLaunchKernel, launch.program->functions[launch.kernel], (unsigned)launch.blocks,
               1, 1, (unsigned)launch.threads, 1, 1, (unsigned)launch.shared_bytes, card->stream, arguments,
               nullptr);
}

void card_cover(const struct card *card, const struct program *program, enum kernel kernel, int64_t count,
                const void *argument, lockstep_error *error) {
  int64_t blocks = least(divide_up(count, THREADS), 8 * (int64_t)program->resident[kernel]);
  card_launch(card, (struct launch){program, kernel, blocks, THREADS, 0}, argument, error);
}
