/* What the CPU back end does around its kernels: collectives, traces, repeatability and refusals. */
#include "model/check/outcome.h"
#include "model/check/start.h"
#include "model/model.h"
#include "tests/support/unit.h"

enum { MAX_CALLS = 64, SEED = 3 };

/* A second rank with the very same gradients. A sum takes effect only in `finish`, and until then the buffer holds
 * NaNs, so a node that runs too early shows. */
typedef struct {
    struct {
        rn_buffer buffers[2];
        float *saved[2], factor;
    } calls[MAX_CALLS];
    int started, finished, most_at_once, polls, polls_before_loss;
} mirror;

static void start_call(mirror *m, const rn_buffer *buffers, int count, float factor) {
    for (int i = 0; i < count; i++) {
        float *saved = m->calls[m->started].saved[i] = malloc(buffers[i].count * sizeof *saved);
        assert_that(saved, "out of memory");
        rn_to_float(saved, buffers[i].data, buffers[i].dtype, buffers[i].count);
        memset(buffers[i].data, 0xff, buffers[i].count * rn_dtype_bytes(buffers[i].dtype));
        m->calls[m->started].buffers[i] = buffers[i];
    }
    m->calls[m->started++].factor = factor;
    if (m->started - m->finished > m->most_at_once) m->most_at_once = m->started - m->finished;
}

static rs_status all_reduce(void *context, const rn_buffer *buffers, int count, void *stream, rs_error *err) {
    (void)stream, (void)err;
    start_call(context, buffers, count, 2);
    return RS_OK;
}

static rs_status broadcast(void *context, rn_buffer buffer, void *stream, rs_error *err) {
    (void)stream, (void)err;
    start_call(context, &buffer, 1, 1);
    return RS_OK;
}

static rs_status finish(void *context, rs_error *err) {
    (void)err;
    mirror *m = context;
    assert_true(m->finished < m->started);
    for (int i = 0; i < 2 && m->calls[m->finished].saved[i]; i++) {
        rn_buffer buffer = m->calls[m->finished].buffers[i];
        float *saved = m->calls[m->finished].saved[i];
        for (size_t j = 0; j < buffer.count; j++) saved[j] *= m->calls[m->finished].factor;
        rn_from_float(buffer.data, buffer.dtype, saved, buffer.count);
        free(saved);
    }
    m->finished++;
    return RS_OK;
}

static rs_status poll(void *context, double waited_s, rs_error *err) {
    (void)waited_s;
    mirror *m = context;
    return ++m->polls == m->polls_before_loss ? rs_fail(err, RS_IO, "rank 1 is lost") : RS_OK;
}

typedef struct {
    rn_graph *graph;
    rn_plan *plan;
    mirror mirror;
    rn_peers peers;
} rank;

static void open_rank(rank *r, rn_sharing sharing, const rn_state *start) {
    rs_error err;
    rn_model_config config = {.train = true, .batch = 2, .height = 33, .width = 32, .lr = 0.1f, .sharing = sharing};
    *r =
        (rank){.peers = {&r->mirror, .all_reduce = all_reduce, .broadcast = broadcast, .finish = finish, .poll = poll}};
    assert_ok(rn_model_compile(&r->graph, &config, &err));
    assert_ok(rn_cpu_backend.prepare(&r->plan, r->graph, &(rn_plan_options){.peers = &r->peers}, &err));
    assert_ok(rn_check_start_write(r->plan, start, SEED, &err));
}

static void close_rank(rank *r) {
    rn_plan_destroy(r->plan);
    rn_graph_destroy(r->graph);
}

/* Returns the most collectives that were under way at once. */
static int train(rn_outcome *outcome, rn_sharing sharing, const rn_state *start) {
    rs_error err;
    rank r;
    open_rank(&r, sharing, start);
    assert_ok(rn_cpu_backend.step(r.plan, &err));
    assert_ok(rn_outcome_read(outcome, r.plan, start, &err));
    assert_int_equal(r.mirror.finished, r.mirror.started);
    assert_int_equal(r.mirror.polls, r.graph->step.count);
    close_rank(&r);
    return r.mirror.most_at_once;
}

