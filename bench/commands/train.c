/* rn50 train: momentum SGD, to hold against a framework step by step. */
#include <sys/stat.h>

#include "base/progress.h"
#include "bench/commands/commands.h"
#include "bench/files.h"
#include "bench/flags.h"
#include "bench/ranks.h"
#include "bench/train/loop.h"
#include "bench/train/resume.h"
#include "bench/weights.h"
#include "ddp/replica.h"
#include "model/upload.h"

#define FIELD(name) offsetof(settings, name)

enum { SEEDED_BATCH = 16 };

typedef struct {
    const char *weights, *inputs, *save;
    int model, world, batch, image_size;
    double lr, momentum, last_scale;
    rn_loop_options loop;
    rn_precision precision;
    rn_session_options session;
    rn_rank_options ranks;
    rn_sharing_options sharing;
} settings;

static const rs_option options[] = {
    {"model", RS_OPTION_CHOICE, FIELD(model), .choices = RN_NET_CHOICES, .fallback = "resnet50",
     .help = "the network; given weights tell their own"},
    {"weights", RS_OPTION_TEXT, FIELD(weights), "FILE",
     .help = "a state dict as safetensors, or a model's folder; without it, torchvision's initialisation from --seed"},
    {"inputs", RS_OPTION_TEXT, FIELD(inputs), "FILE",
     .help = "safetensors with `images` (N,3,H,W) and `labels` (N), split over the ranks; without it, seeded data"},
    {"save", RS_OPTION_TEXT, FIELD(save), "FILE", .help = "write rank 0's state dict as safetensors"},
    {"steps", RS_OPTION_INT, FIELD(loop.steps), .fallback = "1",
     .help = "steps in all, counting those of a checkpoint"},
    {"batch", RS_OPTION_INT, FIELD(batch), .min = 1, .max = RN_MAX_BATCH,
     .help = "images a step for each rank, taken from --inputs in turn; without it, the whole file, or 16"},
    {"lr", RS_OPTION_NUMBER, FIELD(lr), .max = 1e6, .fallback = "0.001", .help = "learning rate"},
    {"momentum", RS_OPTION_NUMBER, FIELD(momentum), .max = 1, .fallback = "0.9", .help = "SGD's momentum"},
    {"world", RS_OPTION_INT, FIELD(world), .min = 1, .max = RN_MAX_RANKS, .fallback = "1",
     .help = "ranks that train together"},
    {"checkpoint", RS_OPTION_TEXT, FIELD(loop.checkpoint), "FILE",
     .help = "keep the run here, also on Ctrl-C or SIGTERM, and go on from it if it exists"},
    {"checkpoint-every", RS_OPTION_INT, FIELD(loop.checkpoint_every), .min = 1,
     .help = "steps between checkpoints; without it, one a minute"},
};
static const rs_option_group group = RS_OPTION_GROUP("Training", options);

static const rs_option seeded_options[] = {
    RN_IMAGE_SIZE_OPTION(FIELD(image_size)),
    {"last-scale", RS_OPTION_NUMBER, FIELD(last_scale), .max = 1, .fallback = "1",
     .help = "each block's last batch-norm scale; bench starts from 0.1"},
};
static const rs_option_group seeded_group = RS_OPTION_GROUP("Without --inputs or --weights", seeded_options);

typedef struct {
    settings *settings;
    const rs_args *args;
    rs_path weights_path;
    rn_checkpoint progress; /* its momenta and settings exist only with --checkpoint */
    rn_training_data data;
    rn_session session;
    bool stopped_early; /* in rank 0 */
} training;

static rs_status check_flags(const settings *s, const rs_args *args, rs_error *err) {
    if (!s->loop.checkpoint)
        RS_TRY(rn_flags_refuse(args, RN_FLAGS("checkpoint-every"), "without --checkpoint FILE", err));
    if (s->weights) RS_TRY(rn_flags_refuse(args, RN_FLAGS("last-scale"), "on given --weights; leave it out", err));
    if (!s->weights || !s->inputs) return RS_OK;
    return rn_flags_refuse(args, RN_FLAGS("seed"),
                           "with --weights and --inputs, as nothing is drawn or shuffled; leave it out", err);
}

static bool ends_with_noise(const settings *s) {
    if (s->loop.steps) return !s->inputs;
    return !s->weights || rn_weights_are_noise(s->weights);
}

