#include "data/import.h"

#include "base/note.h"
#include "data/import/describe.h"
#include "data/recipe.h"
#include "io/read/object.h"
#include "io/text/libsvm.h"
#include "io/text/tensor.h"

#include <string.h>

struct import {
  struct draft draft;
};

#define SIGNATURE(offset, bytes) offset, sizeof(bytes) - 1, bytes

/* Files that users bring and that no reader here takes. */
static const struct {
  size_t offset, length;
  const char *bytes, *description;
} FOREIGN[] = {
    {SIGNATURE(0, "\x89HDF\r\n"), "HDF5, which cannot be compressed, piped, or mixed with other formats"},
    {SIGNATURE(0, "PK\3\4"), "a zip archive (as .npz and .xlsx are); unpack it, or save it as CSV"},
    {SIGNATURE(257, "ustar"), "a tar archive; unpack it"},
    {SIGNATURE(0, "\xD0\xCF\x11\xE0"), "an Excel workbook; save it as CSV"},
    {SIGNATURE(0, "PAR1\x15"), "a Parquet file; save it as CSV or HDF5"},
    {SIGNATURE(0, "ARROW1"), "an Arrow file; save it as CSV or HDF5"},
    {SIGNATURE(0, "CDF\1"), "NetCDF-3, which is not HDF5; `nccopy -k nc4` converts it"},
    {SIGNATURE(0, "CDF\2"), "NetCDF-3, which is not HDF5; `nccopy -k nc4` converts it"},
    {SIGNATURE(0, "MATLAB 5.0"), "an old MATLAB file, which is not HDF5; save it with -v7.3"},
    {SIGNATURE(0, "%%MatrixMarket"), "a Matrix Market file; save it as LIBSVM or HDF5"},
    {SIGNATURE(0, "{\""), "JSON; save it as CSV"},
    {SIGNATURE(0, "[{"), "JSON; save it as CSV"},
};

static bool check_signature(const struct inflow *input, lockstep_error *error) {
  for (size_t index = 0; index < sizeof FOREIGN / sizeof *FOREIGN; index++)
    if (input->ahead_bytes >= FOREIGN[index].offset + FOREIGN[index].length &&
        !memcmp(input->ahead + FOREIGN[index].offset, FOREIGN[index].bytes, FOREIGN[index].length))
      return refuse(error, "%s is %s", input->name, FOREIGN[index].description);
  return true;
}

static bool take_format(struct draft *draft, enum format format, bool first, const char *path,
                        lockstep_error *error) {
  struct plan *plan = &draft->plan;
  if (!first && format != plan->format)
    return refuse(error, "%s has another format than the files before it; convert them one by one", path);
  plan->format = format;
  for (int32_t index = 0; format != FORMAT_TABLE && index < plan->count; index++)
    if (plan->features[index].levels)
      return refuse(error, "the model has categorical columns, so %s would have to be a table", path);
  return true;
}

/* New files are often saved otherwise than the training data was. Text that may be UTF-8 is read as that,
 * which unlike most encodings refuses what it is not. */
static const char *choose_encoding(const struct draft *draft, const struct inflow *input) {
  const char *encoding = draft->plan.encoding;
  if (draft->options->encoding || !encoding) return encoding;
  if (text_starts_as_utf8(input->ahead, input->ahead_bytes)) return nullptr;
  note(draft->options, "%s is read as %s, as the training data was; --encoding names another", input->name,
       text_excerpt(encoding).text);
  return encoding;
}

static bool read_text(struct draft *draft, struct inflow *input, bool first, lockstep_error *error) {
  struct lines lines;
  if (lines_open(&lines, input, choose_encoding(draft, input), error) &&
      lines_skip(&lines, draft->options->skip, error)) {
    /* Rows with no entries show no format of their own. */
    int evidence = draft->options->separator ? -1 : libsvm_evidence(&lines);
    bool libsvm = evidence > 0 || (!evidence && draft->plan.format == FORMAT_LIBSVM);
    if (take_format(draft, libsvm ? FORMAT_LIBSVM : FORMAT_TABLE, first, input->name, error))
      (libsvm ? read_libsvm : read_table)(draft, &lines, error);
  }
  lines_close(&lines);
  return !failed(error);
}

