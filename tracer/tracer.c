/* The tracer's life in a process. The driver loads the library that CUDA_INJECTION64_PATH names when CUDA starts.
 * Whatever goes wrong here goes into the trace, and the program runs on. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "tracer/activity.h"
#include "tracer/calls.h"
#include "tracer/log.h"

/* Called by the driver. */
TRACER_EXPORT int InitializeInjection(void);

/* Called by the Python package: `steps` timed steps of a case ran between two times of CLOCK_MONOTONIC. */
TRACER_EXPORT void relspeed_mark(const char *name, uint64_t start_ns, uint64_t end_ns, uint64_t steps);
/* Called by it after a case, since a worker may end without running its exit handlers. */
TRACER_EXPORT void relspeed_flush(void);

static const struct timespec flush_period = {.tv_nsec = 250000000};

/* The process that is being traced: 0 before and after. A forked child inherits this, but not CUDA. */
static _Atomic pid_t traced;
/* Keeps a flush from running on into the process's exit. */
static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_tracing(void) { return traced == getpid(); }

void relspeed_mark(const char *name, uint64_t start_ns, uint64_t end_ns, uint64_t steps) {
    TRACER_LOG(RS_LINE_MARK, name, start_ns, end_ns - start_ns, steps);
}

void relspeed_flush(void) {
    if (is_tracing()) { /* asked before locking, as a forked child may have inherited the lock while it was held */
        pthread_mutex_lock(&flush_lock);
        uint64_t now_ns = tracer_now_ns();
        if (is_tracing()) {
            tracer_activity_flush();
            TRACER_LOG(RS_LINE_FLUSHED, NULL, now_ns);
        }
        pthread_mutex_unlock(&flush_lock);
    }
    tracer_log_flush();
}

static void *flush_periodically(void *unused) {
    while (is_tracing()) {
        nanosleep(&flush_period, NULL);
        relspeed_flush();
    }
    return unused;
}

/* The thread blocks all signals, which are meant for the program's own threads. */
static void start_flushing(void) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, flush_periodically, NULL) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void finish(void) {
    if (!is_tracing()) return;
    pthread_mutex_lock(&flush_lock);
    traced = 0;
    pthread_mutex_unlock(&flush_lock);
    tracer_activity_finish();
    tracer_log(RS_LINE_EXIT, NULL, NULL, 0);
    tracer_log_flush();
}

static void on_callback(void *user, uint32_t domain, uint32_t id, const void *data) {
    (void)user;
    if (domain == CUPTI_DRIVER_CALLS)
        tracer_calls_note(id, data);
    else if (is_tracing())
        tracer_activity_flush(); /* a context ends, as in cudaDeviceReset, and would take its records along */
}

static void start(void) {
    tracer_log(RS_LINE_CUDA, NULL, NULL, 0);
    tracer_log_flush();
    if (getenv(RS_TRACE_PROBE_VARIABLE) || !tracer_load_cupti(on_callback)) return;
    if (!tracer_check_cupti(cupti.enable_callback(1, cupti.subscriber, CUPTI_RESOURCES, CUPTI_CONTEXT_ENDS))) return;
    if (!tracer_activity_start()) return;
    tracer_calls_start();
    traced = getpid();
    atexit(finish);
    relspeed_flush();
    start_flushing();
}

int InitializeInjection(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (getenv(RS_TRACE_FOLDER_VARIABLE)) pthread_once(&once, start);
    return 1;
}
