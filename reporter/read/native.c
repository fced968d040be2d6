/* Our own format. One output may hold several results, as a script that runs two programs, or one twice, writes them.
 */
#include <stdlib.h>

#include "reporter/read/case_names.h"
#include "reporter/read/readers.h"

/* A result that lacks its version is recognised too, so that the error can say so. */
static bool recognises(const json_t *document) {
    return rs_result_is_native(document) ||
           json_object_get(json_array_get(json_object_get(document, "cases"), 0), "samples");
}

/* A stored result has short names, each only once. A runner's is brought into that form. */
static rs_status mend_names(const json_t *cases, rs_error *err) {
    json_t *counts = NULL;
    char *mended = NULL;
    rs_status status = RS_OK;
    for (size_t i = 0; i < json_array_size(cases); i++) {
        json_t *entry = json_array_get(cases, i);
        rs_name_parts name = {.stem = (char *)rs_json_get_string(entry, "name")};
        if (!name.stem) continue;
        name.instance = (size_t)json_integer_value(json_object_get(counts, name.stem));
        RS_CHECK(rs_json_put(&counts, name.stem, json_integer((json_int_t)name.instance + 1), err));
        RS_CHECK(rs_name_final(&mended, &name, NULL, err));
        RS_CHECK(rs_json_put(&entry, "name", json_string(mended), err));
    }
done:
    free(mended);
    json_decref(counts);
    return status;
}

static rs_status read_native(rs_collector *out, const json_t *document, rs_error *err) {
    const char *kind = rs_json_get_string(document, "kind");
    if (json_object_get(document, "verdict"))
        return rs_fail(err, RS_INVALID, "this is a report, which holds no samples; --save writes a file that does");
    if (kind && !json_object_get(document, "cases"))
        return rs_fail(err, RS_INVALID, "this is a saved %.40s, not the result of one side", kind);
    rs_result result;
    RS_TRY(mend_names(json_object_get(document, "cases"), err));
    RS_TRY(rs_result_from_json(&result, document, err));
    rs_status status = rs_collect_result(out, &result, err);
    rs_result_free(&result);
    return status;
}

const rs_json_format rs_format_native = {"relspeed", recognises, read_native};
