/* Every kernel against plain float64 loops, in each arithmetic and each instruction set that the processor
 * has. It calls only src/kernels and src/base, so a cross-compiled build needs no MPI, HDF5 or BLAS library.
 */
#include "kernels/kernels.h"
#include "base/random.h"
#include "support/requests.h"

#include <stdlib.h>
#include <string.h>

static const struct {
  lockstep_precision rows, arithmetic;
} arithmetics[] = {{LOCKSTEP_F32, LOCKSTEP_F32}, {LOCKSTEP_F32, LOCKSTEP_F64}, {LOCKSTEP_F64, LOCKSTEP_F64}};

static int levels() {
  lockstep_error error = {};
  int level = kernels_level(&error);
  assert_true(level >= 0);
  return level + 1;
}

struct rig {
  struct problem *problem;
  const struct row_kernels *kernels;
  row_block block;
};

static void *as_reals(struct problem *problem, const struct row_kernels *kernels, const double *values,
                      int64_t count) {
  void *reals = problem_numbers(problem, count);
  if (kernels->precision == LOCKSTEP_F64) return memcpy(reals, values, (size_t)count * sizeof *values);
  for (int64_t i = 0; i < count; i++) ((float *)reals)[i] = (float)values[i];
  return reals;
}

/* As two threads would: two runs of positions, and two of columns, over memory that holds stale NaNs. */
static void evaluate(void *context, const struct request *request) {
  const struct rig *rig = context;
  struct problem *problem = rig->problem;
  struct packing packing = {problem->columns, request->outputs, rig->block.starts};
  int64_t packed = packed_count(packing);
  void *coefficients = memset(problem_numbers(problem, packed), 0xff, (size_t)packed * sizeof(double));
  int32_t cuts[] = {0, packing.columns / 2, packing.columns};
  for (int part = 0; request->parameters && part < 2; part++)
    rig->kernels->pack(packing, cuts[part], cuts[part + 1], request->parameters, coefficients);
  struct sweep sweep = {.request = request,
                        .block = &rig->block,
                        .coefficients = coefficients,
                        .gradient = request->gradient ? problem_numbers(problem, packed) : nullptr,
                        .squares = request->squares ? problem_numbers(problem, packed) : nullptr,
                        .intercepts = problem_numbers(problem, request->outputs),
                        .scratch = problem_numbers(problem, sweep_scratch_bytes(request->outputs) / 8)};
  if (request->rows.count == 1 && request->parameters && request->gradient && !request->sums) {
    rig->kernels->sweep_single(&sweep);
    return;
  }
  for (int half = 0; half < 2; half++) {
    sweep.begin = sweep.end;
    sweep.end = half ? request->rows.count : request->rows.count / 4;
    if (sweep.end > sweep.begin) rig->kernels->sweep(&sweep);
    for (int part = 0; sweep.gradient && part < 2; part++) {
      rig->kernels->collect(packing, cuts[part], cuts[part + 1], sweep.gradient, half, request->gradient);
      if (sweep.squares)
        rig->kernels->collect(packing, cuts[part], cuts[part + 1], sweep.squares, half, request->squares);
    }
  }
  for (int32_t k = 0; request->gradient && k < request->outputs; k++)
    request->gradient[problem->size - request->outputs + k] = sweep.intercepts[k];
  if (request->sums) *request->sums = sweep.sums;
}

static void gram(void *context, const struct gram_request *request) {
  const struct rig *rig = context;
  int64_t size = (request->column_count + 1) * (int64_t)request->outputs;
  int32_t *places = (int32_t *)problem_numbers(rig->problem, rig->block.columns);
  memset(places, -1, (size_t)rig->block.columns * sizeof *places);
  for (int32_t j = 0; j < request->column_count; j++) places[request->columns ? request->columns[j] : j] = j;
  void *z = problem_numbers(rig->problem, size * request->rows.count);
  rig->kernels->expand(request, &rig->block, 0, 0, request->rows.count, places, z);
  for (int64_t i = 0; i < size; i++)
    for (int64_t j = 0; j <= i; j++) {
      double sum = 0;
      for (int64_t row = 0; row < request->rows.count; row++)
        sum += number_at(z, rig->kernels->precision, row * size + i) *
               number_at(z, rig->kernels->precision, row * size + j);
      request->gram[i * size + j] = sum;
    }
}

