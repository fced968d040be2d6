/* Whether a checkpoint is of the run at hand. It records what decides the result, so that one which was left over from
 * another run is not taken for this one's. */
#pragma once

#include "bench/train/data.h"
#include "model/io/checkpoint.h"

/* Records the weights that the command line starts from. Where `checkpoint` has such a record already, it fails unless
 * they are those weights, or the checkpoint's own, as after training in place. */
rs_status rn_resume_match_start(rn_checkpoint *checkpoint, const rn_state *start, rs_error *err);

/* Records the step and the data. Where `checkpoint` has such a record already, it fails unless they are the same. */
rs_status rn_resume_match_run(rn_checkpoint *checkpoint, const rn_model_config *config, const rn_training_data *data,
                              const rn_session *session, rs_error *err);
