/* What a subcommand is. Each file in commands/ defines one, named after the file: `train_command`. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <lockstep/lockstep.h>

/* A parsed command line. */
struct call {
  MPI_Comm comm; /* MPI_COMM_NULL for a lone process, and for a command that is not parallel */
  int rank;      /* only rank 0 prints */
  const char *const *operands;
  int operand_count;
  lockstep_options options; /* -o is options.output; on_event prints notes and progress */
  void *settings;           /* the command's own, filled in through its `options` */
};

struct command {
  const char *name;
  const char *summary;               /* a few words */
  const char *usage;                 /* what follows the name: "DATA... -o MODEL.h5" */
  const char *description;           /* one paragraph */
  const char *examples;              /* whole command lines, each ended by a newline; may be null */
  int least_operands, most_operands; /* most: ANY_NUMBER for no bound */
  const char *output;                /* the help for -o; null if it takes none */
  bool needs_output;
  /* The library's options that it takes, by name or group, with spaces between. "-name" leaves one out. */
  const char *shared;
  const lockstep_option *options;   /* its own, ended by {}; may be null */
  size_t settings_size;             /* of the struct that they fill */
  void (*defaults)(void *settings); /* null for zeros */
  bool parallel;                    /* every rank calls run; otherwise rank 0 alone does */
  bool stoppable;                   /* USR1, TERM and INT set options.stop instead of ending the process */
  /* Returns the exit status, the same on every rank. The frame prints the message. */
  lockstep_status (*run)(struct call *call, lockstep_error *error);
};

constexpr int ANY_NUMBER = -1;

/* In an entry of `options`: {"shards", SETTING(INT, struct settings, shards), "N", "Help.", .least = 1} */
#define SETTING(kind_, type, field) .kind = LOCKSTEP_VALUE_##kind_, .offset = offsetof(type, field)

/* Every subcommand, ended by null. */
extern const struct command *const commands[];

/* Records bad usage, and returns LOCKSTEP_INVALID. */
[[gnu::format(printf, 2, 3)]] lockstep_status usage_error(lockstep_error *error, const char *format, ...);

#endif
