#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "tests/support/unit.h"

static rs_path folder;

static int enter_folder(void **state) {
    (void)state;
    rs_error err;
    assert_ok(rs_path_make_scratch(&folder, &err));
    return chdir(folder.text);
}

static int remove_folder(void **state) {
    (void)state;
    return chdir("/") || rs_path_remove(folder.text, &(rs_error){0}) != RS_OK;
}

static int count_files(void) {
    DIR *here = opendir(".");
    int count = 0;
    for (const struct dirent *entry; here && (entry = readdir(here));) count += entry->d_name[0] != '.';
    if (here) closedir(here);
    return count;
}

static void a_killed_writer_leaves_only_the_old_file(void **state) {
    (void)state;
    rs_error err;
    assert_ok(rs_file_write("out", "old", 3, &err));
    pid_t writer = fork();
    if (!writer) {
        rs_atomic_file file;
        if (rs_atomic_open(&file, "out", &err) != RS_OK || fputs("new", file.stream) < 0 || fflush(file.stream))
            _exit(1);
        raise(SIGKILL);
    }
    int end;
    assert_true(waitpid(writer, &end, 0) == writer && WIFSIGNALED(end));
    int unnamed = open(".", O_TMPFILE | O_WRONLY, 0600);
    if (unnamed >= 0)
        close(unnamed);
    else /* on this file system it takes the next run */
        assert_ok(rs_file_check_writable("out", &err));
    assert_int_equal(count_files(), 1);
    char *content;
    assert_ok(rs_file_read(&content, &(size_t){0}, "out", 10, &err));
    assert_string_equal(content, "old");
    free(content);
}

static void only_abandoned_temporary_files_are_removed(void **state) {
    (void)state;
    rs_error err;
    static const char *const kept[] = {"out.7-1234567890.tmp", "out.tmp", "out.2024-01.tmp",
                                       "out.7-1234567890.tmp.json", "out2.7-1234567890.tmp"};
    for (size_t i = 0; i < RS_COUNT(kept); i++) assert_ok(rs_file_write(kept[i], "", 0, &err));
    assert_ok(rs_file_write("out.8-1234567890.tmp", "", 0, &err));
    int writer = open(kept[0], O_WRONLY);
    assert_int_equal(flock(writer, LOCK_EX), 0);
    assert_ok(rs_file_check_writable("out", &err));
    close(writer);
    for (size_t i = 0; i < RS_COUNT(kept); i++) assert_int_equal(access(kept[i], F_OK), 0);
    assert_int_equal(count_files(), RS_COUNT(kept));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_killed_writer_leaves_only_the_old_file, enter_folder, remove_folder),
        cmocka_unit_test_setup_teardown(only_abandoned_temporary_files_are_removed, enter_folder, remove_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
