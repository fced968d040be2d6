/* The whole of `relspeed compare` but the printing: build, warm up, measure in pairs, profile what failed. */
#pragma once

#include "reporter/measure/compare_flags.h"

/* Fills `*comparison`, which needs no init, and which the caller saves (`pair.save` is only checked) and frees whatever
 * the outcome. Only bad usage is an error. A build or runner that breaks, or a GPU that stays busy, is a failure inside
 * the comparison. Ctrl-C ends the measuring and keeps the finished pairs: rs_interrupt_signal tells.
 * A loss against a baseline that another day could explain is measured again in live pairs, where that can be done.
 * The forges' tokens reach no child. */
rs_status rs_compare(rs_comparison *comparison, const rs_compare_flags *flags, const rs_args *args, rs_error *err);

/* Goes on with a loaded comparison that stopped early, under the rules of `flags`, and measures only its undecided
 * cases. With none it builds nothing. Sides other than those that it was measured with are bad usage, and leave its
 * measurements as they were. Otherwise it is as rs_compare. */
rs_status rs_compare_resume(rs_comparison *comparison, const rs_compare_flags *flags, const rs_args *args,
                            rs_error *err);