typedef void checker(struct problem *problem, const struct answerer *answerer);

static void in_every_variant(struct problem problem, checker *check) {
  problem_draw(&problem);
  for (int level = 0; level < levels(); level++)
    for (int variant = 0; variant < 2 * COUNT_OF(arithmetics); variant++) {
      bool sparse = variant % 2;
      lockstep_precision stored = arithmetics[variant / 2].rows;
      lockstep_precision arithmetic = arithmetics[variant / 2].arithmetic;
      describe_case("%s, arithmetic %d, sparse %d, loss %d, %d x %d x %d", kernels_at(level)->name,
                    variant / 2, sparse, problem.loss.kind, problem.rows, problem.columns, problem.outputs);
      struct problem own = problem;
      own.pool = (struct pool){};
      struct rig rig = {&own, kernels_for(kernels_at(level), stored, arithmetic),
                        problem_rows(&own, 0, problem.rows, sparse, stored)};
      assert_int_equal(rig.kernels->precision, arithmetic);
      check(&own, &(struct answerer){evaluate, gram, &rig, arithmetic});
      pool_free(&own.pool);
    }
  pool_free(&problem.pool);
}

static const lockstep_loss scalar_losses[] = {LOCKSTEP_LOGISTIC, LOCKSTEP_SQUARED, LOCKSTEP_HUBER,
                                              LOCKSTEP_POISSON, LOCKSTEP_SQUARED_HINGE};

/* On either side of each vector, strip and tile size. */
static const int32_t lengths[] = {1,  2,  3,  4,  5,  7,  8,  9,   15,  16, 17,
                                  31, 32, 33, 47, 63, 64, 65, 100, 129, 193};

static struct problem awkward(int index, lockstep_loss loss, int32_t outputs) {
  return (struct problem){.loss = {loss, 0.75, 0.5},
                          .rows = lengths[(8 * index + 3) % COUNT_OF(lengths)],
                          .columns = lengths[index % COUNT_OF(lengths)],
                          .outputs = outputs,
                          .zeros = index % 3 * 0.4,
                          .weighted = index % 2,
                          .offset = index % 4 > 1,
                          .seed = (uint64_t)index};
}

static void one_output_at_awkward_lengths(void **) {
  for (int index = 0; index < COUNT_OF(lengths) * COUNT_OF(scalar_losses); index++)
    in_every_variant(awkward(index, scalar_losses[index % COUNT_OF(scalar_losses)], 1), check_requests);
  in_every_variant((struct problem){.loss.kind = LOCKSTEP_LOGISTIC, .rows = 23, .columns = 4501},
                   check_requests);
}

static void softmax_at_awkward_lengths(void **) {
  const int32_t classes[] = {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 16, 17, 33, 67};
  for (int index = 0; index < 3 * COUNT_OF(classes); index++) {
    struct problem problem = awkward(index * 5, LOCKSTEP_SOFTMAX, classes[index % COUNT_OF(classes)]);
    if (problem.outputs > 16) problem.columns = problem.columns % 40 + 1;
    in_every_variant(problem, check_requests);
  }
}

static void rows_of_gram_matrices(void **) {
  for (int index = 0; index < 15; index++)
    in_every_variant(awkward(index, LOCKSTEP_SOFTMAX, 1 + index % 3), check_grams);
}

