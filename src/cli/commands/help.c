#include "help.h"

enum format { TEXT, MARKDOWN, MAN, BASH };

struct settings {
  enum format format;
};

static const char *const formats[] = {"text", "markdown", "man", "bash", nullptr};

static const lockstep_option options[] = {
    {"format", SETTING(CHOICE, struct settings, format), .choices = formats,
     .help = "Plain help, or the whole reference as Markdown, as a man page or as bash completion."},
    {}};

static lockstep_status run(struct call *call, lockstep_error *error) {
  const struct settings *settings = call->settings;
  if (settings->format != TEXT && call->operand_count > 0)
    return usage_error(error, "--format %s describes every command, so name none", formats[settings->format]);
  if (settings->format == MARKDOWN) return print_markdown(error);
  if (settings->format == MAN) return print_man_page(error);
  if (settings->format == BASH) return print_completion(error);
  if (call->operand_count == 0) {
    print_overview();
    return LOCKSTEP_OK;
  }
  const struct command *command = find_command(call->operands[0]);
  return command ? print_command_help(command, error) : refuse_command(call->operands[0], error);
}

const struct command help_command = {.name = "help",
                                     .summary = "Describe the commands and their options",
                                     .usage = "[COMMAND]",
                                     .description = "Describes one command, or lists them all.",
                                     .examples = "source <(lockstep help --format bash)\n",
                                     .most_operands = 1,
                                     .options = options,
                                     .settings_size = sizeof(struct settings),
                                     .run = run};
