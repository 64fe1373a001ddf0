/* Gram matrices: panels of Z for cuBLAS to multiply, or sums pair by pair where the rows are nearly empty. */
#ifndef DEVICE_CUDA_KERNELS_GRAM_CUH
#define DEVICE_CUDA_KERNELS_GRAM_CUH

#include "device/cuda/kernels/common.cuh"

/* Writes the whole panel, taking sparse rows for empty. */
KERNEL fill_panel(const gram_job job) {
  const gram_request &asked = job.request;
  const matrix &m = job.matrix;
  uint32_t count = (uint32_t)job.parts * job.depth * job.lead;
  for (uint32_t i = thread_number(); i < count; i += thread_total()) {
    int32_t position = i / job.lead;
    int32_t line = i % job.lead;
    real z = 0;
    if (position < asked.rows.count && line < job.size) {
      int32_t place = line / asked.outputs;
      int64_t row = selected_row(&asked.rows, position);
      double x = place == asked.column_count ? 1 : -asked.centre[place];
      if (!m.starts && place < asked.column_count)
        x += ((const stored *)m.values)[row * m.stride + (asked.columns ? asked.columns[place] : place)];
      z = (real)x * (real)asked.multipliers[(int64_t)position * asked.outputs + line % asked.outputs];
    }
    ((real *)job.panel)[i] = z;
  }
}

/* Then writes the non-zeros of sparse rows. A warp takes a row. */
KERNEL scatter_panel(const gram_job job) {
  const gram_request &asked = job.request;
  const matrix &m = job.matrix;
  for (int64_t position = thread_number() / WARP; position < asked.rows.count;
       position += thread_total() / WARP) {
    int32_t row = selected_row(&asked.rows, (int32_t)position);
    for (int64_t entry = m.starts[row] + threadIdx.x % WARP; entry < m.starts[row + 1]; entry += WARP) {
      int32_t place = job.places[m.indices[entry]];
      if (place < 0) continue;
      real x = (real)(((const stored *)m.values)[entry] * job.units[place] - asked.centre[place]);
      real *z = (real *)job.panel + position * job.lead + place * asked.outputs;
      for (int32_t k = 0; k < asked.outputs; k++)
        z[k] = x * (real)asked.multipliers[position * asked.outputs + k];
    }
  }
}

KERNEL add_products(const gram_job job) {
  int64_t size = job.size;
  for (int64_t i = thread_number(); i < size * size; i += thread_total()) {
    const real *products = (const real *)job.products + i / size * job.lead + i % size;
    double sum = job.adding ? job.request.gram[i] : 0;
#pragma unroll 8
    for (int64_t part = 0; part < job.parts; part++) sum += products[part * job.lead * job.lead];
    job.request.gram[i] = sum;
  }
}

/* An entry of the uncentred (x, 1), in its column's unit. The one past the row's end is the constant. */
struct chosen_entry {
  int32_t place; /* -1 if its column was not chosen */
  real value;
};

INLINE chosen_entry choose_entry(const gram_job &job, int64_t entry, int64_t end) {
  if (entry >= end) return {entry == end ? job.request.column_count : -1, 1};
  return {job.places[job.matrix.indices[entry]], ((const stored *)job.matrix.values)[entry]};
}

/* Adds to the entries on or below the diagonal, for all pairs of outputs. */
INLINE void add_pair(const gram_job &job, int64_t position, chosen_entry a, chosen_entry b) {
  int64_t outputs = job.request.outputs;
  const double *multipliers = job.request.multipliers + position * outputs;
  const double *peaks = job.units + job.request.column_count;
  real product = ldexp(a.value * b.value, fixed_shift(job.request.rows.count));
  int64_t line = max(a.place, b.place) * outputs;
  int64_t column = min(a.place, b.place) * outputs;
  for (int64_t k = 0; k < outputs; k++)
    for (int64_t m = 0; m < outputs && column + m <= line + k; m++)
      fixed_add(job.totals + ((line + k) * job.size + column + m) * WORDS,
                product * (real)(multipliers[k] / peaks[k]) * (real)(multipliers[m] / peaks[m]));
}

/* A warp takes a row, and pairs each run of its entries with that run and the earlier ones. */
KERNEL add_pairs(const gram_job job) {
  int lane = threadIdx.x % WARP;
  for (int64_t position = thread_number() / WARP; position < job.request.rows.count;
       position += thread_total() / WARP) {
    int32_t row = selected_row(&job.request.rows, (int32_t)position);
    int64_t begin = job.matrix.starts[row];
    int64_t end = job.matrix.starts[row + 1];
    for (int64_t later = begin; later <= end; later += WARP) {
      chosen_entry mine = choose_entry(job, later + lane, end);
      for (int64_t earlier = begin; earlier <= later; earlier += WARP) {
        chosen_entry offered = choose_entry(job, earlier + lane, end);
        for (unsigned left = __ballot_sync(WHOLE_WARP, offered.place >= 0); left; left &= left - 1) {
          int source = __ffs(left) - 1;
          chosen_entry other = {__shfl_sync(WHOLE_WARP, offered.place, source),
                                __shfl_sync(WHOLE_WARP, offered.value, source)};
          if (mine.place >= 0 && earlier + source <= later + lane) add_pair(job, position, mine, other);
        }
      }
    }
  }
}

INLINE double unit_of_line(const gram_job &job, int64_t line) {
  int32_t places = job.request.column_count;
  int64_t place = line / job.request.outputs;
  return (place < places ? job.units[place] : 1) * job.units[places + line % job.request.outputs];
}

KERNEL collect_pairs(const gram_job job) {
  int64_t size = job.size;
  for (int64_t i = thread_number(); i < size * size; i += thread_total()) {
    double sum = ldexp(fixed_value(job.totals + i * WORDS), -fixed_shift(job.request.rows.count));
    job.request.gram[i] = sum * unit_of_line(job, i / size) * unit_of_line(job, i % size);
  }
}

#endif
