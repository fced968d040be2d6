/* Batch norm: by the batch's statistics, its gradients, and by the running statistics. */
#include "model/reference/ops.h"

/* A value that is positive but rounds to an fp16 zero may count as either. */
#define SMALLEST_F16 0x1p-24

typedef struct {
    double mean, variance, inverse_deviation;
    double squares; /* the mean of x squared: the variance cancels out of it, and so takes its error */
} statistics;

static void find_statistics(statistics *out, const rn_array *x) {
    int channels = x->shape.c;
    size_t pixels = rn_pixel_count(x->shape);
    double sums[channels], deviations[channels];
    for (int c = 0; c < channels; c++) sums[c] = deviations[c] = 0;
#pragma omp parallel for reduction(+ : sums)
    for (size_t p = 0; p < pixels; p++)
        for (int c = 0; c < channels; c++) sums[c] += x->values[p * channels + c];
    for (int c = 0; c < channels; c++) out[c].mean = sums[c] / (double)pixels;
#pragma omp parallel for reduction(+ : deviations)
    for (size_t p = 0; p < pixels; p++)
        for (int c = 0; c < channels; c++) deviations[c] += pow(x->values[p * channels + c] - out[c].mean, 2);
    for (int c = 0; c < channels; c++) {
        out[c].variance = deviations[c] / (double)pixels;
        out[c].inverse_deviation = 1 / sqrt(out[c].variance + RN_BN_EPSILON);
        out[c].squares = out[c].variance + out[c].mean * out[c].mean;
    }
}

/* How many times the variance's relative error exceeds that of a sum. */
static double cancellation(const statistics *s) { return 1 + s->squares * pow(s->inverse_deviation, 2); }

static void put_statistics(const rn_host_node *host, const statistics *s, int c) {
    double pixels = (double)rn_pixel_count(host->in.x.shape), unbias = pixels / (pixels - 1);
    double momentum = RN_BN_MOMENTUM, size = sqrt(s->squares);
    double mean = (1 - momentum) * host->in.mean.values[c], var = (1 - momentum) * host->in.var.values[c];
    rn_put(&host->out.stats, c, s->mean, size);
    rn_put(&host->out.stats, host->in.x.shape.c + c, s->inverse_deviation, s->inverse_deviation * cancellation(s));
    rn_put(&host->out.mean, c, mean + momentum * s->mean, fabs(mean) + momentum * size);
    rn_put(&host->out.var, c, var + momentum * unbias * s->variance, fabs(var) + momentum * unbias * s->squares);
}

static void put_bit(uint8_t *bytes, size_t i, bool set) {
    bytes[i / 8] = (uint8_t)((i % 8 ? bytes[i / 8] : 0) | set << i % 8);
}

/* A sum, and the sum of its terms' sizes. */
typedef struct {
    double value, terms;
} sum;

/* Element `i` of `x`, normalised by the statistics that were given as an input. */
static sum normal_at(const rn_arrays *in, const rn_array *x, int c, size_t i) {
    double value = x->values[i], mean = in->stats.values[c], inverse = in->stats.values[x->shape.c + c];
    return (sum){(value - mean) * inverse, (fabs(value) + fabs(mean)) * inverse};
}

static sum residual_at(const rn_arrays *in, int c, size_t i) {
    if (!in->px.values) return (sum){rn_get(&in->z, i), fabs(rn_get(&in->z, i))};
    sum normal = normal_at(in, &in->px, c, i);
    double w = in->pw.values[c], b = in->pb.values[c];
    return (sum){w * normal.value + b, fabs(w) * normal.terms + fabs(b)};
}

static double pick(const rn_host_node *host, int c, size_t i) {
    float picked, w = host->in.w.values[c], sign = (float)((w > 0) - (w < 0));
    rn_put_tap(&host->out.taps, i, rn_reference_winner(&picked, &host->in.x, host->out.y.shape, i, sign));
    rn_put(&host->out.picked, i, picked, 0);
    return picked;
}

static void normalise(const rn_host_node *host, const statistics *s, int c, size_t i) {
    const rn_array *mask = &host->out.mask;
    sum z = residual_at(&host->in, c, i);
    double x = host->node->pool ? pick(host, c, i) : host->in.x.values[i], b = host->in.b.values[c];
    double scale = host->in.w.values[c] * s->inverse_deviation, scaled = scale * (x - s->mean),
           y = scaled + b + z.value;
    double terms = fabs(scale) * sqrt(s->squares) + fabs(scaled) * cancellation(s) + fabs(b) + z.terms;
    rn_put(&host->out.y, i, host->node->relu ? rn_relu((float)y) : y, terms);
    if (mask->bytes) put_bit(mask->bytes, i, y > 0);
    if (mask->ties) put_bit(mask->ties, i, fabs(y) <= RN_SUM_ROUNDING * terms + SMALLEST_F16);
}

