#include "support/fit.h"

#include <string.h>

const lockstep_option *option_named(const char *name) {
  const lockstep_option *option = lockstep_option_table();
  while (option->name && strcmp(option->name, name) != 0) option++;
  assert_non_null(option->name);
  return option;
}

void set_options(lockstep_options *options, char *words) {
  for (char *value = nullptr; (value = strsep(&words, " "));) {
    const char *name = strsep(&value, "=");
    if (!*name) continue;
    lockstep_error error;
    lockstep_option_parse(option_named(name), value, options, &error);
    assert_no_error(&error);
  }
}

lockstep_options options_from(struct problem *problem, const char *format, ...) {
  constexpr int ROOM = 400;
  lockstep_options options = lockstep_default_options();
  options.loss = problem->loss.kind;
  options.delta = problem->loss.delta > 0 ? problem->loss.delta : options.delta;
  options.threads = 1;
  char *words = (char *)problem_numbers(problem, ROOM / sizeof(double));
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(words, ROOM, format, arguments);
  va_end(arguments);
  describe_case("loss %d, %s", problem->loss.kind, words);
  set_options(&options, words);
  return options;
}

int64_t uneven_share(MPI_Comm comm, int64_t rows, int end) {
  int rank = 0;
  int size = 1;
  if (comm != MPI_COMM_NULL) {
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
  }
  int cut = size == 4 && rank + end == 2 ? 1 : rank + end;
  return rows * cut * (cut + 1) / (size * (size + 1));
}

lockstep_data *problem_data(struct problem *problem, MPI_Comm comm, bool sparse, lockstep_precision stored,
                            const lockstep_options *options) {
  lockstep_rows rows = problem_rows(problem, uneven_share(comm, problem->rows, 0),
                                    uneven_share(comm, problem->rows, 1), sparse, stored);
  lockstep_error error;
  lockstep_data *data = nullptr;
  lockstep_data_wrap(comm, &rows, options, nullptr, &data, &error);
  assert_no_error(&error);
  return data;
}

struct fit try_fit_stored(struct problem *problem, MPI_Comm comm, bool sparse, lockstep_precision stored,
                          const lockstep_options *options) {
  struct fit result = {};
  lockstep_data *data = problem_data(problem, comm, sparse, stored, options);
  lockstep_model *model = nullptr;
  lockstep_train(data, options, &model, &result.progress, &result.error);
  if (model)
    result.point = memcpy(problem_numbers(problem, problem->size), lockstep_model_layer(model, 0),
                          (size_t)problem->size * sizeof(double));
  lockstep_model_free(model);
  lockstep_data_free(data);
  return result;
}

struct fit try_fit(struct problem *problem, MPI_Comm comm, bool sparse, const lockstep_options *options) {
  return try_fit_stored(problem, comm, sparse, LOCKSTEP_F64, options);
}

struct fit fit(struct problem *problem, MPI_Comm comm, bool sparse, const lockstep_options *options) {
  struct fit result = try_fit(problem, comm, sparse, options);
  if (failed(&result.error)) print_error("%s\n", described_case());
  assert_no_error(&result.error);
  return result;
}
