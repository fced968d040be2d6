#include "reporter/measure/rewrites.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process_files.h"
#include "reporter/read/read.h"

enum { EVENTS, STOP, N_CHANNELS };
enum { WATCHED_EVENTS = IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE };

typedef struct {
    char *bytes;
    size_t size;
} version;

struct rs_rewrites {
    rs_path path;
    struct pollfd channels[N_CHANNELS];
    pthread_t thread;
    pthread_mutex_t mutex; /* guards what follows */
    version versions[RS_MAX_VERSIONS];
    size_t count, total_bytes;
    enum { NOTHING_NEW, BEING_WRITTEN, FINISHED } state; /* of the file */
    bool missed;                                         /* a finished version changed before it was copied */
};

/* False if it could not be read, or was empty. */
static bool copy_version(rs_rewrites *r, const char *path) {
    version v;
    rs_error ignored;
    if (r->count == RS_MAX_VERSIONS) return true;
    if (rs_file_read(&v.bytes, &v.size, path, RS_MAX_VERSION_BYTES - r->total_bytes, &ignored) != RS_OK) return false;
    r->versions[r->count++] = v;
    r->total_bytes += v.size;
    return v.size > 0;
}

/* Returns whether anything has happened to the file since the last call. */
static bool read_events(rs_rewrites *r) {
    const char *name = strrchr(r->path.text, '/') + 1;
    _Alignas(struct inotify_event) char events[4096];
    bool touched = false;
    for (ssize_t size; (size = read(r->channels[EVENTS].fd, events, sizeof events)) > 0;) {
        const struct inotify_event *event;
        for (ssize_t at = 0; at < size; at += (ssize_t)(sizeof *event + event->len)) {
            event = (const struct inotify_event *)(events + at);
            if (!event->len || strcmp(event->name, name) != 0) continue;
            touched = true;
            r->missed |= r->state == FINISHED;
            bool finishes = event->mask & IN_MOVED_TO || (event->mask & IN_CLOSE_WRITE && r->state == BEING_WRITTEN);
            r->state = finishes ? FINISHED : event->mask & IN_MODIFY ? BEING_WRITTEN : NOTHING_NEW;
        }
    }
    return touched;
}

/* A copy is of the finished version only if no writer came while it was made. */
static void catch_up(rs_rewrites *r) {
    read_events(r);
    while (r->state == FINISHED) {
        bool copied = copy_version(r, r->path.text);
        if (read_events(r)) continue;
        if (copied) r->state = NOTHING_NEW;
        return;
    }
}

/* It has a thread of its own, since the next writer may empty the file within a millisecond. */
static void *watch(void *context) {
    rs_rewrites *r = context;
    while (poll(r->channels, N_CHANNELS, -1) > 0 && !r->channels[STOP].revents) {
        pthread_mutex_lock(&r->mutex);
        catch_up(r);
        pthread_mutex_unlock(&r->mutex);
    }
    return NULL;
}

/* Signals are for the main thread, whose waits they must cut short. */
static bool start_thread(rs_rewrites *r) {
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    bool started = pthread_create(&r->thread, NULL, watch, r) == 0;
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return started;
}

static void release(rs_rewrites *r) {
    for (int i = 0; i < N_CHANNELS; i++)
        if (r->channels[i].fd >= 0) close(r->channels[i].fd);
    free(r);
}

rs_rewrites *rs_rewrites_watch(const char *folder, const char *name) {
    rs_rewrites *r = calloc(1, sizeof *r);
    if (!r) return NULL;
    pthread_mutex_init(&r->mutex, NULL);
    r->channels[EVENTS] = (struct pollfd){.fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK), .events = POLLIN};
    r->channels[STOP] = (struct pollfd){.fd = eventfd(0, EFD_CLOEXEC), .events = POLLIN};
    if (r->channels[STOP].fd >= 0 && rs_path_join(&r->path, folder, name, &(rs_error){0}) == RS_OK &&
        inotify_add_watch(r->channels[EVENTS].fd, folder, WATCHED_EVENTS) >= 0 && start_thread(r))
        return r;
    release(r);
    return NULL;
}

void rs_rewrites_destroy(rs_rewrites *rewrites) {
    if (!rewrites) return;
    eventfd_write(rewrites->channels[STOP].fd, 1);
    pthread_join(rewrites->thread, NULL);
    rs_rewrites_forget(rewrites);
    release(rewrites);
}

void rs_rewrites_forget(rs_rewrites *rewrites) {
    if (!rewrites) return;
    pthread_mutex_lock(&rewrites->mutex);
    while (rewrites->count) free(rewrites->versions[--rewrites->count].bytes);
    rewrites->total_bytes = 0;
    read_events(rewrites);
    rewrites->state = NOTHING_NEW;
    rewrites->missed = false;
    pthread_mutex_unlock(&rewrites->mutex);
}

void rs_rewrites_take_saved(rs_rewrites *rewrites) {
    if (!rewrites) return;
    rs_rewrites_forget(rewrites);
    pthread_mutex_lock(&rewrites->mutex);
    for (int i = 0; i < RS_MAX_VERSIONS; i++) {
        char saved[sizeof rewrites->path.text + 16];
        snprintf(saved, sizeof saved, "%s.%d", rewrites->path.text, i);
        copy_version(rewrites, saved);
        if (unlink(saved) != 0) break;
    }
    pthread_mutex_unlock(&rewrites->mutex);
}

bool rs_rewrites_missed(rs_rewrites *rewrites) {
    if (!rewrites) return false;
    pthread_mutex_lock(&rewrites->mutex);
    catch_up(rewrites);
    bool missed = rewrites->missed;
    pthread_mutex_unlock(&rewrites->mutex);
    return missed;
}

/* A version that is no result, such as a header alone, has no case to lose. */
static rs_status check_version(version v, const rs_result *last, const json_t *tables, rs_error *err) {
    rs_reading reading;
    if (rs_read_bytes(&reading, v.bytes, v.size, tables, err) != RS_OK) return RS_OK;
    const rs_case *c = reading.result.cases, *end = c + reading.result.n_cases;
    while (c < end && rs_result_find(last, c->name)) c++;
    rs_status status = RS_OK;
    if (c < end)
        status = rs_fail(err, RS_INVALID,
                         "wrote $RELSPEED_OUTPUT more than once, and so lost the case \"%.200s\"; let each program "
                         "write a file of its own, and end the command with `cat FILES > \"$RELSPEED_OUTPUT\"`",
                         c->name);
    rs_reading_free(&reading);
    return status;
}

static bool starts_with(version whole, version start) {
    return start.size <= whole.size && memcmp(whole.bytes, start.bytes, start.size) == 0;
}

rs_status rs_rewrites_check(rs_rewrites *rewrites, const rs_result *last, const json_t *tables, rs_error *err) {
    if (!rewrites) return RS_OK;
    rs_status status = RS_OK;
    pthread_mutex_lock(&rewrites->mutex);
    size_t count = rewrites->count;
    if (count) copy_version(rewrites, rewrites->path.text);
    /* What the next version only adds to, or repeats, needs no parsing. */
    for (size_t i = 0; i < count && status == RS_OK; i++)
        if (i + 1 == rewrites->count || !starts_with(rewrites->versions[i + 1], rewrites->versions[i]))
            status = check_version(rewrites->versions[i], last, tables, err);
    pthread_mutex_unlock(&rewrites->mutex);
    return status;
}
