/* Messages over a socket that never blocks. All ranks run one build, so numbers travel in the host's byte order. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/text.h"

typedef enum {
    RN_HELLO = 0x35306e72, /* JSON: who is joining; the odd number tells a rank from a stray client */
    RN_WELCOME,            /* all have arrived and agree */
    RN_FAULT,              /* text: why the job ends, or why this process may not join it */
    RN_BEAT,               /* a double: for how many seconds the sender has not been waiting for other ranks */
    RN_STALL,              /* the sender's wait has passed its deadline */
    RN_DATA,
    RN_GOODBYE,
} rn_message_type;

enum { RN_MESSAGE_MAX_BYTES = 1 << 16 };

typedef struct {
    rn_message_type type;
    size_t size;
    char data[RN_MESSAGE_MAX_BYTES + 1]; /* with a NUL after it */
} rn_message;

/* Zeroed, it is closed. */
typedef struct {
    bool open;
    int socket;
    rs_text in, out;
    char peer[128]; /* "rank 1 (gpu03, pid 4242)" */
} rn_link;

/* Takes over a connected, non-blocking socket. */
rn_link rn_link_open(int socket);
void rn_link_destroy(rn_link *link);

/* Sends what it can at once, and leaves the rest to rn_link_pump. Does nothing on a closed link. */
void rn_link_send(rn_link *link, rn_message_type type, const void *data, size_t size);
/* Moves bytes both ways. When the other end has gone the link closes, but what had arrived can still be taken. */
void rn_link_pump(rn_link *link);
/* False if no whole message has arrived. Bytes that are no message close the link. */
bool rn_link_take(rn_message *message, rn_link *link);
/* What to poll for before the next pump. */
struct pollfd rn_link_events(const rn_link *link);
/* Sees what was sent across, giving up at `deadline` on the clock of rs_now_s, and destroys the link. */
void rn_link_finish(rn_link *link, double deadline);

/* Removes the first `size` bytes of a queue. */
void rn_queue_drop(rs_text *queue, size_t size);
