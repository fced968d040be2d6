/* The graph and the compiler on a network that is no ResNet: growth, validation, and groups of any kind. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/compile/compile.h"
#include "model/graph/node.h"
#include "tests/support/unit.h"

enum { CHANNELS = 16, BATCH = 2 };

static rs_error err;

static rn_id emit(rn_graph *graph, rn_shape shape, rn_node node) {
    node.out.y = rn_graph_add_tensor(graph, RN_SCRATCH, RN_F32, shape, "t%d", graph->n_tensors);
    rn_nodes_append(&graph->step, graph->tensors[node.out.y].name, node);
    return node.out.y;
}

static rn_id conv(rn_graph *graph, rn_id x) {
    rn_shape filter = {CHANNELS, 1, 1, CHANNELS};
    rn_id w = rn_graph_add_tensor(graph, RN_PARAMETER, RN_F32, filter, "w%d", graph->n_tensors);
    return emit(graph, graph->tensors[x].shape, (rn_node){RN_CONV, .in = {.x = x, .w = w}, .stride = 1});
}

static rn_id vector(rn_graph *graph, rn_storage storage) {
    return rn_graph_add_tensor(graph, storage, RN_F32, rn_vector(CHANNELS), "v%d", graph->n_tensors);
}

static rn_id norm(rn_graph *graph, rn_id x) {
    rn_node node = {RN_BN, .in = {.x = x, .w = vector(graph, RN_PARAMETER), .b = vector(graph, RN_PARAMETER)}};
    node.in.mean = node.out.mean = vector(graph, RN_BUFFER);
    node.in.var = node.out.var = vector(graph, RN_BUFFER);
    node.out.stats = rn_graph_add_tensor(graph, RN_SCRATCH, RN_F32, (rn_shape){1, 1, 2, CHANNELS}, "stats");
    return emit(graph, graph->tensors[x].shape, node);
}

/* So many linear layers with a batch norm each, and one more. */
static rn_graph *chain(int layers) {
    rn_graph *graph;
    assert_ok(rn_graph_create(&graph, "chain", RN_PRECISION_FP32, &err));
    assert_ok(rn_graph_reserve(graph, 8 * (layers + 1), &err));
    rn_id x = graph->images = rn_graph_add_tensor(graph, RN_KEPT, RN_F32, (rn_shape){BATCH, 1, 1, CHANNELS}, "input");
    for (int i = 0; i < layers; i++) x = norm(graph, conv(graph, x));
    graph->logits = conv(graph, x);
    graph->tensors[graph->logits].storage = RN_KEPT;
    return graph;
}

static void a_graph_grows_with_its_network(void **state) {
    (void)state;
    enum { LAYERS = 450 };
    rn_graph *graph = chain(LAYERS);
    assert_ok(rn_compile(graph, &(rn_compile_options){.train = true}, &err));
    assert_true(graph->step.count > 5 * LAYERS && graph->n_tensors > 13 * LAYERS);
    rn_graph_destroy(graph);
}

static void group_everything(rn_graph *graph) {
    rn_nodes_add_group(&graph->step, (rn_group){.count = graph->step.count});
}

static void no_two_tensors_of_a_group_share_memory(void **state) {
    (void)state;
    for (int grouped = 0; grouped <= 1; grouped++) {
        rn_graph *graph = chain(4);
        rn_target target = {.lower = group_everything};
        assert_ok(rn_compile(graph, &(rn_compile_options){.target = grouped ? &target : NULL}, &err));
        int shared = 0;
        for (int i = 0; i < graph->step.count; i++)
            for (int j = 0; j < i; j++)
                shared += rn_operands_overlap(graph, &graph->step.nodes[i].out, &graph->step.nodes[j].out);
        assert_int_equal(shared > 0, !grouped);
        rn_graph_destroy(graph);
    }
}

/* A side stream makes what only the second node of a group reads. */
static void a_group_waits_at_once_unless_it_runs_in_turn(void **state) {
    (void)state;
    for (int in_turn = 0; in_turn <= 1; in_turn++) {
        rn_graph *graph = chain(0);
        graph->step.nodes[0].stream = RN_STREAM_BRANCH;
        rn_id own = conv(graph, graph->images);
        emit(graph, graph->tensors[own].shape, (rn_node){RN_ADD, .in = {.x = own, .z = graph->logits}});
        rn_nodes_add_group(&graph->step, (rn_group){.first = 1, .count = 2, .in_turn = in_turn});
        assert_ok(rn_compile(graph, &(rn_compile_options){.no_fusion = true}, &err));
        assert_int_equal(graph->step.nodes[1].after[RN_STREAM_BRANCH], !in_turn);
        assert_int_equal(graph->step.nodes[2].after[RN_STREAM_BRANCH], in_turn);
        rn_graph_destroy(graph);
    }
}

