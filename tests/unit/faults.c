/* Faulty HDF5 files are refused with their cause, and never read as zeros. */
#include "base/numbers.h"
#include "support/files.h"
#include "support/fixture.h"

#include <math.h>

static const lockstep_options PLAIN = {.threads = 2};
static const double VALUES[] = {1, 2, 3, 4, 5, 6, 7, 8};

/* Four labels, with the features still to come. */
static hid_t labelled(const char *path) {
  hid_t file = fixture_create(path);
  put_numbers(file, "y", (double[]){0, 1, 0, 1}, (struct storage){.dims = {4}});
  return file;
}

#define assert_closed_refused(file, cause) (H5Fclose(file), assert_refused("bad.h5", PLAIN, nullptr, cause))

static void values_are_named_by_place(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 1, 400, 171, 0.5);
  double *value = &truth.values[398 * 171 + 170];
  for (enum matrix_form form = 0; form < FORM_COUNT; form++) {
    *value = form % 2 ? NAN : -INFINITY;
    truth_write("bad.h5", truth, form);
    assert_refused("bad.h5", PLAIN, nullptr,
                   form % 2 ? "bad.h5: the value in row 398, column 170 (counted from 0) is NaN"
                            : "bad.h5: the value in row 398, column 170 (counted from 0) is infinite");
  }
  *value = 1e300;
  truth_write("bad.h5", truth, FORM_DENSE);
  assert_file_holds("bad.h5", PLAIN, nullptr, truth);
  assert_refused("bad.h5", (lockstep_options){.precision = LOCKSTEP_F32}, nullptr,
                 "too large for --precision f32");
  pool_free(&pool);
}

static void labels_and_weights(void **) {
  const struct {
    double labels[4], weights[4];
    lockstep_loss loss;
    const char *cause;
  } cases[] = {
      {{0, 1, NAN, 1}, {1, 1, 1, 1}, 0, "label in row 2 (counted from 0) is missing"},
      {{0, INFINITY, 0, 1}, {1, 1, 1, 1}, LOCKSTEP_SQUARED, "label in row 1 (counted from 0) is infinite"},
      {{0, 1, 0, 1}, {1, 1, 1, -1}, 0, "weight in row 3 (counted from 0) is negative"},
      {{0, 1, 0, 1}, {NAN, 1, 1, 1}, 0, "weight in row 0"},
      {{0, 1, 0, 1}, {0, 0, 0, 0}, 0, "every row has weight 0"},
      {{0, 1, 0, 1}, {0, 1, 0, 1}, 0, "bad.h5 has only one class: every label is 1"},
      {{0, 1, -1, 1}, {1, 1, 1, 1}, LOCKSTEP_POISSON, "row 2 (counted from 0) is negative"},
      {{0, 1, 2, 1}, {1, 1, 1, 1}, 0, "--loss softmax for classes, --loss poisson for counts"},
      {{0, 1, 2, 1}, {1, 1, 1, 1}, LOCKSTEP_LOGISTIC, "3 different labels"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    truth_write("bad.h5",
                (struct truth){4, 2, (double *)VALUES, (double *)cases[i].labels, (double *)cases[i].weights},
                FORM_DENSE);
    assert_refused("bad.h5", ((lockstep_options){.weights = "w", .loss = cases[i].loss}), nullptr,
                   cases[i].cause);
  }
  assert_refused("bad.h5", (lockstep_options){.exposure = "y"}, nullptr,
                 "exposure in row 0 (counted from 0) is 0");
  assert_refused("bad.h5", (lockstep_options){.y = "X"}, nullptr, "not one-hot");
}

static void sparse_structure(void **) {
  const struct {
    double indices[4], pointers[5], rows;
    const char *format, *cause;
  } cases[] = {{{0, 1, 4, 0},
                {0, 1, 2, 3, 4},
                4,
                "csr_matrix",
                "row 2 has the column index 4, out of range for 4 columns"},
               {{0, -1, 1, 0}, {0, 1, 2, 3, 4}, 4, "csr_matrix", "row 1 has the column index -1"},
               {{0, 1, 1, 0x1p32}, {0, 1, 2, 3, 4}, 4, "csr_matrix", "row 3 has the column index"},
               {{0, 1, 2, 3}, {0, 3, 2, 3, 4}, 4, "csr_matrix", "X/indptr falls at entry 2"},
               {{0, 1, 2, 3}, {0, 9, 2, 3, 4}, 4, "csr_matrix", "X/indptr passes the number of values"},
               {{0, 1, 2, 3}, {1, 1, 2, 3, 4}, 4, "csr_matrix", "starts at 1"},
               {{0, 1, 2, 3}, {0, 1, 2, 3, 5}, 4, "csr_matrix", "ends at 5, but there are 4 values"},
               {{0, 1, 2, 3}, {0, 1, 2, 3, 4}, 5, "csr_matrix", "a CSR matrix of 5 rows needs 6"},
               {{0, 1, 2, 3}, {0, 1, 2, 3, 4}, -4, "csr_matrix", "impossible shape"},
               {{0, 1, 7, 3}, {0, 1, 2, 3, 4}, 4, "csc_matrix", "row index 7, out of range for 4 rows"},
               {{0, 1, 2, 3}, {0, 3, 2, 3, 4}, 4, "csc_matrix", "X/indptr falls"},
               {{0, 1, 2, 3}, {0, 1, 2, 3, 4}, 4, "bsr", "sparse format \"bsr\""}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    hid_t file = labelled("bad.h5");
    put_numbers(file, "X/data", VALUES, (struct storage){.dims = {4}});
    put_numbers(file, "X/indices", cases[i].indices, (struct storage){H5T_STD_I64LE, .dims = {4}});
    put_numbers(file, "X/indptr", cases[i].pointers, (struct storage){H5T_STD_I64LE, .dims = {5}});
    put_number_attribute(file, "X", "shape", (double[]){cases[i].rows, 4}, 2);
    put_text_attribute(file, "X", "encoding-type", cases[i].format);
    assert_closed_refused(file, cases[i].cause);
  }
}

static void shapes_and_limits(void **) {
  hid_t file = labelled("bad.h5");
  put_numbers(file, "X", VALUES, (struct storage){.dims = {2, 4}});
  assert_closed_refused(file, "X has 2 rows, but y has 4. The matrix looks transposed");
  const double widths[] = {0x1p30, 0x1p31};
  for (int i = 0; i < 2; i++) {
    file = fixture_create("bad.h5");
    struct pool pool = {};
    struct truth truth = truth_draw(&pool, 1, 5000, 1, 1);
    for (int row = 0; row < truth.rows; row++) truth.labels[row] = row;
    put_sparse(file, "X", truth, AS_CSR, 0);
    put_numbers(file, "y", truth.labels, (struct storage){.dims = {5000}});
    H5Adelete_by_name(file, "X", "shape", H5P_DEFAULT);
    put_number_attribute(file, "X", "shape", (double[]){5000, widths[i]}, 2);
    H5Fclose(file);
    assert_refused("bad.h5", (lockstep_options){.loss = LOCKSTEP_SOFTMAX}, nullptr,
                   i ? "the limit is 1073741824" : "GB of memory");
    pool_free(&pool);
  }
  file = labelled("bad.h5");
  put_numbers(file, "X", VALUES, (struct storage){.dims = {4, 2}});
  put_number_attribute(file, ".", "lockstep_data", &(double){2}, 1);
  assert_closed_refused(file, "data format version 2");
}

static void too_many_classes(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 1, 100001, 1, 1);
  for (int row = 0; row < truth.rows; row++) truth.labels[row] = row;
  truth_write("bad.h5", truth, FORM_DENSE);
  assert_refused("bad.h5", (lockstep_options){.loss = LOCKSTEP_SOFTMAX}, nullptr,
                 "more than 100000 different labels");
  assert_refused("bad.h5", PLAIN, nullptr, "over 100000 different whole numbers");
  pool_free(&pool);
}

