/* A user's descriptions, as a JSON array, and then the text that they describe. */
#include "tests/reporter/read/promises.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rs_error err;
    char *text;
    if (rs_decode_text(&text, (const char *)data, size, &err) != RS_OK) return 0;
    json_t *tables;
    size_t offset = 0;
    if (rs_json_parse_at(&tables, text, &offset, &err) == RS_OK) {
        rs_reading reading;
        if (rs_read_text(&reading, text + offset, tables, &err) == RS_OK) check_reading(&reading);
        json_decref(tables);
    }
    free(text);
    return 0;
}
