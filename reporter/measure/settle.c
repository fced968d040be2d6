#include "reporter/measure/settle.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "reporter/git/git.h"
#include "reporter/judge/hardware.h"

/* Where and how a case of a baseline was last measured. Any field may be NULL. */
typedef struct {
    const char *commit, *command, *command_hash;
    json_t *environment;
} origin;

/* A history's record has no sittings, and those of version 0.1 name no commit: then the file's own fields tell. */
static origin find_origin(const rs_result *baseline, const rs_case *c) {
    size_t last = json_array_size(baseline->sittings) - 1, index = c->sitting ? c->sitting[c->n_samples - 1] : last;
    const json_t *sitting = json_array_get(baseline->sittings, index);
    if (json_object_get(sitting, "command_hash"))
        return (origin){rs_json_get_string(sitting, "commit"), NULL, rs_json_get_string(sitting, "command_hash"),
                        json_object_get(sitting, "environment")};
    if (index != last) return (origin){0};
    return (origin){rs_json_get_string(baseline->extra, "commit"), rs_json_get_string(baseline->extra, "command"),
                    rs_json_get_string(baseline->extra, "command_hash"), baseline->environment};
}

/* The first key, if any, that one of them has and the other lacks or gives otherwise. That the GPU went unused is a
 * fact of the runner, and not of the machine. */
static const char *first_difference(json_t *a, json_t *b) {
    const char *key;
    json_t *value;
    json_object_foreach(a, key, value) {
        if (!json_equal(value, json_object_get(b, key)) && strcmp(key, RS_GPU_UNUSED) != 0) return key;
    }
    json_object_foreach(b, key, value) {
        if (!json_object_get(a, key) && strcmp(key, RS_GPU_UNUSED) != 0) return key;
    }
    return NULL;
}

static bool was_recorded_with(const origin *o, const char *command) {
    if (o->command_hash) return strcmp(o->command_hash, rs_baseline_command_hash(command).text) == 0;
    return !o->command || strcmp(o->command, command) == 0;
}

/* Both sides would run such a program, whatever their commits hold. The system's own, like /bin/sh, are no matter. */
static bool names_outside_program(const char *command) {
    for (size_t size; *command; command += size + (command[size] != '\0')) {
        size = strcspn(command, " \t\n;&|'\"=");
        rs_path word;
        struct stat info;
        snprintf(word.text, sizeof word.text, "%.*s", (int)size, command);
        if (rs_after(word.text, "~/")) return true;
        bool outside =
            rs_after(word.text, "../") || (word.text[0] == '/' && !rs_after(word.text, "/bin/") &&
                                           !rs_after(word.text, "/usr/bin/") && !strstr(word.text, "/bin/python"));
        if (outside && stat(word.text, &info) == 0 && S_ISREG(info.st_mode) && (info.st_mode & 0111)) return true;
    }
    return false;
}

static rs_status check_origin(const origin *o, const rs_comparison *comparison, const char *command, rs_error *why) {
    const char *changed = first_difference(o->environment, rs_comparison_environment(comparison, RS_HEAD));
    if (!o->commit) return rs_fail(why, RS_INVALID, "it was not recorded at a commit");
    if (changed)
        return rs_fail(why, RS_INVALID, "%.100s has changed since it was recorded, which may be the cause", changed);
    if (!was_recorded_with(o, command)) return rs_fail(why, RS_INVALID, "it was recorded with another command");
    if (names_outside_program(command))
        return rs_fail(why, RS_INVALID, "the command names a program that is not built from the commit");
    return RS_OK;
}

/* Leaves `*commit` NULL if no case leans to a loss against that side. */
static rs_status find_commit(const char **commit, const rs_judgement *judgement, rs_test_kind kind, const char *command,
                             rs_error *why) {
    rs_role role = rs_test_side(kind);
    const rs_side *side = &judgement->comparison->sides[role];
    for (const rs_judged_case *c = judgement->cases; side->file && c < judgement->cases + judgement->n_cases; c++) {
        if (!c->leans || !c->tests[kind].leans) continue;
        origin o = find_origin(&side->runs[0].result, c->example[role]);
        RS_TRY(check_origin(&o, judgement->comparison, command, why));
        if (*commit && strcmp(*commit, o.commit) != 0)
            return rs_fail(why, RS_INVALID, "its cases were recorded at different commits");
        *commit = o.commit;
    }
    return RS_OK;
}

/* A CI job's shallow clone lacks the commit, and may fetch it. */
static rs_status plan_side(rs_settlement *plan, const rs_judgement *judgement, rs_test_kind kind, rs_error *why) {
    const rs_history_place *history = &plan->flags.history;
    const char *commit = NULL;
    char **resolved = &plan->commits[rs_test_side(kind)];
    RS_TRY(find_commit(&commit, judgement, kind, plan->flags.runner.run, why));
    if (!commit) return RS_OK;
    bool is_id = !commit[strspn(commit, "0123456789abcdef")];
    if (is_id && rs_git_resolve(resolved, NULL, commit, why) == RS_OK) return RS_OK;
    if (is_id && history->remote && rs_remote_resolve(resolved, &history->access, commit, why) == RS_OK) return RS_OK;
    *resolved = NULL;
    return rs_fail(why, RS_INVALID, "its commit %.12s is not in this repository", commit);
}

static rs_status plan_sides(rs_settlement *plan, const rs_judgement *judgement, rs_error *why) {
    RS_TRY(plan_side(plan, judgement, RS_VS_BASE, why));
    RS_TRY(plan_side(plan, judgement, RS_VS_ANCHOR, why));
    plan->possible = plan->commits[RS_BASE] || plan->commits[RS_ANCHOR];
    if (plan->commits[RS_ANCHOR]) plan->flags.gate.anchor = plan->commits[RS_ANCHOR];
    if (!plan->commits[RS_BASE]) return RS_OK;
    plan->flags.build.git = plan->commits[RS_BASE];
    plan->flags.side.sides[RS_BASE] = plan->flags.side.sides[RS_HEAD] = NULL;
    return RS_OK;
}

rs_status rs_settlement_plan(rs_settlement *plan, rs_comparison *comparison, const rs_compare_flags *flags,
                             rs_error *err) {
    *plan = (rs_settlement){.flags = *flags};
    const rs_side *sides = comparison->sides;
    /* The comparison's own copy of the command has its secrets hidden. */
    if (flags->side.sides[RS_HEAD]) plan->flags.runner.run = flags->side.sides[RS_HEAD];
    if (!sides[RS_HEAD].command || comparison->rules.own_slack || (!sides[RS_BASE].file && !sides[RS_ANCHOR].file))
        return RS_OK;
    rs_judgement judgement;
    rs_error why;
    RS_TRY(rs_judge(&judgement, comparison, err));
    bool refused = judgement.leans && plan_sides(plan, &judgement, &why) != RS_OK;
    rs_judgement_free(&judgement);
    if (!refused) return RS_OK;
    return rs_comparison_add_note(comparison, err, "Live pairs could not stand in for the baseline, as %s.",
                                  why.message);
}

void rs_settlement_free(rs_settlement *plan) {
    for (rs_role role = 0; role < RS_N_ROLES; role++) free(plan->commits[role]);
}
