#include "reporter/ci/base_files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "reporter/git/checkout.h"
#include "reporter/measure/baselines.h"

typedef struct {
    rs_base_files *files;
    const rs_compare_flags *flags;
    const char *base;
    char *top, *prefix; /* of the checkout, and of the current folder in it */
    rs_path tree;
} search;

/* A whole checkout follows links, submodules and Git LFS as the base had them. */
static rs_status check_out_base(search *s, rs_error *err) {
    if (s->tree.text[0]) return RS_OK;
    RS_TRY(rs_scratch_open(&s->files->scratch, err));
    RS_TRY(rs_path_join(&s->tree, s->files->scratch.path.text, "base", err));
    return rs_git_check_out(s->tree.text, s->top, s->base, s->base, &s->flags->build.remote, err);
}

/* What follows the checkout's root in an absolute path, which may reach that root through links; else NULL. */
static const char *path_in_checkout(const char *path, const char *top) {
    for (const char *slash = path; *path == '/' && (slash = strchr(slash + 1, '/'));) {
        rs_path start, resolved;
        snprintf(start.text, sizeof start.text, "%.*s", (int)(slash - path), path);
        if (realpath(start.text, resolved.text) && strcmp(resolved.text, top) == 0) return slash + 1;
    }
    return NULL;
}

/* Sets `in_base` to the base's counterpart of a path, which need not exist; it stays empty for one outside. */
static rs_status find_counterpart(rs_path *in_base, search *s, const char *path, rs_error *err) {
    const char *inside = path_in_checkout(path, s->top);
    in_base->text[0] = '\0';
    if (path[0] == '/' && !inside) return RS_OK;
    RS_TRY(check_out_base(s, err));
    rs_path folder;
    RS_TRY(rs_path_join(&folder, s->tree.text, inside ? "" : s->prefix, err));
    return rs_path_join(in_base, folder.text, inside ? inside : path, err);
}

static bool have_other_content(const char *a, const char *b) {
    uint64_t of_a, of_b;
    return rs_file_hash(&of_a, a) && rs_file_hash(&of_b, b) && of_a != of_b;
}

static rs_status use_file(search *s, rs_role role, const char **text, rs_error *err) {
    const char *suite = s->flags->suite.suite;
    rs_path counterpart, in_head, *in_base = &s->files->paths[role];
    if (!*text || rs_after(*text, RS_HISTORY_SIDE)) return RS_OK;
    if (!rs_names_baseline(*text) && strpbrk(*text, " \t\n<>|;&$")) return RS_OK;
    RS_TRY(find_counterpart(&counterpart, s, *text, err));
    if (!counterpart.text[0]) return RS_OK;
    bool head_has_it = rs_names_baseline(*text) && rs_baseline_find(&in_head, *text, suite, err) == RS_OK;
    if (rs_names_baseline(counterpart.text) && rs_baseline_find(in_base, counterpart.text, suite, err) == RS_OK) {
        s->files->edited |= head_has_it && have_other_content(in_base->text, in_head.text);
        *text = in_base->text;
        return rs_string_format(&s->files->names[role], err, "%s at %.8s", rs_path_inside(in_base->text, s->tree.text),
                                s->base);
    }
    if (!head_has_it || !rs_git_may_come_from_commit(in_head.text)) return RS_OK;
    return rs_fail(err, RS_INVALID, "the base's commit has no baseline %s, and a change cannot bring its own",
                   in_head.text);
}

rs_status rs_base_files_use(rs_base_files *files, rs_compare_flags *flags, const char *base, rs_error *err) {
    search s = {.files = files, .flags = flags, .base = base};
    rs_status status;
    RS_CHECK(rs_git(&s.top, NULL, RS_GIT_ARGS("rev-parse", "--show-toplevel"), err));
    RS_CHECK(rs_git(&s.prefix, NULL, RS_GIT_ARGS("rev-parse", "--show-prefix"), err));
    RS_CHECK(use_file(&s, RS_BASE, &flags->side.sides[RS_BASE], err));
    RS_CHECK(use_file(&s, RS_REFERENCE, &flags->side.sides[RS_REFERENCE], err));
done:
    free(s.top);
    free(s.prefix);
    return status;
}

rs_status rs_base_files_name(rs_comparison *comparison, const rs_base_files *files, rs_error *err) {
    for (rs_role role = 0; role < RS_N_ROLES; role++)
        if (files->names[role] && comparison->sides[role].file)
            RS_TRY(rs_string_set(&comparison->sides[role].file, files->names[role], err));
    return RS_OK;
}

void rs_base_files_free(rs_base_files *files) {
    rs_scratch_close(&files->scratch);
    for (rs_role role = 0; role < RS_N_ROLES; role++) free(files->names[role]);
}
