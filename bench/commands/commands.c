#include "bench/commands/commands.h"

#include <signal.h>
#include <stdlib.h>

#include "base/interrupt.h"
#include "base/progress.h"
#include "bench/files.h"

rs_status rn_print(rs_text *text, rs_error *err) {
    char *content;
    RS_TRY(rs_text_take(&content, text, err));
    rs_progress_clear();
    fputs(content, stdout);
    fflush(stdout);
    free(content);
    return RS_OK;
}

void rn_defer_stops(void) {
    rs_interrupt_catch();
    signal(SIGPIPE, SIG_IGN);
}

const char *rn_requested_output(void) {
    const char *path = getenv("RELSPEED_OUTPUT");
    return path && *path ? path : NULL;
}

rs_status rn_check_result_files(const char *output, const char *trace, rs_error *err) {
    const rn_file files[] = {{"--output", output, RN_FILE_RESULT},
                             {"RELSPEED_OUTPUT", rn_requested_output(), RN_FILE_RESULT},
                             {"--trace", trace, RN_FILE_TRACE}};
    return rn_files_check(files, RS_COUNT(files), err);
}

rs_status rn_deliver_result(rs_text *text, const rs_result *result, rn_format format, const char *output,
                            rs_error *err) {
    json_t *json;
    RS_TRY(rs_result_to_json(&json, result, err));
    if (format == RN_FORMAT_JSON) rs_json_write(text, json);
    rs_status status = rn_print(text, err);
    if (status == RS_OK && output) status = rs_json_save(output, json, err);
    if (status == RS_OK && rn_requested_output()) status = rs_json_save(rn_requested_output(), json, err);
    json_decref(json);
    return status;
}
