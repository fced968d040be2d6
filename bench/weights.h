/* --weights and --model, as `infer` and `train` take them. */
#pragma once

#include "base/options.h"
#include "model/io/pretrained.h"
#include "model/io/weights.h"

/* A folder stands for the model.safetensors in it. Gives `given`, which may be NULL, or a path in `buffer`. */
const char *rn_weights_path(rs_path *buffer, const char *given);

/* Fails if --model was given as rn_nets[wanted], and the `state` that came from `path` is of another network. */
rs_status rn_check_model(const rs_args *args, int wanted, const rn_state *state, const char *path, rs_error *err);

/* Loads the weights and the config beside them, and checks --model. Free both whether or not this succeeds. */
rs_status rn_open_weights(rn_weights *weights, rn_pretrained *pretrained, const char *path, const rs_args *args,
                          int model, rs_error *err);

/* Weights that are random, or were trained on noise, are marked so in their file, and may replace only their like. */
rs_status rn_save_weights(const char *path, const rn_weights *weights, bool are_noise, rs_error *err);
bool rn_weights_are_noise(const char *path);
