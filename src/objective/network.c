/* A network trains well only if its inputs and outputs are of moderate size. So the first weights are drawn
 * in units that the data gives, and with `--step auto` a method also moves in those units, about centred
 * columns. None of this changes F. */
#include "objective/network.h"

#include "base/random.h"
#include "base/vector.h"
#include "objective/moments.h"
#include "objective/propagation.h"
#include "objective/sparse_layer.h"

struct network {
  struct layers layers;
  struct propagation *propagation;
  double *centre; /* [columns] */
};

static void evaluate(struct objective *objective, const struct request *request, lockstep_error *error) {
  const struct network *network = objective->context;
  propagate(network->propagation, request, error);
}

/* About centred columns the first biases are b + centre . W. */
static void convert(const struct objective *objective, double *point, bool inward) {
  const struct network *network = objective->context;
  const struct layers *layers = &network->layers;
  add_centre_product(layers->widths[0], layers->widths[1], network->centre, point, inward ? 1 : -1,
                     point + layer_start(layers, 1) - layers->widths[1]);
}

/* Sums over the rows that count. Those after the first are weighted, and t is the label less the offset. */
enum { ROWS, WEIGHT, LABEL, EXPOSURE, TARGET, TARGET_SQUARE, TOTALS };

struct census {
  struct pool pool;
  struct moments moments;
  double *totals; /* [TOTALS] */
  double *shares; /* [columns]: of the rows in which each is not zero; 1 once centred, 0 if constant */
  double *units;  /* [columns]: the size of a column's values, where it has any */
};

static void count_row(struct census *census, const row_block *block, int64_t row) {
  double weight = block->weights ? block->weights[row] : 1;
  if (weight == 0) return;
  double offset = block->offsets ? block->offsets[row] : 0;
  double target = block->labels[row] - offset;
  double terms[] = {1,
                    weight,
                    weight * block->labels[row],
                    weight * (block->offsets ? exp(offset) : 1),
                    weight * target,
                    weight * target * target};
  for (int i = 0; i < TOTALS; i++) census->totals[i] += terms[i];
  double *restrict shares = census->shares;
  const row_block rows = *block;
  if (rows.starts)
    for (int64_t entry = rows.starts[row]; entry < rows.starts[row + 1]; entry++)
      shares[rows.indices[entry]] += row_value(&rows, entry) != 0 ? 1 : 0;
  else
    for (int64_t j = 0; j < rows.columns; j++)
      shares[j] += row_value(&rows, row * rows.columns + j) != 0 ? 1 : 0;
}

static bool take_census(struct census *census, struct objective *objective, lockstep_error *error) {
  struct selection rows = {.count = objective->rows.count};
  census->totals = pool_array(&census->pool, double, (int64_t)TOTALS + objective->columns, error);
  census->units = pool_array(&census->pool, double, objective->columns, error);
  if (!comm_agree(objective->comm, error)) return false;
  census->shares = census->totals + TOTALS;
  struct stretch stretch = {};
  while (next_stretch(objective->shard, &rows, &stretch, error))
    for (int32_t row = stretch.begin; row < stretch.end; row++)
      if (mask_admits(objective->mask, row)) count_row(census, stretch.block, row - stretch.block_start);
  objective->rows_read += rows.count;
  comm_sum(objective->comm, census->totals, (int64_t)TOTALS + objective->columns);
  return plain_column_moments(objective, rows, &census->pool, &census->moments, error);
}

/* A column that is mostly zeros is not centred, and is measured by the values that it has: scaling it to unit
 * variance would make giants of them. The penalty's term keeps the weights of a tiny column affordable. */
static void measure_columns(struct census *census, const struct objective *objective, double *centre) {
  for (int64_t j = 0; j < objective->columns; j++) {
    double mean = census->moments.mean[j];
    double square = census->moments.variance[j];
    double share = census->shares[j];
    if (share > 0.5)
      centre[j] = mean;
    else if (share > 0)
      square = (square + mean * mean) / share;
    census->shares[j] = square > 0 ? (share > 0.5 ? 1 : share) : 0;
    census->units[j] = square > 0 ? sqrt(square + (objective->standardized ? 0 : objective->l2)) : 1;
  }
}

static double output_unit(const struct objective *objective, const double *totals) {
  if (objective->loss.kind != LOCKSTEP_SQUARED && objective->loss.kind != LOCKSTEP_HUBER) return 1;
  double mean = totals[TARGET] / totals[WEIGHT];
  double variance = totals[TARGET_SQUARE] / totals[WEIGHT] - mean * mean;
  return variance > 1e-14 * mean * mean ? sqrt(variance) : 1;
}

