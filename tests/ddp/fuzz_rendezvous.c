/* What callers send to rank 0, and what rank 0 answers, over a pair of sockets. The source is included to get past the
 * listening and its deadlines, which would allow only a few inputs a second. */
#include "ddp/rendezvous.c" /* NOLINT(bugprone-suspicious-include) */

#include <sys/socket.h>

#include "tests/support/fuzz.h"

enum { RANKS = 3 };

static const rn_place place = {.size = RANKS, .job = "job"};

/* A link whose other end has sent the input and gone. */
static rn_link link_holding(const uint8_t *data, size_t size) {
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    require(send(ends[1], data, size, 0) >= 0);
    close(ends[1]);
    return rn_link_open(ends[0]);
}

/* Each message of the input is the first of a new caller. */
static void gather_from(const uint8_t *data, size_t size) {
    rn_link links[RANKS] = {0}, caller = link_holding(data, size);
    gathering g = {.place = &place, .settings = json_pack("{s:i}", "batch", 4), .links = links, .arrived = 1};
    for (bool heard = true; heard && g.arrived < RANKS;) {
        hear_caller(&g, &caller);
        heard = false;
        for (int rank = 1; rank < RANKS && !heard; rank++) {
            heard = links[rank].in.size > 0;
            if (!heard) continue;
            rn_link_destroy(&caller);
            caller = link_holding((const uint8_t *)links[rank].in.data, links[rank].in.size);
            rn_link_destroy(&links[rank]);
        }
    }
    require(g.arrived <= RANKS && !*links[0].peer);
    rn_link_destroy(&caller);
    for (int rank = 0; rank < RANKS; rank++) rn_link_destroy(&links[rank]);
    json_decref(g.settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    gather_from(data, size);
    rs_error err;
    rn_link link = link_holding(data, size);
    require(await_welcome(&link, &place, 60, &err) != RS_TIMEOUT);
    rn_link_destroy(&link);
    return 0;
}
