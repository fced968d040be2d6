/* cuDNN's engines as candidates: the first that its heuristics name, each known by its number and its knobs. */
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "model/cuda/kernels/elementwise.h"
#include "model/cuda/library/cudnn_graph.h"

/* A candidate's settings. The knobs are pairs of type and value. */
enum { FUSED, ENGINE, KNOB_COUNT, KNOBS, MAX_KNOBS = (RN_MAX_SETTINGS - KNOBS) / 2 };
enum { MAX_CONFIGS = 96 };
/* How many engines to take from a heuristic: A, B, A for the bare convolution where fused ones exist, the fallback. */
enum { FROM_A = 10, FROM_B = 4, BARE_FROM_A = 2, FROM_FALLBACK = 3 };

typedef struct {
    rn_descriptors descriptors;
    cudnnBackendDescriptor_t plan;
} engine;

static rs_status cudnn_status(cudnnStatus_t code, rs_error *err) {
    if (code == CUDNN_STATUS_SUCCESS) return RS_OK;
    char detail[512] = "";
    cudnnGetLastErrorString(detail, sizeof detail);
    bool unloaded = CUDNN_STATUS_CATEGORY(code) == CUDNN_STATUS_CATEGORY(CUDNN_STATUS_NOT_INITIALIZED);
    rs_error_set(err, "cuDNN: %s %s%s", cudnnGetErrorString(code), detail,
                 unloaded ? "; see that LD_LIBRARY_PATH finds NVRTC and all of cuDNN's libraries, in one version" : "");
    /* Running out of memory says nothing about an engine, so it must not be stored as a refusal. */
    return code == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
                   code == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED
               ? RS_NO_MEMORY
               : RS_UNSUPPORTED;
}

static rs_status open_handle(rn_handles *handles, rs_error *err) {
    return handles->cudnn || cudnn_status(cudnnCreate(&handles->cudnn), err) == RS_OK ? RS_OK : RS_DEVICE;
}

/* Leaves out engines that are less exact than the precision, and those that would compile at every start. */
static bool acceptable(bool *unordered, rn_descriptors *all, cudnnBackendDescriptor_t self, rn_precision precision) {
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    cudnnBackendBehaviorNote_t habits[CUDNN_BEHAVIOR_NOTE_TYPE_COUNT];
    int count = rn_descriptor_get(all, self, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                  RS_COUNT(notes), notes);
    for (int i = 0; i < count; i++) {
        switch (notes[i]) {
        case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:
            if (precision == RN_PRECISION_FP32) return false;
            break;
        case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
        case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
        case CUDNN_NUMERICAL_NOTE_FFT:
        case CUDNN_NUMERICAL_NOTE_WINOGRAD: return false;
        case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC: *unordered = true; break;
        default: break;
        }
    }
    count = rn_descriptor_get(all, self, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, RS_COUNT(habits),
                              habits);
    for (int i = 0; i < count; i++)
        if (habits[i] == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) return false;
    return true;
}

