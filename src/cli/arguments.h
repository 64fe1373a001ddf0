/* From words on the command line to a call. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "command.h"

constexpr int MAX_OPTIONS = 128;

/* All that one command takes, in the order of its help: -o, its own options, the library's, --help. */
struct option_list {
  int count;
  struct listed_option {
    lockstep_option option;
    char letter; /* of its short form, or 0 */
    bool own;    /* it fills the command's settings rather than lockstep_options */
  } entries[MAX_OPTIONS];
};

void list_options(const struct command *command, struct option_list *list);

/* Null if there is none of that name. */
const struct command *find_command(const char *name);
lockstep_status refuse_command(const char *name, lockstep_error *error);

/* Every default. Free call->settings afterwards. */
lockstep_status default_call(const struct command *command, struct call *call, lockstep_error *error);

/* words[0] is the command's name. Reorders the words, which the call then borrows. */
lockstep_status parse_arguments(const struct command *command, int count, char **words, struct call *call,
                                bool *wants_help, lockstep_error *error);

#endif
