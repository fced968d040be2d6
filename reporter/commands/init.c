/* relspeed init: a starting config and workflow for the repository that it is run in. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "reporter/commands/commands.h"
#include "reporter/git/remote.h"
#include "reporter/init/project.h"
#include "reporter/init/search.h"
#include "reporter/init/workflow.h"
#include "reporter/judge/rules.h"
#include "reporter/secrets/text.h"

#define CONFIG "relspeed.json"
#define GITLAB_ROOT_FILE ".gitlab-ci.yml"

typedef struct {
    const char *build, *run, *source, *anchor;
    rs_workflow_kind forge;
    bool force;
} settings;

static const rs_option options[] = {
    {"build", RS_OPTION_TEXT, offsetof(settings, build), .value = "CMD",
     .help = "builds the benchmark, from the repository's root; else guessed"},
    {"run", RS_OPTION_TEXT, offsetof(settings, run), .value = "CMD",
     .help = "the benchmark; else sought in the repository"},
    {"forge", RS_OPTION_CHOICE, offsetof(settings, forge), .choices = RS_WORKFLOW_KINDS,
     .help = "whose workflow to write; guessed from the remote `origin`, or from the CI's files"},
    {"source", RS_OPTION_TEXT, offsetof(settings, source), .value = "URL[@REV]",
     .help =
         "the repository that the job gets relspeed from; else the one, and the commit, that this program came from"},
    {"anchor", RS_OPTION_TEXT, offsetof(settings, anchor), .value = "REV",
     .help = "hold the default branch to this commit's speed; also sets or moves it in a config that exists"},
    {"force", RS_OPTION_FLAG, offsetof(settings, force), .help = "replace the config and the workflow if they exist"},
};
static const rs_option_group group = RS_OPTION_GROUP("Options", options);

/* All is worked out before the first file is written. */
typedef struct {
    json_t *config;
    bool config_changed;
    rs_benchmark benchmark;
    rs_source source;
    rs_workflow workflow;
} plan;

static rs_status enter_root(rs_error *err) {
    if (rs_checkout_is_absent())
        return rs_fail(err, RS_INVALID, "this folder is in no git repository; run `relspeed init` in your project");
    char *root;
    RS_TRY(rs_git(&root, NULL, RS_GIT_ARGS("rev-parse", "--show-toplevel"), err));
    rs_status status = chdir(root) == 0 ? RS_OK : rs_fail(err, RS_IO, "%s: cannot enter it: %s", root, strerror(errno));
    free(root);
    return status;
}

/* Asks only a person at a terminal; for anyone else the answer is no. */
static bool agrees_to(const char *question) {
    char answer[16];
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) return false;
    printf("\n%s [y/N] ", question);
    fflush(stdout);
    return fgets(answer, sizeof answer, stdin) && rs_after_any_case(answer, "y");
}

static rs_status keep_config(plan *p, const settings *s, rs_error *err) {
    if (s->build || s->run) return rs_fail(err, RS_INVALID, CONFIG " exists; edit it, or replace it with --force");
    RS_TRY(rs_json_load(&p->config, CONFIG, err));
    if (!json_is_object(p->config)) return rs_fail(err, RS_INVALID, CONFIG ": a config is one JSON object: {...}");
    const char *run = rs_json_get_string(p->config, "run");
    if (run && strstr(run, "pytest")) p->benchmark.pip = "pytest pytest-benchmark";
    RS_TRY(rs_string_set(&p->benchmark.build, rs_json_get_string(p->config, "build"), err));
    return rs_string_set(&p->benchmark.run, run ? run : "", err);
}

