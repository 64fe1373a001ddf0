#include "base/touched.h"

#include <string.h>

PORTABLE void deal_entries(const struct touched *touched, struct column_list *unsorted,
                           struct column_list *list, int32_t *places, int64_t entry_bytes) {
  struct touched whole = *touched;
  whole.buckets = 1;
  const int32_t *columns = listed_columns(&whole, unsorted);
  const char *values = listed_values(&whole, unsorted);
  int32_t *sorted_columns = listed_columns(touched, list);
  char *sorted_values = listed_values(touched, list);
  for (int32_t entry = 0, count = list->count, buckets = touched->buckets; entry < count; entry++) {
    int32_t place = places[bucket_of(columns[entry], buckets)]++;
    sorted_columns[place] = columns[entry];
    memcpy(sorted_values + place * entry_bytes, values + entry * entry_bytes, (size_t)entry_bytes);
  }
}

void list_sort(const struct touched *touched, struct column_list *unsorted, struct column_list *list) {
  const int32_t *columns = listed_columns(&(struct touched){.buckets = 1}, unsorted);
  int32_t places[MOST_BUCKETS] = {};
  for (int32_t entry = 0; entry < unsorted->count; entry++)
    places[bucket_of(columns[entry], touched->buckets)]++;
  list->next = nullptr;
  list->count = unsorted->count;
  list->starts[0] = 0;
  for (int32_t bucket = 0; bucket < touched->buckets; bucket++) {
    list->starts[bucket + 1] = list->starts[bucket] + places[bucket];
    places[bucket] = list->starts[bucket];
  }
  int64_t entry_bytes = touched->outputs * (int64_t)precision_bytes(touched->precision);
  if (entry_bytes == sizeof(float))
    deal_entries(touched, unsorted, list, places, sizeof(float));
  else if (entry_bytes == sizeof(double))
    deal_entries(touched, unsorted, list, places, sizeof(double));
  else
    deal_entries(touched, unsorted, list, places, entry_bytes);
}
