/* Lockstep: minimise an average of functions over MPI.
 *
 * A function marked "collective" is called by every rank of the communicator, with the same options, and
 * returns the same status and message on each. MPI_COMM_NULL stands for this process alone, and then MPI
 * need not be running. The library never prints, exits, installs signal handlers or starts MPI.
 * Pointers are borrowed for the call unless their comment says otherwise. */
#ifndef LOCKSTEP_LOCKSTEP_H
#define LOCKSTEP_LOCKSTEP_H

#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

const char *lockstep_version(void);

/* Call this before MPI_Init and before any use of HDF5. It turns off HDF5's clean-up at exit, which crashes
 * once a write has met a full disk. A program that uses HDF5 itself must then close its own files.
 * It also gives OpenBLAS the right kernels if the processor is newer than that library. */
void lockstep_prepare(void);

/* ---- Errors ---- */

/* The values are the command's exit statuses. */
typedef enum {
  LOCKSTEP_OK = 0,
  LOCKSTEP_FAILED = 1,      /* the run failed, or did not converge */
  LOCKSTEP_INVALID = 2,     /* bad options or bad data */
  LOCKSTEP_INTERRUPTED = 75 /* stopped early with a checkpoint written: run it again */
} lockstep_status;

typedef struct {
  lockstep_status status;
  char message[2044];
} lockstep_error;

/* ---- Options ---- */

typedef enum {
  LOCKSTEP_LOSS_AUTO,
  LOCKSTEP_LOGISTIC,
  LOCKSTEP_SOFTMAX,
  LOCKSTEP_SQUARED,
  LOCKSTEP_HUBER,
  LOCKSTEP_POISSON,
  LOCKSTEP_SQUARED_HINGE
} lockstep_loss;

typedef enum {
  LOCKSTEP_METHOD_AUTO,
  LOCKSTEP_GD,
  LOCKSTEP_SGD,
  LOCKSTEP_ADAGRAD,
  LOCKSTEP_ADAM,
  LOCKSTEP_ADAMAX,
  LOCKSTEP_SVRG,
  LOCKSTEP_SAG,
  LOCKSTEP_SAGA,
  LOCKSTEP_LBFGS
} lockstep_method;

typedef enum {
  LOCKSTEP_SCHEDULE_AUTO, /* constant with an explicit step; otherwise the method chooses */
  LOCKSTEP_CONSTANT,
  LOCKSTEP_INVERSE,
  LOCKSTEP_INVERSE_SQRT,
  LOCKSTEP_COSINE
} lockstep_schedule;

typedef enum { LOCKSTEP_SHUFFLE, LOCKSTEP_RANDOM, LOCKSTEP_CYCLIC } lockstep_sampling;
typedef enum { LOCKSTEP_NORM_2, LOCKSTEP_NORM_1, LOCKSTEP_NORM_INF } lockstep_norm;
typedef enum { LOCKSTEP_PRECISION_AUTO, LOCKSTEP_F32, LOCKSTEP_F64 } lockstep_precision;
typedef enum { LOCKSTEP_CPU, LOCKSTEP_CUDA } lockstep_device;

typedef enum {
  LOCKSTEP_MISSING_ERROR,
  LOCKSTEP_MISSING_DROP,
  LOCKSTEP_MISSING_MEAN,
  LOCKSTEP_MISSING_ZERO
} lockstep_missing;

/* How a text file is written. The first value of each leaves it to the file's content. */
typedef enum { LOCKSTEP_HEADER_AUTO, LOCKSTEP_HEADER_YES, LOCKSTEP_HEADER_NO } lockstep_header;
typedef enum { LOCKSTEP_DECIMAL_AUTO, LOCKSTEP_DECIMAL_POINT, LOCKSTEP_DECIMAL_COMMA } lockstep_decimal;
typedef enum { LOCKSTEP_BASE_AUTO, LOCKSTEP_BASE_0, LOCKSTEP_BASE_1 } lockstep_index_base;
typedef enum {
  LOCKSTEP_SEPARATOR_AUTO,
  LOCKSTEP_TAB,
  LOCKSTEP_SEMICOLON,
  LOCKSTEP_BAR,
  LOCKSTEP_COMMA,
  LOCKSTEP_SPACES
} lockstep_separator;

typedef enum { LOCKSTEP_CLASSES_AS_GIVEN, LOCKSTEP_CLASSES_BALANCED } lockstep_class_weight;

