#include "bench/commands/commands.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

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

/* A run that measured nothing is no reason to lose an earlier one. */
static rs_status save_output(const char *path, const json_t *json, const rs_result *result, rs_error *err) {
    size_t failed = 0;
    for (size_t i = 0; i < result->n_cases; i++) failed += result->cases[i].error != NULL;
    struct stat info;
    bool holds_earlier = stat(path, &info) == 0 && info.st_size && !rn_file_is_stream(path);
    if (!failed || failed < result->n_cases || !holds_earlier) return rs_json_save(path, json, err);
    rs_note("rn50: as no case could be measured, %s keeps its earlier result", path);
    return RS_OK;
}

rs_status rn_deliver_result(rs_text *text, const rs_result *result, rn_format format, const char *output,
                            rs_error *err) {
    json_t *json;
    RS_TRY(rs_result_to_json(&json, result, err));
    if (format == RN_FORMAT_JSON) rs_json_write(text, json);
    rs_status status = rn_print(text, err);
    if (status == RS_OK && output) status = save_output(output, json, result, err);
    if (status == RS_OK && rn_requested_output()) status = rs_json_save(rn_requested_output(), json, err);
    json_decref(json);
    return status;
}
