#include <cblas.h>
#include <stdio.h>

#include "model/host.h"
#include "tests/model/support/op_rows.h"
#include "tests/support/unit.h"

enum { GUARD_BYTES = 16 << 10 };

void op_row_describe(char *out, size_t size, const op_row *row) {
    static const char *const flags[] = {"b",         "z",       "relu",    "mask",        "cast",     "from-fp32",
                                        "from-bf16", "to-fp32", "to-bf16", "far",         "pool",     "projection",
                                        "large",     "norm",    "cleared", "bottleneck",  "in-place", "statistics",
                                        "norm-pool", "norm-z",  "crowded", "whole-layer", "next"};
    size_t used = snprintf(out, size, "%s %dx%dx%dx%d", rn_op_name(row->op), row->x.n, row->x.h, row->x.w, row->x.c);
    if (row->filters) used += snprintf(out + used, size - used, " f%d k%d s%d", row->filters, row->size, row->stride);
    for (size_t bit = 0; bit < RS_COUNT(flags); bit++)
        if (row->flags >> bit & 1) used += snprintf(out + used, size - used, " +%s", flags[bit]);
}

typedef struct {
    rn_graph *graph;
    const op_row *row;
    rn_dtype dtype;
} builder;

static rn_id typed(const builder *b, rn_dtype dtype, rn_shape shape) {
    return rn_graph_add_tensor(b->graph, RN_KEPT, dtype, shape, "t%d", b->graph->n_tensors);
}

static rn_id tensor(const builder *b, rn_shape shape) { return typed(b, b->dtype, shape); }
static rn_id vector(const builder *b, int count) { return typed(b, RN_F32, rn_vector(count)); }

static rn_id optional(const builder *b, unsigned flag, rn_dtype dtype, rn_shape shape) {
    return b->row->flags & flag ? typed(b, dtype, shape) : 0;
}

static rn_dtype flagged_type(const builder *b, unsigned f32, unsigned bf16) {
    return b->row->flags & f32 ? RN_F32 : b->row->flags & bf16 ? RN_BF16 : b->dtype;
}

static rn_shape slide(rn_shape x, int size, int stride, int pad, int channels) {
    return (rn_shape){x.n, (x.h + 2 * pad - size) / stride + 1, (x.w + 2 * pad - size) / stride + 1, channels};
}

/* With stride 2, an odd height and an even width. */
static void add_projection(rn_node *node, const builder *b) {
    rn_shape x = b->row->x;
    int stride = node->projection_stride = b->row->stride;
    node->in.px = tensor(b, (rn_shape){x.n, (x.h - 1) * stride + 1, x.w * stride, x.c * stride});
    node->in.pw = tensor(b, (rn_shape){b->row->filters, 1, 1, x.c * stride});
    node->in.pb = tensor(b, rn_vector(b->row->filters));
}

static rn_id optional_mask(const builder *b, unsigned flag, rn_shape x) {
    return optional(b, flag, RN_U8, (rn_shape){x.n, x.h, x.w, x.c / 8});
}

static int main_stride(const op_row *row) { return row->flags & (WITH_PROJECTION | BOTTLENECK) ? 1 : row->stride; }

/* A convolution's gradient that first takes dy through a batch norm's, whose x has that shape. */
static rn_node whole_layer_node(const builder *b, rn_id x, rn_id w, rn_id dy, rn_shape shape) {
    rn_node node = {.in = {.dy = dy,
                           .px = tensor(b, shape),
                           .pw = vector(b, shape.c),
                           .stats = typed(b, RN_F32, (rn_shape){1, 1, 2, shape.c}),
                           .dw = vector(b, shape.c),
                           .db = vector(b, shape.c),
                           .x = x},
                    .out.dw = tensor(b, b->graph->tensors[w].shape),
                    .pool = b->row->flags & WITH_POOL};
    if (node.pool) {
        node.in.mask = optional_mask(b, WITH_POOL, b->graph->tensors[dy].shape);
        node.in.taps = typed(b, RN_U8, b->graph->tensors[dy].shape);
    } else {
        node.in.w = w;
        node.out.dx = tensor(b, b->row->x);
    }
    return node;
}

