/* trtexec's --exportTimes (iterations) and --exportProfile (layers). Both are bare arrays that name no case. A profile
 * that follows the times in one output becomes their parts. */
#include <math.h>

#include "reporter/read/readers.h"

#define TIMES_CASE "trtexec"
#define PROFILE_CASE "trtexec/layers"

/* A profile opens with {"count": N}. */
static size_t first_layer(const json_t *document) { return !json_object_get(json_array_get(document, 0), "name"); }

static bool is_times(const json_t *document) { return json_object_get(json_array_get(document, 0), "computeMs"); }

static bool recognises(const json_t *document) {
    return is_times(document) || json_object_get(json_array_get(document, first_layer(document)), "averageMs");
}

static rs_status read_times(rs_collector *out, const json_t *iterations, rs_error *err) {
    rs_case *c;
    RS_TRY(rs_collect_case(&c, out, &(rs_case_id){TIMES_CASE, .unit = "ms"}, err));
    for (size_t i = 0; i < json_array_size(iterations); i++)
        RS_TRY(rs_collect_json_samples(c, json_object_get(json_array_get(iterations, i), "computeMs"), "ms", err));
    return RS_OK;
}

static rs_status read_profile(rs_collector *out, const json_t *layers, rs_error *err) {
    rs_case *c = rs_file_has_cases(out, out->format) ? rs_result_find(&out->result, TIMES_CASE) : NULL;
    bool alone = !c;
    if (alone) RS_TRY(rs_collect_case(&c, out, &(rs_case_id){PROFILE_CASE, .unit = "ms"}, err));
    bool is_first = !c->n_parts; /* of several runs, whose layers would add up */
    double total_ms = 0;
    for (size_t i = first_layer(layers); i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        const char *name;
        RS_TRY(rs_entry_string(&name, layer, i, "name", err));
        rs_part part = {.name = (char *)name};
        RS_TRY(rs_json_read_number(&part.ms, json_object_get(layer, "averageMs"), err));
        if (isnan(part.ms)) return rs_fail(err, RS_INVALID, "layer \"%.200s\" needs a number as \"averageMs\"", name);
        if (is_first) RS_TRY(rs_case_add_part(c, &part, err));
        total_ms += part.ms;
    }
    if (!alone) return RS_OK;
    RS_TRY(rs_collect_sample(c, total_ms, "ms", err));
    return rs_result_note(&out->result, err, PROFILE_CASE " is the sum of a profile's layers, not a measured latency");
}

static rs_status read_trtexec(rs_collector *out, const json_t *document, rs_error *err) {
    return is_times(document) ? read_times(out, document, err) : read_profile(out, document, err);
}

const rs_json_format rs_format_trtexec = {"trtexec", recognises, read_trtexec};
