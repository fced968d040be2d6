#include "tests/support/unit.h"

#include <stdbool.h>

#include "base/random.h"
#include "reporter/trace/repeats.h"

enum { MAX_ITEMS = 120 };

static bool has_period(const uint64_t *items, size_t first, size_t end, size_t period) {
    for (size_t i = first + period; i < end; i++)
        if (items[i] != items[i - period]) return false;
    return true;
}

/* The definition in repeats.h, word for word. */
static bool is_repeat(const uint64_t *items, size_t count, size_t first, size_t end, size_t period) {
    if (end - first < RS_MIN_REPEATS * period || !has_period(items, first, end, period)) return false;
    if (first > 0 && has_period(items, first - 1, end, period)) return false;
    if (end < count && has_period(items, first, end + 1, period)) return false;
    for (size_t shorter = 1; shorter < period; shorter++)
        if (has_period(items, first, end, shorter)) return false;
    return true;
}

/* Few symbols, and copies of earlier stretches, give repeats within repeats. */
static size_t draw_items(uint64_t *items, rs_random *random) {
    size_t count = 0, wanted = rs_random_below(random, MAX_ITEMS);
    while (count < wanted) {
        size_t back = rs_random_below(random, 12), length = rs_random_below(random, 4 * back + 1);
        for (size_t i = 0; i < length && back <= count && count < wanted; i++, count++)
            items[count] = items[count - back];
        if (count < wanted) items[count++] = rs_random_bits(&(rs_random){rs_random_below(random, 3)});
    }
    return count;
}

static void finds_every_repeat_once_and_nothing_else(void **state) {
    (void)state;
    rs_random random = {1};
    size_t n_seen = 0;
    for (int trial = 0; trial < 300; trial++) {
        uint64_t items[MAX_ITEMS];
        size_t count = draw_items(items, &random), n_found, n_expected = 0;
        rs_pool *pool = rs_pool_create();
        const rs_repeat *found = rs_find_repeats(&n_found, pool, items, count);
        for (size_t i = 0; i < n_found; i++) {
            assert_true(is_repeat(items, count, found[i].first, found[i].end, found[i].period));
            assert_false(i && found[i].content == found[i - 1].content && found[i].first <= found[i - 1].first);
        }
        for (size_t period = 1; period <= count / RS_MIN_REPEATS; period++)
            for (size_t first = 0; first < count; first++)
                for (size_t end = first; end <= count; end++) n_expected += is_repeat(items, count, first, end, period);
        assert_int_equal(n_found, n_expected);
        n_seen += n_found;
        rs_pool_destroy(pool);
    }
    assert_true(n_seen > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_every_repeat_once_and_nothing_else)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
