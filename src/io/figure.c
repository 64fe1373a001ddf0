/* gnuplot reads the script, data included, on its standard input and draws on its standard output, so no file
 * name ever enters the script. */
#include "io/figure.h"

#include "base/numbers.h"
#include "io/output.h"

#include <errno.h>
#include <math.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utf8proc.h>

struct series *figure_series(struct figure *figure, struct panel *panel, const char *label,
                             enum stroke stroke, lockstep_error *error) {
  struct series *series = pool_array(&figure->pool, struct series, 1, error);
  if (!series) return nullptr;
  *series = (struct series){.label = pool_text(&figure->pool, label, error), .stroke = stroke};
  *(panel->last ? &panel->last->next : &panel->first) = series;
  return panel->last = series;
}

static bool has_place(const struct axis *axis, double value) {
  return isfinite(value) && (!axis->logarithmic || value > 0);
}

void figure_point(struct figure *figure, const struct panel *panel, struct series *series, double x, double y,
                  lockstep_error *error) {
  if (!series || !has_place(&panel->x, x) || !has_place(&panel->y, y)) return;
  if (series->count == series->capacity) {
    int64_t capacity = 2 * series->capacity + 64;
    void *points = pool_take(&figure->pool, capacity, sizeof *series->points, error);
    if (!points) return;
    if (series->count > 0) memcpy(points, series->points, (size_t)series->count * sizeof *series->points);
    series->points = points;
    series->capacity = capacity;
  }
  series->points[series->count][0] = x;
  series->points[series->count++][1] = y;
}

/* A string in which every byte is an octal escape, so that no quote, backquote or macro is seen. Control
 * characters and broken UTF-8, which SVG forbids and terminals obey, become question marks. */
static void write_text(FILE *script, const char *text) {
  fputc('"', script);
  for (const uint8_t *at = (const uint8_t *)text; *at;) {
    utf8proc_int32_t code = 0;
    utf8proc_ssize_t length = utf8proc_iterate(at, (utf8proc_ssize_t)strnlen((const char *)at, 4), &code);
    bool printable = length > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC && (code | 1) != 0xffff;
    for (int index = 0; index < (printable ? length : 1); index++)
      fprintf(script, "\\%03o", printable ? at[index] : '?');
    at += length > 0 ? length : 1;
  }
  fputc('"', script);
}

static void write_axis(FILE *script, const char *name, const struct axis *axis, bool characters) {
  /* Characters cannot be turned on their side, so there the y label goes on top. */
  fprintf(script, "set %s ", characters && *name == 'y' ? "title" : *name == 'y' ? "ylabel" : "xlabel");
  write_text(script, axis->label);
  fprintf(script, "\n%s logscale %s\nset %srange [%s:*] %s\nset %stics autofreq nomirror format '%%.10g'\n",
          axis->logarithmic ? "set" : "unset", name, name, axis->from_zero ? "0" : "*",
          axis->reversed ? "reverse" : "noreverse", name);
}

/* Okabe and Ito's colours, which people with any common colour blindness can tell apart. */
static const char *const colours[] = {"#0072B2", "#D55E00", "#009E73", "#CC79A7",
                                      "#E69F00", "#56B4E9", "#000000"};

static void write_style(FILE *script, const struct series *series, int index, bool characters) {
  static const char marks[] = "*ox#@%&=";
  if (characters && series->stroke == STROKE_LINE)
    fprintf(script, "with linespoints linetype 0 pointtype '%c'", marks[index % (COUNT_OF(marks) - 1)]);
  else if (series->stroke == STROKE_GUIDE)
    fprintf(script, "with lines %s linecolor '#777777'", characters ? "linetype 0" : "dashtype 2");
  else if (series->stroke == STROKE_MARKS)
    fprintf(script, "with points pointtype %s pointsize 2 linewidth 2 linecolor 'black'",
            characters ? "'O'" : "6");
  else
    fprintf(script, "with %s linewidth 2 dashtype %d linecolor '%s'",
            series->count <= 40 ? "linespoints pointtype 7 pointsize 0.6" : "lines",
            1 + index / COUNT_OF(colours) % 5, colours[index % COUNT_OF(colours)]);
}

static void write_panel(FILE *script, const struct panel *panel, bool characters) {
  write_axis(script, "x", &panel->x, characters);
  write_axis(script, "y", &panel->y, characters);
  if (panel->x.ticks_at_points) {
    fputs("set xtics ()\n", script);
    for (int64_t index = 0; index < panel->first->count; index++)
      fprintf(script, "set xtics add (%.17g)\n", panel->first->points[index][0]);
  }
  const char *before = "plot";
  int index = 0;
  for (const struct series *series = panel->first; series; series = series->next) {
    if (series->count == 0) continue;
    fprintf(script, "%s '-' title ", before);
    write_text(script, series->label ? series->label : "");
    fputs(" noenhanced ", script);
    write_style(script, series, index, characters);
    index += series->stroke == STROKE_LINE;
    before = ",";
  }
  fputc('\n', script);
  for (const struct series *series = panel->first; series; series = series->next) {
    for (int64_t point = 0; point < series->count; point++)
      fprintf(script, "%.17g %.17g\n", series->points[point][0], series->points[point][1]);
    if (series->count > 0) fputs("e\n", script);
  }
}

