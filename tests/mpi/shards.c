/* However files, ranks and blocks divide a data set, the ranks together hold the same rows. */
#include "base/numbers.h"
#include "base/random.h"
#include "support/files.h"
#include "support/fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* True on rank 0, once every rank is done with the files that it will replace. */
static bool writer() {
  MPI_Barrier(MPI_COMM_WORLD);
  return world_rank() == 0;
}

static lockstep_data *try_open(const char *path, lockstep_options options, const struct schema *like,
                               lockstep_error *error) {
  lockstep_data *data = nullptr;
  MPI_Barrier(MPI_COMM_WORLD);
  (void)data_open(MPI_COMM_WORLD, &path, 1, &options, like ? DATA_TO_APPLY : DATA_TO_TRAIN, like, &data,
                  error);
  return data;
}

static lockstep_data *open_all(const char *path, lockstep_options options, const struct schema *like,
                               struct truth truth) {
  lockstep_error error = {};
  lockstep_data *data = try_open(path, options, like, &error);
  assert_no_error(&error);
  assert_shard_holds(&data->shard, truth);
  int64_t rows = data->shard.rows;
  int64_t before = 0;
  MPI_Exscan(&rows, &before, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  assert_int_equal(data->shard.first_row, world_rank() ? before : 0);
  if (world_rank() == world_size() - 1) assert_int_equal(data->shard.first_row + rows, truth.rows);
  return data;
}

static void assert_all_refuse(const char *path, lockstep_options options, const struct schema *like,
                              const char *cause) {
  lockstep_error error = {};
  assert_null(try_open(path, options, like, &error));
  assert_error(&error, LOCKSTEP_INVALID, cause);
}

static uint64_t fingerprint_and_free(lockstep_data *data) {
  uint64_t fingerprint = 0;
  assert_true(shard_fingerprint(&data->shard, &data->comm, &fingerprint, &(lockstep_error){}));
  lockstep_data_free(data);
  return fingerprint;
}

/* Cuts the rows at random into files, some empty, named in the file "list". */
static void write_parts(struct truth truth, uint64_t key, int parts, enum matrix_form low,
                        enum matrix_form high) {
  if (!writer()) return;
  FILE *list = must_open("list", "we");
  int64_t first = 0;
  for (uint64_t part = 0; part < (uint64_t)parts; part++) {
    char path[32];
    int64_t count = least(random_below(key, part, 2 * truth.rows / parts + 1), truth.rows - first);
    if (part + 1 == (uint64_t)parts) count = truth.rows - first;
    (void)snprintf(path, sizeof path, "part%d.h5", (int)part);
    (void)fprintf(list, "%s\r\n\n", path);
    truth_write(path, truth_slice(truth, first, count),
                low + (enum matrix_form)random_below(key, 100 + part, high - low + 1));
    first += count;
  }
  assert_int_equal(fclose(list), 0);
}

static void any_division_gives_the_same_rows(void **) {
  for (uint64_t seed = 0; seed < 12; seed++) {
    struct pool pool = {};
    uint64_t key = random_bits(seed, 0);
    struct truth truth = truth_draw(&pool, key, seed < 3 ? 3 : 300 + random_below(key, 50, 300), 11, 0.4);
    enum matrix_form low = seed % 3 == 1 ? FORM_CSR : FORM_DENSE;
    enum matrix_form high = seed % 3 == 0 ? FORM_GZIP : FORM_CSC;
    write_parts(truth, key, seed == 4 ? 20 : 1 + (int)(seed % 4), low, high);
    lockstep_data *resident = open_all("@list", (lockstep_options){.threads = 1}, nullptr, truth);
    lockstep_data *streamed =
        open_all("@list", (lockstep_options){.threads = 1, .memory = 12000}, nullptr, truth);
    lockstep_data *ordered =
        open_all("@list", (lockstep_options){.threads = 1, .memory = 12000}, &resident->shard.schema, truth);
    assert_false(resident->shard.streaming);
    assert_int_equal(streamed->shard.streaming, truth.rows > 3);
    assert_true(streamed->shard.held_bytes < 12000);
    for (int32_t row = 0; row < ordered->shard.rows; row++)
      assert_int_equal(shard_global_row(&ordered->shard, row), ordered->shard.first_row + row);
    if (writer()) truth_write("whole.h5", truth, resident->shard.sparse ? FORM_CSR : FORM_DENSE);
    MPI_Barrier(MPI_COMM_WORLD);
    uint64_t alone = fingerprint_and_free(open_alone("whole.h5", (lockstep_options){.threads = 1}, nullptr));
    assert_int_equal(fingerprint_and_free(resident), alone);
    assert_int_equal(fingerprint_and_free(streamed), alone);
    assert_int_equal(fingerprint_and_free(ordered), alone);
    truth.values[truth.rows * 11 - 1] += 1;
    if (writer()) truth_write("whole.h5", truth, low);
    assert_int_not_equal(
        fingerprint_and_free(open_all("whole.h5", (lockstep_options){.threads = 1}, nullptr, truth)), alone);
    pool_free(&pool);
  }
}

static void streamed_blocks_of_a_sorted_file_are_mixed(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 1, 8000, 5, 0.5);
  for (int64_t row = 0; row < truth.rows; row++) truth.labels[row] = row >= 4000;
  const enum matrix_form forms[] = {FORM_DENSE, FORM_CSR, FORM_CSC};
  for (int i = 0; i < COUNT_OF(forms); i++) {
    if (writer()) truth_write("sorted.h5", truth, forms[i]);
    lockstep_data *data =
        open_all("sorted.h5", (lockstep_options){.threads = 1, .memory = 100000}, nullptr, truth);
    struct shard *shard = &data->shard;
    double share = (double)clamp(shard->first_row + shard->rows - 4000, 0, shard->rows) / shard->rows;
    assert_true(shard->block_count > 4);
    for (int block = shard->block_count - 1; block >= 0; block--) {
      const row_block *rows = shard_block(shard, block, 0, &(lockstep_error){}); /* seldom the next */
      double sum = 0;
      for (int64_t row = 0; row < rows->count; row++) sum += rows->labels[row];
      assert_close(sum / (double)rows->count, share, 0.05);
    }
    lockstep_data_free(data);
  }
  pool_free(&pool);
}

