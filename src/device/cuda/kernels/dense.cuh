/* Dense rows. A team of threads shares a row, and member m takes its pieces m, m + team, and so on. Each
 * block leaves its part of the gradient in the partials, which dense_collect adds up in float64. */
#ifndef DEVICE_CUDA_KERNELS_DENSE_CUH
#define DEVICE_CUDA_KERNELS_DENSE_CUH

#include "device/cuda/kernels/settle.cuh"

constexpr int WIDTH = PIECE_BYTES / sizeof(stored);

typedef run<stored, WIDTH> piece;
typedef run<real, WIDTH> real_piece;

struct team_place {
  int teams, team, member; /* teams in the block, and this thread's */
  int32_t pieces;          /* in a row */
};

INLINE team_place place_in_team(const pass &p) {
  return {THREADS / p.team, (int)threadIdx.x / p.team, (int)threadIdx.x % p.team, p.matrix.stride / WIDTH};
}

INLINE const piece *pieces_of(const pass &p, int32_t row) {
  return (const piece *)((const stored *)p.matrix.values + (int64_t)row * p.matrix.stride);
}

INLINE const piece *row_at(const pass &p, uint32_t position) {
  return pieces_of(p, row_or_last(p, position));
}

INLINE void add_product(const piece &x, const real_piece &w, real *sum) {
  UNROLLED for (int i = 0; i < WIDTH; i++) *sum = fma((real)x.at[i], w.at[i], *sum);
}

INLINE real_piece widen(const piece &x, bool squaring) {
  real_piece wide;
  UNROLLED for (int i = 0; i < WIDTH; i++) wide.at[i] = x.at[i] * (squaring ? (real)x.at[i] : 1);
  return wide;
}

INLINE void add_multiple(const real_piece &x, real factor, real_piece *sum) {
  UNROLLED for (int i = 0; i < WIDTH; i++) sum->at[i] = fma(x.at[i], factor, sum->at[i]);
}

/* Sums each of a thread's values over its team. Threads write them warp by warp, and after a barrier any
 * thread can read the sum for any team. */
template <int COUNT> struct team_board {
  real by_warp[THREADS / LEAST_TEAM][COUNT + 1]; /* the odd length spreads the rows over the banks */

  __device__ __forceinline__ void write(real (&values)[COUNT], int team_size) {
    int width = min(team_size, WARP);
    team_sums(values, width);
    if (threadIdx.x & (width - 1)) return;
    UNROLLED for (int i = 0; i < COUNT; i++) by_warp[threadIdx.x / width][i] = values[i];
  }

  __device__ __forceinline__ real read(int team, int index, int team_size) const {
    int warps = max(team_size / WARP, 1);
    real sum = 0;
    for (int warp = 0; warp < warps; warp++) sum += by_warp[team * warps + warp][index];
    return sum;
  }
};

INLINE real_piece *partial_row(const pass &p, int64_t part, int32_t k) {
  return (real_piece *)p.partials + (part * p.request.outputs + k) * (p.matrix.stride / WIDTH + 1);
}

/* Every thread of the block calls it. The first team gets the sums over like members of all teams. */
INLINE real_piece sum_over_teams(const pass &p, real_piece sum) {
  __shared__ real_piece by_thread[THREADS];
  if (p.team == THREADS) return sum;
  __syncthreads();
  by_thread[threadIdx.x] = sum;
  __syncthreads();
  for (int other = threadIdx.x + p.team; threadIdx.x < p.team && other < THREADS; other += p.team)
    add_multiple(by_thread[other], 1, &sum);
  return sum;
}

/* ---- One output: each row is read once, and stays in registers from its margin to its gradient ---- */

template <int PIECES> struct fused_tile {
  static constexpr int ROWS = FUSED_PIECES / PIECES; /* of a team */
  int32_t rows[ROWS];
  piece x[ROWS][PIECES];

  __device__ __forceinline__ void find(const pass &p, const team_place &place, uint32_t first) {
    UNROLLED for (int r = 0; r < ROWS; r++) rows[r] = row_or_last(p, first + r * place.teams + place.team);
  }

  __device__ __forceinline__ void read(const pass &p, const team_place &place) {
    UNROLLED for (int r = 0; r < ROWS; r++) {
      UNROLLED for (int v = 0; v < PIECES; v++) {
        int index = place.member + v * p.team;
        x[r][v] = index < place.pieces ? read_run(pieces_of(p, rows[r]) + index) : piece{};
      }
    }
  }

  __device__ __forceinline__ void multiply(const real_piece (&w)[PIECES], real (&products)[ROWS]) const {
    UNROLLED for (int r = 0; r < ROWS; r++) {
      products[r] = 0;
      UNROLLED for (int v = 0; v < PIECES; v++) add_product(x[r][v], w[v], &products[r]);
    }
  }

  /* The team's derivatives are `distance` apart. */
  __device__ __forceinline__ void add_to(real_piece (&gradient)[PIECES], const real *derivatives,
                                         int distance, bool squaring) const {
    UNROLLED for (int r = 0; r < ROWS; r++) {
      real derivative = derivatives[r * distance];
      UNROLLED for (int v = 0; v < PIECES; v++)
          add_multiple(widen(x[r][v], squaring), derivative, &gradient[v]);
    }
  }
};

