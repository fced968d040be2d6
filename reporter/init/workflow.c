#include "reporter/init/workflow.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/decode.h"
#include "base/text.h"
#include "reporter/git/git.h"
#include "reporter/init/project.h"
#include "reporter/init/search.h"

static const char github_template[] = {
#include "templates/github/speed.yml.bytes"
};
static const char github_forks_template[] = {
#include "templates/github/speed-forks.yml.bytes"
};
static const char gitea_template[] = {
#include "templates/gitea/speed.yml.bytes"
};
static const char gitlab_template[] = {
#include "templates/gitlab/speed.yml.bytes"
};

static const struct {
    rs_workflow_kind kind;
    const char *path, *text;
} files[] = {
    {RS_WORKFLOW_GITHUB, ".github/workflows/speed.yml", github_template},
    {RS_WORKFLOW_GITHUB, ".github/workflows/speed-forks.yml", github_forks_template},
    {RS_WORKFLOW_GITLAB, ".gitlab/speed.yml", gitlab_template},
    {RS_WORKFLOW_GITEA, ".gitea/workflows/speed.yml", gitea_template},
    {RS_WORKFLOW_FORGEJO, ".forgejo/workflows/speed.yml", gitea_template},
};

#define INSTALL_HERE "# Install here what the build and the benchmark need.\n"
#define APT(packages) "{ apt-get update -qq && apt-get install -qq " packages "; }"

