/* One minimisation, as the driver and the methods share it. */
#ifndef SOLVE_RUN_H
#define SOLVE_RUN_H

#include "objective/objective.h"
#include "solve/state.h"

constexpr int MOST_PASSES = 10000;

struct run {
  const lockstep_options *options;
  struct objective *objective;
  struct comm *comm;
  int threads;
  const struct method *method;
  void *plan;       /* what the method needs beyond the options, or null */
  void *self;       /* the method's */
  double *scratch;  /* for its answer */
  struct pool pool; /* for the method's scratch */
  struct state state;
  lockstep_setup setup; /* the method fills in its batch and step */
  int64_t epoch_limit;  /* 0 for none */
  bool warm; /* for `start`: the last run was on the same rows and near this point, with a stronger penalty */

  /* Declared state, which the method keeps up to date. */
  double *point;        /* the iterate, in whatever form the method's `answer` understands */
  int64_t step, epochs; /* finished; a full-gradient iteration is one of each */
  double epoch_part;    /* of the epoch in progress */
  double value;         /* F at the answer if the method knows it, else NaN */
  double gap;           /* a bound on F - F*, or NaN */
  int64_t evidence;     /* a lockstep_evidence */
  int64_t stop;         /* a lockstep_stop: converged, stalled or unbounded, else LOCKSTEP_RUNNING */
  double passes;        /* the driver's count, as of the last advance */
};

/* A method is a constant table. Every function is collective and returns the same on all ranks. */
struct method {
  bool runs_to_tolerance; /* else it runs its epochs */
  bool may_diverge;       /* nothing stops F from rising */
  bool wraps;             /* another run, which looks after its own iterate */
  /* Allocates from the run's pool and declares its state. It may leave a local error for the driver to share.
   */
  void *(*create)(struct run *run, lockstep_error *error);
  /* Begins from run->point. Not called on resuming; may be called again after the penalty or mask changes. */
  bool (*start)(void *self, lockstep_error *error);
  /* Takes at least one step, unless the run or one of its fits ends first. Returns by the end of the epoch,
   * by run->step == limit, and soon after objective->called is set. Where it returns must not alter what it
   * computes. */
  bool (*advance)(void *self, int64_t limit, lockstep_error *error);
  /* The rest are optional and local. */
  const double *(*answer)(void *self, double *scratch); /* default: run->point. Changes no state. */
  void (*resumed)(void *self, bool same_order);
  void (*annotate)(void *self, lockstep_progress *progress); /* adds figures that only it knows */
  void (*destroy)(void *self);
};

/* Collective, but it may leave a local error. Declares the state of the run and of its method. Call
 * run_destroy afterwards, even on failure. */
void run_create(struct run *run, const struct method *method, void *plan, const lockstep_options *options,
                struct objective *objective, lockstep_error *error);
void run_destroy(struct run *run);

/* Local. Clears the counters and what is known of F, so that the method can start again. */
void run_rewind(struct run *run);

/* Collective. The method's advance, which fails if the iterate is no longer finite. */
bool run_advance(struct run *run, int64_t limit, lockstep_error *error);

/* Local. Borrowed until the next call. */
const double *run_answer(const struct run *run);

/* Local. What the method has found, or the limit that it has reached; else LOCKSTEP_RUNNING. */
lockstep_stop run_stop(const struct run *run);

/* A vector of parameters that can also serve as a gradient: declared state if it has a name, else scratch. */
double *run_vector(struct run *run, const char *name, lockstep_error *error);

/* Whether the tolerance, and no default budget, ends a run of this method. */
static inline bool stops_at_tolerance(const struct method *method, const lockstep_options *options,
                                      const struct objective *objective) {
  return method->runs_to_tolerance && objective->convex && options->tol > 0;
}

/* The epochs that the options allow a method with no tolerance to meet; 0 for no limit. */
static inline int64_t default_epochs(const lockstep_options *options) {
  return options->epochs || options->max_steps ? options->epochs : 10;
}

#endif
