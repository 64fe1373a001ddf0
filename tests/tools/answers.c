/* answers FILE.json: a line "FILE ROWS COLUMNS OPTIMUM OPTIONS..." for each fit.
 * answers FILE.json NAME: the published coefficients of that name, one a line, with the intercept first. */
#include <jansson.h>
#include <stdio.h>

static void print_fits(const json_t *fits) {
  for (size_t index = 0; index < json_array_size(fits); index++) {
    const json_t *fit = json_array_get(fits, index);
    printf("%s %.0f %.0f %.17g %s\n", json_string_value(json_object_get(fit, "file")),
           json_number_value(json_object_get(fit, "rows")),
           json_number_value(json_object_get(fit, "columns")),
           json_number_value(json_object_get(fit, "optimum")),
           json_string_value(json_object_get(fit, "options")));
  }
}

/* Either a list that ends with the intercept, or NIST's B0, B1, ... as text. */
static void print_coefficients(json_t *coefficients) {
  size_t count = json_array_size(coefficients);
  for (size_t index = 0; index < count; index++)
    printf("%.17g\n", json_number_value(json_array_get(coefficients, (index + count - 1) % count)));
  for (void *member = json_object_iter(coefficients); member;
       member = json_object_iter_next(coefficients, member))
    puts(json_string_value(json_object_iter_value(member)));
}

/* For softmax, each class but the first in turn, less the first. */
static void print_published(const json_t *fit) {
  const json_t *classes = json_object_get(fit, "coef_classes_1_to_6_minus_class_0");
  for (size_t k = 0; k < json_array_size(classes); k++) print_coefficients(json_array_get(classes, k));
  print_coefficients(json_object_get(fit, "coef"));
}

int main(int count, char **words) {
  json_t *answers = count > 1 ? json_load_file(words[1], 0, nullptr) : nullptr;
  if (!answers) return 1;
  if (count == 2)
    print_fits(json_object_get(answers, "fits"));
  else
    print_published(json_object_get(json_object_get(answers, "published"), words[2]));
  json_decref(answers);
  return 0;
}
