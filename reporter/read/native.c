/* Our own format. One output may hold several results with different cases, as a script that runs two programs does. */
#include "reporter/read/readers.h"

/* A result that lacks its version is recognised too, so that the error can say so. */
static bool recognises(const json_t *document) {
    return rs_result_is_native(document) ||
           json_object_get(json_array_get(json_object_get(document, "cases"), 0), "samples");
}

static rs_status move_cases(rs_result *to, rs_result *from, rs_error *err) {
    if (to->per_process || from->per_process)
        return rs_fail(err, RS_INVALID, "it holds a baseline and another result; keep one of them");
    for (size_t i = 0; i < from->n_cases; i++) {
        rs_case *moved = &from->cases[i];
        if (rs_result_find(to, moved->name))
            return rs_fail(err, RS_INVALID, "it holds two results for \"%.200s\"; of several ranks, only rank 0 writes",
                           moved->name);
        RS_TRY(rs_result_take_case(to, moved, err));
    }
    return RS_OK;
}

static rs_status read_native(rs_result *out, const json_t *document, rs_error *err) {
    const char *kind = rs_json_get_string(document, "kind");
    if (json_object_get(document, "verdict"))
        return rs_fail(err, RS_INVALID, "this is a report, which holds no samples; --save writes a file that does");
    if (kind && !json_object_get(document, "cases"))
        return rs_fail(err, RS_INVALID, "this is a saved %.40s, not the result of one side", kind);
    if (!out->n_cases) {
        rs_result_free(out);
        return rs_result_from_json(out, document, err);
    }
    rs_result more;
    RS_TRY(rs_result_from_json(&more, document, err));
    rs_status status = move_cases(out, &more, err);
    rs_result_free(&more);
    return status;
}

const rs_json_format rs_format_native = {"relspeed", recognises, read_native};
