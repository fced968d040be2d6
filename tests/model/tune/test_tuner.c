/* The tuner on a GPU that only pretends: what it finds, what it measures again, and what it leaves alone. */
#include "base/path.h"
#include "base/text.h"
#include "model/cuda/problem.h"
#include "model/cuda/sm90/lower.h"
#include "tests/model/support/op_rows.h"
#include "tests/model/support/pretend_gpu.h"
#include "tests/support/unit.h"

#define SIZE .height = 224, .width = 224, .precision = RN_PRECISION_BF16, .target = &rn_sm90_target

static const rn_model_config inference = {.batch = 4, SIZE};
static const rn_model_config training = {&rn_nets[0], .train = true, .batch = 2, SIZE};

static rs_error err;
static rs_path folder;
static pretend_gpu gpu;

static void empty_the_cache(void) { assert_ok(rs_path_remove(folder.text, &err)); }

static void assert_nothing_measured(void) { assert_int_equal(gpu.timed_alone + gpu.timed_steps, 0); }

static uint64_t hash_choices(rn_op op) {
    uint64_t hash = 0;
    for (int i = 0; i < gpu.graph->step.count; i++) {
        if (gpu.graph->step.nodes[i].op != op) continue;
        const int facts[] = {gpu.choices[i].family, gpu.choices[i].fused, gpu.choices[i].settings[0]};
        hash = rs_hash_bytes(hash, facts, sizeof facts);
    }
    return hash;
}

static void tunings_from_empty_caches_agree_and_beat_the_times_alone(void **state) {
    (void)state;
    pretend_open(&gpu, inference);
    double fastest = INFINITY, slowest = 0;
    for (int tuning = 0; tuning < 5; tuning++) {
        empty_the_cache();
        pretend_tune(&gpu);
        fastest = fmin(fastest, pretend_step_us(&gpu));
        slowest = fmax(slowest, pretend_step_us(&gpu));
    }
    assert_that(slowest < 1.005 * fastest, "from %g to %g us", fastest, slowest);
    /* An undisturbed first round, and then no second. */
    empty_the_cache();
    gpu.disturbed_after = 1;
    gpu.later = RN_SHARED;
    pretend_tune(&gpu);
    assert_that(pretend_step_us(&gpu) > 1.02 * slowest, "%g us", pretend_step_us(&gpu));
}

/* The last tuning's choices become the GPU's presets. The caller frees the text. */
static char *record_presets(void) {
    json_t *presets = json_object();
    for (int i = 0; i < gpu.graph->step.count; i += rn_site_group_of(&gpu.site, i).count) {
        int count = rn_site_group_of(&gpu.site, i).count;
        rn_task task = rn_task_for(&gpu.site, i, count > 1);
        json_t *names = json_array();
        for (int k = i; k < i + count; k++) json_array_append_new(names, json_string(gpu.choices[k].name));
        json_object_set_new(presets, rn_problem_of(&task).text, names);
    }
    char *text = json_dumps(presets, 0);
    json_decref(presets);
    gpu.card.presets = text;
    return text;
}

/* Makes the convolutions of that layer take our last kernel, by themselves. */
static void choose_badly(const char *layer) {
    for (int i = 0; i < gpu.graph->step.count; i++)
        if (rs_after(gpu.graph->step.nodes[i].layer, layer) && gpu.graph->step.nodes[i].op == RN_CONV)
            snprintf(gpu.choices[i].name, sizeof gpu.choices[i].name, "own %d", PRETEND_OWN - 1);
}

static void presets_stay_unless_a_search_clearly_beats_them(void **state) {
    (void)state;
    pretend_open(&gpu, inference);
    pretend_tune(&gpu);
    double best_us = pretend_step_us(&gpu), first_us = 0;
    choose_badly("layer4.0");
    char *nearly_best = record_presets();
    for (int tuning = 0; tuning < 3; tuning++) { /* from a cache that had no presets, an empty one and a warm one */
        if (tuning == 1) empty_the_cache();
        pretend_tune(&gpu);
        if (!tuning) first_us = pretend_step_us(&gpu);
        assert_that(pretend_step_us(&gpu) == first_us && first_us > 1.001 * best_us, "%g us", pretend_step_us(&gpu));
    }
    assert_nothing_measured();

    choose_badly("layer");
    char *poor = record_presets();
    empty_the_cache();
    gpu.disturbance = RN_SHARED; /* so nothing can challenge them */
    pretend_tune(&gpu);
    assert_that(pretend_step_us(&gpu) > 1.03 * best_us, "%g us", pretend_step_us(&gpu));
    gpu.disturbance = RN_UNDISTURBED;
    for (int tuning = 0; tuning < 2; tuning++) {
        pretend_tune(&gpu);
        assert_that(pretend_step_us(&gpu) < 1.01 * best_us, "%g us", pretend_step_us(&gpu));
    }
    free(nearly_best);
    free(poor);
}

