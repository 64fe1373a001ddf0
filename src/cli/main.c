#include "arguments.h"
#include "help.h"
#include "launch.h"
#include "progress.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* `--log -` gives standard output to the log, and what would be printed there goes to standard error. */
static void divert_output_for_log(lockstep_options *options, char *name, size_t size) {
  if (!options->log || strcmp(options->log, "-") != 0) return;
  (void)snprintf(name, size, "/dev/fd/%d", dup(STDOUT_FILENO));
  (void)dup2(STDERR_FILENO, STDOUT_FILENO);
  options->log = name;
}

static lockstep_status run_command(const struct command *command, int count, char **words,
                                   const struct launch *launch, const volatile sig_atomic_t *stop,
                                   lockstep_error *error) {
  struct call call;
  struct progress_table table = {};
  bool wants_help = false;
  char log_name[32];
  lockstep_status status = default_call(command, &call, error);
  if (status == LOCKSTEP_OK) status = parse_arguments(command, count, words, &call, &wants_help, error);
  if (status == LOCKSTEP_OK && (launch->rank == 0 || (command->parallel && !wants_help))) {
    if (command->parallel) call.comm = launch->comm;
    call.rank = launch->rank;
    call.options.on_event = print_event;
    call.options.context = &table;
    call.options.stop = stop;
    if (!wants_help) divert_output_for_log(&call.options, log_name, sizeof log_name);
    status = wants_help ? print_command_help(command, error) : command->run(&call, error);
  }
  free(call.settings);
  return status;
}

/* What is left when the first word names no command. */
static lockstep_status run_without_command(const char *word, lockstep_error *error) {
  if (!word) return usage_error(error, "a command is missing; see 'lockstep --help'");
  if (strcmp(word, "--version") == 0)
    printf("lockstep %s\n", lockstep_version());
  else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
    print_overview();
  else
    return refuse_command(word, error);
  return LOCKSTEP_OK;
}

int main(int count, char **words) {
  const struct command *command = count > 1 ? find_command(words[1]) : nullptr;
  const volatile sig_atomic_t *stop = command && command->stoppable ? catch_stop_signals() : nullptr;
  (void)signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is a write error like any other */

  lockstep_prepare();

  lockstep_error error = {};
  struct launch launch;
  lockstep_status status = launch_begin(&launch, &error);
  if (status == LOCKSTEP_OK && command)
    status = run_command(command, count - 1, words + 1, &launch, stop, &error);
  else if (status == LOCKSTEP_OK && launch.rank == 0)
    status = run_without_command(words[1], &error);

  /* A run's product is its files. Any other command has failed if what it printed was lost. */
  if ((fflush(stdout) != 0 || ferror(stdout)) && status == LOCKSTEP_OK && !stop) {
    snprintf(error.message, sizeof error.message, "cannot write to standard output: %s", strerror(errno));
    status = LOCKSTEP_FAILED;
  }
  if (status != LOCKSTEP_OK && launch.rank == 0 && error.message[0])
    fprintf(stderr, "lockstep: %s\n", error.message);
  return (int)launch_end(&launch, status);
}
