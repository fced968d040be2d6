/* The reference itself: values worked out by hand, and each gradient against finite differences of its forward op. */
#include <math.h>

#include "model/check/probe.h"
#include "model/reference/reference.h"
#include "tests/model/support/op_rows.h"
#include "tests/support/unit.h"

/* A row's node, with room for its operands. */
typedef struct {
    rn_graph *graph;
    rn_probe probe;
    const rn_arrays *in, *out;
} op;

static void open_op(op *o, op_row row) {
    rs_error err;
    *o = (op){.graph = op_row_graph(&row, RN_PRECISION_FP32), .in = &o->probe.host.in, .out = &o->probe.host.out};
    assert_ok(rn_probe_aim(&o->probe, o->graph, &o->graph->step.nodes[0], &err));
    rs_random random = {row.op};
    for (const rn_array *array = o->in->all; array < o->in->all + RN_ROLE_COUNT; array++) {
        for (size_t i = 0; i < array->count; i++) {
            if (array->dtype == RN_F32) array->values[i] = (float)rs_random_normal(&random);
            if (array->dtype == RN_I32) array->labels[i] = (int)rs_random_below(&random, row.x.c);
        }
    }
}

static void close_op(op *o) {
    rn_probe_free(&o->probe);
    rn_graph_destroy(o->graph);
}

static void run(const op *o) { rn_reference_run(&o->probe.host); }

static void copy(const rn_array *to, const rn_array *from) {
    if (to->count && from->count) memcpy(to->data, from->data, to->count * rn_dtype_bytes(to->dtype));
}

static double weighted_output(const op *forward, const float *dy) {
    run(forward);
    double sum = 0;
    for (size_t i = 0; i < forward->out->y.count; i++) sum += (double)dy[i] * forward->out->y.values[i];
    return sum;
}

/* Each element of `gradient` must be the slope of dy . y along that element of `input`. */
static void expect_slopes(const op *forward, const float *dy, const rn_array *input, const rn_array *gradient) {
    const float step = 0x1p-10f;
    assert_true(input->count > 0 && input->count == gradient->count);
    for (size_t i = 0; i < input->count; i++) {
        float value = input->values[i];
        input->values[i] = value + step;
        double above = weighted_output(forward, dy);
        input->values[i] = value - step;
        double slope = (above - weighted_output(forward, dy)) / (2 * step);
        input->values[i] = value;
        /* Outputs are rounded to float32, which this step magnifies to about 1e-3. */
        assert_that(fabs(slope - gradient->values[i]) < 5e-3 * (1 + fabs(slope)), "%s: gradient %zu is %g, not %g",
                    rn_op_name(forward->probe.host.node->op), i, gradient->values[i], slope);
    }
}

static void gradients_are_slopes(void **state) {
    (void)state;
    static const struct {
        rn_op gradient;
        op_row row;
    } cases[] = {
        {RN_CONV_DGRAD, {RN_CONV, {2, 4, 3, 2}, 0, 3, 3, 1, 1}},
        {RN_CONV_DGRAD, {RN_CONV, {2, 5, 4, 2}, 0, 3, 3, 2, 1}},
        {RN_CONV_DGRAD, {RN_CONV, {1, 4, 3, 3}, 0, 2, 1, 2, 0}},
        {RN_CONV_WGRAD, {RN_CONV, {2, 5, 4, 2}, 0, 3, 3, 2, 1}},
        {RN_CONV_WGRAD, {RN_CONV, {2, 5, 6, 2}, 0, 2, 4, 1, 0}},
        {RN_BIAS_GRAD, {RN_CONV, {3, 1, 2, 4}, WITH_BIAS, 4, 1, 1, 0}},
        {RN_BN_GRAD, {RN_BN, .x = {2, 3, 1, 3}}},
        {RN_BN_GRAD, {RN_BN, .x = {2, 1, 3, 8}, WITH_RELU | WITH_MASK | WITH_ADDEND}},
        {RN_BN_GRAD, {RN_BN, .x = {2, 3, 4, 8}, WITH_RELU | WITH_MASK | WITH_POOL}},
        {RN_RELU_GRAD, {RN_RELU, .x = {1, 3, 2, 4}}},
        {RN_MAX_POOL_GRAD, {RN_MAX_POOL, .x = {2, 5, 4, 2}, WITH_MASK}},
        {RN_AVG_POOL_GRAD, {RN_AVG_POOL, .x = {2, 3, 2, 3}}},
        {RN_SPACE_TO_DEPTH_GRAD, {RN_SPACE_TO_DEPTH, .x = {2, 7, 7, 3}, .pad = 1}},
    };
    for (size_t i = 0; i < RS_COUNT(cases); i++) {
        op forward, backward;
        op_row row = cases[i].row;
        open_op(&forward, row);
        row.op = cases[i].gradient;
        open_op(&backward, row);
        run(&forward);
        for (int role = 0; role < RN_ROLE_COUNT; role++) {
            copy(&backward.in->all[role], &forward.in->all[role]);
            copy(&backward.in->all[role], &forward.out->all[role]);
        }
        run(&backward);
        const rn_array *inputs[] = {&forward.in->x, &forward.in->w, &forward.in->b, &forward.in->z};
        const rn_array *gradients[] = {&backward.out->dx, &backward.out->dw, &backward.out->db, &backward.out->dz};
        for (size_t k = 0; k < RS_COUNT(inputs); k++)
            if (gradients[k]->count) expect_slopes(&forward, backward.in->dy.values, inputs[k], gradients[k]);
        close_op(&forward);
        close_op(&backward);
    }
}

