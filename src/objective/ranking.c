#include "objective/ranking.h"

#include "base/parallel.h"

#include <math.h>
#include <string.h>

/* Keys are ordered as their scores are, except that the lowest bit is the class. */
struct ranked {
  uint64_t key;
  double weight;
};

bool ranking_create(struct ranking *ranking, int64_t limit, int threads, struct pool *pool,
                    lockstep_error *error) {
  limit = greatest(limit, 2);
  *ranking = (struct ranking){.entries = pool_array(pool, struct ranked, RANKING_ENTRIES * limit, error),
                              .spare = pool_array(pool, struct ranked, RANKING_ENTRIES * limit, error),
                              .limit = limit,
                              .lost_bits = 1,
                              .threads = threads};
  return !failed(error);
}

static void insertion_sort(struct ranked *entries, int64_t count) {
  for (int64_t index = 1; index < count; index++) {
    struct ranked entry = entries[index];
    int64_t place = index;
    for (; place > 0 && entries[place - 1].key > entry.key; place--) entries[place] = entries[place - 1];
    entries[place] = entry;
  }
}

/* A stable radix sort from the highest bits in which the keys differ, so that all but the first pass or two
 * stay in cache. */
// NOLINTNEXTLINE(misc-no-recursion): each level takes at least 5 of the 64 bits
static void sort(struct ranked *entries, struct ranked *spare, int64_t count, int threads) {
  constexpr int FEW = 32;
  constexpr int MOST_BITS = 11;
  uint64_t low = UINT64_MAX;
  uint64_t high = 0;
  for (int64_t index = 0; index < count; index++) {
    low = entries[index].key < low ? entries[index].key : low;
    high = entries[index].key > high ? entries[index].key : high;
  }
  if (low >= high) return;
  int bits = (int)least(64 - __builtin_clzll((uint64_t)count), MOST_BITS);
  int shift = (int)greatest(64 - __builtin_clzll(high - low) - bits, 0);
  int32_t ends[(1 << MOST_BITS) + 2];
  memset(ends, 0, (((size_t)1 << bits) + 2) * sizeof *ends);
  for (int64_t index = 0; index < count; index++) ends[((entries[index].key - low) >> shift) + 2]++;
  for (int digit = 1; digit <= 1 << bits; digit++) ends[digit + 1] += ends[digit];
  for (int64_t index = 0; index < count; index++)
    spare[ends[((entries[index].key - low) >> shift) + 1]++] = entries[index];
  if (threads > 1) {
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (int digit = 0; digit < 1 << bits; digit++) {
      memcpy(entries + ends[digit], spare + ends[digit],
             (size_t)(ends[digit + 1] - ends[digit]) * sizeof *entries);
      sort(entries + ends[digit], spare + ends[digit], ends[digit + 1] - ends[digit], 1);
    }
    return;
  }
  memcpy(entries, spare, (size_t)count * sizeof *entries);
  int64_t unsorted = 0;
  for (int digit = 0; digit < 1 << bits; digit++) {
    if (ends[digit + 1] - ends[digit] <= FEW) continue;
    insertion_sort(entries + unsorted, ends[digit] - unsorted);
    sort(entries + ends[digit], spare + ends[digit], ends[digit + 1] - ends[digit], 1);
    unsorted = ends[digit + 1];
  }
  insertion_sort(entries + unsorted, count - unsorted);
}

/* Two sorted neighbours become one score once the highest bit in which they differ is lost. */
static void lose_bits(struct ranking *ranking) {
  int64_t parted_at[64] = {};
  for (int64_t index = 1; index < ranking->count; index++)
    parted_at[63 - __builtin_clzll((ranking->entries[index].key ^ ranking->entries[index - 1].key) | 1)]++;
  int64_t scores = 1;
  for (int bit = ranking->lost_bits; bit < 64; bit++) scores += parted_at[bit];
  while (scores > ranking->limit) scores -= parted_at[ranking->lost_bits++];
}

static void order(struct ranking *ranking) {
  sort(ranking->entries, ranking->spare, ranking->count, threads_for(ranking->threads, ranking->count));
  if (ranking->count > ranking->limit) lose_bits(ranking);
}

/* Adds up the negatives and the positives that tie with a sorted entry. Returns where they end. */
static inline int64_t weigh_ties(const struct ranking *ranking, int64_t index, double *negative,
                                 double *positive) {
  const struct ranked *entries = ranking->entries;
  uint64_t score = entries[index].key >> ranking->lost_bits;
  *negative = *positive = 0;
  do {
    double share = entries[index].weight * (double)(int64_t)(entries[index].key & 1);
    *positive += share;
    *negative += entries[index].weight - share;
    index++;
  } while (index < ranking->count && entries[index].key >> ranking->lost_bits == score);
  return index;
}

/* Leaves at most `limit` scores, each with at most one entry for each class. */
static void compact(struct ranking *ranking) {
  order(ranking);
  int64_t kept = 0;
  for (int64_t index = 0; index < ranking->count;) {
    uint64_t key = ranking->entries[index].key >> ranking->lost_bits << ranking->lost_bits;
    double weights[2];
    index = weigh_ties(ranking, index, &weights[0], &weights[1]);
    for (uint64_t class = 0; class < 2; ++class)
      if (weights[class] > 0) ranking->entries[kept++] = (struct ranked){key | class, weights[class]};
  }
  ranking->count = kept;
}