/* The best constant prediction, or near it. */
static double first_intercept(const struct objective *objective, const double *totals, int64_t output) {
  const double *classes = objective->shard->class_totals;
  double best = 0;
  switch (objective->loss.kind) {
  case LOCKSTEP_LOGISTIC: best = log(classes[1] / classes[0]); break;
  case LOCKSTEP_SOFTMAX:
    best = log(classes[output] * objective->outputs / objective->shard->total_weight);
    break;
  case LOCKSTEP_SQUARED_HINGE: best = (classes[1] - classes[0]) / (classes[1] + classes[0]); break;
  case LOCKSTEP_POISSON: best = log(totals[LABEL] / totals[EXPOSURE]); break;
  default: best = totals[TARGET] / totals[WEIGHT];
  }
  return isfinite(best) ? best : 0;
}

static void set_units_and_penalties(struct objective *objective, const struct layers *layers,
                                    const struct census *census, double *units) {
  for (int layer = 0; layer < layers->count; layer++) {
    int64_t inputs = layers->widths[layer];
    int64_t j = layer_start(layers, layer);
    for (int64_t input = 0; input <= inputs; input++) {
      bool on_column = layer == 0 && input < inputs;
      double unit = on_column ? 1 / census->units[input] : 1;
      if (layer == layers->count - 1) unit = output_unit(objective, census->totals);
      double variance = on_column && objective->standardized ? census->moments.variance[input] : 0;
      double penalty = variance > 0 ? sqrt(variance) : input < inputs;
      for (int64_t end = j + layers->widths[layer + 1]; j < end; j++) {
        units[j] = j < objective->movable ? unit : 0;
        objective->penalty[j] = penalty;
      }
    }
  }
}

/* Uniform weights that give each unit's sum a variance near 1, and the margins less. A rare column starts
 * with smaller weights, as few rows would ever correct them. */
static void draw_weights(const struct objective *objective, const struct census *census, const double *units,
                         uint64_t key, lockstep_model *model) {
  const struct layers *layers = &model->layers;
  double power = vector_dot(1, census->shares, census->shares, objective->columns);
  for (int layer = 0; layer < layers->count; layer++) {
    int64_t inputs = layers->widths[layer];
    int64_t j = layer_start(layers, layer);
    for (int64_t input = 0; input < inputs; input++) {
      double variance = (layer == layers->count - 1 ? 0.5 : 2) / (double)inputs;
      if (layer == 0) variance = power > 0 ? census->shares[input] / power : 0;
      double bound = sqrt(3 * variance);
      for (int64_t end = j + layers->widths[layer + 1]; j < end; j++)
        model->parameters[j] = bound * units[j] * (2 * random_uniform(key, (uint64_t)j) - 1);
    }
  }
  double *intercepts = model->parameters + objective->size - objective->outputs;
  for (int64_t k = 0; objective->movable == objective->size && k < objective->outputs; k++)
    intercepts[k] = first_intercept(objective, census->totals, k);
  convert(objective, model->parameters, false);
}

static void build(struct objective *objective, struct census *census, const lockstep_options *options,
                  lockstep_model *model, lockstep_error *error) {
  struct pool *pool = &objective->pool;
  bool own_units = options->step == 0;
  struct network *network = objective->context = pool_array(pool, struct network, 1, error);
  double *centre = pool_array(pool, double, objective->columns, error);
  double *units = pool_array(own_units ? pool : &census->pool, double, objective->size, error);
  if (!network || !centre || !units) return;
  network->layers = model->layers;
  network->centre = centre;
  network->propagation =
      propagation_create(objective->device, &model->layers, own_units ? centre : nullptr, pool, error);
  if (!network->propagation) return;
  objective->standardized = options->standardize;
  for (int64_t j = 0; j < objective->columns; j++) census->shares[j] /= census->totals[ROWS];
  if (!own_units) propagation_expect(network->propagation, census->shares);
  measure_columns(census, objective, centre);
  if (own_units) propagation_expect(network->propagation, census->shares);
  set_units_and_penalties(objective, &model->layers, census, units);
  draw_weights(objective, census, units, random_key(options->seed, RANDOM_WEIGHTS), model);
  /* Only dense rows are centred before they are multiplied. */
  bool cancels = census->moments.offset && (objective->shard->sparse || !own_units);
  if (cancels && options->precision == LOCKSTEP_PRECISION_AUTO) objective->precision = LOCKSTEP_F64;
  if (!own_units) return;
  objective->units = units;
  objective->convert = convert;
}

bool network_open(struct objective *objective, lockstep_data *data, const lockstep_options *options,
                  lockstep_model *model, lockstep_error *error) {
  if (options->device != LOCKSTEP_CPU) return refuse(error, "--hidden runs only on --device cpu");
  objective->evaluate = evaluate;
  struct census census = {};
  if (objective_open_data(objective, data, options, layer_start(&model->layers, model->layers.count),
                          error) &&
      take_census(&census, objective, error))
    build(objective, &census, options, model, error);
  pool_free(&census.pool);
  return comm_agree(&data->comm, error);
}