static bool has_suffix(const char *path, const char *suffix) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, suffix) == 0;
}

bool figure_name_check(const char *path, lockstep_error *error) {
  return has_suffix(path, ".svg") || has_suffix(path, ".png") ||
         refuse(error, "a figure's name ends in .svg or .png, unlike %s; without -o it is drawn as text",
                path);
}

static bool labels_are_short(const struct panel *panel) {
  for (const struct series *series = panel->first; series; series = series->next)
    if (series->label && strlen(series->label) > 32) return false;
  return true;
}

static void write_script(FILE *script, const struct figure *figure, const char *path) {
  int across = figure->panel_count > 1 ? 2 : 1;
  int down = (figure->panel_count + 1) / 2;
  fputs("set encoding utf8\n", script);
  if (!path)
    fprintf(script, "set terminal dumb nofeed noenhanced size 100,%d\nset tics scale 0\nset border back\n",
            8 + 20 * down);
  else
    fprintf(script,
            "set terminal %s noenhanced size %d,%d background 'white'\nset border 3 linecolor '#444444'\n"
            "set grid linetype 1 linecolor '#e4e4e4'\nset tics out scale 0.6, 0\n",
            has_suffix(path, ".svg") ? "svg dynamic font 'sans-serif,14'" : "pngcairo font 'sans,11'",
            700 + 200 * across, 300 + 240 * down);
  fprintf(script, "set key %s Left reverse samplen 2 width 1\nset multiplot layout %d,%d",
          !path                                             ? "below"
          : across == 1 && labels_are_short(figure->panels) ? "outside right top"
                                                            : "above",
          down, across);
  if (figure->title) {
    fputs(" title ", script);
    write_text(script, figure->title);
    fputs(" noenhanced", script);
  }
  fputc('\n', script);
  for (int index = 0; index < figure->panel_count; index++)
    write_panel(script, &figure->panels[index], !path);
  fputs("unset multiplot\n", script);
}

/* `streams` become gnuplot's standard input, output and error. */
static bool run_gnuplot(FILE *const streams[3], lockstep_error *error) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; stream++)
    posix_spawn_file_actions_adddup2(&actions, fileno(streams[stream]), stream);
  pid_t child = 0;
  errno = posix_spawnp(&child, "gnuplot", &actions, nullptr, (char *[]){"gnuplot", "-d", nullptr}, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (errno != 0) return fail(error, "cannot run gnuplot, which draws the figures: %m");
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0) return true;

  char line[256] = "";
  char reason[256] = "it gave no reason";
  for (bool readable = !fseek(streams[2], 0, SEEK_SET); readable && fgets(line, sizeof line, streams[2]);)
    if (line[0] != '\n')
      snprintf(reason, sizeof reason, "%.*s", (int)strcspn(line, "\n"), line + strspn(line, " "));
  return fail(error, "gnuplot failed: %s", reason);
}

/* gnuplot does not notice a full disk, so its drawing is copied. */
static bool copy_stream(FILE *from, FILE *to) {
  char buffer[BUFSIZ];
  if (fseek(from, 0, SEEK_SET)) return false;
  for (size_t count = sizeof buffer; count == sizeof buffer;) {
    count = fread(buffer, 1, sizeof buffer, from);
    if (fwrite(buffer, 1, count, to) != count) return false;
  }
  return !ferror(from) && fflush(to) == 0;
}

static bool save(FILE *drawing, const char *path, bool replace, lockstep_error *error) {
  struct output output;
  if (!output_begin(&output, path, replace, error)) return false;
  FILE *file = fopen(output.temporary, "we");
  bool copied = file && copy_stream(drawing, file);
  if ((file && fclose(file) != 0) || !copied) (void)fail(error, "cannot write %s: %m", path);
  return output_end(&output, error);
}

static bool draw_with(FILE *const streams[3], const struct figure *figure, const char *path,
                      lockstep_error *error) {
  if (!streams[0] || !streams[1] || !streams[2]) return fail(error, "cannot hold gnuplot's script: %m");
  write_script(streams[0], figure, path);
  if (fseek(streams[0], 0, SEEK_SET) != 0) return fail(error, "cannot hold gnuplot's script: %m");
  return run_gnuplot(streams, error);
}

bool figure_draw(const struct figure *figure, const char *path, bool replace, FILE *text,
                 lockstep_error *error) {
  FILE *streams[3];
  for (int stream = 0; stream < 3; stream++)
    streams[stream] = fdopen(memfd_create("gnuplot", MFD_CLOEXEC), "w+");
  if (draw_with(streams, figure, path, error)) {
    if (path)
      save(streams[1], path, replace, error);
    else if (!copy_stream(streams[1], text) || fputc('\n', text) == EOF)
      (void)fail(error, "cannot write the figure: %m");
  }
  for (int stream = 0; stream < 3; stream++)
    if (streams[stream]) (void)fclose(streams[stream]);
  return !failed(error);
}