enum { LOCKSTEP_MAX_HIDDEN = 16, LOCKSTEP_MAX_FOLDS = 63, LOCKSTEP_MAX_PATH = 500 };

typedef struct lockstep_event lockstep_event;

/* Start from lockstep_default_options(). docs/options.md describes each field under its command-line name. */
typedef struct {
  /* Data. Names are dataset paths or columns; lists are comma-separated. */
  const char *x, *y, *weights, *offset, *exposure, *id;
  const char *drop, *categorical, *encoding;
  int hash; /* bits; 0: one indicator per level */
  lockstep_missing missing;
  lockstep_header header;
  int64_t skip; /* lines above a table */
  lockstep_separator separator;
  lockstep_decimal decimal;
  lockstep_index_base index_base;
  double divide; /* every numeric input is divided by this; 0: none */
  lockstep_class_weight class_weight;
  const char *validation;     /* a file or an @list */
  double validation_fraction; /* hold out this share of the training rows instead */
  int64_t memory;             /* bytes per rank; 0: this rank's share of the node */

  /* Problem. */
  lockstep_loss loss;
  double l2; /* negative: 1 / (sum of weights), or 0 with l1 or a radius, and for a user's sum */
  double l1;
  double radius; /* 0: no constraint */
  double delta;  /* where Huber's loss turns linear */
  bool no_intercept, standardize;
  int hidden[LOCKSTEP_MAX_HIDDEN]; /* layer widths, ended by 0 */

  /* Method. */
  lockstep_method method;
  int64_t batch;       /* rows over all ranks; 0: chosen from the data */
  double batch_growth; /* the batch is multiplied by this after each epoch */
  double step;         /* 0: chosen from the data */
  lockstep_schedule schedule;
  int64_t warmup; /* steps */
  lockstep_sampling sampling;
  double momentum;
  bool nesterov, average, backtrack;
  double beta1, beta2;
  double epsilon;      /* 0: 1e-10 for Adagrad, 1e-8 for Adam and AdaMax */
  double weight_decay; /* decoupled from the gradient */
  lockstep_norm norm;
  uint64_t seed;
  const char *init; /* a model file to start from */

  /* Stopping. 0 means no limit. */
  double tol;
  int64_t epochs, max_steps, patience;
  double time_limit; /* seconds */

  /* Running. */
  const char *output, *log, *checkpoint;
  int64_t eval_every; /* steps; negative: each epoch or iteration; 0: only at the end */
  bool log_gradient;  /* progress events carry the gradient's norm and variance */
  double checkpoint_seconds;
  int64_t checkpoint_steps; /* when positive, replaces checkpoint_seconds */
  bool resume, force;
  int threads; /* per rank; 0: this rank's share of the cores */
  lockstep_precision precision;
  lockstep_device device;

  /* Called on rank 0. The event and all that it points to last for the call. */
  void (*on_event)(const lockstep_event *event, void *context);
  void *context;
  /* May be NULL. Once it is non-zero on any rank, all ranks stop together. */
  const volatile sig_atomic_t *stop;
} lockstep_options;

lockstep_options lockstep_default_options(void);

/* ---- Options as text ---- */

/* The C type of an option's field, and how it is written. */
typedef enum {
  LOCKSTEP_VALUE_FLAG,    /* bool: takes no value */
  LOCKSTEP_VALUE_TEXT,    /* const char *: stays borrowed from the parsed text */
  LOCKSTEP_VALUE_CHOICE,  /* an enum that indexes `choices` */
  LOCKSTEP_VALUE_INT,     /* int */
  LOCKSTEP_VALUE_COUNT,   /* int64_t: 1000000 or 1e6 */
  LOCKSTEP_VALUE_SEED,    /* uint64_t */
  LOCKSTEP_VALUE_REAL,    /* double */
  LOCKSTEP_VALUE_BYTES,   /* int64_t: 512M or 4G, in powers of 1024 */
  LOCKSTEP_VALUE_SECONDS, /* double: 90, 90s, 10m, 2h, 1d or 1:30:00 */
  LOCKSTEP_VALUE_WIDTHS,  /* int[LOCKSTEP_MAX_HIDDEN]: 128,64 */
  LOCKSTEP_VALUE_INTERVAL /* lockstep_options only: checkpoint_seconds with a unit, else checkpoint_steps */
} lockstep_value;

