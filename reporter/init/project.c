#include "reporter/init/project.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/decode.h"
#include "base/progress.h"
#include "base/text.h"
#include "reporter/git/git.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-"

bool rs_is_present(const char *path) { return access(path, F_OK) == 0; }

const char *rs_guess_build(void) {
    static const struct {
        const char *file, *command;
    } systems[] = {
        {"CMakeLists.txt", "cmake -S . -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build -j \"$(nproc)\""},
        {"meson.build", "meson setup build --buildtype release && meson compile -C build"},
        {"go.mod", NULL}, /* `go test` builds what it runs */
        {"Cargo.toml", "cargo build --release"},
        {"Makefile", "make -j \"$(nproc)\""},
    };
    for (size_t i = 0; i < RS_COUNT(systems); i++)
        if (rs_is_present(systems[i].file)) return systems[i].command;
    return NULL;
}

/* The files that hold `text`, one a line; NULL if there are none. The caller frees them. */
static char *files_with(const char *text, const char *pattern) {
    char *files = NULL;
    rs_error ignored;
    rs_git(&files, NULL, RS_GIT_ARGS("grep", "--untracked", "-lFe", text, "--", pattern), &ignored);
    return files;
}

static bool any_file_has(const char *text, const char *pattern) {
    char *files = files_with(text, pattern);
    bool found = files;
    free(files);
    return found;
}

/* The flags of the benchmark library that the arguments of one target_link_libraries() name, or NULL. */
static const char *flags_for_libraries(const char *libraries, size_t size) {
    static const char gbench[] = "--benchmark_out=\"$RELSPEED_OUTPUT\" --benchmark_filter=\"${RELSPEED_FILTER:-.}\"";
    static const struct {
        const char *library, *flags;
    } known[] = {{"benchmark::benchmark", gbench}, {"nvbench::", "--json \"$RELSPEED_OUTPUT\""}};
    for (size_t i = 0; i < RS_COUNT(known); i++)
        if (memmem(libraries, size, known[i].library, strlen(known[i].library))) return known[i].flags;
    return NULL;
}

/* The first benchmark program among the targets of a CMakeLists.txt goes to `*run`, and others are named. */
static rs_status scan_cmake(char **run, const char *path, char *text, rs_error *err) {
    static const char call[] = "target_link_libraries(";
    for (char *comment = text; (comment = strchr(comment, '#'));) memset(comment, ' ', strcspn(comment, "\n"));
    int folder_length = (int)(strlen(path) - strlen("CMakeLists.txt"));
    for (const char *target = text; (target = strcasestr(target, call));) {
        target += strlen(call);
        target += strspn(target, " \t\n");
        int length = (int)strspn(target, NAME_CHARACTERS);
        const char *flags = flags_for_libraries(target, strcspn(target, ")"));
        if (!flags || !length || !strchr(" \t\n", target[length])) continue; /* a name with a variable is unknown */
        if (*run)
            rs_note("relspeed: %.*s in %s is a benchmark too; --run chooses", length, target, path);
        else
            RS_TRY(rs_string_format(run, err, "build/%.*s%.*s %s", folder_length, path, length, target, flags));
    }
    return RS_OK;
}

static rs_status guess_from_cmake(char **run, rs_error *err) {
    rs_status status = RS_OK;
    char *files = files_with("bench", ":(glob)**/CMakeLists.txt"), *cursor = files;
    for (const char *path; files && status == RS_OK && (path = rs_next_line(&cursor));) {
        if (!*path || path[strspn(path, NAME_CHARACTERS "/")]) continue; /* it would become part of a command */
        char *text = NULL;
        status = rs_load_text(&text, path, err);
        if (status == RS_OK) status = scan_cmake(run, path, text, err);
        free(text);
    }
    free(files);
    return status;
}

rs_status rs_guess_run(char **run, rs_error *err) {
    *run = NULL;
    if (rs_is_present("CMakeLists.txt")) RS_TRY(guess_from_cmake(run, err));
    if (*run) return RS_OK;
    if (rs_is_present("go.mod") && any_file_has("func Benchmark", "*_test.go"))
        return rs_string_set(run, "go test -run '^$' -bench . ./...", err);
    if (any_file_has("(benchmark)", "*test*.py") || any_file_has("(benchmark,", "*test*.py"))
        return rs_string_set(run, "python3 -m pytest --benchmark-only --benchmark-json=\"$RELSPEED_OUTPUT\"", err);
    return RS_OK;
}
