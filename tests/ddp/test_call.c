#include "tests/support/unit.h"

#include "ddp/call.h"

static const rn_call mixed[] = {
    {RN_CALL_ALL_REDUCE, .dtype = RN_F32}, {RN_CALL_ALL_REDUCE, .dtype = RN_F32, .count = 7},
    {RN_CALL_ALL_REDUCE, .dtype = RN_F16}, {RN_CALL_ALL_REDUCE, .dtype = RN_F16, .reduction = RN_MAXIMUM},
    {RN_CALL_BROADCAST, .dtype = RN_F16},  {RN_CALL_BROADCAST, .dtype = RN_F16, .root = 1},
    {RN_CALL_ALL_REDUCE, .dtype = RN_F32},
};

static void only_nccl_2_10_3_splits_a_mixed_group(void **state) {
    (void)state;
    static const struct {
        int version;
        const char *lengths;
    } cases[] = {{20908, "7"}, {21003, "21121"}, {21104, "7"}, {22809, "7"}};
    for (size_t i = 0; i < RS_COUNT(cases); i++) {
        char lengths[16] = "";
        for (int first = 0, groups = 0; first < (int)RS_COUNT(mixed); groups++) {
            int length = rn_group_length(mixed + first, (int)RS_COUNT(mixed) - first, cases[i].version);
            lengths[groups] = (char)('0' + length);
            first += length;
        }
        assert_string_equal(lengths, cases[i].lengths);
    }
}

static void bus_factors_are_those_of_nccl_tests(void **state) {
    (void)state;
    static const double of_four[RN_CALL_BARRIER] = {1.5, 0.75, 0.75, 1, 1, 0.75, 0.75, 0.75, 1};
    for (int kind = 0; kind < RN_CALL_BARRIER; kind++) assert_float_equal(rn_bus_factor(kind, 4), of_four[kind], 0);
}

static void lists_of_collectives_have_one_spelling(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {NULL, ""},
        {"", ""},
        {"AllReduce", "ALLREDUCE"},
        {"collectivebroadcast,ALLREDUCE,allreduce", "ALLREDUCE,COLLECTIVEBROADCAST"},
        {"collectivepermute,alltoall,reducescatter,allgather", "ALLGATHER,REDUCESCATTER,ALLTOALL,COLLECTIVEPERMUTE"},
        {"allgather,allcollectives", "ALLCOLLECTIVES"},
    };
    rs_error err;
    for (size_t i = 0; i < RS_COUNT(cases); i++) {
        rn_call_set set = 0;
        assert_ok(rn_call_set_parse(&set, cases[i][0], &err));
        assert_string_equal(rn_call_set_describe(set).text, cases[i][1]);
    }
}

static void one_unknown_name_rejects_the_list(void **state) {
    (void)state;
    rs_error err;
    rn_call_set set = 0;
    assert_refused(rn_call_set_parse(&set, "ALLREDUCE,ALLRED", &err), "\"ALLRED\" names no collective");
    assert_refused(rn_call_set_parse(&set, "ALLREDUCE,", &err), "COLLECTIVEPERMUTE, or ALLCOLLECTIVES");
    assert_int_equal(set, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_nccl_2_10_3_splits_a_mixed_group),
        cmocka_unit_test(bus_factors_are_those_of_nccl_tests),
        cmocka_unit_test(lists_of_collectives_have_one_spelling),
        cmocka_unit_test(one_unknown_name_rejects_the_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