void rn_reference_bn(const rn_host_node *host) {
    int channels = host->in.x.shape.c;
    statistics all[channels];
    find_statistics(all, &host->in.x);
    for (int c = 0; c < channels; c++) put_statistics(host, &all[c], c);
#pragma omp parallel for
    for (size_t first = 0; first < host->out.y.count; first += channels)
        for (int c = 0; c < channels; c++) normalise(host, &all[c], c, first + c);
}

static sum masked_dy(const rn_arrays *in, size_t i) {
    double dy = (double)rn_mask_passes(&in->mask, i) * in->dy.values[i];
    return (sum){dy, fabs(dy)};
}

static sum unpooled_dy(const rn_arrays *in, rn_shape x, size_t i) {
    sum dy;
    dy.value = rn_reference_unpool(&dy.terms, &in->dy, &in->taps, &in->mask, x, i);
    return dy;
}

void rn_reference_bn_grad(const rn_host_node *host) {
    const rn_arrays *in = &host->in, *out = &host->out;
    bool pool = host->node->pool;
    int channels = in->x.shape.c;
    double share = 1 / (double)rn_pixel_count(in->x.shape);
    double db[channels], dw[channels], db_terms[channels], dw_terms[channels];
    for (int c = 0; c < channels; c++) db[c] = dw[c] = db_terms[c] = dw_terms[c] = 0;
#pragma omp parallel for reduction(+ : db, dw, db_terms, dw_terms)
    for (size_t first = 0; first < in->dy.count; first += channels) {
        for (int c = 0; c < channels; c++) {
            sum dy = masked_dy(in, first + c), normal = normal_at(in, pool ? &in->picked : &in->x, c, first + c);
            db[c] += dy.value;
            dw[c] += dy.value * normal.value;
            db_terms[c] += dy.terms;
            dw_terms[c] += dy.terms * normal.terms;
        }
    }
    for (int c = 0; c < channels; c++) {
        rn_put(&out->db, c, db[c], db_terms[c]);
        rn_put(&out->dw, c, dw[c], dw_terms[c]);
    }
#pragma omp parallel for
    for (size_t first = 0; first < out->dx.count; first += channels) {
        for (int c = 0; c < channels; c++) {
            sum dy = pool ? unpooled_dy(in, in->x.shape, first + c) : masked_dy(in, first + c);
            sum normal = normal_at(in, &in->x, c, first + c);
            double scale = (double)in->w.values[c] * in->stats.values[channels + c];
            double terms = db_terms[c] + fabs(normal.value) * dw_terms[c] + normal.terms * fabs(dw[c]);
            rn_put(&out->dx, first + c, scale * (dy.value - share * (db[c] + normal.value * dw[c])),
                   fabs(scale) * (dy.terms + share * terms));
            if (out->dz.values) rn_put(&out->dz, first + c, dy.value, 0);
        }
    }
}

void rn_reference_merged_bn_grad(const rn_array *dx, const rn_arrays *in) {
    int channels = in->px.shape.c;
    double share = 1 / (double)rn_pixel_count(in->px.shape);
#pragma omp parallel for
    for (size_t first = 0; first < dx->count; first += channels) {
        for (int c = 0; c < channels; c++) {
            double normal = normal_at(in, &in->px, c, first + c).value;
            double scale = (double)in->pw.values[c] * in->stats.values[channels + c];
            double centre = share * (in->db.values[c] + normal * in->dw.values[c]);
            sum dy = in->taps.count ? unpooled_dy(in, in->px.shape, first + c) : masked_dy(in, first + c);
            dx->values[first + c] = (float)(scale * (dy.value - centre));
        }
    }
}

static double frozen_scale(const rn_arrays *in, size_t c) {
    return in->w.values[c] / sqrt((double)in->var.values[c] + RN_BN_EPSILON);
}

static void put_frozen(const rn_array *out, size_t i, const rn_arrays *in, size_t c, double x) {
    double scale = frozen_scale(in, c), mean = in->mean.values[c], b = in->b.values[c];
    rn_put(out, i, scale * (x - mean) + b, fabs(scale) * (fabs(x) + fabs(mean)) + fabs(b));
}

void rn_reference_bn_frozen(const rn_host_node *host) {
    const rn_array *x = &host->in.x;
#pragma omp parallel for
    for (size_t i = 0; i < x->count; i++) put_frozen(&host->out.y, i, &host->in, i % x->shape.c, x->values[i]);
}

void rn_reference_fold(const rn_host_node *host) {
    const rn_array *x = &host->in.x;
    size_t length = x->count / x->shape.n;
#pragma omp parallel for
    for (int filter = 0; filter < x->shape.n; filter++) {
        double scale = frozen_scale(&host->in, filter);
        for (size_t i = filter * length; i < (filter + 1) * length; i++)
            rn_put(&host->out.w, i, scale * x->values[i], fabs(scale * x->values[i]));
        put_frozen(&host->out.b, filter, &host->in, filter, 0);
    }
}
