/* Every op on the CPU back end, against the reference. */
#include "tests/model/support/emulator.h"
#include "tests/model/support/op_test.h"
#include "tests/support/unit.h"

static void every_row_matches_the_reference(void **state) {
    (void)state;
    op_test test = {.backend = &rn_cpu_backend, .skip_library = true};
    int rows = 0;
    for (const op_row *row = op_rows; row < op_rows + op_row_count; row++) {
        if (row->flags & (LARGE | MERGED)) continue;
        op_test_row(&test, row, RN_PRECISION_FP32);
        rows++;
    }
    assert_int_equal(test.failures, 0);
    assert_int_equal(test.kernels, rows);
}

/* The rows that take long are left to the GPU. */
static void limits_allow_each_precision_its_rounding(void **state) {
    (void)state;
    op_test test = {.backend = &emulator_backend, .skip_library = true};
    for (const op_row *row = op_rows; row < op_rows + op_row_count; row++)
        for (rn_precision precision = RN_PRECISION_TF32; precision <= RN_PRECISION_FP16; precision++)
            if (rn_shape_count(row->x) < 30000 && row->filters * row->x.c < 70000 && row->size * row->filters < 600)
                op_test_row(&test, row, precision);
    assert_int_equal(test.failures, 0);
}

static void every_op_has_a_row(void **state) {
    (void)state;
    bool seen[RN_OP_COUNT] = {0};
    for (int i = 0; i < op_row_count; i++) seen[op_rows[i].op] = true;
    for (rn_op op = 0; op < RN_OP_COUNT; op++)
        assert_that(seen[op] || rn_op_is_collective(op), "%s has no row", rn_op_name(op));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_matches_the_reference),
        cmocka_unit_test(limits_allow_each_precision_its_rounding),
        cmocka_unit_test(every_op_has_a_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
