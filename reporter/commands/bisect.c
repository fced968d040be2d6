/* relspeed bisect */
#include <math.h>
#include <stdlib.h>

#include "base/progress.h"
#include "reporter/commands/commands.h"
#include "reporter/measure/bisect.h"
#include "reporter/render/escape.h"

enum { EXIT_NO_LOSS = 2, EXIT_RANGE = 3 };

typedef struct {
    rs_compare_flags compare;
    rs_print_flags print;
} settings;

static const char *const state_names[] = {"untried", "good", "slow", "skipped"};

static void log_commit(const rs_commit *commit) {
    char speed[16] = "";
    if (!isnan(commit->speed)) snprintf(speed, sizeof speed, "%.3f", commit->speed);
    rs_note("%.12s  %-7s  %5s  %s", commit->id, state_names[commit->state], speed,
            commit->reason ? commit->reason : commit->subject);
}

static void print_commit(const char *lead, const rs_commit *commit) {
    rs_error line; /* for its handling of control characters */
    rs_error_set(&line, "%s%s %s", lead, commit->id, commit->subject);
    puts(line.message);
}

static void print_finding(const rs_bisection *bisection) {
    const rs_commit *first = &bisection->commits[bisection->first], *last = &bisection->commits[bisection->last];
    putchar('\n');
    if (first == last) {
        if (last->is_merge) printf("It is a merge; to look inside, bisect %.12s^1...%.12s^2\n", last->id, last->id);
        print_commit("First slow commit: ", last);
        return;
    }
    for (const rs_commit *commit = first; commit <= last; commit++) print_commit("  ", commit);
    printf("The first slow commit is one of these %td: %s^..%s\n", last - first + 1, first->id, last->id);
}

/* On one line, so that the last line names the commit. */
static rs_status print_line(const json_t *root, rs_error *err) {
    char *raw = json_dumps(root, JSON_REAL_PRECISION(6));
    rs_text line = {.failed = !raw};
    if (raw) rs_escape_json(&line, raw);
    rs_status status = line.failed ? rs_fail_memory(err) : RS_OK;
    if (status == RS_OK) puts(rs_text_view(&line));
    rs_text_free(&line);
    free(raw);
    return status;
}

static rs_status print_json(const rs_bisection *bisection, bool found, rs_error *err) {
    json_t *candidates = json_array(), *tried = json_array();
    for (size_t i = 0; i < bisection->n_commits; i++) {
        const rs_commit *commit = &bisection->commits[i];
        if (found && i >= bisection->first && i <= bisection->last)
            json_array_append_new(candidates, json_string(commit->id));
        if (commit->state == RS_COMMIT_UNTRIED) continue;
        json_array_append_new(tried,
                              json_pack("{s:s, s:o, s:s, s:o, s:o}", "commit", commit->id, "subject",
                                        rs_json_string(commit->subject), "state", state_names[commit->state], "speed",
                                        rs_json_number(commit->speed), "reason", rs_json_string(commit->reason)));
    }
    const char *culprit = found && bisection->first == bisection->last ? bisection->commits[bisection->last].id : NULL;
    json_t *root = json_pack("{s:i, s:s, s:s?, s:o, s:o}", "relspeed", RS_RESULT_VERSION, "kind", "bisection", "commit",
                             culprit, "candidates", candidates, "tried", tried);
    if (!root) return rs_fail_memory(err);
    rs_status status = print_line(root, err);
    json_decref(root);
    return status;
}

static rs_status report(int *exit_code, const rs_bisection *bisection, const settings *s, rs_error *err) {
    bool found = bisection->commits[bisection->last].state == RS_COMMIT_SLOW;
    if (s->print.format == RS_RENDER_JSON) {
        RS_TRY(print_json(bisection, found, err));
    } else {
        RS_TRY(rs_print_verdict(exit_code, &bisection->evidence, &(rs_print_flags){RS_RENDER_TABLE}, false, err));
        if (found) print_finding(bisection);
        if (!found) puts("\nNothing to bisect: the last commit was not found slower than the first.");
    }
    *exit_code = found ? (bisection->first == bisection->last ? 0 : EXIT_RANGE) : EXIT_NO_LOSS;
    return s->compare.pair.save ? rs_comparison_save(&bisection->evidence, s->compare.pair.save, err) : RS_OK;
}

static rs_status run(int *exit_code, void *untyped, rs_args *args, rs_error *err) {
    const settings *s = untyped;
    if (!s->compare.build.git) return rs_fail(err, RS_INVALID, "say where to search with --git GOOD..BAD");
    RS_TRY(rs_flags_check_text_or_json(&s->print, args, err));
    rs_bisection bisection;
    rs_status status = rs_bisect(&bisection, &s->compare, args, log_commit, err);
    if (status == RS_OK) status = report(exit_code, &bisection, s, err);
    rs_bisection_free(&bisection);
    return status;
}

const rs_command rs_bisect_command = {
    .name = "bisect",
    .summary = "Find the commit that lost the speed",
    .details = "Takes --git GOOD..BAD, and holds commits between them against GOOD, on the cases that BAD fails. The "
               "last line of output names the commit.\nExit status: 0 found, 3 only a range, 2 no loss or invalid.",
    .examples = "relspeed bisect --git v1.2..main --build make --run ./bench",
    .settings_size = sizeof(settings),
    .groups = {{&rs_build_options, offsetof(settings, compare.build)},
               RS_MEASURE_GROUPS(offsetof(settings, compare)),
               {&rs_print_options, offsetof(settings, print)}},
    .run = run,
};
