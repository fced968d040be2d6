#include "bench/ranks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "bench/flags.h"

#define RANK_FIELD(name) offsetof(rn_rank_options, name)
#define SHARING_FIELD(name) offsetof(rn_sharing_options, name)

static const rs_option rank_options[] = {
    {"share-gpu", RS_OPTION_FLAG, RANK_FIELD(job.share_gpu),
     .help = "let ranks outnumber the GPUs: tests correctness, not speed"},
    {"rank-timeout", RS_OPTION_SECONDS, RANK_FIELD(job.deadlines.rank_s), .min = 1, .max = 1e6, .fallback = "60",
     .help = "how long a rank may be silent, or keep the others waiting"},
    {"join-timeout", RS_OPTION_SECONDS, RANK_FIELD(job.deadlines.join_s), .min = 1, .max = 1e6, .fallback = "60",
     .help = "how long ranks may take to arrive, and to connect"},
    {"rendezvous", RS_OPTION_TEXT, RANK_FIELD(rendezvous), "HOST:PORT",
     .help = "where rank 0 listens; without it, found from the launcher"},
};
const rs_option_group rn_rank_group = RS_OPTION_GROUP("Ranks", rank_options);

static const rs_option sharing_options[] = {
    {"ddp", RS_OPTION_FLAG, SHARING_FIELD(ddp),
     .help = "take the data-parallel step on one rank too, to see what it costs without a link"},
    {"bucket-mib", RS_OPTION_NUMBER, SHARING_FIELD(bucket_mib), .min = 0.001, .max = 1024, .fallback = "25",
     .help = "gradients are reduced once this many MiB of them are ready"},
    {"gradients", RS_OPTION_CHOICE, SHARING_FIELD(gradients), .choices = "fp32|bf16", .fallback = "fp32",
     .help = "the type in which the filters' gradients travel"},
    {"no-broadcast-buffers", RS_OPTION_FLAG, SHARING_FIELD(no_broadcast_buffers),
     .help = "let each rank keep its own running statistics"},
    {"disable-async-collectives", RS_OPTION_TEXT, SHARING_FIELD(synchronous), "LIST",
     .help = "collectives that block the compute stream, by XLA's names, or ALLCOLLECTIVES"},
};
const rs_option_group rn_sharing_group = RS_OPTION_GROUP("Data-parallel training", sharing_options);

/* A job that was asked to have one rank, as in a sweep over sizes, may keep the flags of the larger ones. */
static rs_status refuse_without_ranks(const rs_args *args, rs_error *err) {
    if (rn_place_has_launcher() || rs_args_source(args, "world") != RS_FROM_DEFAULT) return RS_OK;
    return rn_flags_refuse(
        args, RN_FLAGS("bucket-mib", "gradients", "no-broadcast-buffers", "disable-async-collectives", "rendezvous"),
        "without ranks; start them with --world N, or with a launcher", err);
}

rs_status rn_ranks_set_sharing(rn_session *session, const rn_sharing_options *options, const rs_args *args,
                               rs_error *err) {
    if (rn_call_set_parse(&session->synchronous, options->synchronous, err) != RS_OK) {
        rs_error_prefix(err, "--disable-async-collectives");
        return RS_INVALID;
    }
    session->sharing = (rn_sharing){.even_alone = options->ddp,
                                    .bucket_bytes = (size_t)llround(options->bucket_mib * (1 << 20)),
                                    .bf16_gradients = options->gradients == RN_GRADIENTS_BF16,
                                    .local_buffers = options->no_broadcast_buffers,
                                    .blocking_reduce = rn_call_set_has(session->synchronous, RN_CALL_ALL_REDUCE),
                                    .blocking_broadcast = rn_call_set_has(session->synchronous, RN_CALL_BROADCAST)};
    return options->ddp ? RS_OK : refuse_without_ranks(args, err);
}

