/* The copies of the model that the ranks train: making them equal at the start, and proving that they stayed so. */
#pragma once

#include "ddp/job.h"
#include "model/upload.h"

/* Creates a copy of rank 0's `*state` in every other rank, which destroys it whether or not this succeeds. */
rs_status rn_replica_broadcast(rn_state **state, rn_job *job, rs_error *err);

/* Fails, naming a rank and a tensor, unless the parameters in all ranks' plans have the same 64-bit hashes. Running
 * statistics are left out: each rank's own batch has moved them since they were last broadcast. */
rs_status rn_replica_verify(rn_plan *plan, rn_job *job, rs_error *err);

/* The job's peers with collectives that do nothing, to time a step without its communication. */
rn_peers rn_replica_silent_peers(const rn_job *job);
