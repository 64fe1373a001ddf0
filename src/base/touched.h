/* The gradient of a sparse batch, as lists of the columns that it touches. */
#ifndef BASE_TOUCHED_H
#define BASE_TOUCHED_H

#include "base/numbers.h"
#include "base/rows.h"

constexpr int MOST_BUCKETS = 64;
constexpr int MOST_COPIES = 3;

/* One thread's entries, in one piece of memory that can be sent as it is. After the starts come the
 * columns[count], the sums of any common columns, and then the values[count][outputs]. */
struct column_list {
  struct column_list *next;
  int32_t count;
  int32_t starts[]; /* [buckets + 1] */
};

/* Columns that most lists would name. They have the first slots of every list instead, on every rank, and
 * their coefficients lie together in that order, so that they cost no scattered access. Only for one output.
 */
struct common_columns {
  int32_t count;          /* even; 0 for none */
  int32_t mask;           /* one less than a power of two, and at least `count` */
  const int32_t *columns; /* [count], by slot */
  /* table[column & mask] ^ column is a common column's slot, and for any other is at least `count`. */
  const int32_t *table;
};

/* The coefficients as one thread holds them. Those of common columns are out of date in `all`. */
struct coefficient_copy {
  double *all, *common;
};

/* A column may have several entries, in one list or in many, and its gradient is their sum. Each list is
 * sorted into buckets of columns, so that threads can take a step on different buckets side by side. */
struct touched {
  int32_t outputs;
  int32_t buckets;              /* a power of two up to MOST_BUCKETS, the same on every rank */
  lockstep_precision precision; /* of the values */
  struct column_list *lists;    /* borrowed from the device or the exchange, until the next request */
  double *intercepts;           /* [outputs] */
  struct common_columns common;
  /* Thread t reads copy t, or else the first. With none, it reads the request's parameters. */
  struct coefficient_copy copies[MOST_COPIES];
  int copy_count;
};

/* A page of coefficients is in one bucket. */
PORTABLE int32_t bucket_of(int32_t column, int32_t buckets) { return column >> 9 & (buckets - 1); }

static inline int32_t *listed_columns(const struct touched *touched, struct column_list *list) {
  return list->starts + touched->buckets + 1;
}

static inline int64_t common_bytes(const struct touched *touched) {
  return touched->common.count * (int64_t)precision_bytes(touched->precision);
}

/* Of all that comes before the values. */
static inline int64_t list_index_bytes(const struct touched *touched, int64_t count) {
  return round_up((int64_t)sizeof(struct column_list) + 4 * (touched->buckets + 1 + count), sizeof(double)) +
         common_bytes(touched);
}

static inline void *listed_values(const struct touched *touched, struct column_list *list) {
  return (char *)list + list_index_bytes(touched, list->count);
}

static inline void *listed_common_sums(const struct touched *touched, struct column_list *list) {
  return (char *)listed_values(touched, list) - common_bytes(touched);
}

static inline int64_t list_bytes(const struct touched *touched, int64_t count) {
  int64_t values = count * touched->outputs * (int64_t)precision_bytes(touched->precision);
  return list_index_bytes(touched, count) + round_up(values, sizeof(double));
}

/* Fills a list from one of the same entries in a single bucket. */
void list_sort(const struct touched *touched, struct column_list *unsorted, struct column_list *list);

#endif