static void check_extreme_margins(struct problem *problem, const struct answerer *answerer) {
  const double intercepts[] = {-1e30, -1e4, -745, -104, -30, 30, 89, 710, 1e4, 1e30};
  for (int index = 0; index < COUNT_OF(intercepts); index++) {
    double point[6] = {};
    point[problem->outputs] = (float)intercepts[index];
    double got[7] = {};
    double truth[7] = {};
    struct sums sums;
    answerer->evaluate(answerer->context, &(struct request){.rows = {.count = problem->rows},
                                                            .loss = problem->loss,
                                                            .outputs = problem->outputs,
                                                            .parameters = point,
                                                            .gradient = got,
                                                            .sums = &sums});
    double mean = plain_objective(problem, 0, point, truth);
    for (int j = 0; j < problem->size; j++) got[j] /= problem->rows;
    assert_all_close(got, truth, problem->size, rounding_of(answerer->precision));
    assert_all_close(&(double){sums.loss / problem->rows}, &mean, 1, rounding_of(answerer->precision));
  }
}

static void classifiers_do_not_overflow(void **) {
  in_every_variant((struct problem){.loss.kind = LOCKSTEP_LOGISTIC, .rows = 9, .columns = 1},
                   check_extreme_margins);
  in_every_variant((struct problem){.loss.kind = LOCKSTEP_SOFTMAX, .rows = 9, .columns = 1, .outputs = 3},
                   check_extreme_margins);
}

static void check_cholesky(struct problem *problem, const struct answerer *answerer) {
  const struct row_kernels *kernels = ((const struct rig *)answerer->context)->kernels;
  int64_t size = problem->columns;
  double *factor = problem_noise(problem, size * (size + 1) / 2, 0.3 / sqrt((double)size), 1);
  const double *truth = problem_noise(problem, size, 1, 2);
  double *half = problem_numbers(problem, size); /* L' x */
  double *vector = problem_numbers(problem, size);
  for (int64_t i = 0; i < size; i++) {
    factor[i * (i + 1) / 2 + i] = 1 + (double)(i % 4) / 4;
    for (int64_t j = 0; j <= i; j++) half[j] += factor[i * (i + 1) / 2 + j] * truth[i];
  }
  for (int64_t i = 0; i < size; i++)
    for (int64_t j = 0; j <= i; j++) vector[i] += factor[i * (i + 1) / 2 + j] * half[j];
  void *solved = as_reals(problem, kernels, vector, size);
  kernels->cholesky_solve(as_reals(problem, kernels, factor, size * (size + 1) / 2), size, solved);
  for (int64_t i = 0; i < size; i++) vector[i] = number_at(solved, kernels->precision, i);
  assert_all_close(vector, truth, size, rounding_of(answerer->precision));
}

static void cholesky_solves(void **) {
  for (int index = 0; index < COUNT_OF(lengths); index++)
    in_every_variant((struct problem){.rows = 1, .columns = lengths[index]}, check_cholesky);
}

/* ---- Update rules ---- */

static double soft_threshold(double w, double threshold) { return copysign(fmax(fabs(w) - threshold, 0), w); }

/* The textbook step on v = w / scale, whose penalty is then on penalty * scale * v. */
static void plain_update(const struct update *u, int64_t j) {
  double scale = u->scale[j];
  double weight = u->penalty[j] * scale;
  double v = u->parameters[j] / scale;
  double g = scale * u->gradient_factor * u->gradient[j] + u->l2 * weight * weight * v;
  double *first = &u->first[j];
  double *second = &u->second[j];
  double rate = u->length;
  if (u->rule >= RULE_ADAGRAD && weight > 0) v *= 1 - u->length * u->weight_decay;
  if (u->rule == RULE_REDUCED) {
    g += scale * *first;
    *first += u->absorb * u->gradient[j];
  } else if (u->rule == RULE_MOMENTUM) {
    *first = u->beta1 * *first + g;
    g = u->lookahead > 0 ? g + u->beta1 * *first : *first;
  } else if (u->rule == RULE_ADAGRAD) {
    *second += g * g;
    rate /= sqrt(*second) + u->epsilon;
  } else if (u->rule != RULE_PLAIN) {
    bool adam = u->rule == RULE_ADAM;
    *second =
        adam ? *second + (1 - u->beta2) * (g * g - *second) : fmax(u->beta2 * *second, fabs(g) + u->epsilon);
    rate /= adam ? u->second_correction * sqrt(*second) + u->epsilon : *second;
    *first += (1 - u->beta1) * (g - *first);
    g = u->first_correction * *first;
  }
  u->parameters[j] = scale * soft_threshold(v - rate * g, rate * weight * u->l1);
  u->total[j] += u->parameters[j];
}

