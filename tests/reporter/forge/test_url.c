#include "tests/support/unit.h"

#include "base/random.h"
#include "reporter/forge/url.h"

static void finds_the_next_link(void **state) {
    (void)state;
    static const struct {
        const char *header, *next;
    } cases[] = {
        {"<a>; rel=\"prev\", <b>; rel=\"next\", <c>; rel=\"last\"", "b"},
        {"<a?x=1,2;3>;REL=Next", "a?x=1,2;3"},
        {"<a>; rel = \"last next\"", "a"},
        {"<a>; title=\"x, <b>; rel=next\"; rel=prev, <c>; rel=next", "c"},
        {"<a>; title=next; rel=\"nextish\"", NULL},
        {"<a>; rel=\"prev", NULL},
        {"<a; rel=next", NULL},
        {"", NULL},
    };
    for (size_t i = 0; i < RS_COUNT(cases); i++) {
        size_t length = 0;
        const char *found = rs_url_next_link(&length, cases[i].header), *next = cases[i].next;
        bool right = next ? found && length == strlen(next) && !strncmp(found, next, length) : !found;
        assert_that(right, "wrong link in: %s", cases[i].header);
    }
}

static void any_header_gives_a_link_between_its_brackets_or_none(void **state) {
    (void)state;
    static const char *const pieces[] = {"<", ">", ";", ",", "\"", "=", " ", "rel", "next", "a", "<a>;rel="};
    rs_random random = {1};
    int links = 0;
    for (int round = 0; round < 20000; round++) {
        rs_text header = {0};
        for (int i = 0; i < 10; i++) rs_text_add(&header, pieces[rs_random_below(&random, RS_COUNT(pieces))]);
        size_t length;
        const char *found = rs_url_next_link(&length, rs_text_view(&header));
        assert_that(!found || (found[-1] == '<' && found[length] == '>'), "%s", header.data);
        links += found != NULL;
        rs_text_free(&header);
    }
    assert_true(links > 100);
}

static void follows_only_within_the_origin(void **state) {
    (void)state;
    const char *from = "https://forge.example/api/list?page=1";
    rs_error err;
    char *url = NULL;
    assert_ok(rs_url_follow(&url, from, "/api/moved", &err));
    assert_string_equal(url, "https://forge.example/api/moved");
    assert_ok(rs_url_follow(&url, from, "https://FORGE.example:443/x", &err));
    static const char *const elsewhere[] = {"http://forge.example/x", "https://forge.example:8443/x",
                                            "//other.example/", "https://forge.example@other.example/",
                                            "https://forge.example.invalid/"};
    for (size_t i = 0; i < RS_COUNT(elsewhere); i++)
        assert_refused(rs_url_follow(&url, from, elsewhere[i], &err), "another origin");
    free(url);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_next_link),
        cmocka_unit_test(any_header_gives_a_link_between_its_brackets_or_none),
        cmocka_unit_test(follows_only_within_the_origin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
