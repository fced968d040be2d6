/* nvbench's --json. Each state of each benchmark is a case, with one sample: the file holds only summaries. */
#include <stdlib.h>
#include <string.h>

#include "reporter/read/devices.h"
#include "reporter/read/readers.h"

static bool recognises(const json_t *document) {
    const json_t *benchmarks = json_object_get(document, "benchmarks");
    return json_is_array(benchmarks) &&
           (json_object_get(document, "devices") || json_object_get(json_array_get(benchmarks, 0), "states"));
}

static const json_t *find_entry(const json_t *array, const char *key, const char *wanted) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *value = rs_json_get_string(json_array_get(array, i), key);
        if (value && strcmp(value, wanted) == 0) return json_array_get(array, i);
    }
    return NULL;
}

static const json_t *find_summary(const json_t *state, const char *tag) {
    const json_t *summary = find_entry(json_object_get(state, "summaries"), "tag", tag);
    return json_object_get(find_entry(json_object_get(summary, "data"), "name", "value"), "value");
}

/* The mean rather than the median, since every version writes it and the two sides may be of different versions. */
static rs_status add_time(rs_case *c, const json_t *state, rs_error *err) {
    static const char *const tags[] = {"nv/cold/time/gpu/mean", "nv/batch/time/gpu/mean", "nv/cpu_only/time/cpu/mean"};
    for (size_t i = 0; i < RS_COUNT(tags); i++) {
        const json_t *seconds = find_summary(state, tags[i]);
        if (!seconds) continue;
        /* A cold time and a batch time are different work, and must not be compared. */
        RS_TRY(rs_json_put(&c->settings, "measurement", json_string(tags[i]), err));
        return rs_collect_json_samples(c, seconds, "s", err);
    }
    return rs_string_set(&c->error, "its summaries hold no mean time", err);
}

typedef struct {
    rs_collector *out;
    rs_devices used, earlier; /* by this document, and by the runs before it */
} reader;

/* nvbench records an exception as a skip, with the reason "Unexpected error: ...". */
static rs_status read_state(const reader *r, const char *benchmark, const json_t *state, size_t index, rs_error *err) {
    const char *state_name, *reason = rs_json_get_string(state, "skip_reason");
    RS_TRY(rs_entry_string(&state_name, state, index, "name", err));
    bool skipped = json_is_true(json_object_get(state, "is_skipped"));
    if (skipped && !(reason && rs_after(reason, "Unexpected error")))
        return rs_result_note(&r->out->result, err, "%.200s skipped some of its states", benchmark);
    char *name = NULL;
    rs_case *c;
    rs_status status;
    RS_CHECK(rs_string_format(&name, err, "%s%s%s", benchmark, *state_name ? "/" : "", state_name));
    RS_CHECK(rs_renumber_device(&name, r->used, r->earlier, err));
    RS_CHECK(rs_collect_case(&c, r->out, &(rs_case_id){name, "s", .distinct = true}, err));
    status = skipped ? rs_string_set(&c->error, reason, err) : add_time(c, state, err);
done:
    free(name);
    return status;
}

static rs_devices find_used_devices(const json_t *benchmarks) {
    rs_devices used = 0;
    for (size_t i = 0; i < json_array_size(benchmarks); i++) {
        const json_t *states = json_object_get(json_array_get(benchmarks, i), "states");
        for (size_t j = 0; j < json_array_size(states); j++)
            used |= rs_device_set(rs_json_get_number(json_array_get(states, j), "device"));
    }
    return used;
}

/* The file lists every GPU of the machine, whether or not it ran anything. */
static rs_status read_devices(const reader *r, const json_t *devices, rs_error *err) {
    rs_text models = {0};
    const char *last = "";
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const char *model = rs_json_get_string(json_array_get(devices, i), "name");
        rs_devices device = rs_device_set(rs_json_get_number(json_array_get(devices, i), "id"));
        if (!model || strcmp(model, last) == 0 || (r->used && !(r->used & device))) continue;
        rs_text_addf(&models, "%s%s", models.size ? ", " : "", model);
        last = model;
    }
    rs_status status = models.failed ? rs_fail_memory(err) : rs_collect_environment(r->out, "gpu", models.data, err);
    rs_text_free(&models);
    return status;
}

static rs_status read_nvbench(rs_collector *out, const json_t *document, rs_error *err) {
    const json_t *versions = json_object_get(json_object_get(document, "meta"), "version");
    if (rs_json_get_number(json_object_get(versions, "json"), "major") != 1)
        return rs_fail(err, RS_INVALID, "only version 1 of its JSON is read, and \"meta\" names another or none");
    const json_t *benchmarks = json_object_get(document, "benchmarks");
    reader r = {out, find_used_devices(benchmarks), rs_devices_of(&out->result)};
    for (size_t i = 0; i < json_array_size(benchmarks); i++) {
        const json_t *benchmark = json_array_get(benchmarks, i), *states = json_object_get(benchmark, "states");
        const char *name;
        RS_TRY(rs_entry_string(&name, benchmark, i, "name", err));
        for (size_t j = 0; j < json_array_size(states); j++)
            RS_TRY(read_state(&r, name, json_array_get(states, j), j, err));
    }
    const char *version = rs_json_get_string(json_object_get(versions, "nvbench"), "string");
    RS_TRY(rs_collect_environment(out, "nvbench", version, err));
    return read_devices(&r, json_object_get(document, "devices"), err);
}

const rs_json_format rs_format_nvbench = {"nvbench", recognises, read_nvbench};
