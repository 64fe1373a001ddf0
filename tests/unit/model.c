#include "support/files.h"
#include "support/models.h"

#include "base/random.h"
#include "io/store.h"

#include <fcntl.h>

static char *names[] = {"age", "=cmd()", "r\xc3\xa9gion=\"a,b\""};
static char *classes[] = {"", "a", "b", "c", "d", "e", "f", "g", "h", "i", "j\n"};
static const struct schema SCHEMA = {.loss = LOCKSTEP_SOFTMAX,
                                     .columns = 3,
                                     .names = names,
                                     .class_count = 11,
                                     .class_names = classes,
                                     .recipe = "{\"index_base\": 1}"};

static void coefficients_are_outputs_by_columns(void **) {
  lockstep_error error = {};
  lockstep_model *model = seeded_model(&SCHEMA, (int[]){0});
  assert_int_equal(lockstep_model_save(model, "model.h5", false, &error), LOCKSTEP_OK);
  double coef[11][3];
  double intercept[11];
  struct store store;
  store_open(&store, "model.h5", (struct store_format){.kind = "model", .version = 1}, &error);
  store_get(&store, "coef", (struct store_shape){.rows = 11, .width = 3}, coef);
  store_get(&store, "intercept", (struct store_shape){.rows = 11}, intercept);
  assert_true(store_close(&store));
  const double *layer = lockstep_model_layer(model, 0);
  for (int output = 0; output < 11; output++)
    for (int column = 0; column <= 3; column++)
      assert_true(layer[column * 11 + output] == (column < 3 ? coef[output][column] : intercept[output]));
  assert_null(lockstep_model_layer(model, 1));
  lockstep_model_facts facts = lockstep_model_describe(model);
  assert_true(facts.columns == 3 && facts.outputs == 11 && facts.layers == 1 && !facts.class_values);
  assert_string_equal(facts.class_names[10], "j\n");
  lockstep_model_free(model);
}

static void a_good_file_is_not_replaced_lightly(void **) {
  lockstep_error error = {};
  lockstep_model *model = seeded_model(&SCHEMA, (int[]){0});
  assert_int_equal(lockstep_model_save(model, "model.h5", false, &error), LOCKSTEP_OK);
  assert_int_equal(lockstep_model_save(model, "copy.h5", false, &error), LOCKSTEP_OK);
  model->parameters[0] = 0;
  lockstep_model_save(model, "model.h5", false, &error);
  assert_error(&error, LOCKSTEP_INVALID, "exists");
  model->parameters[43] = NAN;
  lockstep_model_save(model, "model.h5", true, &error);
  assert_error(&error, LOCKSTEP_FAILED, "not finite");
  assert_same_bytes("model.h5", "copy.h5");
  assert_int_equal(files_here(), 2);
  lockstep_model_free(model);
}

static void no_flipped_bit_gives_another_model(void **) {
  lockstep_error error = {};
  lockstep_model *model = seeded_model(&SCHEMA, (int[]){2, 0});
  assert_int_equal(lockstep_model_save(model, "model.h5", false, &error), LOCKSTEP_OK);
  struct pool pool = {};
  struct contents good = file_contents("model.h5", &pool);
  int file = open("model.h5", O_WRONLY);
  int refused = 0;
  for (size_t at = 0; at < good.size; at += 1 + (size_t)random_below(3, at, 12)) {
    char flipped = (char)(good.bytes[at] ^ (1 << random_below(4, at, 8)));
    assert_int_equal(pwrite(file, &flipped, 1, (off_t)at), 1);
    lockstep_model *loaded = nullptr;
    if (lockstep_model_load(MPI_COMM_NULL, "model.h5", &loaded, &error) == LOCKSTEP_OK)
      assert_same_model(model, loaded);
    else
      assert_error(&error, LOCKSTEP_INVALID, "damaged");
    refused += !loaded;
    lockstep_model_free(loaded);
    assert_int_equal(pwrite(file, good.bytes + at, 1, (off_t)at), 1);
  }
  assert_true(refused > 500);
  close(file);
  pool_free(&pool);
  lockstep_model_free(model);
}

int main() {
  const struct CMUnitTest tests[] = {test_in_own_folder(coefficients_are_outputs_by_columns),
                                     test_in_own_folder(a_good_file_is_not_replaced_lightly),
                                     test_in_own_folder(no_flipped_bit_gives_another_model)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
