/* A scaling study's table and figure. Each log is one timing; those with the same ranks and threads are
 * repeats of a point, which the median one stands for. */
#include "api/plot_scaling.h"

#include "base/numbers.h"
#include "io/log.h"

#include <math.h>
#include <stdlib.h>

static const char *const parts[] = {"loading", "compute", "communication", "waiting"};
constexpr int PART_COUNT = COUNT_OF(parts);

struct timing {
  const char *log;
  double ranks, threads, rows, steps, seconds;
  double parts[PART_COUNT]; /* seconds, on the mean rank */
  bool streamed, ended;
  /* Of a point: */
  int repeats;
  double spread, speed_up, efficiency;
};

static bool read_timing(json_t *event, int64_t, void *context) {
  struct timing *timing = context;
  if (event_is(event, "start")) {
    timing->ranks = event_number(event, "ranks");
    timing->threads = event_number(event, "threads");
    timing->rows = event_number(event, "rows");
    timing->streamed = json_is_true(json_object_get(event, "streaming"));
  }
  timing->ended = event_is(event, "end");
  if (!timing->ended) return true;
  timing->steps = event_number(event, "step");
  timing->seconds = event_number(event, "seconds");
  for (int part = 0; part < PART_COUNT; part++)
    timing->parts[part] = event_number(json_object_get(event, parts[part]), "mean");
  return true;
}

static double cores(const struct timing *timing) { return timing->ranks * timing->threads; }
static int compare(double a, double b) { return (a > b) - (a < b); }

static int compare_points(const struct timing *a, const struct timing *b) {
  return cores(a) != cores(b) ? compare(cores(a), cores(b)) : compare(a->ranks, b->ranks);
}

static int compare_timings(const void *first, const void *second) {
  const struct timing *a = first;
  const struct timing *b = second;
  return compare_points(a, b) != 0 ? compare_points(a, b) : compare(a->seconds, b->seconds);
}

struct study {
  struct timing *points; /* [count], by cores */
  int count;
  bool weak;
};

static bool check_study(struct study *study, lockstep_error *error) {
  const struct timing *first = study->points;
  study->weak = study->points[study->count - 1].rows != first->rows;
  for (const struct timing *timing = first; timing < first + study->count; timing++) {
    if (timing->steps != first->steps)
      return refuse(error, "%s took %.0f steps and %s %.0f, so their times cannot be compared", first->log,
                    first->steps, timing->log, timing->steps);
    if (study->weak ? timing->rows * cores(first) != first->rows * cores(timing)
                    : timing->rows != first->rows)
      return refuse(error, "%s and %s have neither the same rows nor the same rows for each core", first->log,
                    timing->log);
  }
  return true;
}

static void merge_repeats(struct study *study) {
  struct timing *timings = study->points;
  int count = 0;
  for (int first = 0, end = 0; first < study->count; first = end) {
    bool streamed = false;
    for (; end < study->count && compare_points(&timings[first], &timings[end]) == 0; end++)
      streamed |= timings[end].streamed;
    struct timing point = timings[(first + end - 1) / 2];
    point.streamed = streamed;
    point.repeats = end - first;
    point.spread = (timings[end - 1].seconds - timings[first].seconds) / point.seconds;
    timings[count++] = point;
  }
  study->count = count;
  /* A weak study's speed-up is in rows a second. */
  for (struct timing *point = timings; point < timings + count; point++) {
    point->speed_up = point->rows / point->seconds / (timings->rows / timings->seconds);
    point->efficiency = point->speed_up * cores(timings) / cores(point);
  }
}

static void write_table(const struct study *study, FILE *text) {
  fprintf(text, "%s scaling over %.0f steps. Seconds are those of the median repeat, and its mean rank.\n\n",
          study->weak ? "Weak" : "Strong", study->points->steps);
  fputs("ranks threads        rows repeats   seconds spread speed-up efficiency   loading   compute "
        "communication   waiting\n",
        text);
  for (const struct timing *point = study->points; point < study->points + study->count; point++)
    fprintf(text, "%5.0f %7.0f %11.0f %7d %9.3f %5.0f%% %8.2f %9.0f%% %9.3f %9.3f %13.3f %9.3f%s\n",
            point->ranks, point->threads, point->rows, point->repeats, point->seconds, 100 * point->spread,
            point->speed_up, 100 * point->efficiency, point->parts[0], point->parts[1], point->parts[2],
            point->parts[3], point->streamed ? "  streamed" : "");
}