static rn_node conv_node(const builder *b) {
    const op_row *row = b->row;
    rn_id x = tensor(b, row->x), w = tensor(b, (rn_shape){row->filters, row->size, row->size, row->x.c});
    rn_shape shape = slide(row->x, row->size, main_stride(row), row->pad, row->filters);
    rn_id y = tensor(b, row->flags & WITH_POOL ? slide(shape, 3, 2, 1, shape.c) : shape);
    if (row->flags & WHOLE_LAYER) return whole_layer_node(b, x, w, y, shape);
    if (row->op == RN_CONV_WGRAD) return (rn_node){.in = {.x = x, .dy = y}, .out.dw = w};
    if (row->op == RN_CONV_DGRAD && row->flags & WITH_PROJECTION)
        return (rn_node){.in = {.dy = y,
                                .w = w,
                                .dz = tensor(b, slide(row->x, 1, row->stride, 0, 2 * row->filters)),
                                .pw = tensor(b, (rn_shape){2 * row->filters, 1, 1, row->x.c}),
                                .mask = optional_mask(b, CLEARED, row->x)},
                         .out.dx = x,
                         .projection_stride = row->stride};
    if (row->op == RN_CONV_DGRAD)
        return (rn_node){
            .in = {.dy = y, .w = w, .dx = row->flags & WITH_ADDEND ? x : 0, .mask = optional_mask(b, CLEARED, row->x)},
            .out.dx = x};
    rn_node node = {.in = {.x = x, .w = w}, .out.y = y, .relu = row->flags & WITH_RELU};
    node.in.b = optional(b, WITH_BIAS, b->dtype, rn_vector(row->filters));
    node.in.z = optional(b, WITH_ADDEND, b->dtype, shape);
    if (row->flags & IN_PLACE) node.in.z = y;
    node.pool = row->flags & WITH_POOL;
    if (row->flags & WITH_PROJECTION) add_projection(&node, b);
    return node;
}

static rn_node norm_node(const builder *b) {
    rn_op op = b->row->op;
    rn_shape x = b->row->x, stats = {1, 1, 2, x.c};
    int channels = op == RN_FOLD ? x.n : x.c;
    bool pool = b->row->flags & WITH_POOL;
    rn_shape y = pool ? slide(x, 3, 2, 1, x.c) : x;
    rn_id mask = optional_mask(b, WITH_MASK, y), addend = optional(b, WITH_ADDEND, b->dtype, y);
    rn_operands in = {.x = typed(b, op == RN_FOLD ? RN_F32 : b->dtype, x)}, out = {0};
    rn_id result = b->row->flags & IN_PLACE          ? in.x
                   : b->row->flags & STATISTICS_ONLY ? 0
                                                     : tensor(b, op == RN_BN ? y : x);
    rn_operands *kept = op == RN_BN ? &out : &in;
    if (pool) kept->picked = tensor(b, y), kept->taps = typed(b, RN_U8, y);
    in.w = vector(b, channels);
    if (op == RN_BN_GRAD) {
        in.dy = tensor(b, y), in.stats = typed(b, RN_F32, stats), in.mask = mask;
        out.dx = result, out.dw = vector(b, channels), out.db = vector(b, channels), out.dz = addend;
        return (rn_node){.in = in, .out = out, .pool = pool};
    }
    if (b->row->flags & WITH_PROJECTION)
        in.px = tensor(b, x), in.pw = vector(b, channels), in.pb = vector(b, channels),
        in.stats = typed(b, RN_F32, stats);
    in.b = vector(b, channels), in.z = addend, in.mean = vector(b, channels), in.var = vector(b, channels);
    if (op == RN_FOLD) return (rn_node){.in = in, .out = {.w = result, .b = tensor(b, rn_vector(channels))}};
    out.y = result;
    if (op == RN_BN) out.stats = typed(b, RN_F32, stats), out.mask = mask, out.mean = in.mean, out.var = in.var;
    return (rn_node){.in = in, .out = out, .relu = b->row->flags & WITH_RELU, .pool = pool};
}

