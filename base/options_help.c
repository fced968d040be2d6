/* --help, from the option tables. */
#include "base/options.h"

#include <string.h>

enum { WIDTH = 100, HELP_COLUMN = 30 };

static const char *value_name(const rs_option *option) {
    static const char *const names[] = {
        [RS_OPTION_TEXT] = "TEXT",  [RS_OPTION_INT] = "N",        [RS_OPTION_SEED] = "N",
        [RS_OPTION_NUMBER] = "X",   [RS_OPTION_SECONDS] = "TIME", [RS_OPTION_INTS] = "N,...",
        [RS_OPTION_TEXTS] = "TEXT", [RS_OPTION_CONFIG] = "FILE"};
    if (option->value) return option->value;
    return option->choices ? option->choices : names[option->type];
}

/* Continues a line that has reached `column`, and returns the column reached. */
static int print_wrapped(FILE *out, const char *text, int column, int indent) {
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > WIDTH) column = fprintf(out, "\n%*s", indent, "") - 1;
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text == '\n') column = fprintf(out, "\n%*s", indent, "") - 1;
        text += *text != '\0';
    }
    return column;
}

static int print_option_name(FILE *out, const rs_option *option) {
    if (option->positional) return fprintf(out, "  %s", value_name(option));
    if (option->type == RS_OPTION_JSON) return fprintf(out, "  \"%s\" (config only)", option->name);
    if (option->type == RS_OPTION_FLAG) return fprintf(out, "  --%s", option->name);
    return fprintf(out, "  --%s %s%s", option->name, value_name(option),
                   option->type == RS_OPTION_CHOICES && !option->value ? ",..." : "");
}

static void print_option(FILE *out, const rs_option *option) {
    int column = print_option_name(out, option);
    if (column + 2 > HELP_COLUMN) {
        fputc('\n', out);
        column = 0;
    }
    fprintf(out, "%*s", HELP_COLUMN - column, "");
    column = print_wrapped(out, option->help, HELP_COLUMN, HELP_COLUMN);
    if (option->fallback) {
        char note[WIDTH * 2];
        snprintf(note, sizeof note, "(default: %s)", option->fallback);
        print_wrapped(out, note, column, HELP_COLUMN);
    }
    fputc('\n', out);
}

static void print_examples(FILE *out, const char *examples) {
    if (!examples) return;
    fputs("\nExamples:\n", out);
    while (*examples) {
        int length = (int)strcspn(examples, "\n");
        fprintf(out, "  %.*s\n", length, examples);
        examples += length + (examples[length] == '\n');
    }
}

static void print_usage_of_group(FILE *out, const rs_option_group *group) {
    for (const rs_option *option = group->options; option < group->options + group->n_options; option++) {
        const char *more = option->type == RS_OPTION_TEXTS ? "..." : "";
        if (option->positional)
            fprintf(out, option->required ? " %s%s" : " [%s%s]", value_name(option), more);
        else if (option->required)
            fprintf(out, " --%s %s", option->name, value_name(option));
    }
}

void rs_print_command_help(FILE *out, const rs_program *program, const rs_command *command) {
    size_t n_groups = 0;
    while (n_groups < RS_COMMAND_MAX_GROUPS && command->groups[n_groups].group) n_groups++;
    fprintf(out, "%s\n\nUsage: %s %s", command->summary, program->name, command->name);
    for (size_t g = 0; g < n_groups; g++) print_usage_of_group(out, command->groups[g].group);
    fputs(" [OPTIONS]\n", out);
    if (command->details) {
        fputc('\n', out);
        print_wrapped(out, command->details, 0, 0);
        fputc('\n', out);
    }
    for (size_t g = 0; g < n_groups; g++) {
        const rs_option_group *group = command->groups[g].group;
        fprintf(out, "\n%s:\n", group->title);
        for (size_t i = 0; i < group->n_options; i++) print_option(out, &group->options[i]);
    }
    print_examples(out, command->examples);
}

void rs_print_program_help(FILE *out, const rs_program *program) {
    fprintf(out, "%s\n\nUsage: %s COMMAND [OPTIONS]\n\nCommands:\n", program->summary, program->name);
    for (size_t i = 0; i < program->n_commands; i++)
        fprintf(out, "  %-12s %s\n", program->commands[i]->name, program->commands[i]->summary);
    fprintf(out, "\n`%s COMMAND --help` lists a command's options.\n", program->name);
    print_examples(out, program->examples);
}
