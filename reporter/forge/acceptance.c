#include "reporter/forge/acceptance.h"

#include "base/json.h"

enum { UNTOLD = -1 };

/* Events are told apart by their ids, so no clock is compared with another. */
rs_status rs_acceptance_read(rs_acceptance *acceptance, rs_forge *forge, const rs_comment *comment, const char *label,
                             rs_error *err) {
    json_t *memo;
    rs_label_event event;
    *acceptance = (rs_acceptance){0};
    RS_TRY(rs_comment_read_memo(&memo, forge, comment, err));
    json_int_t seen = json_integer_value(json_object_get(memo, "labelling"));
    bool told = rs_pull_find_labelling(&event, forge, comment->pull, label, &(rs_error){0}) == RS_OK && event.id;
    acceptance->labelling = told ? event.id : seen ? seen : UNTOLD;
    acceptance->is_new = !seen || (seen != UNTOLD && acceptance->labelling > seen);
    acceptance->accepted = json_incref(json_object_get(memo, acceptance->is_new ? "shown" : "accepted"));
    json_decref(memo);
    return RS_OK;
}

rs_status rs_acceptance_write_memo(json_t **memo, const rs_acceptance *acceptance, json_t *shown, rs_error *err) {
    *memo = NULL;
    if (acceptance->labelling) RS_TRY(rs_json_put(memo, "labelling", json_integer(acceptance->labelling), err));
    if (acceptance->accepted) RS_TRY(rs_json_put(memo, "accepted", json_incref(acceptance->accepted), err));
    return shown ? rs_json_put(memo, "shown", json_incref(shown), err) : RS_OK;
}
