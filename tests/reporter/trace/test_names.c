#include "tests/support/unit.h"

#include "base/text.h"
#include "reporter/trace/names.h"

static int open_pool(void **state) { return (*state = rs_pool_create()) == NULL; }

static int close_pool(void **state) {
    rs_pool_destroy(*state);
    return 0;
}

static void symbols_become_names(void **state) {
    static const struct {
        const char *symbol, *name, *family;
    } cases[] = {
        {"softmax_rows", "softmax_rows", "softmax_rows"},
        {"_ZN4demo5scaleEPf", "scale", "scale"},
        {"_ZN4demo10polynomialILi40EEEvPf", "polynomial<40>", "polynomial<...>"},
        {"_ZN2ns4gemmINS_4TileIjLi8EE5InnerELNS_4ModeE1EEEvPT_", "gemm<Tile<unsigned int, 8>::Inner, 1>", "gemm<Tile>"},
        {"_ZN12_GLOBAL__N_14wrapIZN2ns7copy_opEiEUlfE_Li4EEEvT_i", "wrap<copy_op, 4>", "wrap<copy_op>"},
        /* nvcc names an anonymous namespace after the file's content. */
        {"_ZN38_GLOBAL__N__0f1a8107_6_cat_cu_49f7391c3catIfEEvPT_", "cat<float>", "cat<...>"},
    };
    for (size_t i = 0; i < RS_COUNT(cases); i++) {
        assert_string_equal(rs_kernel_name(*state, cases[i].symbol), cases[i].name);
        assert_string_equal(rs_kernel_family(*state, cases[i].name), cases[i].family);
    }
}

static const char *long_symbol(rs_pool *pool, int last_size) {
    const char *symbol = "_ZN7cutlass13device_kernelINS_4gemm13GemmUniversalI";
    for (int i = 0; i < 300; i++) symbol = rs_pool_format(pool, "%sLi128E", symbol);
    return rs_pool_format(pool, "%sLi%dEEEEEvT_", symbol, last_size);
}

static void a_symbol_of_kilobytes_is_read_and_told_from_its_like(void **state) {
    const char *a = rs_kernel_name(*state, long_symbol(*state, 1)), *b = rs_kernel_name(*state, long_symbol(*state, 2));
    assert_string_equal(rs_kernel_family(*state, a), "device_kernel<GemmUniversal>");
    assert_string_not_equal(a, b);
}

static void a_long_name_is_labelled_by_what_it_does_or_by_how_it_differs(void **state) {
    const char *wide =
        "vectorized_elementwise_kernel<8, BinaryFunctor<Half, Half, Half, MulFunctor<float>>, array<char*, 3ul>>";
    const char *narrow =
        "vectorized_elementwise_kernel<8, BinaryFunctor<Half, Half, Half, MulFunctor<double>>, array<char*, 3ul>>";
    assert_string_equal(rs_kernel_label(*state, wide, NULL), "vectorized_elementwise_kernel<MulFunctor>");
    assert_string_equal(rs_kernel_label(*state, narrow, wide),
                        "vectorized_elementwise_kernel<...double>>,array<char*,3ul>>");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_become_names),
        cmocka_unit_test(a_symbol_of_kilobytes_is_read_and_told_from_its_like),
        cmocka_unit_test(a_long_name_is_labelled_by_what_it_does_or_by_how_it_differs),
    };
    return cmocka_run_group_tests(tests, open_pool, close_pool);
}
