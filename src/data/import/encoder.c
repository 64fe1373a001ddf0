#include "data/import/encoder.h"

#include "base/numbers.h"

#include <math.h>
#include <stdio.h>

constexpr int BLOCK_VALUES = 64 * KILOBYTE;
constexpr int BLOCK_ROWS = 8 * KILOBYTE;
constexpr int ID_BYTES = KILOBYTE * KILOBYTE;

static void prepare_fills(struct encoder *encoder, lockstep_error *error) {
  struct draft *draft = encoder->draft;
  encoder->fills = pool_array(&draft->pool, double, draft->number_slots, error);
  encoder->divisors = pool_array(&draft->pool, double, draft->number_slots, error);
  for (int32_t slot = 0; slot < draft->number_slots && !failed(error); slot++) {
    const struct field *field = draft->fields[ROLE_COUNT + slot];
    encoder->fills[slot] = field->levels                                  ? NO_WORD
                           : draft->plan.missing == LOCKSTEP_MISSING_MEAN ? field->mean
                                                                          : 0;
    encoder->divisors[slot] = field->levels ? 1 : draft->plan.divide;
  }
}

bool encoder_open(struct encoder *encoder, int64_t width, lockstep_error *error) {
  struct draft *draft = encoder->draft;
  struct pool *pool = &draft->pool;
  int64_t rows = clamp(draft->rows, 1, BLOCK_ROWS);
  if (draft->plan.format != FORMAT_LIBSVM) rows = least(rows, divide_up(BLOCK_VALUES, width));
  int64_t capacity = least(BLOCK_VALUES, rows * width) + width + 1;
  encoder->block_rows = (int32_t)rows;
  encoder->packed = pool_array(pool, double, capacity, error);
  encoder->numbers = pool_array(pool, double, capacity, error);
  encoder->codes = pool_array(pool, int32_t, capacity, error);
  bool expands = encoder->source.sparse && !draft->sparse;
  encoder->values = expands ? pool_array(pool, double, capacity, error) : encoder->numbers;
  encoder->indices = expands ? pool_array(pool, int32_t, capacity, error) : encoder->codes;
  encoder->indicators =
      pool_array(pool, uint8_t, encoder->source.sparse ? 0 : rows * draft->expansion.indicator_count, error);
  encoder->starts = pool_array(pool, int64_t, rows + 1, error);
  for (enum track track = 0; track < TRACK_IDS; track++)
    encoder->roles[track] = pool_array(pool, double, rows, error);
  encoder->ids = pool_array(pool, char *, rows, error);
  encoder->id_text = pool_array(pool, char, encoder->source.identified ? ID_BYTES + LONGEST_ID : 0, error);
  prepare_fills(encoder, error);
  return !failed(error);
}

static void read_numbers(const struct encoder *encoder, int64_t count, lockstep_error *error) {
  enum element element = encoder->draft->element;
  void *place = element == ELEMENT_F64 ? encoder->numbers : encoder->packed;
  if (tape_read(&encoder->draft->tapes[TRACK_VALUES], place, (size_t)count * element_bytes(element), error) &&
      element != ELEMENT_F64)
    elements_convert(place, element, count, encoder->numbers, ELEMENT_F64, 1);
}

static void fill_and_divide(const struct encoder *encoder, int64_t rows) {
  if (draft_is_verbatim(encoder->draft)) return;
  int32_t slots = encoder->draft->number_slots;
  bool divides = encoder->draft->plan.divide != 1;
  const double *restrict fills = encoder->fills;
  const double *restrict divisors = encoder->divisors;
  for (int64_t row = 0; row < rows; row++) {
    double *restrict numbers = encoder->numbers + row * slots;
    for (int32_t slot = 0; slot < slots; slot++) {
      double fill = fills[slot];
      numbers[slot] = isnan(numbers[slot]) ? fill : numbers[slot];
    }
    for (int32_t slot = 0; divides && slot < slots; slot++) numbers[slot] /= divisors[slot];
  }
}

/* ---- Sparse rows ---- */

