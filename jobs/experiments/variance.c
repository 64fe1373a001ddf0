/* usage: variance DATA
 * Prints, for several batch sizes b: b, the variance of a batch's gradient at zero when its rows are drawn
 * with and without replacement, and the single-row variance that the library reports, over b. */
#include <lockstep/lockstep.h>

#include <math.h>

constexpr int DRAWS = 100;

/* One step from zero lands at -step times the batch's gradient. The caller owns the model. */
static lockstep_model *one_step(lockstep_data *data, const lockstep_options *options,
                                lockstep_progress *result, lockstep_error *error) {
  lockstep_model *model = nullptr;
  if (error->status == LOCKSTEP_OK) lockstep_train(data, options, &model, result, error);
  return model;
}

static double measure(lockstep_data *data, lockstep_options options, const lockstep_model *whole,
                      lockstep_error *error) {
  lockstep_model_facts facts = lockstep_model_describe(whole);
  double sum = 0;
  for (options.seed = 1; options.seed <= DRAWS; options.seed++) {
    lockstep_model *model = one_step(data, &options, nullptr, error);
    for (int j = 0; model && j < (facts.columns + 1) * facts.outputs; j++)
      sum += pow((lockstep_model_layer(model, 0)[j] - lockstep_model_layer(whole, 0)[j]) / options.step, 2);
    lockstep_model_free(model);
  }
  return sum / DRAWS;
}

int main(int count, char **words) {
  if (count != 2) return 2;
  lockstep_prepare();
  lockstep_options options = lockstep_default_options();
  options.method = LOCKSTEP_SGD;
  options.step = 1e-9; /* so short that the figures after it are those at zero */
  options.max_steps = 1;
  options.threads = 1;
  options.log_gradient = true;
  lockstep_error error;
  lockstep_data *data = nullptr;
  lockstep_data_open(MPI_COMM_NULL, (const char *[]){words[1]}, 1, &options, nullptr, &data, &error);
  int64_t rows = options.batch = data ? lockstep_data_rows(data, nullptr) : 0;
  lockstep_progress result = {};
  lockstep_model *whole = one_step(data, &options, &result, &error);

  options.log_gradient = false;
  for (options.batch = 1; whole && options.batch < rows; options.batch *= 2) {
    options.sampling = LOCKSTEP_RANDOM;
    double with = measure(data, options, whole, &error);
    options.sampling = LOCKSTEP_SHUFFLE;
    double without = measure(data, options, whole, &error);
    double batch = (double)options.batch;
    printf("%g %g %g %g\n", batch, with, without, result.gradient_variance / batch);
  }
  if (error.status != LOCKSTEP_OK) (void)fprintf(stderr, "%s\n", error.message);
  lockstep_model_free(whole);
  lockstep_data_free(data);
  return (int)error.status;
}
