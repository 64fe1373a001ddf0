/* One GPU, through NVIDIA's driver. The driver is loaded when a card is opened, so nothing of CUDA is needed
 * to start the program. Work is queued in order. Once the error is set, these functions do nothing. */
#ifndef DEVICE_CUDA_CARD_H
#define DEVICE_CUDA_CARD_H

#include "base/error.h"
#include "device/cuda/kernels/arguments.h"

#include <cuda.h>

/* NVIDIA's headers rename some functions by macro, and a name passed through these is renamed alike. */
#define DECLARE_SYMBOL(name) typeof(name) *name;
#define SYMBOL_TEXT(name) #name
#define LOAD_SYMBOL(table, library, name, error)                                                             \
  load_symbol(library, SYMBOL_TEXT(name), &(table).name, error);

/* Stores the address of a library's function in the pointer at `function`. */
void load_symbol(void *library, const char *name, void *function, lockstep_error *error);

/* clang-format off */
#define EACH_DRIVER_CALL(CALL) \
  CALL(cuInit) CALL(cuGetErrorString) CALL(cuDeviceGetCount) \
  CALL(cuDeviceGet) CALL(cuDeviceGetName) CALL(cuDeviceGetAttribute) \
  CALL(cuDevicePrimaryCtxRetain) CALL(cuDevicePrimaryCtxRelease) CALL(cuCtxPushCurrent) \
  CALL(cuCtxPopCurrent) CALL(cuStreamCreate) CALL(cuStreamDestroy) \
  CALL(cuStreamSynchronize) CALL(cuModuleLoadData) CALL(cuModuleUnload) \
  CALL(cuModuleGetFunction) CALL(cuFuncSetAttribute) CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
  CALL(cuLaunchKernel) CALL(cuMemGetInfo) CALL(cuMemAlloc) \
  CALL(cuMemFree) CALL(cuMemsetD8Async) CALL(cuMemcpyHtoDAsync) \
  CALL(cuMemcpyDtoHAsync)
/* clang-format on */

#define KERNEL_NUMBER(name) KERNEL_##name,
enum kernel { EACH_KERNEL(KERNEL_NUMBER) KERNEL_COUNT };

/* The kernels of one arithmetic. */
struct program {
  CUmodule module;
  CUfunction functions[KERNEL_COUNT];
  int resident[KERNEL_COUNT]; /* blocks of THREADS that the card runs at once */
  int64_t real_bytes;
};

struct card {
  struct {
    EACH_DRIVER_CALL(DECLARE_SYMBOL)
  } driver;
  CUdevice device;
  CUcontext context;
  CUstream stream;
  char name[128];
  int processors;
  int table_bytes;            /* shared memory that a block may ask for */
  struct program programs[2]; /* float32 arithmetic, if the rows are float32; float64 */
};

/* Takes GPU number `place` modulo their count. Close the zeroed card that was passed even if this fails. */
bool card_open(struct card *card, int place, lockstep_precision rows, lockstep_error *error);
void card_close(struct card *card);

/* All calls below stand between these two, which leave the thread's own CUDA context as it was. */
void card_enter(const struct card *card);
void card_leave(const struct card *card);

static inline const struct program *card_program(const struct card *card, lockstep_precision arithmetic) {
  return &card->programs[arithmetic == LOCKSTEP_F64 || !card->programs[0].module];
}

int64_t card_free_bytes(const struct card *card, lockstep_error *error);
void *card_allocate(const struct card *card, int64_t bytes, lockstep_error *error);
void card_free(const struct card *card, void *memory); /* waits for the queue */
void card_zero(const struct card *card, void *memory, int64_t bytes, lockstep_error *error);

/* The host's array is free again, or filled, on return. */
void card_upload(const struct card *card, void *to, const void *from, int64_t bytes, lockstep_error *error);
void card_download(const struct card *card, void *to, const void *from, int64_t bytes, lockstep_error *error);
void card_wait(const struct card *card, lockstep_error *error);

struct launch {
  const struct program *program;
  enum kernel kernel;
  int64_t blocks; /* none is allowed */
  int threads, shared_bytes;
};

/* The argument is copied. */
void card_launch(const struct card *card, struct launch launch, const void *argument, lockstep_error *error);

/* Launches a kernel whose threads stride over `count` items. */
void card_cover(const struct card *card, const struct program *program, enum kernel kernel, int64_t count,
                const void *argument, lockstep_error *error);

#endif
