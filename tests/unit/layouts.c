/* Every way that programs store rows in HDF5 reads back as the same rows. */
#include "base/numbers.h"
#include "base/random.h"
#include "io/element.h"
#include "support/files.h"
#include "support/fixture.h"

#include <lzf.h>
#include <math.h>
#include <sys/stat.h>

static const lockstep_options PLAIN = {.threads = 2};

static hid_t half_type() {
  hid_t type = H5Tcopy(H5T_IEEE_F32LE);
  H5Tset_fields(type, 15, 10, 5, 0, 10);
  H5Tset_size(type, 2);
  H5Tset_ebias(type, 15);
  return type;
}

static void any_type_shape_and_storage(void **) {
  hid_t narrow[] = {H5T_STD_I8LE, H5T_STD_U8LE,   H5T_STD_I16BE, H5T_STD_U16LE,
                    half_type(),  H5T_IEEE_F32LE, H5T_IEEE_F32BE};
  hid_t wide[] = {H5T_STD_I32LE, H5T_STD_U32BE,  H5T_STD_I64LE,
                  H5T_STD_U64BE, H5T_IEEE_F64BE, H5T_NATIVE_LDOUBLE};
  for (uint64_t seed = 0; seed < 260; seed++) {
    uint64_t key = random_bits(seed, 0);
    int type = (int)seed % (COUNT_OF(narrow) + COUNT_OF(wide));
    int rank = 2 + (int)random_below(key, 0, 3);
    bool chunked = random_below(key, 1, 3) > 0;
    struct storage storage = {.type = type < COUNT_OF(narrow) ? narrow[type] : wide[type - COUNT_OF(narrow)],
                              .gzip = random_below(key, 2, 2),
                              .shuffle = random_below(key, 3, 2),
                              .checksum = random_below(key, 4, 4) == 0};
    int32_t columns = 1;
    for (int i = 0; i < rank; i++) {
      storage.dims[i] =
          (hsize_t)(i ? 1 + random_below(key, 10 + (uint64_t)i, 6) : 2 + random_below(key, 10, 70));
      storage.chunk[i] = chunked ? 1 + (hsize_t)random_below(key, 20 + (uint64_t)i, 9) : 0;
      columns *= i ? (int32_t)storage.dims[i] : 1;
    }
    struct pool pool = {};
    struct truth truth = truth_draw(&pool, key, (int64_t)storage.dims[0], columns, 0.9);
    hid_t file = fixture_create("any.h5");
    put_numbers(file, "X", truth.values, storage);
    put_numbers(file, "y", truth.labels,
                (struct storage){storage.type, {storage.dims[0]}, {storage.chunk[0]}, .gzip = true});
    H5Fclose(file);
    lockstep_data *data = open_alone("any.h5", PLAIN, nullptr);
    assert_int_equal(data->shard.precision, type < COUNT_OF(narrow) ? LOCKSTEP_F32 : LOCKSTEP_F64);
    assert_shard_holds(&data->shard, truth);
    lockstep_data_free(data);
    pool_free(&pool);
  }
}

static void every_half_float(void **) {
  for (uint32_t bits = 0; bits < 1 << 16; bits++) {
    int exponent = (int)(bits >> 10 & 31);
    double truth = exponent ? ldexp(1024 + (bits & 1023), exponent - 25) : ldexp(bits & 1023, -24);
    double value = 0;
    elements_convert(&(uint16_t){(uint16_t)bits}, ELEMENT_F16, 1, &value, ELEMENT_F64, 1);
    assert_int_equal(elements_finite(&value, ELEMENT_F64, 1), exponent != 31);
    if (exponent != 31) assert_close(value, bits >> 15 ? -truth : truth, 0);
  }
}

static void wide_integers_are_rounded_only_on_request(void **) {
  struct truth truth = {2, 1, (double[]){16777217, 3}, (double[]){0, 1}, nullptr};
  hid_t file = fixture_create("wide.h5");
  put_numbers(file, "X", truth.values, (struct storage){H5T_STD_I32LE, .dims = {2, 1}});
  put_numbers(file, "y", truth.labels, (struct storage){.dims = {2}});
  H5Fclose(file);
  assert_file_holds("wide.h5", PLAIN, nullptr, truth);
  truth.values[0] = 16777216;
  assert_file_holds("wide.h5", (lockstep_options){.precision = LOCKSTEP_F32}, nullptr, truth);
}

static void large_files_in_every_form(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 1, 2100, 331, 0.8);
  for (enum matrix_form form = 0; form < FORM_COUNT; form += 2) {
    truth_write("large.h5", truth, form);
    assert_file_holds("large.h5", PLAIN, nullptr, truth);
  }
  pool_free(&pool);
}