static rn_node sgd_node(const builder *b) {
    int count = b->row->x.c;
    rn_node node = {.scale = 0.25f, .lr = 0.01f, .momentum = 0.9f};
    node.in.w = node.out.w = vector(b, count);
    node.in.velocity = node.out.velocity = vector(b, count);
    node.in.dw = typed(b, flagged_type(b, FROM_F32, FROM_BF16), b->row->x);
    if (b->dtype != RN_F32) node.out.y = optional(b, WITH_CAST, b->dtype, b->row->x);
    return node;
}

static rn_node node_of(const builder *b) {
    static const rn_colours colours = {{0.2f, 0.5f, 0.7f}, {0.25f, 0.5f, 1}};
    rn_shape x = b->row->x, pooled = slide(x, 3, 2, 1, x.c), averaged = {x.n, 1, 1, x.c};
    /* As the stem has them: 7 rows of a filter pack into 4, and an image into 3 more than half its own. */
    rn_shape packed = {x.n, (x.h - 1) / 2 + b->row->pad, (x.w - 1) / 2 + b->row->pad, 16};
    switch (b->row->op) {
    case RN_CONV:
    case RN_CONV_DGRAD:
    case RN_CONV_WGRAD: return conv_node(b);
    case RN_BN:
    case RN_BN_GRAD:
    case RN_BN_FROZEN:
    case RN_FOLD: return norm_node(b);
    case RN_SGD: return sgd_node(b);
    case RN_BIAS_GRAD: return (rn_node){.in.dy = tensor(b, x), .out.db = vector(b, x.c)};
    case RN_ADD: return (rn_node){.in = {.x = tensor(b, x), .z = tensor(b, x)}, .out.y = tensor(b, x)};
    case RN_RELU: return (rn_node){.in.x = tensor(b, x), .out.y = tensor(b, x)};
    case RN_RELU_GRAD: return (rn_node){.in = {.dy = tensor(b, x), .y = tensor(b, x)}, .out.dx = tensor(b, x)};
    case RN_MAX_POOL:
        return (rn_node){.in.x = tensor(b, x),
                         .out = {.y = tensor(b, pooled), .mask = optional(b, WITH_MASK, RN_U8, pooled)}};
    case RN_MAX_POOL_GRAD:
        return (rn_node){.in = {.dy = tensor(b, pooled), .mask = typed(b, RN_U8, pooled)}, .out.dx = tensor(b, x)};
    case RN_AVG_POOL: return (rn_node){.in.x = tensor(b, x), .out.y = tensor(b, averaged)};
    case RN_AVG_POOL_GRAD: return (rn_node){.in.dy = tensor(b, averaged), .out.dx = tensor(b, x)};
    case RN_SPACE_TO_DEPTH: return (rn_node){.in.x = tensor(b, x), .out.y = tensor(b, packed)};
    case RN_SPACE_TO_DEPTH_GRAD: return (rn_node){.in.dy = tensor(b, packed), .out.dx = tensor(b, x)};
    case RN_LOSS:
        return (rn_node){.in = {.x = tensor(b, x), .labels = typed(b, RN_I32, rn_vector(x.n))},
                         .out = {.y = vector(b, 1), .dx = tensor(b, x)},
                         .scale = 64};
    case RN_NORMALISE: return (rn_node){.in.x = typed(b, RN_U8, x), .out.y = tensor(b, x), .colours = &colours};
    case RN_ARGMAX: return (rn_node){.in.x = tensor(b, x), .out.y = typed(b, RN_I32, rn_vector(x.n))};
    case RN_CONVERT:
        return (rn_node){.in.x = typed(b, flagged_type(b, FROM_F32, FROM_BF16), x),
                         .out.y = typed(b, flagged_type(b, TO_F32, TO_BF16), x)};
    default: abort();
    }
}

