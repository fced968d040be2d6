#include "reporter/init/project.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "base/progress.h"
#include "base/text.h"
#include "reporter/init/cmake.h"
#include "reporter/init/search.h"

#define MAKE "make -j \"$(nproc)\""
enum { MAX_NAMED_FILES = 8 };

const char *rs_guess_build(void) {
    static const struct {
        const char *file, *command;
    } systems[] = {
        {"CMakeLists.txt", RS_CMAKE_CONFIGURE " && " RS_CMAKE_BUILD},
        {"meson.build", "meson setup build --buildtype release && meson compile -C build"},
        {"go.mod", NULL}, /* `go test` builds what it runs */
        {"Cargo.toml", "cargo build --release"},
        {"Makefile", MAKE},
    };
    for (size_t i = 0; i < RS_COUNT(systems); i++)
        if (rs_is_present(systems[i].file)) return systems[i].command;
    return NULL;
}

bool rs_is_python_project(void) {
    return rs_is_present("setup.py") || rs_any_file_has("^\\[(project|tool\\.poetry)\\]", "pyproject.toml");
}

/* With this, each side gets the versions that it asks for, and a change of them is measured. Sources alone need none.
 */
static const char *python_build(void) {
    bool has_dependencies = rs_any_file_has("^dependencies *= *\\[ *([^] ]|$)", "pyproject.toml") ||
                            rs_any_file_has("install_requires", "setup.*");
    if (!has_dependencies) return NULL;
    rs_process_result result;
    bool has_pip =
        rs_process_run(&result, &(rs_process_spec){.shell = "python3 -m pip --version"}, &(rs_error){0}) == RS_OK &&
        result.exit_code == 0;
    free(result.output);
    return has_pip ? "python3 -m pip install ." : NULL;
}

/* --- pytest-benchmark --- */

/* A folder also takes in the benchmarks that are added later. pytest finds only some files there by itself. */
static void add_place(rs_text *places, const char *path, bool many) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char folder[1024];
    snprintf(folder, sizeof folder, "%.*s", slash ? (int)(slash - path) : 1, slash ? path : ".");
    bool collected = rs_after(name, "test_") || rs_ends_with(name, "_test.py");
    char *word = strcasestr(folder, "bench");
    if (!word) word = strcasestr(folder, "perf");
    if (word) word[strcspn(word, "/")] = '\0';
    bool whole_folder = collected && (many || word);
    rs_text place = {0};
    rs_text_add_char(&place, ' ');
    rs_text_add_shell_word(&place, whole_folder ? folder : path);
    rs_text_add_char(&place, ' ');
    if (!place.failed && !strstr(rs_text_view(places), place.data))
        rs_text_add(places, place.data + (places->size > 0));
    rs_text_free(&place);
}

static bool any_setting_has(const char *expression) {
    static const char *const files[] = {"pyproject.toml", "pytest.ini", "tox.ini", "setup.cfg"};
    for (size_t i = 0; i < RS_COUNT(files); i++)
        if (rs_is_present(files[i]) && rs_any_file_has(expression, files[i])) return true;
    return false;
}

#define TAKES_FIXTURE                                                                                                  \
    "def \\w+\\((.*[ ,(])?benchmark *[,:)]|"                                                                           \
    "^\\s+(\\w+(: *[^,]+)?, *)*benchmark(: *[^,]+)?(, *\\w+(: *[^,]+)?)*,?\\s*(#.*)?$" /* on a later line */

static rs_status find_pytest(rs_benchmark *found, rs_error *err) {
    /* The mark alone may be a project's own, for tests that time themselves. */
    bool has_plugin = rs_any_file_has("pytest[-_]benchmark", "*");
    const char *is_benchmark = has_plugin ? TAKES_FIXTURE "|mark\\.benchmark" : TAKES_FIXTURE;
    char *files = rs_files_with(is_benchmark, "*.py"), *cursor = files;
    size_t count = 0;
    for (const char *c = files; c && *c; c++) count += *c == '\n';
    const char *is_test = any_setting_has("python_functions") ? "def (test|bench|perf|time)" : "def test";
    rs_text places = {0};
    for (const char *path; files && (path = rs_next_line(&cursor));)
        if (!rs_ends_with(path, "conftest.py") && rs_any_file_has(is_test, path))
            add_place(&places, path, count >= MAX_NAMED_FILES);
    /* Coverage and workers spoil the times, and some projects switch their benchmarks off there. */
    static const char spoiling[] =
        "addopts.*(--cov|-n|--benchmark-(skip|disable))|^\\s+[\"']?(--cov|-n|--benchmark-(skip|disable))";
    bool spoilt = places.size && any_setting_has("addopts") && any_setting_has(spoiling);
    rs_status status = RS_OK;
    if (places.size) {
        *found = (rs_benchmark){.tool = "pytest-benchmark", .pip = "pytest pytest-benchmark"};
        status = rs_string_format(&found->run, err,
                                  "python3 -m pytest%s%s--benchmark-only --benchmark-json=\"$RELSPEED_OUTPUT\"",
                                  places.data, spoilt ? "-o addopts= " : "");
    }
    rs_text_free(&places);
    free(files);
    return status;
}

