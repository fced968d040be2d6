/* A trace, as the processes of a runner leave it: whatever loads is cut into steps, as a time and as a rate. */
#include "reporter/trace/profile.h"
#include "tests/support/fuzz.h"

static void profile_as(const rs_trace *trace, const char *unit) {
    rs_error err;
    rs_result reported = {0}, profile = {0};
    rs_case *c;
    const char *name = "step";
    require(rs_result_add_case(&c, &reported, name, unit, &err) == RS_OK && rs_case_add_sample(c, 0.1, &err) == RS_OK);
    require(rs_trace_profile(&profile, trace, &reported, (rs_text_list){&name, 1}, &err) == RS_OK);
    require(profile.n_cases == 1 && (profile.cases->error || profile.cases->n_samples));
    rs_result_free(&reported);
    rs_result_free(&profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rs_error err;
    rs_trace trace = {0};
    char *text = input_as_text(data, size);
    if (rs_trace_add_process(&trace, NULL, text, &err) == RS_OK) {
        profile_as(&trace, "ms");
        profile_as(&trace, "items/s");
    }
    rs_trace_free(&trace);
    free(text);
    return 0;
}
