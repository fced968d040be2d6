/* Our real kernels' fingerprints, which a dry run gives without a GPU. */
#include "tests/support/unit.h"

#ifdef RN_HAVE_SM90

#include <stdio.h>

#include "model/cuda/families.h"
#include "tests/model/support/op_rows.h"

static const rn_gpu hopper = {.name = "A GPU", .capability = 90, .sms = 132, .has_wgmma = true};
static rs_error err;

/* Of each of our candidates for the row's first node. Returns their number. */
static int fingerprint_all(uint64_t *out, const op_row *row, rn_precision precision, const char *new_name) {
    rn_graph *graph = op_row_graph(row, precision);
    rn_site site = {.graph = graph, .gpu = &hopper, .families = rn_families, .arena = malloc(graph->arena_bytes)};
    rn_task task = rn_task_for(&site, 0, graph->step.n_groups);
    rn_offers offers = {0};
    for (int family = 0; rn_families[family]; family++)
        if (!rn_families[family]->library_hash) assert_ok(rn_family_offer(&offers, family, &task, NULL, &err));
    for (int i = 0; i < offers.count; i++) {
        if (new_name) snprintf(offers.items[i].name, sizeof offers.items[i].name, "%s", new_name);
        rn_footprint footprint;
        assert_ok(rn_candidate_footprint(&footprint, &offers.items[i], &task, &err));
        out[i] = footprint.fingerprint;
    }
    free(site.arena);
    rn_graph_destroy(graph);
    return offers.count;
}

static void candidates_differ_by_what_they_launch_and_not_by_name(void **state) {
    (void)state;
    int all = 0;
    for (const op_row *row = op_rows; row < op_rows + op_row_count; row++) {
        uint64_t first[RN_MAX_OFFERS], again[RN_MAX_OFFERS];
        int count = fingerprint_all(first, row, RN_PRECISION_BF16, NULL);
        assert_int_equal(fingerprint_all(again, row, RN_PRECISION_BF16, "renamed"), count);
        assert_memory_equal(first, again, count * sizeof *first);
        for (int i = 0; i < count; i++)
            for (int j = 0; j < i; j++) assert_true(first[i] != first[j]);
        all += count;
    }
    assert_true(all > 500);
}

/* The two 16-bit types have the same launch parameters, and differ in their instructions alone. */
static void compiled_code_is_part_of_a_fingerprint(void **state) {
    (void)state;
    const op_row rows[] = {{RN_RELU, .x = {3, 5, 7, 24}}, {RN_CONV, {2, 15, 13, 64}, 0, 64, 3, 1, 1}};
    for (size_t i = 0; i < RS_COUNT(rows); i++) {
        uint64_t bf16[RN_MAX_OFFERS] = {0}, fp16[RN_MAX_OFFERS] = {0};
        int count = fingerprint_all(bf16, &rows[i], RN_PRECISION_BF16, NULL);
        assert_true(count > 0 && fingerprint_all(fp16, &rows[i], RN_PRECISION_FP16, NULL) == count);
        for (int j = 0; j < count; j++) assert_true(bf16[j] != fp16[j]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(candidates_differ_by_what_they_launch_and_not_by_name),
                                       cmocka_unit_test(compiled_code_is_part_of_a_fingerprint)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void) { return EXIT_SKIPPED; }

#endif
