#include "solve/steepest_row.h"

#include "base/random.h"

constexpr int PROBES = 8;
constexpr int PIECE_ROWS = 1 << 14;

/* Random signs in the units of the steps, so that a row's mean squared margin estimates its squared length.
 */
static void draw_probes(const struct stepper *stepper, double *probes) {
  const struct objective *objective = stepper->run->objective;
  const struct centring *centring = &stepper->centring;
  uint64_t key = random_key(stepper->run->options->seed, RANDOM_PROBE);
  for (int64_t j = 0; j < objective->size; j++)
    for (int r = 0; r < PROBES; r++)
      probes[j * PROBES + r] =
          random_bits(key, (uint64_t)j) >> r & 1 ? stepper->scale[j] : -stepper->scale[j];
  for (int64_t i = 0; i < centring->count; i++)
    for (int r = 0; r < PROBES; r++)
      probes[(int64_t)objective->columns * PROBES + r] -=
          centring->means[i] * probes[(int64_t)centring->columns[i] * PROBES + r];
}

/* A usual row's values are each about 1 in those units, and chance makes some estimates several times that.
 * Near its fit, a Poisson row is as curved as its count. */
static double row_steepness(const struct objective *objective, const row_block *block, int64_t row,
                            const double *margins) {
  const struct shard *shard = objective->shard;
  double usual = 1 + (double)shard->total_values / (double)shard->total_rows;
  double square = -6 * usual;
  for (int r = 0; r < PROBES; r++) square += margins[r] * margins[r] / PROBES;
  double weight = block->weights ? block->weights[row] : 1;
  if (objective->loss.kind == LOCKSTEP_POISSON)
    return weight * fmax(block->labels[row], 1) * fmax(square, usual);
  return weight * square * (objective->loss.kind == LOCKSTEP_SQUARED_HINGE ? 2 : 1);
}

bool longest_stable_step(const struct stepper *stepper, double *length, lockstep_error *error) {
  struct objective *objective = stepper->run->objective;
  lockstep_loss loss = objective->loss.kind;
  *length = INFINITY;
  if (!objective->linear || stepper->update.rule >= RULE_ADAGRAD ||
      (loss != LOCKSTEP_SQUARED && loss != LOCKSTEP_SQUARED_HINGE && loss != LOCKSTEP_POISSON))
    return true;
  struct shard *shard = objective->shard;
  struct pool pool = {};
  double *probes = pool_array(&pool, double, objective->size *PROBES, error);
  struct request request = {.outputs = PROBES,
                            .precision = objective->precision,
                            .parameters = probes,
                            .margins = pool_array(&pool, double, (int64_t)PIECE_ROWS *PROBES, error)};
  if (probes) draw_probes(stepper, probes);
  double steepest = 0;
  for (struct stretch stretch = {};
       !failed(error) && next_stretch(shard, &(struct selection){.count = shard->rows}, &stretch, error);)
    for (int32_t first = stretch.begin; first < stretch.end && !failed(error); first += request.rows.count) {
      request.rows =
          (struct selection){.first = first, .count = (int32_t)least(PIECE_ROWS, stretch.end - first)};
      objective_evaluate(objective, &request, error);
      for (int64_t i = 0; i < request.rows.count; i++)
        steepest = fmax(steepest, row_steepness(objective, stretch.block, first + i - stretch.block_start,
                                                request.margins + i * PROBES));
    }
  pool_free(&pool);
  comm_max(objective->comm, &steepest, 1);
  *length = 2 * (double)stepper->batch * shard->total_weight / ((double)shard->total_rows * steepest);
  return comm_agree(objective->comm, error);
}
