/* The device code of the persistent kernel, for persistent/runner.c. */
#pragma once

#include "model/cuda/kernel.h"
#include "model/cuda/persistent/pass.h"

/* Enqueues the kernel, with a block for each SM. RS_UNSUPPORTED if they cannot all be resident. */
rs_status rn_persistent_launch(const rn_launch_arguments *arguments, void *stem_mailbox, const rn_task *stem_task,
                               const rn_queue *queue, rs_error *err);

/* Enqueues a copy of a mailbox, without its tags. */
rs_status rn_mailbox_copy(void *to, const void *mailbox, size_t bytes, const rn_queue *queue, rs_error *err);
