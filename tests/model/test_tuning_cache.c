#include "tests/support/unit.h"

#ifdef RN_HAVE_CUDA

#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/path.h"
#include "model/cuda/tune/cache.h"

enum { EXIT_REFUSED = 3 };

static const rn_gpu gpu = {.name = "A GPU", .processors = 4};
static const rn_candidate first = {.name = "first"}, second = {.name = "second"};
static rs_error err;
static rs_path folder;

static rs_status store(const rn_candidate *candidate, double time_us) {
    rn_cache cache = {0};
    rs_status status;
    RS_CHECK(rn_cache_open(&cache, &gpu, "problem", &err));
    RS_CHECK(rn_cache_lock(&cache, &err));
    rn_cache_set_time(&cache, candidate, time_us);
    status = rn_cache_save(&cache, &err);
done:
    rn_cache_close(&cache);
    return status;
}

static double stored_us(const rn_candidate *candidate) {
    rn_cache cache = {0};
    assert_ok(rn_cache_open(&cache, &gpu, "problem", &err));
    double time_us = rn_cache_time_us(&cache, candidate);
    rn_cache_close(&cache);
    return time_us;
}

static int start_with_one_time(void **unused) {
    (void)unused;
    return rs_path_make_scratch(&folder, &err) || setenv("RN50_CACHE", folder.text, true) || store(&first, 2.5);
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
        _exit(store(&second, 4) == RS_IO && strstr(err.message, "RN50_CACHE") ? EXIT_REFUSED : 0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void assert_whole_and_writable(void) {
    assert_true(stored_us(&first) == 2.5);
    assert_true(isnan(stored_us(&second)));
    assert_ok(store(&second, INFINITY));
    assert_true(stored_us(&first) == 2.5);
    assert_true(isinf(stored_us(&second)));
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
    assert_ok(rs_path_join(&file, folder.text, "v1/A-GPU-4sm/problem.json", &err));
    assert_int_equal(truncate(file.text, 10), 0);
    assert_true(isnan(stored_us(&first)));
    assert_ok(store(&first, 3));
    assert_true(stored_us(&first) == 3);
}

static void a_gain_holds_for_one_rival_of_one_choice(void **unused) {
    (void)unused;
    const rn_choice alone = {{first}, 1}, paired = {{first, second}, 1}, other = {{second}, 1};
    rn_choice other_family = paired;
    other_family.candidates[1].family = 1;
    rn_cache cache = {0};
    assert_ok(rn_cache_open(&cache, &gpu, "problem", &err));
    assert_ok(rn_cache_lock(&cache, &err));
    rn_cache_set_gain(&cache, &alone, &paired, -0.0125);
    rn_cache_set_gain(&cache, &alone, &other, 0);
    assert_ok(rn_cache_save(&cache, &err));
    rn_cache_close(&cache);

    assert_ok(rn_cache_open(&cache, &gpu, "problem", &err));
    assert_true(rn_cache_gain(&cache, &alone, &paired) == -0.0125);
    assert_true(rn_cache_gain(&cache, &alone, &other) == 0);
    assert_true(isnan(rn_cache_gain(&cache, &other, &paired)));
    assert_true(isnan(rn_cache_gain(&cache, &alone, &other_family)));
    rn_cache_close(&cache);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, start_with_one_time, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_full_disk_is_named_and_loses_nothing), TEST(a_kill_in_mid_write_loses_nothing_and_frees_the_lock),
        TEST(a_damaged_file_is_measured_again), TEST(a_gain_holds_for_one_rival_of_one_choice)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void) { return EXIT_SKIPPED; }

#endif
