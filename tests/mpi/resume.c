/* Every method, stopped again and again in mid-epoch, against its unbroken run. Each number of ranks that the
 * test is launched on takes another kind of data or of interruption. */
#include "support/files.h"

#include "base/numbers.h"
#include "data/shard.h"
#include "objective/model.h"
#include "support/fit.h"

#include <math.h>
#include <stdlib.h>
#include <sys/time.h>

#define STEPS " batch=100 epochs=3 tol=0"

static const struct job {
  const char *options;
  int64_t period;     /* steps in each launch */
  bool line_searched; /* so other ranks agree in F, not in each coefficient */
} JOBS[] = {
    {"method=sgd" STEPS, 23, false},
    {"method=sgd step=0.1 schedule=cosine warmup=30 sampling=random l1=0.001" STEPS, 23, false},
    {"method=sgd step=0.05 momentum=0.9 nesterov sampling=cyclic" STEPS, 23, false},
    {"method=sgd step=0.1 average batch-growth=1.3" STEPS, 17, false},
    {"method=sgd step=0.1 radius=0.5" STEPS, 23, false},
    {"method=adagrad" STEPS, 23, false},
    {"method=adam weight-decay=0.01" STEPS, 23, false},
    {"method=adamax" STEPS, 23, false},
    {"hidden=6 batch=100 epochs=2 step=0.003", 19, false},
    {"method=sgd step=0.1 validation-fraction=0.2 patience=2 eval-every=20" STEPS, 20, false},
    {"method=svrg" STEPS, 23, false},
    {"method=sag" STEPS, 23, false},
    {"method=saga l1=0.001" STEPS, 23, false},
    {"method=gd step=0.1 max-steps=9 tol=0", 3, false},
    {"method=gd backtrack max-steps=9 tol=0", 3, false},
    {"method=lbfgs l2=0.001 tol=1e-10", 2, true},
    {"tol=1e-10", 1, true},
    {"l1=0.0002 tol=1e-10", 1, true},
};

constexpr int ROWS = 3000;

/* Numbers of columns. Most of a hashed set's are empty, which only methods that choose their own steps mind.
 */
constexpr int DENSE = 24;
constexpr int SPARSE = 2000;
constexpr int HASHED = 70000;

static lockstep_options parse_options(const char *text) {
  lockstep_options options = lockstep_default_options();
  char *copy = strdup(text);
  set_options(&options, copy);
  free(copy);
  return options;
}

/* The first `count` ranks' view of the file; null on the others. */
static lockstep_data *open_on(int count, const char *path, int64_t memory) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() < count ? 0 : MPI_UNDEFINED, world_rank(), &comm);
  if (comm == MPI_COMM_NULL) return nullptr;
  lockstep_options options = lockstep_default_options();
  options.memory = memory;
  lockstep_data *data = nullptr;
  lockstep_error error;
  lockstep_data_open(comm, &path, 1, &options, nullptr, &data, &error);
  assert_no_error(&error);
  assert_int_equal(data->shard.streaming, memory > 0);
  MPI_Comm_free(&comm);
  return data;
}

static void generate(const char *path, int32_t columns, lockstep_loss loss) {
  lockstep_options options = parse_options("precision=f64 force");
  options.output = path;
  options.loss = loss;
  lockstep_synthetic shape = {.rows = ROWS,
                              .columns = columns,
                              .nonzeros = columns > DENSE ? 12 : 0,
                              .classes = loss == LOCKSTEP_SOFTMAX ? 3 : 0};
  lockstep_error error;
  lockstep_generate(MPI_COMM_WORLD, &shape, 0, &options, &error);
  assert_no_error(&error);
}

/* Only rank 0 hears events, so only its flag is raised. */
static void raise_flag(const lockstep_event *event, void *flag) {
  if (event->kind == LOCKSTEP_EVENT_PROGRESS) *(volatile sig_atomic_t *)flag = 1;
}

struct outcome {
  lockstep_model *model;
  lockstep_progress end;
  int launches;
};