INLINE real_piece read_coefficients(const pass &p, int32_t index) {
  real_piece w = {};
  UNROLLED for (int i = 0; i < WIDTH; i++) if (!p.settled && index * WIDTH + i < p.matrix.columns) w.at[i] =
      (real)p.request.parameters[index * WIDTH + i];
  return w;
}

template <int PIECES>
INLINE void store_fused(const pass &p, const team_place &place, const real_piece (&gradient)[PIECES],
                        double derivative_sum) {
  real_piece *partial = partial_row(p, blockIdx.x, 0);
  UNROLLED for (int v = 0; v < PIECES; v++) {
    real_piece sum = sum_over_teams(p, gradient[v]);
    if (place.team == 0 && place.member + v * p.team < place.pieces) partial[place.member + v * p.team] = sum;
  }
  derivative_sum = block_sum(derivative_sum);
  if (threadIdx.x == 0) partial[place.pieces] = {{(real)derivative_sum}};
}

/* A block takes a tile of rows at a time, and its thread t settles the tile's row t. */
template <int PIECES> INLINE void dense_fused(const pass &p) {
  constexpr int ROWS = fused_tile<PIECES>::ROWS;
  __shared__ team_board<ROWS> board;
  __shared__ real derivatives[THREADS];
  team_place place = place_in_team(p);
  real_piece w[PIECES];
  real_piece gradient[PIECES] = {};
  UNROLLED for (int v = 0; v < PIECES; v++) w[v] = read_coefficients(p, place.member + v * p.team);
  real intercept = p.settled ? 0 : intercept_of(p, 0);
  sums tally = {};
  double derivative_sum = 0;
  int height = place.teams * ROWS;
  for (uint32_t first = blockIdx.x * height; first < p.request.rows.count; first += gridDim.x * height) {
    fused_tile<PIECES> tile;
    uint32_t position = first + threadIdx.x;
    bool settles = threadIdx.x < height && position < p.request.rows.count;
    int32_t row = row_or_last(p, position);
    tile.find(p, place, first);
    row_facts facts = settles && !p.settled ? facts_of(p, position, row) : row_facts{};
    real derivative = settles && p.settled ? ((const real *)p.entries)[position] : 0;
    tile.read(p, place);
    if (!p.settled) {
      real products[ROWS];
      tile.multiply(w, products);
      board.write(products, p.team);
    }
    __syncthreads();
    if (settles && !p.settled) {
      real product = board.read(threadIdx.x & (place.teams - 1), threadIdx.x / place.teams, p.team);
      derivative = settle_scalar(p, facts, product, intercept, &tally);
    }
    if (settles) derivative_sum += derivative;
    derivatives[threadIdx.x] = derivative;
    __syncthreads();
    if (p.squaring)
      tile.add_to(gradient, derivatives + place.team, place.teams, true);
    else if (p.summing)
      tile.add_to(gradient, derivatives + place.team, place.teams, false);
  }
  if (p.summing) store_fused(p, place, gradient, derivative_sum);
  if (!p.settled) store_tally(p, tally);
}

constexpr int FUSED_BLOCKS = sizeof(real) == 4 ? 3 : 2; /* on a multiprocessor, to hide each other's waits */
KERNEL __launch_bounds__(THREADS, FUSED_BLOCKS) dense_fused_1(const pass p) { dense_fused<1>(p); }
KERNEL __launch_bounds__(THREADS, FUSED_BLOCKS) dense_fused_2(const pass p) { dense_fused<2>(p); }
KERNEL __launch_bounds__(THREADS, FUSED_BLOCKS - 1) dense_fused_4(const pass p) { dense_fused<4>(p); }
KERNEL __launch_bounds__(THREADS, 1) dense_fused_8(const pass p) { dense_fused<8>(p); }

/* ---- Several outputs, or rows too long for registers: X W, then settle_rows, then X' D ---- */

KERNEL dense_pack(const pass p) {
  int64_t stride = p.matrix.stride;
  int64_t outputs = p.request.outputs;
  for (int64_t i = thread_number(); i < outputs * stride; i += thread_total()) {
    int64_t column = i % stride;
    ((real *)p.coefficients)[i] =
        column < p.matrix.columns ? (real)p.request.parameters[column * outputs + i / stride] : 0;
  }
}