static bool read_files(struct draft *draft, const char *const *paths, int count, lockstep_error *error) {
  bool hdf5 = h5_file_claims(paths[0]);
  for (int index = 0; hdf5 && index < count && !failed(error); index++) read_hdf5(draft, paths[index], error);
  for (int index = 0; !hdf5 && index < count && !failed(error); index++) {
    struct inflow input;
    if (inflow_open(&input, paths[index], error) && check_signature(&input, error)) {
      if (!tensor_recognise(&input)) {
        read_text(draft, &input, !index, error);
      } else if (take_format(draft, FORMAT_ARRAY, !index, input.name, error)) {
        read_arrays(draft, &input, paths, count, error);
        index = count;
      }
    }
    inflow_close(&input);
  }
  if (failed(error)) return false;
  return draft->rows + draft->dropped ||
         refuse(error, "%s has no rows", strcmp(paths[0], "-") ? paths[0] : "standard input");
}

/* The user's word on new files outranks the model's. */
static bool start_plan(struct plan *plan, const lockstep_options *options, const struct schema *like,
                       lockstep_error *error) {
  plan->divide = 1;
  plan->hash = like ? 0 : options->hash;
  for (enum role role = 0; role < ROLE_COUNT; role++) plan->roles[role].place = NOWHERE;
  if (like && !plan_from_recipe(plan, like->recipe, error)) return false;
  if (like && !plan->learned) {
    struct fills fills = recipe_fills(like, &plan->pool, error);
    plan->missing = fills.policy;
    plan->means = fills.means;
  }
  if (options->missing) plan->missing = options->missing;
  if (options->divide > 0) plan->divide = options->divide;
  if (options->encoding) plan->encoding = options->encoding;
  if (options->index_base) plan->index_base = options->index_base;
  return !failed(error);
}

bool import_open(struct import **import, const char *const *paths, int count, const lockstep_options *options,
                 const struct schema *like, const char *beside, bool lasting, struct row_source *source,
                 lockstep_error *error) {
  struct pool pool = {};
  *import = pool_array(&pool, struct import, 1, error);
  if (!*import) return false;
  struct draft *draft = &(*import)->draft;
  *draft = (struct draft){.pool = pool,
                          .options = options,
                          .like = like,
                          .beside = beside,
                          .lasting = lasting,
                          .element = ELEMENT_U8,
                          .least_index = INT32_MAX};
  if (!start_plan(&draft->plan, options, like, error)) return false;
  for (enum track track = 0; track < TRACK_COUNT; track++)
    if (!tape_open(&draft->tapes[track], beside, error)) return false;
  return read_files(draft, paths, count, error) && draft_finish(draft, error) &&
         draft_describe(draft, source, error);
}

void import_close(struct import *import) {
  if (!import) return;
  for (enum track track = 0; track < TRACK_COUNT; track++) tape_close(&import->draft.tapes[track]);
  plan_free(&import->draft.plan);
  pool_free(&import->draft.pool);
}

bool import_text(const char *const *paths, int count, const lockstep_options *options,
                 const struct schema *like, bool needs_labels, const char *spool, lockstep_error *error) {
  struct import *import = nullptr;
  struct row_source source;
  if (import_open(&import, paths, count, options, like, spool, false, &source, error)) {
    struct data_part whole = {.path = spool, .name = spool, .rows = source.rows};
    if (needs_labels && !source.labelled)
      (void)refuse(error, "%s has no labels%s", paths[0],
                   import->draft.plan.format == FORMAT_ARRAY
                       ? "; give their file after it, or their column's number in --y"
                       : "");
    else if (data_file_measure(&source, &whole, 1, error))
      data_file_write(&source, &whole, error);
  }
  import_close(import);
  return !failed(error);
}
