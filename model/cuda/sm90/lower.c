/* Fusion across layers, which only the kernels of this folder can run. Each rule saves a launch, or a trip of a large
 * tensor through memory. What always pays is merged into one node. What may pay becomes a group, which the tuner
 * fuses or not. */
#include "model/cuda/sm90/lower.h"

#include "model/graph/node.h"

/* From here on a kernel's time is its traffic. Below, it is latency, which more work in one kernel adds to. */
enum { LARGE_BYTES = 3 << 20 };

static bool is_large(const rn_graph *graph, rn_id id) { return rn_tensor_bytes(&graph->tensors[id]) >= LARGE_BYTES; }

/* The first node from `first` on that reads the tensor, or NULL. */
static rn_node *find_reader(const rn_nodes *step, int first, rn_id id) {
    for (int i = first; i < step->count; i++)
        if (rn_operands_have(&step->nodes[i].in, id)) return &step->nodes[i];
    return NULL;
}

/* The node that alone reads what node `index` computes, or NULL. */
static rn_node *only_reader(const rn_nodes *step, int index) {
    const rn_operands *out = &step->nodes[index].out;
    rn_id result = out->y ? out->y : out->dx;
    rn_node *reader = find_reader(step, index + 1, result);
    return reader && !find_reader(step, (int)(reader - step->nodes) + 1, result) ? reader : NULL;
}

/* Each of these rules moves the work of `first` into `reader`, and returns whether `first` is left with none. */
typedef bool merge_rule(rn_graph *graph, rn_node *first, rn_node *reader);

/* A 1x1 convolution plus a projection is one product with a longer reduction. */
static bool merge_projection(rn_graph *graph, rn_node *projection, rn_node *conv) {
    if (!rn_node_is_pointwise(graph, conv) || conv->in.z != projection->out.y) return false;
    if (!rn_node_is_pointwise(graph, projection) || projection->relu || projection->in.z) return false;
    conv->in.z = 0;
    conv->in.px = projection->in.x;
    conv->in.pw = projection->in.w;
    conv->in.pb = projection->in.b;
    conv->projection_stride = projection->stride;
    return true;
}

/* The projection's batch norm is left to take its statistics. */
static bool merge_projected_norm(rn_graph *graph, rn_node *projection, rn_node *norm) {
    if (norm->op != RN_BN || projection->op != RN_BN || norm->in.z != projection->out.y) return false;
    if (projection->relu || projection->in.z || !is_large(graph, norm->in.z)) return false;
    norm->in.z = projection->out.y = 0;
    norm->in.px = projection->in.x;
    norm->in.pw = projection->in.w;
    norm->in.pb = projection->in.b;
    norm->in.stats = projection->out.stats;
    return false;
}

/* Only the kernel that reads plain images has a pool. */
static bool merge_conv_pool(rn_graph *graph, rn_node *conv, rn_node *pool) {
    if (pool->op != RN_MAX_POOL || conv->op != RN_CONV || !conv->relu || conv->in.x != graph->images) return false;
    rn_id pooled = pool->out.y;
    *pool = *conv;
    pool->pool = true;
    pool->out.y = pooled;
    return true;
}

static bool merge_norm_pool(rn_graph *graph, rn_node *norm, rn_node *pool) {
    if (pool->op != RN_MAX_POOL || norm->op != RN_BN) return false;
    rn_operands pooled = pool->out;
    const rn_tensor *y = &graph->tensors[pooled.y];
    *pool = *norm;
    pool->pool = true;
    pool->out.y = pooled.y;
    pool->out.taps = pooled.mask;
    pool->out.picked = rn_graph_add_tensor(graph, RN_SCRATCH, y->dtype, y->shape, "%s.picked", norm->layer);
    graph->tensors[norm->out.mask].shape = (rn_shape){y->shape.n, y->shape.h, y->shape.w, y->shape.c / 8};
    return true;
}

static bool merge_pool_gradient(rn_graph *graph, rn_node *pool, rn_node *norm) {
    if (pool->op != RN_MAX_POOL_GRAD || norm->op != RN_BN_GRAD) return false;
    for (const rn_node *forward = graph->step.nodes; forward < pool; forward++) {
        if (forward->out.taps != pool->in.mask) continue;
        norm->pool = true;
        norm->in.dy = pool->in.dy;
        norm->in.taps = forward->out.taps;
        norm->in.picked = forward->out.picked;
        return true;
    }
    return false;
}

