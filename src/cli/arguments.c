#include "arguments.h"

#include "commands.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DECLARE(name) extern const struct command name;
#define ADDRESS(name) &name,
EACH_COMMAND(DECLARE)
const struct command *const commands[] = {EACH_COMMAND(ADDRESS) nullptr};

lockstep_status usage_error(lockstep_error *error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
  return error->status = LOCKSTEP_INVALID;
}

/* Whether a list with spaces between its words has `word`, after `prefix`. */
static bool lists(const char *list, const char *prefix, const char *word) {
  char padded[1024];
  char wanted[64];
  snprintf(padded, sizeof padded, " %s ", list ? list : "");
  snprintf(wanted, sizeof wanted, " %s%s ", prefix, word);
  return strstr(padded, wanted);
}

void list_options(const struct command *command, struct option_list *list) {
  struct listed_option *next = list->entries;
  if (command->output)
    *next++ = (struct listed_option){
        {"output", SETTING(TEXT, lockstep_options, output), "FILE", .help = command->output}, .letter = 'o'};
  for (const lockstep_option *option = command->options; option && option->name; option++)
    *next++ = (struct listed_option){*option, .own = true};
  for (const lockstep_option *option = lockstep_option_table(); option->name; option++)
    if ((lists(command->shared, "", option->group) || lists(command->shared, "", option->name)) &&
        !lists(command->shared, "-", option->name))
      *next++ = (struct listed_option){.option = *option};
  *next++ = (struct listed_option){{"help", .help = "Print this help."}, .letter = 'h'};
  list->count = (int)(next - list->entries);
}

constexpr int LONGEST_NAME = 32;

/* The fewest insertions, deletions, changes and swaps of neighbours that turn one name into the other. */
static int edit_distance(const char *a, const char *b) {
  int a_length = (int)strnlen(a, LONGEST_NAME);
  int b_length = (int)strnlen(b, LONGEST_NAME);
  int cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {};
  for (int i = 0; i <= a_length; i++)
    for (int j = 0; j <= b_length; j++) {
      int best = i && j ? cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]) : i + j;
      if (i && cost[i - 1][j] < best) best = cost[i - 1][j] + 1;
      if (j && cost[i][j - 1] < best) best = cost[i][j - 1] + 1;
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1] && cost[i - 2][j - 2] < best)
        best = cost[i - 2][j - 2] + 1;
      cost[i][j] = best;
    }
  return cost[a_length][b_length];
}

struct guess {
  const char *name; /* null while nothing is near */
  int distance;
};

/* A name is near if a third of it or less differs, or if one begins with the other. */
static void consider(struct guess *guess, const char *typed, const char *name) {
  size_t shorter = strnlen(typed, strlen(name));
  int distance = edit_distance(typed, name);
  bool near = 3 * distance <= (int)strlen(name) || (shorter >= 3 && strncmp(typed, name, shorter) == 0);
  if (near && (!guess->name || distance < guess->distance)) *guess = (struct guess){name, distance};
}

const struct command *find_command(const char *name) {
  const struct command *const *command = commands;
  while (*command && strcmp((*command)->name, name) != 0) command++;
  return *command;
}

lockstep_status refuse_command(const char *name, lockstep_error *error) {
  struct guess guess = {};
  for (const struct command *const *command = commands; *command; command++)
    consider(&guess, name, (*command)->name);
  if (guess.name) return usage_error(error, "there is no command '%s'; did you mean '%s'?", name, guess.name);
  return usage_error(error, "there is no command '%s'; see 'lockstep --help'", name);
}

/* What other trainers call our options. */
static const char *const synonyms[][2] = {
    {"lr", "step"},          {"learning-rate", "step"},   {"eta", "step"},
    {"optimizer", "method"}, {"solver", "method"},        {"lambda", "l2"},
    {"alpha", "l2"},         {"max-iter", "max-steps"},   {"label", "y"},
    {"target", "y"},         {"iterations", "max-steps"}, {"overwrite", "force"},
    {"features", "x"},       {"jobs", "threads"}};