static void a_streamed_fault_comes_with_its_block(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 6, 2000, 5, 1);
  truth.values[1999 * 5 + 1] = NAN;
  for (enum matrix_form form = FORM_DENSE; form < FORM_CSC; form++) {
    if (writer()) truth_write("bad.h5", truth, form);
    lockstep_error error = {};
    lockstep_data *data =
        try_open("bad.h5", (lockstep_options){.threads = 1, .memory = 50000}, nullptr, &error);
    assert_no_error(&error);
    assert_false(shard_fingerprint(&data->shard, &data->comm, &(uint64_t){}, &error));
    assert_error(&error, LOCKSTEP_INVALID, "row 1999, column 1");
    lockstep_data_free(data);
  }
  pool_free(&pool);
}

static void ranges_are_balanced_by_nonzeros(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 2, 400, 200, 1);
  for (int64_t i = 40 * truth.columns; i < truth.rows * truth.columns; i++) truth.values[i] *= i % 200 < 10;
  write_parts(truth, 2, 3, FORM_CSR, FORM_CSC);
  lockstep_data *data = open_all("@list", (lockstep_options){.threads = 1}, nullptr, truth);
  const row_block *rows = &data->shard.resident;
  assert_between(rows->starts[rows->count] + rows->count, 12000 / world_size() - 201,
                 12000 / world_size() + 201);
  lockstep_data_free(data);
  pool_free(&pool);
}

static void each_rank_may_have_its_own_file(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 3, 100, 4, 1);
  int64_t starts[] = {0, 0, 1, 60, 100};
  starts[world_size()] = 100;
  char *path = path_for_rank(&pool, "own-{rank}.h5", world_rank(), &(lockstep_error){});
  truth_write(path, truth_slice(truth, starts[world_rank()], starts[world_rank() + 1] - starts[world_rank()]),
              FORM_DENSE);
  lockstep_data *data = open_all("own-{rank}.h5", (lockstep_options){}, nullptr, truth);
  assert_int_equal(data->shard.first_row, starts[world_rank()]);
  lockstep_data_free(data);
  if (world_rank() == world_size() - 1) assert_int_equal(remove(path), 0);
  assert_all_refuse("own-{rank}.h5", (lockstep_options){}, nullptr, "No such file");
  pool_free(&pool);
}

