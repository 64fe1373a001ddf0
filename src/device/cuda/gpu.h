/* What the files of the CUDA device share. */
#ifndef DEVICE_CUDA_GPU_H
#define DEVICE_CUDA_GPU_H

#include "device/cuda/card.h"
#include "device/device.h"

/* Memory on the GPU that grows to the largest size asked of it, and the host's array that it stands for. */
struct mirror {
  void *memory;
  int64_t capacity;
  const void *host; /* null for none */
  int64_t bytes;
  bool written;
};

enum use {
  /* The shard. */
  USE_VALUES,
  USE_INDICES,
  USE_STARTS,
  USE_LABELS,
  USE_WEIGHTS,
  USE_OFFSETS,
  USE_SLOTS,
  USE_UNITS,
  /* Scratch. */
  USE_COEFFICIENTS,
  USE_ENTRIES,
  USE_PARTIALS,
  USE_TALLIES,
  USE_PEAKS,
  USE_TOTALS,
  USE_BEFORE,
  /* Arrays of the caller's that serve a whole operation. */
  USE_PARAMETERS,
  USE_GRADIENT,
  USE_SQUARES,
  USE_SUMS,
  USE_BASELINE,
  USE_DERIVATIVES,
  USE_PENALTY,
  USE_SCALE,
  USE_FIRST,
  USE_SECOND,
  USE_TOTAL,
  USE_COLUMNS,
  USE_CENTRE,
  USE_PLACES,
  USE_GRAM_UNITS,
  USE_GRAM,
  /* And those that go by position. */
  USE_LIST,
  USE_FOLDS,
  USE_MULTIPLIERS,
  USE_MARGINS,
  USE_CURVATURES,
  USE_COUPLINGS,
  USE_COUNT
};

enum access { READ = 1, WRITE = 2 };
constexpr int MAX_HOLDS = 32;

struct gpu {
  struct device device;
  struct pool pool;
  struct card card;
  struct blas *blas;
  struct matrix matrix;
  int32_t *slots; /* sparse: the host's copies of the matrix's */
  double *units;
  int64_t row_values; /* in this rank's mean row */
  double heaviest;    /* weight */
  int64_t entry_limit;
  struct gradient_parts parts; /* of a held gradient, left for the next update to add */
  const struct program *parts_program;
  struct mirror mirrors[USE_COUNT];
  struct mirror holds[MAX_HOLDS];
  int hold_count;
};

/* Makes the last gradient whole. Every operation that could see it, or reuse its partials, starts with this.
 */
static inline void gpu_add_parts(struct gpu *gpu, lockstep_error *error) {
  if (gpu->parts.parts)
    card_cover(&gpu->card, gpu->parts_program, KERNEL_add_parts, gpu->parts.count, &gpu->parts, error);
  gpu->parts.parts = 0;
}

/* ---- memory.c ---- */

/* The content is lost when it grows. */
void *gpu_scratch(struct gpu *gpu, enum use use, int64_t bytes, lockstep_error *error);

/* `count` fixed-point sums, all zero, in the program's arithmetic. */
fixed *gpu_totals(struct gpu *gpu, const struct program *program, int64_t count, lockstep_error *error);

/* Where kernels find an array of the host's: in its hold, or else in a copy. Null for null. */
void *gpu_mirror(struct gpu *gpu, enum use use, const void *host, int64_t bytes, enum access access,
                 lockstep_error *error);

static inline double *gpu_doubles(struct gpu *gpu, enum use use, const double *host, int64_t count,
                                  enum access access, lockstep_error *error) {
  return gpu_mirror(gpu, use, host, count * (int64_t)sizeof *host, access, error);
}

/* Positions begin .. begin + count of a selection, as kernels see them. */
struct selection gpu_selection(struct gpu *gpu, const struct selection *rows, int32_t begin, int32_t count,
                               lockstep_error *error);

/* Brings back the written copies, from use `first` on. With none, the queue runs on. */
void gpu_fetch(struct gpu *gpu, enum use first, lockstep_error *error);

void gpu_hold(struct device *device, const void *array, int64_t bytes, bool written, lockstep_error *error);
void gpu_release(struct device *device, lockstep_error *error);

/* ---- matrix.c ---- */

/* Refuses a shard that would leave no room to work in. */
bool gpu_load_rows(struct gpu *gpu, const lockstep_options *options, lockstep_error *error);

/* ---- evaluate.c and gram.c ---- */

void gpu_evaluate(struct device *device, const struct request *request, lockstep_error *error);
void gpu_gram(struct device *device, const struct gram_request *request, lockstep_error *error);

/* ---- blas.c ---- */

/* Loads cuBLAS, unless that has been done. */
bool blas_open(struct gpu *gpu, lockstep_error *error);
void blas_close(struct blas *blas);

/* Sets each of the job's products to P'P for its part P of the panel. */
void blas_multiply(struct gpu *gpu, const struct program *program, const struct gram_job *job,
                   lockstep_error *error);

#endif
