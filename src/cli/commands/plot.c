#include "command.h"

#include <math.h>

static const char *const x_names[] = {"auto", "steps", "epochs", "passes", "seconds",
                                      "l2",   "l1",    "norm",   nullptr};
static const char *const y_names[] = {"auto",
                                      "objective",
                                      "gap",
                                      "bound",
                                      "validation-loss",
                                      "validation-accuracy",
                                      "gradient-norm",
                                      "gradient-variance",
                                      "coefficients",
                                      "scaling",
                                      nullptr};

static const lockstep_option options[] = {
    {"x", SETTING(CHOICE, lockstep_plot_options, x), .choices = x_names,
     .help = "auto is passes for a run, and what varies for a path."},
    {"y", SETTING(CHOICE, lockstep_plot_options, y), "WHAT", .choices = y_names,
     .help =
         "objective; gap, which is F - F*; bound, the solver's own bound on that; validation-loss, "
         "validation-accuracy, gradient-norm or gradient-variance; coefficients, along a path; or scaling, "
         "which compares the times of finished runs. auto is objective for a run, coefficients for a path."},
    {"optimum", SETTING(REAL, lockstep_plot_options, optimum), "F", .least = -INFINITY, .unset = "auto",
     .unset_value = NAN, .help = "F* for the gap. auto is the least objective in the logs."},
    {"log-x", SETTING(FLAG, lockstep_plot_options, log_x), .help = "Make the x axis logarithmic."},
    {"log-y", SETTING(FLAG, lockstep_plot_options, log_y), .help = "Make the y axis logarithmic."},
    {"labels", SETTING(TEXT, lockstep_plot_options, labels), "LIST",
     .help =
         "A label for each log, with commas between; \\, is a comma within one. Without it: the file names."},
    {"title", SETTING(TEXT, lockstep_plot_options, title), "TEXT", .help = "A title for the figure."},
    {}};

static void set_defaults(void *settings) {
  *(lockstep_plot_options *)settings = lockstep_default_plot_options();
}

static lockstep_status run(struct call *call, lockstep_error *error) {
  lockstep_plot_options *settings = call->settings;
  settings->output = call->options.output;
  settings->force = call->options.force;
  return lockstep_plot(call->operands, call->operand_count, settings, stdout, error);
}

const struct command plot_command = {
    .name = "plot",
    .summary = "Draw logs: progress, coefficient paths or scaling",
    .usage = "LOG... [-o FIGURE.svg]",
    .description = "Draws the logs that --log writes, also while their runs go on. It needs gnuplot.",
    .examples = "lockstep plot run.jsonl\n"
                "lockstep plot sgd.jsonl saga.jsonl --y gap --x seconds --labels SGD,SAGA -o gap.svg\n"
                "lockstep plot ranks-*.jsonl --y scaling -o scaling.png\n",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .output = "The figure to write, as .svg or .png. Without it the figure is drawn as text.",
    .shared = "force",
    .options = options,
    .settings_size = sizeof(lockstep_plot_options),
    .defaults = set_defaults,
    .run = run};
