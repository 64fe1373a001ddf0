/* A network's first layer on sparse rows. It is a linear model with many outputs, so the device computes it.
 * The rows cannot be centred without filling them in, so the centre's part is taken from the results instead.
 * Every function is local. */
#ifndef OBJECTIVE_SPARSE_LAYER_H
#define OBJECTIVE_SPARSE_LAYER_H

#include "device/device.h"

struct sparse_layer {
  struct device *device; /* borrowed */
  int64_t columns, outputs;
  const double *centre; /* [columns], borrowed; or null */
  double *margins;      /* [row][outputs] of a piece, which the caller replaces by their derivatives */
  double *shift;        /* [outputs]: what the centre takes from each margin */
};

/* For pieces of up to `rows` rows. The pool owns the arrays. */
struct sparse_layer sparse_layer_create(struct device *device, int64_t outputs, const double *centre,
                                        int64_t rows, struct pool *pool, lockstep_error *error);

/* Before the first piece at these parameters, and after the last piece of a gradient. */
void sparse_layer_begin(const struct sparse_layer *self, const double *parameters);
void sparse_layer_end(const struct sparse_layer *self, double *gradient);

/* Sets the margins of a piece. Threads then each centre some of its rows, and are given the first of them. */
void sparse_layer_forwards(const struct sparse_layer *self, struct selection rows,
                           lockstep_precision precision, const double *parameters, lockstep_error *error);
double *sparse_layer_centred(const struct sparse_layer *self, int64_t begin, int64_t count);

/* Sets the layer's part of the gradient from the piece's derivatives; with `scratch`, adds to it. */
void sparse_layer_gradient(const struct sparse_layer *self, struct selection rows,
                           lockstep_precision precision, double *scratch, double *gradient,
                           lockstep_error *error);

/* sums[k] += factor * the sum over j of centre[j] weights[j][k], for any first layer. */
void add_centre_product(int64_t columns, int64_t outputs, const double *centre, const double *weights,
                        double factor, double *sums);

#endif
