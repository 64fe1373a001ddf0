#include "support/files.h"

#include "io/output.h"

#include <sys/wait.h>

static void assert_holds(const char *path, const char *text) {
  struct pool pool = {};
  assert_string_equal(file_contents(path, &pool).bytes, text);
  pool_free(&pool);
}

static struct output begun(const char *path, bool replace, const char *text) {
  struct output output;
  lockstep_error error = {};
  assert_true(output_begin(&output, path, replace, &error));
  file_fill(output.temporary, text, strlen(text));
  return output;
}

static void bad_outputs_are_refused(void **) {
  lockstep_error error = {};
  file_fill("data", "x", 1);
  assert_int_equal(symlink("data", "alias") | mkdir("folder", 0700) | mkfifo("pipe", 0600), 0);
  const char *inputs[] = {nullptr, "./data"};
  const char *cases[][2] = {{"alias", "also an input"},   {"folder", "a folder"},
                            {"pipe", "not a plain file"}, {"absent/model", "No such file"},
                            {"", "No such file"},         {"data/model", "Not a dir"}};
  for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
    assert_false(output_check(cases[index][0], true, inputs, 2, &error));
    assert_error(&error, LOCKSTEP_INVALID, cases[index][1]);
  }
  assert_false(output_check("data", false, nullptr, 0, &error));
  assert_error(&error, LOCKSTEP_INVALID, "--force");
  assert_true(output_check("model", false, inputs, 2, &error));
  assert_true(same_file("model", "folder/../model"));
  assert_false(same_file("model", "folder/model"));
  assert_int_equal(files_here(), 4);
}

static void a_failure_keeps_the_old_file(void **) {
  file_fill("model", "old", 3);
  struct output output = begun("model", true, "new");
  lockstep_error error = {.status = LOCKSTEP_FAILED};
  assert_false(output_end(&output, &error));
  assert_holds("model", "old");
  assert_int_equal(files_here(), 1);
}

static void replacing_keeps_links_and_privacy(void **) {
  file_fill("model", "old", 3);
  assert_int_equal(chmod("model", 0600) | symlink("model", "alias"), 0);
  struct output output = begun("alias", true, "new");
  assert_holds("model", "old");
  lockstep_error error = {};
  assert_true(output_end(&output, &error));
  assert_holds("model", "new");
  struct stat status;
  assert_int_equal(stat("model", &status), 0);
  assert_int_equal(status.st_mode & ACCESSPERMS, 0600);
  assert_int_equal(files_here(), 2);
}

static void two_writers_lose_nothing(void **) {
  struct output first = begun("model", false, "first");
  struct output second = begun("model", false, "second");
  struct output kept = second;
  lockstep_error error = {};
  assert_true(output_end(&first, &error));
  assert_false(output_end(&second, &error));
  assert_error(&error, LOCKSTEP_FAILED, kept.temporary);
  assert_holds("model", "first");
  assert_holds(kept.temporary, "second");
  assert_int_equal(files_here(), 2);
}

static void a_killed_writer_gives_way(void **) {
  struct claim claim;
  lockstep_error error = {};
  pid_t child = fork();
  if (child == 0) {
    claim_take(&claim, "state", &error);
    begun("state", false, "half");
    (void)raise(SIGKILL);
  }
  assert_int_equal(waitpid(child, nullptr, 0), child);
  struct output other = begun("state2", false, "alive");
  assert_int_equal(files_here(), 3);
  assert_true(claim_take(&claim, "state", &error));
  claim_release(&claim);
  assert_int_equal(files_here(), 1);
  assert_holds(other.temporary, "alive");
}

int main() {
  const struct CMUnitTest tests[] = {
      test_in_own_folder(bad_outputs_are_refused), test_in_own_folder(a_failure_keeps_the_old_file),
      test_in_own_folder(replacing_keeps_links_and_privacy), test_in_own_folder(two_writers_lose_nothing),
      test_in_own_folder(a_killed_writer_gives_way)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
