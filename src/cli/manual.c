/* The reference page, the man page and bash completion, all from the tables that the parser uses. */
#include "help.h"

#include <stdio.h>
#include <string.h>

static bool starts_group(const struct command_text *text, int index) {
  return index == 0 || strcmp(text->options[index].group, text->options[index - 1].group) != 0;
}

/* Prints text with a backslash before each of the `special` characters. */
static void print_escaped(const char *text, const char *special) {
  for (; *text; text++) printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

/* The library's options are described once, under the command that takes them all. */
static bool described_here(const struct command *command, const struct option_text *option) {
  return option->entry->own || option->entry->letter || strcmp(command->name, "train") == 0;
}

static void print_borrowed(const struct command *command, const struct command_text *text, const char *open,
                           const char *close) {
  int printed = 0;
  for (int index = 0; index < text->count; index++) {
    if (described_here(command, &text->options[index])) continue;
    printf("%s%s%s%s", printed++ ? ", " : "It also takes these options of train: ", open,
           text->options[index].entry->option.name, close);
  }
  if (printed) puts(".");
}

static void print_markdown_command(const struct command *command, const struct command_text *text) {
  static const char special[] = "|*_<";
  printf("\n## %s\n\n    lockstep %s %s [OPTIONS]\n\n", command->name, command->name, command->usage);
  print_escaped(command->description, special);
  putchar('\n');
  for (int index = 0; index < text->count; index++) {
    const struct option_text *option = &text->options[index];
    if (!described_here(command, option)) continue;
    if (starts_group(text, index)) printf("\n| %s | Default | Meaning |\n|---|---|---|\n", option->group);
    printf("| `");
    print_escaped(option->usage, "|");
    printf("` | %s | ", option->fallback);
    print_escaped(option->entry->option.help, special);
    puts(" |");
  }
  if (text->count && !described_here(command, &text->options[text->count - 1])) putchar('\n');
  print_borrowed(command, text, "`--", "`");
  if (command->examples) printf("\n```\n%s```\n", command->examples);
}

static void print_markdown_pairs(const char *title, const char *heading, const char *const pairs[][2]) {
  printf("\n## %s\n\n| %s | Meaning |\n|---|---|\n", title, heading);
  for (int index = 0; pairs[index][0]; index++) printf("| `%s` | %s |\n", pairs[index][0], pairs[index][1]);
}

lockstep_status print_markdown(lockstep_error *error) {
  puts("# Commands and options\n\n"
       "`lockstep help --format markdown` writes this page from the tables that the parser uses.\n\n"
       "| Command | Purpose |\n|---|---|");
  for (const struct command *const *command = commands; *command; command++)
    printf("| [%s](#%s) | %s |\n", (*command)->name, (*command)->name, (*command)->summary);
  struct command_text text;
  for (const struct command *const *command = commands; *command; command++) {
    if (describe_command(*command, &text, error)) return error->status;
    print_markdown_command(*command, &text);
  }
  print_markdown_pairs("Exit status", "Status", exit_statuses);
  print_markdown_pairs("Environment", "Variable", variables);
  return LOCKSTEP_OK;
}

/* One line of text for roff, where \& keeps a leading dot or quote from being a request. */
static void print_roff(const char *text) {
  printf("\\&");
  print_escaped(text, "-\\");
  putchar('\n');
}

static void print_man_command(const struct command *command, const struct command_text *text) {
  printf(".SH LOCKSTEP %s\n.B lockstep %s\n", command->name, command->name);
  print_roff(command->usage);
  puts("[OPTIONS]\n.PP");
  print_roff(command->description);
  for (int index = 0; index < text->count; index++) {
    const struct option_text *option = &text->options[index];
    if (!described_here(command, option)) continue;
    if (starts_group(text, index)) printf(".SS %s\n", option->group);
    printf(".TP\n.B ");
    print_roff(option->usage);
    print_roff(option->entry->option.help);
    if (option->fallback[0]) printf("Default: %s.\n", option->fallback);
  }
  puts(".PP");
  print_borrowed(command, text, "\\fB\\-\\-", "\\fR");
  if (!command->examples) return;
  puts(".SS Examples\n.nf");
  print_escaped(command->examples, "-\\");
  puts(".fi");
}

static void print_man_pairs(const char *title, const char *const pairs[][2]) {
  printf(".SH %s\n", title);
  for (int index = 0; pairs[index][0]; index++) {
    printf(".TP\n.B %s\n", pairs[index][0]);
    print_roff(pairs[index][1]);
  }
}

lockstep_status print_man_page(lockstep_error *error) {
  printf(".TH LOCKSTEP 1 \"\" \"Lockstep %s\"\n.nh\n.ad l\n.SH NAME\nlockstep \\- %s\n.SH SYNOPSIS\n"
         "[mpirun \\-n RANKS] \\fBlockstep\\fR COMMAND [ARGUMENTS] [OPTIONS]\n.SH COMMANDS\n",
         lockstep_version(), program_summary);
  for (const struct command *const *command = commands; *command; command++)
    printf(".TP\n.B %s\n%s\n", (*command)->name, (*command)->summary);
  struct command_text text;
  for (const struct command *const *command = commands; *command; command++) {
    if (describe_command(*command, &text, error)) return error->status;
    print_man_command(*command, &text);
  }
  print_man_pairs("EXIT STATUS", exit_statuses);
  print_man_pairs("ENVIRONMENT", variables);
  return LOCKSTEP_OK;
}

static void print_command_completion(const struct command *command, const struct command_text *text) {
  for (int index = 0; index < text->count; index++) {
    const lockstep_option *option = &text->options[index].entry->option;
    if (!option->choices) continue;
    printf("    '%s --%s '*) words='", command->name, option->name);
    for (const char *const *choice = option->choices; *choice; choice++) printf(" %s", *choice);
    puts("' ;;");
  }
  printf("    '%s '*' -'*) words='--help", command->name);
  for (int index = 0; index < text->count; index++) printf(" --%s", text->options[index].entry->option.name);
  puts("' ;;");
}

lockstep_status print_completion(lockstep_error *error) {
  printf("# Bash completion for lockstep. It is given the command, this word and the one before.\n"
         "_lockstep() {\n  local words=\n  case \"${COMP_WORDS[1]} $3 $2\" in\n");
  struct command_text text;
  for (const struct command *const *command = commands; *command; command++) {
    if (describe_command(*command, &text, error)) return error->status;
    print_command_completion(*command, &text);
  }
  printf("  esac\n  ((COMP_CWORD > 1)) || words='--help --version");
  for (const struct command *const *command = commands; *command; command++) printf(" %s", (*command)->name);
  puts("'\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n"
       "complete -o default -F _lockstep lockstep");
  return LOCKSTEP_OK;
}
