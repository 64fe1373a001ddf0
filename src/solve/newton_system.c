#include "solve/newton_system.h"

#include "base/vector.h"
#include "solve/orthant.h"

/* Preconditioned conjugate gradients on H x = g, over the parameters that are free to move. */
struct solver {
  const struct newton_system *system;
  double *step; /* -x */
  double *residual, *direction, *product, *moved;
  double energy;  /* residual' M^-1 residual */
  double stretch; /* the longest step so far: about 1 / (the least eigenvalue of M^-1 H) */
};

static void precondition_residual(struct solver *solver) {
  const struct run *run = solver->system->run;
  const struct newton_system *system = solver->system;
  int64_t size = run->objective->size;

  precondition(system->preconditioner, whole_span(run), solver->residual, solver->product);

  solver->energy = vector_dot(run->threads, solver->residual, solver->product, size);
}

/* product = H direction, by a difference of gradients, so that it serves any objective. */
static bool multiply(struct solver *solver, lockstep_error *error) {
  const struct run *run = solver->system->run;
  struct objective *objective = run->objective;
  const struct newton_system *system = solver->system;
  int64_t size = objective->size;
  double nudge = objective->linear
                     ? 1e-5 * sqrt(system->level / solver->energy)
                     : 1e-6 * sqrt((1 + vector_dot(run->threads, system->point, system->point, size)) /
                                   vector_dot(run->threads, solver->direction, solver->direction, size));
  double value = 0;
  vector_mix(run->threads, 1, system->point, nudge, solver->direction, size, solver->moved);
  if (!objective_at(objective, solver->moved, solver->product, &value, error)) return false;
  for (int64_t j = 0; j < size; j++)
    solver->product[j] =
        (solver->product[j] - system->gradient[j]) / nudge +
        system->multiplier * objective->penalty[j] * objective->penalty[j] * solver->direction[j];
  return true;
}

/* Sets *decrease to g' H^-1 g / 2, or to infinity once that is seen to pass `allowed`. The sum grows from
 * below, so it counts only when the residual left could not matter even in a far softer direction. */
static bool iterate(struct solver *solver, double allowed, double *decrease, lockstep_error *error) {
  constexpr int MOST_PRODUCTS = 300;
  const struct run *run = solver->system->run;
  int64_t size = run->objective->size;
  preconditioner_restrict(solver->system->preconditioner, solver->system->point, solver->system->gradient);
  precondition_residual(solver);
  vector_copy(run->threads, solver->product, size, solver->direction);
  double first = solver->energy;
  *decrease = 0;
  for (int count = 0; solver->energy > 0; count++) {
    /* Along dependent columns a product would be all rounding, so the worst case stands in for it. */
    double worst = *decrease + solver->energy * solver->system->doubt / 2;
    if (solver->system->preconditioner->doubtful && worst <= allowed) {
      vector_mix(run->threads, 1, solver->step, -1, solver->direction, size, solver->step);
      *decrease = worst;
      break;
    }
    double left = solver->energy * solver->stretch;
    if (count > 0 && (left < 1e-10 * allowed || (left < 1e-3 * allowed && solver->energy < 1e-2 * first)))
      break;
    if (!multiply(solver, error)) return false;
    double energy = solver->energy;
    double step = energy / vector_dot(run->threads, solver->direction, solver->product, size);

    *decrease += step * energy / 2;
    if (!(step > 0 && *decrease <= allowed) || count == MOST_PRODUCTS) {
      *decrease = INFINITY;
      break;
    }
    solver->stretch = fmax(solver->stretch, step);
    vector_mix(run->threads, 1, solver->step, -step, solver->direction, size, solver->step);
    vector_mix(run->threads, 1, solver->residual, -step, solver->product, size, solver->residual);
    precondition_residual(solver);
    vector_mix(run->threads, solver->energy / energy, solver->direction, 1, solver->product, size,
               solver->direction);
  }
  return true;
}

bool newton_solve(const struct newton_system *system, double allowed, double *step, double *decrease,
                  lockstep_error *error) {
  const struct objective *objective = system->run->objective;
  struct pool pool = {};
  struct solver solver = {.system = system,
                          .step = step,
                          .residual = objective_vector(objective, &pool, error),
                          .direction = objective_vector(objective, &pool, error),
                          .product = objective_vector(objective, &pool, error),
                          .moved = objective_vector(objective, &pool, error),
                          .stretch = system->preconditioner->doubtful ? system->doubt : objective->linear};
  bool solved = comm_agree(objective->comm, error);
  for (int64_t j = 0; solved && j < objective->size; j++) {
    double pull = system->multiplier * objective->penalty[j] * objective->penalty[j] * system->point[j];
    solver.residual[j] = least_slope(objective, j, system->point[j], system->gradient[j] + pull);
  }
  solved = solved && iterate(&solver, allowed, decrease, error);
  pool_free(&pool);
  return solved;
}
