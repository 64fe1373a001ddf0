/* A program that knows only the installed header. It fits a line, and checks the least-squares optimum. */
#include <lockstep/lockstep.h>

#include <stdio.h>

/* The library has a function of this name inside, which must not clash with a program's own. */
void note(const char *text) { puts(text); }

int main(int count, char **words) {
  lockstep_prepare();
  MPI_Init(&count, &words);
  /* Every rank gives these rows. The best line is y = 2 x + 1, with residuals of 1, so F = 1/2. */
  const double x[] = {0, 0, 1, 1};
  const double y[] = {0, 2, 2, 4};
  lockstep_rows rows = {.count = 4, .columns = 1, .precision = LOCKSTEP_F64, .values = x, .labels = y};
  lockstep_options options = lockstep_default_options();
  options.loss = LOCKSTEP_SQUARED;
  options.l2 = 0;

  lockstep_data *data = NULL;
  lockstep_progress result = {0};
  lockstep_error error;
  if (lockstep_data_wrap(MPI_COMM_WORLD, &rows, &options, NULL, &data, &error) == LOCKSTEP_OK)
    lockstep_train(data, &options, NULL, &result, &error);
  lockstep_data_free(data);
  MPI_Finalize();
  bool right = error.status == LOCKSTEP_OK && result.objective > 0.499999 && result.objective < 0.500001;
  note(right ? "The optimum is right." : error.message);
  return right ? 0 : 1;
}
