/* The manual page, from the option tables. */
#include "base/options.h"

#include <string.h>

/* `text` on lines of its own, none of which roff takes for a request. */
static void print_text(FILE *out, const char *text) {
    fputs("\\&", out);
    for (; *text; text++) {
        static const char special[] = "\\-'`^~\n";
        static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ha", "\\(ti", "\n.br\n\\&"};
        const char *found = strchr(special, *text);
        if (found)
            fputs(escapes[found - special], out);
        else
            fputc(*text, out);
    }
    fputc('\n', out);
}

static void print_bold(FILE *out, const char *text) {
    fputs(".B\n", out);
    print_text(out, text);
}

static void print_examples(FILE *out, const char *examples) {
    fputs(".RS\n.EX\n", out);
    print_text(out, examples);
    fputs(".EE\n.RE\n", out);
}

static void print_option(FILE *out, const rs_option *option) {
    fputs(".TP\n", out);
    print_bold(out, rs_option_label(option).text);
    print_text(out, option->help);
    if (option->fallback) print_text(out, rs_option_default_note(option).text);
}

static const rs_command *first_user(const rs_program *program, const rs_option_group *group) {
    for (size_t c = 0; c < program->n_commands; c++)
        for (size_t g = 0; g < rs_command_count_groups(program->commands[c]); g++)
            if (program->commands[c]->groups[g].group == group) return program->commands[c];
    return NULL;
}

/* A group that commands share is spelled out once. */
static void print_group(FILE *out, const rs_program *program, const rs_command *command, const rs_option_group *group) {
    const rs_command *first = first_user(program, group);
    if (first && first != command) {
        fprintf(out, ".PP\n\\fI%s:\\fR as for \\fB%s\\fR.\n", group->title, first->name);
        return;
    }
    fprintf(out, ".PP\n\\fI%s:\\fR\n", group->title);
    for (size_t i = 0; i < group->n_options; i++) print_option(out, &group->options[i]);
}

static void print_command(FILE *out, const rs_program *program, const rs_command *command) {
    fprintf(out, ".SS %s\n", command->name);
    print_bold(out, rs_command_usage(program, command).text);
    fputs(".PP\n", out);
    print_text(out, command->summary);
    if (command->details) {
        fputs(".PP\n", out);
        print_text(out, command->details);
    }
    for (size_t g = 0; g < rs_command_count_groups(command); g++)
        print_group(out, program, command, command->groups[g].group);
    if (!command->examples) return;
    fputs(".PP\n\\fIExamples:\\fR\n", out);
    print_examples(out, command->examples);
}

void rs_print_manual(FILE *out, const rs_program *program) {
    fprintf(out, ".TH %s 1 \"\" \"%s\"\n.nr HY 0\n.nh\n.ad l\n", program->name, program->version);
    fprintf(out, ".SH NAME\n%s \\- ", program->name);
    print_text(out, program->summary);
    fprintf(out, ".SH SYNOPSIS\n\\fB%s\\fR COMMAND [OPTIONS]\n.br\n", program->name);
    fprintf(out, "\\fB%s\\fR \\-\\-help | \\-\\-man | \\-\\-version\n", program->name);
    fputs(".SH COMMANDS\n", out);
    for (size_t c = 0; c < program->n_commands; c++) print_command(out, program, program->commands[c]);
    if (program->exit_codes) {
        fputs(".SH EXIT STATUS\n", out);
        print_text(out, program->exit_codes);
    }
    if (program->examples) {
        fputs(".SH EXAMPLES\n", out);
        print_examples(out, program->examples);
    }
    fputs(".SH SEE ALSO\nThe whole manual is installed in share/doc/relspeed/docs.\n", out);
}
