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

__attribute__((format(printf, 2, 3))) static void append(rs_phrase *phrase, const char *format, ...) {
    size_t used = strlen(phrase->text);
    va_list args;
    va_start(args, format);
    vsnprintf(phrase->text + used, sizeof phrase->text - used, format, args);
    va_end(args);
}

rs_phrase rs_option_label(const rs_option *option) {
    rs_phrase label = {0};
    if (option->positional)
        append(&label, "%s", value_name(option));
    else if (option->type == RS_OPTION_JSON)
        append(&label, "\"%s\" (config only)", option->name);
    else if (option->type == RS_OPTION_FLAG)
        append(&label, "--%s", option->name);
    else
        append(&label, "--%s %s%s", option->name, value_name(option),
               option->type == RS_OPTION_CHOICES && !option->value ? ",..." : "");
    return label;
}

rs_phrase rs_option_default_note(const rs_option *option) {
    rs_phrase note = {0};
    if (option->fallback) append(&note, "(default: %s)", option->fallback);
    return note;
}

static void print_option(FILE *out, const rs_option *option) {
    int column = fprintf(out, "  %s", rs_option_label(option).text);
    if (column + 2 > HELP_COLUMN) {
        fputc('\n', out);
        column = 0;
    }
    fprintf(out, "%*s", HELP_COLUMN - column, "");
    column = print_wrapped(out, option->help, HELP_COLUMN, HELP_COLUMN);
    print_wrapped(out, rs_option_default_note(option).text, column, HELP_COLUMN);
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

static void add_usage_of_group(rs_phrase *usage, const rs_option_group *group) {
    for (const rs_option *option = group->options; option < group->options + group->n_options; option++) {
        const char *more = option->type == RS_OPTION_TEXTS ? "..." : "";
        if (option->positional)
            append(usage, option->required ? " %s%s" : " [%s%s]", value_name(option), more);
        else if (option->required)
            append(usage, " --%s %s", option->name, value_name(option));
    }
}

size_t rs_command_count_groups(const rs_command *command) {
    size_t count = 0;
    while (count < RS_COMMAND_MAX_GROUPS && command->groups[count].group) count++;
    return count;
}

rs_phrase rs_command_usage(const rs_program *program, const rs_command *command) {
    rs_phrase usage = {0};
    append(&usage, "%s %s", program->name, command->name);
    for (size_t g = 0; g < rs_command_count_groups(command); g++) add_usage_of_group(&usage, command->groups[g].group);
    append(&usage, " [OPTIONS]");
    return usage;
}

void rs_print_command_help(FILE *out, const rs_program *program, const rs_command *command) {
    fprintf(out, "%s\n\nUsage: %s\n", command->summary, rs_command_usage(program, command).text);
    if (command->details) {
        fputc('\n', out);
        print_wrapped(out, command->details, 0, 0);
        fputc('\n', out);
    }
    for (size_t g = 0; g < rs_command_count_groups(command); g++) {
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