static void unwritten_parts(void **) {
  hid_t file = labelled("bad.h5");
  put_numbers(file, "X", nullptr, (struct storage){.dims = {4, 2}});
  assert_closed_refused(file, "X was created but never written");

  file = labelled("bad.h5");
  put_numbers(file, "X", nullptr, (struct storage){.dims = {4, 2}, .chunk = {2, 2}});
  hid_t dataset = H5Dopen2(file, "X", H5P_DEFAULT);
  H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, (hsize_t[]){0, 0}, 4 * sizeof(double), VALUES);
  H5Dclose(dataset);
  assert_closed_refused(file, "1 of its 2 chunks were never written");
}

static void damaged_files(void **) {
  for (unsigned filter = H5Z_FILTER_DEFLATE; filter < 40000; filter += 32000) {
    hid_t file = labelled("bad.h5");
    hid_t space = H5Screate_simple(2, (hsize_t[]){4, 2}, nullptr);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 2, (hsize_t[]){4, 2});
    H5Pset_filter(creation, (H5Z_filter_t)filter, H5Z_FLAG_OPTIONAL, 1, (unsigned[]){1});
    hid_t dataset = H5Dcreate2(file, "X", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, (hsize_t[]){0, 0}, sizeof VALUES, VALUES);
    H5Dclose(dataset);
    H5Pclose(creation);
    H5Sclose(space);
    assert_closed_refused(file,
                          filter == H5Z_FILTER_DEFLATE ? "X is damaged" : "needs the HDF5 filter 32001");
  }
  assert_int_equal(truncate("bad.h5", 1000), 0);
  assert_refused("bad.h5", PLAIN, nullptr, "truncated");
  file_fill("bad.h5", "1,2\n3,4\n", 8);
  assert_refused("bad.h5", PLAIN, nullptr, "bad.h5 is not an HDF5 file");
  assert_refused("absent.h5", PLAIN, nullptr, "cannot read absent.h5: No such file");
  assert_refused(".", PLAIN, nullptr, "is a folder");
  assert_refused("@absent", PLAIN, nullptr, "cannot read the list absent");
}

