/* Starting the ranks of a job on this node, each as a copy of this command line, and seeing all of them end. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

/* What Ctrl-C or SIGTERM does. Ranks that are only asked must look at rn_launch_asks_to_stop; a second Ctrl-C ends
 * them. */
typedef enum { RN_END_RANKS, RN_ASK_RANKS } rn_on_interrupt;

/* Blocks until all ranks have ended; they write to our stdout and stderr. When one fails, the others are ended, and the
 * error is the first that any rank reported. Unless `answer` is NULL, a rank must give one. */
rs_status rn_launch(json_t **answer, int world, bool through_mpirun, rn_on_interrupt on_interrupt, rs_error *err);

/* Whether rn_launch started this process. */
bool rn_launch_is_rank(void);
/* In such a rank: lets rn_launch see that it lives. Elsewhere it does nothing. */
void rn_launch_check_in(void);
/* In such a rank: whether rn_launch was interrupted. Elsewhere false. */
bool rn_launch_asks_to_stop(void);
/* In such a rank: hands rn_launch its answer. */
rs_status rn_launch_answer(const json_t *answer, rs_error *err);
/* Hands rn_launch an error, so that the user reads it once rather than from each rank. False in any other process,
 * which prints the error itself. A rank that has stopped in good order reports why, and exits with 0. */
bool rn_launch_report(const rs_error *err);
