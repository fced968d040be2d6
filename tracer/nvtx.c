/* NVTX ranges. Every copy of NVTX in a program loads the library that NVTX_INJECTION64_PATH names, and lets it fill in
 * its table of functions. CUPTI is left out of this, since a program may open ranges before it starts CUDA. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/log.h"

enum { MAX_DEPTH = 32, MAX_OPEN = 256, MAX_NAME_BYTES = 256 };
enum { NVTX_CALLBACKS = 1, NVTX_CORE = 1, NVTX_DOMAINS = 5, NVTX_ASCII = 1, NVTX_REGISTERED = 3 };

typedef void (*nvtx_function)(void);

typedef struct {
    size_t size;
    int (*get_table)(int module, nvtx_function ***table, unsigned *count);
} nvtx_callbacks;

typedef struct {
    uint8_t unused[32];
    int32_t message_type;
    const char *message; /* a registered string's handle is our copy of it */
} nvtx_attributes;

typedef struct {
    uint64_t id, start_ns;
    const void *domain; /* NULL: the default one */
    char name[MAX_NAME_BYTES];
} open_range;

/* Pushed ranges nest within a thread. */
static _Thread_local open_range stack[MAX_DEPTH];
static _Thread_local int depth;

/* Started ranges end on any thread. One that stays open while MAX_OPEN others start is forgotten. */
static pthread_mutex_t started_lock = PTHREAD_MUTEX_INITIALIZER;
static open_range started[MAX_OPEN];
static uint64_t n_started;

static const char *message_of(const nvtx_attributes *attributes) {
    int type = attributes ? attributes->message_type : 0;
    return type == NVTX_ASCII || type == NVTX_REGISTERED ? attributes->message : NULL;
}

static void begin_range(open_range *range, const void *domain, const char *name) {
    range->domain = domain;
    snprintf(range->name, sizeof range->name, "%s", name ? name : "");
    range->start_ns = tracer_now_ns();
}

static void log_range(const open_range *range) {
    if (range->name[0])
        TRACER_LOG(range->domain ? RS_LINE_DOMAIN_RANGE : RS_LINE_RANGE, range->name, range->start_ns,
                   tracer_now_ns() - range->start_ns);
}

static int push(const void *domain, const char *name) {
    if (depth < MAX_DEPTH) begin_range(&stack[depth], domain, name);
    return depth++;
}

/* Each domain has a stack of its own, so this takes the domain's last range, which need not be on top. */
static int pop_in_domain(const void *domain) {
    if (depth > MAX_DEPTH) return --depth;
    int at = depth - 1;
    while (at >= 0 && stack[at].domain != domain) at--;
    if (at < 0) return -1;
    log_range(&stack[at]);
    memmove(&stack[at], &stack[at + 1], (size_t)(depth - at - 1) * sizeof *stack);
    return --depth;
}

static uint64_t start(const void *domain, const char *name) {
    pthread_mutex_lock(&started_lock);
    uint64_t id = ++n_started;
    started[id % MAX_OPEN].id = id;
    begin_range(&started[id % MAX_OPEN], domain, name);
    pthread_mutex_unlock(&started_lock);
    return id;
}

static void end(uint64_t id) {
    pthread_mutex_lock(&started_lock);
    open_range range = started[id % MAX_OPEN];
    pthread_mutex_unlock(&started_lock);
    if (range.id == id) log_range(&range);
}

static int push_text(const char *name) { return push(NULL, name); }
static int push_event(const nvtx_attributes *attributes) { return push(NULL, message_of(attributes)); }
static int push_in_domain(const void *domain, const nvtx_attributes *a) { return push(domain, message_of(a)); }
static int pop(void) { return pop_in_domain(NULL); }
static uint64_t start_text(const char *name) { return start(NULL, name); }
static uint64_t start_event(const nvtx_attributes *attributes) { return start(NULL, message_of(attributes)); }
static uint64_t start_in_domain(const void *domain, const nvtx_attributes *a) { return start(domain, message_of(a)); }

/* It gets no name, but its pop must not end another range. */
static int push_wide_text(const void *name) {
    (void)name;
    return push(NULL, NULL);
}

static void end_in_domain(const void *domain, uint64_t id) {
    (void)domain;
    end(id);
}

/* NVTX keeps domains and registered strings until the process ends. */
static const void *create_domain(const char *name) { return strdup(name ? name : ""); }

static const void *register_string(const void *domain, const char *text) {
    (void)domain;
    return strndup(text ? text : "", MAX_NAME_BYTES);
}

TRACER_EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id));

int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id)) {
    static const struct {
        int module;
        unsigned index;
        nvtx_function function;
    } ours[] = {
        {NVTX_CORE, 4, (nvtx_function)start_event},
        {NVTX_CORE, 5, (nvtx_function)start_text},
        {NVTX_CORE, 7, (nvtx_function)end},
        {NVTX_CORE, 8, (nvtx_function)push_event},
        {NVTX_CORE, 9, (nvtx_function)push_text},
        {NVTX_CORE, 10, (nvtx_function)push_wide_text},
        {NVTX_CORE, 11, (nvtx_function)pop},
        {NVTX_DOMAINS, 2, (nvtx_function)start_in_domain},
        {NVTX_DOMAINS, 3, (nvtx_function)end_in_domain},
        {NVTX_DOMAINS, 4, (nvtx_function)push_in_domain},
        {NVTX_DOMAINS, 5, (nvtx_function)pop_in_domain},
        {NVTX_DOMAINS, 10, (nvtx_function)register_string},
        {NVTX_DOMAINS, 12, (nvtx_function)create_domain},
    };
    const nvtx_callbacks *callbacks = get_export_table(NVTX_CALLBACKS);
    if (!callbacks) return 0;
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++) {
        nvtx_function **table;
        unsigned count;
        if (callbacks->get_table(ours[i].module, &table, &count) && ours[i].index < count && table[ours[i].index])
            *table[ours[i].index] = ours[i].function;
    }
    return 1;
}
