/* The defaults, and the one table behind parsing, checking, help, the manual and resuming. */
#include "base/options.h"

#include "base/names.h"
#include "base/numbers.h"

#include <limits.h>

lockstep_options lockstep_default_options() {
  return (lockstep_options){.l2 = -1,
                            .delta = 1,
                            .batch_growth = 1,
                            .beta1 = 0.9,
                            .beta2 = 0.999,
                            .seed = 1,
                            .tol = 1e-6,
                            .eval_every = -1,
                            .checkpoint_seconds = 600};
}

#define FIELD(kind_, field) .kind = LOCKSTEP_VALUE_##kind_, .offset = offsetof(lockstep_options, field)
#define DATA .group = "Data"
#define PROBLEM .group = "Problem", .alters_path = true
#define METHOD .group = "Method", .alters_path = true
#define STOPPING .group = "Stopping"
#define RUNNING .group = "Running"

static const lockstep_option table[] = {
    {"x", FIELD(TEXT, x), "NAMES", DATA,
     .help = "The features: a dataset path, or a list of columns or of 1-D datasets. Without it: /X, or "
             "every other column."},
    {"y", FIELD(TEXT, y), "NAME", DATA,
     .help = "The labels: a dataset path or a column. Without it: /y, or the last column."},
    {"weights", FIELD(TEXT, weights), "NAME", DATA, .help = "Row weights: a dataset path or a column."},
    {"offset", FIELD(TEXT, offset), "NAME", DATA, .help = "A value to add to each row's margin."},
    {"exposure", FIELD(TEXT, exposure), "NAME", DATA,
     .help = "Each row's exposure, whose logarithm is added to the margin. Makes poisson the default loss."},
    {"id", FIELD(TEXT, id), "NAME", DATA, .help = "A column that names the rows and is not a feature."},
    {"drop", FIELD(TEXT, drop), "NAMES", DATA, .help = "Columns to leave out."},
    {"categorical", FIELD(TEXT, categorical), "NAMES", DATA,
     .help = "Columns to encode as one indicator per level, as text columns are."},
    {"hash", FIELD(INT, hash), "BITS", DATA, .least = 1, .greatest = 30, .unset = "none",
     .help = "Hash the levels of categorical columns into 2^BITS indicators."},
    {"missing", FIELD(CHOICE, missing), nullptr, DATA, .choices = missing_names,
     .help = "What to do about an empty cell: refuse the file, drop the row, or fill in the column's mean or "
             "zero."},
    {"encoding", FIELD(TEXT, encoding), "NAME", DATA,
     .help = "The character set of text files, as iconv names it. Without it: UTF-8, or else the model's."},
    {"header", FIELD(CHOICE, header), nullptr, DATA, .choices = header_names,
     .help = "Whether a table's first row holds the names of its columns."},
    {"skip", FIELD(COUNT, skip), "LINES", DATA,
     .help = "Ignore the first LINES lines of each text file. Without it, a title above a table is found."},
    {"separator", FIELD(CHOICE, separator), nullptr, DATA, .choices = separator_names,
     .help = "What separates a table's cells."},
    {"decimal", FIELD(CHOICE, decimal), nullptr, DATA, .choices = decimal_names,
     .help = "The decimal mark of a table's numbers."},
    {"index-base", FIELD(CHOICE, index_base), nullptr, DATA, .choices = index_base_names,
     .help =
         "The first index of LIBSVM files. auto is the model's; else 0 if that index occurs, and 1 if not."},
    {"divide", FIELD(REAL, divide), "X", DATA, .above = true, .unset = "none",
     .help = "Divide the numeric features of text, .npy and IDX files by X, such as 255 for pixels."},
    {"memory", FIELD(BYTES, memory), "SIZE", DATA, .least = 1, .unset = "auto",
     .help = "Memory for each rank, such as 512M or 4G; rows that do not fit are streamed. auto is the "
             "rank's share of its node or cgroup."},

    {"loss", FIELD(CHOICE, loss), nullptr, PROBLEM, .choices = loss_names,
     .help = "auto means logistic for two labels, softmax for text and squared for fractions."},
    {"l2", FIELD(REAL, l2), "X", PROBLEM, .unset = "auto", .unset_value = -1,
     .help = "Add (X/2) |w|_2^2 to the objective. auto is 1 / (sum of weights), or 0 with --l1 or --radius."},
    {"l1", FIELD(REAL, l1), "X", PROBLEM, .help = "Add X |w|_1 to the objective."},
    {"radius", FIELD(REAL, radius), "T", PROBLEM, .above = true, .unset = "none",
     .help = "Keep |w|_2 at or below T."},
    {"delta", FIELD(REAL, delta), "X", PROBLEM, .above = true,
     .help = "The residual at which the huber loss turns linear."},
    {"no-intercept", FIELD(FLAG, no_intercept), nullptr, PROBLEM, .help = "Fit no intercept."},
    {"standardize", FIELD(FLAG, standardize), nullptr, PROBLEM,
     .help = "Penalise the coefficients of unit-variance columns. They are still saved in the data's units."},
    {"class-weight", FIELD(CHOICE, class_weight), nullptr, PROBLEM, .choices = class_weight_names,
     .help = "balanced gives every class the same total weight."},
    {"hidden", FIELD(WIDTHS, hidden), "WIDTHS", PROBLEM, .least = 1, .greatest = 1 << 20, .unset = "none",
     .help = "Fit a ReLU network with these hidden layers, such as 128,64."},

    {"method", FIELD(CHOICE, method), nullptr, METHOD, .choices = method_names,
     .help = "auto chooses from the problem's shape and statistics."},
    {"batch", FIELD(COUNT, batch), "ROWS", METHOD, .least = 1, .unset = "auto",
     .help = "Rows in each step, over all ranks."},
    {"batch-growth", FIELD(REAL, batch_growth), "X", METHOD, .least = 1,
     .help = "Multiply the batch by X after each epoch."},
    {"step", FIELD(REAL, step), "T", METHOD, .above = true, .unset = "auto",
     .help = "The step length. With a number, a named method is the textbook one; auto may also rescale "
             "columns."},
    {"schedule", FIELD(CHOICE, schedule), nullptr, METHOD, .choices = schedule_names,
     .help = "How the step decays: T, T/k, T/sqrt(k), or half a cosine over the budget. auto is constant "
             "with an explicit step."},
    {"warmup", FIELD(COUNT, warmup), "STEPS", METHOD,
     .help = "Raise the step linearly over the first STEPS steps."},
    {"sampling", FIELD(CHOICE, sampling), nullptr, METHOD, .choices = sampling_names,
     .help = "Take batches from a new permutation each epoch, with replacement, or in a fixed order."},
    {"momentum", FIELD(REAL, momentum), "X", METHOD, .greatest = 1, .below = true,
     .help = "The momentum of sgd."},
    {"nesterov", FIELD(FLAG, nesterov), nullptr, METHOD, .help = "Use Nesterov's form of momentum."},
    {"average", FIELD(FLAG, average), nullptr, METHOD,
     .help = "Report and save the average of the iterates."},
    {"backtrack", FIELD(FLAG, backtrack), nullptr, METHOD,
     .help = "Shorten each step of gd until the objective falls enough."},
    {"norm", FIELD(CHOICE, norm), nullptr, METHOD, .choices = norm_names,
     .help = "Make gd steepest descent in this norm."},
    {"beta1", FIELD(REAL, beta1), "X", METHOD, .greatest = 1, .below = true,
     .help = "The decay of the first moment in adam and adamax."},
    {"beta2", FIELD(REAL, beta2), "X", METHOD, .greatest = 1, .below = true,
     .help = "The decay of the second moment in adam and adamax."},
    {"epsilon", FIELD(REAL, epsilon), "X", METHOD, .above = true, .unset = "auto",
     .help =
         "Keeps an adaptive step's divisor from zero. auto is 1e-10 for adagrad, 1e-8 for adam and adamax."},
    {"weight-decay", FIELD(REAL, weight_decay), "X", METHOD,
     .help = "Shrink the weights by step * X in each step, apart from the gradient."},
    {"seed", FIELD(SEED, seed), "N", METHOD, .help = "Fixes every random choice, on any number of ranks."},
    {"init", FIELD(TEXT, init), "MODEL", METHOD, .help = "Start from a saved model."},

    {"tol", FIELD(REAL, tol), "X", STOPPING, .greatest = 1, .below = true,
     .help = "Stop once F - F* <= X |F| is shown. 0 never stops for this reason."},
    {"epochs", FIELD(COUNT, epochs), "N", STOPPING, .least = 1, .unset = "none",
     .help = "Stop after N epochs. With no limit at all, sgd, adagrad, adam, adamax and networks run 10."},
    {"max-steps", FIELD(COUNT, max_steps), "N", STOPPING, .least = 1, .unset = "none",
     .help = "Stop after N steps."},
    {"time-limit", FIELD(SECONDS, time_limit), "TIME", STOPPING, .above = true, .unset = "none",
     .help = "Stop before this launch has run for TIME, such as 90s, 10m, 2h or 1:30:00."},
    {"validation", FIELD(TEXT, validation), "DATA", STOPPING,
     .help = "Log the loss and accuracy on this file or @list."},
    {"validation-fraction", FIELD(REAL, validation_fraction), "X", STOPPING, .above = true, .greatest = 1,
     .below = true, .unset = "none", .alters_path = true,
     .help = "Hold out this share of the rows for validation instead."},
    {"patience", FIELD(COUNT, patience), "N", STOPPING, .least = 1, .unset = "none",
     .help = "Stop after N evaluations with no better validation loss, and keep the best model."},

    {"log", FIELD(TEXT, log), "FILE", RUNNING, .help = "Write progress as JSON Lines; - is standard output."},
    {"eval-every", FIELD(COUNT, eval_every), "STEPS", RUNNING, .unset = "auto", .unset_value = -1,
     .help =
         "Report progress this often. auto is each epoch or full-gradient iteration; 0 is only at the end."},
    {"log-gradient", FIELD(FLAG, log_gradient), nullptr, RUNNING,
     .help = "Also report the gradient's norm and variance, and the batch at which they balance."},
    {"checkpoint", FIELD(TEXT, checkpoint), "FILE", RUNNING,
     .help = "Save the run's state here: periodically, on USR1, TERM or INT, and at the time limit."},
    {"checkpoint-every", FIELD(INTERVAL, checkpoint_seconds), "TIME|STEPS", RUNNING, .above = true,
     .help = "A time with a unit, such as 10m, or a number of steps."},
    {"resume", FIELD(FLAG, resume), nullptr, RUNNING,
     .help = "Continue from the checkpoint if it exists, and start afresh if not."},
    {"force", FIELD(FLAG, force), nullptr, RUNNING, .help = "Replace outputs that exist."},
    {"threads", FIELD(INT, threads), "N", RUNNING, .least = 1, .greatest = 1024, .unset = "auto",
     .help = "Threads in each rank. auto is the rank's share of the cores."},
    {"precision", FIELD(CHOICE, precision), nullptr, RUNNING, .choices = precision_names, .alters_path = true,
     .help = "The arithmetic on rows. auto follows the data's type."},
    {"device", FIELD(CHOICE, device), nullptr, RUNNING, .choices = device_names,
     .help = "Where rows are kept and computed on."},
    {}};

