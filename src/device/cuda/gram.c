/* Gram matrices of sampled rows: through cuBLAS, or pair by pair where the rows are nearly empty. */
#include "device/cuda/gpu.h"

#include <string.h>

/* Tells kernels which slots were chosen, and the units of those and of each output's multipliers. */
static void mirror_choice(struct gpu *gpu, const struct gram_request *host, struct gram_job *job,
                          lockstep_error *error) {
  int64_t place_bytes = (gpu->matrix.columns + (int64_t)1) * (int64_t)sizeof(int32_t);
  struct pool pool = {};
  int32_t *places = pool_take(&pool, place_bytes, 1, error);
  double *units = pool_array(&pool, double, host->column_count + host->outputs, error);
  if (places && units) {
    memset(places, -1, (size_t)place_bytes);
    for (int32_t place = 0; place < host->column_count; place++) {
      int32_t column = host->columns ? host->columns[place] : place;
      places[gpu->slots[column]] = place;
      units[place] = gpu->units[column];
    }
    for (int64_t k = 0; k < host->outputs; k++) {
      double peak = 0;
      for (int64_t position = 0; position < host->rows.count; position++)
        peak = larger(peak, fabs(host->multipliers[position * host->outputs + k]));
      units[host->column_count + k] = peak > 0 ? peak : 1;
    }
    job->places = gpu_mirror(gpu, USE_PLACES, places, place_bytes, READ, error);
    job->units = gpu_doubles(gpu, USE_GRAM_UNITS, units, host->column_count + host->outputs, READ, error);
  }
  pool_free(&pool);
}

static void mirror_rows(struct gpu *gpu, const struct gram_request *host, int32_t begin, int32_t count,
                        struct gram_job *job, lockstep_error *error) {
  int64_t outputs = host->outputs;
  job->request.rows = gpu_selection(gpu, &host->rows, begin, count, error);
  job->request.multipliers =
      gpu_doubles(gpu, USE_MULTIPLIERS, host->multipliers + begin * outputs, count * outputs, READ, error);
}

/* The sums are uncentred, so they are float64 whatever the request says. */
static void multiply_pairs(struct gpu *gpu, const struct gram_request *host, struct gram_job *job,
                           lockstep_error *error) {
  const struct program *program = card_program(&gpu->card, LOCKSTEP_F64);
  int64_t area = (int64_t)job->size * job->size;
  mirror_rows(gpu, host, 0, host->rows.count, job, error);
  job->totals = gpu_totals(gpu, program, area, error);
  card_cover(&gpu->card, program, KERNEL_add_pairs, (int64_t)host->rows.count * WARP, job, error);
  card_cover(&gpu->card, program, KERNEL_collect_pairs, area, job, error);
}

/* A small matrix would occupy few multiprocessors, so each takes a part of the rows. */
static void multiply_panel(struct gpu *gpu, const struct program *program, struct gram_job *job,
                           lockstep_error *error) {
  constexpr int BLAS_TILE = 128;
  constexpr int LEAST_DEPTH = 128;
  const struct card *card = &gpu->card;
  int64_t rows = job->request.rows.count;
  int64_t lead = job->lead;
  int64_t tiles = divide_up(lead, BLAS_TILE) * divide_up(lead, BLAS_TILE);
  job->parts = (int32_t)greatest(least(rows / LEAST_DEPTH, 2 * card->processors / tiles), 1);
  job->depth = (int32_t)greatest(divide_up(rows, job->parts), 1);
  int64_t entries = lead * job->parts * job->depth;
  job->panel = gpu_scratch(gpu, USE_ENTRIES, entries * program->real_bytes, error);
  job->products = gpu_scratch(gpu, USE_PARTIALS, job->parts * lead * lead * program->real_bytes, error);
  card_cover(card, program, KERNEL_fill_panel, entries, job, error);
  if (job->matrix.starts) card_cover(card, program, KERNEL_scatter_panel, rows * WARP, job, error);
  blas_multiply(gpu, program, job, error);
  card_cover(card, program, KERNEL_add_products, (int64_t)job->size * job->size, job, error);
}

static void multiply_panels(struct gpu *gpu, const struct gram_request *host, struct gram_job *job,
                            lockstep_error *error) {
  if (!blas_open(gpu, error)) return;
  job->lead = (int32_t)round_up(job->size, 4); /* cuBLAS's fast kernels want aligned rows */
  job->request.columns = gpu_mirror(gpu, USE_COLUMNS, host->columns,
                                    host->column_count * (int64_t)sizeof *host->columns, READ, error);
  job->request.centre = gpu_doubles(gpu, USE_CENTRE, host->centre, host->column_count, READ, error);
  int32_t begin = 0;
  do {
    int32_t count = (int32_t)least(host->rows.count - begin, divide_up(gpu->entry_limit, job->lead));
    mirror_rows(gpu, host, begin, count, job, error);
    job->adding = begin > 0;
    multiply_panel(gpu, card_program(&gpu->card, host->precision), job, error);
    begin += count;
  } while (begin < host->rows.count && !failed(error));
}

void gpu_gram(struct device *device, const struct gram_request *request, lockstep_error *error) {
  if (failed(error)) return;
  struct gpu *gpu = (struct gpu *)device;
  bool by_pairs = gram_by_pairs(device->shard);
  struct gram_job job = {
      .matrix = gpu->matrix, .request = *request, .size = (request->column_count + 1) * request->outputs};
  card_enter(&gpu->card);
  gpu_add_parts(gpu, error);
  job.request.gram = gpu_doubles(gpu, USE_GRAM, request->gram, (int64_t)job.size * job.size, WRITE, error);
  if (device->shard->sparse) mirror_choice(gpu, request, &job, error);
  (by_pairs ? multiply_pairs : multiply_panels)(gpu, request, &job, error);
  gpu_fetch(gpu, USE_PARAMETERS, error);
  card_leave(&gpu->card);
  if (by_pairs && !failed(error)) gram_recentre(request, job.size);
}