static void a_fault_on_the_last_rank_reaches_all(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 4, 40, 3, 1);
  truth.values[39 * 3 + 2] = NAN;
  if (writer()) {
    truth_write("bad.h5", truth, FORM_DENSE);
    truth_write("narrow.h5", truth_draw(&pool, 4, 40, 2, 1), FORM_CSR);
    file_fill("list", "bad.h5\nnarrow.h5", 16);
  }
  assert_all_refuse("bad.h5", (lockstep_options){}, nullptr, "bad.h5: the value in row 39, column 2");
  assert_all_refuse("@list", (lockstep_options){}, nullptr, "narrow.h5 has 2 columns, but bad.h5 has 3");
  assert_all_refuse("narrow.h5", (lockstep_options){.memory = 100}, nullptr, "raise --memory");
  pool_free(&pool);
}

static void one_label_map_and_balanced_weights(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 5, 8, 2, 1);
  truth.labels = (double[]){50, 50, 50, 10, 10, 7, 20, 20};
  truth.weights = (double[]){1, 2, 3, 1, 1, 0, 0.5, 0.5};
  if (writer()) truth_write("classes.h5", truth, FORM_DENSE);
  truth.labels = (double[]){2, 2, 2, 0, 0, 0, 1, 1}; /* 7 has no weight, so it is no class */
  truth.weights = (double[]){0.5, 1, 1.5, 1.5, 1.5, 0, 1.5, 1.5};
  lockstep_options options = {
      .weights = "w", .loss = LOCKSTEP_SOFTMAX, .class_weight = LOCKSTEP_CLASSES_BALANCED};
  lockstep_data *data = open_all("classes.h5", options, nullptr, truth);
  assert_int_equal(data->shard.schema.class_count, 3);
  assert_memory_equal(data->shard.schema.class_values, ((double[]){10, 20, 50}), 3 * sizeof(double));
  assert_close(data->shard.total_weight, 9, 0);
  assert_close(data->shard.least_weight, 0.5, 1e-15);
  assert_close(data->shard.class_totals[1], 3, 1e-15);

  truth.labels = (double[]){20, 30, NAN, 50, 50, 50, 50, 10};
  truth.weights = nullptr;
  if (writer()) truth_write("new.h5", truth, FORM_CSR);
  truth.labels = (double[]){1, 0, 0, 2, 2, 2, 2, 0};
  truth.weights = (double[]){1, 0, 0, 1, 1, 1, 1, 1};
  lockstep_data *applied = open_all("new.h5", (lockstep_options){}, &data->shard.schema, truth);
  assert_close(applied->shard.total_weight, 6, 0);
  assert_close(applied->shard.unseen_weight, 1, 0);
  lockstep_data_free(applied);
  lockstep_data_free(data);
  pool_free(&pool);
}

static void write_cells(const char *path, struct truth truth, const char *const *genes,
                        const char *const *kinds) {
  hid_t file = fixture_create(path);
  put_numbers(file, "X", truth.values, (struct storage){.dims = {2, 4}});
  put_words(file, "var/names", genes, 4, 0);
  put_text_attribute(file, "var", "_index", "names");
  put_numbers(file, "obs/kind/codes", truth.labels, (struct storage){H5T_STD_I8LE, .dims = {2}});
  put_words(file, "obs/kind/categories", kinds, 2, 0);
  H5Fclose(file);
}

/* Cell Ranger's layout, in which the symbols are the second set of names. */
static void write_10x(struct truth truth, const char *const *symbols) {
  hid_t file = fixture_create("10x.h5");
  put_sparse(file, "matrix", truth, AS_CSR, 0);
  H5Adelete_by_name(file, "matrix", "shape", H5P_DEFAULT);
  put_numbers(file, "matrix/shape", (double[]){4, 2}, (struct storage){H5T_STD_I32LE, .dims = {2}});
  put_words(file, "matrix/barcodes", (const char *[]){"AAC-1", "AAG-1"}, 2, 5);
  put_words(file, "matrix/features/id", (const char *[]){"E1", "E2", "E3", "E4"}, 4, 2);
  put_words(file, "matrix/features/name", symbols, 4, 1);
  H5Fclose(file);
}

