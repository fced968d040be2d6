/* Every reader, through the door that a runner's output takes. Seed it with the folder data/.
 * Whatever is accepted must keep the promises of base/result.h, and must load again once it is saved. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "reporter/read/read.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_cases(const rs_result *result) {
    for (size_t i = 0; i < result->n_cases; i++) {
        const rs_case *c = &result->cases[i];
        double value = rs_case_value(c);
        if (!c->error && !(isfinite(value) && value > 0)) abort();
    }
}

static void check_saving(const rs_result *result) {
    rs_error err;
    json_t *saved, *parsed;
    rs_text text = {0};
    rs_result loaded;
    if (rs_result_to_json(&saved, result, &err) != RS_OK) abort();
    rs_json_write(&text, saved);
    if (rs_json_parse(&parsed, text.data, &err) != RS_OK || !json_equal(saved, parsed)) abort();
    if (rs_result_from_json(&loaded, parsed, &err) != RS_OK || loaded.n_cases != result->n_cases) abort();
    rs_result_free(&loaded);
    json_decref(saved);
    json_decref(parsed);
    rs_text_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rs_error err;
    rs_reading reading;
    if (rs_read_bytes(&reading, (const char *)data, size, &err) != RS_OK) return 0;
    check_cases(&reading.result);
    check_cases(&reading.reference);
    check_saving(&reading.result);
    rs_reading_free(&reading);
    return 0;
}