/* --- Tools that one line in one file gives away --- */

typedef struct {
    const char *tool, *expression, *files;
    const char *build, *run; /* `run` is NULL where the command needs more than the repository tells */
    const char *after_file;  /* if set, the command is `run`, the file and this */
    const char *pip;
    bool needs_gpu;
    const char *advice; /* where there is no `run`, if there is more to say than the recipe */
} sign;

#define SCRIPTS ":(exclude)*.md"

static const sign signs[] = {
    {"the Python package relspeed", "relspeed\\.benchmark\\(|from relspeed import", "*.py", .run = "python3 ",
     .after_file = "", .pip = ""},
    {"pyperf", "pyperf\\.Runner\\(|from pyperf import .*Runner", "*.py", .run = "python3 ",
     .after_file = " --processes 1 --output \"$RELSPEED_OUTPUT\"", .pip = "pyperf"},
    {"Triton's perf_report", "@(\\w+\\.)*perf_report", "*.py", .run = "python3 ", .after_file = "", .pip = "triton",
     .needs_gpu = true},
    {"Go", "^func Benchmark", "*_test.go", .run = "go test -run '^$' -bench . ./..."},
    {"criterion", "^criterion *[=.]|dependencies\\.criterion\\]", "*Cargo.toml", .build = "cargo bench --no-run",
     .run = "cargo bench"},
    {"nccl-tests", "ncclAllReduce", "src/all_reduce.cu", .build = MAKE,
     .run = "build/all_reduce_perf -b 8 -e 128M -f 2", .needs_gpu = true},
    {"nvbench", "include *[<\"]nvbench/", "*", .advice = "give --build 'COMMAND' --run 'PROGRAM " RS_NVBENCH_FLAGS "'"},
    {"Google Benchmark", "include *[<\"]benchmark/benchmark\\.h", "*",
     .advice = "give --build 'COMMAND' --run 'PROGRAM " RS_GBENCH_FLAGS "'"},
    {"Triton's do_bench", "\\bdo_bench\\(", "*.py",
     .advice = "let a script hand its times to relspeed.report, as docs/python.md shows, and give that with --run"},
    {.tool = "llama-bench", "llama-bench", SCRIPTS},
    {.tool = "vLLM's benchmarks", "vllm bench|benchmark_(serving|throughput|latency)\\.py", SCRIPTS},
    {.tool = "trtexec", "trtexec ", SCRIPTS},
    {.tool = "MLPerf LoadGen", "mlperf_loadgen", SCRIPTS},
    {.tool = "hyperfine", "hyperfine ", SCRIPTS},
};

static rs_status follow(rs_benchmark *found, const sign *s, char *files, rs_error *err) {
    const char *first = rs_next_line(&files);
    if (!s->run)
        return rs_fail(err, RS_INVALID, "%s uses %s, but the command is yours to name: %s", first, s->tool,
                       s->advice ? s->advice : "give it with --run, after the recipe in docs/recipes.md");
    *found = (rs_benchmark){.tool = s->tool, .pip = s->pip, .needs_gpu = s->needs_gpu};
    RS_TRY(rs_string_set(&found->build, s->build, err));
    rs_text run = {0};
    rs_text_add(&run, s->run);
    if (s->after_file) {
        rs_text_add_shell_word(&run, first);
        rs_text_add(&run, s->after_file);
        for (const char *other; (other = rs_next_line(&files));)
            rs_note("relspeed: %s is a benchmark too; --run chooses", other);
    }
    return rs_text_take(&found->run, &run, err);
}

rs_status rs_find_benchmark(rs_benchmark *found, rs_error *err) {
    *found = (rs_benchmark){0};
    RS_TRY(rs_find_cmake_benchmark(found, err));
    if (!found->run) RS_TRY(find_pytest(found, err));
    for (const sign *s = signs; !found->run && s < signs + RS_COUNT(signs); s++) {
        char *files = rs_files_with(s->expression, s->files);
        rs_status status = files ? follow(found, s, files, err) : RS_OK;
        free(files);
        RS_TRY(status);
    }
    if (found->pip) return rs_string_set(&found->build, python_build(), err);
    if (found->run) return RS_OK;
    return rs_fail(err, RS_INVALID,
                   "found no benchmark here; name its command, as in `relspeed init --run ./bench`. "
                   "docs/recipes.md has the commands of the usual tools");
}

void rs_benchmark_free(rs_benchmark *benchmark) {
    free(benchmark->build);
    free(benchmark->run);
}
