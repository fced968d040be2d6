#include "tests/support/unit.h"

#include <errno.h>
#include <math.h>

#include "base/decode.h"
#include "base/json.h"
#include "base/random.h"
#include "base/unit.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static void saved_forms_decode_alike(void **state) {
    (void)state;
    static const struct {
        const char *bytes;
        size_t size;
        const char *text;
    } forms[] = {
        {BYTES("\xef\xbb\xbfµs\r\nb\r\r\nc\rd"), "µs\nb\nc\nd"},
        {BYTES("\xff\xfe\xb5\0s\0\r\0\n\0\x3d\xd8\0\xde"), "µs\n\U0001F600"},
        {BYTES("\xfe\xff\0\xb5\0s"), "µs"},
        {BYTES("m\0s\0"), "ms"},
        {BYTES("\0m\0s"), "ms"},
        {BYTES("\xb5s"), "µs"},
        {BYTES("\033[1;32mok\033[0m\033[K\033"), "ok"},
        {BYTES("ms\033(B\033[m\033("), "ms("},
        {BYTES("\033]0;title\aa\033]8;;file:b\033\\b\033]8;;\033\\\033]cut\nc"), "ab\nc"},
        {BYTES("a stray\0 byte"), "a stray byte"},
        {BYTES(""), ""},
    };
    for (size_t i = 0; i < RS_COUNT(forms); i++) {
        rs_error err;
        char *text;
        assert_ok(rs_decode_text(&text, forms[i].bytes, forms[i].size, &err));
        assert_string_equal(text, forms[i].text);
        free(text);
    }
}

static void binary_data_is_named(void **state) {
    (void)state;
    rs_error err;
    char *text;
    assert_refused(rs_decode_text(&text, BYTES("\x1f\x8b\x08"), &err), "gzip");
    assert_refused(rs_decode_text(&text, BYTES("PK\3\4"), &err), "export it as CSV");
    assert_refused(rs_decode_text(&text,
                                  BYTES("\xff\xfe\0\xde"
                                        "a\0"),
                                  &err),
                   "save it as UTF-8");
}

static void any_bytes_decode_to_utf8(void **state) {
    (void)state;
    rs_random random = {1};
    for (int round = 0; round < 2000; round++) {
        char bytes[12], *text;
        for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (char)rs_random_bits(&random);
        if (round % 2) bytes[0] = '\xff', bytes[1] = '\xfe';
        rs_error err;
        if (rs_decode_text(&text, bytes, sizeof bytes, &err) != RS_OK) continue;
        json_t *checked = json_string(text);
        assert_non_null(checked);
        json_decref(checked);
        free(text);
    }
}

static void assert_rewritten(const char *in, const char *out) {
    rs_error err;
    json_t *json;
    rs_text text = {0};
    assert_ok(rs_json_parse_at(&json, in, &(size_t){0}, &err));
    rs_json_write_line(&text, json);
    assert_string_equal(text.data, out);
    rs_text_free(&text);
    json_decref(json);
}

static void json_is_forgiving_in_and_strict_out(void **state) {
    (void)state;
    assert_rewritten("[NaN,-nan, Infinity,-Infinity,inf,\"NaN\"]", "[null, null, null, null, null, \"NaN\"]");
    assert_rewritten("{\"a\\\"\": [7.48, 2.0, 3, 18446744073709551616]}",
                     "{\"a\\\"\": [7.48, 2.0, 3, 1.8446744073709552e19]}");
    assert_rewritten("\"\\u001b\\\\\\n\"", "\"\\u001B\\\\\\n\"");
    json_t *number = rs_json_number(NAN), *string = rs_json_string("\xb5s");
    assert_true(json_is_null(number));
    assert_string_equal(json_string_value(string), "\ufffds");
    json_decref(string);
}

static void json_that_could_not_be_read_back_is_not_saved(void **state) {
    (void)state;
    rs_error err;
    json_t *list = json_array(), *item = json_array();
    while (json_array_size(list) < RS_JSON_MAX_CONTAINERS - 1) json_array_append(list, item);
    assert_ok(rs_json_save("/dev/null", list, &err));
    json_array_append_new(list, item);
    assert_refused(rs_json_save("/dev/null", list, &err), "too large to read back");
    json_decref(list);
}

static void broken_json_is_located(void **state) {
    (void)state;
    rs_error err;
    json_t *json;
    assert_refused(rs_json_parse(&json, "{\n\"a\": 1,\n}", &err), "line 3, column 1");
    assert_refused(rs_json_parse(&json, "{\"a\": 1, \"a\": 2}", &err), "duplicate");
    assert_refused(rs_json_parse_at(&json, "{\"a\": [NaN,\n]}", &(size_t){0}, &err), "remove the comma");
    assert_refused(rs_json_parse(&json, "{\"min_speed\": NaN}", &err), "near 'NaN'");
    assert_refused(rs_json_parse(&json, "{\n// why\n\"a\": 1}", &err), "no comments");
    assert_refused(rs_json_parse(&json, "```json\n{}\n```", &err), "markdown fence");
    assert_refused(rs_json_parse(&json, "{\"a\": [1, 2", &err), "cut off");
    assert_refused(rs_json_parse(&json, "{\"a\": \"b", &err), "cut off");
    assert_refused(rs_json_parse(&json, "{}\n{}", &err), "line 2: more text follows");
    assert_refused(rs_json_parse(&json, " \n", &err), "empty");
    static const char *const numbers[] = {"5,25", ".5", "5.", "+5", "05", "1_000", "1 234", "1.234,5", "５"};
    for (size_t i = 0; i < RS_COUNT(numbers); i++) {
        char text[64];
        snprintf(text, sizeof text, "{\"a\": %s, \"b\": 1}", numbers[i]);
        assert_refused(rs_json_parse(&json, text, &err), "a number is misspelt");
    }
}