static uint64_t key_of(double score, double label, int lost_bits) {
  uint64_t bits = 0;
  score += 0.0; /* -0 is 0 */
  memcpy(&bits, &score, sizeof bits);
  bits ^= -(bits >> 63) | (uint64_t)1 << 63;
  return bits >> lost_bits << lost_bits | (label > 0);
}

static struct ranked *home_of(const struct ranking *ranking, uint64_t key) {
  return &ranking->spare[(key >> ranking->lost_bits << 1 | (key & 1)) * 0x9E3779B97F4A7C15 >>
                         (64 - ranking->table_bits)];
}

/* A free slot has no weight. */
static inline void tabulate(struct ranking *ranking, struct ranked entry) {
  struct ranked *slot = home_of(ranking, entry.key);
  while (slot->key != entry.key && slot->weight > 0)
    if (++slot == ranking->spare + ((int64_t)1 << ranking->table_bits)) slot = ranking->spare;
  ranking->tabled += slot->weight == 0;
  *slot = (struct ranked){entry.key, slot->weight + entry.weight};
}

static void close_table(struct ranking *ranking) {
  for (int64_t slot = 0; ranking->table_bits && slot < (int64_t)1 << ranking->table_bits; slot++) {
    ranking->entries[ranking->count] = ranking->spare[slot];
    ranking->count += ranking->spare[slot].weight > 0;
  }
  ranking->table_bits = 0;
}

static bool is_full(const struct ranking *ranking) {
  return ranking->table_bits ? 4 * ranking->tabled >= (int64_t)3 << ranking->table_bits
                             : ranking->count == 2 * ranking->limit;
}

static void make_room(struct ranking *ranking) {
  close_table(ranking);
  compact(ranking);
  ranking->table_bits = 63 - __builtin_clzll((uint64_t)(RANKING_ENTRIES * ranking->limit));
  memset(ranking->spare, 0, sizeof(struct ranked) << ranking->table_bits);
  ranking->tabled = 0;
  for (int64_t index = 0; index < ranking->count; index++) tabulate(ranking, ranking->entries[index]);
  ranking->count = 0;
}

void ranking_add(struct ranking *ranking, const double *scores, const double *labels, const double *weights,
                 int64_t count) {
  constexpr int AHEAD = 16;
  for (int64_t row = 0; row < count; row++) {
    if (weights && weights[row] == 0) continue;
    if (is_full(ranking)) make_room(ranking);
    struct ranked entry = {key_of(scores[row], labels[row], ranking->lost_bits), weights ? weights[row] : 1};
    if (!ranking->table_bits) {
      ranking->entries[ranking->count++] = entry;
      continue;
    }
    if (row + AHEAD < count)
      __builtin_prefetch(
          home_of(ranking, key_of(scores[row + AHEAD], labels[row + AHEAD], ranking->lost_bits)));
    tabulate(ranking, entry);
  }
}

static void send_entries(const struct ranking *ranking, struct comm *comm, int to) {
  int64_t header[] = {ranking->count, ranking->lost_bits};
  comm_send(comm, to, header, sizeof header);
  for (int64_t sent = 0; sent < ranking->count; sent += ranking->limit)
    comm_send(comm, to, ranking->entries + sent,
              least(ranking->limit, ranking->count - sent) * (int64_t)sizeof(struct ranked));
}

static void receive_entries(struct ranking *ranking, struct comm *comm, int from) {
  int64_t header[2];
  comm_receive(comm, from, header, sizeof header);
  ranking->lost_bits = (int)greatest(ranking->lost_bits, header[1]);
  for (int64_t left = header[0]; left > 0; left -= ranking->limit) {
    int64_t count = least(ranking->limit, left);
    if (ranking->count + count > RANKING_ENTRIES * ranking->limit) compact(ranking);
    comm_receive(comm, from, ranking->entries + ranking->count, count * (int64_t)sizeof(struct ranked));
    ranking->count += count;
  }
}

static double area_of(struct ranking *ranking) {
  order(ranking);
  double negatives = 0;
  double positives = 0;
  double area = 0;
  for (int64_t index = 0; index < ranking->count;) {
    double negative = 0;
    double positive = 0;
    index = weigh_ties(ranking, index, &negative, &positive);
    area += positive * (negatives + negative / 2);
    negatives += negative;
    positives += positive;
  }
  return negatives > 0 && positives > 0 ? area / negatives / positives : NAN;
}

double ranking_area(struct ranking *ranking, struct comm *comm) {
  close_table(ranking);
  /* Up a binary tree: a rank takes in those that differ from it below its lowest set bit, and passes them on.
   */
  for (int distance = 1; distance < comm->size && comm->rank % distance == 0; distance *= 2)
    if (comm->rank & distance)
      send_entries(ranking, comm, comm->rank - distance);
    else if (comm->rank + distance < comm->size)
      receive_entries(ranking, comm, comm->rank + distance);
  double area = comm->rank == 0 ? area_of(ranking) : 0;
  comm_broadcast(comm, 0, &area, sizeof area);
  return area;
}