static void the_loss_gives_its_own_scaled_slopes(void **state) {
    (void)state;
    op loss;
    open_op(&loss, (op_row){RN_LOSS, .x = {3, 1, 1, 5}});
    float dx[15], scale = loss.graph->step.nodes[0].scale = 4;
    run(&loss);
    memcpy(dx, loss.out->dx.values, sizeof dx);
    expect_slopes(&loss, &scale, &loss.in->x, &(rn_array){.values = dx, .count = RS_COUNT(dx)});
    close_op(&loss);
}

#define FLOATS(...) (const float[]){__VA_ARGS__}, RS_COUNT(((float[]){__VA_ARGS__}))

static void give(const rn_array *array, const float *values, size_t count) {
    assert_int_equal(array->count, count);
    memcpy(array->values, values, count * sizeof *values);
}

static void expect(const rn_array *array, const float *values, size_t count) {
    assert_int_equal(array->count, count);
    for (size_t i = 0; i < count; i++)
        assert_that(fabsf(array->values[i] - values[i]) < 1e-5f, "%zu: %g, not %g", i, array->values[i], values[i]);
}

static void a_convolution_is_a_padded_cross_correlation(void **state) {
    (void)state;
    op o;
    open_op(&o, (op_row){RN_CONV, {1, 2, 3, 1}, WITH_BIAS | WITH_ADDEND | WITH_RELU, 1, 3, 2, 1});
    give(&o.in->x, FLOATS(1, 2, 3, 4, 5, 6));
    give(&o.in->w, FLOATS(9, 9, 9, 1, 10, 100, -50, 0, 0));
    give(&o.in->b, FLOATS(0.5f));
    give(&o.in->z, FLOATS(3, 7));
    run(&o);
    expect(&o.out->y, FLOATS(10 + 200 + 0.5f + 3, 0));
    close_op(&o);
}

static void batch_norm_keeps_an_unbiased_running_variance(void **state) {
    (void)state;
    op o;
    open_op(&o, (op_row){RN_BN, .x = {2, 1, 1, 1}});
    give(&o.in->x, FLOATS(1, 5));
    give(&o.in->w, FLOATS(2));
    give(&o.in->b, FLOATS(1));
    give(&o.in->mean, FLOATS(10));
    give(&o.in->var, FLOATS(1));
    run(&o);
    expect(&o.out->y, FLOATS(-1, 3));
    expect(&o.out->stats, FLOATS(3, 0.5f));
    expect(&o.out->mean, FLOATS(9.3f));
    expect(&o.out->var, FLOATS(1.7f));
    close_op(&o);
}

static void batch_norm_adds_a_projection_by_its_own_statistics(void **state) {
    (void)state;
    op o;
    open_op(&o, (op_row){RN_BN, .x = {2, 1, 1, 1}, WITH_PROJECTION});
    give(&o.in->x, FLOATS(1, 5));
    give(&o.in->w, FLOATS(2));
    give(&o.in->b, FLOATS(1));
    give(&o.in->px, FLOATS(7, 15));
    give(&o.in->stats, FLOATS(3, 0.25f));
    give(&o.in->pw, FLOATS(10));
    give(&o.in->pb, FLOATS(0.5f));
    run(&o);
    expect(&o.out->y, FLOATS(-1 + 10.5f, 3 + 30.5f));
    close_op(&o);
}

static void a_pooled_batch_norm_is_the_two_in_turn(void **state) {
    (void)state;
    rn_shape x = {2, 5, 4, 3};
    op merged, norm, pool;
    open_op(&merged, (op_row){RN_BN, .x = x, WITH_RELU | WITH_POOL});
    open_op(&norm, (op_row){RN_BN, .x = x, WITH_RELU});
    open_op(&pool, (op_row){RN_MAX_POOL, .x = x});
    give(&merged.in->w, FLOATS(2, -1, 0));
    give(&merged.in->b, FLOATS(-1, 0, 1));
    for (int role = 0; role < RN_ROLE_COUNT; role++) copy(&norm.in->all[role], &merged.in->all[role]);
    run(&merged);
    run(&norm);
    copy(&pool.in->x, &norm.out->y);
    run(&pool);
    expect(&merged.out->y, pool.out->y.values, pool.out->y.count);
    close_op(&merged);
    close_op(&norm);
    close_op(&pool);
}

static void max_pool_names_the_first_maximum(void **state) {
    (void)state;
    op o;
    open_op(&o, (op_row){RN_MAX_POOL, .x = {1, 2, 3, 1}, WITH_MASK});
    give(&o.in->x, FLOATS(-3, -2, -4, -2, -2, -1));
    run(&o);
    expect(&o.out->y, FLOATS(-2, -1));
    assert_memory_equal(o.out->mask.bytes, ((uint8_t[]){5, 7}), 2);
    close_op(&o);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_are_slopes),
        cmocka_unit_test(the_loss_gives_its_own_scaled_slopes),
        cmocka_unit_test(a_convolution_is_a_padded_cross_correlation),
        cmocka_unit_test(batch_norm_keeps_an_unbiased_running_variance),
        cmocka_unit_test(batch_norm_adds_a_projection_by_its_own_statistics),
        cmocka_unit_test(a_pooled_batch_norm_is_the_two_in_turn),
        cmocka_unit_test(max_pool_names_the_first_maximum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
