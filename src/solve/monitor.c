#include "solve/monitor.h"

#include "base/clock.h"
#include "solve/noise.h"

void monitor_create(struct monitor *monitor, struct run *run, struct validation *validation,
                    lockstep_error *error) {
  *monitor = (struct monitor){.run = run, .mark = run->objective->opened, .comm_mark = run->comm->seconds};
  monitor->validation = validation;
  if (run->objective->convert) monitor->parameters = run_vector(run, nullptr, error);
  monitor->first_log_gap = NAN;
  state_reals(&run->state, "run/seconds", &monitor->seconds, 1, error);
  state_reals(&run->state, "run/monitor_seconds", &monitor->monitor_seconds, 1, error);
}

bool monitor_open(struct monitor *monitor, lockstep_error *error) {
  const struct run *run = monitor->run;
  const lockstep_options *options = run->options;
  if (run->comm->rank == 0 && options->log)
    log_open(options->log, run->setup.resumed_step, options->force || options->resume, &monitor->log, error);
  monitor->watched = options->log || options->on_event || options->patience;
  comm_broadcast(run->comm, 0, &monitor->watched, sizeof monitor->watched);
  return comm_agree(run->comm, error);
}

/* The share of the budget of epochs or steps that is spent; NaN if there is no such budget. */
static double budget_spent(const struct run *run) {
  double spent = NAN;
  int64_t epochs = run->epoch_limit;
  if (epochs) spent = ((double)run->epochs + run->epoch_part) / (double)epochs;
  if (run->options->max_steps) spent = fmax(spent, (double)run->step / (double)run->options->max_steps);
  return spent;
}

/* The sooner of two extrapolations: through the budget, and along the logarithm of the gap. */
static double seconds_left(struct monitor *monitor) {
  const struct run *run = monitor->run;
  double now = monitor->seconds + monitor->monitor_seconds;
  double spent = budget_spent(run);
  double left = spent > 0 ? now * (1 - spent) / spent : NAN;
  double log_gap = log(run->gap / (run->options->tol * fabs(run->value)));
  if (!isfinite(log_gap)) return left;
  if (!(log_gap < monitor->first_log_gap)) {
    monitor->first_log_gap = log_gap;
    monitor->first_gap_seconds = now;
    return left;
  }
  return fmin(left,
              fmax(log_gap, 0) * (now - monitor->first_gap_seconds) / (monitor->first_log_gap - log_gap));
}

void monitor_pause(struct monitor *monitor) {
  struct run *run = monitor->run;
  comm_sum_integers(run->comm, &run->objective->rows_read, 1);
  run->passes += (double)run->objective->rows_read / (double)run->objective->rows.total;
  double now = clock_now();
  monitor->solving += now - monitor->mark;
  monitor->seconds += now - monitor->mark;
  monitor->communicating += run->comm->seconds - monitor->comm_mark;
  monitor->mark = now;
  monitor->progress = (lockstep_progress){.epoch = (double)run->epochs + run->epoch_part,
                                          .step = run->step,
                                          .passes = run->passes,
                                          .objective = run->value,
                                          .seconds = monitor->seconds,
                                          .monitor_seconds = monitor->monitor_seconds,
                                          .seconds_left = seconds_left(monitor),
                                          .gap = run->gap,
                                          .evidence = (lockstep_evidence)run->evidence,
                                          .validation_loss = NAN,
                                          .validation_accuracy = NAN,
                                          .gradient_norm = NAN,
                                          .gradient_variance = NAN,
                                          .balanced_batch = NAN};
  if (run->method->annotate) run->method->annotate(run->self, &monitor->progress);
}

void monitor_continue(struct monitor *monitor) {
  double now = clock_now();
  monitor->monitor_seconds += now - monitor->mark;
  monitor->mark = now;
  monitor->comm_mark = monitor->run->comm->seconds;
  monitor->run->objective->rows_read = 0;
}

bool monitor_measure(struct monitor *monitor, const double *answer, bool exact, lockstep_error *error) {
  struct objective *objective = monitor->run->objective;
  lockstep_progress *progress = &monitor->progress;
  if (isnan(progress->objective) || (exact && objective->precision != LOCKSTEP_F64)) {
    struct request request = objective_request(objective, answer);
    request.precision = LOCKSTEP_F64;
    if (!objective_full(objective, request, &progress->objective, error)) return false;
  }
  if (monitor->validation) {
    struct score score;
    if (!validation_score(monitor->validation, answer, &score, error)) return false;
    progress->validation_loss = score.loss;
    progress->validation_accuracy = score.accuracy;
  }
  if (monitor->run->options->log_gradient && !measure_noise(objective, answer, progress, error)) return false;
  progress->monitor_seconds = monitor->monitor_seconds + clock_now() - monitor->mark;
  return true;
}

static lockstep_spread spread_of(struct comm *comm, double seconds) {
  double extremes[] = {-seconds, seconds};
  comm_max(comm, extremes, 2);
  comm_sum(comm, &seconds, 1);
  return (lockstep_spread){-extremes[0], seconds / comm->size, extremes[1]};
}

/* The rank that spent least time in collectives was the one waited for, so its time is what they cost. */
void monitor_split_time(struct monitor *monitor) {
  struct comm *comm = monitor->run->comm;
  const struct shard *shard = monitor->run->objective->shard;
  lockstep_progress *progress = &monitor->progress;
  double transfer = spread_of(comm, monitor->communicating).least;
  progress->bytes_sent = comm->bytes_sent;
  progress->loading = spread_of(comm, shard ? shard->load_seconds : 0);
  progress->compute = spread_of(comm, monitor->solving - monitor->communicating);
  progress->communication = (lockstep_spread){transfer, transfer, transfer};
  progress->waiting = spread_of(comm, monitor->communicating - transfer);
}

void monitor_send(struct monitor *monitor, lockstep_event_kind kind, const double *answer,
                  lockstep_error *error) {
  const struct run *run = monitor->run;
  if (run->comm->rank != 0) return;
  if (answer) answer = objective_parameters(run->objective, answer, monitor->parameters);
  lockstep_event event = {
      .kind = kind, .setup = &run->setup, .progress = &monitor->progress, .iterate = answer};
  log_write(monitor->log, &event, error);
  if (run->options->on_event) run->options->on_event(&event, run->options->context);
}

void monitor_close(struct monitor *monitor, lockstep_error *error) {
  log_close(monitor->log, error);
  monitor->log = nullptr;
}