const lockstep_option *lockstep_option_table() { return table; }

bool options_check(const lockstep_options *options, lockstep_error *error) {
  for (const lockstep_option *option = table; option->name; option++)
    if (!option_check(option, options, error)) return false;
  if (options->resume && !options->checkpoint)
    return refuse(error, "--resume needs --checkpoint FILE to say what to resume from");
  bool timed = options->checkpoint_seconds != lockstep_default_options().checkpoint_seconds;
  if ((timed || options->checkpoint_steps) && !options->checkpoint)
    return refuse(error, "--checkpoint-every needs --checkpoint FILE to say where to save");
  if (options->validation && options->validation_fraction > 0)
    return refuse(error, "give --validation or --validation-fraction, not both");
  if (options->patience && !options->validation && options->validation_fraction == 0)
    return refuse(error, "--patience needs --validation DATA or --validation-fraction X to judge by");
  if (options->patience && options->eval_every == 0)
    return refuse(error, "--patience counts evaluations, and --eval-every 0 makes none");
  return true;
}

const struct option_value *options_altering_path(const lockstep_options *options, struct pool *pool,
                                                 lockstep_error *error) {
  struct option_value *values = pool_array(pool, struct option_value, COUNT_OF(table), error);
  int count = 0;
  for (const lockstep_option *option = table; option->name && values; option++) {
    if (!option->alters_path) continue;
    char text[PATH_MAX];
    lockstep_option_format(option, options, text, sizeof text);
    values[count++] = (struct option_value){option->name, pool_text(pool, text, error)};
  }
  return failed(error) ? nullptr : values;
}
