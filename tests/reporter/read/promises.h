/* For the readers' fuzz targets: what is accepted must keep the promises of base/result.h, and must load again once it
 * is saved. */
#pragma once

#include <math.h>

#include "base/decode.h"
#include "reporter/read/readers.h"
#include "tests/support/fuzz.h"

static inline void check_result(const rs_result *result) {
    if (!result->n_cases) return;
    for (const rs_case *c = result->cases; c < result->cases + result->n_cases; c++)
        require(c->error || (isfinite(rs_case_value(c)) && rs_case_value(c) > 0));
    rs_error err;
    json_t *saved, *parsed;
    rs_text text = {0};
    rs_result loaded;
    require(rs_result_to_json(&saved, result, &err) == RS_OK);
    rs_json_write(&text, saved);
    require(rs_json_parse(&parsed, text.data, &err) == RS_OK && json_equal(saved, parsed));
    require(rs_result_from_json(&loaded, parsed, &err) == RS_OK && loaded.n_cases == result->n_cases);
    rs_result_free(&loaded);
    json_decref(saved);
    json_decref(parsed);
    rs_text_free(&text);
}

static inline int check_line_reader(rs_line_reader *read, const uint8_t *data, size_t size) {
    rs_error err;
    char *text;
    if (rs_decode_text(&text, (const char *)data, size, &err) != RS_OK) return 0;
    rs_reading reading = {0};
    if (read(&reading, text, &err) == RS_OK) {
        check_result(&reading.result);
        check_result(&reading.reference);
    }
    rs_reading_free(&reading);
    free(text);
    return 0;
}
