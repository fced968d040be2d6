#include "tracer/calls.h"

#include <stdatomic.h>
#include <string.h>

#include "tracer/local_memory.h"
#include "tracer/log.h"

enum { MAX_CALLBACK_ID = 2048 };

typedef enum { IGNORED, LAUNCHES, ENQUEUES, WAITS, RECORDS, TIMES, BEGINS_CAPTURE, ENDS_CAPTURE } call_role;

typedef struct {
    const char *prefix;
    call_role role;
    int kernel_argument; /* which argument is a kernel, counted from 1; 0: none */
} known_call;

/* Calls are known by how their names begin, which covers all their versions. The first row that fits counts. */
static const known_call known_calls[] = {
    {"cuLaunchHostFunc", IGNORED, 0},
    {"cuLaunchKernelEx", LAUNCHES, 2},
    {"cuLaunchCooperativeKernelMultiDevice", LAUNCHES, 0},
    {"cuLaunch", LAUNCHES, 1},
    {"cuGraphLaunch", LAUNCHES, 0},
    {"cuMemcpy", ENQUEUES, 0},
    {"cuMemset", ENQUEUES, 0},
    {"cuCtxSynchronize", WAITS, 0},
    {"cuStreamSynchronize", WAITS, 0},
    {"cuEventSynchronize", WAITS, 0},
    {"cuEventRecord", RECORDS, 0},
    {"cuEventElapsedTime", TIMES, 0},
    {"cuStreamBeginCapture", BEGINS_CAPTURE, 0},
    {"cuStreamEndCapture", ENDS_CAPTURE, 0},
};

static const known_call *calls_by_id[MAX_CALLBACK_ID];
static atomic_int n_captures;

static const known_call *find_call(const char *name) {
    for (const known_call *known = known_calls; known < known_calls + sizeof known_calls / sizeof *known; known++)
        if (strncmp(name, known->prefix, strlen(known->prefix)) == 0) return known->role == IGNORED ? NULL : known;
    return NULL;
}

/* CUPTI refuses the calls that are newer than the driver, and no program makes those. */
void tracer_calls_start(void) {
    for (uint32_t id = 1; id < MAX_CALLBACK_ID; id++) {
        const char *name = NULL;
        if (cupti.callback_name(CUPTI_DRIVER_CALLS, id, &name) != CUPTI_OK || !name) continue;
        calls_by_id[id] = find_call(name);
        if (calls_by_id[id]) cupti.enable_callback(1, cupti.subscriber, CUPTI_DRIVER_CALLS, id);
    }
}

static void log_span(rs_line_kind kind, const cupti_call *call) {
    TRACER_LOG(kind, call->function, call->correlation, *call->scratch, tracer_now_ns() - *call->scratch);
}

static void log_call(const known_call *known, const cupti_call *call) {
    void *const *arguments = call->arguments;
    switch (known->role) {
    case LAUNCHES: log_span(n_captures ? RS_LINE_ENQUEUE : RS_LINE_LAUNCH, call); break;
    case ENQUEUES: log_span(RS_LINE_ENQUEUE, call); break;
    case WAITS: log_span(RS_LINE_WAIT, call); break;
    case RECORDS: TRACER_LOG(RS_LINE_EVENT, NULL, (uintptr_t)arguments[0], *call->scratch); break;
    case TIMES: TRACER_LOG(RS_LINE_ELAPSED, NULL, (uintptr_t)arguments[1], (uintptr_t)arguments[2]); break;
    case BEGINS_CAPTURE: n_captures++; break;
    default: break;
    }
    if (known->kernel_argument) tracer_note_local_memory(call, arguments[known->kernel_argument - 1]);
}

void tracer_calls_note(uint32_t id, const cupti_call *call) {
    const known_call *known = id < MAX_CALLBACK_ID ? calls_by_id[id] : NULL;
    if (!known) return;
    if (call->site == CUPTI_CALL_BEGINS)
        *call->scratch = tracer_now_ns();
    else if (known->role == ENDS_CAPTURE) /* which ends it even if it fails */
        n_captures -= n_captures > 0;
    else if (*call->result == 0)
        log_call(known, call);
}
