/* Puts newly arrived rows into the form that struct matrix describes. */
#ifndef DEVICE_CUDA_KERNELS_LAYOUT_CUH
#define DEVICE_CUDA_KERNELS_LAYOUT_CUH

#include "device/cuda/kernels/common.cuh"

KERNEL pad_rows(const layout job) {
  const matrix &m = job.matrix;
  for (int64_t i = thread_number(); i < job.count; i += thread_total()) {
    int64_t column = i % m.stride;
    ((stored *)m.values)[i] =
        column < m.columns ? ((const stored *)job.source)[i / m.stride * m.columns + column] : 0;
  }
}

KERNEL survey_columns(const layout job) {
  for (int64_t i = thread_number(); i < job.count; i += thread_total()) {
    int32_t column = job.matrix.indices[i];
    atomicAdd(job.counts + column, 1);
    atomicMax(job.peaks + column, peak_of(((const stored *)job.matrix.values)[i]));
  }
}

KERNEL renumber_columns(const layout job) {
  const matrix &m = job.matrix;
  for (int64_t i = thread_number(); i < job.count; i += thread_total()) {
    int32_t column = m.indices[i];
    m.indices[i] = m.slots[column];
    ((stored *)m.values)[i] = (stored)(((stored *)m.values)[i] / m.units[column]);
  }
}

#endif
