/* The commands and their options, described: as help, as manuals and as shell completion. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "arguments.h"

/* An option in words. */
struct option_text {
  const char *group;
  char usage[192];   /* "-o, --output FILE" */
  char fallback[64]; /* the default; empty if there is none to speak of */
  const struct listed_option *entry;
};

struct command_text {
  struct option_list list;
  int count; /* leaves out --help */
  struct option_text options[MAX_OPTIONS];
};

lockstep_status describe_command(const struct command *command, struct command_text *text,
                                 lockstep_error *error);

extern const char program_summary[];
extern const char *const exit_statuses[][2]; /* status and meaning, ended by null */
extern const char *const variables[][2];     /* of the environment, likewise */

void print_overview();
lockstep_status print_command_help(const struct command *command, lockstep_error *error);

/* Each describes every command. */
lockstep_status print_markdown(lockstep_error *error);
lockstep_status print_man_page(lockstep_error *error);
lockstep_status print_completion(lockstep_error *error);

#endif
