/* A step's update: the rule, then the projection on the ball, then the intercepts' share of centring. */
#ifndef DEVICE_CUDA_KERNELS_UPDATE_CUH
#define DEVICE_CUDA_KERNELS_UPDATE_CUH

#include "device/cuda/kernels/common.cuh"
#include "kernels/ball.h"

INLINE double sum_parts(const gradient_parts &parts, int64_t j) {
  constexpr int AT_ONCE = 16;
  double sum = 0;
  for (int32_t first = 0; first < parts.parts; first += AT_ONCE) {
    real read[AT_ONCE];
    UNROLLED for (int i = 0; i < AT_ONCE; i++) read[i] =
        first + i < parts.parts ? __ldg((const real *)parts.partials + (first + i) * parts.count + j) : 0;
    UNROLLED for (int i = 0; i < AT_ONCE; i++) sum += read[i];
  }
  return sum;
}

KERNEL add_parts(const gradient_parts parts) {
  for (int64_t j = thread_number(); j < parts.count; j += thread_total())
    parts.gradient[j] = sum_parts(parts, j);
}

INLINE double batch_sum(const step &job, int64_t j) {
  return job.parts.parts ? sum_parts(job.parts, j) : job.update.gradient[j];
}

KERNEL apply_update(const step job) {
  const update &u = job.update;
  int64_t intercepts = u.count - job.frame.outputs;
  for (int64_t j = thread_number(); j < u.count; j += thread_total()) {
    double w = u.parameters[j];
    double penalty = u.penalty[j];
    double scale = u.scale[j];
    double centre = job.frame.centre && j < intercepts ? job.frame.centre[j / job.frame.outputs] : 0;
    double sum = batch_sum(job, j);
    if (job.parts.parts) job.parts.gradient[j] = sum;
    if (centre != 0) {
      sum -= centre * batch_sum(job, intercepts + j % job.frame.outputs);
      job.before[j] = w;
    }
    w = updated(&u, u.rule, j, w, sum, penalty, scale);
    u.parameters[j] = w;
    if (u.total && job.frame.radius == 0) u.total[j] += w;
  }
}

/* Every thread of the block calls it, and gets the sums. */
INLINE ball_sums measure_ball(const update &u, double multiplier) {
  __shared__ ball_sums whole;
  ball_sums mine = {};
  for (int64_t j = threadIdx.x; j < u.count; j += FRAME_THREADS) {
    ball_sums terms = ball_terms(multiplier, u.parameters[j], u.penalty[j], u.scale[j]);
    mine.square += terms.square;
    mine.slope += terms.slope;
  }
  ball_sums total = {block_sum(mine.square), block_sum(mine.slope)};
  if (threadIdx.x == 0) whole = total;
  __syncthreads();
  return whole;
}

/* One block. */
KERNEL __launch_bounds__(FRAME_THREADS) project_update(const step job) {
  const update &u = job.update;
  ball_search search = {};
  while (ball_advance(&search, measure_ball(u, search.multiplier), job.frame.radius)) continue;
  for (int64_t j = threadIdx.x; j < u.count; j += FRAME_THREADS) {
    if (!ball_held(&search))
      u.parameters[j] = ball_nearest(&search, u.parameters[j], u.penalty[j], u.scale[j]);
    if (u.total) u.total[j] += u.parameters[j];
  }
}

/* The rule has moved b as b + c.w should move, so b gives back what c.w has gained. A block takes an output.
 */
KERNEL __launch_bounds__(FRAME_THREADS) centre_update(const step job) {
  const update &u = job.update;
  int64_t outputs = job.frame.outputs;
  int64_t columns = u.count / outputs - 1;
  double gain = 0;
  for (int64_t column = threadIdx.x; column < columns; column += FRAME_THREADS) {
    int64_t j = column * outputs + blockIdx.x;
    double centre = job.frame.centre[column];
    if (centre != 0) gain += centre * (u.parameters[j] - job.before[j]);
  }
  gain = block_sum(gain);
  if (threadIdx.x != 0) return;
  u.parameters[columns * outputs + blockIdx.x] -= gain;
  if (u.total) u.total[columns * outputs + blockIdx.x] -= gain;
}

#endif
