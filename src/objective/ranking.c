#include "objective/ranking.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

/* Keys are ordered as their scores are, except that the lowest bit is the class. */
struct ranked {
  uint64_t key;
  double weight;
};

bool ranking_create(struct ranking *ranking, int64_t limit, struct pool *pool, lockstep_error *error) {
  limit = greatest(limit, 2);
  *ranking = (struct ranking){.entries = pool_array(pool, struct ranked, 3 * limit, error),
                              .spare = pool_array(pool, struct ranked, 3 * limit, error),
                              .limit = limit,
                              .lost_bits = 1};
  return !failed(error);
}

/* A radix sort on the bits that are left. */
static void sort(struct ranking *ranking) {
  enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };
  for (int shift = ranking->lost_bits; shift < 64; shift += DIGIT_BITS) {
    struct ranked *from = ranking->entries;
    int64_t starts[DIGITS + 1] = {0};
    for (int64_t index = 0; index < ranking->count; index++)
      starts[(from[index].key >> shift) % DIGITS + 1]++;
    for (int digit = 0; digit < DIGITS; digit++) starts[digit + 1] += starts[digit];
    for (int64_t index = 0; index < ranking->count; index++)
      ranking->spare[starts[(from[index].key >> shift) % DIGITS]++] = from[index];
    ranking->entries = ranking->spare;
    ranking->spare = from;
  }
}

/* Two sorted neighbours become one score once the highest bit in which they differ is lost. */
static void lose_bits(struct ranking *ranking) {
  int64_t parted_at[64] = {0};
  for (int64_t index = 1; index < ranking->count; index++)
    parted_at[63 - __builtin_clzll((ranking->entries[index].key ^ ranking->entries[index - 1].key) | 1)]++;
  int64_t scores = 1;
  for (int bit = ranking->lost_bits; bit < 64; bit++) scores += parted_at[bit];
  while (scores > ranking->limit) scores -= parted_at[ranking->lost_bits++];
}

/* Leaves at most `limit` scores, ascending, each with an entry for its negatives and then its positives. */
static void compact(struct ranking *ranking) {
  sort(ranking);
  lose_bits(ranking);
  struct ranked *entries = ranking->entries;
  int64_t kept = 0;
  for (int64_t index = 0; index < ranking->count;) {
    uint64_t score = entries[index].key >> ranking->lost_bits;
    double weights[2] = {0};
    for (; index < ranking->count && entries[index].key >> ranking->lost_bits == score; index++)
      weights[entries[index].key & 1] += entries[index].weight;
    for (uint64_t class = 0; class < 2; class ++)
      if (weights[class] > 0)
        entries[kept++] = (struct ranked){score << ranking->lost_bits | class, weights[class]};
  }
  ranking->count = kept;
}

void ranking_add(struct ranking *ranking, double score, bool positive, double weight) {
  if (ranking->count == 3 * ranking->limit) compact(ranking);
  uint64_t bits = 0;
  score += 0.0; /* -0 is 0 */
  memcpy(&bits, &score, sizeof bits);
  uint64_t key = bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
  ranking->entries[ranking->count++] = (struct ranked){(key & ~(uint64_t)1) | positive, weight};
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
    if (ranking->count + count > 3 * ranking->limit) compact(ranking);
    comm_receive(comm, from, ranking->entries + ranking->count, count * (int64_t)sizeof(struct ranked));
    ranking->count += count;
  }
}

static double area_of(const struct ranking *ranking) {
  double totals[2] = {0};
  double area = 0;
  for (int64_t index = 0; index < ranking->count; index++) {
    const struct ranked *entry = &ranking->entries[index];
    totals[entry->key & 1] += entry->weight;
    if (!(entry->key & 1)) continue;
    double tied = index > 0 && entry[-1].key == entry->key - 1 ? entry[-1].weight : 0;
    area += entry->weight * (totals[0] - tied / 2);
  }
  return totals[0] > 0 && totals[1] > 0 ? area / totals[0] / totals[1] : NAN;
}

double ranking_area(struct ranking *ranking, struct comm *comm) {
  /* Up a binary tree: a rank takes in those that differ from it below its lowest set bit, and passes them on.
   */
  for (int distance = 1; distance < comm->size && comm->rank % distance == 0; distance *= 2)
    if (comm->rank & distance)
      send_entries(ranking, comm, comm->rank - distance);
    else if (comm->rank + distance < comm->size)
      receive_entries(ranking, comm, comm->rank + distance);
  double area = 0;
  if (comm->rank == 0) {
    compact(ranking);
    area = area_of(ranking);
  }
  comm_broadcast(comm, 0, &area, sizeof area);
  return area;
}