/* One field of a settings struct: of lockstep_options, or of a struct of the caller's. */
typedef struct {
  const char *name; /* without dashes; NULL ends a table */
  lockstep_value kind;
  size_t offset;
  const char *placeholder; /* such as "FILE"; NULL for a flag, or to list the choices */
  const char *help;
  const char *const *choices; /* ended by NULL */
  double least, greatest;     /* the range of a number; a greatest of 0 means no bound */
  bool above, below;          /* the range leaves out `least`, `greatest` */
  const char *unset;          /* a word such as "auto" for unset_value, which lies outside the range */
  double unset_value;
  const char *group; /* the heading that it is listed under */
  bool alters_path;  /* a resumed run must keep it */
} lockstep_option;

/* The fields of lockstep_options, in the order of the manual. Static. */
const lockstep_option *lockstep_option_table(void);

/* Sets the field in `settings` from text, which is NULL for a flag. Refuses a value out of range. */
lockstep_status lockstep_option_parse(const lockstep_option *option, const char *text, void *settings,
                                      lockstep_error *error);

/* The field's value, as text that parses back to it; "yes" or "no" for a flag, "" for no text. */
void lockstep_option_format(const lockstep_option *option, const void *settings, char *text, size_t size);

/* ---- Progress ---- */

typedef enum {
  LOCKSTEP_RUNNING,
  LOCKSTEP_CONVERGED,
  LOCKSTEP_STOP_EPOCHS,
  LOCKSTEP_STOP_STEPS,
  LOCKSTEP_STOP_PATIENCE,
  LOCKSTEP_STOP_TIME_LIMIT,
  LOCKSTEP_STOP_SIGNAL,
  LOCKSTEP_STOP_STALLED,
  LOCKSTEP_STOP_PASSES,   /* 10,000 passes did not reach the tolerance */
  LOCKSTEP_STOP_UNBOUNDED /* no finite optimum exists */
} lockstep_stop;

/* What bounds F - F*. */
typedef enum { LOCKSTEP_NO_EVIDENCE, LOCKSTEP_DUALITY_GAP, LOCKSTEP_NEWTON_DECREMENT } lockstep_evidence;

typedef struct {
  double least, mean, greatest; /* seconds, over ranks */
} lockstep_spread;

/* The problem and the machine, with every default resolved. */
typedef struct {
  int64_t rows, columns, outputs, nonzeros, parameters;
  bool sparse, streaming, intercept;
  lockstep_loss loss; /* LOCKSTEP_LOSS_AUTO for a user's sum */
  double l2, l1, radius;
  lockstep_method method;
  int64_t batch; /* 0 for a full-gradient method */
  double step;   /* 0 for a line-searched method */
  lockstep_precision precision;
  lockstep_device device;
  const char *instruction_set; /* static */
  int ranks, threads, hosts;
  int64_t resumed_step; /* negative for a fresh run */
} lockstep_setup;

/* Where a run stands. A figure that was not measured is NaN. */
typedef struct {
  double epoch;
  int64_t step;
  double passes; /* rows that the solver read / rows */
  double objective;
  double seconds, monitor_seconds;
  double seconds_left; /* an estimate */
  double gap;          /* a bound on F - F* */
  lockstep_evidence evidence;
  double validation_loss, validation_accuracy;
  double gradient_norm, gradient_variance, balanced_batch;
  /* Only at the end: */
  lockstep_stop stop;
  int64_t
      best_step; /* with patience: the step of the model that is kept, which the figures describe; else 0 */
  lockstep_spread loading, compute, communication, waiting;
  double bytes_sent; /* the payload that rank 0 gave to exchanges */
} lockstep_progress;

typedef enum {
  LOCKSTEP_EVENT_START,
  LOCKSTEP_EVENT_PROGRESS,
  LOCKSTEP_EVENT_CHECKPOINT,
  LOCKSTEP_EVENT_END,
  LOCKSTEP_EVENT_NOTE /* something that the user should know; only `note` is set */
} lockstep_event_kind;

struct lockstep_event {
  lockstep_event_kind kind;
  const char *note;
  const lockstep_setup *setup;
  const lockstep_progress *progress;
  const double *iterate; /* [setup->parameters] in progress and end events, else NULL */
};

/* The words that the command, the log and saved files use. Static. */
const char *lockstep_loss_name(lockstep_loss loss);
const char *lockstep_method_name(lockstep_method method);
const char *lockstep_precision_name(lockstep_precision precision);
const char *lockstep_device_name(lockstep_device device);
const char *lockstep_stop_name(lockstep_stop stop);
const char *lockstep_evidence_name(lockstep_evidence evidence);

/* ---- Data ---- */