static void a_warm_cache_gives_the_same_choices_without_the_gpu(void **state) {
    (void)state;
    pretend_open(&gpu, training);
    pretend_tune(&gpu);
    double first_us = pretend_step_us(&gpu);
    pretend_build.name_of_own = "renamed";
    pretend_tune(&gpu);
    assert_nothing_measured();
    assert_int_equal(gpu.looks, 0);
    assert_true(pretend_step_us(&gpu) == first_us);
}

static void ranks_share_the_tuning_of_a_single_gpu(void **state) {
    (void)state;
    pretend_open(&gpu, training);
    pretend_tune(&gpu);
    uint64_t alone = hash_choices(RN_CONV) ^ hash_choices(RN_CONV_WGRAD);
    pretend_close(&gpu);
    rn_model_config shared = training;
    shared.sharing = (rn_sharing){2, .bucket_bytes = 1, .blocking_reduce = true};
    pretend_open(&gpu, shared);
    pretend_tune(&gpu);
    assert_nothing_measured();
    assert_int_equal(hash_choices(RN_CONV) ^ hash_choices(RN_CONV_WGRAD), alone);
}

static void changed_code_is_measured_again_and_nothing_else(void **state) {
    (void)state;
    pretend_open(&gpu, training);
    pretend_tune(&gpu);
    int all = gpu.timed_alone;
    uint64_t others = hash_choices(RN_CONV) ^ hash_choices(RN_CONV_WGRAD), own = hash_choices(RN_CONV_DGRAD);
    pretend_build.code_of_last_own = 1;
    pretend_tune(&gpu);
    assert_in_range(gpu.timed_alone, 1, all / (3 * PRETEND_OWN));
    assert_int_equal(hash_choices(RN_CONV) ^ hash_choices(RN_CONV_WGRAD), others);
    /* The build before still finds its own measurements. */
    pretend_build.code_of_last_own = 0;
    pretend_tune(&gpu);
    assert_nothing_measured();
    assert_int_equal(hash_choices(RN_CONV_DGRAD), own);
    pretend_build.library_version = 1;
    pretend_tune(&gpu);
    assert_in_range(gpu.timed_alone, 1, all / 2);
}

static void times_taken_while_disturbed_last_only_as_long_as_that(void **state) {
    (void)state;
    pretend_open(&gpu, inference);
    pretend_tune(&gpu);
    double quiet_us = pretend_step_us(&gpu);
    int all = gpu.timed_alone;
    for (rn_disturbance disturbance = RN_THROTTLED; disturbance <= RN_SHARED; disturbance++) {
        empty_the_cache();
        gpu.disturbance = disturbance;
        pretend_tune(&gpu);
        assert_int_equal(gpu.timed_steps > 0, disturbance == RN_THROTTLED);
        double disturbed_us = pretend_step_us(&gpu);
        assert_true(disturbed_us > 1.01 * quiet_us);
        pretend_tune(&gpu);
        assert_nothing_measured();
        assert_true(pretend_step_us(&gpu) == disturbed_us);
        gpu.disturbance = RN_UNDISTURBED;
        pretend_tune(&gpu);
        assert_int_equal(gpu.timed_alone, all);
        assert_true(pretend_step_us(&gpu) < 1.005 * quiet_us);
        pretend_tune(&gpu);
        assert_int_equal(gpu.looks, 0);
    }
}

static void a_gpu_that_is_disturbed_only_under_load_is_not_tuned_in_every_process(void **state) {
    (void)state;
    pretend_open(&gpu, inference);
    for (rn_disturbance disturbance = RN_THROTTLED; disturbance <= RN_SHARED; disturbance++) {
        empty_the_cache();
        gpu.disturbed_after = 1;
        gpu.later = disturbance;
        int measuring = 0;
        for (int process = 0; process < 6; process++) {
            pretend_tune(&gpu);
            measuring += gpu.timed_alone + gpu.timed_steps > 0;
        }
        assert_int_equal(measuring, 3);
    }
}

/* Another kernel may sum in another order. */
static void deterministic_choices_never_change(void **state) {
    (void)state;
    static const struct {
        rn_disturbance first, later;
        int after;
    } spells[] = {{0}, {.first = RN_THROTTLED}, {.first = RN_SHARED}, {.later = RN_SHARED, .after = 1}};
    pretend_open(&gpu, inference);
    for (size_t i = 0; i < RS_COUNT(spells); i++) {
        empty_the_cache();
        gpu.options.deterministic = true;
        gpu.disturbance = spells[i].first;
        gpu.later = spells[i].later;
        gpu.disturbed_after = spells[i].after;
        pretend_tune(&gpu);
        uint64_t first = hash_choices(RN_CONV);
        gpu.disturbance = gpu.later = RN_UNDISTURBED;
        gpu.options.deterministic = false;
        pretend_tune(&gpu);
        gpu.options.deterministic = true;
        pretend_tune(&gpu);
        assert_int_equal(hash_choices(RN_CONV), first);
        assert_nothing_measured();
    }
}

