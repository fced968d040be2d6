#include "ddp/rendezvous.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "ddp/address.h"

enum { TICK_MS = 20, SPARE_CALLERS = 32, LISTED_RANKS = 16, MANY_RANKS = 512 };

/* Rank 0 may start its clock later than the others, and its account of who is missing is the better one. */
static const double VERDICT_S = 2;

/* Rank 0's side. A caller is a connection that has not yet said who it is; when too many are silent, the oldest goes.
 */
typedef struct {
    const rn_place *place;
    json_t *settings;
    rn_link *links, *callers;
    struct pollfd *events;
    rn_listener listener;
    int n_callers, next_caller, arrived;
    rs_error objection; /* the first reason why the job cannot start */
} gathering;

static void name_self(rn_link *link, int rank) {
    char host[65] = "";
    gethostname(host, sizeof host - 1);
    snprintf(link->peer, sizeof link->peer, "rank %d (%s, pid %d)", rank, host, (int)getpid());
}

static void add_value(rs_text *text, const json_t *value) {
    if (value)
        rs_json_write_line(text, value);
    else
        rs_text_add(text, "none");
}

/* The first key of `a` whose value in `b` differs, or NULL. */
static const char *first_difference(json_t *a, const json_t *b) {
    const char *key;
    json_t *value;
    json_object_foreach(a, key, value) if (!json_equal(value, json_object_get(b, key))) return key;
    return NULL;
}

static void compare_settings(gathering *g, const char *peer, json_t *settings) {
    const char *key = first_difference(g->settings, settings);
    if (!key) key = first_difference(settings, g->settings);
    if (!key) return;
    rs_text values = {0};
    add_value(&values, json_object_get(settings, key));
    rs_text_add(&values, ", but rank 0 has ");
    add_value(&values, json_object_get(g->settings, key));
    rs_error_set(&g->objection, "%s was given different settings: its %s is %s; start every rank with the same command",
                 peer, key, rs_text_view(&values));
    rs_text_free(&values);
}

static void turn_away(rn_link *caller, const char *reason) {
    rn_link_send(caller, RN_FAULT, reason, strlen(reason));
    rn_link_destroy(caller);
}

static void admit(gathering *g, rn_link *caller, const json_t *hello) {
    const char *job = rs_json_get_string(hello, "job"), *peer = rs_json_get_string(hello, "peer");
    json_int_t rank = json_integer_value(json_object_get(hello, "rank"));
    json_int_t size = json_integer_value(json_object_get(hello, "size"));
    if (!job || !peer || strcmp(job, g->place->job) != 0) {
        turn_away(caller, "turned away: another job is meeting at this address; choose another with --rendezvous");
    } else if (size != g->place->size || rank < 1 || rank >= size || *g->links[rank].peer) {
        if (size != g->place->size)
            rs_error_set(&g->objection, "%s expects %lld ranks, but rank 0 expects %d", peer, size, g->place->size);
        else
            rs_error_set(&g->objection, "%s has the same rank as another process; give each its own", peer);
        turn_away(caller, g->objection.message);
        g->arrived = g->place->size; /* the count can no longer be trusted */
    } else {
        g->links[rank] = *caller;
        *caller = (rn_link){0};
        snprintf(g->links[rank].peer, sizeof g->links[rank].peer, "%s", peer);
        if (!*g->objection.message) compare_settings(g, peer, json_object_get(hello, "settings"));
        g->arrived++;
    }
}

static void hear_caller(gathering *g, rn_link *caller) {
    rn_message message;
    rn_link_pump(caller);
    if (!rn_link_take(&message, caller)) return;
    json_t *hello = message.type == RN_HELLO ? json_loadb(message.data, message.size, 0, NULL) : NULL;
    admit(g, caller, hello);
    json_decref(hello);
}

static void take_calls(gathering *g) {
    for (int i = 0; i < g->n_callers; i++) g->events[i] = rn_link_events(&g->callers[i]);
    for (int i = 0; i < g->listener.count; i++)
        g->events[g->n_callers + i] = (struct pollfd){.fd = g->listener.sockets[i], .events = POLLIN};
    poll(g->events, (nfds_t)g->n_callers + g->listener.count, TICK_MS);
    for (int i = 0; i < g->n_callers; i++)
        if (g->events[i].revents) hear_caller(g, &g->callers[i]);
    int socket = rn_listener_accept(&g->listener);
    if (socket < 0) return;
    rn_link *caller = &g->callers[g->next_caller];
    g->next_caller = (g->next_caller + 1) % g->n_callers;
    rn_link_destroy(caller);
    *caller = rn_link_open(socket);
}

static rs_status fail_absent(const gathering *g, double timeout_s, rs_error *err) {
    rs_text ranks = {0};
    int absent = 0;
    for (int rank = 1; rank < g->place->size; rank++)
        if (!*g->links[rank].peer && ++absent <= LISTED_RANKS)
            rs_text_addf(&ranks, "%s%d", absent > 1 ? ", " : "", rank);
    if (absent > LISTED_RANKS) rs_text_addf(&ranks, " and %d more", absent - LISTED_RANKS);
    rs_error_set(err, "rank%s %s of %d never arrived at %s in %g s; look at what stopped %s, or raise --join-timeout",
                 absent > 1 ? "s" : "", rs_text_view(&ranks), g->place->size, rn_address_describe(g->place).text,
                 timeout_s, absent > 1 ? "them" : "it");
    rs_text_free(&ranks);
    return RS_TIMEOUT;
}