typedef struct lockstep_data lockstep_data;
typedef struct lockstep_model lockstep_model;

/* One rank's rows, dense or CSR. The data set is the ranks' rows in rank order; a rank may have none. */
typedef struct {
  int64_t count;
  int32_t columns;
  lockstep_precision precision; /* of `values`: LOCKSTEP_F32 or LOCKSTEP_F64 */
  const void *values;           /* dense: [count][columns]; CSR: [starts[count]] */
  const int64_t *starts;        /* CSR: [count + 1]; NULL for dense rows */
  const int32_t *indices;       /* CSR: the column of each value */
  const double *labels;         /* [count]; NULL only for prediction */
  const double *weights;        /* [count], or NULL for ones */
  const double *offsets;        /* [count], or NULL for zeros */
} lockstep_rows;

/* Collective. Reads files as one data set. With a model in `like`, its columns, classes and loss apply.
 * The caller owns *data. */
lockstep_status lockstep_data_open(MPI_Comm comm, const char *const *paths, int path_count,
                                   const lockstep_options *options, const lockstep_model *like,
                                   lockstep_data **data, lockstep_error *error);

/* Collective. The same from memory. The arrays stay borrowed, and unchanged, until lockstep_data_free. */
lockstep_status lockstep_data_wrap(MPI_Comm comm, const lockstep_rows *rows, const lockstep_options *options,
                                   const lockstep_model *like, lockstep_data **data, lockstep_error *error);

/* Collective. Accepts NULL. */
void lockstep_data_free(lockstep_data *data);

/* ---- Writing data files ---- */

/* Both functions write options->output. With `shards` above 0 they write that many files instead, numbered
 * where the name has "{rank}" or else before its extension. */

/* Collective; rank 0 does the work. Reads files as one data set, in bounded memory. With the path of a model
 * or of a converted file in `like`, its columns, levels, imputed values and index base apply. */
lockstep_status lockstep_convert(MPI_Comm comm, const char *const *paths, int path_count, const char *like,
                                 int shards, const lockstep_options *options, lockstep_error *error);

typedef struct {
  int64_t rows, columns;
  int64_t nonzeros;  /* the mean in a sparse row; 0: dense rows */
  int classes;       /* for softmax; 0: ten */
  int64_t first_row; /* rows to pass over: later rows of the same problem make a test set */
} lockstep_synthetic;

/* Collective. Draws a problem for options->loss from options->seed. The rows do not depend on the number of
 * ranks, threads or shards. */
lockstep_status lockstep_generate(MPI_Comm comm, const lockstep_synthetic *shape, int shards,
                                  const lockstep_options *options, lockstep_error *error);

/* ---- Training ---- */

/* Collective. Fits a model, and saves it if options->output is set. `model` and `result` may be NULL.
 * The caller owns *model, which is also set when the run stalls short of the tolerance. */
lockstep_status lockstep_train(lockstep_data *data, const lockstep_options *options, lockstep_model **model,
                               lockstep_progress *result, lockstep_error *error);

/* Collective. The `train` command: checks the outputs before it reads anything, then opens and trains. */
lockstep_status lockstep_train_files(MPI_Comm comm, const char *const *paths, int path_count,
                                     const lockstep_options *options, lockstep_progress *result,
                                     lockstep_error *error);

/* ---- Any finite sum ---- */

/* F(x) = (1/n) sum_i f_i(x) + (l2/2) |x|_2^2 + l1 |x|_1, with smooth f_i that the caller computes. */
typedef struct {
  int64_t parameters;
  /* n, and then the library deals the rows out, each rank a fixed range. With `local_rows`, the number that
   * this rank holds instead, which it counts from 0; n is the total. */
  int64_t rows;
  bool local_rows;
  /* Adds f_i(point) to *value for each listed row, and its gradient to `gradient` unless that is NULL. Both
   * start as zeros, and a row may be listed twice. Returns NULL, or a message that ends the run on all ranks.
   * Ranks call it unequal numbers of times, so it must not communicate. */
  const char *(*evaluate)(const double *point, const int64_t *rows, int64_t count, double *value,
                          double *gradient, void *context);
  /* May be NULL. Called on rank 0 after each step, and costs no evaluation. */
  void (*on_iterate)(int64_t step, const double *point, void *context);
  void *context;
} lockstep_sum;

/* Collective. `point`[parameters] is the start, taken from rank 0, and afterwards the answer on every rank,
 * also when the run stalls or is interrupted. LOCKSTEP_METHOD_AUTO means L-BFGS. `result` may be NULL. */