static void genes_and_categories_go_by_name(void **) {
  struct truth cells = {2, 4, (double[]){1, 2, 3, 4, 5, 6, 7, 8}, (double[]){0, 1}, nullptr};
  if (writer()) {
    write_cells("a.h5ad", cells, (const char *[]){"a", "b", "c", "c"}, (const char *[]){"T", "B"});
    write_cells("b.h5ad", cells, (const char *[]){"a", "c", "z", "c"}, (const char *[]){"NK", "T"});
    write_cells("swapped.h5ad", cells, (const char *[]){"c", "z", "a", "c"}, (const char *[]){"T", "B"});
    write_cells("far.h5ad", cells, (const char *[]){"w", "x", "y", "a"}, (const char *[]){"T", "B"});
    write_10x(cells, (const char *[]){"c", "q", "r", "a"});
    cells.labels[1] = -1;
    write_cells("gap.h5ad", cells, (const char *[]){"a", "b", "c", "c"}, (const char *[]){"NK", "B"});
    file_fill("list", "a.h5ad\nb.h5ad", 13);
    file_fill("gaps", "a.h5ad\ngap.h5ad", 15);
  }
  lockstep_options options = {.y = "obs/kind"};
  struct truth common = {4, 3, (double[]){1, 3, 4, 5, 7, 8, 1, 2, 4, 5, 6, 8}, (double[]){2, 0, 1, 2},
                         nullptr};
  lockstep_data *data = open_all("@list", options, nullptr, common);
  assert_string_equal(data->shard.schema.class_names[1], "NK");
  lockstep_data *applied = open_all("10x.h5", (lockstep_options){}, &data->shard.schema,
                                    (struct truth){2, 3, .values = (double[]){4, 1, 0, 8, 5, 0}});
  struct pool pool = {};
  char **ids =
      shard_ids(&applied->shard, applied->shard.first_row, applied->shard.rows, &pool, &(lockstep_error){});
  assert_false(applied->shard.labelled);
  for (int row = 0; row < applied->shard.rows; row++)
    assert_string_equal(ids[row], applied->shard.first_row + row ? "AAG-1" : "AAC-1");
  assert_all_refuse("far.h5ad", options, &data->shard.schema, "only 1 of the 3 columns of the model");
  assert_all_refuse("swapped.h5ad", options, &data->shard.schema, "both have several named \"c\"");
  assert_all_refuse("@gaps", options, nullptr, "gap.h5ad: the label in row 1 (counted from 0) is missing");
  options.missing = LOCKSTEP_MISSING_DROP;
  lockstep_data_free(open_all("@gaps", options, nullptr,
                              (struct truth){4, 4, (double[]){1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3, 4, 5, 6, 7, 8},
                                             (double[]){2, 0, 1, 0}, (double[]){1, 1, 1, 0}}));
  lockstep_data_free(applied);
  lockstep_data_free(data);
  pool_free(&pool);
}

static void gaps_in_a_matrix_follow_the_policy(void **) {
  static double gappy[] = {1, NAN, 0, 4, NAN, 8, 5, 0, 2, 0};
  static double labels[] = {0, 1, 0, 1, 0};
  for (enum matrix_form form = 0; form < FORM_COUNT; form++) {
    if (writer()) {
      truth_write("gappy.h5", (struct truth){5, 2, gappy, .labels = labels}, form);
      truth_write("new.h5", (struct truth){2, 2, (double[]){NAN, 9, 9, NAN}, .labels = labels}, form);
    }
    lockstep_options options = {.missing = LOCKSTEP_MISSING_ERROR};
    assert_all_refuse("gappy.h5", options, nullptr,
                      "row 0, column 1 (counted from 0) is NaN. If it is missing");
    options.missing = LOCKSTEP_MISSING_DROP;
    struct truth zeros = {5, 2, .values = (double[]){1, 0, 0, 4, 0, 8, 5, 0, 2, 0}};
    lockstep_data_free(open_all("gappy.h5", options, nullptr,
                                (struct truth){5, 2, zeros.values, labels, (double[]){0, 1, 0, 1, 1}}));
    assert_all_refuse("new.h5", options, nullptr, "would lose 2 of 2 rows");
    options.missing = LOCKSTEP_MISSING_ZERO;
    lockstep_data_free(open_all("gappy.h5", options, nullptr, zeros));
    options.missing = LOCKSTEP_MISSING_MEAN;
    lockstep_data *data = open_all("gappy.h5", options, nullptr,
                                   (struct truth){5, 2, .values = (double[]){1, 3, 0, 4, 2, 8, 5, 0, 2, 0}});
    if (writer()) file_fill("new.csv", "NA,9\n9,NA\n1,1\n", 15);
    const struct schema *like = &data->shard.schema;
    lockstep_data_free(open_all("new.h5", (lockstep_options){}, like,
                                (struct truth){2, 2, .values = (double[]){2, 9, 9, 3}}));
    lockstep_data_free(open_all("new.csv", (lockstep_options){}, like,
                                (struct truth){3, 2, .values = (double[]){2, 9, 9, 3, 1, 1}}));
    lockstep_data_free(data);
  }
}

