/* What the rest calls in a build without Hopper's kernels. No GPU then `has_wgmma`, so this is never reached. */
#include "model/cuda/sm90/persistent.h"

rs_status rn_persistent_launch(const rn_launch_arguments *arguments, void *stem_mailbox, const rn_task *stem_task,
                               const rn_queue *queue, rs_error *err) {
    (void)arguments, (void)stem_mailbox, (void)stem_task, (void)queue;
    return rs_fail(err, RS_UNSUPPORTED, "this build has no persistent kernel");
}

rs_status rn_mailbox_copy(void *to, const void *mailbox, size_t bytes, const rn_queue *queue, rs_error *err) {
    (void)to, (void)mailbox, (void)bytes, (void)queue;
    return rs_fail(err, RS_UNSUPPORTED, "this build has no persistent kernel");
}
