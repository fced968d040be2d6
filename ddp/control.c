#include "ddp/control.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/progress.h"
#include "ddp/launch.h"
#include "ddp/rendezvous.h"

enum { TICK_MS = 50, EXIT_STUCK = 2 };

static const double BEAT_S = 0.25;
static const double SUSPECT_S = 0.75; /* a rank that has not waited for this long is not just between two checks */
static const double VERDICT_S = 2;    /* for rank 0 to name the rank behind a stall */
static const double GRACE_S = 3;
static const double PARTING_S = 1;

typedef struct {
    rs_text data; /* received and not yet taken */
    double heard_at, away_s;
    bool watched;
} neighbour;

struct rn_control {
    int rank, size;
    double rank_s;
    pthread_t thread;

    /* Written by the main thread. */
    _Atomic double checked_at, blocked_until; /* the latter is 0 outside a blocking call */
    atomic_bool overdue;

    _Atomic rs_status status; /* once it is set, `fault` no longer changes */
    rs_error fault;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t news;
    rn_link *links;        /* by rank */
    neighbour *neighbours; /* by rank */
    struct pollfd *events;
    double beat_at, stalled_at, failed_at;
    bool closing;
};

static void send_to_all(rn_control *c, rn_message_type type, const void *data, size_t size) {
    for (int rank = 0; rank < c->size; rank++) rn_link_send(&c->links[rank], type, data, size);
}

static void raise_fault(rn_control *c, rs_status status, const rs_error *fault) {
    if (c->status != RS_OK) return;
    c->fault = *fault;
    c->failed_at = rs_now_s();
    c->status = status;
    rn_launch_report(fault); /* at once: a launcher that has seen one rank end may be killing this one */
    send_to_all(c, RN_FAULT, fault->message, strlen(fault->message));
}

#define FAULT(c, status, ...)                                                                                          \
    do {                                                                                                               \
        rs_error fault_;                                                                                               \
        raise_fault(c, rs_fail(&fault_, status, __VA_ARGS__), &fault_);                                                \
    } while (0)

static double own_away_s(const rn_control *c, double now) { return c->blocked_until ? 0 : now - c->checked_at; }

/* All wait for the one that does not wait. */
static void blame_stall(rn_control *c, double now) {
    int culprit = 0;
    double longest_s = own_away_s(c, now);
    for (int rank = 1; rank < c->size; rank++) {
        const neighbour *other = &c->neighbours[rank];
        double away_s = other->away_s + now - other->heard_at;
        if (!other->watched || away_s <= longest_s) continue;
        longest_s = away_s;
        culprit = rank;
    }
    if (longest_s > SUSPECT_S)
        FAULT(c, RS_TIMEOUT, "%s hangs: the others have waited %.0f s for it; if it is only slow, raise --rank-timeout",
              c->links[culprit].peer, longest_s);
    else
        FAULT(c, RS_TIMEOUT,
              "a wait ran out although all %d ranks are alive; check the network between them (NCCL_DEBUG=INFO shows "
              "NCCL's), or raise --rank-timeout",
              c->size);
}

static void hear(rn_control *c, int rank, double now) {
    rn_link *link = &c->links[rank];
    neighbour *other = &c->neighbours[rank];
    rn_message message;
    for (rn_link_pump(link); rn_link_take(&message, link); other->heard_at = now) {
        switch (message.type) {
        case RN_BEAT: memcpy(&other->away_s, message.data, sizeof other->away_s); break;
        case RN_DATA: rs_text_add_bytes(&other->data, message.data, message.size); break;
        case RN_STALL: blame_stall(c, now); break;
        case RN_GOODBYE: other->watched = false; break;
        default: FAULT(c, RS_IO, "%s", message.data);
        }
    }
    if (other->data.failed) FAULT(c, RS_NO_MEMORY, "%s ran out of host memory", c->links[c->rank].peer);
    if (!other->watched)
        rn_link_destroy(link);
    else if (!link->open)
        FAULT(c, RS_IO, "%s was lost: its process ended, or its connection broke", link->peer);
    else if (now - other->heard_at > c->rank_s)
        FAULT(c, RS_TIMEOUT, "%s hangs, or its node is cut off: it has given no sign of life for %g s", link->peer,
              c->rank_s);
}

static void watch_own_wait(rn_control *c, double now) {
    double blocked_until = c->blocked_until;
    if (!c->overdue && !(blocked_until && now > blocked_until)) return;
    if (c->rank == 0) {
        blame_stall(c, now);
    } else if (!c->stalled_at) {
        c->stalled_at = now;
        rn_link_send(&c->links[0], RN_STALL, NULL, 0);
    } else if (now - c->stalled_at > VERDICT_S) {
        FAULT(c, RS_TIMEOUT, "%s hangs: it does not answer", c->links[0].peer);
    }
}

static void tick(rn_control *c) {
    double now = rs_now_s();
    for (int rank = 0; rank < c->size; rank++)
        if (c->neighbours[rank].watched) hear(c, rank, now);
    watch_own_wait(c, now);
    if (now - c->beat_at > BEAT_S) {
        send_to_all(c, RN_BEAT, &(double){own_away_s(c, now)}, sizeof(double));
        c->beat_at = now;
    }
    if (c->status != RS_OK && now - c->failed_at > GRACE_S) {
        if (!rn_launch_report(&c->fault)) rs_note("rn50: %s", c->fault.message);
        _exit(EXIT_STUCK);
    }
}

