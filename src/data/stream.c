#include "data/stream.h"

#include "base/numbers.h"
#include "data/row_tape.h"
#include "data/space.h"

#include <pthread.h>

constexpr int BLOCK_BYTES = 256 << 20; /* larger blocks read no faster */
constexpr int PIECE_BYTES = 256 << 10; /* smaller pieces read slowly */
constexpr int PASSING_BYTES = 4 << 20; /* for each thread */
constexpr int CACHED_BYTES = 6 << 20;  /* two such blocks fit in a processor's last cache */
constexpr int FEWEST_ROWS = 512;       /* in one of them, to repay its work on the coefficients */
constexpr int MOST_PIECES = 256;       /* in a block, which makes it a fair sample */
constexpr int FEWEST_PIECES = 32;
constexpr int FEWEST_CHUNKS = 8;

struct buffer {
  struct shard *shard;
  struct row_space space;
  row_block rows;
  int block;       /* that it holds or is being filled with, or NO_BLOCK */
  int64_t claimed; /* pieces that some thread has begun, when they are shared */
  lockstep_error error;
};

struct stream {
  int64_t piece_rows, piece_count;
  int64_t phase; /* the first piece is this much shorter, so that the others start where chunks do */
  struct buffer buffers[2];
  bool *checked;        /* [block]: it has been read without a fault */
  struct row_tape copy; /* of the pieces' features, if the files hold them by column */
  bool shared; /* any thread may read any piece's features: they are dense, and their files stay open */
  bool may_read_ahead, reading;
  pthread_t reader;
};

static int64_t piece_start(const struct shard *shard, int64_t piece) {
  return clamp(piece * shard->stream->piece_rows - shard->stream->phase, 0, shard->rows);
}

/* A piece is whole chunks where that leaves a block enough of them, as a chunk is read whole in any case. */
static int64_t choose_piece_rows(const struct shard *shard, int64_t block_rows, int64_t row_bytes) {
  const struct source_shape *shape = &files_part(shard->files, shard->first_row)->shape;
  if (shard->in_order)
    return shape->chunk_rows < block_rows ? block_rows / shape->chunk_rows * shape->chunk_rows : block_rows;
  int64_t rows = clamp(PIECE_BYTES / row_bytes, block_rows / MOST_PIECES, block_rows / FEWEST_PIECES);
  return clamp(round_up(greatest(rows, 1), shape->chunk_rows), 1, divide_up(block_rows, FEWEST_CHUNKS));
}

struct extent {
  int64_t rows, values;
};

/* The most rows and the most values that any block has. */
static struct extent largest_block(const struct shard *shard, const int64_t *piece_values, int64_t blocks) {
  struct extent most = {};
  for (int64_t block = 0; block < blocks; block++) {
    struct extent own = {};
    for (int64_t piece = block; piece < shard->stream->piece_count; piece += blocks) {
      own.rows += piece_start(shard, piece + 1) - piece_start(shard, piece);
      own.values += piece_values[piece];
    }
    most = (struct extent){greatest(most.rows, own.rows), greatest(most.values, own.values)};
  }
  return most;
}

/* Deals pieces of the current length into as few blocks as fit. Returns their number, or 0 if even one piece
 * for each block is too much. */
static int64_t deal(struct shard *shard, int64_t fewest, int64_t limit, struct extent *most,
                    lockstep_error *error) {
  struct stream *stream = shard->stream;
  stream->phase =
      (shard->first_row - files_part(shard->files, shard->first_row)->first_row) % stream->piece_rows;
  stream->piece_count = divide_up(shard->rows + stream->phase, stream->piece_rows);
  struct pool pool = {};
  int64_t *values = pool_array(&pool, int64_t, stream->piece_count, error);
  for (int64_t piece = 0; shard->sparse && piece < stream->piece_count && !failed(error); piece++)
    (void)files_count_values(shard->files, shard->first_row + piece_start(shard, piece),
                             shard->first_row + piece_start(shard, piece + 1), &values[piece], error);
  int64_t blocks = shard->in_order ? stream->piece_count : least(fewest, stream->piece_count);
  while (blocks > 0 && !failed(error)) {
    *most = largest_block(shard, values, blocks);
    if (space_bytes(shard, most->rows, most->values) <= limit) break;
    blocks = blocks == stream->piece_count ? 0 : least(blocks + blocks / 16 + 1, stream->piece_count);
  }
  pool_free(&pool);
  return failed(error) ? 0 : blocks;
}