static void read_knobs(rn_candidate *out, rn_descriptors *all, cudnnBackendDescriptor_t config) {
    cudnnBackendDescriptor_t knobs[MAX_KNOBS];
    for (int i = 0; i < MAX_KNOBS; i++) knobs[i] = rn_descriptor_create(all, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
    int count = rn_descriptor_get(all, config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                  MAX_KNOBS, knobs);
    int *pairs = out->settings + KNOBS;
    for (int i = 0; i < count; i++) {
        cudnnBackendKnobType_t type = 0;
        int64_t value = 0;
        rn_descriptor_get(all, knobs[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1, &type);
        rn_descriptor_get(all, knobs[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, 1, &value);
        int place = 2 * i; /* sorted by type, so that a choice has one name */
        for (; place > 0 && pairs[place - 2] > (int)type; place -= 2) {
            pairs[place] = pairs[place - 2];
            pairs[place + 1] = pairs[place - 1];
        }
        pairs[place] = (int)type;
        pairs[place + 1] = (int)value;
    }
    out->settings[KNOB_COUNT] = count;
}

static bool has_epilogue(const rn_node *node) { return node->in.b || node->in.z || node->relu; }

static bool read_config(rn_candidate *out, cudnnBackendDescriptor_t config, const rn_task *task, bool fused) {
    rn_descriptors all = {0};
    cudnnBackendDescriptor_t self = rn_descriptor_create(&all, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    int64_t number = 0;
    rn_descriptor_get(&all, config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &self);
    rn_descriptor_get(&all, self, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &number);
    *out = (rn_candidate){.settings = {[FUSED] = fused, [ENGINE] = (int)number}};
    bool wanted = acceptable(&out->unordered, &all, self, task->graph->precision);
    if (wanted) read_knobs(out, &all, config);
    rn_descriptors_destroy(&all);
    const char *kind = fused ? "fused " : has_epilogue(task->node) ? "bare " : "";
    size_t used = snprintf(out->name, sizeof out->name, "cudnn:%sengine %d", kind, (int)number);
    for (int i = 0; i < out->settings[KNOB_COUNT] && used < sizeof out->name; i++)
        used += snprintf(out->name + used, sizeof out->name - used, " k%d=%d", out->settings[KNOBS + 2 * i],
                         out->settings[KNOBS + 2 * i + 1]);
    return wanted && !all.status;
}

/* Offers the first `wanted` acceptable engines of one heuristic, and more until two of them are deterministic. */
static rs_status ask(rn_offers *offers, const rn_task *task, bool fused, cudnnBackendHeurMode_t mode, int wanted,
                     rs_error *err) {
    rn_descriptors all = {0};
    cudnnBackendDescriptor_t graph = rn_cudnn_operation_graph(&all, task, fused), configs[MAX_CONFIGS];
    cudnnBackendDescriptor_t self = rn_descriptor_create(&all, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    rn_descriptor_link(&all, self, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
    rn_descriptor_set(&all, self, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode);
    rn_descriptor_finalize(&all, self);
    for (int i = 0; i < MAX_CONFIGS; i++) configs[i] = rn_descriptor_create(&all, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    int count = rn_descriptor_get(&all, self, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, MAX_CONFIGS,
                                  configs);
    for (int i = 0, taken = 0, ordered = 0; i < count && (taken < wanted || ordered < 2); i++) {
        rn_candidate found;
        if (!read_config(&found, configs[i], task, fused) || (taken >= wanted && found.unordered)) continue;
        rn_candidate *slot = rn_offer(offers, "%s", found.name);
        if (slot) *slot = found;
        taken++;
        ordered += !found.unordered;
    }
    rs_status status = cudnn_status(all.status, err);
    rn_descriptors_destroy(&all);
    return status;
}

/* A heuristic may refuse a graph, as others remain. Any other failure would leave a short list in the cache. */
static rs_status allow_refusal(rs_status status) { return status == RS_UNSUPPORTED ? RS_OK : status; }

static rs_status offer(rn_offers *offers, const rn_task *task, rs_error *err) {
    /* A bare engine would overwrite a residual that lies in the result's place, and a fused one promises nothing. */
    if (task->node->in.z && task->node->in.z == task->node->out.y) return RS_OK;
    RS_TRY(open_handle(task->site->handles, err));
    int first = offers->count;
    if (has_epilogue(task->node)) {
        RS_TRY(allow_refusal(ask(offers, task, true, CUDNN_HEUR_MODE_A, FROM_A, err)));
        RS_TRY(allow_refusal(ask(offers, task, true, CUDNN_HEUR_MODE_B, FROM_B, err)));
    }
    if (has_epilogue(task->node) && rn_task_tensor(task, task->node->out.y)->shape.c % 8) return RS_OK;
    int bare = offers->count;
    RS_TRY(allow_refusal(ask(offers, task, false, CUDNN_HEUR_MODE_A, bare > first ? BARE_FROM_A : FROM_A, err)));
    if (bare == first) RS_TRY(allow_refusal(ask(offers, task, false, CUDNN_HEUR_MODE_B, FROM_B, err)));
    if (offers->count > bare + 1) return RS_OK;
    rs_status status = ask(offers, task, false, CUDNN_HEUR_MODE_FALLBACK, FROM_FALLBACK, err);
    return offers->count > first ? allow_refusal(status) : status;
}

static cudnnBackendDescriptor_t configure(rn_descriptors *all, const int *settings, const rn_task *task) {
    int64_t number = settings[ENGINE];
    cudnnBackendDescriptor_t graph = rn_cudnn_operation_graph(all, task, settings[FUSED]), knobs[MAX_KNOBS];
    cudnnBackendDescriptor_t self = rn_descriptor_create(all, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    rn_descriptor_link(all, self, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph);
    rn_descriptor_set(all, self, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &number);
    rn_descriptor_finalize(all, self);
    int count = 0;
    for (; count < settings[KNOB_COUNT] && count < MAX_KNOBS; count++) {
        cudnnBackendKnobType_t type = settings[KNOBS + 2 * count];
        int64_t value = settings[KNOBS + 2 * count + 1];
        knobs[count] = rn_descriptor_create(all, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
        rn_descriptor_set(all, knobs[count], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1, &type);
        rn_descriptor_set(all, knobs[count], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, 1, &value);
        rn_descriptor_finalize(all, knobs[count]);
    }
    cudnnBackendDescriptor_t config = rn_descriptor_create(all, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    rn_descriptor_link(all, config, CUDNN_ATTR_ENGINECFG_ENGINE, self);
    if (count)
        rn_descriptor_set(all, config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, knobs);
    return rn_descriptor_finalize(all, config);
}

static rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *err) {
    RS_TRY(open_handle(task->site->handles, err));
    engine *self = kernel->state = calloc(1, sizeof *self);
    if (!self) return rs_fail_memory(err);
    rn_descriptors *all = &self->descriptors;
    cudnnBackendDescriptor_t config = configure(all, kernel->candidate.settings, task);
    self->plan = rn_descriptor_create(all, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    rn_descriptor_set(all, self->plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1,
                      &task->site->handles->cudnn);
    rn_descriptor_link(all, self->plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
    rn_descriptor_finalize(all, self->plan);
    int64_t bytes = 0;
    rn_descriptor_get(all, self->plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &bytes);
    kernel->workspace_bytes = (size_t)bytes;
    return cudnn_status(all->status, err);
}

static rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const engine *self = kernel->state;
    bool fused = kernel->candidate.settings[FUSED];
    rn_descriptors all = {.status = cudnnSetStream(task->site->handles->cudnn, queue->stream)};
    cudnnBackendDescriptor_t pack = rn_cudnn_variant_pack(&all, task, fused, queue->workspace);
    if (!all.status) all.status = cudnnBackendExecute(task->site->handles->cudnn, self->plan, pack);
    rs_status status = cudnn_status(all.status, err);
    rn_descriptors_destroy(&all);
    return status == RS_OK && !fused && has_epilogue(task->node) ? rn_launch_epilogue(task, queue, err) : status;
}

static void release(void *state) {
    rn_descriptors_destroy(&((engine *)state)->descriptors);
    free(state);
}

static void close_handle(rn_handles *handles) {
    if (handles->cudnn) cudnnDestroy(handles->cudnn);
}

static uint64_t library_hash(void) {
    const uint64_t facts[] = {cudnnGetVersion(), MAX_CONFIGS, FROM_A, FROM_B, BARE_FROM_A, FROM_FALLBACK};
    return rs_hash_bytes(rs_hash_text("cudnn"), facts, sizeof facts);
}

const rn_family rn_cudnn_family = {.name = "cudnn",
                                   .offer = offer,
                                   .build = build,
                                   .launch = launch,
                                   .library_hash = library_hash,
                                   .release = release,
                                   .close = close_handle};
