/* How a job starts: every rank connects to rank 0, which checks that all belong to the job and agree. */
#pragma once

#include <jansson.h>

#include "ddp/link.h"
#include "ddp/place.h"

/* Blocks until all ranks have arrived with equal `settings`, an object; or fails in each rank that came, naming the
 * ranks that did not, or the setting that differs. `links` has a zeroed entry for each rank. Rank 0 gets a link to each
 * other rank and they get one to rank 0; a rank's own entry has only its `peer` filled. A failure leaves all closed. */
rs_status rn_rendezvous(rn_link *links, const rn_place *place, json_t *settings, double timeout_s, rs_error *err);
