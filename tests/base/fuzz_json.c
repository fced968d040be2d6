/* What jansson alone can parse must come out the same through our feed, and survive our writer. */
#include "base/json.h"
#include "tests/support/fuzz.h"

/* We make a real of any integer of more than 18 digits. */
static bool has_long_number(const char *text) {
    for (; *text; text++)
        if (strspn(text, "0123456789") > 18) return true;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rs_error err;
    char *text = input_as_text(data, size);
    json_t *ours = NULL, *again = NULL, *theirs = json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, NULL);
    bool parsed = rs_json_parse(&ours, text, &err) == RS_OK;
    if (theirs) require(parsed && (json_equal(ours, theirs) || has_long_number(text)));
    rs_text written = {0};
    if (parsed) rs_json_write(&written, ours);
    if (parsed) require(rs_json_parse(&again, written.data, &err) == RS_OK && json_equal(ours, again));
    rs_text_free(&written);
    json_decref(again);
    json_decref(theirs);
    json_decref(ours);
    free(text);
    return 0;
}