static void lzf_chunks(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 2, 20, 10, 0.3);
  hsize_t dims[] = {20, 10};
  H5Zunregister(32000); /* Lockstep's filter cannot write */
  hid_t file = fixture_create("lzf.h5");
  hid_t space = H5Screate_simple(2, dims, nullptr);
  hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_chunk(creation, 2, (hsize_t[]){10, 10});
  H5Pset_filter(creation, 32000, H5Z_FLAG_OPTIONAL, 0, nullptr);
  hid_t dataset = H5Dcreate2(file, "X", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, creation, H5P_DEFAULT);
  char packed[800];
  size_t size = lzf_compress(truth.values, sizeof packed, packed, sizeof packed);
  assert_true(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, (hsize_t[]){0, 0}, size, packed) >= 0);
  /* A chunk that would not shrink is stored as it is, and marked so. */
  assert_true(
      H5Dwrite_chunk(dataset, H5P_DEFAULT, 1, (hsize_t[]){10, 0}, sizeof packed, truth.values + 100) >= 0);
  H5Dclose(dataset);
  H5Pclose(creation);
  H5Sclose(space);
  put_numbers(file, "y", truth.labels, (struct storage){.dims = {20}});
  H5Fclose(file);
  assert_file_holds("lzf.h5", PLAIN, nullptr, truth);
  pool_free(&pool);
}

static void labels_in_any_shape(void **) {
  struct truth truth = {4, 1, (double[]){1, 2, 3, 4}, (double[]){2, 0, 1, 0}, nullptr};
  hid_t file = fixture_create("labels.h5");
  put_numbers(file, "X", truth.values, (struct storage){.dims = {4}});
  put_numbers(file, "column", (double[]){50, 10, 20, 10}, (struct storage){.dims = {4, 1}});
  put_numbers(file, "row", (double[]){1, -1, 0, -1}, (struct storage){.dims = {1, 4}});
  put_numbers(file, "hot", (double[]){0, 0, 1, 1, 0, 0, 0, 1, 0, 1, 0, 0},
              (struct storage){H5T_STD_U8LE, .dims = {4, 3}});
  put_words(file, "text", (const char *[]){"zèbre", "ant", "cat", "ant"}, 4, 0);
  put_words(file, "padded", (const char *[]){"zebra", "ant", "cat", "ant"}, 4, 5);
  put_numbers(file, "obs/kind/codes", (double[]){0, 3, 1, 3}, (struct storage){H5T_STD_I8LE, .dims = {4}});
  put_words(file, "obs/kind/categories", (const char *[]){"z", "m", "unused", "a"}, 4, 0);
  put_numbers(file, "obs/old", (double[]){0, 2, 1, 2}, (struct storage){H5T_STD_I8LE, .dims = {4}});
  put_text_attribute(file, "obs/old", "categories", "a reference");
  put_numbers(file, "obs/__categories/old", (double[]){10, 9, 8}, (struct storage){.dims = {3}});
  put_numbers(file, "obs/nullable/values", truth.labels, (struct storage){.dims = {4}});
  put_numbers(file, "obs/nullable/mask", (double[]){0, 0, 0, 0}, (struct storage){H5T_STD_I8LE, .dims = {4}});
  H5Fclose(file);
  const char *names[] = {"column", "/row",     "obs/nullable", "hot",    "text",
                         "padded", "obs/kind", "kind",         "obs/old"};
  for (int i = 0; i < COUNT_OF(names); i++) {
    /* Only plain numbers leave the loss open. */
    lockstep_data *data = open_alone(
        "labels.h5", (lockstep_options){.y = names[i], .loss = i < 3 ? LOCKSTEP_SOFTMAX : 0}, nullptr);
    assert_int_equal(data->shard.schema.loss, LOCKSTEP_SOFTMAX);
    assert_int_equal(data->shard.schema.class_count, 3);
    if (i == 5) assert_string_equal(data->shard.schema.class_names[2], "zebra");
    assert_shard_holds(&data->shard, truth);
    lockstep_data_free(data);
  }
}