/* A batch norm with the convolution that reads it, as one that normalises while it loads would need. */
static void group_norms_with_readers(rn_graph *graph) {
    for (int i = 0; i < graph->step.count; i++)
        if (graph->step.nodes[i].op == RN_BN) rn_nodes_add_group(&graph->step, (rn_group){.first = i, .count = 2});
}

static void groups_stay_whole_while_later_passes_insert_nodes(void **state) {
    (void)state;
    rn_graph *graph = chain(3);
    rn_target target = {.lower = group_norms_with_readers};
    rn_compile_options options = {&target, .train = true, .sharing = {2, .bucket_bytes = 1, .blocking_reduce = true}};
    assert_ok(rn_compile(graph, &options, &err));
    assert_int_equal(graph->step.nodes[0].op, RN_BROADCAST);
    assert_int_equal(graph->step.n_groups, 3);
    for (int i = 0; i < graph->step.n_groups; i++) {
        const rn_node *first = &graph->step.nodes[graph->step.groups[i].first];
        assert_true(first[0].op == RN_BN && first[1].op == RN_CONV && first[1].in.x == first[0].out.y);
    }
    rn_graph_destroy(graph);
}

static void lose_the_filter(rn_graph *graph) { graph->step.nodes[0].in.w = 0; }
static void add_labels(rn_graph *graph) { graph->step.nodes[0].in.labels = graph->images; }
static void lose_a_node(rn_graph *graph) { rn_nodes_remove(&graph->step, 0); }
static void pad(rn_graph *graph) { graph->step.nodes[0].pad = 1; }

static void group_two_streams(rn_graph *graph) {
    graph->step.nodes[1].stream = RN_STREAM_BRANCH;
    group_everything(graph);
}

static void a_pass_that_breaks_the_graph_is_named(void **state) {
    (void)state;
    static const struct {
        rn_target target;
        const char *words;
    } cases[] = {
        {{.lower = lose_the_filter}, "the graph of chain is wrong after lowering: t3 conv: it must have the input w"},
        {{.lower = add_labels}, "it cannot have the input labels"},
        {{.lower = lose_a_node}, "nothing has written t3"},
        {{.lower = pad}, "do not fit together"},
        {{.lower = group_two_streams}, "cannot be in one group with t3"},
    };
    for (size_t i = 0; i < RS_COUNT(cases); i++) {
        rn_graph *graph = chain(1);
        assert_refused(rn_compile(graph, &(rn_compile_options){.target = &cases[i].target}, &err), cases[i].words);
        rn_graph_destroy(graph);
    }
}

static void add_without_room(rn_graph *graph) {
    for (int i = graph->tensor_capacity; i > 0; i--) vector(graph, RN_KEPT);
}

static void split_a_group(rn_graph *graph) {
    group_everything(graph);
    rn_nodes_insert(&graph->step, 1, "intruder", graph->step.nodes[0]);
}

static void misuse_aborts_in_every_build(void **state) {
    (void)state;
    void (*const misuses[])(rn_graph *) = {add_without_room, split_a_group};
    rn_graph *graph = chain(1);
    for (size_t i = 0; i < RS_COUNT(misuses); i++) {
        pid_t child = fork();
        if (!child) {
            setrlimit(RLIMIT_CORE, &(struct rlimit){0});
            misuses[i](graph);
            _exit(0);
        }
        int how;
        assert_int_equal(waitpid(child, &how, 0), child);
        assert_true(WIFSIGNALED(how) && WTERMSIG(how) == SIGABRT);
    }
    rn_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_graph_grows_with_its_network),
        cmocka_unit_test(no_two_tensors_of_a_group_share_memory),
        cmocka_unit_test(a_group_waits_at_once_unless_it_runs_in_turn),
        cmocka_unit_test(groups_stay_whole_while_later_passes_insert_nodes),
        cmocka_unit_test(a_pass_that_breaks_the_graph_is_named),
        cmocka_unit_test(misuse_aborts_in_every_build),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
