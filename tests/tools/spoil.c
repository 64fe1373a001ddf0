/* Makes data files that no subcommand will write.
 *   spoil empty FILE COLUMNS    a file of no rows
 *   spoil last-value FILE       turns the last value of a dense /X into NaN */
#include <hdf5.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static herr_t make_empty(const char *path, hsize_t columns) {
  hid_t file = H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
  for (int rank = 1; rank <= 2; rank++) {
    hid_t space = H5Screate_simple(rank, (hsize_t[]){0, columns}, nullptr);
    H5Dclose(H5Dcreate2(file, rank == 1 ? "y" : "X", H5T_IEEE_F64LE, space, H5P_DEFAULT, H5P_DEFAULT,
                        H5P_DEFAULT));
    H5Sclose(space);
  }
  return H5Fclose(file);
}

static herr_t spoil_last_value(const char *path) {
  hid_t file = H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT);
  hid_t matrix = H5Dopen2(file, "X", H5P_DEFAULT);
  hid_t space = H5Dget_space(matrix);
  hid_t one = H5Screate(H5S_SCALAR);
  hsize_t shape[2] = {};
  H5Sget_simple_extent_dims(space, shape, nullptr);
  H5Sselect_elements(space, H5S_SELECT_SET, 1, (hsize_t[]){shape[0] - 1, shape[1] - 1});
  herr_t status = H5Dwrite(matrix, H5T_NATIVE_DOUBLE, one, space, H5P_DEFAULT, &(double){NAN});
  H5Sclose(one);
  H5Sclose(space);
  H5Dclose(matrix);
  return status < 0 ? status : H5Fclose(file);
}

int main(int count, char **words) {
  if (count == 4 && strcmp(words[1], "empty") == 0)
    return make_empty(words[2], strtoull(words[3], nullptr, 10)) < 0;
  return count != 3 || spoil_last_value(words[2]) < 0;
}
