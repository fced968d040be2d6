/* The custom JSON of github-action-benchmark: [{"name", "unit", "value"}]. There the workflow gives the direction, so
 * here the unit must. "range" is free text, and is left alone. */
#include "reporter/read/readers.h"

static bool recognises(const json_t *document) {
    const json_t *first = json_array_get(document, 0);
    return json_object_get(first, "name") && json_object_get(first, "value") && json_object_get(first, "unit");
}

static rs_status read_action(rs_result *out, const json_t *document, rs_error *err) {
    for (size_t i = 0; i < json_array_size(document); i++) {
        const json_t *entry = json_array_get(document, i);
        const char *name, *unit;
        rs_case *c;
        RS_TRY(rs_entry_string(&name, entry, i, "name", err));
        RS_TRY(rs_entry_string(&unit, entry, i, "unit", err));
        RS_TRY(rs_result_add_case(&c, out, name, unit, err));
        RS_TRY(rs_case_add_sample(c, rs_json_get_number(entry, "value"), err));
    }
    return RS_OK;
}

const rs_json_format rs_format_action = {"github-action-benchmark", recognises, read_action};
