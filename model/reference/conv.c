/* Convolutions and their gradients. */
#include "model/reference/ops.h"

/* The rounding errors of a long sum of products go either way, so they grow with the root of the sum of squares. The
 * sum of sizes would be a safe bound too, but on 200,000 terms it would pass a result that is half wrong. */
typedef struct {
    double sum, squares;
} products;

static void add_products(products *total, const float *a, size_t a_step, const float *b, size_t b_step, int count) {
    for (int i = 0; i < count; i++) {
        double product = (double)a[i * a_step] * b[i * b_step];
        total->sum += product;
        total->squares += product * product;
    }
}

static products forward_sum(const rn_host_node *host, rn_pixel y, int filter) {
    const rn_array *x = &host->in.x, *w = &host->in.w;
    int stride = host->node->stride, pad = host->node->pad;
    products total = {0};
    for (int r = 0; r < w->shape.h; r++) {
        for (int s = 0; s < w->shape.w; s++) {
            int row = y.row * stride + r - pad, column = y.column * stride + s - pad;
            if (!rn_pixel_inside(x->shape, row, column)) continue;
            add_products(&total, x->values + rn_pixel_index(x->shape, y.image, row, column), 1,
                         w->values + rn_pixel_index(w->shape, filter, r, s), 1, w->shape.c);
        }
    }
    return total;
}

static products dgrad_sum(const rn_host_node *host, rn_pixel x, int channel) {
    const rn_array *dy = &host->in.dy, *w = &host->in.w;
    int stride = host->node->stride, pad = host->node->pad;
    products total = {0};
    for (int r = 0; r < w->shape.h; r++) {
        for (int s = 0; s < w->shape.w; s++) {
            int row = x.row + pad - r, column = x.column + pad - s;
            if (row % stride || column % stride || !rn_pixel_inside(dy->shape, row / stride, column / stride)) continue;
            add_products(&total, dy->values + rn_pixel_index(dy->shape, x.image, row / stride, column / stride), 1,
                         w->values + rn_pixel_index(w->shape, 0, r, s) + channel, w->count / w->shape.n, w->shape.n);
        }
    }
    return total;
}

/* A filter is laid out as an image is, so `tap.image` is the filter's number. */
static products wgrad_sum(const rn_host_node *host, rn_pixel tap, int channel) {
    const rn_array *x = &host->in.x, *dy = &host->in.dy;
    int stride = host->node->stride, pad = host->node->pad;
    products total = {0};
    for (int n = 0; n < dy->shape.n; n++) {
        for (int i = 0; i < dy->shape.h; i++) {
            for (int j = 0; j < dy->shape.w; j++) {
                int row = i * stride + tap.row - pad, column = j * stride + tap.column - pad;
                if (!rn_pixel_inside(x->shape, row, column)) continue;
                add_products(&total, x->values + rn_pixel_index(x->shape, n, row, column) + channel, 1,
                             dy->values + rn_pixel_index(dy->shape, n, i, j) + tap.image, 1, 1);
            }
        }
    }
    return total;
}

static const rn_array *conv_output(const rn_host_node *host) {
    rn_op op = host->node->op;
    return op == RN_CONV ? &host->out.y : op == RN_CONV_DGRAD ? &host->out.dx : &host->out.dw;
}

static double root_mean(const float *squares, size_t count) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (size_t i = 0; i < count; i++) sum += squares[i];
    return sqrt(sum / (double)count);
}

static void finish(const rn_host_node *host) {
    /* tf32 may truncate both operands. In 16 bits the operands are exact, but a library may store a partial sum, or
     * the sum before its addends, in that type. */
    static const double narrowing[] = {
        [RN_PRECISION_TF32] = 0x1p-9, [RN_PRECISION_BF16] = 0x1p-7, [RN_PRECISION_FP16] = 0x1p-10};
    const rn_array *out = conv_output(host), *addend = host->node->op == RN_CONV ? &host->in.z : &host->in.dx;
    double narrow = narrowing[host->graph->precision];
    double subnormal = out->dtype == RN_F16 ? 0x1p-22 : 0;
    double length = rn_node_flops(host->graph, host->node) / 2 / (double)out->count;
    double wide = 0x1p-22 * (256 + sqrt(length));
    /* Winograd's method and the FFT spread an error over its neighbours. */
    double typical = out->slack ? root_mean(out->slack, out->count) : 0;
#pragma omp parallel for
    for (size_t first = 0; first < out->count; first += out->shape.c) {
        for (size_t c = 0, i = first; c < (size_t)out->shape.c; c++, i++) {
            double sum = out->values[i], b = rn_get(&host->in.b, c), z = rn_get(addend, i);
            out->values[i] = host->node->relu ? rn_relu((float)(sum + b + z)) : (float)(sum + b + z);
            bool passed = rn_mask_passes(&host->in.mask, i);
            if (!passed) out->values[i] = 0;
            if (!out->slack) continue;
            double size = fabs(sum) + fabs(b) + 2 * sqrtf(out->slack[i]);
            out->slack[i] = passed ? (float)(narrow * size + wide * (size + fabs(z) + typical) + subnormal) : 0;
        }
    }
}

/* `step` must share no factor with the output's size, so that no element comes twice. */
static void take_sums(const rn_host_node *host, size_t count, uint64_t step) {
    const rn_array *out = conv_output(host);
    rn_op op = host->node->op;
#pragma omp parallel for
    for (size_t k = 0; k < count; k++) {
        size_t i = k * step % out->count;
        rn_pixel at = rn_pixel_at(out->shape, i / out->shape.c);
        int c = (int)(i % out->shape.c);
        products total = (op == RN_CONV ? forward_sum : op == RN_CONV_DGRAD ? dgrad_sum : wgrad_sum)(host, at, c);
        out->values[i] = (float)total.sum;
        if (out->slack) out->slack[i] = (float)total.squares;
    }
}

void rn_reference_conv(const rn_host_node *host) {
    take_sums(host, conv_output(host)->count, 1);
    finish(host);
}

void rn_reference_complete_conv(const rn_host_node *host, double share) {
    const uint64_t prime = 2654435761; /* and above any tensor's size */
    take_sums(host, (size_t)ceil(share * (double)conv_output(host)->count), prime);
    finish(host);
}

void rn_reference_bias_grad(const rn_host_node *host) {
    const rn_array *dy = &host->in.dy;
    for (int c = 0; c < dy->shape.c; c++) {
        double sum = 0, terms = 0;
        for (size_t i = c; i < dy->count; i += dy->shape.c) {
            sum += dy->values[i];
            terms += fabsf(dy->values[i]);
        }
        rn_put(&host->out.db, c, sum, terms);
    }
}