lockstep_status lockstep_minimize(MPI_Comm comm, const lockstep_sum *sum, const lockstep_options *options,
                                  double *point, lockstep_progress *result, lockstep_error *error);

/* Collective. LOCKSTEP_INVALID, naming a parameter, if the gradient at rank 0's `point` disagrees with
 * differences of the values; also if the sums over two halves of the rows do not add up to the whole. */
lockstep_status lockstep_check_gradient(MPI_Comm comm, const lockstep_sum *sum, const double *point,
                                        lockstep_error *error);

/* ---- Paths ---- */

typedef enum {
  LOCKSTEP_VARY_L2,
  LOCKSTEP_VARY_L1,
  LOCKSTEP_VARY_STEPS /* early stopping */
} lockstep_path_kind;

/* A zeroed struct holds the defaults. */
typedef struct {
  lockstep_path_kind varies;
  int count;               /* points; 0: 20 penalties, or 40 numbers of steps */
  const double *penalties; /* [count], in any order; NULL: chosen from the data */
  int folds;               /* of cross-validation; 0: five, unless the options name validation rows */
  bool ordered_folds;      /* deal each class's rows in the data's order, without shuffling */
  const char *output;      /* a file for every point's figures and coefficients, or NULL */
} lockstep_path_options;

/* A figure that does not apply is NaN. */
typedef struct {
  double l2, l1;
  int64_t steps; /* of early stopping; else 0 */
  double norm;   /* |w|_2 */
  int64_t nonzeros;
  double objective;
  lockstep_stop stop;
  double validation_loss, validation_accuracy;
  double standard_error; /* of the validation loss, over the folds */
} lockstep_path_point;

typedef struct {
  int count, best;                               /* count is 0 unless the path was finished */
  lockstep_path_point points[LOCKSTEP_MAX_PATH]; /* the most constrained first */
  lockstep_progress end;                         /* its epochs are fits */
} lockstep_path_result;

/* Collective. Fits a linear model at each point, and keeps the one with the least validation loss, as
 * lockstep_train would. The options' tolerance and limits on epochs and steps apply to each fit. */
lockstep_status lockstep_path(lockstep_data *data, const lockstep_options *options,
                              const lockstep_path_options *path, lockstep_model **model,
                              lockstep_path_result *result, lockstep_error *error);

/* Collective. The `path` command, as lockstep_train_files is `train`. */
lockstep_status lockstep_path_files(MPI_Comm comm, const char *const *paths, int path_count,
                                    const lockstep_options *options, const lockstep_path_options *path,
                                    lockstep_path_result *result, lockstep_error *error);

/* ---- Figures ---- */

typedef enum {
  LOCKSTEP_X_AUTO,
  LOCKSTEP_X_STEPS,
  LOCKSTEP_X_EPOCHS,
  LOCKSTEP_X_PASSES,
  LOCKSTEP_X_SECONDS,
  LOCKSTEP_X_L2,
  LOCKSTEP_X_L1,
  LOCKSTEP_X_NORM
} lockstep_plot_x;

typedef enum {
  LOCKSTEP_Y_AUTO,
  LOCKSTEP_Y_OBJECTIVE,
  LOCKSTEP_Y_GAP,
  LOCKSTEP_Y_BOUND,
  LOCKSTEP_Y_VALIDATION_LOSS,
  LOCKSTEP_Y_VALIDATION_ACCURACY,
  LOCKSTEP_Y_GRADIENT_NORM,
  LOCKSTEP_Y_GRADIENT_VARIANCE,
  LOCKSTEP_Y_COEFFICIENTS,
  LOCKSTEP_Y_SCALING
} lockstep_plot_y;

/* The options of the `plot` command. Start from lockstep_default_plot_options(). */
typedef struct {
  const char *output; /* .svg or .png; NULL to draw with characters */
  bool force;
  lockstep_plot_x x;
  lockstep_plot_y y;
  double optimum; /* NaN: the least objective in the logs */
  bool log_x, log_y;
  const char *labels, *title; /* may be NULL */
} lockstep_plot_options;

lockstep_plot_options lockstep_default_plot_options(void);

/* Draws logs by running gnuplot. `text` receives a drawing in characters, and a scaling study's table. */
lockstep_status lockstep_plot(const char *const *logs, int log_count, const lockstep_plot_options *options,
                              FILE *text, lockstep_error *error);

/* ---- Models ---- */

