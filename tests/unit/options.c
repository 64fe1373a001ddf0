#include "base/options.h"
#include "base/names.h"
#include "base/numbers.h"
#include "support/fit.h"

#include <string.h>

static lockstep_options with(const char *name, const char *text) {
  lockstep_options options = lockstep_default_options();
  lockstep_error error = {};
  lockstep_option_parse(option_named(name), text, &options, &error);
  assert_no_error(&error);
  return options;
}

static void values_are_read(void **) {
  assert_int_equal(with("memory", "512M").memory, 512 << 20);
  assert_int_equal(with("memory", "1.5GiB").memory, 3 << 29);
  assert_int_equal(with("memory", "64kb").memory, 65536);
  assert_int_equal(with("max-steps", "1e6").max_steps, 1000000);
  assert_true(with("seed", "18446744073709551615").seed == UINT64_MAX);
  assert_true(with("time-limit", "90").time_limit == 90);
  assert_true(with("time-limit", "1.5h").time_limit == 5400);
  assert_true(with("time-limit", "09:30").time_limit == 570);
  assert_true(with("time-limit", "2-01:00:08").time_limit == 176408);
  assert_true(with("checkpoint-every", "2m").checkpoint_seconds == 120);
  assert_int_equal(with("checkpoint-every", "2m").checkpoint_steps, 0);
  assert_int_equal(with("checkpoint-every", "500").checkpoint_steps, 500);
  assert_int_equal(with("loss", "squared-hinge").loss, LOCKSTEP_SQUARED_HINGE);
  assert_int_equal(with("method", "lbfgs").method, LOCKSTEP_LBFGS);
  assert_int_equal(with("norm", "1").norm, LOCKSTEP_NORM_1);
  assert_true(with("step", "auto").step == 0);
  assert_true(with("l2", "0").l2 == 0);
  lockstep_options network = with("hidden", "128,64");
  assert_memory_equal(network.hidden, ((int[]){128, 64, 0}), 3 * sizeof(int));
}

static void bad_values_are_refused_by_name(void **) {
  static const char *const cases[][2] = {{"step", "0"},
                                         {"step", "nan"},
                                         {"step", "inf"},
                                         {"step", "0,1"},
                                         {"step", ""},
                                         {"l2", "-1"},
                                         {"batch", "2.5"},
                                         {"batch", "1e30"},
                                         {"batch", "12x"},
                                         {"epochs", "0"},
                                         {"momentum", "1"},
                                         {"threads", "99999999999"},
                                         {"seed", "-1"},
                                         {"seed", "18446744073709551616"},
                                         {"memory", "4X"},
                                         {"memory", "-1G"},
                                         {"time-limit", "10 minutes"},
                                         {"time-limit", "1:"},
                                         {"time-limit", "1:2:3:4:5"},
                                         {"checkpoint-every", "0"},
                                         {"checkpoint-every", "1.5"},
                                         {"hidden", "8,"},
                                         {"hidden", "8,0"},
                                         {"hidden", "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1"},
                                         {"loss", "hinge"},
                                         {"log", ""}};
  for (int index = 0; index < COUNT_OF(cases); index++) {
    lockstep_options options = lockstep_default_options();
    lockstep_error error = {};
    lockstep_option_parse(option_named(cases[index][0]), cases[index][1], &options, &error);
    assert_error(&error, LOCKSTEP_INVALID, cases[index][0]);
  }
}

static void every_default_reads_back(void **) {
  lockstep_options defaults = lockstep_default_options();
  assert_true(options_check(&defaults, &(lockstep_error){}));
  for (const lockstep_option *option = lockstep_option_table(); option->name; option++) {
    if (option->kind == LOCKSTEP_VALUE_FLAG || option->kind == LOCKSTEP_VALUE_TEXT) continue;
    char before[64];
    char after[64];
    lockstep_option_format(option, &defaults, before, sizeof before);
    lockstep_options parsed = with(option->name, before);
    lockstep_option_format(option, &parsed, after, sizeof after);
    assert_string_equal(before, after);
  }
}

#define assert_field_refused(field, value, text)                                                             \
  do {                                                                                                       \
    lockstep_options options = lockstep_default_options();                                                   \
    lockstep_error error = {};                                                                               \
    options.field = value;                                                                                   \
    assert_false(options_check(&options, &error));                                                           \
    assert_error(&error, LOCKSTEP_INVALID, text);                                                            \
  } while (false)

static void fields_set_by_a_program_are_checked(void **) {
  assert_field_refused(l1, -0.5, "--l1 needs a number of at least 0, not '-0.5'");
  assert_field_refused(tol, __builtin_nan(""), "--tol");
  assert_field_refused(batch, -3, "--batch");
  assert_field_refused(method, (lockstep_method)99, "saga or lbfgs, not '99'");
  assert_field_refused(hidden[0], -1, "--hidden");
  assert_field_refused(checkpoint_steps, -1, "--checkpoint-every");
  assert_field_refused(resume, true, "--checkpoint");
}

static int path_differences(lockstep_options options) {
  lockstep_options defaults = lockstep_default_options();
  struct pool pool = {};
  lockstep_error error = {};
  const struct option_value *before = options_altering_path(&defaults, &pool, &error);
  const struct option_value *after = options_altering_path(&options, &pool, &error);
  int count = 0;
  for (; before->name; before++, after++) count += strcmp(before->text, after->text) != 0;
  pool_free(&pool);
  return count;
}

static void budgets_do_not_alter_the_path(void **) {
  assert_int_equal(path_differences(with("seed", "2")), 1);
  assert_int_equal(path_differences(with("beta1", "0.9000000000000001")), 1);
  assert_int_equal(path_differences(with("nesterov", nullptr)), 1);
  assert_int_equal(path_differences(with("epochs", "50")), 0);
  assert_int_equal(path_differences(with("threads", "3")), 0);
  assert_int_equal(path_differences(with("device", "cuda")), 0);
}

static void lists_of_names_end_with_their_enums(void **) {
  assert_string_equal(lockstep_stop_name(LOCKSTEP_STOP_UNBOUNDED), "unbounded");
  assert_string_equal(lockstep_evidence_name(LOCKSTEP_NEWTON_DECREMENT), "newton-decrement");
  assert_int_equal(name_index(schedule_names, "cosine"), LOCKSTEP_COSINE);
  assert_null(lockstep_loss_name((lockstep_loss)-1));
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(values_are_read),
                                     cmocka_unit_test(bad_values_are_refused_by_name),
                                     cmocka_unit_test(every_default_reads_back),
                                     cmocka_unit_test(fields_set_by_a_program_are_checked),
                                     cmocka_unit_test(budgets_do_not_alter_the_path),
                                     cmocka_unit_test(lists_of_names_end_with_their_enums)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