/* Weights may be trained in place, but not on seeded data. */
static rs_status check_files(const settings *s, rs_error *err) {
    const rn_file files[] = {
        {"--save", s->save, ends_with_noise(s) ? RN_FILE_NOISE : RN_FILE_WEIGHTS},
        {"--checkpoint", s->loop.checkpoint, RN_FILE_CHECKPOINT},
        {"--inputs", s->inputs, RN_FILE_READ},
        {"--weights, which only training on --inputs may do", s->inputs ? NULL : s->weights, RN_FILE_READ}};
    return rn_files_check(files, RS_COUNT(files), err);
}

/* The weights that the command line names, or draws. */
static rs_status load_start(rn_weights *weights, const training *t, rs_error *err) {
    const settings *s = t->settings;
    if (s->weights) {
        rn_pretrained pretrained = {0};
        rs_status status = rn_open_weights(weights, &pretrained, s->weights, t->args, s->model, err);
        rn_pretrained_free(&pretrained);
        return status;
    }
    RS_TRY(rn_state_create(&weights->state, &rn_nets[s->model], RN_IMAGENET_CLASSES, err));
    rn_state_initialise(weights->state, s->session.seed, (float)s->last_scale);
    return RS_OK;
}

static rs_status name_checkpoint(rs_status status, const settings *s, rs_error *err) {
    if (status != RS_OK) rs_error_prefix(err, "%s", s->loop.checkpoint);
    return status;
}

static rs_status resume(training *t, rs_error *err) {
    settings *s = t->settings;
    const char *path = s->loop.checkpoint;
    RS_TRY(rn_checkpoint_load(&t->progress, path, err));
    RS_TRY(rn_check_model(t->args, s->model, t->progress.weights.state, path, err));
    if (t->progress.step > s->loop.steps)
        return rs_fail(err, RS_INVALID, "%s: it is at step %d already; --steps counts all steps, so use %d or more",
                       path, t->progress.step, t->progress.step);
    if (!s->weights && !rs_args_typed(t->args, "seed") && !rs_args_typed(t->args, "last-scale")) return RS_OK;
    rn_weights start = {0};
    rs_status status = load_start(&start, t, err);
    if (status == RS_OK) status = name_checkpoint(rn_resume_match_start(&t->progress, start.state, err), s, err);
    rn_weights_free(&start);
    return status;
}

/* In rank 0. */
static rs_status load_progress(training *t, rs_error *err) {
    const settings *s = t->settings;
    rn_weights *weights = &t->progress.weights;
    RS_TRY(check_files(s, err));
    struct stat info;
    if (s->loop.checkpoint && stat(s->loop.checkpoint, &info) == 0 && info.st_size) return resume(t, err);
    RS_TRY(load_start(weights, t, err));
    if (!s->loop.checkpoint) return RS_OK;
    RS_TRY(rn_state_create(&weights->momenta, weights->state->net, weights->state->classes, err));
    return rn_resume_match_start(&t->progress, weights->state, err);
}

static rs_status share_progress(rn_checkpoint *progress, rn_job *job, rs_error *err) {
    RS_TRY(rn_job_share(job, &progress->step, sizeof progress->step, err));
    RS_TRY(rn_replica_broadcast(&progress->weights.state, job, err));
    return progress->step ? rn_replica_broadcast(&progress->weights.momenta, job, err) : RS_OK;
}

static rs_status open_data(training *t, rs_error *err) {
    const settings *s = t->settings;
    t->data.batch = (rn_shape){s->batch ? s->batch : SEEDED_BATCH, s->image_size, s->image_size, 3};
    if (!s->inputs) return RS_OK;
    RS_TRY(rn_training_data_open(&t->data, s->inputs, s->batch, t->progress.weights.state->classes, &t->session, err));
    return rn_flags_check_image_size(t->args, s->image_size, s->inputs, t->data.batch.h, t->data.batch.w, err);
}

static rs_status prepare(training *t, rs_error *err) {
    const settings *s = t->settings;
    const rn_weights *weights = &t->progress.weights;
    rn_model_config config = {
        .net = weights->state->net,
        .classes = weights->state->classes,
        .train = true,
        .batch = t->data.batch.n,
        .height = t->data.batch.h,
        .width = t->data.batch.w,
        .precision = rn_session_precision(&t->session, t->args, s->precision),
        .lr = (float)s->lr,
        .momentum = (float)s->momentum,
        .sharing = {.world = rn_session_world(&t->session), .even_alone = t->session.sharing.even_alone}};
    if (s->loop.checkpoint && !rn_session_rank(&t->session))
        RS_TRY(name_checkpoint(rn_resume_match_run(&t->progress, &config, &t->data, &t->session, err), s, err));
    RS_TRY(rn_session_prepare(&t->session, &config, "train", err));
    RS_TRY(rn_state_upload(t->session.plan, weights->state, err));
    return t->progress.step ? rn_momenta_upload(t->session.plan, weights->momenta, err) : RS_OK;
}