static void append_norm(const builder *b, const rn_node *first) {
    bool forward = first->op == RN_CONV;
    rn_id result = forward ? first->out.y : first->out.dx;
    op_row row = {forward ? RN_BN : RN_BN_GRAD, b->graph->tensors[result].shape,
                  .flags = b->row->flags & WITH_MASK ? WITH_MASK | WITH_RELU : 0};
    if (b->row->flags & NORM_ADDS) row.flags |= WITH_ADDEND;
    if (!forward) row.flags |= b->row->flags & NORM_POOLS ? STATISTICS_ONLY : IN_PLACE;
    if (b->row->flags & NORM_POOLS) {
        row.flags |= WITH_POOL;
        if (!forward) row.x.h = 2 * row.x.h - 1, row.x.w *= 2;
    }
    rn_node norm = norm_node(&(builder){b->graph, &row, b->dtype});
    norm.op = row.op;
    *(forward ? &norm.in.x : &norm.in.dy) = result;
    rn_nodes_append(&b->graph->step, "test", norm);
    rn_nodes_add_group(&b->graph->step, (rn_group){0, 2, .in_turn = rn_node_is_merged(&norm) || first->in.px});
}

static rn_node rectified_conv(const builder *b, rn_id x, int filters, int size) {
    op_row row = {RN_CONV, b->graph->tensors[x].shape, WITH_BIAS | WITH_RELU, filters, size, 1, size / 2};
    rn_node conv = conv_node(&(builder){b->graph, &row, b->dtype});
    conv.stride = 1;
    conv.pad = row.pad;
    return conv;
}

static void surround(const builder *b, rn_node wide) {
    rn_node first = rectified_conv(b, wide.in.x, b->row->x.c, 3);
    rn_node last = rectified_conv(b, wide.out.y, b->row->x.c * b->row->stride, 1);
    first.out.y = wide.in.x;
    last.in.x = wide.out.y;
    rn_nodes_insert(&b->graph->step, 0, "test", first);
    rn_nodes_append(&b->graph->step, "test", last);
    rn_nodes_add_group(&b->graph->step, (rn_group){.count = 3});
}

static void append_conv(const builder *b, const rn_node *first) {
    rn_node next = rectified_conv(b, first->out.y, b->row->filters, 1);
    next.in.x = first->out.y;
    rn_nodes_append(&b->graph->step, "test", next);
    rn_nodes_add_group(&b->graph->step, (rn_group){.count = 2});
}

rn_graph *op_row_graph(const op_row *row, rn_precision precision) {
    rs_error err;
    rn_graph *graph;
    assert_ok(rn_graph_create(&graph, "test", precision, &err));
    assert_ok(rn_graph_reserve(graph, 4 * RN_ROLE_COUNT, &err));
    builder b = {graph, row, rn_precision_dtype(precision)};
    rn_node node = node_of(&b);
    node.op = row->op;
    node.stride = main_stride(row);
    node.pad = row->pad;
    rn_node *first = rn_nodes_append(&graph->step, "test", node);
    if (row->flags & WITH_NORM) append_norm(&b, first);
    if (row->flags & WITH_NEXT) append_conv(&b, first);
    if (row->flags & BOTTLENECK) surround(&b, node);
    graph->arena_bytes = GUARD_BYTES;
    for (rn_id id = 1; id < graph->n_tensors; id++) {
        graph->tensors[id].offset = graph->arena_bytes;
        graph->arena_bytes += rn_tensor_bytes(&graph->tensors[id]) / RN_ALIGNMENT * RN_ALIGNMENT + GUARD_BYTES;
    }
    return graph;
}

/* Uniform, with a deviation near 1: a normal draw would take longer than the kernels do. */
static float draw(rs_random *random) { return (float)(3.5 * rs_random_uniform(random) - 1.75); }

