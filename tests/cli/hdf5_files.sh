#!/usr/bin/env bash
# Public HDF5 files from other programs reach their known optima, or are refused by name.
source "$SOURCE/tests/support/cli.sh"
need_shared
data=$SHARED/data

# fits RANKS FILE OPTIONS...: the optimum is the last of the options.
fits() {
  expect 0 on_ranks "$1" train "$data/$2" "${@:3:$#-3}" -o model.h5 --log log --force
  close_to "$(logged log end objective)" "${!#}" 1e-6
}

fits 2 smtp_v73.mat 0.001263544454
fits 1 smtp_v73.mat --memory 2M 0.001263544454
contains err streaming
fits 3 pbmc-small-x-csc.h5ad --y obs/groups 0.5624037416
fits 1 pbmc-small-x-csr.h5ad --y groups 0.5624037416
fits 2 pbmc68k_reduced.h5ad --y obs/bulk_labels 0.013314996

# The model remembers its labels' dataset, and finds none of its genes in another study.
expect 0 on_ranks 2 predict model.h5 "$data/pbmc68k_reduced.h5ad" -o cells.csv
contains out accuracy
contains cells.csv '^"?AAAGCCTGGCTAAC-1'
refused 'overlap' lockstep predict model.h5 "$data/10x_v3.h5"

fits 2 usps.h5 --x train/data --y train/target --loss softmax 0.1086566391

expect 0 lockstep inspect "$data/10x_v3.h5" --json
contains out '"rows": ?1107'
contains out '"columns": ?507'
expect 0 lockstep inspect "$data/anndata_v0.7.8.h5ad" --y obs/obs_cat --json
contains out '"nonzeros": ?239'
expect 0 lockstep inspect "$data/test_catvnoncat.h5" --x test_set_x --y test_set_y --json
contains out '"columns": ?12288'
expect 0 lockstep inspect "$data/matjl_sparse_v73.mat" --x sparse_zeros --json
contains out '"nonzeros": ?0'

refused '--x train/data +\(7291 x 256\)' on_ranks 2 train "$data/usps.h5" -o new.h5
refused '--y obs/bulk_labels' lockstep train "$data/pbmc68k_reduced.h5ad" -o new.h5
refused 'pandas' lockstep train "$data/pandas_nsfg.hdf" -o new.h5
refused 'packed NetCDF' lockstep train "$data/goes_cloud_top_height.nc" --x HT -o new.h5
refused 'NetCDF-3' lockstep train "$data/tiny_netcdf3.nc" -o new.h5
refused 'complex' lockstep train "$data/matjl_sparse_v73.mat" --x sparse_complex -o new.h5
