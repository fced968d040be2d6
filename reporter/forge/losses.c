#include "reporter/forge/losses.h"

#include <math.h>
#include <string.h>

#include "base/random.h"

/* Entries that name no case. They are a stored format, like the hashes. */
#define OTHER_FIGURES "*"
#define OTHER_PROBLEMS "!"
#define NOISE "?"

enum { BYTES_PER_ENTRY = 22 };
/* What was shown as a wide interval accepts no more than this share of the estimate. */
static const double WIDEST_INTERVAL = 0.9;

typedef struct {
    char text[16];
} key;

static key key_of(const char *name, uint64_t kind) {
    key k;
    uint64_t hash = rs_random_bits(&(rs_random){rs_hash_text(name) ^ kind});
    snprintf(k.text, sizeof k.text, "%08x", (unsigned)(hash >> 32));
    return k;
}

/* What could not be compared may hide any loss, so accepting it covers no later commit. */
static key key_of_problem(const rs_judged_case *judged, const char *sha) {
    return key_of(judged->name, judged->lost ? RS_N_TESTS : rs_hash_text(sha));
}

static key key_of_failure(const rs_failure *failure, const char *sha) {
    const char *waiver = failure->waiver ? failure->waiver : "";
    return key_of(waiver, strcmp(waiver, RS_NOT_COMPARED) == 0 ? rs_hash_text(sha) : 0);
}

static double scaled(const rs_test *test, rs_test_kind kind, double value) {
    if (kind == RS_MEMORY) return (test->other * (1 + test->limit) + 1) / (test->head + 1);
    return kind == RS_MAX_MS ? test->limit / value : value / test->limit;
}

static bool blocks(const rs_test *test) { return test->gated && (test->verdict == RS_VERDICT_FAIL || test->leans); }

/* The same code will measure a little differently next time. */
static double floor_of(const rs_test *test, rs_test_kind kind) {
    double estimate = scaled(test, kind, test->value);
    double margin = kind == RS_VS_BASE ? fmin(fmax(test->limit, RS_DEFAULT_MIN_SPEED), 1) : RS_DEFAULT_MIN_SPEED;
    double worst = blocks(test) ? scaled(test, kind, kind == RS_MAX_MS ? test->high : test->low) : estimate;
    double lowest = isnan(worst) ? estimate * margin : fmin(estimate * margin, fmax(worst, estimate * WIDEST_INTERVAL));
    double unit = pow(10, 3 - floor(log10(lowest)));
    return floor(lowest * unit) / unit;
}

static rs_status put(json_t *losses, const char *name, const char *overflow, double lowest, size_t max_bytes,
                     rs_error *err) {
    if (json_object_size(losses) * BYTES_PER_ENTRY >= max_bytes) name = overflow;
    return rs_json_put(&losses, name, rs_json_number(fmin(lowest, rs_json_get_number(losses, name))), err);
}

/* A case that an early stop left undecided has shown its loss too, if its estimate is past the limit. */
static rs_status list_case(json_t *losses, const rs_judged_case *judged, const char *sha, size_t max_bytes,
                           rs_error *err) {
    if (judged->problem) return put(losses, key_of_problem(judged, sha).text, OTHER_PROBLEMS, 0, max_bytes, err);
    for (rs_test_kind kind = 0; kind < RS_N_TESTS; kind++) {
        const rs_test *test = &judged->tests[kind];
        if (blocks(test) || (test->gated && scaled(test, kind, test->value) < 1))
            RS_TRY(put(losses, key_of(judged->name, kind).text, OTHER_FIGURES, floor_of(test, kind), max_bytes, err));
    }
    return RS_OK;
}

rs_status rs_losses_list(json_t **losses, const rs_judgement *judgement, const char *sha, size_t max_bytes,
                         rs_error *err) {
    const rs_comparison *comparison = judgement->comparison;
    *losses = NULL;
    RS_TRY(rs_json_put(losses, NOISE, json_integer(0), err));
    for (size_t i = 0; i < comparison->n_failures; i++)
        RS_TRY(put(*losses, key_of_failure(&comparison->failures[i], sha).text, NOISE, 0, max_bytes, err));
    for (size_t i = 0; i < judgement->n_cases; i++)
        RS_TRY(list_case(*losses, judgement->worst_first[i], sha, max_bytes, err));
    return RS_OK;
}

static bool covers_case(const json_t *losses, const rs_judged_case *judged, const char *sha) {
    if (judged->problem)
        return json_object_get(losses, key_of_problem(judged, sha).text) || json_object_get(losses, OTHER_PROBLEMS);
    for (rs_test_kind kind = 0; kind < RS_N_TESTS; kind++) {
        const rs_test *test = &judged->tests[kind];
        double lowest = rs_json_get_number(losses, key_of(judged->name, kind).text);
        if (isnan(lowest)) lowest = rs_json_get_number(losses, OTHER_FIGURES);
        if (blocks(test) && !(scaled(test, kind, test->value) >= lowest)) return false;
    }
    return true;
}

bool rs_losses_cover(const char **beyond, const json_t *losses, const rs_judgement *judgement, const char *sha) {
    const rs_comparison *comparison = judgement->comparison;
    *beyond = NULL;
    if (!json_object_get(losses, NOISE)) return false;
    for (size_t i = 0; i < comparison->n_failures; i++)
        if (!json_object_get(losses, key_of_failure(&comparison->failures[i], sha).text)) return false;
    for (size_t i = 0; i < judgement->n_cases && !*beyond; i++)
        if (!covers_case(losses, judgement->worst_first[i], sha)) *beyond = judgement->worst_first[i]->name;
    return !*beyond;
}