static void streamed_gaps_are_filled_on_every_pass(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 5, 4000, 20, 0.5);
  for (enum matrix_form form = 0; form < FORM_COUNT; form++) {
    for (int place = 0; place < 4000 * 20; place += 97) truth.values[place] = NAN;
    if (writer()) truth_write("gappy.h5", truth, form);
    for (int place = 0; place < 4000 * 20; place += 97) truth.values[place] = 0;
    lockstep_data *data = open_all(
        "gappy.h5", (lockstep_options){.missing = LOCKSTEP_MISSING_ZERO, .memory = 100000}, nullptr, truth);
    assert_true(data->shard.block_count > 2);
    assert_shard_holds(&data->shard, truth);
    lockstep_data_free(data);
  }
  pool_free(&pool);
}

/* Ranks with temporary folders of their own stand for other hosts. */
static void text_reaches_ranks_that_share_no_folder(void **) {
  char folder[32];
  (void)snprintf(folder, sizeof folder, "temporary%d", world_rank() / 2);
  (void)mkdir(folder, S_IRWXU);
  assert_int_equal(setenv("TMPDIR", folder, 1), 0);
  if (writer()) file_fill("rows.csv", "1,2,0\n3,4,1\n5,6,0\n7,8,1\n", 24);
  struct truth truth = {4, 2, (double[]){1, 2, 3, 4, 5, 6, 7, 8}, (double[]){0, 1, 0, 1}, nullptr};
  lockstep_data_free(open_all("rows.csv", (lockstep_options){.threads = 1}, nullptr, truth));
  if (world_rank() % 2 == 0) assert_int_equal(rmdir(folder), 0); /* so nothing was left in it */
  assert_int_equal(unsetenv("TMPDIR"), 0);
}

static void rows_in_memory_are_borrowed(void **) {
  struct truth truth = {3, 2, (double[]){1, 2, 3, 4, 5, 6}, (double[]){1, 0, 1}, nullptr};
  const double labels[] = {1, -1, 1};
  int64_t first = share_start(3, world_size(), world_rank());
  lockstep_rows rows = {.count = share_start(3, world_size(), world_rank() + 1) - first};
  if (rows.count)
    rows = (lockstep_rows){rows.count, 2, LOCKSTEP_F64, truth.values + 2 * first, .labels = labels + first};
  lockstep_options options = lockstep_default_options();
  lockstep_error error;
  lockstep_data *data = nullptr;
  assert_int_equal(lockstep_data_wrap(MPI_COMM_WORLD, &rows, &options, nullptr, &data, &error), LOCKSTEP_OK);
  assert_shard_holds(&data->shard, truth);
  assert_int_equal(data->shard.schema.loss, LOCKSTEP_LOGISTIC);
  if (rows.count) assert_ptr_equal(data->shard.resident.values, rows.values);
  lockstep_data_free(data);

  rows.starts = (int64_t[]){0, 2, 2, 2};
  rows.indices = (int32_t[]){1, world_rank() == world_size() - 1};
  lockstep_data_wrap(MPI_COMM_WORLD, &rows, &options, nullptr, &data, &error);
  assert_error(&error, LOCKSTEP_INVALID, "names a column twice");
  assert_null(data);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(any_division_gives_the_same_rows),
                                     cmocka_unit_test(streamed_blocks_of_a_sorted_file_are_mixed),
                                     cmocka_unit_test(a_streamed_fault_comes_with_its_block),
                                     cmocka_unit_test(ranges_are_balanced_by_nonzeros),
                                     cmocka_unit_test(each_rank_may_have_its_own_file),
                                     cmocka_unit_test(a_fault_on_the_last_rank_reaches_all),
                                     cmocka_unit_test(one_label_map_and_balanced_weights),
                                     cmocka_unit_test(genes_and_categories_go_by_name),
                                     cmocka_unit_test(gaps_in_a_matrix_follow_the_policy),
                                     cmocka_unit_test(streamed_gaps_are_filled_on_every_pass),
                                     cmocka_unit_test(text_reaches_ranks_that_share_no_folder),
                                     cmocka_unit_test(rows_in_memory_are_borrowed)};
  return run_mpi_tests(tests);
}