static void merge_nodes(rn_graph *graph) {
    static merge_rule *const rules[] = {merge_projection, merge_projected_norm, merge_conv_pool, merge_norm_pool,
                                        merge_pool_gradient};
    rn_nodes *step = &graph->step;
    for (int i = 0; i < step->count;) {
        rn_node *reader = only_reader(step, i);
        bool absorbed = false;
        for (size_t r = 0; r < RS_COUNT(rules) && reader && !absorbed; r++)
            absorbed = rules[r](graph, &step->nodes[i], reader);
        if (absorbed) {
            rn_nodes_remove(step, i);
        } else {
            i++;
        }
    }
}

/* Makes the nodes from `first` on use the tensor `to` for `from`. */
static void replace(rn_nodes *step, int first, rn_id from, rn_id to) {
    for (rn_node *node = step->nodes + first; node < step->nodes + step->count; node++) {
        for (int role = 0; role < RN_ROLE_COUNT; role++) {
            if (node->in.all[role] == from) node->in.all[role] = to;
            if (node->out.all[role] == from) node->out.all[role] = to;
        }
    }
}

/* A result that overwrites an operand which nothing reads again takes no more of the L2 cache. */
static void work_in_place(rn_graph *graph, int index) {
    rn_nodes *step = &graph->step;
    const rn_node *node = &step->nodes[index];
    bool residual = node->op == RN_CONV && is_large(graph, node->in.z) && node->in.z != node->in.x;
    rn_id operand = residual ? node->in.z : node->op == RN_BN_GRAD ? node->in.x : 0;
    if (operand && !find_reader(step, index + 1, operand))
        replace(step, index, residual ? node->out.y : node->out.dx, operand);
}

/* The convolution's epilogue can take the sums that the batch norm starts with, which then reads its input once. */
static bool takes_sums(const rn_node *conv, const rn_node *norm) {
    return (conv->op == RN_CONV && norm->op == RN_BN && norm->in.x == conv->out.y) ||
           (conv->op == RN_CONV_DGRAD && norm->op == RN_BN_GRAD && norm->in.dy == conv->out.dx);
}

/* Or it can do the whole batch norm (see normalise.cuh), but only a plain one, and only in the main stream: the blocks
 * of such a kernel wait for each other, so two of them at a time would be in each other's way. */
static bool stays_in_turn(const rn_node *conv, const rn_node *norm) {
    return takes_sums(conv, norm) && (rn_node_is_merged(norm) || norm->stream != RN_STREAM_MAIN);
}

/* The skip connection's gradient is the block's own, masked. If the data gradient masks what it writes, the batch norm
 * need not write a copy. */
static void move_mask(rn_nodes *step, rn_node *dgrad, int norm_index) {
    rn_node *norm = &step->nodes[norm_index];
    rn_id copy = norm->out.dz;
    dgrad->in.mask = norm->in.mask;
    norm->in.mask = norm->out.dz = 0;
    replace(step, norm_index, copy, norm->in.dy);
}

static bool is_rectified_conv(const rn_graph *graph, const rn_node *node, int size, bool with_skip) {
    return node->op == RN_CONV && graph->tensors[node->in.w].shape.h == size && node->stride == 1 &&
           node->pad == size / 2 && node->in.b && node->relu && (node->in.z || node->in.px) == with_skip;
}

enum { BOTTLENECK_BYTES = 1 << 20 }; /* of the wide tensor; a smaller one has too few tiles */

/* A residual block's 3x3 and last 1x1, and the next block's first: see bottleneck.cu. With more channels, the filters
 * would take each thread block longer to read than its pixels. */
static bool starts_bottleneck(const rn_graph *graph, int index) {
    const rn_node *first = &graph->step.nodes[index], *wide = first + 1, *last = first + 2;
    if (index + 2 >= graph->step.count || !is_rectified_conv(graph, first, 3, false)) return false;
    const rn_tensor *inner = &graph->tensors[first->out.y];
    return inner->dtype != RN_F32 && inner->shape.c <= 128 && only_reader(&graph->step, index) == wide &&
           wide->in.x == first->out.y && is_rectified_conv(graph, wide, 1, true) &&
           rn_tensor_bytes(&graph->tensors[wide->out.y]) >= BOTTLENECK_BYTES && last->in.x == wide->out.y &&
           is_rectified_conv(graph, last, 1, false);
}

