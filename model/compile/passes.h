/* The compiler's passes, in the order they run. Each does nothing where the options do not ask for it. */
#pragma once

#include "model/compile/compile.h"
#include "model/graph/node.h"

/* The graph has room for what the pass adds. */
typedef rs_status rn_pass(rn_graph *graph, const rn_compile_options *options, rs_error *err);

/* Folds frozen batch norms into filters, and moves each add and ReLU into the node whose result it takes. */
rn_pass rn_fuse;

/* Makes convolutions read 16-bit copies of their parameters, if the step runs in 16 bits. */
rn_pass rn_cast_filters;

/* Appends the loss and every gradient. The target's lowering follows. */
rn_pass rn_add_backward;

/* Rewrites strided convolutions of the images, whose few channels suit no matrix unit, as ones on packed images. */
rn_pass rn_pack_images;

/* Lays parameters out in buckets, and puts each bucket's all-reduce and SGD right after its last gradient. */
rn_pass rn_add_update;

/* Sets each tensor's offset, and the arena's size. */
rn_pass rn_plan_memory;

/* Sets each node's waits, so that streams that overlap give what running the nodes in order gives. */
rn_pass rn_order_streams;