static void booleans(void **) {
  hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
  H5Tenum_insert(type, "FALSE", &(int8_t){});
  H5Tenum_insert(type, "TRUE", &(int8_t){1});
  hid_t file = fixture_create("booleans.h5");
  const char *names[] = {"X", "y"};
  for (int i = 0; i < 2; i++) {
    put_numbers(file, names[i], nullptr, (struct storage){type, {3}, {(hsize_t)i}, .checksum = true});
    hid_t dataset = H5Dopen2(file, names[i], H5P_DEFAULT);
    H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, (int8_t[]){1, 0, 1});
    H5Dclose(dataset);
  }
  H5Fclose(file);
  H5Tclose(type);
  assert_file_holds("booleans.h5", PLAIN, nullptr,
                    (struct truth){3, 1, (double[]){1, 0, 1}, (double[]){1, 0, 1}, nullptr});
}

static void matlab_is_turned_back(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 3, 9000, 35, 0.5);
  double *turned = pool_array(&pool, double, truth.rows *truth.columns, &(lockstep_error){});
  for (int64_t i = 0; i < truth.rows * 35; i++) turned[i % 35 * truth.rows + i / 35] = truth.values[i];
  hid_t creation = H5Pcreate(H5P_FILE_CREATE);
  H5Pset_userblock(creation, 512);
  hid_t file = H5Fcreate("data.mat", H5F_ACC_TRUNC, creation, H5P_DEFAULT);
  H5Pclose(creation);
  put_numbers(file, "X", turned, (struct storage){.dims = {35, 9000}});
  put_numbers(file, "Z", turned, (struct storage){.dims = {5, 7, 9000}, {2, 3, 1000}, .gzip = true});
  put_numbers(file, "y", truth.labels, (struct storage){.dims = {1, 9000}});
  const char *names[] = {"X", "Z", "y"};
  for (int i = 0; i < 3; i++) put_text_attribute(file, names[i], "MATLAB_class", "double");
  put_sparse(file, "S", truth, AS_CSC, 0);
  H5Lmove(file, "S/indptr", file, "S/jc", H5P_DEFAULT, H5P_DEFAULT);
  H5Lmove(file, "S/indices", file, "S/ir", H5P_DEFAULT, H5P_DEFAULT);
  put_number_attribute(file, "S", "MATLAB_sparse", &(double){9000}, 1);
  H5Fclose(file);
  names[2] = "S";
  for (int i = 0; i < 3; i++)
    assert_file_holds("data.mat", (lockstep_options){.x = names[i]}, nullptr, truth);
  pool_free(&pool);
}

static void repeated_sparse_entries_add_up(void **) {
  hid_t file = fixture_create("repeats.h5");
  put_numbers(file, "X/data", (double[]){1, 2, 3, 4, 5, 6, 7}, (struct storage){H5T_STD_U8LE, .dims = {7}});
  put_numbers(file, "X/indices", (double[]){2, 0, 1, 2, 1, 1, 0},
              (struct storage){H5T_STD_U64LE, .dims = {7}});
  put_numbers(file, "X/indptr", (double[]){0, 2, 5, 7}, (struct storage){H5T_STD_I32LE, .dims = {4}});
  put_numbers(file, "X/shape", (double[]){3, 3}, (struct storage){H5T_STD_I32LE, .dims = {2}});
  put_numbers(file, "y", (double[]){0, 1, 0}, (struct storage){.dims = {3}});
  H5Fclose(file);
  assert_file_holds("repeats.h5", PLAIN, nullptr,
                    (struct truth){3, 3, .values = (double[]){2, 0, 1, 0, 8, 4, 7, 6, 0}});
}

static void tables_of_columns(void **) {
  hid_t file = fixture_create("table.h5");
  put_numbers(file, "age", (double[]){30, 40, 50}, (struct storage){H5T_STD_I16LE, .dims = {3}});
  put_numbers(file, "obs/height", (double[]){1.1, 1.2, 1.3},
              (struct storage){.dims = {3}, {2}, .gzip = true});
  put_numbers(file, "claims", (double[]){0, 3, 1}, (struct storage){.dims = {3}});
  put_numbers(file, "years", (double[]){1, 0.5, 2}, (struct storage){.dims = {3}});
  H5Fclose(file);
  struct truth truth = {3, 2, (double[]){1.1, 30, 1.2, 40, 1.3, 50}, (double[]){0, 3, 1}, nullptr};
  lockstep_data *data = open_alone(
      "table.h5", (lockstep_options){.x = "height,age", .y = "claims", .exposure = "years"}, nullptr);
  assert_shard_holds(&data->shard, truth);
  assert_int_equal(data->shard.schema.loss, LOCKSTEP_POISSON);
  assert_string_equal(data->shard.schema.names[0], "height");
  /* The model remembers every choice, and columns go by name. */
  for (int reordered = 0; reordered < 2; reordered++) {
    lockstep_data *again = open_alone("table.h5", (lockstep_options){.x = reordered ? "age,height" : nullptr},
                                      &data->shard.schema);
    assert_shard_holds(&again->shard, truth);
    assert_close(again->shard.resident.offsets[1], log(0.5), 1e-15);
    lockstep_data_free(again);
  }
  assert_refused("table.h5", (lockstep_options){.x = "age,years"}, &data->shard.schema,
                 "no column \"height\"");
  truth_write("bare.h5", truth, FORM_DENSE);
  assert_refused("bare.h5", (lockstep_options){.x = "X"}, &data->shard.schema, "fitted with an offset");
  lockstep_data_free(data);
}

