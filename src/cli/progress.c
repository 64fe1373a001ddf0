#include "progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

/* Short texts are returned by value, so that several can be arguments of one printf. */
struct words {
  char text[48];
};

/* 1,234,567 */
static struct words grouped(int64_t number) {
  char digits[24];
  int length = snprintf(digits, sizeof digits, "%" PRId64, number);
  struct words words = {};
  for (int from = 0, to = 0; from < length; from++) {
    if (from > 0 && (length - from) % 3 == 0) words.text[to++] = ',';
    words.text[to++] = digits[from];
  }
  return words;
}

static struct words counted(int64_t number, const char *thing) {
  struct words words;
  snprintf(words.text, sizeof words.text, "%.26s %.16s%s", grouped(number).text, thing,
           number == 1 ? "" : "s");
  return words;
}

static struct words duration(double seconds) {
  struct words words = {"-"};
  if (!(seconds < 1e9)) return words;
  long whole = lround(seconds);
  if (seconds < 100)
    snprintf(words.text, sizeof words.text, "%.*fs", seconds < 1 ? 3 : seconds < 10 ? 2 : 1, seconds);
  else if (whole < 3600)
    snprintf(words.text, sizeof words.text, "%ldm%02lds", whole / 60, whole % 60);
  else
    snprintf(words.text, sizeof words.text, "%ldh%02ldm", whole / 3600, whole / 60 % 60);
  return words;
}

static void print_setup(const struct progress_table *table, const lockstep_setup *setup) {
  printf("Data:     %s x %s, ", counted(setup->rows, "row").text, counted(setup->columns, "column").text);
  if (setup->sparse)
    printf("sparse with %s", counted(setup->nonzeros, "non-zero").text);
  else
    printf("dense");
  printf("%s\n", setup->streaming ? ", streamed" : "");

  printf("Problem:  %s loss", lockstep_loss_name(setup->loss));
  if (setup->outputs > 1) printf(" over %s classes", grouped(setup->outputs).text);
  printf(", l2 %s%.4g", table->l2_falls ? "falling from " : "", setup->l2);
  if (setup->l1 > 0) printf(", l1 %s%.4g", table->l1_falls ? "falling from " : "", setup->l1);
  if (setup->radius > 0) printf(", radius %.4g", setup->radius);
  printf(", %s intercept, %s\n", setup->intercept ? "with" : "no",
         counted(setup->parameters, "parameter").text);

  printf("Method:   %s", lockstep_method_name(setup->method));
  if (setup->batch > 0) printf(", batch %s", grouped(setup->batch).text);
  if (setup->step > 0) printf(", step %.4g", setup->step);
  if (setup->resumed_step >= 0) printf(", resumed at step %s", grouped(setup->resumed_step).text);

  printf("\nMachine:  %s x %s x %s, %s on %s\n", counted(setup->ranks, "rank").text,
         counted(setup->threads, "thread").text, counted(setup->hosts, "host").text,
         lockstep_precision_name(setup->precision),
         setup->device == LOCKSTEP_CPU ? setup->instruction_set : lockstep_device_name(setup->device));
}

/* The columns that appear once a run has measured them. */
static const struct column {
  const char *heading;
  size_t offset;
  int decimals;
  bool scientific;
} columns[] = {{"F - F* <=", offsetof(lockstep_progress, gap), 1, true},
               {"valid. loss", offsetof(lockstep_progress, validation_loss), 6, false},
               {"valid. acc.", offsetof(lockstep_progress, validation_accuracy), 4, false},
               {"|gradient|", offsetof(lockstep_progress, gradient_norm), 2, true},
               {"variance", offsetof(lockstep_progress, gradient_variance), 2, true}};
constexpr int COLUMN_COUNT = sizeof columns / sizeof *columns;
constexpr int ROWS_PER_HEADING = 40;

/* No loss is negative, so a bound on F - F* says nothing until it is below F. */
static bool gap_informs(const lockstep_progress *progress) {
  return isfinite(progress->gap) &&
         (progress->gap < progress->objective || progress->stop == LOCKSTEP_CONVERGED);
}

static double figure(const lockstep_progress *progress, unsigned column) {
  if (columns[column].offset == offsetof(lockstep_progress, gap) && !gap_informs(progress)) return NAN;
  return *(const double *)((const char *)progress + columns[column].offset);
}

