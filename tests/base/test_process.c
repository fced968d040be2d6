#include <signal.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/process_tree.h"
#include "base/text.h"
#include "tests/support/unit.h"

static rs_process_result result;

static rs_status run(rs_process_spec spec, rs_error *err) {
    free(result.output);
    return rs_process_run(&result, &spec, err);
}

static void passes_input_folder_and_environment(void **state) {
    (void)state;
    rs_error err;
    setenv("KEPT", "1", 1);
    setenv("GONE", "2", 1);
    setenv("GONE_NOT", "3", 1);
    assert_ok(run((rs_process_spec){.shell = "cat; pwd; echo $KEPT ${GONE-unset} $GONE_NOT $NEW",
                                    .folder = "/",
                                    .environment = (const char *const[]){"GONE", "NEW=a", "NEW=b", NULL},
                                    .input = "in:",
                                    .input_size = 3},
                  &err));
    assert_string_equal(result.output, "in:/\n1 unset 3 b\n");
}

static void keeps_all_of_stdout_and_the_end_of_stderr(void **state) {
    (void)state;
    rs_error err;
    assert_ok(run((rs_process_spec){.shell = "seq 200000 >&2; head -c 3000000 /dev/zero; exit 3"}, &err));
    assert_int_equal(result.output_size, 3000000);
    assert_true(rs_ends_with(result.tail, "199999\n200000\n"));
    assert_refused(rs_process_check(&result, &err), "exited with status 3: 1999");
    assert_true(rs_ends_with(err.message, " 199999 200000"));
}

static void says_why_a_child_did_not_run_to_its_end(void **state) {
    (void)state;
    rs_error err;
    assert_refused(run((rs_process_spec){.argv = (const char *const[]){"no-such-program", NULL}}, &err),
                   "cannot start no-such-program: No such file");
    assert_refused(run((rs_process_spec){.shell = "true", .folder = "/no/such"}, &err), "/no/such");
    assert_refused(run((rs_process_spec){.shell = "yes", .max_output_bytes = 1000}, &err), "limit of 1000 bytes");
    assert_int_equal(run((rs_process_spec){.shell = "sleep 600", .timeout_s = 0.05}, &err), RS_TIMEOUT);
    assert_ok(run((rs_process_spec){.shell = "kill 0"}, &err));
    assert_int_equal(result.signal, SIGTERM);
}

static void ends_a_daemon_that_ignores_sigterm(void **state) {
    (void)state;
    rs_error err;
    assert_ok(run((rs_process_spec){.shell = "trap '' TERM; setsid sleep 600 & echo $!"}, &err));
    assert_int_equal(rs_process_relation((pid_t)strtol(result.output, NULL, 10)), RS_PID_ABSENT);
    assert_int_equal(rs_process_relation(getpid()), RS_PID_OURS);
    assert_int_not_equal(rs_process_relation(getppid()), RS_PID_OURS);
}

static void stops_one_child_while_a_later_one_runs(void **state) {
    (void)state;
    rs_error err;
    rs_process *first, *second;
    rs_process_spec spec = {.shell = "sleep 600"};
    assert_ok(rs_process_start(&first, &spec, &err));
    assert_ok(rs_process_start(&second, &spec, &err));
    rs_process_destroy(first);
    bool ended;
    assert_ok(rs_process_poll(&ended, &result, second, 0, &err));
    assert_false(ended);
    rs_process_destroy(second);
}

static void removing_a_tree_follows_no_link(void **state) {
    (void)state;
    rs_error err;
    rs_path scratch, doomed, kept;
    assert_ok(rs_path_make_scratch(&scratch, &err));
    assert_ok(run((rs_process_spec){.shell = "mkdir -p a/b c && touch c/f && ln -s ../../c a/b/l && chmod 500 a/b",
                                    .folder = scratch.text},
                  &err));
    assert_ok(rs_path_join(&doomed, scratch.text, "a", &err));
    assert_ok(rs_path_join(&kept, scratch.text, "c/f", &err));
    for (int twice = 0; twice < 2; twice++) assert_ok(rs_path_remove(doomed.text, &err));
    assert_true(access(doomed.text, F_OK) != 0 && access(kept.text, F_OK) == 0);
    assert_ok(rs_path_remove(scratch.text, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_input_folder_and_environment),
        cmocka_unit_test(keeps_all_of_stdout_and_the_end_of_stderr),
        cmocka_unit_test(says_why_a_child_did_not_run_to_its_end),
        cmocka_unit_test(ends_a_daemon_that_ignores_sigterm),
        cmocka_unit_test(stops_one_child_while_a_later_one_runs),
        cmocka_unit_test(removing_a_tree_follows_no_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