/* Blocks that share rows are numbered together, so that all but the first find them in the cache. */
KERNEL __launch_bounds__(THREADS) dense_margins(const pass p) {
  constexpr int COUNT = TILE_HEIGHT * TILE_OUTPUTS;
  __shared__ team_board<COUNT> board;
  team_place place = place_in_team(p);
  int32_t outputs = p.request.outputs;
  uint32_t groups = (uint32_t)divide_up(outputs, TILE_OUTPUTS);
  int32_t first_output = blockIdx.x % groups * TILE_OUTPUTS;
  int64_t first = (int64_t)(blockIdx.x / groups) * place.teams * TILE_HEIGHT;
  const piece *rows[TILE_HEIGHT];
  UNROLLED for (int r = 0; r < TILE_HEIGHT; r++) rows[r] = row_at(p, first + place.team * TILE_HEIGHT + r);
  real products[COUNT] = {};
  for (int32_t index = place.member; index < place.pieces; index += p.team) {
    piece x[TILE_HEIGHT];
    UNROLLED for (int r = 0; r < TILE_HEIGHT; r++) x[r] = read_run(rows[r] + index);
    UNROLLED for (int k = 0; k < TILE_OUTPUTS; k++) {
      real_piece w =
          ((const real_piece *)p.coefficients)[least(first_output + k, outputs - 1) * place.pieces + index];
      UNROLLED for (int r = 0; r < TILE_HEIGHT; r++) add_product(x[r], w, &products[k * TILE_HEIGHT + r]);
    }
  }
  board.write(products, p.team);
  __syncthreads();
  for (int i = place.member; i < COUNT; i += p.team) {
    int64_t position = first + place.team * TILE_HEIGHT + i % TILE_HEIGHT;
    int64_t k = first_output + i / TILE_HEIGHT;
    if (position < p.request.rows.count && k < outputs)
      ((real *)p.entries)[k * p.pitch + position] = board.read(place.team, i, p.team);
  }
}

/* A thread sums one piece for a group of outputs. The piece past a row's end stands for the intercept. */
KERNEL __launch_bounds__(THREADS) dense_gradient(const pass p) {
  typedef run<real, TILE_HEIGHT> derivative_run;
  team_place place = place_in_team(p);
  int32_t outputs = p.request.outputs;
  uint32_t groups = (uint32_t)divide_up(outputs, TILE_OUTPUTS);
  uint32_t stripes = place.pieces / p.team + 1;
  int32_t first_output = blockIdx.x % groups * TILE_OUTPUTS;
  int32_t index = blockIdx.x / groups % stripes * p.team + place.member;
  int64_t part = blockIdx.x / groups / stripes;
  real_piece gradient[TILE_OUTPUTS] = {};
  for (int64_t first = (part * place.teams + place.team) * TILE_HEIGHT; first < p.request.rows.count;
       first += (int64_t)p.parts * place.teams * TILE_HEIGHT) {
    const piece *rows[TILE_HEIGHT];
    piece x[TILE_HEIGHT];
    UNROLLED for (int r = 0; r < TILE_HEIGHT; r++) rows[r] = row_at(p, first + r);
    UNROLLED for (int r = 0; r < TILE_HEIGHT; r++) x[r] =
        index < place.pieces ? read_run(rows[r] + index) : piece{{1}};
    UNROLLED for (int k = 0; k < TILE_OUTPUTS; k++) {
      const real *entries = (const real *)p.entries + least(first_output + k, outputs - 1) * p.pitch;
      derivative_run derivatives = *(const derivative_run *)(entries + first);
      UNROLLED for (int r = 0; r < TILE_HEIGHT; r++)
          add_multiple(widen(x[r], p.squaring), derivatives.at[r], &gradient[k]);
    }
  }
  UNROLLED for (int k = 0; k < TILE_OUTPUTS; k++) {
    if (first_output + k >= outputs) break;
    real_piece sum = sum_over_teams(p, gradient[k]);
    if (place.team == 0 && index <= place.pieces) partial_row(p, part, first_output + k)[index] = sum;
  }
}

/* A block adds up a few neighbouring sums, and its threads share out the parts. */
KERNEL __launch_bounds__(THREADS) dense_collect(const pass p) {
  constexpr int SHARES = THREADS / COLLECTED;
  __shared__ double by_share[SHARES][COLLECTED + 1];
  int64_t length = p.matrix.stride + WIDTH;
  int64_t area = length * p.request.outputs;
  int64_t first = (int64_t)blockIdx.x * COLLECTED;
  int64_t index = first + threadIdx.x % COLLECTED;
  double sum = 0;
#pragma unroll 8
  for (int32_t part = index < area ? threadIdx.x / COLLECTED : p.parts; part < p.parts; part += SHARES)
    sum += ((const real *)p.partials)[part * area + index];
  by_share[threadIdx.x / COLLECTED][threadIdx.x % COLLECTED] = sum;
  __syncthreads();
  static_assert(SHARES == WARP, "a warp finishes each sum");
  sum = team_sum(by_share[threadIdx.x % WARP][threadIdx.x / WARP], WARP);
  index = first + threadIdx.x / WARP;
  if (threadIdx.x % WARP || index >= area) return;
  int64_t column = index % length;
  if (column < p.matrix.columns || column == p.matrix.stride)
    deliver(p, least(column, p.matrix.columns), (int32_t)(index / length), sum);
}

#endif
