/* The checks that ranks make on each other must fail when they should. Ranks are threads here, on a real control
 * channel, with an engine and a back end that are wrong on purpose. */
#include "tests/support/unit.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "ddp/replica.h"
#include "ddp/trial.h"

enum { RANKS = 3, SHARED_BYTES = 300000, WEIGHTS = 5 };

typedef struct rank rank;
typedef rs_status rank_work(rank *self, rs_error *err);

struct rank {
    rn_job job;
    rn_comm comm;
    rank_work *work;
    rs_status status;
    rs_error err;
    double wrong;
};

static rs_status start_nothing(rn_comm *comm, const rn_call *calls, int count, void *stream, rs_error *err) {
    (void)comm, (void)calls, (void)count, (void)stream, (void)err;
    return RS_OK;
}

static rs_status end_at_once(bool *ended, rn_comm *comm, rs_error *err) {
    *ended = true;
    return start_nothing(comm, NULL, 0, NULL, err);
}

static rs_status no_progress(rn_comm *comm, rs_error *err) { return start_nothing(comm, NULL, 0, NULL, err); }

static rs_status allocate(void **out, size_t bytes, rs_error *err) {
    *out = malloc(bytes);
    return *out ? RS_OK : rs_fail_memory(err);
}

static rs_status copy(rn_comm *comm, void *to, const void *from, size_t bytes, rs_error *err) {
    memcpy(to, from, bytes);
    return no_progress(comm, err);
}

static const rn_engine idle_engine = {.start = start_nothing,
                                      .test = end_at_once,
                                      .progress = no_progress,
                                      .allocate = allocate,
                                      .copy = copy,
                                      .release = free};

static void *run_rank(void *argument) {
    rank *self = argument;
    rn_place place = {.rank = self->job.rank, .size = RANKS, .one_node = true};
    snprintf(place.job, sizeof place.job, "test-%d", (int)getpid());
    json_t *settings = json_object();
    self->status = rn_control_open(&self->job.control, &place, settings, self->job.deadlines, &self->err);
    if (self->status == RS_OK) self->status = self->work(self, &self->err);
    rn_control_close(self->job.control);
    json_decref(settings);
    return NULL;
}

static void run_ranks(rank *ranks, rank_work *work) {
    pthread_t threads[RANKS];
    json_object_seed(1);
    for (int i = 0; i < RANKS; i++) {
        ranks[i] = (rank){.job = {.rank = i, .size = RANKS, .comm = &ranks[i].comm, .deadlines = {60, 60}},
                          .comm = {&idle_engine, .rank = i, .size = RANKS},
                          .work = work};
        assert_int_equal(pthread_create(&threads[i], NULL, run_rank, &ranks[i]), 0);
    }
    for (int i = 0; i < RANKS; i++) pthread_join(threads[i], NULL);
}

static void expect_wrong(rank_work *work, double wrong) {
    rank ranks[RANKS];
    run_ranks(ranks, work);
    for (int i = 0; i < RANKS; i++) {
        assert_that(ranks[i].status == RS_OK, "%s", ranks[i].err.message);
        assert_float_equal(ranks[i].wrong, wrong, 0);
    }
}

/* Adds up what is wrong with each kind of call, in each type, on blocks of ten elements. */
static rs_status try_everything(rank *self, rs_error *err) {
    for (int kind = 0; kind < RN_CALL_KINDS; kind++) {
        for (int dtype = RN_F32; dtype <= RN_U8; dtype++) {
            rn_trial trial = {{{kind, .count = kind == RN_CALL_BARRIER ? 0 : 10, .dtype = dtype, .root = 1}},
                              .n_calls = 1,
                              .samples = 1,
                              .repeats = 1};
            double us, wrong;
            RS_TRY(rn_trial_run(&us, &wrong, &self->job, &trial, err));
            self->wrong += wrong;
        }
    }
    return RS_OK;
}

static void an_engine_that_does_nothing_gets_every_element_wrong(void **state) {
    (void)state;
    expect_wrong(try_everything, 5 * (6 * 10 + 3 * 10 * RANKS + 1));
}

static rs_status share_much(rank *self, rs_error *err) {
    static _Thread_local unsigned char bytes[SHARED_BYTES];
    for (int i = 0; self->job.rank == 0 && i < SHARED_BYTES; i++) bytes[i] = i % 251;
    RS_TRY(rn_control_share(self->job.control, bytes, sizeof bytes, 60, err));
    for (int i = 0; i < SHARED_BYTES; i++) self->wrong += bytes[i] != i % 251;
    return rn_job_barrier(&self->job, err);
}

static void shared_bytes_may_span_many_messages(void **state) {
    (void)state;
    expect_wrong(share_much, 0);
}

static _Thread_local float weights[WEIGHTS];

static rs_status read_weights(void *host, rn_plan *plan, size_t offset, size_t bytes, rs_error *err) {
    (void)plan, (void)offset;
    return copy(NULL, host, weights, bytes, err);
}

static rs_status verify_twice(rank *self, rs_error *err) {
    rn_graph *graph;
    RS_TRY(rn_graph_create(&graph, "test", RN_PRECISION_FP32, err));
    RS_TRY(rn_graph_reserve(graph, 1, err));
    rn_graph_add_tensor(graph, RN_PARAMETER, RN_F32, rn_vector(WEIGHTS), "fc.bias");
    rn_plan plan = {.backend = &(rn_backend){.read = read_weights}, .graph = graph};
    self->wrong = rn_replica_verify(&plan, &self->job, err) != RS_OK;
    if (self->job.rank == 2) weights[WEIGHTS - 1] = -0.0f;
    rs_status status = rn_replica_verify(&plan, &self->job, err);
    rn_graph_destroy(graph);
    return status;
}

static void one_differing_bit_is_found(void **state) {
    (void)state;
    rank ranks[RANKS];
    run_ranks(ranks, verify_twice);
    for (int i = 0; i < RANKS; i++) {
        rs_error err = ranks[i].err;
        assert_false(ranks[i].wrong);
        assert_refused(ranks[i].status, "rank 2's fc.bias differs");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_engine_that_does_nothing_gets_every_element_wrong),
        cmocka_unit_test(shared_bytes_may_span_many_messages),
        cmocka_unit_test(one_differing_bit_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
