/* The passes that turn a forward network into a finished step, in the order they run. */
#pragma once

#include "model/resnet50.h"

/* Folds frozen batch norms into filters, and moves each add and ReLU into the node that feeds it. */
void rn_fuse(rn_graph *graph);

/* Makes convolutions read 16-bit copies of their parameters, if the step runs in 16 bits. */
void rn_cast_filters(rn_graph *graph);

/* Appends the loss and every gradient. */
void rn_add_backward(rn_graph *graph, float loss_scale);

/* Merges the max pool and the projections into their neighbours, moves large blocks' ReLU masks into data gradients,
 * puts results over dead operands, and marks the nodes that feed the next. */
void rn_merge_layers(rn_graph *graph);

/* Rewrites the 7x7 stem on 3 channels, which suits no matrix unit, as a 4x4 convolution on 16: its gradient always,
 * and with `forward` the stem itself. */
void rn_pack_stem(rn_graph *graph, bool forward);

/* Lays parameters out in buckets, and puts each bucket's all-reduce and SGD right after its last gradient. */
void rn_add_update(rn_graph *graph, const rn_model_config *config, float loss_scale);

/* Sets each tensor's offset, and the arena's size. */
void rn_plan_memory(rn_graph *graph);

/* Sets each node's waits, so that lanes that overlap give what running the nodes in order gives. */
void rn_order_lanes(rn_graph *graph);