/* Launch k runs on views[k % view_count]. With no period it is not interrupted. */
static struct outcome run_job(const struct job *job, int64_t period, lockstep_data *const *views,
                              int view_count) {
  volatile sig_atomic_t flag = 0;
  lockstep_options options = parse_options(job->options);
  if (period) {
    options.checkpoint = "state.h5";
    options.resume = true;
    options.eval_every = period;
    options.stop = &flag;
    options.on_event = raise_flag;
    options.context = (void *)&flag;
  }
  struct outcome outcome = {};
  for (lockstep_error error = {.status = LOCKSTEP_INTERRUPTED}; error.status != LOCKSTEP_OK;
       outcome.launches++) {
    lockstep_data *data = views[outcome.launches % view_count];
    flag = 0;
    /* The phases change early, and a long finish need not be cut at every step. */
    if (period && job->line_searched) options.eval_every = period << outcome.launches / 2;
    if (data) lockstep_train(data, &options, &outcome.model, &outcome.end, &error);
    MPI_Bcast(&error, sizeof error, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (error.status != LOCKSTEP_INTERRUPTED) assert_no_error(&error);
    assert_true(outcome.launches < 50);
  }
  if (world_rank() == 0 && period) assert_int_equal(unlink("state.h5"), 0);
  return outcome;
}

static void compare(const struct job *job, const struct outcome *whole, const struct outcome *broken,
                    bool exact) {
  int64_t count = layer_start(&whole->model->layers, whole->model->layers.count);
  assert_true(broken->launches > 2);
  assert_int_equal(broken->end.stop, whole->end.stop);
  assert_close(broken->end.objective, whole->end.objective, exact ? 0 : 1e-9);
  if (!exact && job->line_searched) return;
  assert_int_equal(broken->end.step, whole->end.step);
  assert_close(broken->end.epoch, whole->end.epoch, 0);
  assert_close(broken->end.passes, whole->end.passes, 1e-12);
  for (int64_t index = 0; index < count; index++)
    assert_close(broken->model->parameters[index], whole->model->parameters[index], exact ? 0 : 1e-9);
}

static void run_jobs(int32_t columns, lockstep_loss loss, int64_t memory, const int *rank_counts,
                     int view_count) {
  generate("data.h5", columns, loss);
  lockstep_data *views[3] = {};
  for (int view = 0; view < view_count; view++) views[view] = open_on(rank_counts[view], "data.h5", memory);
  for (const struct job *job = JOBS; job < JOBS + COUNT_OF(JOBS); job++) {
    if (columns == HASHED && strstr(job->options, " step=")) continue;
    if (world_rank() == 0) print_message("%s\n", job->options);
    struct outcome whole = run_job(job, 0, views, 1);
    struct outcome broken = run_job(job, job->period, views, view_count);
    if (world_rank() == 0) compare(job, &whole, &broken, view_count == 1);
    lockstep_model_free(whole.model);
    lockstep_model_free(broken.model);
  }
  for (int view = 0; view < view_count; view++) lockstep_data_free(views[view]);
}

static volatile sig_atomic_t alarmed;

static void note_alarm(int number) { alarmed = number; }

/* After a checkpoint, the flag goes up at once or after the microseconds in the context. */
static void set_alarm(const lockstep_event *event, void *delay) {
  if (event->kind != LOCKSTEP_EVENT_CHECKPOINT || *(int *)delay < 0) return;
  alarmed = *(int *)delay == 0;
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = *(int *)delay}, nullptr);
  *(int *)delay = -1;
}

static void abandon_moves(const char *text, lockstep_data *data) {
  struct job job = {text, 0, true};
  struct outcome whole = run_job(&job, 0, &data, 1);
  struct outcome broken = {};
  int delay = 0;
  lockstep_options options = parse_options(text);
  options.checkpoint = "state.h5";
  options.checkpoint_steps = 1;
  options.resume = true;
  options.stop = &alarmed;
  options.on_event = set_alarm;
  options.context = &delay;
  for (lockstep_error error = {.status = LOCKSTEP_INTERRUPTED}; error.status != LOCKSTEP_OK;
       broken.launches++) {
    alarmed = 0;
    delay = broken.launches < 2 ? 0 : 150 * (broken.launches - 1);
    lockstep_train(data, &options, &broken.model, &broken.end, &error);
    setitimer(ITIMER_REAL, &(struct itimerval){}, nullptr);
    if (error.status != LOCKSTEP_INTERRUPTED) assert_no_error(&error);
    /* The move after the checkpoint was begun, and left unfinished. */
    if (broken.launches < 2) assert_int_equal(broken.end.step, broken.launches + 1);
  }
  if (world_rank() == 0) compare(&job, &whole, &broken, true);
  if (world_rank() == 0) assert_int_equal(unlink("state.h5"), 0);
  lockstep_model_free(whole.model);
  lockstep_model_free(broken.model);
}

static void a_move_that_starts_from_a_checkpoint_can_be_abandoned(void **) {
  int ranks = world_size();
  if (ranks > 2) return;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = note_alarm, .sa_flags = SA_RESTART}, nullptr);
  generate("data.h5", DENSE, LOCKSTEP_SOFTMAX);
  lockstep_data *data = open_on(ranks, "data.h5", ranks == 2 ? 512 << 10 : 0);
  abandon_moves("tol=1e-10", data);
  abandon_moves("l1=0.001 tol=1e-10", data);
  abandon_moves("method=lbfgs l2=0.01", data);
  abandon_moves("method=gd max-steps=6", data);
  lockstep_data_free(data);
}

static void stopping_loses_nothing(void **) {
  int ranks = world_size();
  if (ranks == 1) run_jobs(HASHED, LOCKSTEP_LOGISTIC, 0, &ranks, 1);
  if (ranks == 2) run_jobs(HASHED, LOCKSTEP_SQUARED, 0, (int[]){2, 1}, 2);
  if (ranks == 1) run_jobs(DENSE, LOCKSTEP_SOFTMAX, 0, &ranks, 1);
  if (ranks == 2) run_jobs(DENSE, LOCKSTEP_POISSON, 512 << 10, &ranks, 1);
  if (ranks == 3) run_jobs(SPARSE, LOCKSTEP_SOFTMAX, 0, (int[]){2, 3, 1}, 3);
  if (ranks >= 4) run_jobs(SPARSE, LOCKSTEP_LOGISTIC, 0, &ranks, 1);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(stopping_loses_nothing),
                                     cmocka_unit_test(a_move_that_starts_from_a_checkpoint_can_be_abandoned)};
  return run_mpi_tests(tests);
}
