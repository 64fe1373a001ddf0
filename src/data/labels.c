#include "data/labels.h"

#include "base/note.h"
#include "base/numbers.h"
#include "data/share.h"
#include "io/element.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static inline struct label_entry *entry_of(const struct labels *labels, double label) {
  uint64_t bits = 0;
  label += 0.0; /* -0 is 0 */
  memcpy(&bits, &label, sizeof bits);
  uint64_t mask = (uint64_t)labels->slot_count - 1;
  uint64_t slot = ((bits ^ bits >> 32) * 0x9e3779b97f4a7c15U) >> __builtin_clzll(mask);
  while (labels->entries[slot].used && labels->entries[slot].label != label) slot = (slot + 1) & mask;
  return &labels->entries[slot];
}

static bool grow(struct labels *labels, lockstep_error *error) {
  const struct label_entry *old = labels->entries;
  int64_t old_count = labels->slot_count;
  labels->slot_count = old ? 4 * old_count : 256;
  labels->entries = pool_array(&labels->pool, struct label_entry, labels->slot_count, error);
  if (!labels->entries) return false;
  for (int64_t slot = 0; old && slot < old_count; slot++)
    if (old[slot].used) *entry_of(labels, old[slot].label) = old[slot];
  return true;
}

static void add_weight(struct label_entry *entry, double weight, double least_weight) {
  if (weight == 0) return;
  if (entry->weight == 0 || least_weight < entry->least_weight) entry->least_weight = least_weight;
  entry->weight += weight;
}

static bool count_label(struct labels *labels, lockstep_loss loss, double label, double weight,
                        double least_weight, lockstep_error *error) {
  if (isnan(label) || weight == 0 || labels->too_many)
    return true; /* a row without weight is as good as absent */
  struct label_entry *entry = entry_of(labels, label);
  add_weight(entry, weight, least_weight);
  if (entry->used) return true;
  entry->used = true;
  entry->label = label + 0.0;
  labels->distinct++;
  labels->fractional |= label != floor(label);
  bool measured = loss == LOCKSTEP_LOSS_AUTO && labels->fractional && !labels->categorical;
  labels->too_many = labels->distinct > (measured ? 2 : CLASS_LIMIT);
  return 2 * labels->distinct <= labels->slot_count || grow(labels, error);
}

/* Tallies rows as far as their labels are whole numbers from -1 on that fit a byte, as most are. */
static int64_t count_small(struct labels *labels, lockstep_loss loss, const row_block *rows,
                           lockstep_error *error) {
  constexpr int WAYS = 4; /* neighbours go to different tallies, so that none waits for the last */
  constexpr int SMALL = 256;
  constexpr double SHIFT = 0x1.8p52 + 1; /* which leaves a whole number + 1 in the low bits of the sum */
  int64_t tallies[SMALL][WAYS] = {};
  int64_t row = 0;
  for (; row < rows->count; row++) {
    double shifted = rows->labels[row] + SHIFT;
    uint64_t bits = 0;
    memcpy(&bits, &shifted, sizeof bits);
    bits -= 0x4338000000000000;
    if (bits >= SMALL || shifted - SHIFT != rows->labels[row]) break;
    tallies[bits][row % WAYS]++;
  }
  for (int small = 0; small < SMALL && !failed(error); small++)
    for (int way = 0; way < WAYS && !failed(error); way++)
      count_label(labels, loss, small - 1, (double)tallies[small][way], 1, error);
  return row;
}

static bool count_classes(struct labels *labels, lockstep_loss loss, const row_block *rows,
                          lockstep_error *error) {
  if (!labels->entries && !grow(labels, error)) return false;
  int64_t row = rows->weights ? 0 : count_small(labels, loss, rows, error);
  for (; row < rows->count && !labels->too_many && !failed(error); row++) {
    double weight = rows->weights ? rows->weights[row] : 1;
    count_label(labels, loss, rows->labels[row], weight, weight, error);
  }
  return !failed(error);
}

