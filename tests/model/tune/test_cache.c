#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "base/path.h"
#include "model/cuda/tune/cache.h"
#include "tests/support/unit.h"

enum { EXIT_REFUSED = 3 };

static const rn_gpu gpu = {.name = "A GPU", .sms = 4};
static rs_error err;
static rs_path folder;

static rs_status store(const char *key, double time_us) {
    rn_cache cache = {0};
    rs_status status;
    RS_CHECK(rn_cache_open(&cache, &gpu, false, &err));
    RS_CHECK(rn_cache_lock(&cache, &err));
    RS_CHECK(rn_cache_put(&cache, "problem", key, json_pack("{sf}", "us", time_us), &err));
    status = rn_cache_commit(&cache, false, &err);
done:
    rn_cache_close(&cache);
    return status;
}

static double stored_us(const char *key) {
    rn_cache cache = {0};
    assert_ok(rn_cache_open(&cache, &gpu, false, &err));
    double time_us = rs_json_get_number(rn_cache_get(&cache, "problem", key), "us");
    rn_cache_close(&cache);
    return time_us;
}

static int start_with_one_time(void **unused) {
    (void)unused;
    return rs_path_make_scratch(&folder, &err) || setenv("RN50_CACHE", folder.text, true) || store("first", 2.5);
}

static int remove_folder(void **unused) {
    (void)unused;
    return rs_path_remove(folder.text, &err);
}

/* Stores a second time in a process whose files cannot grow past a few bytes, and returns its wait status. */
static int store_without_room(void (*at_the_limit)(int)) {
    pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, at_the_limit);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){10, 10});
        _exit(store("second", 4) == RS_IO && strstr(err.message, "RN50_CACHE") ? EXIT_REFUSED : 0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void assert_whole_and_writable(void) {
    assert_true(stored_us("first") == 2.5);
    assert_true(isnan(stored_us("second")));
    assert_ok(store("second", 4));
    assert_true(stored_us("first") == 2.5);
    assert_true(stored_us("second") == 4);
}

static void a_full_disk_is_named_and_loses_nothing(void **unused) {
    (void)unused;
    int status = store_without_room(SIG_IGN);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == EXIT_REFUSED);
    assert_whole_and_writable();
}

static void a_kill_in_mid_write_loses_nothing_and_frees_the_lock(void **unused) {
    (void)unused;
    int status = store_without_room(SIG_DFL);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ);
    assert_whole_and_writable();
}

static void a_damaged_file_is_measured_again(void **unused) {
    (void)unused;
    rs_path file;
    assert_ok(rs_path_join(&file, folder.text, "v2/A-GPU-4sm/problem.json", &err));
    assert_int_equal(truncate(file.text, 10), 0);
    assert_true(isnan(stored_us("first")));
    assert_ok(store("first", 3));
    assert_true(stored_us("first") == 3);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, start_with_one_time, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_full_disk_is_named_and_loses_nothing),
                                       TEST(a_kill_in_mid_write_loses_nothing_and_frees_the_lock),
                                       TEST(a_damaged_file_is_measured_again)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