/* The pooled stem and the first block's 1x1: see stem.cu. */
static bool follows_stem(const rn_graph *graph, const rn_node *stem, const rn_node *next) {
    return stem->op == RN_CONV && stem->pool && graph->tensors[stem->out.y].dtype != RN_F32 &&
           next->in.x == stem->out.y && is_rectified_conv(graph, next, 1, false);
}

static int next_in_stream(const rn_nodes *step, int index) {
    for (int i = index + 1; i < step->count; i++)
        if (step->nodes[i].stream == step->nodes[index].stream) return i;
    return -1;
}

static bool shares_tensor(const rn_operands *a, const rn_operands *b) {
    for (int role = 0; role < RN_ROLE_COUNT; role++)
        if (rn_operands_have(a, b->all[role])) return true;
    return false;
}

/* Whether the node could trade places with every node strictly between `first` and `last`. */
static bool can_pass(const rn_nodes *step, const rn_node *node, int first, int last) {
    for (const rn_node *other = step->nodes + first + 1; other < step->nodes + last; other++)
        if (shares_tensor(&node->out, &other->in) || shares_tensor(&node->out, &other->out) ||
            shares_tensor(&node->in, &other->out))
            return false;
    return true;
}

static void move_node(rn_nodes *step, int from, int to) {
    rn_node node = step->nodes[from];
    rn_nodes_remove(step, from);
    rn_nodes_insert(step, to, node.layer, node);
}

static int partner_of(const rn_graph *graph, int index) {
    int next = next_in_stream(&graph->step, index);
    if (next < 0) return -1;
    const rn_node *first = &graph->step.nodes[index], *second = &graph->step.nodes[next];
    return takes_sums(first, second) || follows_stem(graph, first, second) ? next : -1;
}

/* Nodes of other streams may lie between a pair. The second moves up past them, or else the first moves down. */
static void form_groups(rn_graph *graph) {
    rn_nodes *step = &graph->step;
    for (int i = 0; i < step->count;) {
        int partner = partner_of(graph, i);
        if (starts_bottleneck(graph, i)) {
            rn_nodes_add_group(step, (rn_group){.first = i, .count = 3});
            i += 3;
        } else if (partner >= 0 && can_pass(step, &step->nodes[partner], i, partner)) {
            move_node(step, partner, i + 1);
            rn_nodes_add_group(step, (rn_group){i, 2, .in_turn = stays_in_turn(&step->nodes[i], &step->nodes[i + 1])});
            i += 2;
        } else if (partner >= 0 && can_pass(step, &step->nodes[i], i, partner)) {
            move_node(step, i, partner - 1); /* where this loop meets it again */
        } else {
            i++;
        }
    }
}

/* See widening_backward.cu. Its slices take a fixed time to add, which pays from about this size on. */
enum { WHOLE_LAYER_BYTES = 12000000 };

static void keep_in_turn(rn_nodes *step, int index) {
    for (rn_group *group = step->groups; group < step->groups + step->n_groups; group++)
        group->in_turn |= index >= group->first && index < group->first + group->count;
}

static bool is_pointwise_gradient(const rn_graph *graph, const rn_node *node, int stride) {
    return node->op == RN_CONV_DGRAD && graph->tensors[node->in.w].shape.h == 1 && node->stride == stride;
}

enum { PROJECTED_GRADIENT_BYTES = 7 << 20 };

/* Apart, a projection of stride 2 writes a data gradient that is mostly zeros, and the block's first convolution reads
 * it back. The projection's stream hides that unless the tensor is very large. Its filter's gradient moves behind the
 * merged node, or the filter would be updated before that node has read it. */
