/* Moves a network's state, and seeded inputs, between the host and a plan. */
#pragma once

#include "model/backend.h"
#include "model/nets/state.h"

/* Writes every entry to a plan of the same network, and runs its setup. Momenta are left as they are. */
rs_status rn_state_upload(rn_plan *plan, const rn_state *state, rs_error *err);
/* Writes the entries that one node of the setup alone reads, for a caller that is about to run that node again. */
rs_status rn_state_stage(rn_plan *plan, const rn_state *state, const rn_node *node, rs_error *err);
/* Reads every entry back from a plan that trains. `steps` were run since the upload, which the batch norms count. */
rs_status rn_state_download(rn_state *state, rn_plan *plan, int steps, rs_error *err);

/* Where in the arena of a graph that trains a parameter's momentum lies, as float32 in the parameter's shape. */
size_t rn_momentum_offset(const rn_graph *graph, const rn_tensor *parameter);
/* Move SGD's momenta, which the host keeps as the parameters of a second state. */
rs_status rn_momenta_upload(rn_plan *plan, const rn_state *momenta, rs_error *err);
rs_status rn_momenta_download(rn_state *momenta, rn_plan *plan, rs_error *err);

/* Writes standard normal NHWC images, from the stream "images.RANK" (see seeded.h). A host-to-host step gets
 * pixels instead: k modulo 256, from the same stream. */
rs_status rn_seeded_write_images(rn_plan *plan, uint64_t seed, int rank, rs_error *err);
/* Writes k modulo the number of classes for each image, from the stream "labels.RANK.STEP". The first step is 0. */
rs_status rn_seeded_write_labels(rn_plan *plan, uint64_t seed, int rank, int step, rs_error *err);
