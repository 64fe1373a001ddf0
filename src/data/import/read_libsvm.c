#include "base/numbers.h"
#include "data/import/draft.h"
#include "io/text/libsvm.h"

static bool check_options(const struct draft *draft, const char *path, lockstep_error *error) {
  const lockstep_options *options = draft->options;
  bool columns = options->x || options->drop || options->categorical || options->hash;
  for (enum role role = 0; role < ROLE_COUNT; role++) columns |= role_option(options, role) != nullptr;
  return !columns || draft->like ||
         refuse(error,
                "%s is a LIBSVM file, which has no columns for options such as --x, --y or --weights to name",
                path);
}

static bool add_row(struct draft *draft, const struct libsvm_row *row, const char *path,
                    lockstep_error *error) {
  if (draft->rows && row->labelled != draft->present[ROLE_LABEL])
    return refuse(error, AT_LINE " has %s label, unlike the rows before", path, row->line,
                  row->labelled ? "a" : "no");
  if (!draft->rows && !draft_expect(draft, (bool[ROLE_COUNT]){[ROLE_LABEL] = row->labelled}, path, error))
    return false;
  if (row->count) {
    if (!row->indices[0] && draft->plan.index_base == LOCKSTEP_BASE_1)
      return refuse(error, AT_LINE " has index 0, but indices count from 1 %s", path, row->line,
                    draft->like
                        ? "in the model. If its training file counted from 0 too, train with --index-base 0"
                        : "under --index-base 1");
    draft->least_index = (int32_t)least(draft->least_index, row->indices[0]);
    draft->greatest_index = (int32_t)greatest(draft->greatest_index, row->indices[row->count - 1]);
  }

  draft->rows++;
  return tape_write(&draft->tapes[TRACK_LABELS], &row->label, sizeof row->label, error) &&
         draft_write_sparse(draft, row->values, row->indices, row->count, error);
}

bool read_libsvm(struct draft *draft, struct lines *lines, lockstep_error *error) {
  struct libsvm_row row = {};
  draft->wide = draft->sparse = true;
  bool reading = check_options(draft, lines->input->name, error);
  while (reading)
    reading = libsvm_read(lines, &row, error) && add_row(draft, &row, lines->input->name, error);
  pool_free(&row.pool);
  return !failed(error);
}