/* The same table as text and as datasets, with a gap in each kind of column. */
static void tables_are_encoded_as_text_is(void **) {
  const char text[] =
      "age,town,size,y\n30,Gent,big,1\n,Luik,small,0\n50,Gent,,0\n10,Aalst,big,1\n30,Luik,big,0\n";
  file_fill("table.csv", text, sizeof text - 1);
  hid_t file = fixture_create("table.h5");
  put_numbers(file, "age", (double[]){30, NAN, 50, 10, 30}, (struct storage){.dims = {5}});
  put_words(file, "town", (const char *[]){"Gent", "Luik", "Gent", "Aalst", "Luik"}, 5, 0);
  put_numbers(file, "obs/size/codes", (double[]){1, 0, -1, 1, 1},
              (struct storage){H5T_STD_I8LE, .dims = {5}});
  put_words(file, "obs/size/categories", (const char *[]){"small", "big"}, 2, 0);
  put_numbers(file, "y", (double[]){1, 0, 0, 1, 0}, (struct storage){.dims = {5}});
  H5Fclose(file);
  lockstep_options options = {.x = "age,town,size"};
  assert_refused("table.h5", options, nullptr, "1, column \"age\": the value is missing");
  for (options.missing = LOCKSTEP_MISSING_DROP; options.missing <= LOCKSTEP_MISSING_ZERO; options.missing++) {
    lockstep_data *data[3] = {open_alone("table.csv", options, nullptr),
                              open_alone("table.h5", options, nullptr)};
    data[2] = open_alone("table.h5", PLAIN, &data[1]->shard.schema);
    assert_int_equal(data[1]->shard.total_rows, options.missing == LOCKSTEP_MISSING_DROP ? 3 : 5);
    uint64_t fingerprints[3];
    for (int i = 0; i < 3; i++) {
      assert_true(shard_fingerprint(&data[i]->shard, &data[i]->comm, &fingerprints[i], &(lockstep_error){}));
      assert_int_equal(fingerprints[i], fingerprints[0]);
      lockstep_data_free(data[i]);
    }
  }
}

static void links_lead_to_other_files(void **) {
  struct pool pool = {};
  struct truth truth = truth_draw(&pool, 4, 10, 3, 1);
  assert_int_equal(mkdir("folder", S_IRWXU), 0);
  truth_write("folder/real.h5", truth, FORM_DENSE);
  hid_t file = fixture_create("folder/links.h5");
  H5Lcreate_external("real.h5", "X", file, "X", H5P_DEFAULT, H5P_DEFAULT);
  H5Lcreate_external("real.h5", "/", file, "other", H5P_DEFAULT, H5P_DEFAULT);
  H5Lcreate_soft("/other/y", file, "y", H5P_DEFAULT, H5P_DEFAULT);
  H5Fclose(file);
  assert_file_holds("folder/links.h5", PLAIN, nullptr, truth);
  assert_int_equal(remove("folder/real.h5"), 0);
  assert_refused("folder/links.h5", PLAIN, nullptr,
                 "X is an external link to X in real.h5, which is missing");
  assert_refused("folder/links.h5", (lockstep_options){.x = "other/X"}, nullptr, "external link");
  pool_free(&pool);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(any_type_shape_and_storage),
                                     cmocka_unit_test(every_half_float),
                                     cmocka_unit_test(wide_integers_are_rounded_only_on_request),
                                     cmocka_unit_test(large_files_in_every_form),
                                     cmocka_unit_test(lzf_chunks),
                                     cmocka_unit_test(labels_in_any_shape),
                                     cmocka_unit_test(booleans),
                                     cmocka_unit_test(matlab_is_turned_back),
                                     cmocka_unit_test(repeated_sparse_entries_add_up),
                                     cmocka_unit_test(tables_of_columns),
                                     cmocka_unit_test(tables_are_encoded_as_text_is),
                                     cmocka_unit_test(links_lead_to_other_files)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
