/* Checks a fit against the optimality conditions, in plain float64 code that shares nothing with the library.
 */
#ifndef SUPPORT_OPTIMUM_H
#define SUPPORT_OPTIMUM_H

#include "support/fit.h"

/* F under the options' penalties. */
double penalised_objective(struct problem *problem, const lockstep_options *options, const double *point);

/* Collective. The run converges, and is within its tolerance and its stated gap of a far tighter run, whose
 * point meets the optimality conditions. Returns the first run. */
struct fit assert_reaches_optimum(struct problem *problem, MPI_Comm comm, bool sparse,
                                  lockstep_precision stored, const lockstep_options *options);

#endif
