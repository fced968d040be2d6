/* A saved comparison, as `post` gets one from a fork: whatever loads is judged, and printed in every format. */
#include "reporter/render/render.h"
#include "tests/support/fuzz.h"

static void judge_and_print(const rs_comparison *comparison) {
    rs_error err;
    rs_judgement judgement;
    require(rs_judge(&judgement, comparison, &err) == RS_OK);
    for (rs_render_format format = RS_RENDER_TABLE; format <= RS_RENDER_HTML; format++) {
        char *text;
        if (rs_render_text(&text, format, &judgement, NULL, &err) != RS_OK) continue;
        json_t *strict = format == RS_RENDER_JSON ? json_loads(text, 0, NULL) : json_null();
        require(strict);
        json_decref(strict);
        free(text);
    }
    rs_judgement_free(&judgement);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rs_error err;
    rs_comparison comparison;
    if (rs_comparison_load(&comparison, input_as_file(data, size), &err) != RS_OK) return 0;
    judge_and_print(&comparison);
    rs_comparison_free(&comparison);
    return 0;
}