static rs_status make_config(plan *p, const settings *s, rs_error *err) {
    rs_benchmark *benchmark = &p->benchmark;
    if (s->run && *s->run) {
        if (rs_after(s->run, "python") || rs_after(s->run, "pytest"))
            benchmark->pip = strstr(s->run, "pytest") ? "pytest pytest-benchmark" : "";
        RS_TRY(rs_string_set(&benchmark->run, s->run, err));
        bool builds_itself = rs_after(s->run, "bazel") || (benchmark->pip && rs_is_python_project());
        RS_TRY(rs_string_set(&benchmark->build, builds_itself ? NULL : rs_guess_build(), err));
        if (benchmark->build && !s->build)
            puts("The build is a guess. If an option must switch the benchmark on, add it in " CONFIG ".");
    } else {
        RS_TRY(rs_find_benchmark(benchmark, err));
        printf("Found a benchmark that uses %s.\n", benchmark->tool);
    }
    if (s->build) RS_TRY(rs_string_set(&benchmark->build, *s->build ? s->build : NULL, err));
    if (rs_hide_secrets(benchmark->build) || rs_hide_secrets(benchmark->run))
        return rs_fail(err, RS_INVALID,
                       "the command holds a secret, which " CONFIG
                       " would publish; name its variable instead, in single quotes: '$NAME'");
    if (benchmark->build) RS_TRY(rs_json_put(&p->config, "build", rs_json_string(benchmark->build), err));
    RS_TRY(rs_json_put(&p->config, "run", rs_json_string(benchmark->run), err));
    p->config_changed = true;
    return rs_json_put(&p->config, "min_speed", rs_json_number(RS_DEFAULT_MIN_SPEED), err);
}

/* The config gets the commit's id, since a name can move. */
static rs_status plan_anchor(plan *p, const settings *s, rs_error *err) {
    static const char offer[] =
        "Small losses can add up. Hold the default branch to the speed of this commit, as its anchor?";
    if (!s->anchor && (!p->config_changed || !agrees_to(offer))) return RS_OK;
    char *commit;
    RS_TRY(rs_git_resolve(&commit, NULL, s->anchor ? s->anchor : "HEAD", err));
    rs_status status = rs_json_put(&p->config, "anchor", json_string(commit), err);
    free(commit);
    p->config_changed = true;
    return status;
}

static rs_status plan_workflow(plan *p, settings *s, const rs_args *args, rs_error *err) {
    rs_status status;
    char *remote = NULL;
    rs_text origin = {0};
    RS_CHECK(rs_git(&remote, NULL, RS_GIT_ARGS("ls-remote", "--get-url", "origin"), err));
    rs_remote_add_web_url(&origin, remote);
    if (rs_args_source(args, "forge") != RS_FROM_FLAG)
        RS_CHECK(rs_guess_hosting(&s->forge, rs_text_view(&origin), err));
    if (s->forge == RS_WORKFLOW_NONE) goto done;
    RS_CHECK(rs_choose_source(&p->source, s->source, rs_text_view(&origin), s->forge, err));
    status = rs_workflow_make(&p->workflow, s->forge, &p->source, &p->benchmark, err);
done:
    rs_text_free(&origin);
    free(remote);
    return status;
}

static rs_status write_file(const char *path, const char *text, bool force, rs_error *err) {
    if (rs_is_present(path) && !force) {
        printf("Kept %s, which exists\n", path);
        return RS_OK;
    }
    const char *slash = strrchr(path, '/');
    char folder[64];
    snprintf(folder, sizeof folder, "%.*s", slash ? (int)(slash - path) : 0, path);
    if (slash) RS_TRY(rs_make_folders(folder, err));
    RS_TRY(rs_file_write(path, text, strlen(text), err));
    printf("Wrote %s\n", path);
    return RS_OK;
}

static rs_status write_config(const plan *p, rs_error *err) {
    rs_text text = {0};
    rs_json_write(&text, p->config);
    rs_status status = text.failed ? rs_fail_memory(err) : write_file(CONFIG, text.data, p->config_changed, err);
    if (status == RS_OK && p->config_changed) fputs(text.data, stdout);
    rs_text_free(&text);
    return status;
}

