/* Gram matrices of sampled rows: through BLAS, or pair by pair where the rows are nearly empty. */
#include "base/blas.h"
#include "base/parallel.h"
#include "device/cpu.h"

#include <string.h>

constexpr int PANEL_ROWS = 256;
constexpr int LINES = 4;

struct job {
  struct cpu *cpu;
  const struct gram_request *request;
  const struct row_kernels *kernels;
  struct stretch stretch;
  const int32_t *places;
  int size, workers;
  bool by_pairs;
  lockstep_precision precision; /* of the workers' sums */
};

static void *memory_of(const struct job *job, int part, enum worker_buffer which) {
  return job->cpu->workers[part].buffers[which].memory;
}

static void multiply_panels(const struct job *job, int32_t begin, int32_t end, void *panel, void *gram) {
  for (; begin < end; begin += PANEL_ROWS) {
    int rows = (int)least(PANEL_ROWS, end - begin);
    job->kernels->expand(job->request, job->stretch.block, job->stretch.block_start, begin, begin + rows,
                         job->places, panel);
    if (job->precision == LOCKSTEP_F32)
      cblas_ssyrk(CblasRowMajor, CblasLower, CblasTrans, job->size, rows, 1, panel, job->size, 1, gram,
                  job->size);
    else
      cblas_dsyrk(CblasRowMajor, CblasLower, CblasTrans, job->size, rows, 1, panel, job->size, 1, gram,
                  job->size);
  }
}

struct entry {
  int64_t place;
  double value;
};

/* Lists the non-zeros of one uncentred row of Z. */
static int list_entries(const struct job *job, int32_t position, struct entry *entries) {
  const struct gram_request *request = job->request;
  const row_block *block = job->stretch.block;
  int32_t row = selected_row(&request->rows, position) - job->stretch.block_start;
  int64_t outputs = request->outputs;
  int count = 0;
  for (int64_t at = block->starts[row]; at <= block->starts[row + 1]; at++) {
    bool constant = at == block->starts[row + 1];
    int32_t place = constant ? request->column_count : job->places[block->indices[at]];
    if (place < 0) continue;
    double x = constant ? 1 : row_value(block, at);
    for (int64_t k = 0; k < outputs; k++)
      entries[count++] =
          (struct entry){place * outputs + k, x * request->multipliers[position * outputs + k]};
  }
  return count;
}

/* The pairs of entries first .. first + LINES with themselves and all before. Few loops end, so few ends are
 * mistaken. */
static void add_lines(const struct entry *restrict entries, int first, int64_t size, double *restrict gram) {
  const struct entry *own = entries + first;
  double *lines[LINES];
#pragma GCC unroll 4
  for (int a = 0; a < LINES; a++) lines[a] = gram + own[a].place * size;
  for (int b = 0; b < first; b++) {
#pragma GCC unroll 4
    for (int a = 0; a < LINES; a++) lines[a][entries[b].place] += own[a].value * entries[b].value;
  }
#pragma GCC unroll 4
  for (int a = 0; a < LINES; a++) {
#pragma GCC unroll 4
    for (int b = 0; b <= a; b++) lines[a][own[b].place] += own[a].value * own[b].value;
  }
}

/* A pair lands on either side of the diagonal, as a row's columns are in no order; add_part folds them. */
static void multiply_pairs(const struct job *job, int32_t begin, int32_t end, struct entry *entries,
                           double *gram) {
  for (int32_t position = begin; position < end; position++) {
    int count = list_entries(job, position, entries);
    for (int padding = 0; padding < LINES; padding++)
      entries[count + padding] = (struct entry){padding % job->size, 0};
    for (int a = 0; a < count; a += LINES) add_lines(entries, a, job->size, gram);
  }
}

static void multiply_part(void *context, int part, int parts) {
  const struct job *job = context;
  int32_t count = job->stretch.end - job->stretch.begin;
  int32_t begin = job->stretch.begin + (int32_t)share_start(count, parts, part);
  int32_t end = job->stretch.begin + (int32_t)share_start(count, parts, part + 1);
  if (job->by_pairs)
    multiply_pairs(job, begin, end, memory_of(job, part, WORKER_ROWS), memory_of(job, part, WORKER_GRAM));
  else
    multiply_panels(job, begin, end, memory_of(job, part, WORKER_ROWS), memory_of(job, part, WORKER_GRAM));
}

static void clear_part(void *context, int part, int) {
  const struct job *job = context;
  memset(memory_of(job, part, WORKER_GRAM), 0,
         (size_t)job->size * (size_t)job->size * precision_bytes(job->precision));
}

static void add_part(void *context, int part, int parts) {
  const struct job *job = context;
  int64_t size = job->size;
  for (int64_t i = part; i < size; i += parts) {
    double *line = job->request->gram + i * size;
    memset(line, 0, (size_t)(i + 1) * sizeof *line);
    for (int worker = 0; worker < job->workers; worker++) {
      const float *narrow = memory_of(job, worker, WORKER_GRAM);
      const double *wide = memory_of(job, worker, WORKER_GRAM);
      if (job->precision == LOCKSTEP_F32)
        for (int64_t j = 0; j <= i; j++) line[j] += narrow[i * size + j];
      else
        for (int64_t j = 0; j <= i; j++) line[j] += wide[i * size + j];
      for (int64_t j = 0; job->by_pairs && j < i; j++) line[j] += wide[j * size + i];
    }
  }
}

static const int32_t *place_columns(struct cpu *cpu, const struct gram_request *request,
                                    lockstep_error *error) {
  int32_t columns = cpu->device.shard->schema.columns;
  int32_t *places = buffer_reserve(&cpu->places, columns * (int64_t)sizeof *places, error);
  if (!places) return nullptr;
  memset(places, -1, (size_t)columns * sizeof *places);
  for (int32_t j = 0; j < request->column_count; j++) places[request->columns ? request->columns[j] : j] = j;
  return places;
}

void cpu_gram(struct device *device, const struct gram_request *request, lockstep_error *error) {
  struct shard *shard = device->shard;
  struct job job = {.cpu = (struct cpu *)device,
                    .request = request,
                    .kernels = kernels_for(device->kernels, shard->precision, request->precision),
                    .size = (request->column_count + 1) * request->outputs,
                    .by_pairs = gram_by_pairs(shard)};
  job.precision = job.by_pairs ? LOCKSTEP_F64 : job.kernels->precision;
  int64_t area = (int64_t)job.size * job.size;
  int64_t bytes = (int64_t)precision_bytes(job.precision);
  /* Each worker has a matrix of its own, which a few rows, or memory, would not justify. */
  job.workers = (int)least(threads_for(device->threads, request->rows.count * area / 16),
                           least(divide_up(request->rows.count + 1, 64), divide_up(1 << 30, area * bytes)));
  for (int part = 0; part < job.workers; part++) {
    buffer_reserve(&job.cpu->workers[part].buffers[WORKER_ROWS], job.size * bytes * PANEL_ROWS, error);
    buffer_reserve(&job.cpu->workers[part].buffers[WORKER_GRAM], area * bytes, error);
  }
  if (shard->sparse) job.places = place_columns(job.cpu, request, error);
  if (failed(error)) return;
  in_parallel(job.workers, clear_part, &job);
  struct blas_threads before = blas_alone();
  while (next_stretch(shard, &request->rows, &job.stretch, error))
    in_parallel(job.workers, multiply_part, &job);
  blas_restore(before);
  in_parallel(threads_for(device->threads, area), add_part, &job);
  if (job.by_pairs) gram_recentre(request, job.size);
}
