/* cuBLAS, loaded only by runs that form Gram matrices. */
#include "device/cuda/gpu.h"

#include <cublas_v2.h>
#include <dlfcn.h>

#define EACH_BLAS_CALL(CALL)                                                                                 \
  CALL(cublasCreate)                                                                                         \
  CALL(cublasDestroy)                                                                                        \
  CALL(cublasSetStream)                                                                                      \
  CALL(cublasGetStatusString) CALL(cublasSgemmStridedBatched) CALL(cublasDgemmStridedBatched)

struct blas {
  EACH_BLAS_CALL(DECLARE_SYMBOL)
  cublasHandle_t handle;
};

static bool check(const struct blas *blas, cublasStatus_t status, lockstep_error *error) {
  return status == CUBLAS_STATUS_SUCCESS ||
         fail(error, "cuBLAS failed: %s", blas->cublasGetStatusString(status));
}

#define LIBRARY_NAME(version) "libcublas.so." SYMBOL_TEXT(version)

/* Looks where the linker would: on the search path, and then in the toolkit that built the kernels. */
static bool load(struct blas *blas, lockstep_error *error) {
  void *library = dlopen(LIBRARY_NAME(CUBLAS_VER_MAJOR), RTLD_NOW | RTLD_NODELETE);
  if (!library)
    library = dlopen(TOOLKIT_LIBRARIES "/" LIBRARY_NAME(CUBLAS_VER_MAJOR), RTLD_NOW | RTLD_NODELETE);
  if (!library)
    return refuse(error, "--device cuda: this method needs cuBLAS; put its folder in LD_LIBRARY_PATH (%s)",
                  dlerror());
#define LOAD(name) LOAD_SYMBOL(*blas, library, name, error)
  EACH_BLAS_CALL(LOAD)
  dlclose(library);
  return !failed(error);
}

/* cuBLAS reads most of itself from disk only at its first product, in each precision. */
static void finish_loading(struct gpu *gpu, lockstep_error *error) {
  struct gram_job job = {.lead = 32, .depth = 128, .parts = 64};
  int64_t bytes = (int64_t)job.lead * job.depth * job.parts * (int64_t)sizeof(double);
  job.panel = gpu_scratch(gpu, USE_ENTRIES, bytes, error);
  job.products = gpu_scratch(gpu, USE_PARTIALS, bytes, error);
  card_zero(&gpu->card, job.panel, bytes, error);
  for (lockstep_precision arithmetic = LOCKSTEP_F32; arithmetic <= LOCKSTEP_F64; arithmetic++)
    blas_multiply(gpu, card_program(&gpu->card, arithmetic), &job, error);
  card_wait(&gpu->card, error);
}

bool blas_open(struct gpu *gpu, lockstep_error *error) {
  if (gpu->blas || failed(error)) return !failed(error);
  struct blas *blas = pool_array(&gpu->pool, struct blas, 1, error);
  if (!blas || !load(blas, error) || !check(blas, blas->cublasCreate(&blas->handle), error)) return false;
  gpu->blas = blas;
  if (check(blas, blas->cublasSetStream(blas->handle, gpu->card.stream), error)) finish_loading(gpu, error);
  return !failed(error);
}

void blas_close(struct blas *blas) {
  if (blas) blas->cublasDestroy(blas->handle);
}

/* cuBLAS reads a part, stored by rows, as its transpose A, so the product is A A'. */
void blas_multiply(struct gpu *gpu, const struct program *program, const struct gram_job *job,
                   lockstep_error *error) {
  if (failed(error)) return;
  const struct blas *blas = gpu->blas;
  int lead = job->lead;
  long long part = (long long)lead * job->depth;
  long long area = (long long)lead * lead;
  cublasStatus_t status =
      program->real_bytes == sizeof(float)
          ? blas->cublasSgemmStridedBatched(blas->handle, CUBLAS_OP_N, CUBLAS_OP_T, lead, lead, job->depth,
                                            &(float){1}, job->panel, lead, part, job->panel, lead, part,
                                            &(float){}, job->products, lead, area, job->parts)
          : blas->cublasDgemmStridedBatched(blas->handle, CUBLAS_OP_N, CUBLAS_OP_T, lead, lead, job->depth,
                                            &(double){1}, job->panel, lead, part, job->panel, lead, part,
                                            &(double){}, job->products, lead, area, job->parts);
  check(blas, status, error);
}
