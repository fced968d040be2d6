/* With every time in the cache, the tuner needs no GPU. On one without wgmma, only the libraries offer convolutions. */
#include "tests/support/unit.h"

#ifdef RN_HAVE_CUDA

#include <math.h>

#include "base/path.h"
#include "model/cuda/tune/cache.h"
#include "model/cuda/tune/tuner.h"
#include "tests/model/support/op_rows.h"

typedef struct {
    const char *family, *name;
    double time_us;
    bool unordered;
} measurement;

static const rn_gpu gpu = {.name = "A GPU", .capability = 80, .processors = 4};
static rs_error err;
static rs_path folder;

static rn_graph *convolution(unsigned flags) {
    return op_row_graph(&(op_row){RN_CONV, {1, 8, 8, 64}, WITH_ADDEND | flags, 64, 1, 1, 0}, RN_PRECISION_BF16);
}

static rn_task task_of(const rn_graph *graph) {
    return (rn_task){.graph = graph, .node = graph->step.nodes, .gpu = &gpu};
}

static void store(const measurement *all, size_t count) {
    rn_graph *graph = convolution(0);
    rn_task task = task_of(graph);
    char problem[RN_PROBLEM_BYTES];
    rn_problem_name(problem, &task);
    rn_cache cache = {0};
    assert_ok(rn_cache_open(&cache, &gpu, problem, &err));
    assert_ok(rn_cache_lock(&cache, &err));
    for (int family = 0; family < rn_family_count; family++) {
        if (!rn_families[family]->library_version) continue;
        rn_offers offers = {0};
        for (const measurement *one = all; one < all + count; one++) {
            if (strcmp(one->family, rn_families[family]->name) != 0) continue;
            rn_candidate *candidate = rn_offer(&offers, "%s", one->name);
            candidate->family = family;
            candidate->unordered = one->unordered;
            rn_cache_set_time(&cache, candidate, one->time_us);
        }
        rn_cache_set_offers(&cache, family, &offers, 0);
    }
    assert_ok(rn_cache_save(&cache, &err));
    rn_cache_close(&cache);
    rn_graph_destroy(graph);
}

/* `wanted` has a letter for each place. */
static void expect_shortlist(const char *wanted, unsigned flags, rn_plan_options options) {
    rn_graph *graph = convolution(flags);
    rn_task task = task_of(graph);
    rn_tuner tuner = {.options = &options};
    rn_shortlist list;
    assert_ok(rn_tuner_list(&list, &tuner, &task, &err));
    assert_false(tuner.measured);
    char names[RN_MAX_ENTRANTS + 1] = "";
    for (int i = 0; i < list.count; i++) names[i] = list.items[i].candidates[0].name[0];
    assert_string_equal(names, wanted);
    rn_graph_destroy(graph);
}

static void ranks_those_within_reach_and_keeps_a_near_tie_in_order(void **unused) {
    (void)unused;
    const measurement all[] = {{"cublas", "a", 130, false}, {"cublas", "b", 100.5, false},
                               {"cudnn", "c", 100, false},  {"cudnn", "d", INFINITY, false},
                               {"cudnn", "e", 120, false},  {"cudnn", "f", 110, true}};
    store(all, RS_COUNT(all));
    expect_shortlist("bcfe", 0, (rn_plan_options){0});
    expect_shortlist("bce", 0, (rn_plan_options){.deterministic = true});
}

static void a_full_list_loses_its_slowest(void **unused) {
    (void)unused;
    const measurement all[] = {{"cudnn", "a", 114, false}, {"cudnn", "b", 112, false}, {"cudnn", "c", 110, false},
                               {"cudnn", "d", 108, false}, {"cudnn", "e", 106, false}, {"cudnn", "f", 104, false},
                               {"cudnn", "g", 102, false}, {"cudnn", "h", 116, false}};
    store(all, RS_COUNT(all));
    expect_shortlist("gfedcb", 0, (rn_plan_options){0});
}

static void cudnn_never_gets_a_result_that_lies_over_its_residual(void **unused) {
    (void)unused;
    const measurement all[] = {{"cublas", "a", 110, false}, {"cudnn", "b", 100, false}};
    store(all, RS_COUNT(all));
    expect_shortlist("ba", 0, (rn_plan_options){0});
    expect_shortlist("a", IN_PLACE, (rn_plan_options){0});
}

static int make_folder(void **unused) {
    (void)unused;
    return rs_path_make_scratch(&folder, &err) || setenv("RN50_CACHE", folder.text, true);
}

static int remove_folder(void **unused) {
    (void)unused;
    return rs_path_remove(folder.text, &err);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, make_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(ranks_those_within_reach_and_keeps_a_near_tie_in_order),
                                       TEST(a_full_list_loses_its_slowest),
                                       TEST(cudnn_never_gets_a_result_that_lies_over_its_residual)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void) { return EXIT_SKIPPED; }

#endif