static void options_narrow_the_candidates(void **state) {
    (void)state;
    rn_model_config plain = inference;
    plain.target = NULL;
    pretend_open(&gpu, plain);
    const rn_candidate *classifier = &gpu.choices[gpu.graph->step.count - 1];
    pretend_tune(&gpu);
    assert_string_equal(classifier->name, "library 0");
    gpu.options.library_only = true;
    pretend_tune(&gpu);
    assert_int_equal(gpu.timed_alone, 0);
    gpu.options.deterministic = true;
    pretend_tune(&gpu);
    for (int i = 0; i < gpu.graph->step.count; i++)
        assert_string_equal(gpu.choices[i].name, gpu.graph->step.nodes[i].op == RN_CONV ? "library 1" : "own 0");
}

static int count_at_once(rn_op op) {
    int count = 0;
    for (int i = 0; i < gpu.graph->step.count; i++)
        count += gpu.graph->step.nodes[i].op == op && rn_candidate_runs_at_once(&gpu.choices[i]);
    return count;
}

/* Such kernels differ with how ranks overlap their all-reduces, and so would the bits. */
static void deterministic_data_gradients_keep_their_batch_norms_apart(void **state) {
    (void)state;
    pretend_open(&gpu, training);
    pretend_tune(&gpu);
    assert_true(count_at_once(RN_CONV) > 0 && count_at_once(RN_CONV_DGRAD) > 0);
    gpu.options.deterministic = true;
    pretend_tune(&gpu);
    assert_true(count_at_once(RN_CONV) > 0 && count_at_once(RN_CONV_DGRAD) == 0);
}

static void report(void *context, double done) {
    double *last = context;
    assert_true(done >= *last && done <= 1);
    *last = done;
}

static void progress_runs_to_the_end_and_only_while_measuring(void **state) {
    (void)state;
    pretend_open(&gpu, inference);
    for (int warm = 0; warm <= 1; warm++) {
        double last = 0;
        gpu.options = (rn_tuning_options){.progress = report, .progress_context = &last};
        pretend_tune(&gpu);
        assert_true(last == !warm);
    }
}

static void group_everything(rn_graph *graph) {
    for (int i = 0; i < graph->step.count; i++) graph->step.nodes[i].stream = RN_STREAM_MAIN;
    rn_nodes_add_group(&graph->step, (rn_group){.count = graph->step.count});
}

static void a_whole_network_can_be_one_kernel(void **state) {
    (void)state;
    rn_model_config config = inference;
    config.target = &(rn_target){group_everything, .reads_plain_images = true};
    pretend_open(&gpu, config);
    pretend_tune(&gpu);
    for (int i = 0; i < gpu.graph->step.count; i++) assert_true(gpu.choices[i].fused);
    assert_true(pretend_step_us(&gpu) < 20);
}

static void a_problem_that_works_in_place_is_another(void **state) {
    (void)state;
    pretend_open(&gpu, inference);
    for (int in_place = 0; in_place <= 1; in_place++) {
        op_row row = {RN_CONV, {1, 8, 8, 64}, WITH_ADDEND | (in_place ? IN_PLACE : 0), 64, 1, 1, 0};
        rn_graph *graph = op_row_graph(&row, RN_PRECISION_BF16);
        rn_task task = rn_task_for(&(rn_site){.graph = graph}, 0, false);
        assert_string_equal(rn_problem_of(&task).text, in_place ? "conv_bf16_1x8x8x64_64x1x1x64_s1p0_b-10_inplace"
                                                                : "conv_bf16_1x8x8x64_64x1x1x64_s1p0_b-10");
        rn_graph_destroy(graph);
    }
}

static int make_folder(void **state) {
    (void)state;
    return rs_path_make_scratch(&folder, &err) || setenv("RN50_CACHE", folder.text, true);
}

static int clean_up(void **state) {
    (void)state;
    pretend_close(&gpu);
    return rs_path_remove(folder.text, &err);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, make_folder, clean_up)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(tunings_from_empty_caches_agree_and_beat_the_times_alone),
        TEST(presets_stay_unless_a_search_clearly_beats_them),
        TEST(a_warm_cache_gives_the_same_choices_without_the_gpu),
        TEST(ranks_share_the_tuning_of_a_single_gpu),
        TEST(changed_code_is_measured_again_and_nothing_else),
        TEST(times_taken_while_disturbed_last_only_as_long_as_that),
        TEST(a_gpu_that_is_disturbed_only_under_load_is_not_tuned_in_every_process),
        TEST(deterministic_choices_never_change),
        TEST(options_narrow_the_candidates),
        TEST(deterministic_data_gradients_keep_their_batch_norms_apart),
        TEST(progress_runs_to_the_end_and_only_while_measuring),
        TEST(a_whole_network_can_be_one_kernel),
        TEST(a_problem_that_works_in_place_is_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
