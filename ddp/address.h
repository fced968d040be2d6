/* The socket at which the ranks of a job meet. Nothing outside the node can reach it unless the job has other nodes.
 * All sockets given out are non-blocking. */
#pragma once

#include "ddp/place.h"

typedef struct {
    char text[272];
} rn_address_text;

rn_address_text rn_address_describe(const rn_place *place);

enum { RN_MAX_LISTENING = 32 };

/* A socket for each address that the host's name has on this node. */
typedef struct {
    int sockets[RN_MAX_LISTENING];
    int count;
} rn_listener;

/* Listens at the address that the other ranks call. Only where that cannot be told, because the host's name means
 * loopback here or no address of this node, does it listen on every interface, and says so. */
rs_status rn_address_listen(rn_listener *listener, const rn_place *place, rs_error *err);
void rn_listener_close(rn_listener *listener);
/* -1 if nobody is waiting, or only another user's process. */
int rn_listener_accept(const rn_listener *listener);

/* One attempt, of a second at most for each of the host's addresses. */
rs_status rn_address_connect(int *socket, const rn_place *place, rs_error *err);
