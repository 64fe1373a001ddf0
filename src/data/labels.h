/* From the labels as they are given to one loss and one list of classes for all ranks. Each rank counts its
 * labels, all ranks settle the schema, and then any row can be encoded. */
#ifndef DATA_LABELS_H
#define DATA_LABELS_H

#include "data/open.h"
#include "io/lexicon.h"

constexpr int CLASS_LIMIT = 100000;

/* The rows that have one label. */
struct label_entry {
  double label, weight, least_weight;
  int32_t class; /* once settled; negative if it is none of the schema's */
  bool used;
};

struct labels {
  /* The caller sets these, and zeroes the rest. */
  const char *name; /* of the data, for messages */
  enum data_purpose purpose;
  bool may_be_missing; /* rows without a label get weight 0 */
  bool text;           /* labels are given as numbers in `words` */
  bool categorical;    /* the file says that they are classes */
  struct lexicon words;

  struct pool pool;
  struct label_entry *entries; /* a hash table of the distinct labels, while they could be classes */
  int64_t slot_count, distinct;
  bool too_many, fractional;
  struct label_entry all, missing;
  double *class_factors; /* [class_count] with balanced classes */
  bool reweighted;       /* once settled: encoding changes some weights */
};

/* Local. Counts checked labels, in which NaN is a missing one. Labels or weights may be null. */
bool labels_count(struct labels *labels, lockstep_loss loss, const row_block *rows, lockstep_error *error);

/* Collective. Completes shard->schema, which has the loss if it is known and the classes if a model's apply,
 * and sets the shard's totals of weight and its `weighted` flag. */
bool labels_settle(struct labels *labels, struct comm *comm, const lockstep_options *options,
                   struct shard *shard, lockstep_error *error);

/* Local, in place. `weights` holds the given ones, or ones, if the shard is weighted, and is null if not. */
void labels_encode(const struct labels *labels, const struct schema *schema, int64_t count, double *values,
                   double *weights, int threads);

void labels_free(struct labels *labels);

#endif
