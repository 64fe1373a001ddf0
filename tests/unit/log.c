#include "io/log.h"
#include "support/files.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static void write_event(struct log *log, lockstep_event_kind kind, int64_t step, lockstep_stop stop) {
  lockstep_setup setup = {.rows = 10, .ranks = 1, .instruction_set = "baseline", .resumed_step = -1};
  lockstep_progress progress = {
      .step = step, .objective = 1 / 3.0, .gap = NAN, .stop = stop, .waiting = {1, 2, 3}};
  lockstep_error error = {};
  assert_true(
      log_write(log, &(lockstep_event){.kind = kind, .setup = &setup, .progress = &progress}, &error));
}

/* A launch that starts, and then logs progress for the steps from `first` to `last`. */
static struct log *launch(const char *path, int64_t resumed_step, int64_t first, int64_t last) {
  lockstep_error error = {};
  struct log *log = nullptr;
  log_open(path, resumed_step, false, &log, &error);
  assert_no_error(&error);
  write_event(log, LOCKSTEP_EVENT_START, 0, LOCKSTEP_RUNNING);
  for (int64_t step = first; step <= last; step++)
    write_event(log, LOCKSTEP_EVENT_PROGRESS, step, LOCKSTEP_RUNNING);
  return log;
}

static void finish(struct log *log) { assert_true(log_close(log, &(lockstep_error){})); }

static bool add_to_outline(json_t *event, int64_t, void *context) {
  char *outline = context;
  char kind = json_string_value(json_object_get(event, "event"))[0];
  outline[strlen(outline)] = kind == 'p' ? (char)('0' + event_number(event, "step")) : kind;
  return true;
}

/* A letter for each event, but the step for progress. */
static void assert_outline(const char *path, const char *expected) {
  char outline[64] = "";
  lockstep_error error = {};
  log_read(path, add_to_outline, outline, &error);
  assert_no_error(&error);
  assert_string_equal(outline, expected);
}

static bool check_end(json_t *event, int64_t, void *context) {
  if (!event_is(event, "end")) return true;
  assert_true(event_number(event, "objective") == 1 / 3.0);
  assert_null(json_object_get(event, "gap"));
  assert_string_equal(json_string_value(json_object_get(event, "stop")), "converged");
  assert_true(event_number(json_object_get(event, "waiting"), "greatest") == 3);
  ++*(int *)context;
  return true;
}

static void numbers_read_back_exactly(void **) {
  struct log *log = launch("exact", -1, 0, 1);
  write_event(log, LOCKSTEP_EVENT_NOTE, 1, LOCKSTEP_RUNNING);
  write_event(log, LOCKSTEP_EVENT_END, 1, LOCKSTEP_CONVERGED);
  finish(log);
  assert_outline("exact", "s01e");
  int ends = 0;
  assert_true(log_read("exact", check_end, &ends, &(lockstep_error){}));
  assert_int_equal(ends, 1);
  assert_false(log_is_unfinished("exact"));
}

static void resuming_repeats_no_line(void **) {
  finish(launch("resumed", -1, 0, 5));
  finish(launch("resumed", 3, 4, 3));
  struct log *log = launch("resumed", 3, 3, 6);
  write_event(log, LOCKSTEP_EVENT_CHECKPOINT, 6, LOCKSTEP_RUNNING);
  write_event(log, LOCKSTEP_EVENT_END, 6, LOCKSTEP_STOP_SIGNAL);
  finish(log);
  assert_true(log_is_unfinished("resumed"));
  finish(launch("resumed", 6, 7, 8));
  assert_outline("resumed", "s0123s456ces78");
}

static bool note_end(json_t *, int64_t end, void *context) {
  *(int64_t *)context = end;
  return true;
}

static void a_log_torn_anywhere_is_continued(void **) {
  for (int64_t lost = 1; lost < 150; lost++) {
    finish(launch("torn", -1, 0, 2));
    int64_t size = 0;
    assert_true(log_read("torn", note_end, &size, &(lockstep_error){}));
    assert_int_equal(truncate("torn", size - lost), 0);
    finish(launch("torn", 2, 2, 3));
    assert_outline("torn", lost == 1 ? "s012s3" : "s01s23");
    assert_int_equal(unlink("torn"), 0);
  }
}

static void other_files_are_left_alone(void **) {
  file_fill("thesis", "Chapter 1", 9);
  file_fill("copy", "Chapter 1", 9);
  struct log *log = nullptr;
  lockstep_error error = {};
  assert_false(log_open("thesis", -1, false, &log, &error));
  assert_error(&error, LOCKSTEP_INVALID, "--force");
  assert_false(log_open("thesis", 5, false, &log, &error));
  assert_error(&error, LOCKSTEP_INVALID, "not a Lockstep log");
  assert_false(log_is_unfinished("thesis"));
  assert_same_bytes("thesis", "copy");
}

static void a_full_disk_is_an_error(void **) {
  struct log *log = nullptr;
  lockstep_error error = {};
  assert_true(log_open("/dev/full", -1, true, &log, &error));
  assert_false(log_write_object(log, json_pack("{ss}", "event", "path"), &error));
  log_close(log, &error);
  assert_error(&error, LOCKSTEP_FAILED, "No space left");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(numbers_read_back_exactly), cmocka_unit_test(resuming_repeats_no_line),
      cmocka_unit_test(a_log_torn_anywhere_is_continued), cmocka_unit_test(other_files_are_left_alone),
      cmocka_unit_test(a_full_disk_is_an_error)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