static void expand_rows(const struct encoder *encoder, int64_t rows) {
  struct draft *draft = encoder->draft;
  int64_t *starts = encoder->starts;
  for (int64_t row = 0; row < rows; row++)
    starts[row + 1] =
        starts[row] + expand_sparse(&draft->expansion, encoder->numbers + row * draft->number_slots,
                                    encoder->codes + row * draft->word_slots, encoder->values + starts[row],
                                    encoder->indices + starts[row]);
}

/* Counts columns from 0, leaves out those beyond a model's, and divides. */
static void finish_libsvm(const struct encoder *encoder, int64_t rows) {
  int64_t *starts = encoder->starts;
  int32_t *restrict indices = encoder->codes;
  for (int64_t entry = 0, end = starts[rows]; entry < end; entry++) indices[entry] -= encoder->base;
  if (encoder->verbatim) return;
  int64_t kept = 0;
  for (int64_t row = 0, entry = 0; row < rows; starts[++row] = kept)
    for (; entry < starts[row + 1]; entry++) {
      indices[kept] = indices[entry];
      encoder->numbers[kept] = encoder->numbers[entry] / encoder->draft->plan.divide;
      kept += indices[kept] < encoder->source.columns;
    }
}

/* ---- Dense rows ---- */

static void set_indicators(const struct encoder *encoder, int64_t rows) {
  const struct draft *draft = encoder->draft;
  const struct expansion *expansion = &draft->expansion;
  int64_t width = expansion->indicator_count;
  int64_t number_slots = draft->number_slots;
  int64_t word_slots = draft->word_slots;
  memset(encoder->indicators, 0, (size_t)(rows * width));
  int32_t numbers = 0;
  for (int32_t feature = 0; feature < expansion->count; feature++) {
    struct spread spread = expansion->spreads[feature];
    uint8_t *restrict indicators = encoder->indicators + spread.start - numbers;
    numbers += !spread.words;
    for (int64_t row = 0; spread.words && row < rows; row++) {
      int32_t code =
          spread_code(&spread, encoder->numbers + row * number_slots, encoder->codes + row * word_slots);
      if (code != NO_WORD) indicators[row * width + spread.ranks[code]] = 1;
    }
  }
}

/* Closes up the slots of columns that turned out to be words. */
static void leave_numbers(const struct encoder *encoder, int64_t rows) {
  const struct draft *draft = encoder->draft;
  double *kept = encoder->numbers;
  for (const double *number = kept; rows--;)
    for (int32_t slot = ROLE_COUNT; slot < ROLE_COUNT + draft->number_slots; slot++, number++)
      if (!draft->fields[slot]->levels) *kept++ = *number;
}

/* Returns the count of numbers. */
static int64_t finish_dense(const struct encoder *encoder, int64_t rows) {
  const struct draft *draft = encoder->draft;
  int32_t width = draft->expansion.columns - draft->expansion.indicator_count;
  if (draft->expansion.indicator_count) set_indicators(encoder, rows);
  if (width < draft->number_slots) leave_numbers(encoder, rows);
  return rows * width;
}

/* ---- Blocks ---- */

/* Returns the place for the next. */
static char *read_id(struct draft *draft, char *id, lockstep_error *error) {
  int64_t ordinal = 0;
  int32_t bytes = 0;
  if (!draft->present[ROLE_ID] && tape_read(&draft->tapes[TRACK_ORDINALS], &ordinal, sizeof ordinal, error))
    return id + snprintf(id, LONGEST_ID, "%" PRId64, ordinal) + 1;
  if (!failed(error) && tape_read(&draft->tapes[TRACK_IDS], &bytes, sizeof bytes, error))
    tape_read(&draft->tapes[TRACK_IDS], id, (size_t)bytes, error);
  id[bytes] = '\0';
  return id + bytes + 1;
}

/* Takes rows until the block is full, with their starts, identifiers, labels, weights and offsets. Returns
 * their count. */
