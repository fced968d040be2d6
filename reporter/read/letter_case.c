#include "reporter/read/letter_case.h"

#include <ctype.h>
#include <stdlib.h>

/* Maps the lower-case name of each case that `other` lacks to its index, or to null where several have that name. */
static rs_status list_unmatched(json_t **out, const rs_result *result, const rs_result *other, rs_error *err) {
    char *lower = NULL;
    rs_status status = RS_OK;
    for (size_t i = 0; i < result->n_cases; i++) {
        if (rs_result_find(other, result->cases[i].name)) continue;
        RS_CHECK(rs_string_set(&lower, result->cases[i].name, err));
        for (char *c = lower; *c; c++) *c = (char)tolower((unsigned char)*c);
        RS_CHECK(
            rs_json_put(out, lower, json_object_get(*out, lower) ? json_null() : json_integer((json_int_t)i), err));
    }
done:
    free(lower);
    return status;
}

rs_status rs_match_letter_case(rs_result *result, const rs_result *model, rs_error *err) {
    json_t *ours = NULL, *theirs = NULL, *index;
    const char *lower;
    rs_status status;
    RS_CHECK(list_unmatched(&ours, result, model, err));
    if (ours) RS_CHECK(list_unmatched(&theirs, model, result, err));
    json_object_foreach(ours, lower, index) {
        const json_t *twin = json_object_get(theirs, lower);
        if (!json_is_integer(index) || !json_is_integer(twin)) continue;
        char **name = &result->cases[json_integer_value(index)].name;
        json_object_del(result->index, *name);
        RS_CHECK(rs_string_set(name, model->cases[json_integer_value(twin)].name, err));
        RS_CHECK(rs_json_put(&result->index, *name, json_incref(index), err));
    }
done:
    json_decref(ours);
    json_decref(theirs);
    return status;
}