static void update_rules(void **) {
  for (int level = 0; level < levels(); level++)
    for (enum rule rule = RULE_PLAIN; rule <= RULE_ADAMAX; rule++)
      for (int index = 0; index < COUNT_OF(lengths); index++) {
        struct problem memory = {.seed = (uint64_t)index};
        int64_t count = lengths[index] + 2;
        struct update got = drawn_update(&memory, rule, count);
        struct update truth = drawn_update(&memory, rule, count);
        double *penalty = problem_noise(&memory, count, 1, 4);
        for (int64_t j = 0; j < count; j++) penalty[j] = fmax(penalty[j] + 1, 0);
        got.penalty = truth.penalty = penalty;
        kernels_at(level)->steps->update(&got, 1, count - 1);
        for (int64_t j = 1; j < count - 1; j++) plain_update(&truth, j);
        describe_case("%s, rule %d, %d parameters", kernels_at(level)->name, rule, lengths[index]);
        assert_all_close(got.parameters, truth.parameters, 4 * count, 1e-14);
        pool_free(&memory.pool);
      }
}

/* ---- Lazy updates ---- */

constexpr int LAZY_COLUMNS = 37;
constexpr int LAZY_STEPS = 60;

/* Column j is in one batch in j + 1, so the later ones glide far, and through zero. */
static int32_t draw_batch(int step, int32_t *columns) {
  int32_t count = 0;
  for (int32_t j = LAZY_COLUMNS - 1; j >= 0; j--)
    if (step == LAZY_STEPS - 1 || random_below((uint64_t)step, (uint64_t)j, j + 1) == 0) columns[count++] = j;
  return count;
}

static void check_listed(struct problem *memory, const struct kernels *kernels, const struct request *request,
                         const int32_t *columns, int32_t count, const double *present) {
  int32_t outputs = request->outputs;
  double *got = problem_numbers(memory, 3 * count * outputs);
  double *truth = got + count * outputs;
  const struct row_kernels *variants[] = {kernels->narrow, kernels->mixed, kernels->wide};
  for (int variant = 0; variant < COUNT_OF(arithmetics); variant++) {
    void *packed = truth + count * outputs;
    variants[variant]->pack_listed(request, columns, count, packed);
    for (int32_t i = 0; i < count * outputs; i++) {
      got[i] = number_at(packed, variants[variant]->precision, i);
      truth[i] = present[columns[i / outputs] * outputs + i % outputs];
    }
    assert_all_close(got, truth, count * outputs, rounding_of(variants[variant]->precision));
  }
}

/* The sums come as two lists, each with a share of every column. */
static void kick_by_parts(struct problem *memory, const struct kernels *kernels, struct kick kick,
                          const int32_t *columns, int32_t count, const double *sums, int32_t outputs) {
  struct touched touched = {.outputs = outputs, .buckets = 1, .precision = LOCKSTEP_F64};
  double *share = problem_noise(memory, count * outputs, 1, 7);
  touched.lists = list_of(&memory->pool, &touched, columns, share, count);
  for (int32_t i = 0; i < count * outputs; i++) share[i] = sums[i] - share[i];
  touched.lists->next = list_of(&memory->pool, &touched, columns, share, count);
  kick.touched = &touched;
  kick.sums = problem_numbers(memory, LAZY_COLUMNS * outputs);
  kernels->steps->kick_bucket(&kick, 0, nullptr);
}