static void print_row(struct progress_table *table, const lockstep_progress *progress) {
  unsigned shown = table->columns;
  for (unsigned column = 0; column < COLUMN_COUNT; column++)
    if (isfinite(figure(progress, column))) shown |= 1U << column;
  if (shown != table->columns || table->rows % ROWS_PER_HEADING == 0) {
    printf("\n%8s %11s %8s %16s", "epoch", "step", "passes", "objective");
    for (unsigned column = 0; column < COLUMN_COUNT; column++)
      if (shown >> column & 1) printf(" %12s", columns[column].heading);
    printf(" %8s %8s\n", "time", "left");
  }
  table->columns = shown;
  table->rows++;
  printf("%8.*f %11s %8.1f %#16.10g", progress->epoch == floor(progress->epoch) ? 0 : 2, progress->epoch,
         grouped(progress->step).text, progress->passes, progress->objective);
  for (unsigned column = 0; column < COLUMN_COUNT; column++) {
    if (!(shown >> column & 1)) continue;
    if (isfinite(figure(progress, column)))
      printf(columns[column].scientific ? " %12.*e" : " %#12.*g", columns[column].decimals,
             figure(progress, column));
    else
      printf(" %12s", "-");
  }
  printf(" %8s %8s\n", duration(progress->seconds).text, duration(progress->seconds_left).text);
}

static double now() {
  struct timespec time;
  (void)clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The first twenty events are all printed, and then ever fewer; but a row is due once a tenth of the run so
 * far has passed, within a second and ten minutes. So a day's run prints a few hundred rows. */
static bool row_is_due(struct progress_table *table) {
  double time = now();
  double pause = fmin(fmax((time - table->started) / 10, 1), 600);
  if (++table->events < table->next_event && time - table->last_row < pause) return false;
  table->next_event = table->events < 20 ? 0 : table->events + table->events / 2;
  table->last_row = time;
  return true;
}

static const char *const outcomes[] = {[LOCKSTEP_RUNNING] = "stopped",
                                       [LOCKSTEP_CONVERGED] = "converged",
                                       [LOCKSTEP_STOP_EPOCHS] = "ran its epochs",
                                       [LOCKSTEP_STOP_STEPS] = "ran its steps",
                                       [LOCKSTEP_STOP_PATIENCE] = "the validation loss stopped improving",
                                       [LOCKSTEP_STOP_TIME_LIMIT] = "reached the time limit",
                                       [LOCKSTEP_STOP_SIGNAL] = "stopped by a signal",
                                       [LOCKSTEP_STOP_STALLED] = "stalled short of the tolerance",
                                       [LOCKSTEP_STOP_PASSES] = "ran out of passes short of the tolerance",
                                       [LOCKSTEP_STOP_UNBOUNDED] = "no finite optimum exists"};

static void print_end(const lockstep_setup *setup, const lockstep_progress *end) {
  printf("\nResult:   %s, after %s and %.1f passes\n", outcomes[end->stop], counted(end->step, "step").text,
         end->passes);
  if (end->best_step) printf("          kept the model of step %s\n", grouped(end->best_step).text);
  if (!isnan(end->objective)) {
    printf("          objective %.10g", end->objective);
    if (end->evidence != LOCKSTEP_NO_EVIDENCE && gap_informs(end))
      printf(", within %.1e of the optimum by %s", end->gap,
             end->evidence == LOCKSTEP_DUALITY_GAP ? "the duality gap" : "the Newton decrement's estimate");
    putchar('\n');
  }
  if (!isnan(end->validation_loss)) {
    printf("          validation loss %.6g", end->validation_loss);
    if (!isnan(end->validation_accuracy)) printf(", accuracy %.4f", end->validation_accuracy);
    putchar('\n');
  }
  printf("Time:     %s loading, %s solving, %s monitoring\n", duration(end->loading.greatest).text,
         duration(end->seconds).text, duration(end->monitor_seconds).text);
  if (setup->ranks > 1)
    printf("          the mean rank spent %s computing, %s communicating and %s waiting\n",
           duration(end->compute.mean).text, duration(end->communication.mean).text,
           duration(end->waiting.mean).text);
}

void print_event(const lockstep_event *event, void *context) {
  struct progress_table *table = context;
  switch (event->kind) {
  case LOCKSTEP_EVENT_NOTE: fprintf(stderr, "Note: %s\n", event->note); break;
  case LOCKSTEP_EVENT_START:
    table->started = now();
    print_setup(table, event->setup);
    break;
  case LOCKSTEP_EVENT_PROGRESS:
    if (row_is_due(table)) print_row(table, event->progress);
    break;
  case LOCKSTEP_EVENT_CHECKPOINT: break; /* the log has them, and an interrupted run names its last */
  case LOCKSTEP_EVENT_END: print_end(event->setup, event->progress); break;
  }
  (void)fflush(stdout);
}
