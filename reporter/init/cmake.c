#include "reporter/init/cmake.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/decode.h"
#include "base/progress.h"
#include "base/text.h"
#include "reporter/init/search.h"

#define LISTS ":(glob)**/CMakeLists.txt"
#define SPACE " \t\r\n"

typedef struct {
    rs_benchmark *found;
    char *target;
    rs_text options; /* " -DNAME=ON" for each switch that turns benchmarks on */
} scan;

/* The arguments of the next call of `command`; NULL after the last. */
static const char *next_call(const char *text, const char *command) {
    for (const char *at = text; (at = strcasestr(at, command));) {
        bool starts_word = at == text || strchr(SPACE, at[-1]);
        at += strlen(command);
        at += strspn(at, SPACE);
        if (starts_word && *at == '(') return at + 1 + strspn(at + 1, SPACE "\"");
    }
    return NULL;
}

/* 0 for a name with a variable in it, which is unknown. */
static int name_length(const char *arguments) {
    size_t length = strspn(arguments, RS_PLAIN_CHARACTERS);
    return strchr(SPACE "\")", arguments[length]) ? (int)length : 0;
}

static bool has_argument(const char *arguments, const char *const *wanted) {
    for (const char *at = arguments + strcspn(arguments, SPACE ")"); *(at += strspn(at, SPACE "\"")) && *at != ')';) {
        size_t length = strcspn(at, SPACE "\")");
        for (const char *const *word = wanted; *word; word++)
            if (strlen(*word) == length && rs_after_any_case(at, *word)) return true;
        at += length;
    }
    return false;
}

static bool is_library(const char *text, const char *target, int length) {
    for (const char *at = text; (at = next_call(at, "add_library"));)
        if (name_length(at) == length && !strncmp(at, target, (size_t)length)) return true;
    return false;
}

static void scan_options(scan *s, const char *text) {
    for (const char *at = text; (at = next_call(at, "option"));) {
        char name[128];
        snprintf(name, sizeof name, "%.*s", name_length(at), at);
        bool turns_off = strcasestr(name, "DISABLE") || strcasestr(name, "NO_") || strcasestr(name, "SKIP");
        bool is_the_switch = strcasestr(name, "BUILD") || strcasestr(name, "ENABLE") || strcasestr(name, "WITH");
        const char *word = strcasestr(name, "BENCH");
        if (word && !turns_off && (!strchr(word, '_') || (word > name && is_the_switch)) &&
            !strstr(rs_text_view(&s->options), name))
            rs_text_addf(&s->options, " -D%s=ON", name);
    }
}

static rs_status scan_targets(scan *s, const char *path, const char *text, rs_error *err) {
    static const char *const gbench[] = {"benchmark::benchmark", "benchmark::benchmark_main", "benchmark",
                                         "benchmark_main", NULL};
    static const char *const nvbench[] = {"nvbench::main", "nvbench::nvbench", NULL};
    for (const char *at = text; (at = next_call(at, "target_link_libraries"));) {
        int length = name_length(at);
        bool on_gpu = has_argument(at, nvbench);
        if (!length || (!on_gpu && !has_argument(at, gbench)) || is_library(text, at, length)) continue;
        if (s->target) {
            rs_note("relspeed: %.*s in %s is a benchmark too; --run chooses", length, at, path);
            continue;
        }
        RS_TRY(rs_string_format(&s->target, err, "%.*s", length, at));
        const char *flags = on_gpu ? "--json \"$RELSPEED_OUTPUT\"" : RS_GBENCH_FLAGS;
        s->found->tool = on_gpu ? "nvbench" : "Google Benchmark";
        s->found->needs_gpu = on_gpu;
        if (rs_any_file_has("RUNTIME_OUTPUT_DIRECTORY|EXECUTABLE_OUTPUT_PATH", "*[Cc][Mm]ake*"))
            RS_TRY(rs_string_format(&s->found->run, err, "\"$(find . -type f -executable -name %s | head -n 1)\" %s",
                                    s->target, flags));
        else
            RS_TRY(rs_string_format(&s->found->run, err, "build/%.*s%s %s",
                                    (int)(strlen(path) - strlen("CMakeLists.txt")), path, s->target, flags));
    }
    return RS_OK;
}

static rs_status scan_file(scan *s, const char *path, rs_error *err) {
    char *text;
    RS_TRY(rs_load_text(&text, path, err));
    for (char *comment = text; (comment = strchr(comment, '#'));) memset(comment, ' ', strcspn(comment, "\n"));
    scan_options(s, text);
    rs_status status = scan_targets(s, path, text, err);
    free(text);
    return status;
}

rs_status rs_find_cmake_benchmark(rs_benchmark *found, rs_error *err) {
    rs_status status = RS_OK;
    scan s = {.found = found};
    char *files = rs_is_present("CMakeLists.txt") ? rs_files_with("bench|BENCH|Bench", LISTS) : NULL, *cursor = files;
    for (const char *path; files && (path = rs_next_line(&cursor));) RS_CHECK(scan_file(&s, path, err));
    if (s.target)
        status = rs_string_format(&found->build, err, RS_CMAKE_CONFIGURE "%s && " RS_CMAKE_BUILD " --target %s",
                                  rs_text_view(&s.options), s.target);
done:
    rs_text_free(&s.options);
    free(s.target);
    free(files);
    return status;
}
