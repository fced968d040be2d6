#include "tracer/activity.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "tracer/cupti.h"
#include "tracer/local_memory.h"
#include "tracer/log.h"

/* A buffer holds some 5000 kernels. When all are lent, CUPTI drops records and counts them. */
enum { BUFFER_BYTES = 1 << 20, MAX_BUFFERS = 256 };

static atomic_int n_lent;

static void lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
    *buffer = n_lent < MAX_BUFFERS ? malloc(BUFFER_BYTES) : NULL;
    *size = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
    n_lent += *buffer != NULL;
}

static const char *copy_name(uint8_t direction) {
    switch (direction) { /* CUDA arrays count as the device */
    case 1:
    case 3: return "copy from host to device";
    case 2:
    case 4: return "copy from device to host";
    case 9: return "copy within the host";
    case 10: return "copy between devices";
    default: return "copy within the device";
    }
}

static void log_kernel(const cupti_kernel *k, uint64_t start, uint64_t duration) {
    const char *name = k->name ? k->name : "unnamed kernel";
    TRACER_LOG(RS_LINE_KERNEL, name, k->correlation, k->device, k->stream, start, duration, k->record.registers,
               tracer_local_bytes(k->correlation, name), k->static_shared_bytes + k->dynamic_shared_bytes, k->grid[0],
               k->grid[1], k->grid[2], k->block[0], k->block[1], k->block[2]);
}

static void log_record(const cupti_record *record) {
    bool finished = record->start && record->end >= record->start;
    uint64_t start = finished ? record->start : 0, duration = finished ? record->end - record->start : 0;
    uint32_t kind = record->kind;
    if (kind == CUPTI_KIND_KERNEL) log_kernel((const cupti_kernel *)record, start, duration);
    if (kind != CUPTI_KIND_COPY && kind != CUPTI_KIND_PEER_COPY && kind != CUPTI_KIND_MEMSET) return;
    const cupti_transfer *t = (const cupti_transfer *)record;
    uint32_t call = kind == CUPTI_KIND_PEER_COPY ? ((const cupti_peer_copy *)record)->correlation : t->correlation;
    bool sets = kind == CUPTI_KIND_MEMSET;
    TRACER_LOG(sets ? RS_LINE_MEMSET : RS_LINE_COPY, sets ? "memset" : copy_name(record->direction), call, t->device,
               t->stream, start, duration, record->bytes);
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)size;
    cupti_record *record = NULL;
    while (used && cupti.next_record(buffer, used, &record) == CUPTI_OK) log_record(record);
    free(buffer);
    n_lent--;
    size_t dropped = 0;
    cupti.count_dropped(context, stream, &dropped);
    if (dropped) tracer_log_problem("CUPTI dropped %zu records of the GPU's work", dropped);
}

bool tracer_activity_start(void) {
    static const uint32_t kinds[] = {CUPTI_KIND_KERNEL, CUPTI_KIND_COPY, CUPTI_KIND_PEER_COPY, CUPTI_KIND_MEMSET};
    bool started = tracer_check_cupti(cupti.set_clock(tracer_now_ns)) &&
                   tracer_check_cupti(cupti.set_buffers(lend_buffer, take_buffer));
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds && started; i++)
        started = tracer_check_cupti(cupti.enable_activity(kinds[i]));
    return started;
}

void tracer_activity_flush(void) { cupti.flush(CUPTI_FLUSH_FINISHED); }

void tracer_activity_finish(void) {
    cupti.flush(CUPTI_FLUSH_EVERYTHING);
    if (n_lent) tracer_log_problem("another profiler in the runner, such as torch.profiler, took CUPTI's records");
}
