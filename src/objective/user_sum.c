#include "objective/user_sum.h"

#include "base/vector.h"

#include <inttypes.h>

struct user_sum {
  const lockstep_sum *sum;
  int64_t *rows; /* [room]: a request's, in the caller's numbering */
  int64_t room;
};

static void evaluate(struct objective *objective, const struct request *request, lockstep_error *error) {
  struct user_sum *user = objective->context;
  const lockstep_sum *sum = user->sum;
  int32_t count = request->rows.count;
  if (count > user->room) {
    user->rows = pool_array(&objective->pool, int64_t, user->room = greatest(count, 2 * user->room), error);
    if (!user->rows) return;
  }
  int64_t first = sum->local_rows ? 0 : objective->rows.first;
  for (int32_t i = 0; i < count; i++) user->rows[i] = first + selected_row(&request->rows, i);
  if (request->gradient) vector_zero(request->gradient, objective->size);
  double value = 0;
  const char *complaint =
      count ? sum->evaluate(request->parameters, user->rows, count, &value, request->gradient, sum->context)
            : nullptr;
  if (complaint) (void)fail(error, "the objective failed on rank %d: %s", objective->comm->rank, complaint);
  if (request->sums) *request->sums = (struct sums){.loss = value, .weight = count};
}

static bool check_locally(const lockstep_sum *sum, const double *point, lockstep_error *error) {
  if (!sum->evaluate) return refuse(error, "the sum has no evaluate function");
  if (!point) return refuse(error, "the point is NULL");
  if (sum->parameters < 1) return refuse(error, "the sum must have at least one parameter");
  return sum->rows >= 0 || refuse(error, "the sum has a negative number of rows");
}

struct outline {
  int64_t parameters, rows, local_rows;
};

static bool deal_rows(struct objective *objective, const lockstep_sum *sum, lockstep_error *error) {
  struct comm *comm = objective->comm;
  struct outline *all = pool_array(&objective->pool, struct outline, comm->size, error);
  if (!comm_agree(comm, error)) return false;
  comm_gather_equal(comm, &(struct outline){sum->parameters, sum->rows, sum->local_rows}, sizeof *all, all);
  int64_t total = 0;
  for (int rank = 0; rank < comm->size; rank++) {
    if (all[rank].parameters != all->parameters || all[rank].local_rows != all->local_rows)
      return refuse(error, "the sums of ranks 0 and %d differ in parameters or local_rows", rank);
    if (!all->local_rows && all[rank].rows != all->rows)
      return refuse(error, "the sums of ranks 0 and %d differ in rows: set local_rows if each has its own",
                    rank);
    int64_t count = all->local_rows ? all[rank].rows : share_start(all->rows, comm->size, rank + 1) - total;
    if (count > ROW_LIMIT)
      return refuse(error, "rank %d would have %" PRId64 " rows, and the limit is %d", rank, count,
                    ROW_LIMIT);
    if (rank == comm->rank) objective->rows = (struct holding){.first = total, .count = (int32_t)count};
    total += count;
  }
  objective->rows.total = total;
  objective->total_weight = (double)total;
  return total > 0 || refuse(error, "the sum has no rows");
}

double *user_sum_open(struct objective *objective, struct comm *comm, const lockstep_sum *sum,
                      const double *point, const lockstep_options *options, lockstep_error *error) {
  *objective =
      (struct objective){.evaluate = evaluate, .comm = comm, .size = sum->parameters, .convex = true};
  struct user_sum *user = objective->context = pool_array(&objective->pool, struct user_sum, 1, error);
  double *start = check_locally(sum, point, error)
                      ? pool_array(&objective->pool, double, sum->parameters, error)
                      : nullptr;
  if (!deal_rows(objective, sum, error) || !user || !start) return nullptr;
  user->sum = sum;
  if (comm->rank == 0) vector_copy(1, point, objective->size, start);
  comm_broadcast(comm, 0, start, objective->size * (int64_t)sizeof *start);
  if (!vector_is_finite(start, objective->size)) (void)refuse(error, "the point is not finite");
  return !failed(error) && objective_open(objective, options, error) ? start : nullptr;
}
