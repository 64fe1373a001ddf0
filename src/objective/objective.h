/* What a method minimises: the weighted mean of the rows' losses, plus a penalty.
 *
 * A local failure only sets the error, and never changes which collectives a rank goes on to call. The next
 * exchange tells everyone, and returns false on every rank with the same message. */
#ifndef OBJECTIVE_OBJECTIVE_H
#define OBJECTIVE_OBJECTIVE_H

#include "comm/exchange.h"
#include "data/sampler.h"
#include "device/device.h"

struct objective;

/* Local. Answers a request for this rank's rows. An objective that is not linear reads only the request's
 * rows, mask, precision and parameters, and fills its gradient ([size]) and sums. */
typedef void objective_evaluator(struct objective *objective, const struct request *request,
                                 lockstep_error *error);

struct objective {
  struct pool pool;
  objective_evaluator *evaluate;
  void *context;         /* the evaluator's */
  struct comm *comm;     /* borrowed */
  struct shard *shard;   /* borrowed; null for a user's sum */
  struct device *device; /* owned */
  struct holding rows;
  double total_weight; /* of the rows that the mask lets through */
  struct fold_mask mask;
  struct selection admitted; /* optional, with a mask: a list of the rows that it lets through */
  struct loss loss;
  lockstep_precision precision; /* of the arithmetic, for now */

  int64_t size;    /* parameters */
  int64_t movable; /* the leading ones that may change: all but the intercepts of a model without any */
  bool linear;     /* then the parameters are [columns + 1][outputs] */
  bool convex;     /* or taken to be: else it is never called converged */
  int32_t columns, outputs;

  double l2, l1, radius;
  double *penalty;   /* [size]: the penalty acts on penalty_j w_j, so this is 0 for an intercept */
  bool standardized; /* else every entry of `penalty` is 0 or 1 */

  /* Optional, for a model that is not linear. `units`[size] is how far each parameter should move in a step
   * of length 1. `convert` turns a model's parameters into those that requests take, in place, or back. */
  const double *units;
  void (*convert)(const struct objective *objective, double *point, bool inward);

  double opened;     /* when the rows were on the device, on this rank's clock */
  int64_t rows_read; /* by this rank */
  const volatile sig_atomic_t *stop;
  double alarm; /* a time on this rank's clock */
  bool called;  /* some rank has seen the stop flag or its alarm; the same on every rank */

  struct sparse_exchange sparse_exchange;
  double *spare; /* [size], made on first use */
};

/* Collective. Completes an objective whose evaluator, communicator, shard, rows, weight and size are set. It
 * penalises every parameter alike, until the caller edits `penalty`. */
bool objective_open(struct objective *objective, const lockstep_options *options, lockstep_error *error);

/* Collective. The same for a model of this many parameters on the data, whose last are its intercepts. If the
 * mask is already set, so is the total weight. */
bool objective_open_data(struct objective *objective, lockstep_data *data, const lockstep_options *options,
                         int64_t size, lockstep_error *error);

/* Collective. Fills a zeroed objective with the linear model that the options describe. */
bool linear_open(struct objective *objective, lockstep_data *data, const lockstep_options *options,
                 lockstep_error *error);

/* Collective. The same for a subset of a linear objective's columns. The caller sets its mask and penalties.
 */
bool linear_open_subset(struct objective *objective, const struct objective *whole, struct shard *subset,
                        const lockstep_options *options, lockstep_error *error);

/* Accepts an objective that failed to open. */
void objective_close(struct objective *objective);

/* A zeroed vector of parameters with room for an exchange's tally. Every gradient must be one of these. */
double *objective_vector(const struct objective *objective, struct pool *pool, lockstep_error *error);

/* The model's parameters at a point: the point itself, or a conversion of it in `scratch`. */
const double *objective_parameters(const struct objective *objective, const double *point, double *scratch);

/* A request at `point` for all of this rank's rows, with no output yet. */
struct request objective_request(const struct objective *objective, const double *point);

/* Numbers in one row's entry of a table of derivatives: a whole gradient, unless the model is linear. */
static inline int64_t objective_row_width(const struct objective *objective) {
  return objective->linear ? objective->outputs : objective->size;
}

/* Local. This rank's part of the answer. */
void objective_evaluate(struct objective *objective, const struct request *request, lockstep_error *error);

/* Collective. Sums a request's gradient, touched columns and sums over the ranks. A gradient that was
 * computed in float32, with no sums beside it, also travels so. */
bool objective_exchange(struct objective *objective, const struct request *request, lockstep_error *error);

/* Collective. Both of those, but the gradient travels in float64. */
bool objective_sum(struct objective *objective, const struct request *request, lockstep_error *error);

/* Collective. F at the request's parameters, from all rows. If the request has a gradient, it becomes that of
 * F less its l1 term. Fails if the ranks' parameters differ. */
bool objective_full(struct objective *objective, struct request request, double *value,
                    lockstep_error *error);

/* Collective. objective_full with nothing else in the request; `gradient` may be null. */
bool objective_at(struct objective *objective, const double *point, double *gradient, double *value,
                  lockstep_error *error);

/* Collective. An estimate of F from the selected rows. */
bool objective_estimate(struct objective *objective, const double *point, struct selection rows,
                        double *value, lockstep_error *error);

static inline int objective_threads(const struct objective *objective) { return objective->device->threads; }

static inline bool objective_has_intercept(const struct objective *objective) {
  return objective->linear && objective->movable == objective->size;
}

#endif
