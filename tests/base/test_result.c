#include "tests/support/unit.h"

#include <math.h>

#include "base/decode.h"
#include "base/random.h"
#include "base/result.h"

#define ONE_CASE(fields) "{\"relspeed\": 1, \"cases\": [{\"name\": \"a\", " fields "}]}"

static rs_status parse(rs_result *out, const char *text, rs_error *err) {
    json_t *json;
    RS_TRY(rs_json_parse_at(&json, text, &(size_t){0}, err));
    rs_status status = rs_result_from_json(out, json, err);
    json_decref(json);
    return status;
}

static char *written(const rs_result *result) {
    rs_error err;
    json_t *json;
    rs_text text = {0};
    assert_ok(rs_result_to_json(&json, result, &err));
    rs_json_write(&text, json);
    json_decref(json);
    return text.data;
}

/* That file is never to be edited: it stands for those that users have saved. */
static void version_1_opens_and_is_written_back_unchanged(void **state) {
    (void)state;
    rs_error err;
    char *text;
    rs_result result;
    assert_ok(rs_load_text(&text, "tests/base/data/result-v1.json", &err));
    assert_ok(parse(&result, text, &err));
    const rs_case *c = rs_result_find(&result, "train/tf32/b16");
    assert_true(rs_case_value(c) == 7.48 && c->sitting[2] == 1 && c->better == RS_BETTER_LOWER);
    assert_true(c->parts[0].ms == 0.041 && isnan(c->check.values[1]));
    char *again = written(&result);
    assert_string_equal(again, text);
    free(again);
    free(text);
    rs_result_free(&result);
}

static void saving_and_loading_keeps_every_bit(void **state) {
    (void)state;
    rs_error err;
    rs_random random = {7};
    rs_result saved = {0}, loaded;
    rs_case *c;
    assert_ok(rs_result_add_case(&c, &saved, "\"quoted\"\n<b>名", "ms", &err));
    for (int i = 0; i < 5000; i++) assert_ok(rs_case_add_sample(c, exp(20 * rs_random_normal(&random)), &err));
    char *text = written(&saved);
    assert_ok(parse(&loaded, text, &err));
    assert_memory_equal(rs_result_find(&loaded, c->name)->samples, c->samples, 5000 * sizeof(double));
    free(text);
    rs_result_free(&saved);
    rs_result_free(&loaded);
}

static void bad_results_are_refused_with_the_place(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"{\"relspeed\": 2, \"cases\": 5}", "upgrade relspeed"},
        {"{\"relspeed\": 1}", "\"cases\" is missing"},
        {"{\"relspeed\": 1, \"cases\": [7]}", "case 1 needs a string as \"name\""},
        {ONE_CASE("\"samples\": [1]"), "case \"a\": \"unit\" is missing"},
        {ONE_CASE("\"unit\": \"ms\""), "\"samples\" is missing"},
        {ONE_CASE("\"unit\": \"ms\", \"samples\": 1"), "\"samples\" must be an array"},
        {ONE_CASE("\"unit\": \"ms\", \"samples\": [1], \"better\": \"up\""), "use \"lower\" or \"higher\""},
        {ONE_CASE("\"unit\": \"ms\", \"samples\": [1], \"check\": {\"name\": \"x\"}"), "\"check\": \"values\""},
        {ONE_CASE("\"unit\": \"ms\", \"samples\": [1], \"parts\": [{\"name\": \"x\"}]"), "part 1 needs"},
        {ONE_CASE("\"unit\": \"ms\", \"samples\": [1], \"memory_bytes\": -1"), "0 or more"},
        {ONE_CASE("\"error\": \"x\"}, {\"name\": \"a\""), "two cases are named \"a\""},
    };
    for (size_t i = 0; i < RS_COUNT(rows); i++) {
        rs_error err;
        rs_result result;
        assert_refused(parse(&result, rows[i][0], &err), rows[i][1]);
    }
}

static void a_bad_measurement_spoils_only_its_case(void **state) {
    (void)state;
    static const char *const samples[] = {"1, -nan", "0", "-2", "null", "\"fast\"", ""};
    for (size_t i = 0; i < RS_COUNT(samples); i++) {
        rs_error err;
        rs_result result;
        rs_text text = {0};
        rs_text_addf(&text,
                     ONE_CASE("\"unit\": \"ms\", \"samples\": [%s]}, "
                              "{\"name\": \"b\", \"unit\": \"ms\", \"samples\": [\"1.5\", 2.5], \"future\": {}"),
                     samples[i]);
        assert_ok(parse(&result, text.data, &err));
        assert_non_null(result.cases[0].error);
        assert_true(isnan(rs_case_value(&result.cases[0])) && rs_case_value(&result.cases[1]) == 2);
        rs_text_free(&text);
        rs_result_free(&result);
    }
}

static rs_status add_run(rs_result *baseline, const char *text, rs_error *err) {
    rs_result run;
    RS_TRY(parse(&run, text, err));
    rs_status status = rs_baseline_add_run(baseline, &run, err);
    rs_result_free(&run);
    return status;
}

static void a_baseline_keeps_one_sample_for_each_process(void **state) {
    (void)state;
    rs_error err;
    rs_result first = {0}, baseline;
    assert_ok(rs_baseline_begin_sitting(&first, &err));
    assert_ok(add_run(&first, ONE_CASE("\"unit\": \"ms\", \"samples\": [1, 9, 2], \"settings\": {\"n\": 1}"), &err));
    char *text = written(&first);
    assert_ok(parse(&baseline, text, &err));
    assert_ok(rs_baseline_begin_sitting(&baseline, &err));
    assert_ok(add_run(&baseline, ONE_CASE("\"unit\": \"s\", \"samples\": [3]"), &err));
    assert_refused(add_run(&baseline, ONE_CASE("\"unit\": \"GB/s\", \"samples\": [3]"), &err), "is in GB/s");
    assert_refused(add_run(&baseline, ONE_CASE("\"unit\": \"s\", \"samples\": [3], \"settings\": {\"n\": 2}"), &err),
                   "other settings");
    const rs_case *c = baseline.cases;
    assert_true(baseline.per_process && c->n_samples == 2);
    assert_true(c->samples[0] == 2 && c->sitting[0] == 0 && c->samples[1] == 3000 && c->sitting[1] == 1);
    free(text);
    rs_result_free(&first);
    rs_result_free(&baseline);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_opens_and_is_written_back_unchanged),
        cmocka_unit_test(saving_and_loading_keeps_every_bit),
        cmocka_unit_test(bad_results_are_refused_with_the_place),
        cmocka_unit_test(a_bad_measurement_spoils_only_its_case),
        cmocka_unit_test(a_baseline_keeps_one_sample_for_each_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