/* /X stacks the /X of the first `sources` of two files. */
static void write_virtual(int sources) {
  hid_t file = labelled("folder/virtual.h5");
  hid_t whole = H5Screate_simple(2, (hsize_t[]){4, 2}, nullptr);
  hid_t half = H5Screate_simple(2, (hsize_t[]){2, 2}, nullptr);
  hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  for (hsize_t i = 0; i < (hsize_t)sources; i++) {
    H5Sselect_hyperslab(whole, H5S_SELECT_SET, (hsize_t[]){2 * i, 0}, nullptr, (hsize_t[]){2, 2}, nullptr);
    H5Pset_virtual(creation, whole, i ? "second.h5" : "first.h5", "X", half);
  }
  H5Dclose(H5Dcreate2(file, "X", H5T_NATIVE_DOUBLE, whole, H5P_DEFAULT, creation, H5P_DEFAULT));
  H5Pclose(creation);
  H5Sclose(half);
  H5Sclose(whole);
  H5Fclose(file);
}

static void virtual_datasets(void **) {
  struct truth truth = {4, 2, (double *)VALUES, (double[]){0, 1, 0, 1}, nullptr};
  assert_int_equal(mkdir("folder", S_IRWXU), 0);
  truth_write("folder/first.h5", truth_slice(truth, 0, 2), FORM_DENSE);
  truth_write("folder/second.h5", truth_slice(truth, 2, 2), FORM_GZIP);
  write_virtual(1);
  assert_refused("folder/virtual.h5", PLAIN, nullptr, "4 elements that have no source");
  write_virtual(2);
  assert_file_holds("folder/virtual.h5", PLAIN, nullptr, truth);
  truth_write("folder/second.h5", truth_slice(truth, 2, 1), FORM_DENSE);
  assert_refused("folder/virtual.h5", PLAIN, nullptr, "no longer has the shape");
  hid_t file = fixture_create("folder/second.h5");
  put_numbers(file, "X", nullptr, (struct storage){.dims = {2, 2}});
  H5Fclose(file);
  assert_refused("folder/virtual.h5", PLAIN, nullptr, "X in second.h5, was created but never written");
  assert_int_equal(remove("folder/second.h5"), 0);
  assert_refused("folder/virtual.h5", PLAIN, nullptr, "X in second.h5, is missing");
}

static void other_conventions_are_named(void **) {
  const struct {
    const char *attribute, *cause;
  } cases[] = {
      {"scale_factor", "packed NetCDF"}, {"add_offset", "packed NetCDF"}, {"_FillValue", "row 1, column 0"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    hid_t file = labelled("bad.h5");
    put_numbers(file, "X", VALUES, (struct storage){H5T_STD_I16LE, .dims = {4, 2}});
    put_number_attribute(file, "X", cases[i].attribute, &(double){3}, 1);
    assert_closed_refused(file, cases[i].cause);
  }
  hid_t file = fixture_create("bad.h5");
  put_numbers(file, "frame/block0_values", VALUES, (struct storage){.dims = {4, 2}});
  put_text_attribute(file, "frame", "pandas_type", "frame");
  assert_closed_refused(file, "pandas");
  assert_refused("bad.h5", (lockstep_options){.x = "frame/block0_values"}, nullptr, "pandas");
  assert_refused("bad.h5", (lockstep_options){.x = "frame"}, nullptr, "pandas");
}

static void candidates_are_listed(void **) {
  hid_t file = fixture_create("bad.h5");
  put_numbers(file, "train/images", VALUES, (struct storage){.dims = {2, 2, 2}});
  put_numbers(file, "train/target", VALUES, (struct storage){.dims = {2}});
  put_numbers(file, "other", VALUES, (struct storage){.dims = {5}});
  assert_closed_refused(file,
                        "has no /X. Choose from:\n  --x train/images  (2 x 2 x 2)\n  --y train/target  (2)");
  assert_refused("bad.h5", ((lockstep_options){.x = "train/images", .y = "targt"}), nullptr,
                 "--y train/target  (2)");
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(values_are_named_by_place),
                                     cmocka_unit_test(labels_and_weights),
                                     cmocka_unit_test(sparse_structure),
                                     cmocka_unit_test(shapes_and_limits),
                                     cmocka_unit_test(too_many_classes),
                                     cmocka_unit_test(unwritten_parts),
                                     cmocka_unit_test(damaged_files),
                                     cmocka_unit_test(virtual_datasets),
                                     cmocka_unit_test(other_conventions_are_named),
                                     cmocka_unit_test(candidates_are_listed)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
