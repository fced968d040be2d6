/* Command lines. An option is written once, as a row of a table, which yields its parser, its default, its key in the
 * config file and its lines of --help. A flag wins over the config, and the config over the default. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

enum { RS_INT_LIST_MAX = 256 };

typedef struct {
    int items[RS_INT_LIST_MAX];
    size_t count;
} rs_int_list;

typedef struct {
    const char **items;
    size_t count;
} rs_text_list;

/* Each type names the field that it fills. What a field points to lives as long as the command runs. */
typedef enum {
    RS_OPTION_TEXT,    /* const char * */
    RS_OPTION_FLAG,    /* bool: --strict, or --strict=false */
    RS_OPTION_INT,     /* int */
    RS_OPTION_SEED,    /* uint64_t below 2^63, so that JSON holds it */
    RS_OPTION_NUMBER,  /* double */
    RS_OPTION_SECONDS, /* double: "90", "90s", "2m" or "1.5h" */
    RS_OPTION_CHOICE,  /* int or enum: the word's position among `choices` */
    RS_OPTION_INTS,    /* rs_int_list: "1,2,4", or an array in the config; no item twice */
    RS_OPTION_CHOICES, /* rs_int_list of positions: "train,infer" */
    RS_OPTION_TEXTS,   /* rs_text_list: a flag that may be repeated, or all remaining positional arguments */
    RS_OPTION_JSON,    /* json_t *: a key of the config that has no flag */
    RS_OPTION_CONFIG,  /* const char *: the config to load; a `fallback` that does not exist is passed over */
} rs_option_type;

typedef struct {
    const char *name; /* "min-speed" is the flag --min-speed and the key min_speed */
    rs_option_type type;
    size_t offset;        /* of the field in its group's struct */
    const char *value;    /* what --help calls the value, such as "FILE"; all but text have a default name */
    const char *fallback; /* the default, as it would be typed; without one the field is zero */
    double min, max;      /* inclusive bounds of a number; both 0: any number from 0 up */
    const char *choices;  /* "cuda|cpu" */
    bool positional;      /* given without a flag, in the order of the rows; no key of the config */
    bool required;
    const char *help;
} rs_option;

/* Options that fill one struct, and that several commands can share. */
typedef struct {
    const char *title; /* its heading in --help */
    const rs_option *options;
    size_t n_options;
} rs_option_group;

#define RS_OPTION_GROUP(title, table)                                                                                  \
    { title, table, RS_COUNT(table) }

/* One parsed command line. */
typedef struct rs_args rs_args;

enum { RS_COMMAND_MAX_GROUPS = 12 };

typedef struct {
    const char *name;
    const char *summary;  /* one line */
    const char *details;  /* optional paragraph for the command's own --help */
    const char *examples; /* commands worth pasting, one a line */
    size_t settings_size; /* of the struct that `run` is given */
    struct {
        const rs_option_group *group;
        size_t offset; /* of the group's struct in the settings */
    } groups[RS_COMMAND_MAX_GROUPS];
    /* `*exit_code` starts at 0, and counts only if RS_OK is returned. */
    rs_status (*run)(int *exit_code, void *settings, rs_args *args, rs_error *err);
    bool loads_config_itself; /* the config is not read: `run` calls rs_args_apply_config */
} rs_command;

typedef struct {
    const char *name, *version, *summary, *examples;
    const char *exit_codes; /* optional, for the manual page: one a line */
    const rs_command *const *commands;
    size_t n_commands;
} rs_program;

/* Runs the command that `argv` names, or answers --help, `help COMMAND`, --man or --version on stdout. Output that
 * did not reach stdout is a failure. */
rs_status rs_program_run(int *exit_code, const rs_program *program, int argc, char **argv, rs_error *err);

typedef enum { RS_FROM_DEFAULT, RS_FROM_CONFIG, RS_FROM_FLAG } rs_option_source;

/* Where the option called `name` got its value. */
rs_option_source rs_args_source(const rs_args *args, const char *name);

/* Replaces all that an earlier config had set by the keys of `config`, and keeps a reference to it; NULL leaves the
 * defaults. Keys of the program's other commands, "description" and "$schema" are passed over; any other unknown key is
 * an error. `place` names the config in messages. */
rs_status rs_args_apply_config(rs_args *args, json_t *config, const char *place, rs_error *err);

/* The value that its flag was last given, "true" for a bare one; NULL if the command line lacks the flag. */
const char *rs_args_typed(const rs_args *args, const char *name);

/* Parses `text` into the field of any option that takes one value or a list with commas. The error quotes the value
 * and the rule, but not the option's name. */
rs_status rs_option_parse(void *field, const rs_option *option, const char *text, rs_error *err);

/* The phrases that --help and the manual page share. */
typedef struct {
    char text[256];
} rs_phrase;

rs_phrase rs_option_label(const rs_option *option);        /* "--batch N,..." */
rs_phrase rs_option_default_note(const rs_option *option); /* "(default: 32)" */
rs_phrase rs_command_usage(const rs_program *program, const rs_command *command);
size_t rs_command_count_groups(const rs_command *command);

/* The whole program as a page for man(1). */
void rs_print_manual(FILE *out, const rs_program *program);
void rs_print_program_help(FILE *out, const rs_program *program);
void rs_print_command_help(FILE *out, const rs_program *program, const rs_command *command);
