#include "reporter/judge/condense.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "reporter/judge/mismatch.h"

/* In numbers, strings and keys of JSON, each of which takes up to 100 bytes of memory when it is read back. */
enum { WHOLE_RUNS_WEIGHT = 500000, CASE_WEIGHT = 10, PART_WEIGHT = 16 };

static size_t weight_of(const rs_result *result) {
    size_t weight = 0;
    for (const rs_case *c = result->cases; c < result->cases + result->n_cases; c++) {
        const json_t *details[] = {c->settings, c->method, c->kernels, c->health, c->metrics};
        for (size_t i = 0; i < RS_COUNT(details); i++) weight += details[i] ? 4 + 2 * json_object_size(details[i]) : 0;
        weight += CASE_WEIGHT + c->n_samples + c->check.n_values + PART_WEIGHT * c->n_parts;
    }
    return weight;
}

static bool is_plain(const rs_case *c) { return c->n_samples && !c->error && !c->failed_repetition; }

static bool differs_in_figures_alone(rs_pool *pool, const rs_case *first, const rs_case *c) {
    rs_match match = {.pool = pool, .head = first, .other = c, .role = RS_HEAD, .live = true};
    return is_plain(first) && is_plain(c) && strcmp(first->unit, c->unit) == 0 && first->better == c->better &&
           rs_case_shares_gpu(first) == rs_case_shares_gpu(c) && !rs_match_other_work(&match) &&
           !rs_match_dropped_check(&match) && !rs_match_not_finite(&match) && !rs_match_wrong_output(&match);
}

/* Moves each case of `whole` to `figures` or to `rest`. */
static rs_status sort_out(rs_figures *figures, rs_result *rest, rs_result *whole, const rs_result *first,
                          rs_error *err) {
    rs_pool *pool = rs_pool_create();
    rs_status status = pool ? RS_OK : rs_fail_memory(err);
    for (size_t i = 0; i < first->n_cases; i++) figures[i] = (rs_figures){NAN, NAN, NAN};
    for (rs_case *c = whole->cases; status == RS_OK && c < whole->cases + whole->n_cases; c++) {
        const rs_case *known = rs_result_find(first, c->name);
        if (known && differs_in_figures_alone(pool, known, c))
            figures[known - first->cases] =
                (rs_figures){rs_case_value(c), rs_case_mean(c, c->better), rs_case_memory(c)};
        else
            status = rs_result_take_case(rest, c, err);
    }
    rs_pool_destroy(pool);
    return status;
}

rs_status rs_condense_last_run(rs_side *side, rs_error *err) {
    const rs_result *first = &side->runs[0].result;
    if (side->n_runs < 2 || side->n_runs * weight_of(first) <= WHOLE_RUNS_WEIGHT) return RS_OK;
    rs_run *run = &side->runs[side->n_runs - 1];
    if (!(run->figures = calloc(first->n_cases, sizeof *run->figures))) return rs_fail_memory(err);
    rs_result whole = run->result;
    run->result = (rs_result){.notes = json_incref(whole.notes)};
    rs_status status = sort_out(run->figures, &run->result, &whole, first, err);
    rs_result_free(&whole);
    return status;
}
