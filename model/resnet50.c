#include "model/resnet50.h"

#include <limits.h>
#include <stdio.h>

#include "model/passes/passes.h"

static const struct { int blocks, width, stride; } stages[] = {{3, 64, 1}, {4, 128, 2}, {6, 256, 2}, {3, 512, 2}};

enum { EXPANSION = 4 };

typedef struct {
    rn_graph *graph;
    bool train;
    rn_lane lane;
    char prefix[32]; /* of the block being built, such as "layer2.0." */
} builder;

static rn_shape shape_of(const builder *b, rn_id id) { return b->graph->tensors[id].shape; }

static rn_id state(builder *b, rn_storage storage, rn_shape shape, const char *module, const char *field) {
    return rn_graph_add_tensor(b->graph, storage, RN_F32, shape, "%s%s.%s", b->prefix, module, field);
}

/* Appends `node` with a new output of the given shape. */
static rn_id emit(builder *b, const char *module, rn_shape shape, rn_node node) {
    char layer[RN_NAME_BYTES];
    snprintf(layer, sizeof layer, "%s%s", b->prefix, module);
    node.lane = b->lane;
    node.out.y = rn_graph_add_tensor(b->graph, RN_SCRATCH, rn_precision_dtype(b->graph->precision), shape, "%s", layer);
    rn_nodes_append(&b->graph->step, layer, node);
    return node.out.y;
}

/* Every window in the network is padded by half its size, so only the stride shrinks an image. */
static rn_shape strided(rn_shape x, int stride, int channels) {
    return (rn_shape){x.n, (x.h - 1) / stride + 1, (x.w - 1) / stride + 1, channels};
}

static rn_id conv(builder *b, const char *module, rn_id x, int filters, int size, int stride) {
    rn_id w = state(b, RN_PARAMETER, (rn_shape){filters, size, size, shape_of(b, x).c}, module, "weight");
    return emit(b, module, strided(shape_of(b, x), stride, filters),
                (rn_node){.op = RN_CONV, .in = {.x = x, .w = w}, .stride = stride, .pad = size / 2});
}

static rn_id batch_norm(builder *b, const char *module, rn_id x) {
    int channels = shape_of(b, x).c;
    rn_node node = {.op = b->train ? RN_BN : RN_BN_FROZEN, .in.x = x};
    node.in.w = state(b, RN_PARAMETER, rn_vector(channels), module, "weight");
    node.in.b = state(b, RN_PARAMETER, rn_vector(channels), module, "bias");
    node.in.mean = state(b, RN_BUFFER, rn_vector(channels), module, "running_mean");
    node.in.var = state(b, RN_BUFFER, rn_vector(channels), module, "running_var");
    if (b->train) {
        node.out.mean = node.in.mean;
        node.out.var = node.in.var;
        node.out.stats = state(b, RN_SCRATCH, (rn_shape){1, 1, 2, channels}, module, "stats");
    }
    return emit(b, module, shape_of(b, x), node);
}

static rn_id relu(builder *b, const char *module, rn_id x) {
    return emit(b, module, shape_of(b, x), (rn_node){.op = RN_RELU, .in.x = x});
}

static rn_id bottleneck(builder *b, rn_id x, int width, int stride) {
    rn_id y = relu(b, "relu1", batch_norm(b, "bn1", conv(b, "conv1", x, width, 1, 1)));
    y = relu(b, "relu2", batch_norm(b, "bn2", conv(b, "conv2", y, width, 3, stride)));
    y = batch_norm(b, "bn3", conv(b, "conv3", y, EXPANSION * width, 1, 1));
    if (shape_of(b, x).c != EXPANSION * width) {
        b->lane = RN_LANE_BRANCH;
        x = batch_norm(b, "downsample.1", conv(b, "downsample.0", x, EXPANSION * width, 1, stride));
        b->lane = RN_LANE_MAIN;
    }
    return relu(b, "relu3", emit(b, "add", shape_of(b, y), (rn_node){.op = RN_ADD, .in = {.x = y, .z = x}}));
}

static void add_network(rn_graph *graph, const rn_model_config *config) {
    builder b = {.graph = graph, .train = config->train};
    graph->images = rn_graph_add_tensor(graph, RN_KEPT, rn_precision_dtype(graph->precision),
                                        (rn_shape){config->batch, config->height, config->width, 3}, "images");
    rn_id x = relu(&b, "relu", batch_norm(&b, "bn1", conv(&b, "conv1", graph->images, 64, 7, 2)));
    x = emit(&b, "maxpool", strided(shape_of(&b, x), 2, 64), (rn_node){.op = RN_MAX_POOL, .in.x = x});
    for (int stage = 0; stage < (int)RS_COUNT(stages); stage++) {
        for (int block = 0; block < stages[stage].blocks; block++) {
            snprintf(b.prefix, sizeof b.prefix, "layer%d.%d.", stage + 1, block);
            x = bottleneck(&b, x, stages[stage].width, block ? 1 : stages[stage].stride);
        }
    }
    b.prefix[0] = '\0';
    x = emit(&b, "avgpool", (rn_shape){config->batch, 1, 1, shape_of(&b, x).c},
             (rn_node){.op = RN_AVG_POOL, .in.x = x});
    graph->logits = conv(&b, "fc", x, RN_CLASSES, 1, 1);
    graph->step.nodes[graph->step.count - 1].in.b = state(&b, RN_PARAMETER, rn_vector(RN_CLASSES), "fc", "bias");
    graph->tensors[graph->logits].storage = RN_KEPT;
}

static rs_status validate(const rn_model_config *config, rs_error *err) {
    int batch = config->batch, height = config->height, width = config->width;
    if (batch < 1 || batch > RN_MAX_BATCH)
        return rs_fail(err, RS_INVALID, "the batch is %d; use 1 to %d", batch, RN_MAX_BATCH);
    if (height < RN_MIN_IMAGE_SIZE || width < RN_MIN_IMAGE_SIZE)
        return rs_fail(err, RS_INVALID, "images of %dx%d are too small; use %d px or more", width, height,
                       RN_MIN_IMAGE_SIZE);
    /* Kernels index with 32 bits. The largest tensor has 16 values for each pixel, once sides are rounded up. */
    if (16.0 * batch * (height + 3.0) * (width + 3.0) > INT_MAX)
        return rs_fail(err, RS_UNSUPPORTED,
                       "%d images of %dx%d need a tensor of over 2^31 values; use a smaller batch or image size", batch,
                       width, height);
    if (config->train && batch == 1 && height == RN_MIN_IMAGE_SIZE && width == RN_MIN_IMAGE_SIZE)
        return rs_fail(err, RS_INVALID,
                       "one image of 32 px leaves batch norm a single value, which has no variance; train with a "
                       "larger batch or image size");
    return RS_OK;
}

rs_status rn_resnet50_create(rn_graph **out, const rn_model_config *config, rs_error *err) {
    RS_TRY(validate(config, err));
    rn_graph *graph = rn_graph_create(config->precision);
    if (!graph) return rs_fail_memory(err);
    add_network(graph, config);
    bool merge = config->merge_layers && !config->no_fusion;
    if (!config->no_fusion) rn_fuse(graph);
    rn_cast_filters(graph);
    float loss_scale = config->precision == RN_PRECISION_FP16 ? RN_FP16_LOSS_SCALE : 1;
    if (config->train) rn_add_backward(graph, loss_scale);
    if (merge) rn_merge_layers(graph);
    rn_pack_stem(graph, !merge);
    if (config->train) rn_add_update(graph, config, loss_scale);
    rn_graph_finish(graph);
    *out = graph;
    return RS_OK;
}
