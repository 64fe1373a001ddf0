/* Training on a seeded problem through the public interface. */
#ifndef SUPPORT_FIT_H
#define SUPPORT_FIT_H

#include "support/problem.h"

const lockstep_option *option_named(const char *name);

/* From words such as "method=sgd step=0.1 average", which it cuts up. Options that are text borrow them. */
void set_options(lockstep_options *options, char *words);

/* The defaults on one thread with the problem's loss, and then such words. The problem owns the text. */
[[gnu::format(printf, 2, 3)]] lockstep_options options_from(struct problem *problem, const char *format, ...);

/* Where this rank's share of `rows` begins (0) or ends (1). Shares are unequal, and of four ranks one has
 * none. The communicator may be MPI_COMM_NULL. */
int64_t uneven_share(MPI_Comm comm, int64_t rows, int end);

/* Collective. The problem's rows, in those shares. The caller owns the data. */
lockstep_data *problem_data(struct problem *problem, MPI_Comm comm, bool sparse, lockstep_precision stored,
                            const lockstep_options *options);

struct fit {
  lockstep_error error;
  lockstep_progress progress;
  double *point; /* owned by the problem; null if there is no model */
};

/* Collective. The last two store the rows in float64, and the last asserts success. */
struct fit try_fit_stored(struct problem *problem, MPI_Comm comm, bool sparse, lockstep_precision stored,
                          const lockstep_options *options);
struct fit try_fit(struct problem *problem, MPI_Comm comm, bool sparse, const lockstep_options *options);
struct fit fit(struct problem *problem, MPI_Comm comm, bool sparse, const lockstep_options *options);

#endif