enum { TIME, SPEED_UP, EFFICIENCY, SPLIT };

static void draw_measure(struct figure *figure, const struct study *study, int measure,
                         lockstep_error *error) {
  struct panel *panel = &figure->panels[measure];
  struct series *measured = figure_series(figure, panel, "measured", STROKE_LINE, error);
  struct series *ideal = figure_series(figure, panel, "ideal", STROKE_GUIDE, error);
  struct series *streamed = figure_series(figure, panel, "streamed", STROKE_MARKS, error);
  for (const struct timing *point = study->points; point < study->points + study->count; point++) {
    double values[] = {
        [TIME] = point->seconds, [SPEED_UP] = point->speed_up, [EFFICIENCY] = 100 * point->efficiency};
    double perfect = measure == TIME ? values[TIME] * point->efficiency : values[measure] / point->efficiency;
    figure_point(figure, panel, measured, cores(point), values[measure], error);
    figure_point(figure, panel, ideal, cores(point), perfect, error);
    if (point->streamed) figure_point(figure, panel, streamed, cores(point), values[measure], error);
  }
}

static void draw_study(struct figure *figure, const struct study *study, lockstep_error *error) {
  const struct timing *last = &study->points[study->count - 1];
  /* Over a narrow range a logarithmic axis would have hardly a tick. */
  bool wide = cores(last) >= 16 * cores(study->points);
  const struct axis ys[] = {
      [TIME] = {"seconds", .logarithmic = wide && !study->weak, .from_zero = !wide || study->weak},
      [SPEED_UP] = {"speed-up", .logarithmic = wide, .from_zero = !wide},
      [EFFICIENCY] = {"efficiency, %", .from_zero = true},
      [SPLIT] = {"seconds on the mean rank", .from_zero = true}};
  struct axis x = {last->threads > 1 ? "ranks x threads" : "ranks", .logarithmic = wide,
                   .ticks_at_points = true};
  for (; figure->panel_count < COUNT_OF(ys); figure->panel_count++)
    figure->panels[figure->panel_count] = (struct panel){.x = x, .y = ys[figure->panel_count]};
  if (!figure->title) figure->title = study->weak ? "Weak scaling" : "Strong scaling";

  for (int measure = TIME; measure < SPLIT; measure++) draw_measure(figure, study, measure, error);
  for (int part = 0; part < PART_COUNT; part++) {
    struct series *series = figure_series(figure, &figure->panels[SPLIT], parts[part], STROKE_LINE, error);
    for (const struct timing *point = study->points; point <= last; point++)
      figure_point(figure, &figure->panels[SPLIT], series, cores(point), point->parts[part], error);
  }
}

bool plot_scaling(struct figure *figure, const char *const *logs, int log_count, FILE *text,
                  lockstep_error *error) {
  struct study study = {pool_array(&figure->pool, struct timing, log_count, error), .count = log_count};
  if (!study.points) return false;
  for (int index = 0; index < log_count; index++) {
    struct timing *timing = &study.points[index];
    timing->log = logs[index];
    if (!log_read(logs[index], read_timing, timing, error)) return false;
    if (!timing->ended || !(timing->seconds > 0 && timing->rows > 0 && cores(timing) > 0))
      return refuse(error, "%s is not the log of a finished run, so it has no time to compare", logs[index]);
  }
  qsort(study.points, (size_t)log_count, sizeof *study.points, compare_timings);
  if (!check_study(&study, error)) return false;
  merge_repeats(&study);
  write_table(&study, text);
  draw_study(figure, &study, error);
  return !failed(error);
}
