/* A stand-in for CUPTI and the driver, whose GPU runs every launch at once. FAKE_CUPTI=unfit, taken or refuses makes it
 * fail as the real one does beside an older driver, beside another profiler, or on a GPU that cannot be traced. */
#include "tests/tracer/fake_cupti.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/cupti.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { RECORD_BYTES = 256, INVALID = 1 };
enum {
    LAUNCH = 1,
    COPY,
    SYNCHRONIZE,
    RECORD,
    ELAPSED,
    BEGIN_CAPTURE,
    END_CAPTURE,
    GRAPH_LAUNCH,
    MALLOC,
    TOO_NEW,
    N_CALLS
};

static const char *const call_names[N_CALLS] = {NULL,
                                                "cuLaunchKernel",
                                                "cuMemcpyDtoH_v2",
                                                "cuCtxSynchronize",
                                                "cuEventRecord",
                                                "cuEventElapsedTime_v2",
                                                "cuStreamBeginCapture_v2",
                                                "cuStreamEndCapture",
                                                "cuGraphLaunch",
                                                "cuMemAlloc_v2",
                                                "cuMemcpyOfTheFuture"};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cupti_callback *callback;
static cupti_buffer_wanted *wanted;
static cupti_buffer_filled *filled;
static uint64_t (*now_ns)(void);
static bool enabled[N_CALLS];
static _Atomic uint32_t n_calls;
static uint8_t *buffer;
static size_t size, used;

static bool fails(const char *how) {
    const char *wish = getenv("FAKE_CUPTI");
    return wish && strcmp(wish, how) == 0;
}

int cuptiGetResultString(int result, const char **text) {
    *text = result ? "CUPTI_ERROR_NOT_SUPPORTED" : "CUPTI_SUCCESS";
    return CUPTI_OK;
}

int cuptiSubscribe(void **subscriber, cupti_callback *function, void *user) {
    if (fails("unfit")) return CUPTI_NOT_INITIALIZED;
    if (fails("taken")) return CUPTI_HAS_SUBSCRIBER;
    *subscriber = user;
    callback = function;
    return CUPTI_OK;
}

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name) {
    if (domain != CUPTI_DRIVER_CALLS || id >= N_CALLS) return INVALID;
    *name = call_names[id];
    return CUPTI_OK;
}

int cuptiEnableCallback(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id) {
    (void)subscriber;
    if (domain == CUPTI_DRIVER_CALLS) enabled[id] = enable;
    return id == TOO_NEW ? INVALID : CUPTI_OK;
}

int cuptiActivityRegisterTimestampCallback(uint64_t (*function)(void)) {
    now_ns = function;
    return CUPTI_OK;
}

int cuptiActivityRegisterCallbacks(cupti_buffer_wanted *lend, cupti_buffer_filled *take) {
    wanted = lend;
    filled = take;
    return CUPTI_OK;
}

int cuptiActivityEnable(uint32_t kind) { return kind && fails("refuses") ? INVALID : CUPTI_OK; }

int cuptiActivityGetNextRecord(uint8_t *records, size_t end, cupti_record **record) {
    uint8_t *next = *record ? (uint8_t *)*record + RECORD_BYTES : records;
    *record = (cupti_record *)next;
    return next < records + end ? CUPTI_OK : INVALID;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count) {
    *count = fails("drops") && !context && !stream ? 7 : 0;
    return CUPTI_OK;
}

static void deliver(void) {
    if (buffer) filled(NULL, 0, buffer, size, used);
    buffer = NULL;
}

int cuptiActivityFlushAll(uint32_t how) {
    (void)how;
    pthread_mutex_lock(&lock);
    deliver();
    pthread_mutex_unlock(&lock);
    return CUPTI_OK;
}

/* As with the runtime of CUDA 12 and 13, a launch is given a CUkernel, which is no CUfunction. */
int cuFuncGetAttribute(int *value, int attribute, void *function) { return value && attribute && function; }

int cuKernelGetAttribute(int *value, int attribute, const fake_kernel *kernel, int device) {
    *value = attribute == 3 && device == 0 ? kernel->local_bytes : -1;
    return 0;
}

int cuCtxGetDevice(int *device) { return *device = 0; }

static void add_record(const void *record, size_t record_size) {
    if (!wanted) return;
    pthread_mutex_lock(&lock);
    if (used + RECORD_BYTES > size) deliver();
    if (!buffer) wanted(&buffer, &size, &used);
    memcpy(buffer + used, record, record_size);
    used += RECORD_BYTES;
    pthread_mutex_unlock(&lock);
}

static uint32_t call(uint32_t id, const void *const arguments[], const char *symbol, int result) {
    uint64_t scratch;
    cupti_call data = {.function = call_names[id],
                       .arguments = arguments,
                       .result = &result,
                       .symbol = symbol,
                       .scratch = &scratch,
                       .correlation = ++n_calls};
    for (; enabled[id] && data.site < 2; data.site++) callback(NULL, CUPTI_DRIVER_CALLS, id, &data);
    return data.correlation;
}

static void run_kernel(const fake_kernel *kernel, uint32_t correlation) {
    uint64_t start = now_ns ? now_ns() : 0;
    cupti_kernel record = {{CUPTI_KIND_KERNEL, .registers = 40, .start = start, .end = start + 500},
                           .stream = 7,
                           .grid = {2, 3, 4},
                           .block = {32, 1, 1},
                           .static_shared_bytes = 1000,
                           .dynamic_shared_bytes = 24,
                           .correlation = correlation,
                           .name = kernel->name};
    add_record(&record, sizeof record);
}

void fake_launch(const fake_kernel *kernel) {
    run_kernel(kernel, call(LAUNCH, (const void *[]){kernel}, kernel->name, 0));
}

void fake_failed_launch(const fake_kernel *kernel) { call(LAUNCH, (const void *[]){kernel}, kernel->name, INVALID); }

void fake_graph(const fake_kernel *kernel) {
    call(BEGIN_CAPTURE, NULL, NULL, 0);
    call(LAUNCH, (const void *[]){kernel}, kernel->name, 0);
    call(END_CAPTURE, NULL, NULL, 0);
    run_kernel(kernel, call(GRAPH_LAUNCH, NULL, NULL, 0));
}

void fake_timed_copy(size_t bytes) {
    const void *start = (const void *)11, *end = (const void *)12; // NOLINT(performance-no-int-to-ptr)
    call(MALLOC, NULL, NULL, 0);
    call(RECORD, (const void *[]){start}, NULL, 0);
    cupti_transfer record = {{CUPTI_KIND_COPY, .direction = 2, .bytes = bytes},
                             .correlation = call(COPY, NULL, NULL, 0)};
    add_record(&record, sizeof record); /* without times, as if the process had not waited for it */
    call(RECORD, (const void *[]){end}, NULL, 0);
    call(SYNCHRONIZE, NULL, NULL, 0);
    call(ELAPSED, (const void *[]){NULL, start, end}, NULL, 0);
}

static void keep_buffer(void *context, uint32_t stream, uint8_t *records, size_t room, size_t end) {
    if (!context && !stream && end <= room) free(records);
}

void fake_rival_profiler(void) {
    pthread_mutex_lock(&lock);
    filled = keep_buffer;
    pthread_mutex_unlock(&lock);
}
