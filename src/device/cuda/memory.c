/* Moves the caller's arrays to the GPU and back: around each operation, or once for a whole hold. */
#include "device/cuda/gpu.h"

static void *reserve(const struct card *card, struct mirror *mirror, int64_t bytes, lockstep_error *error) {
  if (failed(error) || (mirror->memory && bytes <= mirror->capacity)) return mirror->memory;
  /* Growing by a quarter at least spares batches of uneven size an allocation each. */
  int64_t capacity = greatest(bytes, least(mirror->capacity + mirror->capacity / 4, 1 << 24));
  card_free(card, mirror->memory);
  mirror->memory = card_allocate(card, capacity, error);
  mirror->capacity = mirror->memory ? capacity : 0;
  return mirror->memory;
}

void *gpu_scratch(struct gpu *gpu, enum use use, int64_t bytes, lockstep_error *error) {
  return reserve(&gpu->card, &gpu->mirrors[use], bytes, error);
}

fixed *gpu_totals(struct gpu *gpu, const struct program *program, int64_t count, lockstep_error *error) {
  int64_t bytes = count * 2 * program->real_bytes;
  fixed *totals = gpu_scratch(gpu, USE_TOTALS, bytes, error);
  card_zero(&gpu->card, totals, bytes, error);
  return totals;
}

/* The array's place in a hold that contains it, or null. */
static void *find_held(struct gpu *gpu, const void *host, int64_t bytes, bool written) {
  for (struct mirror *hold = gpu->holds; hold < gpu->holds + gpu->hold_count; hold++) {
    int64_t offset = (int64_t)((uintptr_t)host - (uintptr_t)hold->host);
    if (offset < 0 || offset + bytes > hold->bytes) continue;
    hold->written |= written;
    return (char *)hold->memory + offset;
  }
  return nullptr;
}

static void *stand_for(const struct card *card, struct mirror *mirror, const void *host, int64_t bytes,
                       enum access access, lockstep_error *error) {
  reserve(card, mirror, bytes, error);
  if (access & READ) card_upload(card, mirror->memory, host, bytes, error);
  mirror->host = host;
  mirror->bytes = bytes;
  mirror->written = access & WRITE;
  return mirror->memory;
}

void *gpu_mirror(struct gpu *gpu, enum use use, const void *host, int64_t bytes, enum access access,
                 lockstep_error *error) {
  if (!host) return nullptr;
  void *held = find_held(gpu, host, bytes, access & WRITE);
  return held ? held : stand_for(&gpu->card, &gpu->mirrors[use], host, bytes, access, error);
}

struct selection gpu_selection(struct gpu *gpu, const struct selection *rows, int32_t begin, int32_t count,
                               lockstep_error *error) {
  if (!rows->list) return (struct selection){nullptr, rows->first + begin, count};
  int64_t bytes = count * (int64_t)sizeof *rows->list;
  return (struct selection){gpu_mirror(gpu, USE_LIST, rows->list + begin, bytes, READ, error), 0, count};
}

static void fetch(const struct card *card, struct mirror *mirrors, int count, lockstep_error *error) {
  for (struct mirror *mirror = mirrors; mirror < mirrors + count; mirror++) {
    if (mirror->written) card_download(card, (void *)mirror->host, mirror->memory, mirror->bytes, error);
    mirror->written = false;
  }
}

void gpu_fetch(struct gpu *gpu, enum use first, lockstep_error *error) {
  fetch(&gpu->card, gpu->mirrors + first, (int)(USE_COUNT - first), error);
}

/* An array beyond the last hold is still served, by a copy for each operation. */
void gpu_hold(struct device *device, const void *array, int64_t bytes, bool written, lockstep_error *error) {
  struct gpu *gpu = (struct gpu *)device;
  if (failed(error) || find_held(gpu, array, bytes, written) || gpu->hold_count == MAX_HOLDS) return;
  card_enter(&gpu->card);
  stand_for(&gpu->card, &gpu->holds[gpu->hold_count++], array, bytes, written ? READ | WRITE : READ, error);
  card_leave(&gpu->card);
}

void gpu_release(struct device *device, lockstep_error *error) {
  struct gpu *gpu = (struct gpu *)device;
  card_enter(&gpu->card);
  gpu_add_parts(gpu, error);
  fetch(&gpu->card, gpu->holds, gpu->hold_count, error);
  card_wait(&gpu->card, error);
  card_leave(&gpu->card);
  gpu->hold_count = 0;
}
