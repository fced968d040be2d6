#include "reporter/read/readers.h"

#include <math.h>

rs_status rs_entry_string(const char **out, const json_t *entry, size_t index, const char *key, rs_error *err) {
    *out = rs_json_get_string(entry, key);
    return *out ? RS_OK : rs_fail(err, RS_INVALID, "entry %zu needs a string as \"%s\"", index + 1, key);
}

rs_status rs_set_environment(rs_result *result, const char *key, const char *value, rs_error *err) {
    return value && *value ? rs_json_put(&result->environment, key, rs_json_string(value), err) : RS_OK;
}

rs_status rs_find_or_add_case(rs_case **out, double *factor, rs_result *result, const char *name, const char *unit,
                              rs_error *err) {
    *out = rs_result_find(result, name);
    if (!*out) RS_TRY(rs_result_add_case(out, result, name, unit, err));
    *factor = rs_unit_factor(unit, (*out)->unit);
    if (!isnan(*factor) || (*out)->error) return RS_OK;
    return rs_fail(err, RS_INVALID,
                   "\"%.200s\" is given in %.40s and in %.40s; give each measurement a name of its own", name,
                   (*out)->unit, unit);
}
