/* The way in to this folder: a network, compiled for a target. A back end (backend.h) then makes a plan of it. */
#pragma once

#include "model/compile/compile.h"
#include "model/nets/resnet.h"

enum { RN_MAX_BATCH = 256 };

typedef struct {
    const rn_net *net;        /* NULL: ResNet50 */
    int classes;              /* 0: ImageNet's */
    bool train, host_to_host; /* not both */
    int batch, height, width;
    rn_precision precision;
    /* These are rn_compile_options. */
    const rn_target *target;
    bool no_fusion;
    float lr, momentum;
    rn_sharing sharing;
} rn_model_config;

static inline const rn_net *rn_model_net(const rn_model_config *config) {
    return config->net ? config->net : rn_resnet50;
}
static inline int rn_model_classes(const rn_model_config *config) {
    return config->classes ? config->classes : RN_IMAGENET_CLASSES;
}
static inline const char *rn_model_workload(const rn_model_config *config) {
    return config->train ? "train" : config->host_to_host ? "host-to-host" : "infer";
}

/* Builds the compiled graph of one step, or says what is wrong with `config`. The caller destroys `*out`. */
rs_status rn_model_compile(rn_graph **out, const rn_model_config *config, rs_error *err);