static rs_status write_files(const plan *p, const settings *s, rs_error *err) {
    const rs_workflow *workflow = &p->workflow;
    RS_TRY(write_config(p, err));
    for (size_t i = 0; i < workflow->count; i++)
        RS_TRY(write_file(workflow->paths[i], workflow->texts[i], s->force, err));
    if (s->forge != RS_WORKFLOW_GITLAB) return RS_OK;
    char include[64];
    snprintf(include, sizeof include, "include: %s\n", workflow->paths[0]);
    return write_file(GITLAB_ROOT_FILE, include, false, err);
}

static void print_steps_for_ci(const plan *p, const settings *s) {
    const char *path = p->workflow.paths[0];
    printf("- See that %s installs what the build and the benchmark need, and has a GPU if they use one.\n", path);
    printf("- The job gets relspeed from %s, at commit %.12s.\n", p->source.url, p->source.commit);
    if (p->source.is_guess)
        puts("  Push that commit there, readable without a login, or change the address with --source.");
    if (s->forge == RS_WORKFLOW_GITLAB)
        printf("- See that " GITLAB_ROOT_FILE " includes %s, set the variable RELSPEED_TOKEN, and commit.\n", path);
    else
        printf("- Commit these files, and require the status \"%s\" in the branch's protection.\n",
               s->forge == RS_WORKFLOW_GITHUB ? "relspeed" : "relspeed*");
}

static void print_next_steps(const plan *p, const settings *s) {
    puts("\nNext:");
    if (p->workflow.count)
        print_steps_for_ci(p, s);
    else
        puts("- Commit the config, and run `relspeed ci` in your CI.");
    if (!json_object_get(p->config, "anchor"))
        puts("- So that small losses cannot add up, `relspeed init --anchor HEAD` holds the default branch to today's "
             "speed.");
    puts("- Try a first comparison, of your working tree against its last commit:\n"
         "    relspeed compare --git HEAD --save noise.json\n"
         "- With no change between the two, that also shows which min_speed this machine can hold:\n"
         "    relspeed calibrate noise.json");
}

/* Returns only if it is declined, or cannot start. */
static rs_status offer_first_comparison(rs_error *err) {
    if (!agrees_to("Run the first comparison now?")) return RS_OK;
    rs_path program;
    RS_TRY(rs_path_of_program(&program, err));
    execl(program.text, "relspeed", "compare", "--git", "HEAD", "--save", "noise.json", (char *)NULL);
    return rs_fail(err, RS_IO, "cannot start %s: %s", program.text, strerror(errno));
}

static rs_status run(int *exit_code, void *untyped, rs_args *args, rs_error *err) {
    *exit_code = 0;
    rs_status status;
    settings *s = untyped;
    plan p = {0};
    RS_CHECK(enter_root(err));
    bool keeps = rs_is_present(CONFIG) && !s->force;
    RS_CHECK(keeps ? keep_config(&p, s, err) : make_config(&p, s, err));
    if (keeps && s->anchor) {
        RS_CHECK(plan_anchor(&p, s, err));
        RS_CHECK(write_config(&p, err));
        goto done;
    }
    RS_CHECK(plan_workflow(&p, s, args, err));
    RS_CHECK(plan_anchor(&p, s, err));
    RS_CHECK(write_files(&p, s, err));
    print_next_steps(&p, s);
    status = offer_first_comparison(err);
done:
    json_decref(p.config);
    rs_benchmark_free(&p.benchmark);
    rs_source_free(&p.source);
    rs_workflow_free(&p.workflow);
    return status;
}

const rs_command rs_init_command = {
    .name = "init",
    .summary = "Write a starting config and CI workflow for this repository",
    .details =
        "It writes " CONFIG " and a workflow at the repository's root, and keeps any that exists. It commits nothing.\n"
        "Where origin's name does not tell the forge, it asks that server for its version.",
    .examples = "relspeed init\nrelspeed init --build make --run ./bench --forge gitea",
    .settings_size = sizeof(settings),
    .groups = {{&group, 0}},
    .run = run,
};
