#include "model/nets/resnet.h"

#include <limits.h>
#include <stdio.h>

/* A residual block: convolutions, each with its batch norm, and a ReLU between them. */
typedef struct rn_block {
    int count;
    struct {
        int size;
        int expansion; /* its filters, as a multiple of the stage's width */
        bool strided;  /* it takes the stage's stride */
    } convs[3];
} rn_block;

static const rn_block basic = {2, {{3, 1, true}, {3, 1, false}}};
static const rn_block bottleneck = {3, {{1, 1, false}, {3, 1, true}, {1, 4, false}}};

static const struct { int width, stride; } stages[RN_STAGES] = {{64, 1}, {128, 2}, {256, 2}, {512, 2}};

const rn_net rn_nets[RN_NET_COUNT] = {
    {"resnet18", &basic, {2, 2, 2, 2}},        {"resnet34", &basic, {3, 4, 6, 3}},
    {"resnet50", &bottleneck, {3, 4, 6, 3}},   {"resnet101", &bottleneck, {3, 4, 23, 3}},
    {"resnet152", &bottleneck, {3, 8, 36, 3}},
};
const rn_net *const rn_resnet50 = &rn_nets[2];

rn_watched rn_net_watched(const rn_net *net) {
    rn_watched watched = {{"conv1.weight", RN_LANDMARK, "", "fc.weight"}};
    snprintf(watched.names[2], sizeof watched.names[2], "layer%d.%d.conv%d.weight", RN_STAGES,
             net->depths[RN_STAGES - 1] - 1, net->block->count);
    return watched;
}

enum { TENSORS_A_BLOCK = 48 }; /* at most; the layers before and after the blocks have fewer */

typedef struct {
    rn_graph *graph;
    bool train;
    rn_stream stream;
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
    node.stream = b->stream;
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

static rn_id linear(builder *b, const char *module, rn_id x, int outputs) {
    rn_id y = conv(b, module, x, outputs, 1, 1);
    rn_nodes *step = &b->graph->step;
    step->nodes[step->count - 1].in.b = state(b, RN_PARAMETER, rn_vector(outputs), module, "bias");
    return y;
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

static rn_id residual_block(builder *b, const rn_block *block, rn_id x, int width, int stride) {
    static const struct {
        const char *conv, *norm, *relu;
    } names[] = {{"conv1", "bn1", "relu1"}, {"conv2", "bn2", "relu2"}, {"conv3", "bn3", "relu3"}};
    int last = block->count - 1;
    rn_id y = x;
    for (int i = 0; i <= last; i++) {
        y = conv(b, names[i].conv, y, block->convs[i].expansion * width, block->convs[i].size,
                 block->convs[i].strided ? stride : 1);
        y = batch_norm(b, names[i].norm, y);
        if (i < last) y = relu(b, names[i].relu, y);
    }
    int channels = shape_of(b, y).c;
    if (stride > 1 || shape_of(b, x).c != channels) {
        b->stream = RN_STREAM_BRANCH;
        x = batch_norm(b, "downsample.1", conv(b, "downsample.0", x, channels, 1, stride));
        b->stream = RN_STREAM_MAIN;
    }
    return relu(b, names[last].relu, emit(b, "add", shape_of(b, y), (rn_node){.op = RN_ADD, .in = {.x = y, .z = x}}));
}

static void add_layers(rn_graph *graph, const rn_net_config *config) {
    builder b = {.graph = graph, .train = config->train};
    graph->images = rn_graph_add_tensor(graph, RN_KEPT, rn_precision_dtype(graph->precision),
                                        (rn_shape){config->batch, config->height, config->width, 3}, "images");
    rn_id x = relu(&b, "relu", batch_norm(&b, "bn1", conv(&b, "conv1", graph->images, 64, 7, 2)));
    x = emit(&b, "maxpool", strided(shape_of(&b, x), 2, 64), (rn_node){.op = RN_MAX_POOL, .in.x = x});
    for (int stage = 0; stage < RN_STAGES; stage++) {
        for (int i = 0; i < config->net->depths[stage]; i++) {
            snprintf(b.prefix, sizeof b.prefix, "layer%d.%d.", stage + 1, i);
            x = residual_block(&b, config->net->block, x, stages[stage].width, i ? 1 : stages[stage].stride);
        }
    }
    b.prefix[0] = '\0';
    x = emit(&b, "avgpool", (rn_shape){config->batch, 1, 1, shape_of(&b, x).c},
             (rn_node){.op = RN_AVG_POOL, .in.x = x});
    graph->logits = linear(&b, "fc", x, config->classes);
    graph->tensors[graph->logits].storage = RN_KEPT;
}

static void add_host_ends(rn_graph *graph) {
    static const rn_colours imagenet = {{0.485f, 0.456f, 0.406f}, {0.229f, 0.224f, 0.225f}};
    rn_tensor *images = &graph->tensors[graph->images];
    images->storage = RN_SCRATCH;
    graph->pixels = rn_graph_add_tensor(graph, RN_PINNED, RN_U8, images->shape, "pixels");
    graph->classes = rn_graph_add_tensor(graph, RN_PINNED, RN_I32, rn_vector(images->shape.n), "classes");
    rn_nodes_insert(&graph->step, 0, "pixels",
                    (rn_node){.op = RN_NORMALISE, .in.x = graph->pixels, .out.y = graph->images, .colours = &imagenet});
    rn_nodes_append(&graph->step, "classes",
                    (rn_node){.op = RN_ARGMAX, .in.x = graph->logits, .out.y = graph->classes});
}

static rs_status check_sizes(const rn_net_config *config, rs_error *err) {
    int batch = config->batch, height = config->height, width = config->width;
    if (height < RN_MIN_IMAGE_SIZE || width < RN_MIN_IMAGE_SIZE)
        return rs_fail(err, RS_INVALID, "images of %dx%d are too small; use %d px or more", width, height,
                       RN_MIN_IMAGE_SIZE);
    /* Kernels index with 32 bits. The largest tensor has 16 values for each pixel, once sides are rounded up. */
    if (16.0 * batch * (height + 3.0) * (width + 3.0) > INT_MAX)
        return rs_fail(err, RS_UNSUPPORTED,
                       "%d images of %dx%d need a tensor of over 2^31 values; use a smaller batch or image size", batch,
                       width, height);
    if (config->classes < 1 || config->classes > RN_MAX_CLASSES)
        return rs_fail(err, RS_UNSUPPORTED, "the network has %d classes; it may have 1 to %d", config->classes,
                       RN_MAX_CLASSES);
    if (config->train && batch == 1 && height == RN_MIN_IMAGE_SIZE && width == RN_MIN_IMAGE_SIZE)
        return rs_fail(err, RS_INVALID,
                       "one image of 32 px leaves batch norm a single value, which has no variance; train with a "
                       "larger batch or image size");
    return RS_OK;
}

rs_status rn_net_build(rn_graph **out, const rn_net_config *config, rs_error *err) {
    RS_TRY(check_sizes(config, err));
    int blocks = 0;
    for (int stage = 0; stage < RN_STAGES; stage++) blocks += config->net->depths[stage];
    rn_graph *graph;
    RS_TRY(rn_graph_create(&graph, config->net->name, config->precision, err));
    rs_status status = rn_graph_reserve(graph, (blocks + 1) * TENSORS_A_BLOCK, err);
    if (status != RS_OK) {
        rn_graph_destroy(graph);
        return status;
    }
    add_layers(graph, config);
    if (config->host_to_host) add_host_ends(graph);
    *out = graph;
    return RS_OK;
}