static void check_lazy_steps(const struct kernels *kernels, enum rule rule, int32_t outputs, double l1) {
  struct problem memory = {.seed = 5};
  int64_t size = (int64_t)LAZY_COLUMNS * outputs;
  struct update got = drawn_update(&memory, rule, size);
  struct update truth = drawn_update(&memory, rule, size);
  got.l1 = truth.l1 = l1;
  if (rule == RULE_ADAGRAD) got.l2 = truth.l2 = 0;
  struct lazy_tick ticks[LAZY_STEPS + 1] = {{.decay = 1}};
  int32_t stamps[LAZY_COLUMNS] = {};
  struct lazy lazy = {ticks,
                      0,
                      stamps,
                      rule == RULE_REDUCED ? got.first : nullptr,
                      got.scale,
                      l1,
                      rule == RULE_ADAGRAD ? got.second : nullptr,
                      got.epsilon};
  struct request request = {.outputs = outputs, .parameters = got.parameters, .lazy = &lazy};
  for (; lazy.now < LAZY_STEPS; lazy.now++) {
    int32_t columns[LAZY_COLUMNS];
    int32_t count = draw_batch(lazy.now, columns);
    check_listed(&memory, kernels, &request, columns, count, truth.parameters);
    const double *sums = problem_noise(&memory, size, 3, 10 + (uint64_t)lazy.now);
    double *gradient = problem_numbers(&memory, size);
    for (int32_t i = 0; i < count * outputs; i++)
      gradient[columns[i / outputs] * outputs + i % outputs] = sums[i];
    truth.gradient = gradient;
    got.length = truth.length = 0.3 / sqrt(lazy.now + 1);
    for (int64_t j = 0; j < size; j++) plain_update(&truth, j);
    struct lazy_tick *next = &ticks[lazy.now + 1];
    next->decay = next[-1].decay * (1 - got.length * (rule == RULE_ADAGRAD ? got.weight_decay : got.l2));
    next->time = next[-1].time + got.length / next->decay;
    next->decay_sum = next[-1].decay_sum + next->decay;
    next->product_sum = next[-1].product_sum + next->decay * next->time;
    kick_by_parts(&memory, kernels,
                  (struct kick){.update = &got, .lazy = lazy, .duration = got.length / next->decay}, columns,
                  count, sums, outputs);
  }
  for (int64_t j = 0; j < size; j++)
    got.parameters[j] = ticks[LAZY_STEPS].decay *
                        lazy_catch_up(&lazy, (int32_t)(j / outputs), j, got.parameters[j], &got.total[j]);
  assert_all_close(got.parameters, truth.parameters, 3 * size, 1e-13);
  assert_all_close(got.total, truth.total, size, 1e-13);
  pool_free(&memory.pool);
}

static void lazy_updates_equal_dense_ones(void **) {
  const enum rule rules[] = {RULE_PLAIN, RULE_REDUCED, RULE_ADAGRAD};
  for (int level = 0; level < levels(); level++)
    for (int variant = 0; variant < 4 * COUNT_OF(rules); variant++) {
      describe_case("%s, variant %d", kernels_at(level)->name, variant);
      check_lazy_steps(kernels_at(level), rules[variant / 4], variant & 1 ? 3 : 1, variant & 2 ? 0.4 : 0);
    }
}

static void the_environment_names_an_instruction_set(void **) {
  lockstep_error error = {};
  for (int level = levels() - 1; level >= 0; level--) {
    setenv("LOCKSTEP_ISA", kernels_at(level)->name, 1);
    assert_int_equal(kernels_level(&error), level);
  }
  setenv("LOCKSTEP_ISA", "abacus", 1);
  assert_int_equal(kernels_level(&error), -1);
  assert_non_null(strstr(error.message, "'abacus'"));
  unsetenv("LOCKSTEP_ISA");
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(one_output_at_awkward_lengths),
                                     cmocka_unit_test(softmax_at_awkward_lengths),
                                     cmocka_unit_test(rows_of_gram_matrices),
                                     cmocka_unit_test(classifiers_do_not_overflow),
                                     cmocka_unit_test(cholesky_solves),
                                     cmocka_unit_test(update_rules),
                                     cmocka_unit_test(lazy_updates_equal_dense_ones),
                                     cmocka_unit_test(the_environment_names_an_instruction_set)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
