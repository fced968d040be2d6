/* The socket at which the ranks of a job meet. Nothing outside the node can reach it unless the job has other nodes.
 * All sockets given out are non-blocking. */
#pragma once

#include "ddp/place.h"

typedef struct {
    char text[272];
} rn_address_text;

rn_address_text rn_address_describe(const rn_place *place);

rs_status rn_address_listen(int *listener, const rn_place *place, rs_error *err);
/* -1 if nobody is waiting, or only another user's process. */
int rn_address_accept(int listener);
/* One attempt, of a second at most for each of the host's addresses. */
rs_status rn_address_connect(int *socket, const rn_place *place, rs_error *err);