static rs_status await_all(gathering *g, double timeout_s, rs_error *err) {
    for (double deadline = rs_now_s() + timeout_s; g->arrived < g->place->size && rs_now_s() < deadline;) {
        RS_TRY(rs_interrupt_check(err));
        take_calls(g);
    }
    if (*g->objection.message) return rs_fail(err, RS_INVALID, "%s", g->objection.message);
    return g->arrived < g->place->size ? fail_absent(g, timeout_s, err) : RS_OK;
}

/* Rank 0 of a large job needs more sockets than the usual soft limit allows. */
static void raise_file_limit(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static rs_status gather(rn_link *links, const rn_place *place, json_t *settings, double timeout_s, rs_error *err) {
    gathering g = {.place = place, .settings = settings, .links = links, .arrived = 1};
    if (place->size > MANY_RANKS) raise_file_limit();
    RS_TRY(rn_address_listen(&g.listener, place, err));
    g.n_callers = place->size + SPARE_CALLERS;
    g.callers = calloc(g.n_callers, sizeof *g.callers);
    g.events = calloc(g.n_callers + g.listener.count, sizeof *g.events);
    rs_status status = g.callers && g.events ? await_all(&g, timeout_s, err) : rs_fail_memory(err);
    const char *verdict = status == RS_OK ? links[0].peer : err->message;
    for (int rank = 1; rank < place->size; rank++)
        rn_link_send(&links[rank], status == RS_OK ? RN_WELCOME : RN_FAULT, verdict, strlen(verdict));
    rn_listener_close(&g.listener);
    for (int i = 0; g.callers && i < g.n_callers; i++) rn_link_destroy(&g.callers[i]);
    free(g.callers);
    free(g.events);
    return status;
}

static rs_status call_rank_zero(rn_link *link, const rn_place *place, double timeout_s, rs_error *err) {
    int socket;
    rs_error cause;
    for (double deadline = rs_now_s() + timeout_s; rn_address_connect(&socket, place, &cause) != RS_OK;) {
        RS_TRY(rs_interrupt_check(err));
        if (rs_now_s() > deadline)
            return rs_fail(err, RS_TIMEOUT,
                           "rank 0 never arrived at %s in %g s (%s); look at what stopped it, check that rank %d can "
                           "reach that address, or raise --join-timeout",
                           rn_address_describe(place).text, timeout_s, cause.message, place->rank);
        rs_sleep_s(TICK_MS / 1e3);
    }
    *link = rn_link_open(socket);
    return RS_OK;
}

static rs_status say_hello(rn_link *links, const rn_place *place, json_t *settings, rs_error *err) {
    json_t *hello = json_pack("{s:s, s:s, s:i, s:i, s:O}", "job", place->job, "peer", links[place->rank].peer, "rank",
                              place->rank, "size", place->size, "settings", settings);
    char text[RN_MESSAGE_MAX_BYTES];
    size_t size = json_dumpb(hello, text, sizeof text, JSON_COMPACT);
    json_decref(hello);
    if (!size || size > sizeof text)
        return rs_fail(err, RS_INVALID, "the job's name or its settings are too long, or are not UTF-8");
    rn_link_send(&links[0], RN_HELLO, text, size);
    return RS_OK;
}

static rs_status await_welcome(rn_link *link, const rn_place *place, double timeout_s, rs_error *err) {
    rn_message message;
    for (double deadline = rs_now_s() + timeout_s + VERDICT_S; !rn_link_take(&message, link); rn_link_pump(link)) {
        RS_TRY(rs_interrupt_check(err));
        if (!link->open || rs_now_s() > deadline)
            return rs_fail(err, link->open ? RS_TIMEOUT : RS_IO,
                           "rank 0 %s before the job began, unless another program listens at %s",
                           link->open ? "stopped answering" : "was lost", rn_address_describe(place).text);
        struct pollfd events = rn_link_events(link);
        poll(&events, 1, TICK_MS);
    }
    if (message.type != RN_WELCOME) return rs_fail(err, RS_INVALID, "%s", message.data);
    snprintf(link->peer, sizeof link->peer, "%.127s", message.data);
    return RS_OK;
}

static rs_status visit(rn_link *links, const rn_place *place, json_t *settings, double timeout_s, rs_error *err) {
    RS_TRY(call_rank_zero(&links[0], place, timeout_s, err));
    RS_TRY(say_hello(links, place, settings, err));
    return await_welcome(&links[0], place, timeout_s, err);
}

rs_status rn_rendezvous(rn_link *links, const rn_place *place, json_t *settings, double timeout_s, rs_error *err) {
    name_self(&links[place->rank], place->rank);
    rs_status status = (place->rank == 0 ? gather : visit)(links, place, settings, timeout_s, err);
    for (int rank = 0; status != RS_OK && rank < place->size; rank++) rn_link_destroy(&links[rank]);
    return status;
}
