/* rn50 train: momentum SGD, to hold against a framework step by step. */
#include <math.h>
#include <string.h>

#include "base/progress.h"
#include "bench/commands/commands.h"
#include "bench/files.h"
#include "bench/flags.h"
#include "bench/ranks.h"
#include "ddp/replica.h"
#include "model/io/inputs.h"
#include "model/io/weights.h"
#include "model/upload.h"

enum { SEEDED_BATCH = 16 };

typedef struct {
    const char *weights, *inputs, *save;
    int steps, world, batch, image_size;
    double lr, momentum, last_scale;
    rn_precision precision;
    rn_session_options session;
    rn_rank_options ranks;
    rn_sharing_options sharing;
} settings;

static const rs_option options[] = {
    {"weights", RS_OPTION_TEXT, offsetof(settings, weights), "FILE",
     .help = "a state dict as safetensors; without it, torchvision's initialisation from --seed"},
    {"inputs", RS_OPTION_TEXT, offsetof(settings, inputs), "FILE",
     .help = "safetensors with `images` (N,3,H,W) and `labels` (N), split over the ranks; without it, seeded data"},
    {"save", RS_OPTION_TEXT, offsetof(settings, save), "FILE", .help = "write rank 0's state dict as safetensors"},
    {"steps", RS_OPTION_INT, offsetof(settings, steps), .fallback = "1", .help = "steps to take"},
    {"batch", RS_OPTION_INT, offsetof(settings, batch), .min = 1, .max = RN_MAX_BATCH,
     .help = "images a step for each rank, taken from --inputs in turn; without it, the whole file, or 16"},
    {"lr", RS_OPTION_NUMBER, offsetof(settings, lr), .max = 1e6, .fallback = "0.001", .help = "learning rate"},
    {"momentum", RS_OPTION_NUMBER, offsetof(settings, momentum), .max = 1, .fallback = "0.9", .help = "SGD's momentum"},
    {"world", RS_OPTION_INT, offsetof(settings, world), .min = 1, .max = RN_MAX_RANKS, .fallback = "1",
     .help = "ranks that train together"},
};
static const rs_option_group group = RS_OPTION_GROUP("Training", options);

static const rs_option seeded_options[] = {
    RN_IMAGE_SIZE_OPTION(offsetof(settings, image_size)),
    {"last-scale", RS_OPTION_NUMBER, offsetof(settings, last_scale), .max = 1, .fallback = "1",
     .help = "each block's last batch-norm scale; bench starts from 0.1"},
};
static const rs_option_group seeded_group = RS_OPTION_GROUP("Without --inputs or --weights", seeded_options);

typedef struct {
    settings *settings;
    rn_inputs inputs; /* of all ranks; empty without --inputs */
    rn_state *state;
    rn_session session;
} training;

/* Each rank reads its own node's copy of the inputs. */
static rs_status compare_inputs(const training *t, rs_error *err) {
    rn_shape own = t->inputs.shape, first = own;
    RS_TRY(rn_job_share(t->session.job, &first, sizeof first, err));
    if (memcmp(&own, &first, sizeof own) == 0) return RS_OK;
    return rs_fail(err, RS_INVALID, "%s has %d images of %dx%d, but rank 0's file has %d of %dx%d", t->settings->inputs,
                   own.n, own.h, own.w, first.n, first.h, first.w);
}

/* Weights may be trained in place, but not on seeded data. */
static rs_status check_files(const settings *s, rs_error *err) {
    const rn_file files[] = {
        {"--save", s->save, RN_FILE_WEIGHTS},
        {"--inputs", s->inputs, RN_FILE_READ},
        {"--weights, which only training on --inputs may do", s->inputs ? NULL : s->weights, RN_FILE_READ}};
    return rn_files_check(files, RS_COUNT(files), err);
}

static rs_status check_flags(const settings *s, const rs_args *args, rs_error *err) {
    if (s->weights) RS_TRY(rn_flags_refuse(args, RN_FLAGS("last-scale"), "on given --weights; leave it out", err));
    if (!s->weights || !s->inputs) return RS_OK;
    return rn_flags_refuse(args, RN_FLAGS("seed"),
                           "with --weights and --inputs, as nothing is drawn or shuffled; leave it out", err);
}

static rs_status load_state(training *t, rs_error *err) {
    const settings *s = t->settings;
    RS_TRY(check_files(s, err));
    if (s->weights) return rn_weights_load(t->state, s->weights, err);
    rn_state_initialise(t->state, s->session.seed, (float)s->last_scale);
    return RS_OK;
}

static rs_status load_files(training *t, const rs_args *args, rs_error *err) {
    const settings *s = t->settings;
    if (s->inputs) RS_TRY(rn_inputs_load(&t->inputs, s->inputs, true, err));
    if (s->inputs)
        RS_TRY(rn_flags_check_image_size(args, s->image_size, s->inputs, t->inputs.shape.h, t->inputs.shape.w, err));
    int count = t->inputs.shape.n;
    if (count % s->world)
        return rs_fail(err, RS_INVALID, "%s: %d images cannot be split evenly over %d ranks", s->inputs, count,
                       s->world);
    if (s->batch && count % (s->world * s->batch))
        return rs_fail(err, RS_INVALID, "%s: %d images make no whole number of steps of %d; change --batch", s->inputs,
                       count, s->world * s->batch);
    RS_TRY(rn_state_create(&t->state, rn_resnet50, RN_IMAGENET_CLASSES, err));
    if (!rn_session_rank(&t->session)) RS_TRY(load_state(t, err));
    if (!t->session.job) return RS_OK;
    RS_TRY(compare_inputs(t, err));
    return rn_replica_broadcast(t->state, t->session.job, err);
}

