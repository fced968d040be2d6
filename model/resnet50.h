/* ResNet50 v1.5 as torchvision has it, and the passes that turn it into a step. */
#pragma once

#include "base/error.h"
#include "model/graph.h"

enum { RN_CLASSES = 1000, RN_MAX_BATCH = 256, RN_MIN_IMAGE_SIZE = 32 };

/* fp16 gradients are computed at this multiple, to keep them out of the subnormal range. */
#define RN_FP16_LOSS_SCALE 256.0f

/* How ranks share a training step. All zeros is one rank. */
typedef struct {
    int world;
    size_t bucket_bytes;  /* a bucket closes once its filters reach this size as float32; 0: the default */
    bool bf16_gradients;  /* filters' gradients travel as bf16 rather than float32 */
    bool local_buffers;   /* running statistics are not broadcast before each forward pass */
    bool blocking_reduce; /* all-reduces run on the main lane */
    bool blocking_broadcast;
} rn_sharing;

typedef struct {
    bool train;
    int batch, height, width;
    rn_precision precision;
    bool no_fusion;
    bool merge_layers; /* only for a device whose rn_device_info offers it; needs fusion */
    float lr, momentum;
    rn_sharing sharing;
} rn_model_config;

/* Builds the finished graph of one step, or says what is wrong with `config`. The caller destroys `*out`. */
rs_status rn_resnet50_create(rn_graph **out, const rn_model_config *config, rs_error *err);