static int64_t read_heads(struct encoder *encoder, int64_t limit, lockstep_error *error) {
  struct draft *draft = encoder->draft;
  const struct row_source *source = &encoder->source;
  int64_t *starts = encoder->starts;
  int64_t rows = draft->sparse || source->identified ? 0 : limit;
  for (char *id = encoder->id_text;
       rows < limit && starts[rows] < BLOCK_VALUES && id - encoder->id_text < ID_BYTES; rows++) {
    int32_t count = 0;
    if (draft->sparse) tape_read(&draft->tapes[TRACK_COUNTS], &count, sizeof count, error);
    starts[rows + 1] = starts[rows] + count;
    encoder->ids[rows] = id;
    if (source->identified) id = read_id(draft, id, error);
  }
  const bool present[TRACK_IDS] = {source->labelled, source->weighted, source->offset};
  for (enum track track = 0; track < TRACK_IDS; track++)
    if (present[track])
      tape_read(&draft->tapes[track], encoder->roles[track], (size_t)rows * sizeof(double), error);
  return rows;
}

/* Returns the stored values, or null on failure. A bare block leaves the source's tape unread. */
static const void *read_features(struct encoder *encoder, int64_t first, int64_t rows, bool bare,
                                 lockstep_error *error) {
  struct draft *draft = encoder->draft;
  const struct row_source *source = &encoder->source;
  struct tape *values = &draft->tapes[TRACK_VALUES];
  struct tape *codes = &draft->tapes[TRACK_CODES];
  const struct tape *unread = bare ? source->tape : nullptr;
  int64_t count = draft->sparse ? encoder->starts[rows] : rows * draft->number_slots;
  if (codes != unread)
    tape_read(codes, encoder->codes,
              (size_t)(draft->sparse ? count : rows * draft->word_slots) * sizeof(int32_t), error);
  if (!encoder->verbatim)
    read_numbers(encoder, count, error);
  else if (values != unread)
    tape_read(values, encoder->packed, (size_t)count * element_bytes(draft->element), error);
  if (failed(error)) return nullptr;

  if (draft->plan.format == FORMAT_LIBSVM) finish_libsvm(encoder, rows);
  if (!draft->sparse) fill_and_divide(encoder, rows);
  if (!draft->sparse && source->sparse) expand_rows(encoder, rows);
  count = source->sparse ? encoder->starts[rows] : finish_dense(encoder, rows);
  if (!source->sparse && !count) return encoder->indicators;
  if (encoder->verbatim) return encoder->packed;
  const void *stored = source->stored == ELEMENT_F64 ? encoder->values : encoder->packed;
  elements_narrow(encoder->values, count, encoder->packed, source->stored);
  if (elements_finite(stored, source->stored, count)) return stored;
  (void)refuse(error, "a value in rows %" PRId64 " to %" PRId64 " is too large for %s", first + 1,
               first + rows,
               source->stored == ELEMENT_F32 ? "float32; give --precision f64" : "float64 after --divide");
  return nullptr;
}

bool encoder_read(void *context, int64_t first, int64_t limit, struct row_piece *piece,
                  lockstep_error *error) {
  struct encoder *encoder = context;
  const struct row_source *source = &encoder->source;
  for (enum track track = 0; !first && track < TRACK_COUNT; track++)
    if (!tape_rewind(&encoder->draft->tapes[track], error)) return false;
  int64_t rows = read_heads(encoder, least(limit, encoder->block_rows), error);
  const void *values = failed(error) ? nullptr : read_features(encoder, first, rows, piece->bare, error);
  piece->ids = encoder->ids;
  piece->indicators = encoder->indicators;
  piece->rows = (row_block){.count = rows,
                            .columns = source->columns,
                            .precision = source->precision,
                            .values = values,
                            .starts = source->sparse ? encoder->starts : nullptr,
                            .indices = encoder->indices,
                            .labels = encoder->roles[TRACK_LABELS],
                            .weights = encoder->roles[TRACK_WEIGHTS],
                            .offsets = encoder->roles[TRACK_OFFSETS]};
  return values;
}