static void *watch(void *control) {
    rn_control *c = control;
    pthread_mutex_lock(&c->lock);
    while (!c->closing) {
        tick(c);
        pthread_cond_broadcast(&c->news);
        int count = 0;
        for (int rank = 0; rank < c->size; rank++)
            if (c->links[rank].open) c->events[count++] = rn_link_events(&c->links[rank]);
        pthread_mutex_unlock(&c->lock);
        poll(c->events, (nfds_t)count, TICK_MS);
        pthread_mutex_lock(&c->lock);
    }
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

static void destroy(rn_control *c) {
    for (int rank = 0; c->links && c->neighbours && rank < c->size; rank++) {
        rn_link_destroy(&c->links[rank]);
        rs_text_free(&c->neighbours[rank].data);
    }
    free(c->links);
    free(c->neighbours);
    free(c->events);
    free(c);
}

static rs_status start_watching(rn_control *c, rs_error *err) {
    c->checked_at = rs_now_s();
    for (int rank = 0; rank < c->size; rank++)
        c->neighbours[rank] = (neighbour){.heard_at = c->checked_at, .watched = (rank == 0) != (c->rank == 0)};
    int failure = pthread_create(&c->thread, NULL, watch, c);
    return failure ? rs_fail(err, RS_IO, "cannot start a thread: %s", strerror(failure)) : RS_OK;
}

rs_status rn_control_open(rn_control **out, const rn_place *place, json_t *settings, rn_deadlines deadlines,
                          rs_error *err) {
    rn_control *c = malloc(sizeof *c);
    if (!c) return rs_fail_memory(err);
    *c = (rn_control){.rank = place->rank,
                      .size = place->size,
                      .rank_s = deadlines.rank_s,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .news = PTHREAD_COND_INITIALIZER,
                      .links = calloc(place->size, sizeof *c->links),
                      .neighbours = calloc(place->size, sizeof *c->neighbours),
                      .events = calloc(place->size, sizeof *c->events)};
    rs_status status = c->links && c->neighbours && c->events
                           ? rn_rendezvous(c->links, place, settings, deadlines.join_s, err)
                           : rs_fail_memory(err);
    if (status == RS_OK) status = start_watching(c, err);
    if (status == RS_OK)
        *out = c;
    else
        destroy(c);
    return status;
}

void rn_control_close(rn_control *c) {
    if (!c) return;
    pthread_mutex_lock(&c->lock);
    c->closing = true;
    send_to_all(c, RN_GOODBYE, NULL, 0);
    pthread_mutex_unlock(&c->lock);
    pthread_join(c->thread, NULL);
    double deadline = rs_now_s() + PARTING_S;
    for (int rank = 0; rank < c->size; rank++) rn_link_finish(&c->links[rank], deadline);
    destroy(c);
}

rs_status rn_control_check(rn_control *c, bool overdue, rs_error *err) {
    c->checked_at = rs_now_s();
    if (overdue) c->overdue = true;
    rs_status status = c->status;
    if (status != RS_OK) *err = c->fault;
    return status;
}

void rn_control_block(rn_control *c, double limit_s) { c->blocked_until = rs_now_s() + limit_s; }

void rn_control_unblock(rn_control *c) {
    c->checked_at = rs_now_s();
    c->blocked_until = 0;
}

rs_status rn_control_fail(rn_control *c, rs_status status, double patience_s, rs_error *err) {
    for (double until = rs_now_s() + patience_s; c->status == RS_OK && rs_now_s() < until;) rs_sleep_s(0.01);
    pthread_mutex_lock(&c->lock);
    FAULT(c, status, "%s failed: %s", c->links[c->rank].peer, err->message);
    pthread_mutex_unlock(&c->lock);
    *err = c->fault;
    return c->status;
}

static void send_data(rn_control *c, const char *bytes, size_t size) {
    pthread_mutex_lock(&c->lock);
    for (size_t sent = 0; sent < size; sent += RN_MESSAGE_MAX_BYTES)
        send_to_all(c, RN_DATA, bytes + sent, size - sent < RN_MESSAGE_MAX_BYTES ? size - sent : RN_MESSAGE_MAX_BYTES);
    pthread_mutex_unlock(&c->lock);
}

/* The watching thread brings news at least once a tick. */
static rs_status receive_data(rn_control *c, int rank, void *bytes, size_t size, double deadline, rs_error *err) {
    rs_text *data = &c->neighbours[rank].data;
    rs_status status = RS_OK;
    pthread_mutex_lock(&c->lock);
    while (data->size < size && (status = rn_control_check(c, rs_now_s() > deadline, err)) == RS_OK)
        pthread_cond_wait(&c->news, &c->lock);
    if (status == RS_OK && size) {
        memcpy(bytes, data->data, size);
        rn_queue_drop(data, size);
    }
    pthread_mutex_unlock(&c->lock);
    return status;
}

rs_status rn_control_share(rn_control *c, void *bytes, size_t size, double limit_s, rs_error *err) {
    RS_TRY(rn_control_check(c, false, err));
    if (c->rank != 0) return receive_data(c, 0, bytes, size, rs_now_s() + limit_s, err);
    send_data(c, bytes, size);
    return RS_OK;
}

rs_status rn_control_gather(rn_control *c, void *all, size_t size, double limit_s, rs_error *err) {
    double deadline = rs_now_s() + limit_s;
    if (c->rank != 0) send_data(c, (char *)all + c->rank * size, size);
    for (int rank = 1; c->rank == 0 && rank < c->size; rank++)
        RS_TRY(receive_data(c, rank, (char *)all + rank * size, size, deadline, err));
    return rn_control_share(c, all, c->size * size, limit_s, err);
}
