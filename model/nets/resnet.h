/* The ResNets as torchvision has them (v1.5), from one table. Nothing outside this folder names a layer. */
#pragma once

#include "model/graph/graph.h"

#define RN_NET_CHOICES "resnet18|resnet34|resnet50|resnet101|resnet152" /* in the order of rn_nets */
#define RN_LANDMARK "layer2.0.conv2.weight" /* every ResNet has it, and no other name ends as it does */

enum { RN_NET_COUNT = 5, RN_STAGES = 4, RN_WATCHED = 4 };
enum { RN_IMAGENET_CLASSES = 1000, RN_MIN_IMAGE_SIZE = 32 };
enum { RN_MAX_CLASSES = 1 << 19 }; /* which keeps all weights together under 2^31 values */

typedef struct {
    const char *name;
    const struct rn_block *block; /* basic or bottleneck */
    int depths[RN_STAGES];        /* blocks in each stage */
} rn_net;

extern const rn_net rn_nets[RN_NET_COUNT];
extern const rn_net *const rn_resnet50;

typedef struct {
    char names[RN_WATCHED][RN_NAME_BYTES];
} rn_watched;

/* Filters whose movement shows that a training step worked. The first one's gradient has passed every layer. */
rn_watched rn_net_watched(const rn_net *net);

typedef struct {
    const rn_net *net;
    int classes;
    int batch, height, width;
    rn_precision precision;
    bool train;        /* batch norms use the batch's statistics */
    bool host_to_host; /* the step starts from 8-bit pixels and ends with classes, both in the host's memory */
} rn_net_config;

/* The forward pass, one node for each module, ready for rn_compile. The caller destroys `*out`. */
rs_status rn_net_build(rn_graph **out, const rn_net_config *config, rs_error *err);