static lockstep_status refuse_option(const struct command *command, const struct option_list *list,
                                     const char *word, lockstep_error *error) {
  int length = (int)strcspn(word, "=");
  int dashes = (int)strspn(word, "-");
  char typed[LONGEST_NAME + 1];
  snprintf(typed, sizeof typed, "%.*s", length - dashes, word + dashes);
  for (size_t index = 0; index < sizeof synonyms / sizeof *synonyms; index++)
    if (strcmp(typed, synonyms[index][0]) == 0) snprintf(typed, sizeof typed, "%s", synonyms[index][1]);
  struct guess guess = {};
  for (int index = 0; index < list->count; index++) consider(&guess, typed, list->entries[index].option.name);
  if (guess.name)
    return usage_error(error, "%s has no option %.*s; did you mean --%s?", command->name, length, word,
                       guess.name);
  return usage_error(error, "%s has no option %.*s; see 'lockstep %s --help'", command->name, length, word,
                     command->name);
}

lockstep_status default_call(const struct command *command, struct call *call, lockstep_error *error) {
  *call = (struct call){.comm = MPI_COMM_NULL,
                        .options = lockstep_default_options(),
                        .settings = calloc(1, command->settings_size + 1)};
  if (!call->settings) *error = (lockstep_error){LOCKSTEP_FAILED, "out of memory"};
  if (call->settings && command->defaults) command->defaults(call->settings);
  return error->status;
}

static lockstep_status check_operands(const struct command *command, const struct call *call,
                                      lockstep_error *error) {
  if (call->operand_count < command->least_operands)
    return usage_error(error, "too few arguments; usage: lockstep %s %s", command->name, command->usage);
  if (command->most_operands != ANY_NUMBER && call->operand_count > command->most_operands)
    return usage_error(error, "'%s' is one argument too many; usage: lockstep %s %s",
                       call->operands[command->most_operands], command->name, command->usage);
  if (command->needs_output && !call->options.output)
    return usage_error(error, "-o is missing; usage: lockstep %s %s", command->name, command->usage);
  return LOCKSTEP_OK;
}

/* getopt_long's code for entry 0 of the list, clear of every letter. */
constexpr int FIRST_CODE = 256;

static const struct listed_option *entry_for(const struct option_list *list, int code) {
  for (int index = 0; index < list->count && code; index++)
    if (code == FIRST_CODE + index || code == list->entries[index].letter) return &list->entries[index];
  return nullptr;
}

lockstep_status parse_arguments(const struct command *command, int count, char **words, struct call *call,
                                bool *wants_help, lockstep_error *error) {
  struct option_list list;
  list_options(command, &list);
  struct option table[MAX_OPTIONS + 1] = {};
  for (int index = 0; index < list.count; index++) {
    const lockstep_option *option = &list.entries[index].option;
    table[index] =
        (struct option){option->name, option->kind != LOCKSTEP_VALUE_FLAG, nullptr, FIRST_CODE + index};
  }
  /* The leading "-" returns operands in place, as code 1, so `at` is always the word being read. */
  const char *letters = command->output ? "-:ho:" : "-:h";
  for (int at = optind, code = 0; (code = getopt_long(count, words, letters, table, nullptr)) != -1;
       at = optind) {
    if (code == 1) {
      words[call->operand_count++] = optarg;
      continue;
    }
    const struct listed_option *entry = entry_for(&list, code == '?' || code == ':' ? optopt : code);
    if (!entry) return refuse_option(command, &list, words[at], error);
    const char *name = entry->option.name;
    if (code == '?') return usage_error(error, "--%s takes no value", name);
    /* "-o --force" has lost its file. A value that really begins with dashes is written --output=--name. */
    if (code == ':' || (optarg && optarg == words[at + 1] && strncmp(optarg, "--", 2) == 0))
      return usage_error(error, "--%s needs a value", name);
    *wants_help = entry->letter == 'h';
    if (*wants_help) return LOCKSTEP_OK;
    if (lockstep_option_parse(&entry->option, optarg, entry->own ? call->settings : &call->options, error))
      return error->status;
  }
  while (optind < count) words[call->operand_count++] = words[optind++];
  call->operands = (const char *const *)words;
  return check_operands(command, call, error);
}
