#include "api/outputs.h"
#include "api/path/report.h"
#include "api/training.h"
#include "base/note.h"
#include "solve/sorting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

constexpr int USUAL_PENALTIES = 20;
constexpr int USUAL_ITERATES = 40;
constexpr int USUAL_STEPS = 1000;
constexpr int USUAL_FOLDS = 5;

struct search {
  const lockstep_path_options *asked;
  struct training training; /* with the options of each fit */
  lockstep_options whole;   /* the driver's, to which a fit's limits do not apply */
  struct path path;
  double settings[LOCKSTEP_MAX_PATH];
  char job[256];
  lockstep_path_result result;
};

static bool check_shape(const lockstep_path_options *path, lockstep_error *error) {
  if ((unsigned)path->varies > LOCKSTEP_VARY_STEPS) return refuse(error, "a path cannot vary that");
  if (path->count < (path->penalties ? 1 : 0) || path->count > LOCKSTEP_MAX_PATH)
    return refuse(error, "a path has 1 to %d points, not %d", LOCKSTEP_MAX_PATH, path->count);
  if (path->folds < 0 || path->folds == 1 || path->folds > LOCKSTEP_MAX_FOLDS)
    return refuse(error, "--folds takes 2 to %d, not %d", LOCKSTEP_MAX_FOLDS, path->folds);
  for (int index = 0; path->penalties && index < path->count; index++)
    if (!(path->penalties[index] > 0 && isfinite(path->penalties[index])))
      return refuse(error, "--penalties must be above 0, and one is %g", path->penalties[index]);
  return true;
}

static bool check_options(const lockstep_options *options, const lockstep_path_options *path,
                          lockstep_error *error) {
  bool early = path->varies == LOCKSTEP_VARY_STEPS;
  const struct {
    bool wrong;
    const char *message;
  } faults[] = {
      {options->hidden[0], "a path does not take --hidden: a strong penalty kills a network's units, and "
                           "warm starts leave them dead"},
      {options->patience, "a path does not take --patience: it keeps the best of all its points"},
      {path->folds && (options->validation || options->validation_fraction > 0),
       "give --folds or validation rows, not both"},
      {path->ordered_folds && options->validation,
       "--ordered-folds deals the rows to folds, and --validation makes none"},
      {path->varies == LOCKSTEP_VARY_L2 && options->l2 >= 0,
       "this path varies l2: list its values in --penalties, or fix --l2 and give --vary l1"},
      {path->varies == LOCKSTEP_VARY_L1 && options->l1 > 0,
       "this path varies l1: list its values in --penalties"},
      {early && path->penalties, "--early-stopping varies the number of steps, so it takes no --penalties"},
      {early && options->epochs, "--early-stopping counts steps: give --max-steps, not --epochs"}};
  for (int index = 0; index < COUNT_OF(faults); index++)
    if (faults[index].wrong) return refuse(error, "%s", faults[index].message);
  return true;
}

static bool check(struct comm *comm, const lockstep_options *options, const lockstep_path_options *path,
                  lockstep_error *error) {
  if (check_shape(path, error)) check_options(options, path, error);
  return comm_agree(comm, error);
}

/* A method sets itself up for the kind of penalty that it sees, so the varied one has a token value here. */
static lockstep_options fit_options(const lockstep_options *options, lockstep_path_kind varies) {
  const double token = 1e-12;
  lockstep_options fit = *options;
  if (varies == LOCKSTEP_VARY_L2) fit.l2 = token;
  if (varies == LOCKSTEP_VARY_L1) fit.l1 = token;
  if (varies != LOCKSTEP_VARY_STEPS) return fit;
  fit.l2 = fmax(fit.l2, 0);
  fit.tol = 0;
  if (fit.method == LOCKSTEP_METHOD_AUTO) fit.method = LOCKSTEP_GD;
  if (fit.max_steps == 0) fit.max_steps = USUAL_STEPS;
  return fit;
}

/* From 1 to the last, in ratios that are as equal as whole numbers allow. */
static void space_steps(double last, int count, double *steps) {
  double step = 0;
  for (int index = 0; index < count; index++) {
    int left = count - index;
    step = fmax(step + 1, round(step * pow(last / fmax(step, 1), 1.0 / left)));
    steps[index] = left > 1 ? fmin(step, last - (left - 1)) : last;
  }
}

static void plan_path(struct search *search) {
  const lockstep_path_options *asked = search->asked;
  const lockstep_options *options = &search->training.options;
  bool early = asked->varies == LOCKSTEP_VARY_STEPS;
  int count = asked->count ? asked->count : (early ? USUAL_ITERATES : USUAL_PENALTIES);
  if (early) {
    count = (int)least(count, options->max_steps);
    space_steps((double)options->max_steps, count, search->settings);
  }
  for (int index = 0; asked->penalties && index < count; index++)
    search->settings[index] = asked->penalties[index];
  if (asked->penalties) sort_descending(search->settings, count);
  search->path = (struct path){.varies = asked->varies,
                               .count = count,
                               .given = early || asked->penalties ? search->settings : nullptr,
                               .options = options,
                               .validation = &search->training.validation};
}

