/* What the markdown renderer offers a forge: a size limit, notes and an accepted loss. */
#include "tests/support/unit.h"

#include <stdio.h>

#include "reporter/render/render.h"

enum { N_CASES = 1500, WORST = 777 };

typedef struct {
    rs_comparison comparison;
    rs_judgement judgement;
} fixture;

static int set_up(void **state) {
    static fixture f;
    rs_error err;
    rs_comparison_init(&f.comparison);
    for (rs_role role = RS_BASE; role <= RS_HEAD; role++) {
        rs_result run = {0};
        for (int i = 0; i < N_CASES; i++) {
            char name[300];
            rs_case *c;
            snprintf(name, sizeof name, "größe%d/%0200d", i, 0);
            assert_ok(rs_result_add_case(&c, &run, name, "ms", &err));
            assert_ok(rs_case_add_sample(c, role == RS_BASE ? 1 : i == WORST ? 4 : 2, &err));
            assert_ok(rs_json_put(&c->kernels, name, json_string(rs_role_name(role)), &err));
        }
        assert_ok(rs_comparison_add_run(&f.comparison, role, RS_APART, &run, &err));
    }
    assert_ok(rs_judge(&f.judgement, &f.comparison, &err));
    *state = &f;
    return 0;
}

static int tear_down(void **state) {
    fixture *f = *state;
    rs_judgement_free(&f->judgement);
    rs_comparison_free(&f->comparison);
    return 0;
}

static char *render(const fixture *f, rs_render_options options) {
    char *text;
    rs_error err;
    assert_ok(rs_render_text(&text, RS_RENDER_MARKDOWN, &f->judgement, &options, &err));
    return text;
}

static int count(const char *text, const char *piece) {
    int found = 0;
    for (; (text = strstr(text, piece)); text++) found++;
    return found;
}

static void it_fits_any_limit_and_keeps_the_worst(void **state) {
    static const size_t limits[] = {65000, 8000, 1500, 300, 60, 10};
    for (size_t i = 0; i < RS_COUNT(limits); i++) {
        char *text = render(*state, (rs_render_options){.max_bytes = limits[i]});
        assert_true(strlen(text) <= limits[i]);
        assert_non_null(strstr(text, "fail"));
        assert_int_equal(count(text, "<details>"), count(text, "</details>"));
        if (limits[i] >= 8000) {
            assert_true(strlen(text) > limits[i] / 3);
            assert_non_null(strstr(text, "--:|\n| ❌&nbsp;`größe777/"));
            assert_non_null(strstr(text, "left out for room"));
        }
        free(text);
    }
}

static void an_accepted_loss_comes_first_and_notes_survive_a_cut(void **state) {
    const char *note = "The label `automerge` was removed.";
    char *text =
        render(*state, (rs_render_options){.max_bytes = 4000, .accepted_label = "@ok", .notes = &note, .n_notes = 1});
    assert_non_null(strstr(text, "**Speed: fail, accepted**"));
    assert_non_null(strstr(text, "accepted by the label `@ok`.\n\n| Case |"));
    assert_non_null(strstr(text, "\n\n> The label `automerge` was removed.\n"));
    free(text);
}

static void the_summary_is_cut_at_a_whole_character(void **state) {
    const fixture *f = *state;
    char line[32];
    rs_render_summary(line, 13, &f->judgement);
    assert_string_equal(line, "fail: gr...");
    rs_render_summary(line, 14, &f->judgement);
    assert_string_equal(line, "fail: grö...");
}

static void a_long_name_leaves_room_for_the_figures(void **state) {
    const fixture *f = *state;
    char line[81];
    rs_render_summary(line, sizeof line, &f->judgement);
    assert_non_null(strstr(line, "...0000"));
    assert_true(strstr(line, "% slower") || strstr(line, " times as"));
}

static void only_losses_and_lost_cases_can_be_accepted(void **state) {
    fixture *f = *state;
    rs_error err;
    assert_true(f->judgement.acceptable);
    rs_judgement_free(&f->judgement);
    assert_ok(rs_comparison_add_failure(&f->comparison, "the head crashed", NULL, &err));
    assert_ok(rs_judge(&f->judgement, &f->comparison, &err));
    assert_false(f->judgement.acceptable);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_fits_any_limit_and_keeps_the_worst),
        cmocka_unit_test(an_accepted_loss_comes_first_and_notes_survive_a_cut),
        cmocka_unit_test(the_summary_is_cut_at_a_whole_character),
        cmocka_unit_test(a_long_name_leaves_room_for_the_figures),
        cmocka_unit_test(only_losses_and_lost_cases_can_be_accepted),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