static int choose_batch(const training *t) {
    if (t->settings->batch) return t->settings->batch;
    return t->inputs.images ? t->inputs.shape.n / t->settings->world : SEEDED_BATCH;
}

/* `step` counts from 0. */
static rs_status write_batch(const training *t, int step, rs_error *err) {
    rn_plan *plan = t->session.plan;
    int rank = rn_session_rank(&t->session);
    if (!t->inputs.images) {
        if (step > 0) return RS_OK;
        RS_TRY(rn_seeded_write_images(plan, t->session.options.seed, rank, err));
        return rn_seeded_write_labels(plan, t->session.options.seed, rank, 0, err);
    }
    rn_shape own = plan->graph->tensors[plan->graph->images].shape;
    size_t piece = ((size_t)step * t->settings->world + rank) % (t->inputs.shape.n / own.n);
    RS_TRY(rn_plan_write(plan, plan->graph->images, t->inputs.images + piece * rn_shape_count(own), err));
    return rn_plan_write(plan, plan->graph->labels, t->inputs.labels + piece * own.n, err);
}

static rs_status prepare(training *t, const rs_args *args, rs_error *err) {
    const settings *s = t->settings;
    rn_model_config config = {.train = true,
                              .batch = choose_batch(t),
                              .height = s->inputs ? t->inputs.shape.h : s->image_size,
                              .width = s->inputs ? t->inputs.shape.w : s->image_size,
                              .precision = rn_session_precision(&t->session, args, s->precision),
                              .lr = (float)s->lr,
                              .momentum = (float)s->momentum,
                              .sharing.world = s->world};
    RS_TRY(rn_session_prepare(&t->session, &config, "train", err));
    return rn_state_upload(t->session.plan, t->state, err);
}

static rs_status take_step(const training *t, int number, rs_error *err) {
    rn_plan *plan = t->session.plan;
    float loss;
    RS_TRY(write_batch(t, number - 1, err));
    RS_TRY(plan->backend->step(plan, err));
    RS_TRY(rn_plan_read(&loss, plan, plan->graph->loss, err));
    if (!isfinite(loss))
        return rs_fail(err, RS_INVALID, "training diverged: the loss of step %d is not finite; lower --lr", number);
    if (rn_session_rank(&t->session)) return RS_OK;
    rs_text line = {0};
    rs_text_addf(&line, "step %d loss %.7g\n", number, loss);
    return rn_print(&line, err);
}

static rs_status verify_replicas(const training *t, rs_error *err) {
    rn_job *job = t->session.job;
    RS_TRY(rn_replica_verify(t->session.plan, job, err));
    if (job->rank == 0) rs_note("rn50: all %d ranks hold bit-identical weights", job->size);
    return RS_OK;
}

/* The loss can stay finite for some steps after a running variance has overflowed, as training does not use that. */
static rs_status download(training *t, rs_error *err) {
    RS_TRY(rn_state_download(t->state, t->session.plan, t->settings->steps, err));
    if (rn_weights_check(t->state, err) == RS_OK) return RS_OK;
    return rs_fail(err, RS_INVALID, "training diverged: after step %d, %s; lower --lr", t->settings->steps,
                   err->message);
}

static rs_status train(training *t, const rs_args *args, rs_error *err) {
    const settings *s = t->settings;
    bool first = !rn_session_rank(&t->session);
    RS_TRY(load_files(t, args, err));
    RS_TRY(prepare(t, args, err));
    if (first && s->weights && !s->inputs && s->steps)
        rs_note("rn50: without --inputs, %s is trained on noise: random images with random labels", s->weights);
    for (int step = 0; step < s->steps; step++) RS_TRY(take_step(t, step + 1, err));
    if (first) RS_TRY(download(t, err));
    if (t->session.job) RS_TRY(verify_replicas(t, err));
    return first && s->save ? rn_weights_save(s->save, t->state, err) : RS_OK;
}

static rs_status train_or_launch(training *t, const rs_args *args, rs_error *err) {
    settings *s = t->settings;
    rn_session *session = &t->session;
    RS_TRY(check_flags(s, args, err));
    RS_TRY(rn_ranks_set_sharing(session, &s->sharing, args, err));
    RS_TRY(rn_session_open(session, &s->session, err));
    RS_TRY(rn_ranks_join(session, &s->ranks, &rn_train_command, s, err));
    RS_TRY(rn_ranks_check_world(session, args, &s->world, 1, err));
    if (session->job) s->world = session->job->size;
    if (session->job || s->world == 1) return train(t, args, err);
    RS_TRY(rn_job_check_node(session->backend, s->world, &s->ranks.job, err));
    return rn_ranks_launch(NULL, session, s->world, err);
}

static rs_status run(int *exit_code, void *given, rs_args *args, rs_error *err) {
    (void)exit_code;
    training t = {.settings = given};
    rs_status status = rn_session_leave_job(&t.session, train_or_launch(&t, args, err), err);
    rn_session_close(&t.session);
    rn_state_destroy(t.state);
    rn_inputs_free(&t.inputs);
    return status;
}

const rs_command rn_train_command = {
    .name = "train",
    .summary = "Train on given or seeded data, and print each step's loss",
    .examples =
        "rn50 train --weights model.safetensors --inputs batch.safetensors --steps 3 --save trained.safetensors\n"
        "rn50 train --steps 0 --seed 1 --save initial.safetensors",
    .settings_size = sizeof(settings),
    .groups = {{&group, 0},
               {&seeded_group, 0},
               {&rn_precision_group, offsetof(settings, precision)},
               {&rn_session_group, offsetof(settings, session)},
               {&rn_sharing_group, offsetof(settings, sharing)},
               {&rn_rank_group, offsetof(settings, ranks)}},
    .run = run,
};
