#include "bench/cases.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "ddp/replica.h"
#include "model/upload.h"

#define LEARNING_RATE 0.001f
#define MOMENTUM 0.9f
#define FIELD(name) offsetof(rn_case_options, name)

enum { WORKLOAD_TRAIN, WORKLOAD_INFER, WORKLOAD_HOST_TO_HOST };

static const rs_option case_options[] = {
    {"config", RS_OPTION_CONFIG, FIELD(config), "FILE", .help = "a suite: JSON whose keys are these flags"},
    {"model", RS_OPTION_CHOICES, FIELD(models), .choices = RN_NET_CHOICES, .fallback = "resnet50",
     .help = "the network"},
    {"workload", RS_OPTION_CHOICES, FIELD(workloads), .choices = "train|infer|host-to-host", .fallback = "train,infer",
     .help = "what a step does; host-to-host is inference from pixels to classes in the host's memory"},
    {"batch", RS_OPTION_INTS, FIELD(batches), .min = 1, .max = RN_MAX_BATCH, .fallback = "1,16",
     .help = "images in a step, for each rank"},
    {"precision", RS_OPTION_CHOICES, FIELD(precisions), .choices = RN_PRECISION_CHOICES, .help = RN_PRECISION_HELP},
    {"world", RS_OPTION_INTS, FIELD(worlds), .min = 1, .max = RN_MAX_RANKS, .fallback = "1",
     .help = "ranks that train together"},
    RN_IMAGE_SIZE_OPTION(FIELD(image_size)),
    {"cases", RS_OPTION_TEXT, FIELD(pattern), "GLOB", .help = "only the cases whose names match, such as '*/b16'"},
};
const rs_option_group rn_case_group = RS_OPTION_GROUP("Cases", case_options);

static rn_case name_case(rn_model_config config) {
    rn_case c = {.config = config};
    char model[16] = "", ranks[16] = "", size[16] = "";
    if (config.net != rn_resnet50) snprintf(model, sizeof model, "%s/", config.net->name);
    if (rn_sharing_ranks(&config.sharing)) snprintf(ranks, sizeof ranks, "/ddp%d", config.sharing.world);
    if (config.height != RN_USUAL_IMAGE_SIZE) snprintf(size, sizeof size, "/%dpx", config.height);
    snprintf(c.name, sizeof c.name, "%s%s/%s/b%d%s%s", model, rn_model_workload(&config),
             rn_precision_name(config.precision), config.batch, ranks, size);
    return c;
}

bool rn_case_is_wanted(const char *name) {
    const char *lines = getenv("RELSPEED_CASES");
    if (!lines || !*lines) return true;
    while (*lines) {
        size_t length = strcspn(lines, "\r\n");
        if (length == strlen(name) && !memcmp(lines, name, length)) return true;
        lines += length + (lines[length] != '\0');
    }
    return false;
}

/* Combination number `index`, with the batch changing fastest. */
static rn_model_config combine(const rn_case_options *options, size_t index) {
    const rs_int_list *axes[] = {&options->batches, &options->precisions, &options->workloads, &options->models,
                                 &options->worlds};
    int picked[RS_COUNT(axes)];
    for (size_t i = 0; i < RS_COUNT(axes); index /= axes[i++]->count)
        picked[i] = axes[i]->items[index % axes[i]->count];
    return (rn_model_config){.batch = picked[0],
                             .precision = picked[1],
                             .train = picked[2] == WORKLOAD_TRAIN,
                             .host_to_host = picked[2] == WORKLOAD_HOST_TO_HOST,
                             .net = &rn_nets[picked[3]],
                             .sharing.world = picked[4],
                             .height = options->image_size,
                             .width = options->image_size,
                             .lr = LEARNING_RATE,
                             .momentum = MOMENTUM};
}

static rs_status list_cases(rn_suite *suite, const rn_case_options *options, bool even_alone, rs_error *err) {
    size_t total = options->batches.count * options->precisions.count * options->workloads.count *
                   options->models.count * options->worlds.count;
    rn_case example = {0};
    bool matched = false, trains = false;
    for (size_t i = 0; i < total; i++) {
        rn_model_config config = combine(options, i);
        if (!config.train && config.sharing.world > 1) continue;
        config.sharing.even_alone = even_alone && config.train;
        trains |= config.train;
        rn_case c = name_case(config);
        example = c;
        if (options->pattern && fnmatch(options->pattern, c.name, 0)) continue;
        matched = true;
        if (!rn_case_is_wanted(c.name)) continue;
        rn_case *grown = rs_array_grow(suite->cases, suite->count, sizeof c);
        if (!grown) return rs_fail_memory(err);
        suite->cases = grown;
        suite->cases[suite->count++] = c;
    }
    if (!example.name[0])
        return rs_fail(err, RS_INVALID, "inference runs on one rank; use --world 1 or --workload train");
    if (even_alone && !trains)
        return rs_fail(err, RS_INVALID, "--ddp is for training; leave it out, or add --workload train");
    if (!matched)
        return rs_fail(err, RS_INVALID, "--cases '%s' matches no case; they have names like %s", options->pattern,
                       example.name);
    return RS_OK;
}

static rs_status draw_state(rn_state **state, const rn_net *net, const rn_session *session, rs_error *err) {
    if (!rn_session_rank(session)) {
        RS_TRY(rn_state_create(state, net, RN_IMAGENET_CLASSES, err));
        rn_state_initialise(*state, session->options.seed, RN_CONDITIONED_SCALE);
    }
    return session->job ? rn_replica_broadcast(state, session->job, err) : RS_OK;
}

rs_status rn_suite_create(rn_suite *suite, const rn_case_options *options, const rn_session *session, rs_error *err) {
    rn_case_options full = *options;
    if (!full.precisions.count) full.precisions = (rs_int_list){{rn_session_default_precision(session)}, 1};
    RS_TRY(list_cases(suite, &full, session->sharing.even_alone, err));
    for (rn_case *c = suite->cases; c < suite->cases + suite->count; c++) {
        rn_state **state = &suite->states[c->config.net - rn_nets];
        if (!*state) RS_TRY(draw_state(state, c->config.net, session, err));
        c->state = *state;
    }
    return RS_OK;
}

void rn_suite_free(rn_suite *suite) {
    free(suite->cases);
    for (int i = 0; i < RN_NET_COUNT; i++) rn_state_destroy(suite->states[i]);
    *suite = (rn_suite){0};
}

rs_status rn_case_prepare(rn_session *session, const rn_case *c, rs_error *err) {
    uint64_t seed = session->options.seed;
    int rank = rn_session_rank(session);
    RS_TRY(rn_session_prepare(session, &c->config, c->name, err));
    RS_TRY(rn_state_upload(session->plan, c->state, err));
    RS_TRY(rn_seeded_write_images(session->plan, seed, rank, err));
    return c->config.train ? rn_seeded_write_labels(session->plan, seed, rank, 0, err) : RS_OK;
}
