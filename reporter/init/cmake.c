#include "reporter/init/cmake.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/decode.h"
#include "base/json.h"
#include "base/progress.h"
#include "base/text.h"
#include "reporter/init/search.h"

#define ROOT_LIST "CMakeLists.txt"
#define LISTS ":(glob)**/" ROOT_LIST
#define SPACE " \t\r\n"
enum { LONGEST_VALUE = 1000 };

typedef struct {
    rs_benchmark *found;
    char *target;
    json_t *variables; /* as set() and project() have left them */
    rs_text root;      /* the root's list, expanded */
    rs_text gbench;    /* " NAME" for each library that brings Google Benchmark with it */
    rs_text options;   /* " -DNAME=ON" for each switch that turns benchmarks on */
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

/* Whether any argument after the first is among the words of `wanted`. */
static bool has_argument(const char *arguments, const char *wanted) {
    for (const char *at = arguments + strcspn(arguments, SPACE ")"); *(at += strspn(at, SPACE "\"")) && *at != ')';) {
        char word[128];
        int length = (int)strcspn(at, SPACE "\")");
        snprintf(word, sizeof word, "%.*s", length, at);
        if (rs_is_among(word, wanted)) return true;
        at += length;
    }
    return false;
}

static void note_variable(scan *s, const char *call) {
    const char *project = next_call(call, "project"), *set = next_call(call, "set");
    if (project) json_object_set_new(s->variables, "PROJECT_NAME", json_stringn(project, (size_t)name_length(project)));
    if (!set) return;
    char name[128];
    snprintf(name, sizeof name, "%.*s", name_length(set), set);
    const char *value = set + strlen(name) + strspn(set + strlen(name), SPACE "\"");
    size_t length = strcspn(value, "\")");
    if (length <= LONGEST_VALUE) json_object_set_new(s->variables, name, json_stringn(value, length));
}

/* Goes call by call, and leaves a variable that it does not know as it stands. */
static void expand_variables(rs_text *out, scan *s, const char *text) {
    for (size_t call = 0; *text; text++) {
        char name[128] = "";
        if (rs_after(text, "${")) snprintf(name, sizeof name, "%.*s", (int)strcspn(text + 2, "}"), text + 2);
        const char *value = *name && text[2 + strlen(name)] ? rs_json_get_string(s->variables, name) : NULL;
        if (value) {
            rs_text_add(out, value);
            text += 2 + strlen(name);
            continue;
        }
        rs_text_add_char(out, *text);
        if (*text != ')' || out->failed) continue;
        note_variable(s, out->data + call);
        call = out->size;
    }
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

/* A program is built in the folder of its CMakeLists.txt, unless the project sends it elsewhere. */
static rs_status write_run(char **run, const char *list, const char *target, const char *flags, rs_error *err) {
    if (rs_any_file_has("RUNTIME_OUTPUT_DIRECTORY|EXECUTABLE_OUTPUT_PATH", "*[Cc][Mm]ake*"))
        return rs_string_format(run, err, "\"$(find . -type f -executable -name %s | head -n 1)\" %s", target, flags);
    char *program = NULL;
    RS_TRY(rs_string_format(&program, err, "build/%.*s%s", (int)(strlen(list) - strlen(ROOT_LIST)), list, target));
    rs_text command = {0};
    rs_text_add_shell_word(&command, program);
    rs_text_addf(&command, " %s", flags);
    free(program);
    return rs_text_take(run, &command, err);
}

static rs_status scan_targets(scan *s, const char *path, const char *text, rs_error *err) {
    for (const char *at = text; (at = next_call(at, "target_link_libraries"));) {
        int length = name_length(at);
        bool on_gpu = has_argument(at, "nvbench::main nvbench::nvbench");
        if (!length || (!on_gpu && !has_argument(at, rs_text_view(&s->gbench)))) continue;
        if (is_library(text, at, length)) {
            if (!on_gpu) rs_text_addf(&s->gbench, " %.*s", length, at);
            continue;
        }
        if (s->target) {
            rs_note("relspeed: %.*s in %s is a benchmark too; --run chooses", length, at, path);
            continue;
        }
        RS_TRY(rs_string_format(&s->target, err, "%.*s", length, at));
        const char *flags = on_gpu ? RS_NVBENCH_FLAGS : RS_GBENCH_FLAGS;
        s->found->tool = on_gpu ? "nvbench" : "Google Benchmark";
        s->found->needs_gpu = on_gpu;
        RS_TRY(write_run(&s->found->run, path, s->target, flags, err));
    }
    return RS_OK;
}

/* A project of its own, such as a copied library's example, is not in the build unless the root adds its folder. */
static bool is_in_build(const scan *s, const char *path, const char *text) {
    size_t length = strcspn(path, "/");
    if (!path[length] || !next_call(text, "project")) return true;
    for (const char *at = rs_text_view(&s->root); (at = next_call(at, "add_subdirectory"));)
        if (memmem(at, strcspn(at, ")"), path, length)) return true;
    return false;
}

static rs_status scan_file(scan *s, const char *path, rs_error *err) {
    char *text;
    RS_TRY(rs_load_text(&text, path, err));
    for (char *comment = text; (comment = strchr(comment, '#'));) memset(comment, ' ', strcspn(comment, "\n"));
    rs_text expanded = {0};
    if (is_in_build(s, path, text)) expand_variables(&expanded, s, text);
    if (strcmp(path, ROOT_LIST) == 0) rs_text_add(&s->root, rs_text_view(&expanded));
    scan_options(s, rs_text_view(&expanded));
    rs_status status = scan_targets(s, path, rs_text_view(&expanded), err);
    rs_text_free(&expanded);
    free(text);
    return status;
}

rs_status rs_find_cmake_benchmark(rs_benchmark *found, rs_error *err) {
    if (!rs_is_present(ROOT_LIST)) return RS_OK;
    rs_status status;
    scan s = {.found = found, .variables = json_object()};
    rs_text_add(&s.gbench,
                "benchmark::benchmark benchmark::benchmark_main benchmark benchmark_main ${benchmark_LIBRARIES}");
    char *files = rs_files_with("bench|BENCH|Bench", LISTS), *cursor = files;
    RS_CHECK(scan_file(&s, ROOT_LIST, err));
    for (const char *path; files && (path = rs_next_line(&cursor));)
        if (strcmp(path, ROOT_LIST) != 0) RS_CHECK(scan_file(&s, path, err));
    if (s.target)
        status = rs_string_format(&found->build, err, RS_CMAKE_CONFIGURE "%s && " RS_CMAKE_BUILD " --target %s",
                                  rs_text_view(&s.options), s.target);
done:
    json_decref(s.variables);
    rs_text_free(&s.root);
    rs_text_free(&s.gbench);
    rs_text_free(&s.options);
    free(s.target);
    free(files);
    return status;
}
