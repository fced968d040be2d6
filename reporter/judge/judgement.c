#include "reporter/judge/judgement.h"

#include <string.h>

enum { MAX_WARNINGS = 50 };

const char *rs_verdict_name(rs_verdict verdict) {
    static const char *const names[] = {"pass", "inconclusive", "fail", "invalid"};
    return names[verdict];
}

rs_role rs_test_side(rs_test_kind kind) {
    static const rs_role sides[] = {RS_BASE, RS_REFERENCE, RS_ANCHOR, RS_HEAD, RS_BASE};
    return sides[kind];
}

int rs_judgement_exit_code(const rs_judgement *judgement, bool strict) {
    const int codes[] = {0, strict || judgement->leans ? 3 : 0, 1, 2};
    return codes[judgement->verdict];
}

static void add_line(rs_pool *pool, const char ***lines, size_t *count, const char *text) {
    const char **grown = rs_pool_grow(pool, *lines, *count, sizeof *grown);
    if (!grown) return;
    *lines = grown;
    grown[(*count)++] = text;
}

void rs_judgement_problem(rs_judgement *judgement, const char *text) {
    add_line(judgement->pool, &judgement->problems, &judgement->n_problems, text);
}

void rs_judgement_warn(rs_judgement *judgement, const char *text) {
    if (judgement->n_warnings == MAX_WARNINGS) return;
    for (size_t i = 0; i < judgement->n_warnings; i++)
        if (strcmp(judgement->warnings[i], text) == 0) return;
    add_line(judgement->pool, &judgement->warnings, &judgement->n_warnings, text);
}

void rs_case_reject(rs_judged_case *judged, const char *problem) {
    if (!problem || (judged->problem && !judged->acceptable)) return;
    judged->problem = problem;
    judged->acceptable = false;
}

void rs_case_reject_acceptably(rs_judged_case *judged, const char *problem) {
    if (!problem || judged->problem) return;
    judged->problem = problem;
    judged->acceptable = true;
}

void rs_judgement_free(rs_judgement *judgement) {
    rs_pool_destroy(judgement->pool);
    *judgement = (rs_judgement){0};
}