static void assert_past_limit(const char *piece, int count, const char *words) {
    rs_text text = {0};
    rs_text_add(&text, "[");
    for (int i = 0; i < count; i++) rs_text_add(&text, piece);
    rs_error err;
    json_t *json;
    assert_refused(rs_json_parse(&json, text.data, &err), words);
    rs_text_free(&text);
}

static void json_has_limits(void **state) {
    (void)state;
    assert_past_limit("[", JSON_PARSER_MAX_DEPTH, "2048 levels");
    assert_past_limit("{},", RS_JSON_MAX_CONTAINERS, "objects and arrays");
    assert_past_limit("0,0,0,0,0,0,0,0,0,0,", RS_JSON_MAX_VALUES / 10, "JSON values; keep fewer");
}

static void *no_memory(size_t size) {
    (void)size;
    errno = ENOMEM;
    return NULL;
}

static void json_that_does_not_fit_in_memory_is_not_called_broken(void **state) {
    (void)state;
    rs_error err;
    json_t *json;
    json_set_alloc_funcs(no_memory, free);
    rs_status status = rs_json_parse(&json, "[1]", &err);
    json_set_alloc_funcs(malloc, free);
    assert_int_equal(status, RS_NO_MEMORY);
}

static void units_convert(void **state) {
    (void)state;
    static const struct {
        const char *from, *to;
        double factor;
    } pairs[] = {
        {"s", "ms", 1e3},
        {"µs", "ms", 1e-3},
        {"ns/op", "ms", 1e-6},
        {"Seconds", "us", 1e6},
        {"GB/s", "MB/s", 1e3},
        {"MiB", "bytes", 0x1p20},
        {"img/s", "images/min", 60},
        {"TFLOPS", "GFLOP/s", 1e3},
        {"Megabytes", "kB", 1e3},
        {"ops per second", "Hz", 1},
        {"points", "points", 1},
        {"ms", "req/s", NAN},
        {"Mb/s", "MB/s", NAN},
        {"ms/token", "ms", NAN},
        {"img/s", "tokens/s", NAN},
        {"", "ms", NAN},
        {"tok/s/gpu", "tokens per GPU per minute", 60},
        {"tok/s/gpu", "tok/s", NAN},
        {"TOPS", "GOP/s", 1e3},
        {"TFLOPS/s", "TFLOPS", 1},
        {"kHz", "ops/s", 1e3},
    };
    for (size_t i = 0; i < RS_COUNT(pairs); i++) {
        double factor = rs_unit_factor(pairs[i].from, pairs[i].to);
        assert_that(isnan(pairs[i].factor) ? isnan(factor) : fabs(factor / pairs[i].factor - 1) < 1e-12, "%s to %s: %g",
                    pairs[i].from, pairs[i].to, factor);
    }
}

static void only_times_and_rates_tell_their_direction(void **state) {
    (void)state;
    static const char *const units[] = {
        [RS_BETTER_UNKNOWN] = "Megabytes,Percent,B/op,ops,GFLOP,ms/s,cycles/s,tokens/gpu,/,years/day,s/s",
        [RS_BETTER_LOWER] = "ms,ns/op,ms/token,cycles,ms/token/user,GPU-hours,s/it,cycles per byte,hour/ns,days",
        [RS_BETTER_HIGHER] = "req/s,fps,TFLOPS,widgets/sec,tok/s/gpu,tokens/GPU/s,GB/s per GPU,tokens/(s*user),"
                             "tokens per GPU-second,TOPS,OPS,Mops,TFLOPS/GPU,TOPS/W,EFLOPS,samples_per_second_per_gpu,"
                             "MHz,Tbps,Mpps,t/s,tok/s (per user),ns/day,us per day,ns/h,tokens/day",
    };
    for (size_t better = 0; better < RS_COUNT(units); better++) {
        char *list = strdup(units[better]), *rest = list;
        for (const char *unit; (unit = strsep(&rest, ","));) assert_that(rs_unit_better(unit) == better, "%s", unit);
        free(list);
    }
    assert_int_equal(rs_unit_better(""), RS_BETTER_UNKNOWN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saved_forms_decode_alike),
        cmocka_unit_test(binary_data_is_named),
        cmocka_unit_test(any_bytes_decode_to_utf8),
        cmocka_unit_test(json_is_forgiving_in_and_strict_out),
        cmocka_unit_test(json_that_could_not_be_read_back_is_not_saved),
        cmocka_unit_test(broken_json_is_located),
        cmocka_unit_test(json_has_limits),
        cmocka_unit_test(json_that_does_not_fit_in_memory_is_not_called_broken),
        cmocka_unit_test(units_convert),
        cmocka_unit_test(only_times_and_rates_tell_their_direction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