bool labels_count(struct labels *labels, lockstep_loss loss, const row_block *rows, lockstep_error *error) {
  if (rows->labels && (loss == LOCKSTEP_LOSS_AUTO || loss_classifies(loss)) &&
      !count_classes(labels, loss, rows, error))
    return false;
  /* Counting may have stopped before a fraction came. */
  if (labels->too_many && rows->labels)
    for (int64_t row = 0; row < rows->count && !labels->fractional; row++)
      labels->fractional = rows->labels[row] > floor(rows->labels[row]);
  if (!rows->weights &&
      (!labels->may_be_missing || !rows->labels || elements_finite(rows->labels, ELEMENT_F64, rows->count))) {
    add_weight(&labels->all, (double)rows->count, 1);
    return true;
  }
  for (int64_t row = 0; row < rows->count; row++) {
    double weight = rows->weights ? rows->weights[row] : 1;
    add_weight(rows->labels && isnan(rows->labels[row]) ? &labels->missing : &labels->all, weight, weight);
  }
  return true;
}

static int compare_values(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int compare_words(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Sorts, drops repeats, and returns how many are left. */
static int32_t make_set(void *items, int64_t count, size_t size, int (*compare)(const void *, const void *)) {
  qsort(items, (size_t)count, size, compare);
  char *bytes = items;
  size_t kept = 0;
  for (size_t i = 0; i < (size_t)count; i++)
    if (kept == 0 || compare(bytes + (kept - 1) * size, bytes + i * size) != 0)
      memmove(bytes + kept++ * size, bytes + i * size, size);
  return (int32_t)kept;
}

static bool gather_classes(struct labels *labels, struct comm *comm, struct schema *schema,
                           lockstep_error *error) {
  double *values = pool_array(&labels->pool, double, labels->distinct, error);
  char **words = pool_array(&labels->pool, char *, labels->distinct, error);
  int32_t count = 0;
  for (int64_t slot = 0; values && words && slot < labels->slot_count; slot++) {
    if (!labels->entries[slot].used) continue;
    values[count] = labels->entries[slot].label;
    if (labels->text) words[count] = labels->words.words[(int32_t)values[count]];
    count++;
  }
  if (labels->text) {
    schema->class_names = share_words(comm, &schema->pool, words, count, &count, error);
    if (!schema->class_names) return false;
    schema->class_count = make_set((void *)schema->class_names, count, sizeof(char *), compare_words);
    return true;
  }
  int64_t bytes = count * (int64_t)sizeof(double);
  schema->class_values = share_bytes(comm, &schema->pool, values, bytes, &bytes, error);
  if (!schema->class_values) return false;
  schema->class_count =
      make_set(schema->class_values, bytes / (int64_t)sizeof(double), sizeof(double), compare_values);
  return true;
}

static lockstep_loss implied_loss(const struct labels *labels, const struct schema *schema) {
  if (!labels->too_many && schema->class_count < 2) return LOCKSTEP_LOSS_AUTO;
  if (!labels->too_many && schema->class_count == 2) return LOCKSTEP_LOGISTIC;
  if (labels->text || labels->categorical) return LOCKSTEP_SOFTMAX;
  return labels->fractional ? LOCKSTEP_SQUARED : LOCKSTEP_LOSS_AUTO;
}

static bool check_classes(const struct labels *labels, const struct schema *schema, lockstep_error *error) {
  const char *name = labels->name;
  int32_t count = schema->class_count;
  if (schema->loss != LOCKSTEP_LOSS_AUTO && !loss_classifies(schema->loss)) return true;
  if (count == 0 && !labels->too_many) return true; /* no row has weight, which is refused later */
  /* Numbers are held as float64, which would merge such classes or change their labels. */
  bool numbered = !labels->text && !labels->too_many && (schema->loss != LOCKSTEP_LOSS_AUTO || count <= 2);
  for (int32_t k = 0; numbered && k < count; k++)
    if (fabs(schema->class_values[k]) >= 0x1p53)
      return refuse(error,
                    "%s: the label %.17g has too many digits to name a class exactly: renumber the classes",
                    name, schema->class_values[k]);
  if (count == 1 && labels->text)
    return refuse(error, "%s has only one class: every label is \"%s\"", name, schema->class_names[0]);
  if (count == 1 && schema->loss == LOCKSTEP_LOSS_AUTO && labels->fractional)
    return refuse(error,
                  "%s: every label is %.15g, so there is nothing to learn. Check --y, or give --loss squared "
                  "to fit the constant",
                  name, schema->class_values[0]);
  if (count == 1)
    return refuse(error, "%s has only one class: every label is %.15g", name, schema->class_values[0]);
  if (schema->loss == LOCKSTEP_LOSS_AUTO)
    return refuse(error,
                  "%s: the labels are %s%d different whole numbers. Say what they are: --loss softmax for "
                  "classes, --loss poisson for counts, or --loss squared for measurements",
                  name, labels->too_many ? "over " : "", labels->too_many ? CLASS_LIMIT : count);
  if (labels->too_many)
    return refuse(error, "%s has more than %d different labels, which is the limit on classes", name,
                  CLASS_LIMIT);
  if (schema->loss != LOCKSTEP_SOFTMAX && count > 2)
    return refuse(error, "%s has %d different labels, and this loss takes two: use --loss softmax", name,
                  count);
  return true;
}

static void forget_classes(struct schema *schema) {
  schema->class_count = 0;
  schema->class_values = nullptr;
  schema->class_names = nullptr;
}

static bool find_classes(struct labels *labels, struct comm *comm, struct schema *schema,
                         lockstep_error *error) {
  if (!labels->too_many && !gather_classes(labels, comm, schema, error)) return false;
  labels->too_many |= schema->class_count > CLASS_LIMIT;
  if (schema->loss == LOCKSTEP_LOSS_AUTO) schema->loss = implied_loss(labels, schema);
  if (labels->too_many || (schema->loss != LOCKSTEP_LOSS_AUTO && !loss_classifies(schema->loss)))
    forget_classes(schema);
  bool lenient = labels->purpose == DATA_AS_IS && !(labels->text && labels->too_many);
  return lenient || check_classes(labels, schema, error);
}

static bool check_kind(const struct labels *labels, const struct schema *schema, lockstep_error *error) {
  if (labels->text && schema->loss != LOCKSTEP_LOSS_AUTO && !loss_classifies(schema->loss))
    return refuse(error, "%s: the labels are text, and this loss needs numbers", labels->name);
  if (labels->purpose != DATA_TO_APPLY || schema->class_count == 0) return true;
  if (labels->text != (schema->class_names != nullptr))
    return refuse(error, "%s: the labels are %s, but the model's classes are %s", labels->name,
                  labels->text ? "text" : "numbers", labels->text ? "numbers" : "text");
  return !labels->too_many || check_classes(labels, schema, error);
}

static int32_t class_of(const struct labels *labels, const struct schema *schema, double label) {
  size_t count = (size_t)schema->class_count;
  if (labels->text) {
    char **found = (char **)bsearch((const void *)&labels->words.words[(int32_t)label],
                                    (const void *)schema->class_names, count, sizeof(char *), compare_words);
    return found ? (int32_t)(found - schema->class_names) : -1;
  }
  const double *found = bsearch(&label, schema->class_values, count, sizeof(double), compare_values);
  return found ? (int32_t)(found - schema->class_values) : -1;
}

/* Class c's weights are multiplied by S / (K S_c), so that each of the K classes weighs S / K. */
static void balance(struct labels *labels, struct shard *shard) {
  int32_t count = shard->schema.class_count;
  for (int32_t class = 0; class < count; ++class) {
    labels->class_factors[class] = shard->total_weight / count / shard->class_totals[class];
    shard->class_totals[class] = shard->total_weight / count;
  }
}

static double least_weight(const struct labels *labels, const struct schema *schema, struct comm *comm) {
  double negated = labels->all.weight > 0 && !schema->class_count ? -labels->all.least_weight : -INFINITY;
  for (int64_t slot = 0; schema->class_count && slot < labels->slot_count; slot++) {
    const struct label_entry *entry = &labels->entries[slot];
    if (!entry->used || entry->class < 0) continue;
    double factor = labels->class_factors ? labels->class_factors[entry->class] : 1;
    negated = fmax(negated, -entry->least_weight * factor);
  }
  comm_max(comm, &negated, 1);
  return -negated;
}

static bool total_weights(struct labels *labels, struct comm *comm, const lockstep_options *options,
                          struct shard *shard, lockstep_error *error) {
  const struct schema *schema = &shard->schema;
  bool balanced = options->class_weight == LOCKSTEP_CLASSES_BALANCED && labels->purpose == DATA_TO_TRAIN;
  if (balanced && !loss_classifies(schema->loss))
    return refuse(error, "--class-weight balanced needs a loss that classifies");
  /* The classes, then labels that are none of them, missing labels, and all that are not missing. */
  double *totals = shard->class_totals = pool_array(&shard->pool, double, schema->class_count + 3, error);
  if (balanced) labels->class_factors = pool_array(&labels->pool, double, schema->class_count, error);
  if (!comm_agree(comm, error)) return false;
  double *others = totals + schema->class_count;
  for (int64_t slot = 0; schema->class_count && slot < labels->slot_count; slot++) {
    struct label_entry *entry = &labels->entries[slot];
    if (!entry->used) continue;
    entry->class = class_of(labels, schema, entry->label);
    *(entry->class < 0 ? others : totals + entry->class) += entry->weight;
  }
  others[1] = labels->missing.weight;
  others[2] = labels->all.weight;
  comm_sum(comm, totals, schema->class_count + 3);
  shard->unseen_weight = others[0];
  shard->total_weight = others[2] - others[0];
  if (balanced) balance(labels, shard);
  shard->least_weight = shard->labelled ? least_weight(labels, schema, comm) : 1;
  labels->reweighted = balanced || (labels->purpose != DATA_AS_IS && others[0] + others[1] > 0);
  shard->weighted |= labels->reweighted;
  if (labels->purpose == DATA_TO_TRAIN && others[1] > others[2])
    return refuse(error, "%s: most rows have no label or lack a value, and --missing drop would lose them",
                  labels->name);
  if (comm->rank == 0 && others[0] > 0)
    note(options, "%s: %.3g%% of the rows have a label that the model was not trained on", labels->name,
         100 * others[0] / (others[1] + others[2]));
  if (comm->rank == 0 && others[1] > 0 && labels->purpose != DATA_AS_IS)
    note(options, "%s: %.3g%% of the rows lack a label or a value, and count for nothing", labels->name,
         100 * others[1] / (others[1] + others[2]));
  return true;
}

bool labels_settle(struct labels *labels, struct comm *comm, const lockstep_options *options,
                   struct shard *shard, lockstep_error *error) {
  struct schema *schema = &shard->schema;
  if (!labels->entries && !failed(error)) (void)grow(labels, error);
  if (!comm_agree(comm, error)) return false;
  double flags[] = {labels->too_many, labels->fractional};
  comm_max(comm, flags, COUNT_OF(flags));
  labels->too_many = flags[0] != 0;
  labels->fractional = flags[1] != 0;
  if (shard->labelled && !check_kind(labels, schema, error)) return false;
  if (shard->labelled && labels->purpose != DATA_TO_APPLY && !find_classes(labels, comm, schema, error))
    return false;
  if (!total_weights(labels, comm, options, shard, error)) return false;
  if (labels->purpose == DATA_TO_TRAIN && !(shard->total_weight > 0))
    return refuse(error, "%s: every row has weight 0", labels->name);
  return isfinite(shard->total_weight) || refuse(error, "%s: the sum of the weights overflows", labels->name);
}

void labels_encode(const struct labels *labels, const struct schema *schema, int64_t count, double *values,
                   double *weights, int threads) {
  bool as_is = labels->purpose == DATA_AS_IS;
  bool classes = schema->class_count > 0 && (labels->text || !as_is);
  if (!values || (!classes && !labels->may_be_missing)) return;
  if (classes && schema->class_count == 2 && !labels->text &&
      !weights) { /* so every label is one of the two */
    double first = schema->class_values[0];
    for (int64_t row = 0; row < count; row++) values[row] = values[row] == first ? 0 : 1;
    return;
  }
#pragma omp parallel for num_threads(threads) if (count > 1 << 12)
  for (int64_t row = 0; row < count; row++) {
    bool known = !isnan(values[row]);
    if (known && classes) {
      const struct label_entry *entry = entry_of(labels, values[row]);
      known = entry->used && entry->class >= 0;
      values[row] = known ? (double)entry->class : NAN;
      if (known && weights && labels->class_factors) weights[row] *= labels->class_factors[entry->class];
    }
    if (known || as_is) continue;
    values[row] = 0;
    if (weights) weights[row] = 0;
  }
}

void labels_free(struct labels *labels) {
  pool_free(&labels->words.pool);
  pool_free(&labels->pool);
}
