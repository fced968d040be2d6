#include "bench/delegate.h"

#include "bench/ranks.h"
#include "ddp/launch.h"

static rs_status take_case(rs_case *to, const rs_result *from, rs_error *err) {
    const rs_case *c = rs_result_find(from, to->name);
    if (!c) return rs_fail(err, RS_IO, "the ranks did not run it");
    RS_TRY(rs_case_copy_details(to, c, err));
    for (size_t i = 0; i < c->n_samples; i++) RS_TRY(rs_case_add_sample(to, c->samples[i], err));
    return RS_OK;
}

static rs_status take_answer(rn_findings *findings, rs_result *theirs, const json_t *answer, rs_error *err) {
    RS_TRY(rs_result_from_json(theirs, json_object_get(answer, "result"), err));
    rs_text_add(&findings->text, rs_json_get_string(answer, "text"));
    const json_t *events = json_object_get(answer, "events");
    for (size_t i = 0; i < json_array_size(events); i++)
        RS_TRY(rs_json_push(&findings->events, json_incref(json_array_get(events, i)), err));
    const char *key;
    json_t *value, **environment = &findings->result.environment;
    json_object_foreach(theirs->environment, key, value) {
        /* The variables that we set for the ranks say nothing about the other cases. */
        if (rs_after(key, "env.") || json_object_get(*environment, key)) continue;
        RS_TRY(rs_json_put(environment, key, json_incref(value), err));
    }
    return RS_OK;
}

rs_status rn_delegate(rn_findings *findings, const rn_session *session, const rn_suite *suite, int world,
                      rs_error *err) {
    json_t *answer = NULL;
    rs_result theirs = {0};
    rs_status ran = rn_ranks_launch(&answer, session, world, RN_END_RANKS, err);
    if (ran == RS_OK) ran = take_answer(findings, &theirs, answer, err);
    rs_status status = ran == RS_INTERRUPTED ? ran : RS_OK;
    for (size_t i = 0; status == RS_OK && i < suite->count; i++) {
        if (rn_sharing_ranks(&suite->cases[i].config.sharing) != world) continue;
        rs_case *c = rs_result_find(&findings->result, suite->cases[i].name);
        if (ran != RS_OK || take_case(c, &theirs, err) != RS_OK) status = rs_string_set(&c->error, err->message, err);
    }
    rs_result_free(&theirs);
    json_decref(answer);
    return status;
}

rs_status rn_delegate_answer(const rn_findings *findings, rs_error *err) {
    json_t *result;
    RS_TRY(rs_result_to_json(&result, &findings->result, err));
    json_t *answer = json_pack("{so so sO*}", "result", result, "text", rs_json_string(rs_text_view(&findings->text)),
                               "events", findings->events);
    rs_status status = answer ? rn_launch_answer(answer, err) : rs_fail_memory(err);
    json_decref(answer);
    return status;
}