static bool lay_out(struct shard *shard, int64_t limit, struct extent *most, lockstep_error *error) {
  struct stream *stream = shard->stream;
  int64_t row_bytes = divide_up(shard->held_bytes, shard->rows);
  int64_t blocks = 0;
  stream->piece_rows = choose_piece_rows(shard, greatest(limit / row_bytes, 1), row_bytes);
  while (row_bytes <= limit && stream->piece_rows > 0 && !failed(error)) {
    blocks = deal(shard, divide_up(shard->held_bytes, limit), limit, most, error);
    if (blocks) break;
    stream->piece_rows /= 2; /* some rows are far longer than the rest */
  }
  if (blocks == 0)
    return refuse(error, "%s: single rows are too large to stream within %.3g MB of memory: raise --memory",
                  shard->files->labels.name, (double)shard->memory / 1e6);
  shard->block_count = (int)blocks;
  shard->block_starts = pool_array(&shard->pool, int32_t, blocks + 1, error);
  stream->checked = pool_array(&shard->pool, bool, blocks, error);
  if (failed(error)) return false;
  for (int64_t piece = 0; piece < stream->piece_count; piece++)
    shard->block_starts[piece % blocks + 1] +=
        (int32_t)(piece_start(shard, piece + 1) - piece_start(shard, piece));
  for (int64_t block = 0; block < blocks; block++)
    shard->block_starts[block + 1] += shard->block_starts[block];
  return true;
}

/* Sets what threads may do. Returns whether any file in the rank's range is stored by column. */
static bool look_at_files(struct shard *shard) {
  const struct part *last = files_part(shard->files, shard->first_row + shard->rows - 1);
  bool by_column = false;
  bool ready = true;
  bool direct = true;
  for (const struct part *part = files_part(shard->files, shard->first_row); part <= last; part++) {
    by_column |= part->shape.by_column;
    ready &= part->shape.rows == 0 || (part->source && !part->by_name);
    direct &= part->shape.direct;
  }
  shard->stream->may_read_ahead = (ready && direct) || sources_allow_threads();
  shard->stream->shared = ready && !shard->sparse && !shard->in_order;
  if (shard->stream->shared) shard->files->threads = 1;
  return by_column;
}

/* Reads as many pieces at once as a buffer holds. */
static bool copy_pieces(struct shard *shard, struct extent most, lockstep_error *error) {
  struct stream *stream = shard->stream;
  const struct row_space *space = &stream->buffers[0].space;
  if (!row_tape_open(&stream->copy, stream->piece_count, error)) return false;
  for (int64_t piece = 0; piece < stream->piece_count && !failed(error);) {
    int64_t first = piece_start(shard, piece);
    int64_t end = piece + 1;
    for (int64_t values = 0; end < stream->piece_count; end++) {
      int64_t last = piece_start(shard, end + 1);
      if (!files_count_values(shard->files, shard->first_row + first, shard->first_row + last, &values,
                              error) ||
          values > most.values || last - first > most.rows)
        break;
    }
    if (!files_read_rows(shard, shard->first_row + first, piece_start(shard, end) - first, space, 0, error))
      break;
    for (; piece < end; piece++)
      (void)row_tape_add(&stream->copy, space, piece_start(shard, piece) - first,
                         piece_start(shard, piece + 1) - piece_start(shard, piece), error);
  }
  return !failed(error) && tape_rewind(&stream->copy.tape, error);
}

