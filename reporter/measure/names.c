#include "reporter/measure/names.h"

#include <stdlib.h>

#include "base/array.h"

rs_status rs_names_add(rs_names *names, const char *name, rs_error *err) {
    if (json_object_get(names->owner, name)) return RS_OK;
    const char **items = rs_array_grow(names->list.items, names->list.count, sizeof *items);
    if (!items) return rs_fail_memory(err);
    names->list.items = items;
    RS_TRY(rs_json_put(&names->owner, name, json_true(), err));
    items[names->list.count++] = json_object_iter_key(json_object_iter_at(names->owner, name));
    return RS_OK;
}

rs_status rs_names_add_selected(rs_names *names, const rs_result *result, const rs_rules *rules, rs_error *err) {
    for (size_t i = 0; rules->cases && i < result->n_cases; i++)
        if (rs_rules_select(rules, result->cases[i].name)) RS_TRY(rs_names_add(names, result->cases[i].name, err));
    return RS_OK;
}

rs_status rs_names_add_judged(rs_names *names, const rs_judgement *judgement, bool (*chosen)(const rs_judged_case *),
                              rs_error *err) {
    for (size_t i = 0; i < judgement->n_cases; i++)
        if (chosen(&judgement->cases[i])) RS_TRY(rs_names_add(names, judgement->cases[i].name, err));
    return RS_OK;
}

rs_status rs_names_add_for_side(rs_names *names, const char *name, rs_role role, const rs_rules *rules,
                                const rs_result *known, rs_error *err) {
    if (!known || rs_result_find(known, name)) RS_TRY(rs_names_add(names, name, err));
    rs_text old = {0};
    bool renamed = role != RS_HEAD && rs_rules_old_name(&old, rules, name);
    rs_status status = old.failed ? rs_fail_memory(err) : RS_OK;
    if (status == RS_OK && renamed && (!known || rs_result_find(known, old.data)))
        status = rs_names_add(names, old.data, err);
    rs_text_free(&old);
    return status;
}

bool rs_case_lost_speed(const rs_judged_case *c) {
    return c->leans || c->tests[RS_VS_BASE].verdict == RS_VERDICT_FAIL ||
           c->tests[RS_VS_ANCHOR].verdict == RS_VERDICT_FAIL;
}

void rs_names_free(rs_names *names) {
    free(names->list.items);
    json_decref(names->owner);
    *names = (rs_names){0};
}