static void announce(const training *t) {
    const settings *s = t->settings;
    if (t->progress.step) rs_note("rn50: going on from step %d in %s", t->progress.step, s->loop.checkpoint);
    if (s->weights && !s->inputs && t->progress.step < s->loop.steps)
        rs_note("rn50: without --inputs, %s is trained on noise: random images with random labels", s->weights);
}

static rs_status train(training *t, rs_error *err) {
    const settings *s = t->settings;
    rn_job *job = t->session.job;
    bool first = !rn_session_rank(&t->session);
    if (first) RS_TRY(load_progress(t, err));
    if (job) RS_TRY(share_progress(&t->progress, job, err));
    RS_TRY(open_data(t, err));
    RS_TRY(prepare(t, err));
    if (first) announce(t);
    RS_TRY(rn_train_loop(&t->progress, &t->data, &t->session, &s->loop, err));
    if (!first) return RS_OK;
    if (job && job->size > 1) rs_note("rn50: all %d ranks hold bit-identical weights", job->size);
    t->stopped_early = t->progress.step < s->loop.steps;
    rn_weights trained = {t->progress.weights.state, t->progress.weights.naming, NULL};
    return s->save && !t->stopped_early ? rn_save_weights(s->save, &trained, ends_with_noise(s), err) : RS_OK;
}

static rs_status train_or_launch(training *t, rs_error *err) {
    const settings *s = t->settings;
    rn_session *session = &t->session;
    RS_TRY(check_flags(s, t->args, err));
    RS_TRY(rn_ranks_set_sharing(session, &s->sharing, t->args, err));
    RS_TRY(rn_session_open(session, &s->session, err));
    RS_TRY(rn_ranks_join(session, &s->ranks, &rn_train_command, s, err));
    RS_TRY(rn_ranks_check_world(session, t->args, &s->world, 1, err));
    if (session->job || (s->world == 1 && !session->sharing.even_alone)) return train(t, err);
    RS_TRY(rn_job_check_node(session->backend, s->world, &s->ranks.job, err));
    if (s->loop.checkpoint) rn_defer_stops();
    return rn_ranks_launch(NULL, session, s->world, s->loop.checkpoint ? RN_ASK_RANKS : RN_END_RANKS, err);
}

/* Only rank 0 says this, once the ranks have parted in good order. Its failure would make our mpirun end the job the
 * slow way, so there it leaves the failing to rn_launch. */
static rs_status report_stop(const training *t, rs_error *err) {
    const rn_loop_options *loop = &t->settings->loop;
    rs_error_set(err, "interrupted after step %d of %d; the same command goes on from %s", t->progress.step,
                 loop->steps, loop->checkpoint);
    return rn_launch_report(err) ? RS_OK : RS_INTERRUPTED;
}

static rs_status run(int *exit_code, void *given, rs_args *args, rs_error *err) {
    (void)exit_code;
    training t = {.settings = given, .args = args};
    t.settings->weights = rn_weights_path(&t.weights_path, t.settings->weights);
    rs_status status = rn_session_leave_job(&t.session, train_or_launch(&t, err), err);
    if (status == RS_OK && t.stopped_early) status = report_stop(&t, err);
    rn_session_close(&t.session);
    rn_training_data_close(&t.data);
    rn_checkpoint_free(&t.progress);
    return status;
}

const rs_command rn_train_command = {
    .name = "train",
    .summary = "Train on given or seeded data, and print each step's loss",
    .examples =
        "rn50 train --weights model.safetensors --inputs batch.safetensors --steps 3 --save trained.safetensors\n"
        "rn50 train --inputs data.safetensors --batch 16 --steps 5000 --checkpoint run.safetensors --deterministic\n"
        "rn50 train --steps 0 --seed 1 --save initial.safetensors",
    .settings_size = sizeof(settings),
    .groups = {{&group, 0},
               {&seeded_group, 0},
               {&rn_precision_group, FIELD(precision)},
               {&rn_session_group, FIELD(session)},
               {&rn_sharing_group, FIELD(sharing)},
               {&rn_rank_group, FIELD(ranks)}},
    .run = run,
};