/* Replaces every `old`; a template need not have one. */
__attribute__((format(printf, 4, 5))) static rs_status replace(char **text, const char *old, rs_error *err,
                                                               const char *format, ...) {
    char new[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(new, sizeof new, format, arguments);
    va_end(arguments);
    for (size_t done = 0; strstr(*text + done, old);) {
        const char *found = strstr(*text + done, old);
        done = (size_t)(found - *text) + strlen(new);
        RS_TRY(rs_string_format(text, err, "%.*s%s%s", (int)(found - *text), *text, new, found + strlen(old)));
    }
    return RS_OK;
}

/* Origin's, or else the one of the usual names that exists, or else the current one. */
static rs_status fit_default_branch(char **text, rs_error *err) {
    static const char *const ways[][6] = {
        {"for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/origin/HEAD"},
        {"for-each-ref", "--format=%(refname:lstrip=2)", "--count=1", "refs/heads/main", "refs/heads/master"},
        {"branch", "--show-current"}};
    char *branch = NULL;
    for (size_t i = 0; i < RS_COUNT(ways) && (!branch || !*branch); i++) {
        RS_TRY(rs_string_set(&branch, NULL, err));
        rs_git(&branch, NULL, ways[i], &(rs_error){0});
    }
    bool plain = branch && *branch && !branch[strspn(branch, RS_PLAIN_CHARACTERS "/")];
    rs_status status = plain ? replace(text, "branches: [main]", err, "branches: [\"%s\"]", branch) : RS_OK;
    free(branch);
    return status;
}

/* Higher is better. GitLab refuses the whole pipeline if a job names a stage that it lacks. */
static int rank_stage(const char *stage) {
    if (*stage == '.') return 0;
    return strcasestr(stage, "bench") || strcasestr(stage, "perf") ? 3 : strcasestr(stage, "test") ? 2 : 1;
}

/* The list is in brackets, or on lines that start with a dash; it ends where the next key begins. */
static rs_status fit_stage(char **text, rs_error *err) {
    char *root, *line, best[128] = "";
    if (!rs_is_present(".gitlab-ci.yml")) return RS_OK;
    RS_TRY(rs_load_text(&root, ".gitlab-ci.yml", err));
    bool inside = false;
    for (char *cursor = root; (line = rs_next_line(&cursor));) {
        line[strcspn(line, "#")] = '\0';
        if (!strchr(" -]", *line)) inside = rs_after(line, "stages:");
        if (rs_after(line, "stages:")) line += strlen("stages:");
        for (char *item, *rest; inside && (item = strtok_r(line, ",[]\"'", &rest)); line = NULL) {
            item = rs_trim(item + strspn(item, " -"));
            if (*item && *item != '&' && rank_stage(item) > (*best ? rank_stage(best) : 0))
                snprintf(best, sizeof best, "%s", item);
        }
    }
    free(root);
    return *best ? replace(text, "stage: test", err, "stage: \"%s\"", best) : RS_OK;
}

/* GitHub's machines have the usual tools. The others' jobs run as root in a container that may not. */
static void add_installs(rs_text *lines, const char *start, rs_workflow_kind kind, const rs_benchmark *benchmark) {
    static const struct {
        const char *word, *command;
    } tools[] = {
        {"cmake ", "command -v cmake || " APT("cmake g++ make")},
        {"meson ", "command -v meson || " APT("meson g++")},
        {"make -j", "command -v make || " APT("g++ make")},
        {"cargo ", "command -v cargo || " APT("cargo")},
        {"go test", "command -v go || " APT("golang")},
        {"python3 ", "python3 -m ensurepip --version || " APT("python3-venv")},
    };
    for (size_t i = 0; kind != RS_WORKFLOW_GITHUB && i < RS_COUNT(tools); i++)
        if (rs_after(benchmark->run, tools[i].word) || (benchmark->build && rs_after(benchmark->build, tools[i].word)))
            rs_text_addf(lines, "%s%s\n", start, tools[i].command);
    if (!benchmark->pip) return;
    bool gitlab = kind == RS_WORKFLOW_GITLAB;
    rs_text_addf(lines, "%s%s\n", start,
                 gitlab ? "python3 -m venv --system-site-packages /tmp/venv && export PATH=\"/tmp/venv/bin:$PATH\""
                        : "python3 -m venv --system-site-packages \"$RUNNER_TEMP/venv\" && echo "
                          "\"$RUNNER_TEMP/venv/bin\" >> \"$GITHUB_PATH\"");
    const char *project = rs_is_python_project()              ? " ."
                          : rs_is_present("requirements.txt") ? " -r requirements.txt"
                                                              : "";
    if (*project || *benchmark->pip)
        rs_text_addf(lines, "%spython3 -m pip install%s%s%s\n", start, project, *benchmark->pip ? " " : "",
                     benchmark->pip);
}

static rs_status fit_installs(char **text, rs_workflow_kind kind, const rs_benchmark *benchmark, rs_error *err) {
    rs_text lines = {0};
    add_installs(&lines, kind == RS_WORKFLOW_GITLAB ? "    - " : "      - run: ", kind, benchmark);
    rs_status status =
        lines.failed ? rs_fail_memory(err) : replace(text, INSTALL_HERE, err, INSTALL_HERE "%s", rs_text_view(&lines));
    rs_text_free(&lines);
    return status;
}

static rs_status fit_to_repository(char **text, rs_workflow_kind kind, const rs_benchmark *benchmark, rs_error *err) {
    if (rs_any_file_has("path *=", ".gitmodules")) {
        RS_TRY(replace(text, "submodules: false", err, "submodules: recursive"));
        RS_TRY(replace(text, "GIT_SUBMODULE_STRATEGY: none", err, "GIT_SUBMODULE_STRATEGY: recursive"));
    }
    if (benchmark->needs_gpu)
        RS_TRY(replace(text, "runs-on: ubuntu-latest", err, "runs-on: self-hosted # a machine with a GPU"));
    RS_TRY(kind == RS_WORKFLOW_GITLAB ? fit_stage(text, err) : fit_default_branch(text, err));
    return fit_installs(text, kind, benchmark, err);
}

static rs_status fit_source(char **text, rs_workflow_kind kind, const rs_source *source, rs_error *err) {
    RS_TRY(replace(text, "relspeed@COMMIT", err, "relspeed@%s", source->commit));
    RS_TRY(replace(text, "REVISION: COMMIT", err, "REVISION: \"%s\"", source->commit));
    if (kind != RS_WORKFLOW_GITHUB) return replace(text, "https://HOST/OWNER/relspeed", err, "%s", source->url);
    return replace(text, "OWNER/relspeed", err, "%s", source->url + rs_server_length(source->url) + 1);
}

rs_status rs_workflow_make(rs_workflow *workflow, rs_workflow_kind kind, const rs_source *source,
                           const rs_benchmark *benchmark, rs_error *err) {
    for (size_t i = 0; i < RS_COUNT(files); i++) {
        if (files[i].kind != kind) continue;
        char **text = &workflow->texts[workflow->count];
        workflow->paths[workflow->count++] = files[i].path;
        RS_TRY(rs_string_set(text, files[i].text, err));
        RS_TRY(fit_source(text, kind, source, err));
        if (workflow->count == 1) RS_TRY(fit_to_repository(text, kind, benchmark, err));
    }
    return RS_OK;
}

void rs_workflow_free(rs_workflow *workflow) {
    for (size_t i = 0; i < workflow->count; i++) free(workflow->texts[i]);
}