static json_t *item_value(const rs_option *option, int item) {
    const char *word = option->choices;
    if (!word) return json_integer(item);
    for (; item > 0; item--) word = strchr(word, '|') + 1;
    return json_stringn(word, strcspn(word, "|"));
}

static json_t *list_value(const rs_option *option, const rs_int_list *list) {
    json_t *items = json_array();
    for (size_t i = 0; i < list->count; i++) json_array_append_new(items, item_value(option, list->items[i]));
    return items;
}

/* Nodes may keep a file under different paths, so of a file only its being given counts. */
static json_t *text_value(const rs_option *option, const char *text) {
    return rs_json_string(text && strcmp(option->value, "FILE") == 0 ? "given" : text);
}

static json_t *option_value(const rs_option *option, const void *field) {
    switch (option->type) {
    case RS_OPTION_FLAG: return json_boolean(*(const bool *)field);
    case RS_OPTION_INT:
    case RS_OPTION_CHOICE: return item_value(option, *(const int *)field);
    case RS_OPTION_INTS:
    case RS_OPTION_CHOICES: return list_value(option, field);
    case RS_OPTION_SEED: return json_integer((json_int_t)(*(const uint64_t *)field));
    case RS_OPTION_SECONDS:
    case RS_OPTION_NUMBER: return rs_json_number(*(const double *)field);
    case RS_OPTION_TEXT: return text_value(option, *(const char *const *)field);
    default: return json_null();
    }
}

/* All that decides what a rank does; not how it finds the others, or how long it waits for them. */
static rs_status list_settings(json_t **all, const rs_command *command, const char *settings, rs_error *err) {
    RS_TRY(rs_json_put(all, "command", json_string(command->name), err));
    RS_TRY(rs_json_put(all, "RELSPEED_CASES", rs_json_string(getenv("RELSPEED_CASES")), err));
    for (int g = 0; g < RS_COMMAND_MAX_GROUPS && command->groups[g].group; g++) {
        const rs_option_group *group = command->groups[g].group;
        for (size_t i = 0; group != &rn_rank_group && i < group->n_options; i++) {
            const rs_option *option = &group->options[i];
            const char *field = settings + command->groups[g].offset + option->offset;
            RS_TRY(rs_json_put(all, option->name, option_value(option, field), err));
        }
    }
    return RS_OK;
}

rs_status rn_ranks_join(rn_session *session, const rn_rank_options *options, const rs_command *command,
                        const void *settings, rs_error *err) {
    /* Or a job that was meant to test NCCL would pass through MPI, just when the driver is broken. */
    if (options->job.share_gpu && session->backend == &rn_cpu_backend)
        return rs_fail(err, RS_INVALID, "--share-gpu needs a GPU; leave it out to run on the CPU");
    rn_place place;
    RS_TRY(rn_place_find(&place, options->rendezvous, err));
    if (place.size == 1 && !rn_launch_is_rank()) return RS_OK;
    json_t *all = NULL;
    rn_job *job = NULL;
    rs_status status = list_settings(&all, command, settings, err);
    if (status == RS_OK) status = rn_job_join(&job, &place, session->backend, all, &options->job, err);
    json_decref(all);
    return status == RS_OK ? rn_session_take_job(session, job, err) : status;
}

rs_status rn_ranks_check_world(const rn_session *session, const rs_args *args, const int *worlds, size_t count,
                               rs_error *err) {
    if (!session->job || rs_args_source(args, "world") == RS_FROM_DEFAULT) return RS_OK;
    for (size_t i = 0; i < count; i++)
        if (worlds[i] == session->job->size) return RS_OK;
    return rs_fail(err, RS_INVALID, "--world asks for %d, but the launcher started %d ranks; leave --world out",
                   worlds[0], session->job->size);
}

rs_status rn_ranks_launch(json_t **answer, const rn_session *session, int world, rn_on_interrupt on_interrupt,
                          rs_error *err) {
    return rn_launch(answer, world, session->backend == &rn_cpu_backend, on_interrupt, err);
}