int64_t stream_passing_bytes(const struct shard *shard) {
  if (!shard->rows) return 0;
  int64_t row_bytes = divide_up(shard->held_bytes, shard->rows);
  int64_t bytes = (int64_t)PASSING_BYTES * shard->threads;
  const struct part *last = files_part(shard->files, shard->first_row + shard->rows - 1);
  for (const struct part *part = files_part(shard->files, shard->first_row); part <= last; part++) {
    const struct source_shape *shape = &part->shape;
    if (shape->rows && (shape->by_column || (shape->text_labels && !shape->categorical) ||
                        (!shape->direct && shape->chunk_rows == 1)))
      return 0;
    /* A block holds the longest row that there can be, and chunks for every thread. */
    int64_t longest =
        greatest(shape->columns, shard->schema.columns) * (int64_t)(sizeof(double) + sizeof(int32_t));
    bytes = greatest(bytes, greatest(longest + PIECE_BYTES,
                                     shape->chunk_rows * row_bytes * FEWEST_CHUNKS * shard->threads));
  }
  return bytes <= least(shard->held_bytes / 4, BLOCK_BYTES) ? bytes : 0;
}

int64_t stream_cached_bytes(const struct shard *shard) {
  if (shard->sparse || shard->in_order || 2 * shard->schema.class_count > FEWEST_PIECES) return 0;
  const struct part *last = files_part(shard->files, shard->first_row + shard->rows - 1);
  for (const struct part *part = files_part(shard->files, shard->first_row); part <= last; part++)
    if (part->shape.rows && (!part->shape.direct || part->shape.chunk_rows > 1 || part->shape.by_column))
      return 0;
  return greatest(CACHED_BYTES, FEWEST_ROWS * divide_up(shard->held_bytes, shard->rows));
}

bool stream_open(struct shard *shard, int64_t room, bool read_ahead, lockstep_error *error) {
  struct stream *stream = shard->stream = pool_array(&shard->pool, struct stream, 1, error);
  struct extent most = {};
  if (!stream || !lay_out(shard, least(room / 2, BLOCK_BYTES), &most, error)) return false;
  bool by_column = look_at_files(shard);
  stream->may_read_ahead &= read_ahead;
  shard->held_bytes = 2 * space_bytes(shard, most.rows, most.values);
  for (int i = 0; i < 2; i++) {
    struct buffer *buffer = &stream->buffers[i];
    *buffer = (struct buffer){.shard = shard, .block = NO_BLOCK};
    if (!space_take_labels(&buffer->space, shard, most.rows, &shard->pool, error) ||
        !space_take_features(&buffer->space, shard, most.rows, most.values, &shard->pool, error))
      return false;
  }
  return !by_column || shard->in_order || copy_pieces(shard, most, error);
}

/* Reads the features of pieces that no other thread has claimed. */
static void share_pieces(struct buffer *buffer) {
  struct shard *shard = buffer->shard;
  const struct stream *stream = shard->stream;
  lockstep_error error = {};
  while (stream->shared && !failed(&error)) {
    int64_t turn = 0;
#pragma omp atomic capture
    turn = buffer->claimed++;
    int64_t piece = buffer->block + turn * shard->block_count;
    if (piece >= stream->piece_count) break;
    int64_t first = shard->first_row + piece_start(shard, piece);
    int64_t place = stream_local_row(shard, first) - shard->block_starts[buffer->block];
    (void)files_read_rows(shard, first, piece_start(shard, piece + 1) - piece_start(shard, piece),
                          &buffer->space, place, &error);
  }
  error_merge(&buffer->error, &error);
}