static float draw_value(const rn_host_node *host, const rn_array *array, size_t i, bool far, rs_random *random) {
    const rn_arrays *in = &host->in;
    rn_op op = host->node->op;
    float value = draw(random), centre = !far ? 0.25f : op == RN_LOSS ? 100 : 12;
    if (array == &in->var || (array == &in->stats && i >= array->count / 2)) return 1 + value / 2;
    if (array == &in->stats) return centre + value / 4;
    /* A batch norm's sums, so large that they weigh as much as dy. */
    if (rn_op_is_conv(op) && (array == &in->dw || array == &in->db))
        return value * (float)rn_pixel_count(in->px.shape) / 2;
    if ((array == &in->w && rn_op_is_conv(op)) || (array == &in->pw && (op == RN_CONV || in->dz.count)))
        return value / sqrtf((float)array->count / (float)array->shape.n);
    if (array == &in->y) return rn_relu(value);
    /* Few distinct values make ties, and negative ones show padding that was taken for 0. */
    bool pooled_norm = op == RN_BN && host->node->pool;
    if (array == &in->x && (op == RN_MAX_POOL || op == RN_ARGMAX || pooled_norm)) return roundf(value) - 1;
    if (array == &in->w && pooled_norm && i % 8 == 3) return 0; /* every value ties */
    if (array == &in->x) return centre + value * (op == RN_LOSS ? 5 : 1);
    return value;
}

static uint8_t draw_tap(const rn_host_node *host, size_t i, rs_random *random) {
    rn_pixel at = rn_pixel_at(host->in.dy.shape, i / host->in.dy.shape.c);
    rn_shape x = host->in.px.count ? host->in.px.shape : host->in.x.count ? host->in.x.shape : host->out.dx.shape;
    for (;;) {
        int tap = (int)rs_random_below(random, 9);
        if (rn_pixel_inside(x, 2 * at.row + tap / 3 - 1, 2 * at.column + tap % 3 - 1)) return tap;
    }
}

static void fill_inputs(void *arena, const rn_graph *graph, const rn_node *node, const op_row *row, rs_random *random) {
    rn_host_node host;
    rn_host_node_init(&host, graph, node, arena);
    for (const rn_array *array = host.in.all; array < host.in.all + RN_ROLE_COUNT; array++) {
        for (size_t i = 0; i < array->count; i++) {
            if (array->dtype == RN_I32) {
                array->labels[i] = i ? (int)rs_random_below(random, row->x.c) : row->x.c - 1;
            } else if (array->dtype == RN_U8) {
                bool taps = node->op == RN_MAX_POOL_GRAD || array == &host.in.taps;
                array->bytes[i] = taps ? draw_tap(&host, i, random) : (uint8_t)rs_random_bits(random);
            } else {
                float value = draw_value(&host, array, i, row->flags & FAR_FROM_0, random);
                rn_from_float(array->bytes + i * rn_dtype_bytes(array->dtype), array->dtype, &value, 1);
            }
        }
    }
}

/* Makes px the convolution of x and w. They first lose the bits that tf32 would round away. */
static void convolve_inputs(void *arena, const rn_graph *graph, const rn_node *node) {
    rn_host_node host;
    rn_host_node_init(&host, graph, node, arena);
    const rn_array *operands[] = {&host.in.x, &host.in.w}, *px = &host.in.px;
    float *values[2];
    for (int k = 0; k < 2; k++) {
        uint32_t *bits = operands[k]->data;
        assert_that(values[k] = malloc(operands[k]->count * sizeof(float)), "out of memory");
        for (size_t i = 0; px->dtype == RN_F32 && i < operands[k]->count; i++) bits[i] &= ~0x1fffu;
        rn_to_float(values[k], bits, px->dtype, operands[k]->count);
    }
    int length = host.in.x.shape.c, filters = px->shape.c;
    float *sums = malloc(px->count * sizeof(float));
    assert_that(sums, "out of memory");
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)rn_pixel_count(px->shape), filters, length, 1, values[0],
                length, values[1], length, 0, sums, filters);
    rn_from_float(px->data, px->dtype, sums, px->count);
    free(sums);
    free(values[0]);
    free(values[1]);
}

void op_row_fill(void *arena, const rn_graph *graph, const op_row *row, rs_random *random) {
    memset(arena, 0xff, graph->arena_bytes);
    for (int i = 0; i < graph->step.count; i++) fill_inputs(arena, graph, &graph->step.nodes[i], row, random);
    if (row->op == RN_CONV_DGRAD && row->flags & WHOLE_LAYER) convolve_inputs(arena, graph, graph->step.nodes);
}