/* Local. The file appears whole or not at all, and replaces another only with `force`. */
lockstep_status lockstep_model_save(const lockstep_model *model, const char *path, bool force,
                                    lockstep_error *error);

/* Collective. Only rank 0 needs to see the file. The caller owns *model. */
lockstep_status lockstep_model_load(MPI_Comm comm, const char *path, lockstep_model **model,
                                    lockstep_error *error);

/* The arrays belong to the model. */
typedef struct {
  lockstep_loss loss;
  int32_t columns;
  int32_t outputs;                 /* margins per row: the classes of softmax, else 1 */
  const char *const *column_names; /* [columns], or NULL */
  int32_t classes;                 /* 0 for a regression */
  const double *class_values;      /* [classes], or NULL when the labels are text */
  const char *const *class_names;  /* [classes], or NULL when the labels are numbers */
  int layers;                      /* 1 for a linear model */
  const int32_t *widths;           /* [layers + 1]: columns, hidden widths, outputs */
  double l2, l1, radius;
  lockstep_stop stop;
  double objective;
} lockstep_model_facts;

lockstep_model_facts lockstep_model_describe(const lockstep_model *model);

/* [widths[layer] + 1][widths[layer + 1]], owned by the model: a row of coefficients for each input, and then
 * the intercepts. A linear model's are layer 0. NULL if there is no such layer. */
const double *lockstep_model_layer(const lockstep_model *model, int layer);

/* Accepts NULL. */
void lockstep_model_free(lockstep_model *model);

/* ---- Predictions ---- */

typedef enum {
  LOCKSTEP_PREDICT_AUTO,   /* for files: a classifier's labels and probabilities, or a regression's means */
  LOCKSTEP_PREDICT_LABELS, /* in an array: the class's value, or its number if the labels are text */
  LOCKSTEP_PREDICT_PROBABILITIES, /* one for each class */
  LOCKSTEP_PREDICT_MEANS,
  LOCKSTEP_PREDICT_MARGINS /* one for each output, offsets included */
} lockstep_prediction;

/* Weighted means over all ranks' rows, without penalties. A figure that does not apply is NaN. */
typedef struct {
  int64_t rows;
  bool labelled;
  double loss, log_loss, accuracy, auc, deviance, rmse, r2;
} lockstep_metrics;

/* Numbers in each row's prediction; 0 if the model makes none of this kind. */
int32_t lockstep_prediction_width(const lockstep_model *model, lockstep_prediction kind);

/* How many rows this rank holds. *first, unless it is NULL, is the first one's number in the data set. */
int64_t lockstep_data_rows(const lockstep_data *data, int64_t *first);

/* Collective. The data is what the model was trained on, or was opened with the model as `like`. `values` is
 * [this rank's rows][width], or NULL. `metrics` may be NULL on every rank, which saves their cost. */
lockstep_status lockstep_predict(lockstep_data *data, const lockstep_model *model, lockstep_prediction kind,
                                 const lockstep_options *options, double *values, lockstep_metrics *metrics,
                                 lockstep_error *error);

/* Local. The quickest way from rows in memory to `values`, which is [rows->count][width]. It reads the rows
 * once, and ignores their labels and weights. */
lockstep_status lockstep_predict_rows(const lockstep_model *model, const lockstep_rows *rows,
                                      lockstep_prediction kind, const lockstep_options *options,
                                      double *values, lockstep_error *error);

/* Collective. The `predict` command. Writes options->output, where "-" is CSV on rank 0's `stream`. With no
 * output, CSV goes to the stream if a kind is named or the data has no labels. */
lockstep_status lockstep_predict_files(MPI_Comm comm, const char *model_path, const char *const *paths,
                                       int path_count, lockstep_prediction kind,
                                       const lockstep_options *options, FILE *stream,
                                       lockstep_metrics *metrics, lockstep_error *error);

/* ---- Describing files ---- */

typedef enum {
  LOCKSTEP_REPORT_TEXT,
  LOCKSTEP_REPORT_JSON,
  LOCKSTEP_REPORT_COEFFICIENTS /* of a linear model, as CSV */
} lockstep_report;

/* Collective. Describes a model, a checkpoint, or files that are one data set. Writes options->output if it
 * is set, and else to rank 0's `stream`. */
lockstep_status lockstep_inspect(MPI_Comm comm, const char *const *paths, int path_count,
                                 lockstep_report form, const lockstep_options *options, FILE *stream,
                                 lockstep_error *error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