/* The fits already made depend on each fit's limits and their scores on the judges, so neither may change. */
static bool name_job(struct search *search, lockstep_error *error) {
  static const char *const kinds[] = {"l2", "l1", "steps"};
  const struct path *path = &search->path;
  const lockstep_options *options = path->options;
  lockstep_data *judges = path->validation->data;
  uint64_t fingerprint = 0;
  if (judges && options->checkpoint && !shard_fingerprint(&judges->shard, &judges->comm, &fingerprint, error))
    return false;
  (void)snprintf(search->job, sizeof search->job,
                 "path of %s, count %d, values %016" PRIx64 ", folds %d%s, validation %016" PRIx64
                 ", tol %g, epochs %" PRId64 ", max-steps %" PRId64,
                 kinds[path->varies], path->count,
                 (uint64_t)XXH3_64bits(search->settings, sizeof search->settings),
                 path->validation->fold_count, search->asked->ordered_folds ? " ordered" : "", fingerprint,
                 options->tol, options->epochs, options->max_steps);
  return true;
}

static void advise(const struct search *search) {
  const struct path *path = &search->path;
  const lockstep_path_result *result = &search->result;
  if (path->unconverged)
    note(path->options, "%" PRId64 " of the fits ended short of --tol %g", path->unconverged,
         path->options->tol);
  if (result->count > 1 && result->best == result->count - 1)
    note(path->options, "the best point is the last, so %s may do better still",
         path->varies == LOCKSTEP_VARY_STEPS ? "a larger --max-steps" : "weaker --penalties");
}

static bool keep(void *context, const lockstep_progress *end, struct log *log, lockstep_error *error) {
  struct search *search = context;
  const struct path *path = &search->path;
  const lockstep_options *options = path->options;
  lockstep_path_result *result = &search->result;
  if (is_interruption(end->stop)) return true; /* none is chosen */
  result->count = path->count;
  result->best = path_best(path);
  for (int index = 0; index < path->count; index++) result->points[index] = path_point(path, index);
  if (!training_keep(&search->training, end, log, error)) return false;
  if (path->run->comm->rank > 0) return true;
  advise(search);
  /* The driver shares a failure here with the other ranks. */
  if (search->asked->output)
    path_save(path, result, search->asked->output, options->force || options->resume, error);
  if (!failed(error)) path_log(path, result, log, error);
  return true;
}

static bool run_search(struct search *search, lockstep_data *data, const lockstep_options *options,
                       lockstep_error *error) {
  const lockstep_path_options *asked = search->asked;
  lockstep_options fit = fit_options(options, asked->varies);
  struct fold_plan folds = {.count = asked->folds ? asked->folds : USUAL_FOLDS,
                            .ordered = asked->ordered_folds};
  if (!training_open(&search->training, data, &fit, folds, error)) return false;
  plan_path(search);
  if (!name_job(search, error)) return false;
  search->whole = search->training.options;
  search->whole.epochs = search->whole.max_steps = 0;
  struct task task = search->training.task;
  task.options = &search->whole;
  task.validation = nullptr;
  task.method = &path_method;
  task.plan = &search->path;
  task.job = search->job;
  task.keep = keep;
  task.context = search;
  return drive(&task, &search->result.end, error);
}

lockstep_status lockstep_path(lockstep_data *data, const lockstep_options *options,
                              const lockstep_path_options *path, lockstep_model **model,
                              lockstep_path_result *result, lockstep_error *error) {
  error_clear(error);
  struct search search = {.asked = path};
  if (check(&data->comm, options, path, error) &&
      run_outputs_check(&data->comm, nullptr, 0, options, path->output, error))
    run_search(&search, data, options, error);
  training_close(&search.training, model);
  if (result) *result = search.result;
  return error->status;
}

lockstep_status lockstep_path_files(MPI_Comm comm, const char *const *paths, int path_count,
                                    const lockstep_options *options, const lockstep_path_options *path,
                                    lockstep_path_result *result, lockstep_error *error) {
  error_clear(error);
  if (result) result->count = 0;
  struct comm ranks;
  if (!comm_open(&ranks, comm, error)) return error->status;
  bool sound = check(&ranks, options, path, error);
  comm_close(&ranks);
  lockstep_options remaining;
  lockstep_data *data = nullptr;
  if (sound && run_open(comm, paths, path_count, options, path->output, &remaining, &data, error))
    lockstep_path(data, &remaining, path, nullptr, result, error);
  lockstep_data_free(data);
  return error->status;
}
