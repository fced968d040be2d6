#include "reporter/isolate/redirect.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "reporter/git/git.h"

static const char python_script[] = {
#include "reporter/isolate/redirect.py.bytes"
};

static const char *const search_paths[] = {
    "PATH",           "LD_LIBRARY_PATH",    "LIBRARY_PATH",    "CPATH",
    "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH",
    "PYTHONPATH",     "NODE_PATH",          "CLASSPATH",       "RUBYLIB",
    "PERL5LIB",       "JULIA_LOAD_PATH"};

enum { PYTHON_TIMEOUT_S = 300 };

static rs_status add_variable(rs_redirect *redirect, rs_text *change, rs_error *err) {
    rs_status status = change->failed ? rs_fail_memory(err)
                                      : rs_json_push(&redirect->variables, json_string_nocheck(change->data), err);
    rs_text_free(change);
    return status;
}

/* The tree's folder goes in front of the checkout's, which stays for what only it has, such as a virtual environment.
 */
static rs_status redirect_search_path(rs_redirect *redirect, const char *name, const rs_redirect_spec *spec,
                                      rs_error *err) {
    rs_text change = {0};
    bool moved = false;
    rs_text_addf(&change, "%s=", name);
    for (const char *at = getenv(name); at && *at;) {
        rs_path entry, real;
        size_t length = strcspn(at, ":");
        snprintf(entry.text, sizeof entry.text, "%.*s", (int)length, at);
        const char *place = entry.text[0] == '/' && realpath(entry.text, real.text) ? real.text : entry.text;
        if (rs_path_inside(place, spec->checkout) || !strcmp(place, spec->checkout)) {
            rs_text_addf(&change, "%s%s:", spec->tree, place + strlen(spec->checkout));
            moved = true;
        }
        length += at[length] == ':';
        rs_text_add_bytes(&change, at, length);
        at += length;
    }
    if (moved) return add_variable(redirect, &change, err);
    rs_text_free(&change);
    return RS_OK;
}

/* Cargo takes the other side's products in a shared folder for up to date. */
static rs_status redirect_cargo(rs_redirect *redirect, const rs_redirect_spec *spec, rs_error *err) {
    if (!getenv("CARGO_TARGET_DIR")) return RS_OK;
    rs_text change = {0};
    rs_text_addf(&change, "CARGO_TARGET_DIR=%s/target", spec->folder);
    return add_variable(redirect, &change, err);
}

/* The interpreter beside a program that the command names by its path, as in "/opt/env/bin/pytest". */
static bool find_named_python(rs_path *python, const char *command, const char *folder) {
    for (const char *word = command; *word;) {
        int length = (int)strcspn(word, " \t\n;&|()\"'");
        const char *slash = memrchr(word, '/', (size_t)length), *home = getenv("HOME");
        int skipped = rs_after(word, "~/") ? 1 : rs_after(word, "$HOME/") ? 5 : 0;
        const char *start = skipped && home ? home : *word == '/' ? "" : folder;
        if (slash && (rs_after(slash, "/py") || rs_after(slash, "/torchrun"))) {
            snprintf(python->text, sizeof python->text, "%s/%.*s/python3", start, (int)(slash - word) - skipped,
                     word + skipped);
            if (access(python->text, X_OK) == 0) return true;
        }
        word += length + (word[length] != '\0');
    }
    return false;
}

/* The script prints "NAME=value" and a NUL for each change, and "build=COMMAND" for a build of its own. */
static rs_status read_changes(rs_redirect *redirect, const rs_process_result *result, rs_error *err) {
    for (const char *at = result->output; at < result->output + result->output_size; at += strlen(at) + 1) {
        const char *build = rs_after(at, "build=");
        RS_TRY(build ? rs_string_set(&redirect->build, build, err)
                     : rs_json_push(&redirect->variables, json_string_nocheck(at), err));
    }
    return RS_OK;
}

static rs_status run_python_script(rs_redirect *redirect, const rs_redirect_spec *spec, const char *files,
                                   rs_error *err) {
    const char *environment[RS_COUNT(search_paths) + 2] = {0};
    for (size_t i = 0; i < json_array_size(redirect->variables); i++)
        environment[i] = json_string_value(json_array_get(redirect->variables, i));
    rs_path named;
    bool is_named = find_named_python(&named, spec->run, spec->folder);
    /* A project may hold a few scripts on a machine that has no Python 3. */
    static const char launch[] = "python=$1; shift; \"$python\" -Sc 'import sys; sys.exit(sys.version_info < (3, 8))' "
                                 "2>/dev/null || exit 0; exec \"$python\" -Bc \"$@\"";
    const char *argv[] = {"/bin/sh",
                          "-c",
                          launch,
                          "-",
                          is_named ? named.text : "python3",
                          python_script,
                          spec->checkout,
                          spec->tree,
                          spec->spare,
                          spec->build || spec->prepare ? "builds" : "",
                          is_named ? "named" : "",
                          NULL};
    rs_process_spec process = {.argv = argv,
                               .folder = spec->folder,
                               .environment = environment,
                               .input = files,
                               .input_size = strlen(files),
                               .timeout_s = PYTHON_TIMEOUT_S};
    rs_process_result result;
    rs_status status;
    RS_CHECK(rs_process_run(&result, &process, err));
    RS_CHECK(rs_process_check(&result, err));
    status = read_changes(redirect, &result, err);
done:
    if (status != RS_OK && status != RS_INTERRUPTED)
        rs_error_prefix(err, "looking for installed copies of the project's Python packages");
    free(result.output);
    return status;
}

static rs_status redirect_python(rs_redirect *redirect, const rs_redirect_spec *spec, rs_error *err) {
    char *files;
    rs_git_context in_tree = {.folder = spec->tree, .environment = RS_GIT_ARGS(RS_GIT_OWN_REPOSITORY)};
    RS_TRY(rs_git(&files, &in_tree,
                  RS_GIT_ARGS("-c", "core.quotePath=false", "ls-files", "--", "*.py", "*pyproject.toml"), err));
    rs_status status = *files ? run_python_script(redirect, spec, files, err) : RS_OK;
    free(files);
    return status;
}

rs_status rs_redirect_make(rs_redirect *redirect, const rs_redirect_spec *spec, rs_error *err) {
    if (strcmp(spec->tree, spec->checkout) != 0) {
        for (size_t i = 0; i < RS_COUNT(search_paths); i++)
            RS_TRY(redirect_search_path(redirect, search_paths[i], spec, err));
        RS_TRY(redirect_cargo(redirect, spec, err));
    }
    return redirect_python(redirect, spec, err);
}

void rs_redirect_free(rs_redirect *redirect) {
    json_decref(redirect->variables);
    free(redirect->build);
    *redirect = (rs_redirect){0};
}