static void expect_same_changes(const rn_outcome *got, const rn_outcome *want, double tolerance) {
    for (int i = 0; i < want->count; i++) {
        double error = rn_outcome_error(&got->entries[i], &want->entries[i]);
        assert_that(error <= tolerance || strstr(want->entries[i].name, "gradient"), "%s: %g", want->entries[i].name,
                    error);
    }
}

/* Doubling and halving are exact, so this also shows that a step gives the same bits each time. */
static void two_like_ranks_train_as_one_does(void **state) {
    rn_outcome alone = {0}, shared = {0};
    assert_int_equal(train(&alone, (rn_sharing){0}, *state), 0);
    assert_int_equal(train(&shared, (rn_sharing){.world = 2}, *state), 7);
    expect_same_changes(&shared, &alone, 0);
    rn_sharing blocking = {.world = 2, .bf16_gradients = true, .blocking_reduce = true, .blocking_broadcast = true};
    assert_int_equal(train(&shared, blocking, *state), 1);
    expect_same_changes(&shared, &alone, 0x1p-8);
    rn_outcome_free(&alone);
    rn_outcome_free(&shared);
}

static void a_lost_rank_ends_the_step(void **state) {
    rs_error err;
    rank r;
    open_rank(&r, (rn_sharing){.world = 2, .local_buffers = true}, *state);
    r.mirror.polls_before_loss = 3;
    assert_refused(rn_cpu_backend.step(r.plan, &err), "rank 1 is lost");
    assert_int_equal(r.mirror.polls, 3);
    close_rank(&r);
}

static void a_trace_keeps_every_wait(void **state) {
    rs_error err;
    rank r;
    open_rank(&r, (rn_sharing){.world = 2}, *state);
    rn_span spans[2 * r.graph->step.count];
    assert_ok(rn_cpu_backend.trace(spans, r.plan, 2, &err));
    const rn_span *second = spans + r.graph->step.count;
    for (int i = 0; i < r.graph->step.count; i++) {
        const int *after = r.graph->step.nodes[i].after;
        assert_true(second[i].end_us > 0 && second[i].end_us >= second[i].start_us);
        for (int stream = 0; stream < RN_STREAM_COUNT; stream++)
            assert_true(!after[stream] || second[after[stream] - 1].end_us <= second[i].start_us);
    }
    close_rank(&r);
}

static void refuses_what_it_cannot_run(void **state) {
    (void)state;
    rs_error err;
    rn_plan *plan;
    rn_graph *graph;
    assert_ok(rn_graph_create(&graph, "test", RN_PRECISION_BF16, &err));
    assert_ok(rn_graph_reserve(graph, 1, &err));
    assert_refused(rn_cpu_backend.prepare(&plan, graph, &(rn_plan_options){0}, &err), "only fp32, not bf16");
    graph->precision = RN_PRECISION_FP32;
    graph->arena_bytes = (size_t)1 << 50;
    assert_refused(rn_cpu_backend.prepare(&plan, graph, &(rn_plan_options){0}, &err), "smaller batch");
    rn_nodes_append(&graph->step, "buffers", (rn_node){.op = RN_BROADCAST});
    assert_refused(rn_cpu_backend.prepare(&plan, graph, &(rn_plan_options){0}, &err), "no other ranks");
    rn_graph_destroy(graph);
}

static int create_state(void **state) {
    rs_error err;
    return rn_check_start_create((rn_state **)state, rn_resnet50, RN_IMAGENET_CLASSES, SEED, &err);
}

static int destroy_state(void **state) {
    rn_state_destroy(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_like_ranks_train_as_one_does),
        cmocka_unit_test(a_lost_rank_ends_the_step),
        cmocka_unit_test(a_trace_keeps_every_wait),
        cmocka_unit_test(refuses_what_it_cannot_run),
    };
    return cmocka_run_group_tests(tests, create_state, destroy_state);
}