static void *fill(void *context) {
  struct buffer *buffer = context;
  struct shard *shard = buffer->shard;
  struct stream *stream = shard->stream;
  const struct row_space *space = &buffer->space;
  lockstep_error error = {};
  int64_t place = 0;
  for (int64_t piece = buffer->block; piece < stream->piece_count && !failed(&error);
       piece += shard->block_count) {
    int64_t first = shard->first_row + piece_start(shard, piece);
    int64_t count = piece_start(shard, piece + 1) - piece_start(shard, piece);
    if (files_read_labels(shard, first, count, space, place, &error) && !stream->shared)
      (void)(stream->copy.count ? row_tape_read(&stream->copy, piece, space, place, count, &error)
                                : files_read_rows(shard, first, count, space, place, &error));
    place += count;
  }
  if (!failed(&error))
    labels_encode(&shard->files->labels, &shard->schema, place, space->labels, space->weights,
                  shard->files->threads);
  buffer->rows = space_rows(space, place, shard->schema.columns);
  error_merge(&buffer->error, &error);
  share_pieces(buffer);
  return nullptr;
}

/* The rank's threads read too, instead of waiting. */
static void help(struct buffer *buffer) {
  if (!buffer->shard->stream->shared) return;
#pragma omp parallel num_threads(buffer->shard->threads)
  share_pieces(buffer);
}

static void assign(struct buffer *buffer, int block) {
  buffer->block = block;
  buffer->claimed = 0;
  buffer->space.checked = buffer->shard->stream->checked[block] ||
                          (buffer->shard->unscanned && !buffer->shard->files->gaps.policy);
  error_clear(&buffer->error);
}

void stream_pause(struct stream *stream) {
  if (!stream || !stream->reading) return;
  (void)pthread_join(stream->reader, nullptr);
  stream->reading = false;
}

void stream_forget(struct stream *stream) {
  stream_pause(stream);
  stream->buffers[0].block = stream->buffers[1].block = NO_BLOCK;
}

void stream_close(struct stream *stream) {
  stream_pause(stream);
  if (stream) tape_close(&stream->copy.tape);
}

const row_block *stream_block(struct shard *shard, int index, int next, lockstep_error *error) {
  struct stream *stream = shard->stream;
  /* buffers[0] is the one in use, and only buffers[1] is ever read into from the other thread. */
  struct buffer *current = &stream->buffers[0];
  struct buffer *spare = &stream->buffers[1];
  if (current->block != index && stream->may_read_ahead) {
    if (stream->reading) help(spare);
    stream_pause(stream);
    struct buffer previous = *current;
    *current = *spare;
    *spare = previous;
  }
  if (current->block != index) {
    assign(current, index);
    help(current);
    (void)fill(current);
  }
  error_merge(error, &current->error);
  if (failed(&current->error)) return nullptr;
  stream->checked[index] =
      !shard->files->gaps.policy && !shard->unscanned; /* or each reading has NaN to replace */
  if (stream->may_read_ahead && next != NO_BLOCK && next != index && next != spare->block) {
    stream_pause(stream);
    assign(spare, next);
    stream->reading = pthread_create(&stream->reader, nullptr, fill, spare) == 0;
    if (!stream->reading) spare->block = NO_BLOCK;
  }
  return &current->rows;
}

int64_t stream_global_row(const struct shard *shard, int32_t row) {
  const struct stream *stream = shard->stream;
  int block = 0;
  for (int high = shard->block_count - 1; block < high;) {
    int middle = block + (high - block + 1) / 2;
    if (shard->block_starts[middle] <= row)
      block = middle;
    else
      high = middle - 1;
  }
  int64_t place = row - shard->block_starts[block] + (block == 0 ? stream->phase : 0);
  int64_t piece = place / stream->piece_rows * shard->block_count + block;
  return shard->first_row + piece * stream->piece_rows + place % stream->piece_rows - stream->phase;
}

int32_t stream_local_row(const struct shard *shard, int64_t global_row) {
  const struct stream *stream = shard->stream;
  int64_t shifted = global_row - shard->first_row + stream->phase;
  int64_t piece = shifted / stream->piece_rows;
  int64_t block = piece % shard->block_count;
  int64_t place = piece / shard->block_count * stream->piece_rows + shifted % stream->piece_rows;
  return (int32_t)(shard->block_starts[block] + place - (block == 0 ? stream->phase : 0));
}
