/* relspeed init: a starting config and workflow for the repository that it is run in. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "reporter/commands/commands.h"
#include "reporter/git/remote.h"
#include "reporter/init/project.h"
#include "reporter/init/workflow.h"
#include "reporter/judge/rules.h"

#define CONFIG "relspeed.json"
#define GITLAB_ROOT_FILE ".gitlab-ci.yml"

typedef struct {
    const char *build, *run, *source;
    rs_workflow_kind forge;
    bool force;
} settings;

static const rs_option options[] = {
    {"build", RS_OPTION_TEXT, offsetof(settings, build), .value = "CMD",
     .help = "builds the benchmark, from the repository's root; guessed for CMake, Meson, Cargo and make"},
    {"run", RS_OPTION_TEXT, offsetof(settings, run), .value = "CMD",
     .help = "the benchmark; guessed for Google Benchmark and nvbench under CMake, for Go and for pytest-benchmark"},
    {"forge", RS_OPTION_CHOICE, offsetof(settings, forge), .choices = RS_WORKFLOW_KINDS,
     .help = "whose workflow to write; guessed from the remote `origin`, or from the CI's files"},
    {"source", RS_OPTION_TEXT, offsetof(settings, source), .value = "URL",
     .help = "the repository that the workflow builds relspeed from; else one called relspeed, beside this one"},
    {"force", RS_OPTION_FLAG, offsetof(settings, force), .help = "replace the config and the workflow if they exist"},
};
static const rs_option_group group = RS_OPTION_GROUP("Options", options);

/* All is worked out before the first file is written. */
typedef struct {
    char *config; /* NULL where the present one stays */
    char *source, *workflow;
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

static rs_status plan_config(plan *p, const settings *s, rs_error *err) {
    if (rs_is_present(CONFIG) && !s->force) {
        if (!s->build && !s->run) return RS_OK;
        return rs_fail(err, RS_INVALID, CONFIG " exists; edit it, or replace it with --force");
    }
    rs_status status = RS_OK;
    char *guessed = NULL;
    json_t *config = NULL;
    rs_text text = {0};
    if (!s->run) RS_CHECK(rs_guess_run(&guessed, err));
    const char *build = s->build ? s->build : rs_guess_build(), *run = s->run ? s->run : guessed;
    if (!run || !*run)
        RS_CHECK(rs_fail(err, RS_INVALID,
                         "found no benchmark here; name its command, as in `relspeed init --run ./bench`. "
                         "docs/recipes.md has the commands of the usual tools"));
    if (build && *build) RS_CHECK(rs_json_put(&config, "build", rs_json_string(build), err));
    RS_CHECK(rs_json_put(&config, "run", rs_json_string(run), err));
    RS_CHECK(rs_json_put(&config, "min_speed", rs_json_number(RS_DEFAULT_MIN_SPEED), err));
    rs_json_write(&text, config);
    status = rs_text_take(&p->config, &text, err);
done:
    json_decref(config);
    free(guessed);
    return status;
}

static rs_status choose_source(plan *p, const settings *s, const char *origin, rs_error *err) {
    if (s->source) {
        rs_text given = {0};
        rs_remote_add_web_url(&given, s->source);
        return rs_text_take(&p->source, &given, err);
    }
    if (!*origin) return rs_string_set(&p->source, "https://HOST/OWNER/relspeed", err);
    return rs_string_format(&p->source, err, "%.*s/relspeed", (int)(strrchr(origin, '/') - origin), origin);
}

static rs_status plan_workflow(plan *p, settings *s, const rs_args *args, rs_error *err) {
    rs_status status;
    char *remote = NULL;
    rs_text origin = {0};
    RS_CHECK(rs_git(&remote, NULL, RS_GIT_ARGS("ls-remote", "--get-url", "origin"), err));
    rs_remote_add_web_url(&origin, remote);
    if (rs_args_source(args, "forge") != RS_FROM_FLAG)
        RS_CHECK(rs_workflow_guess(&s->forge, rs_text_view(&origin), err));
    if (s->forge == RS_WORKFLOW_NONE) goto done;
    RS_CHECK(choose_source(p, s, rs_text_view(&origin), err));
    status = rs_workflow_make(&p->workflow, s->forge, p->source, err);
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

static rs_status write_files(const plan *p, const settings *s, rs_error *err) {
    RS_TRY(write_file(CONFIG, p->config ? p->config : "", p->config != NULL, err));
    if (p->config) fputs(p->config, stdout);
    if (!p->workflow) return RS_OK;
    const char *path = rs_workflow_path(s->forge);
    RS_TRY(write_file(path, p->workflow, s->force, err));
    if (s->forge != RS_WORKFLOW_GITLAB) return RS_OK;
    char include[64];
    snprintf(include, sizeof include, "include: %s\n", path);
    return write_file(GITLAB_ROOT_FILE, include, false, err);
}

static void print_next_steps(const plan *p, const settings *s) {
    puts("\nNext:\n"
         "- Try it, on your working tree against its last commit:\n"
         "    relspeed compare --git HEAD --save noise.json\n"
         "- With no change between the two, that also shows which min_speed this machine can hold:\n"
         "    relspeed calibrate noise.json");
    if (!p->workflow) {
        puts("- Commit the config, and run `relspeed ci` in your CI.");
        return;
    }
    const char *path = rs_workflow_path(s->forge);
    printf("- In %s, install what your build needs.\n", path);
    if (!s->source)
        printf("- The job builds relspeed from %s.\n"
               "  Push a copy there that it can read without a login, or change the address in that file.\n",
               p->source);
    if (s->forge == RS_WORKFLOW_GITLAB)
        printf("- See that " GITLAB_ROOT_FILE " includes %s, set the variable RELSPEED_TOKEN, and commit.\n", path);
    else
        puts("- Commit both files, and require the status \"relspeed\" in the branch's protection.");
}

static rs_status run(int *exit_code, void *untyped, rs_args *args, rs_error *err) {
    *exit_code = 0;
    rs_status status;
    settings *s = untyped;
    plan p = {0};
    RS_CHECK(enter_root(err));
    RS_CHECK(plan_config(&p, s, err));
    RS_CHECK(plan_workflow(&p, s, args, err));
    RS_CHECK(write_files(&p, s, err));
    print_next_steps(&p, s);
done:
    free(p.config);
    free(p.source);
    free(p.workflow);
    return status;
}

const rs_command rs_init_command = {
    .name = "init",
    .summary = "Write a starting config and CI workflow for this repository",
    .details = "It writes " CONFIG " and a workflow at the repository's root, and keeps any that exists. It builds, "
               "commits and sends nothing.",
    .examples = "relspeed init\nrelspeed init --build make --run ./bench --forge gitea",
    .settings_size = sizeof(settings),
    .groups = {{&group, 0}},
    .run = run,
};
