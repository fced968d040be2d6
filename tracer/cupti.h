/* As much of CUPTI's binary interface as the tracer uses, so that it builds without a CUDA toolkit.
 *
 * CUPTI's records grow at their ends from one version to the next. These are their beginnings, which CUDA 12 and 13
 * share. tests/tracer/ holds them against NVIDIA's headers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CUPTI_OK = 0, CUPTI_NOT_INITIALIZED = 15, CUPTI_HAS_SUBSCRIBER = 39 };
enum { CUPTI_KIND_COPY = 1, CUPTI_KIND_MEMSET = 2, CUPTI_KIND_KERNEL = 10, CUPTI_KIND_PEER_COPY = 22 };
enum { CUPTI_DRIVER_CALLS = 1, CUPTI_RESOURCES = 3 };
enum { CUPTI_CONTEXT_ENDS = 2 };
enum { CUPTI_CALL_BEGINS = 0 };
enum { CUPTI_FLUSH_FINISHED = 0, CUPTI_FLUSH_EVERYTHING = 1 };

/* What all records of the GPU's work begin with. */
typedef struct {
    uint32_t kind;
    uint8_t direction; /* of a copy */
    uint8_t unused;
    uint16_t registers; /* of a kernel */
    uint64_t bytes;     /* of a copy or a memset */
    uint64_t start, end;
} cupti_record;

typedef struct {
    cupti_record record;
    uint64_t completed;
    uint32_t device, context, stream;
    uint32_t grid[3], block[3];
    uint32_t static_shared_bytes, dynamic_shared_bytes, local_bytes, local_bytes_in_all;
    uint32_t correlation;
    int64_t grid_id;
    const char *name;
} cupti_kernel;

/* A copy or a memset. */
typedef struct {
    cupti_record record;
    uint32_t device, context, stream;
    uint32_t correlation;
} cupti_transfer;

typedef struct {
    cupti_record record;
    uint32_t device, context, stream;
    uint32_t ends[4];
    uint32_t correlation;
} cupti_peer_copy;

/* A call of the driver, as it begins or ends. */
typedef struct {
    uint32_t site;
    const char *function;
    const void *arguments; /* a struct of them, in their order */
    const int *result;
    const char *symbol;
    void *context;
    uint32_t context_id;
    uint64_t *scratch; /* ours, from the call's beginning to its end */
    uint32_t correlation;
} cupti_call;

typedef void cupti_callback(void *user, uint32_t domain, uint32_t id, const void *data);
typedef void cupti_buffer_wanted(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void cupti_buffer_filled(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);

typedef struct {
    int (*result_string)(int result, const char **text);
    int (*subscribe)(void **subscriber, cupti_callback *callback, void *user);
    int (*callback_name)(uint32_t domain, uint32_t id, const char **name);
    int (*enable_callback)(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id);
    int (*set_clock)(uint64_t (*now_ns)(void));
    int (*set_buffers)(cupti_buffer_wanted *wanted, cupti_buffer_filled *filled);
    int (*enable_activity)(uint32_t kind);
    int (*next_record)(uint8_t *buffer, size_t used, cupti_record **record);
    int (*count_dropped)(void *context, uint32_t stream, size_t *count);
    int (*flush)(uint32_t how);
    void *subscriber;
} cupti_functions;

extern cupti_functions cupti;

/* Finds a CUPTI that fits the driver, fills `cupti` and subscribes `callback`. If that fails, the log says why. */
bool tracer_load_cupti(cupti_callback *callback);

/* Whether `result` is CUPTI_OK. If not, the log gets a problem. */
bool tracer_check_cupti(int result);