static void merge_projected_gradient(rn_graph *graph, int index) {
    rn_nodes *step = &graph->step;
    const rn_node *projection = &step->nodes[index];
    if (!is_pointwise_gradient(graph, projection, 2) || projection->in.dx) return;
    rn_node *dgrad = find_reader(step, index + 1, projection->out.dx);
    if (!is_pointwise_gradient(graph, dgrad, 1) || dgrad->in.dx != projection->out.dx) return;
    if (rn_tensor_bytes(&graph->tensors[dgrad->in.dx]) < PROJECTED_GRADIENT_BYTES) return;
    const rn_node *wgrad = find_reader(step, index + 1, projection->in.dy);
    dgrad->in.dx = 0;
    dgrad->in.dz = projection->in.dy;
    dgrad->in.pw = projection->in.w;
    dgrad->projection_stride = projection->stride;
    move_node(step, (int)(wgrad - step->nodes), (int)(dgrad - step->nodes));
    rn_nodes_remove(step, index);
}

/* The operands with which a gradient of the convolution works out its batch norm's dx. */
static rn_operands norm_gradient_of(const rn_node *norm, const rn_node *wgrad) {
    return (rn_operands){.dy = norm->in.dy,
                         .px = norm->in.x,
                         .pw = norm->in.w,
                         .stats = norm->in.stats,
                         .mask = norm->in.mask,
                         .taps = norm->in.taps,
                         .dw = norm->out.dw,
                         .db = norm->out.db,
                         .x = wgrad->in.x};
}

/* The stem has no data gradient, and nothing is left to run beside its filter's: see stem_backward.cu. */
static void merge_stem_backward(rn_graph *graph, int norm_index) {
    rn_node *norm = &graph->step.nodes[norm_index];
    if (norm->op != RN_BN_GRAD || !norm->pool) return;
    rn_node *wgrad = find_reader(&graph->step, norm_index + 1, norm->out.dx);
    RS_ASSERT(wgrad->op == RN_CONV_WGRAD && wgrad->in.x == graph->images);
    wgrad->in = norm_gradient_of(norm, wgrad);
    wgrad->pool = true;
    wgrad->stream = norm->stream;
    norm->out.dx = 0;
}

/* A batch norm's gradient is read by the two gradients of its convolution, of which the first can do all the work. */
static void merge_whole_layer(rn_graph *graph, int norm_index) {
    rn_nodes *step = &graph->step;
    rn_node *norm = &step->nodes[norm_index];
    const rn_tensor *wide = &graph->tensors[norm->out.dx];
    if (norm->op != RN_BN_GRAD || norm->in.mask || norm->out.dz || norm->pool) return;
    if (rn_tensor_bytes(wide) < WHOLE_LAYER_BYTES) return;
    rn_node *dgrad = find_reader(step, norm_index + 1, norm->out.dx);
    if (dgrad->op != RN_CONV_DGRAD || dgrad->in.dx || rn_node_is_merged(dgrad) || dgrad->stride != 1) return;
    rn_shape filter = graph->tensors[dgrad->in.w].shape;
    if (filter.n != RN_WIDE_CHANNELS || filter.h != 1 || filter.c != RN_NARROW_CHANNELS) return;
    int dgrad_index = (int)(dgrad - step->nodes);
    const rn_node *wgrad = find_reader(step, dgrad_index + 1, norm->out.dx);
    rn_operands in = norm_gradient_of(norm, wgrad);
    in.w = dgrad->in.w;
    dgrad->in = in;
    dgrad->out.dw = wgrad->out.dw;
    norm->out.dx = 0;
    keep_in_turn(step, norm_index);
    keep_in_turn(step, dgrad_index);
    rn_nodes_remove(step, (int)(wgrad - step->nodes));
}

static void lower(rn_graph *graph) {
    rn_nodes *step = &graph->step;
    merge_nodes(graph);
    for (int i = 0; i < step->count; i++) merge_projected_gradient(graph, i);
    form_groups(graph);
    for (int i = 0; i < step->count; i++) work_in_place(graph, i);
    for (const rn_group *group = step->groups; group < step->groups + step->n_groups; group++) {
        int second = group->first + 1;
        if (is_large(graph, step->nodes[second].out.dz)) move_mask(step, &step->nodes[group->first], second);
    }
    for (int i = 0; i < step->count; i++) {
        merge_whole_layer(graph, i);
        merge_stem_backward(graph, i);
    }
}

const rn_target rn_sm90_target = {.lower = lower, .reads_plain_images = true};
