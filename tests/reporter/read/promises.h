/* For the readers' fuzz targets: what is accepted must keep the promises of base/result.h, and must load again once it
 * is saved. */
#pragma once

#include <math.h>

#include "base/decode.h"
#include "reporter/read/read.h"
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

static inline void check_reading(rs_reading *reading) {
    check_result(&reading->result);
    check_result(&reading->reference);
    rs_reading_free(reading);
}

/* Gives the input to one reader, whether or not it has that format's marks. */
static inline int check_text_format(const rs_text_format *format, const uint8_t *data, size_t size) {
    rs_error err;
    char *text;
    if (rs_decode_text(&text, (const char *)data, size, &err) != RS_OK) return 0;
    rs_reader reader;
    rs_reading reading;
    require(rs_reader_open(&reader, NULL, &err) == RS_OK);
    rs_begin_part(&reader.found, format->name);
    rs_status status = format->read(&reader, &(rs_lines){.rest = text}, &err);
    if (rs_reader_close(&reading, &reader, status, &err) == RS_OK) check_reading(&reading);
    free(text);
    return 0;
}
