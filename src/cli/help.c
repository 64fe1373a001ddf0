#include "help.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char program_summary[] = "minimise an average of functions over MPI";

const char *const exit_statuses[][2] = {
    {"0", "Done. A run converged, or ran its epochs or steps."},
    {"1", "It failed, or did not converge."},
    {"2", "Bad usage or bad data."},
    {"75", "A signal or the time limit stopped it with a checkpoint written: run it again."},
    {nullptr, nullptr}};

const char *const variables[][2] = {
    {"LOCKSTEP_ISA", "The instruction set of the kernels: baseline, avx2 or avx512. Without it: the best "
                     "that every rank has."},
    {"LOCKSTEP_MPI", "If set, MPI is started even though no known launcher started the process."},
    {"OMP_NUM_THREADS", "An upper bound on the threads that --threads auto takes."},
    {nullptr, nullptr}};

static void describe_option(const struct listed_option *entry, const struct call *defaults,
                            struct option_text *text) {
  const lockstep_option *option = &entry->option;
  *text = (struct option_text){.group = option->group ? option->group : "Options", .entry = entry};
  char value[160];
  size_t used = (size_t)snprintf(value, sizeof value, "%s", option->placeholder ? option->placeholder : "");
  for (const char *const *choice = used ? nullptr : option->choices; choice && *choice && used < sizeof value;
       choice++)
    used += (size_t)snprintf(value + used, sizeof value - used, "%s%s", used ? "|" : "", *choice);
  char letter[] = {'-', entry->letter, ',', ' ', '\0'};
  snprintf(text->usage, sizeof text->usage, "%s--%s%s%s", entry->letter ? letter : "", option->name,
           used ? " " : "", value);
  if (option->kind != LOCKSTEP_VALUE_FLAG)
    lockstep_option_format(option, entry->own ? defaults->settings : &defaults->options, text->fallback,
                           sizeof text->fallback);
}

lockstep_status describe_command(const struct command *command, struct command_text *text,
                                 lockstep_error *error) {
  struct call defaults;
  text->count = 0;
  if (default_call(command, &defaults, error)) return error->status;
  list_options(command, &text->list);
  for (; text->count < text->list.count - 1; text->count++)
    describe_option(&text->list.entries[text->count], &defaults, &text->options[text->count]);
  free(defaults.settings);
  return LOCKSTEP_OK;
}

constexpr int WIDTH = 100;
constexpr int HELP_COLUMN = 28;

/* Prints words from `column` on, breaking lines to `indent`, and returns the column that it ends in. */
static int print_wrapped(const char *words, int column, int indent) {
  while (*words) {
    int length = (int)strcspn(words, " ");
    if (column > indent && column + 1 + length > WIDTH) column = printf("\n%*s", indent, "") - 1;
    column += printf("%s%.*s", column > indent ? " " : "", length, words);
    words += length + (words[length] == ' ');
  }
  return column;
}

void print_overview() {
  printf("lockstep: %s\n\nUsage: [mpirun -n RANKS] lockstep COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:\n",
         program_summary);
  for (const struct command *const *command = commands; *command; command++)
    printf("  %-10s%s\n", (*command)->name, (*command)->summary);
  puts("\nExit status:");
  for (int index = 0; exit_statuses[index][0]; index++)
    printf("  %-10s%s\n", exit_statuses[index][0], exit_statuses[index][1]);
  puts("\n'lockstep COMMAND --help' describes a command, and 'lockstep --version' gives the version.");
}

static void print_option(const struct option_text *option) {
  int column = printf("  %s", option->usage);
  if (column > HELP_COLUMN - 2) column = printf("\n") - 1;
  printf("%*s", HELP_COLUMN - column, "");
  column = print_wrapped(option->entry->option.help, HELP_COLUMN, HELP_COLUMN);
  char fallback[sizeof option->fallback + 2];
  snprintf(fallback, sizeof fallback, "[%s]", option->fallback);
  if (option->fallback[0]) print_wrapped(fallback, column, HELP_COLUMN);
  putchar('\n');
}

lockstep_status print_command_help(const struct command *command, lockstep_error *error) {
  struct command_text text;
  if (describe_command(command, &text, error)) return error->status;
  printf("Usage: lockstep %s %s [OPTIONS]\n\n", command->name, command->usage);
  print_wrapped(command->description, 0, 0);
  putchar('\n');
  for (int index = 0; index < text.count; index++) {
    if (index == 0 || strcmp(text.options[index].group, text.options[index - 1].group) != 0)
      printf("\n%s%s:\n", text.options[index].group, index == 0 ? " [with their defaults]" : "");
    print_option(&text.options[index]);
  }
  if (command->examples) puts("\nExamples:");
  for (const char *line = command->examples; line && *line; line += strcspn(line, "\n") + 1)
    printf("  %.*s\n", (int)strcspn(line, "\n"), line);
  return LOCKSTEP_OK;
}
