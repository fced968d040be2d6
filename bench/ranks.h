/* Commands that run on several ranks. A process that a launcher started is a rank, and joins its job. Any other one
 * that is asked for ranks starts them with its own command line, and only watches. */
#pragma once

#include "bench/session.h"
#include "ddp/launch.h"

typedef struct {
    rn_job_options job;
    const char *rendezvous;
} rn_rank_options;

typedef struct {
    bool ddp;
    double bucket_mib;
    enum { RN_GRADIENTS_FP32, RN_GRADIENTS_BF16 } gradients;
    bool no_broadcast_buffers;
    const char *synchronous;
} rn_sharing_options;

extern const rs_option_group rn_rank_group, rn_sharing_group;

/* Gives a session the way in which its ranks will share a step. Refuses these flags if nothing asks for ranks. */
rs_status rn_ranks_set_sharing(rn_session *session, const rn_sharing_options *options, const rs_args *args,
                               rs_error *err);

/* In a rank: joins the job, in which all must have equal `settings` of `command`, and moves the open session to this
 * rank's device. In any other process: nothing. */
rs_status rn_ranks_join(rn_session *session, const rn_rank_options *options, const rs_command *command,
                        const void *settings, rs_error *err);

/* In a rank, --world only confirms the launcher's count: fails if it was given and that is not among `worlds`. */
rs_status rn_ranks_check_world(const rn_session *session, const rs_args *args, const int *worlds, size_t count,
                               rs_error *err);

/* Runs the command line again as `world` ranks: see rn_launch. */
rs_status rn_ranks_launch(json_t **answer, const rn_session *session, int world, rn_on_interrupt on_interrupt,
                          rs_error *err);
