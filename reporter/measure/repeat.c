/* The shell command that repeats a comparison on another machine. */
#include <string.h>

#include "reporter/measure/session.h"

/* Those that say where things are kept here, or that the sides stand for. */
static bool is_left_out(const char *name) {
    static const char *const names[] = {"git", "save", "work-dir", "private-cache", "verbose"};
    for (size_t i = 0; i < RS_COUNT(names); i++)
        if (!strcmp(name, names[i])) return true;
    return false;
}

static void add_typed_flags(rs_text *line, const rs_option_group *group, const rs_args *args) {
    for (const rs_option *option = group->options; option < group->options + group->n_options; option++) {
        const char *typed = rs_args_typed(args, option->name);
        if (!typed || is_left_out(option->name)) continue;
        rs_text_addf(line, " --%s", option->name);
        if (option->type == RS_OPTION_FLAG && !strcmp(typed, "true")) continue;
        rs_text_add_char(line, option->type == RS_OPTION_FLAG || rs_after(typed, "--") ? '=' : ' ');
        rs_text_add_shell_word(line, typed);
    }
}

rs_status rs_session_write_repeat(rs_session *session, const rs_args *args, rs_error *err) {
    static const rs_command compare = {.groups = {RS_COMPARE_GROUPS(0)}};
    const rs_side *sides = session->comparison->sides;
    rs_text line = {0};
    rs_text_add(&line, "relspeed compare");
    if (session->kinds[RS_BASE] == RS_SIDE_REVISION) {
        rs_text_addf(&line, " --git %s", sides[RS_BASE].commit);
        if (sides[RS_HEAD].commit) rs_text_addf(&line, "..%s", sides[RS_HEAD].commit);
    }
    for (rs_role role = RS_BASE; role <= RS_HEAD; role++) {
        bool named = session->kinds[role] == RS_SIDE_COMMAND ||
                     (role == RS_BASE ? session->flags->against_itself
                                      : session->kinds[role] == RS_SIDE_CHECKOUT && session->flags->side.sides[role]);
        if (!named || rs_args_typed(args, rs_role_name(role))) continue;
        rs_text_addf(&line, " --%s ", rs_role_name(role));
        rs_text_add_shell_word(&line, sides[role].command);
    }
    for (size_t g = 0; compare.groups[g].group; g++) add_typed_flags(&line, compare.groups[g].group, args);
    return rs_text_take(&session->comparison->repeat, &line, err);
}
