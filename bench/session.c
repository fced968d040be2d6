#include "bench/session.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/json.h"
#include "base/progress.h"
#include "ddp/launch.h"

#define LOG_TUNING_EVERY_S 10
#define FIELD(name) offsetof(rn_session_options, name)

static const rs_option session_options[] = {
    RN_DEVICE_OPTION(FIELD(device)),
    {"kernels", RS_OPTION_CHOICE, FIELD(kernels), .choices = "best|library", .fallback = "best",
     .help = "library leaves every convolution to cuDNN and cuBLAS"},
    {"no-fusion", RS_OPTION_FLAG, FIELD(no_fusion), .help = "run each batch norm, sum and ReLU by itself"},
    {"deterministic", RS_OPTION_FLAG, FIELD(deterministic), .help = "use only kernels that always give the same bits"},
    {"seed", RS_OPTION_SEED, FIELD(seed), .fallback = "0", .help = "seed of the random weights, images and labels"},
};
const rs_option_group rn_session_group = RS_OPTION_GROUP("Device", session_options);

static const rs_option precision_options[] = {
    {"precision", RS_OPTION_CHOICE, 0, .choices = RN_PRECISION_CHOICES, .help = RN_PRECISION_HELP},
};
const rs_option_group rn_precision_group = RS_OPTION_GROUP("Arithmetic", precision_options);

static rs_status use_backend(rn_session *session, const rn_backend *backend, rs_error *err) {
    session->backend = backend;
    json_object_clear(session->environment);
    return backend->describe(&session->info, session->environment, session->device, err);
}

static rs_status choose_backend(rn_session *session, rs_error *err) {
    bool needs_gpu = session->options.kernels == RN_KERNELS_LIBRARY;
    if (session->options.device == RN_DEVICE_CPU) {
        if (!needs_gpu) return use_backend(session, &rn_cpu_backend, err);
        return rs_fail(err, RS_INVALID,
                       "--kernels library runs cuDNN and cuBLAS, which need a GPU; leave it or --device cpu out");
    }
    rs_status status = use_backend(session, &rn_cuda_backend, err);
    if (status != RS_OK && needs_gpu) rs_error_prefix(err, "--kernels library runs cuDNN and cuBLAS, which need a GPU");
    if (status == RS_OK || needs_gpu || session->options.device == RN_DEVICE_CUDA) return status;
    if (!rn_launch_is_rank()) rs_note("rn50: running on the CPU (%s)", err->message);
    return use_backend(session, &rn_cpu_backend, err);
}

static void find_gpu(rn_session *session) {
    rs_gpu gpus[RS_MAX_GPUS];
    const rs_gpu *gpu = rs_gpu_named(gpus, rs_gpu_list_all(gpus), session->info.uuid, strlen(session->info.uuid));
    if (!gpu) return;
    session->gpu = *gpu;
    rs_host_describe_gpus(session->environment, gpu, 1);
}

static rs_status describe_machine(rn_session *session, rs_error *err) {
    if (session->info.uuid[0]) find_gpu(session);
    rs_host_describe(session->environment);
    const char *const build[][2] = {{"device", session->backend->name},
                                    {"rn50", RELSPEED_VERSION},
                                    {"compiler", RN_COMPILER},
                                    {"compiler_flags", RN_BUILD_FLAGS}};
    for (size_t i = 0; i < RS_COUNT(build); i++)
        RS_TRY(rs_json_put(&session->environment, build[i][0], rs_json_string(build[i][1]), err));
    return RS_OK;
}

rs_status rn_session_open(rn_session *session, const rn_session_options *options, rs_error *err) {
    session->options = *options;
    session->environment = json_object();
    if (!session->environment) return rs_fail_memory(err);
    RS_TRY(choose_backend(session, err));
    return describe_machine(session, err);
}

static void drop_plan(rn_session *session) {
    rn_plan_destroy(session->plan);
    rn_graph_destroy(session->graph);
    session->plan = NULL;
    session->graph = NULL;
}

rs_status rn_session_take_job(rn_session *session, rn_job *job, rs_error *err) {
    session->job = job;
    session->peers = job->peers;
    session->device = job->device;
    RS_TRY(use_backend(session, session->backend, err));
    RS_TRY(describe_machine(session, err));
    return rn_job_describe(job, &session->environment, err);
}

rs_status rn_session_leave_job(rn_session *session, rs_status status, rs_error *err) {
    drop_plan(session);
    status = rn_job_leave(session->job, status, err);
    session->job = NULL;
    return status;
}

void rn_session_close(rn_session *session) {
    drop_plan(session);
    json_decref(session->environment);
    *session = (rn_session){0};
}

rn_precision rn_session_precision(const rn_session *session, const rs_args *args, rn_precision given) {
    return rs_args_source(args, "precision") == RS_FROM_DEFAULT ? rn_session_default_precision(session) : given;
}

rn_precision rn_session_default_precision(const rn_session *session) {
    return session->info.supports[RN_PRECISION_TF32] ? RN_PRECISION_TF32 : RN_PRECISION_FP32;
}

typedef struct {
    const char *task;
    double logged_s; /* when the last line went to a log; 0 before the first */
} tuning_display;

/* Tuning can take a minute, so a log hears of it too. */
static void show_tuning(void *context, double done) {
    tuning_display *display = context;
    bool in_log = !isatty(STDERR_FILENO);
    if (in_log && display->logged_s && rs_now_s() - display->logged_s < LOG_TUNING_EVERY_S) return;
    display->logged_s = rs_now_s();
    (in_log ? rs_note : rs_progress)("%s: tuning kernels, %.0f%% (kept for later runs)", display->task, 100 * done);
}

rs_status rn_session_prepare(rn_session *session, const rn_model_config *config, const char *task, rs_error *err) {
    drop_plan(session);
    if (!session->info.supports[config->precision])
        return rs_fail(err, RS_UNSUPPORTED, "%s cannot run %s; use --precision fp32",
                       session->backend == &rn_cpu_backend ? "the CPU back end" : "this GPU",
                       rn_precision_name(config->precision));
    bool shared = rn_sharing_ranks(&config->sharing);
    rn_model_config full = *config;
    full.no_fusion = session->options.no_fusion;
    full.target = session->options.kernels == RN_KERNELS_BEST ? session->info.targets[config->precision] : NULL;
    if (shared) full.sharing = session->sharing;
    full.sharing.world = config->sharing.world;
    tuning_display display = {.task = task};
    rn_plan_options options = {.device = session->device,
                               .peers = shared ? &session->peers : NULL,
                               .tuning = {.library_only = session->options.kernels == RN_KERNELS_LIBRARY,
                                          .deterministic = session->options.deterministic,
                                          .progress = show_tuning,
                                          .progress_context = &display}};
    RS_TRY(rn_model_compile(&session->graph, &full, err));
    return session->backend->prepare(&session->plan, session->graph, &options, err);
}

rs_status rn_session_agree(const rn_session *session, int *value, rs_error *err) {
    return session->job ? rn_job_share(session->job, value, sizeof *value, err) : RS_OK;
}
