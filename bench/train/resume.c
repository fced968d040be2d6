#include "bench/train/resume.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "model/io/fingerprint.h"

#define REMEDY "to start afresh, name another --checkpoint; to start from this one's weights, give it as --weights"

static json_t *fingerprint_text(uint64_t hash) { return json_sprintf("%016" PRIx64, hash); }

static json_t *fingerprint_state(const rn_state *state) {
    uint64_t hash = 0;
    for (const rn_state_entry *entry = state->entries; entry < state->entries + state->count; entry++)
        hash = rn_fingerprint(hash, entry->values, rn_shape_count(entry->shape) * sizeof *entry->values);
    return fingerprint_text(hash);
}

rs_status rn_resume_match_start(rn_checkpoint *checkpoint, const rn_state *start, rs_error *err) {
    json_t *given = fingerprint_state(start), *recorded = json_object_get(checkpoint->settings, "start");
    bool matches = !recorded || json_equal(given, recorded);
    if (!matches) {
        json_t *own = fingerprint_state(checkpoint->weights.state);
        matches = json_equal(given, own);
        json_decref(own);
    }
    RS_TRY(rs_json_put(&checkpoint->settings, "start", given, err));
    return matches ? RS_OK : rs_fail(err, RS_INVALID, "its run started from other weights; " REMEDY);
}

/* The fewest digits that tell this float from every other. */
static json_t *float_text(float value) {
    char text[32];
    for (int digits = 6; snprintf(text, sizeof text, "%.*g", digits, value) && strtof(text, NULL) != value;) digits++;
    return json_string(text);
}

/* The keys are flags. */
static json_t *describe_run(const rn_model_config *config, const rn_training_data *data, const rn_session *session) {
    bool seeded = !data->inputs.path, narrow = session->job && session->sharing.bf16_gradients;
    return json_pack("{so so* so so so so so ss ss}", "inputs",
                     seeded ? json_string("none") : fingerprint_text(data->fingerprint), "seed",
                     seeded ? json_sprintf("%" PRIu64, session->options.seed) : NULL, "image-size",
                     json_sprintf("%dx%d", config->height, config->width), "world",
                     json_sprintf("%d", config->sharing.world), "batch", json_sprintf("%d", config->batch), "lr",
                     float_text(config->lr), "momentum", float_text(config->momentum), "precision",
                     rn_precision_name(config->precision), "gradients", narrow ? "bf16" : "fp32");
}

static rs_status match_setting(json_t **settings, const char *flag, json_t *value, rs_error *err) {
    const char *recorded = rs_json_get_string(*settings, flag), *given = json_string_value(value);
    if (!recorded || !strcmp(recorded, given)) return rs_json_put(settings, flag, json_incref(value), err);
    if (!strcmp(flag, "inputs")) return rs_fail(err, RS_INVALID, "its run had other --inputs; " REMEDY);
    return rs_fail(err, RS_INVALID, "its run had --%s %.40s, not %s; " REMEDY, flag, recorded, given);
}

rs_status rn_resume_match_run(rn_checkpoint *checkpoint, const rn_model_config *config, const rn_training_data *data,
                              const rn_session *session, rs_error *err) {
    json_t *run = describe_run(config, data, session), *value;
    if (!run) return rs_fail_memory(err);
    rs_status status = RS_OK;
    const char *flag;
    json_object_foreach(run, flag, value) {
        if (status == RS_OK) status = match_setting(&checkpoint->settings, flag, value, err);
    }
    json_decref(run);
    return status;
}
