#include "objective/sparse_layer.h"

#include "base/vector.h"

struct sparse_layer sparse_layer_create(struct device *device, int64_t outputs, const double *centre,
                                        int64_t rows, struct pool *pool, lockstep_error *error) {
  return (struct sparse_layer){.device = device,
                               .columns = device->shard->schema.columns,
                               .outputs = outputs,
                               .centre = centre,
                               .margins = pool_take(pool, rows * outputs, sizeof(double), error),
                               .shift = pool_array(pool, double, outputs, error)};
}

void add_centre_product(int64_t columns, int64_t outputs, const double *centre, const double *weights,
                        double factor, double *sums) {
  for (int64_t j = 0; j < columns; j++)
    for (int64_t k = 0; centre[j] != 0 && k < outputs; k++)
      sums[k] += factor * centre[j] * weights[j * outputs + k];
}

void sparse_layer_begin(const struct sparse_layer *self, const double *parameters) {
  if (!self->centre) return;
  vector_zero(self->shift, self->outputs);
  add_centre_product(self->columns, self->outputs, self->centre, parameters, 1, self->shift);
}

void sparse_layer_forwards(const struct sparse_layer *self, struct selection rows,
                           lockstep_precision precision, const double *parameters, lockstep_error *error) {
  struct request request = {.rows = rows,
                            .outputs = (int32_t)self->outputs,
                            .precision = precision,
                            .parameters = parameters,
                            .margins = self->margins};
  device_evaluate(self->device, &request, error);
}

double *sparse_layer_centred(const struct sparse_layer *self, int64_t begin, int64_t count) {
  int64_t outputs = self->outputs;
  double *margins = self->margins + begin * outputs;
  for (int64_t row = 0; self->centre && row < count; row++)
    for (int64_t k = 0; k < outputs; k++) margins[row * outputs + k] -= self->shift[k];
  return margins;
}

void sparse_layer_gradient(const struct sparse_layer *self, struct selection rows,
                           lockstep_precision precision, double *scratch, double *gradient,
                           lockstep_error *error) {
  struct request request = {.rows = rows,
                            .outputs = (int32_t)self->outputs,
                            .precision = precision,
                            .multipliers = self->margins,
                            .gradient = scratch ? scratch : gradient};
  device_evaluate(self->device, &request, error);
  if (scratch)
    vector_mix(self->device->threads, 1, gradient, 1, scratch, (self->columns + 1) * self->outputs, gradient);
}

void sparse_layer_end(const struct sparse_layer *self, double *gradient) {
  int64_t outputs = self->outputs;
  const double *biases = gradient + self->columns * outputs;
  for (int64_t j = 0; self->centre && j < self->columns; j++)
    for (int64_t k = 0; self->centre[j] != 0 && k < outputs; k++)
      gradient[j * outputs + k] -= self->centre[j] * biases[k];
}
