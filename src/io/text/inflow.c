#include "io/text/inflow.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

constexpr int BUFFER_BYTES = 256 * KILOBYTE;

struct feed {
  gzFile gzip;
  int64_t held; /* bytes that libarchive has taken and not passed on, if it passes them unchanged */
  char buffer[BUFFER_BYTES];
};

/* libarchive ignores gzip's checksum, so it reads through zlib, which passes all else on unchanged. */
static la_ssize_t read_feed(struct archive *archive, struct feed *feed, void *bytes, size_t wanted) {
  la_ssize_t count = (la_ssize_t)gzfread(bytes, 1, wanted, feed->gzip);
  int code = Z_OK;
  (void)gzerror(feed->gzip, &code);
  if (code == Z_OK) return count;
  if (code == Z_ERRNO)
    archive_set_error(archive, errno, "%s", strerror(errno));
  else
    archive_set_error(archive, EILSEQ, "its gzip data is %s", code == Z_BUF_ERROR ? "truncated" : "damaged");
  return ARCHIVE_FATAL;
}

static la_ssize_t read_through_zlib(struct archive *archive, void *context, const void **bytes) {
  struct feed *feed = context;
  *bytes = feed->buffer;
  la_ssize_t count = read_feed(archive, feed, feed->buffer, BUFFER_BYTES);
  feed->held += count;
  return count;
}

static bool unreadable(const struct inflow *input, lockstep_error *error) {
  const char *cause = archive_error_string(input->archive);
  return refuse(error, "cannot read %s: %s", input->name, cause ? cause : "it is damaged or truncated");
}

/* False at the end of the file too. */
static bool look_ahead(struct inflow *input, lockstep_error *error) {
  const void *bytes = nullptr;
  la_int64_t offset = 0;
  int status = archive_read_data_block(input->archive, &bytes, &input->ahead_bytes, &offset);
  input->ahead = bytes;
  input->feed->held -= (int64_t)input->ahead_bytes;
  if (status == ARCHIVE_OK) return true;
  input->ahead_bytes = 0;
  return status != ARCHIVE_EOF && unreadable(input, error);
}

bool inflow_open(struct inflow *input, const char *path, lockstep_error *error) {
  bool standard = !strcmp(path, "-");
  *input = (struct inflow){.name = standard ? "standard input" : path};
  struct feed *feed = input->feed = pool_array(&input->pool, struct feed, 1, error);
  if (!feed) return false;
  int descriptor = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return refuse(error, "cannot read %s: %m", input->name);
  feed->gzip = gzdopen(descriptor, "rb");
  if (!feed->gzip) (void)close(descriptor);
  input->archive = archive_read_new();
  if (!feed->gzip || !input->archive) return fail(error, "out of memory");
  (void)gzbuffer(feed->gzip, BUFFER_BYTES / 4);
  (void)archive_read_support_filter_bzip2(input->archive);
  (void)archive_read_support_filter_xz(input->archive);
  (void)archive_read_support_filter_zstd(input->archive);
  (void)archive_read_support_format_raw(input->archive);
  (void)archive_read_support_format_empty(input->archive);

  struct archive_entry *entry = nullptr;
  int status = archive_read_open(input->archive, feed, nullptr, read_through_zlib, nullptr);
  if (status == ARCHIVE_OK) status = archive_read_next_header(input->archive, &entry);
  if (status != ARCHIVE_OK && status != ARCHIVE_EOF) return unreadable(input, error);
  return (status == ARCHIVE_OK && look_ahead(input, error)) || refuse(error, "%s is empty", input->name);
}

void inflow_close(struct inflow *input) {
  if (input->archive) (void)archive_read_free(input->archive);
  if (input->feed && input->feed->gzip) (void)gzclose(input->feed->gzip);
  pool_free(&input->pool);
  *input = (struct inflow){};
}

size_t inflow_read(struct inflow *input, void *bytes, size_t count, lockstep_error *error) {
  size_t done = 0;
  while (done < count && input->ahead) {
    /* Where libarchive has nothing to do, a long read saves a copy by going round it. */
    if (!input->ahead_bytes && count - done >= BUFFER_BYTES / 2 && !input->feed->held &&
        archive_filter_code(input->archive, 0) == ARCHIVE_FILTER_NONE) {
      la_ssize_t rest = read_feed(input->archive, input->feed, (char *)bytes + done, count - done);
      done += rest < 0 ? unreadable(input, error) : (size_t)rest;
      break;
    }
    if (!input->ahead_bytes && !look_ahead(input, error)) break;
    size_t step = count - done < input->ahead_bytes ? count - done : input->ahead_bytes;
    memcpy((char *)bytes + done, input->ahead, step);
    input->ahead += step;
    input->ahead_bytes -= step;
    done += step;
  }
  if (done < count) input->ahead = nullptr;
  return done;
}
