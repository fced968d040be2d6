#include "reporter/ci/config.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/decode.h"
#include "base/json.h"
#include "base/process.h"
#include "base/progress.h"
#include "reporter/git/git.h"

/* These say which change is judged, and whether it is told. They are needed before the base is known, so a config that
 * set them would be the change's own. */
static rs_status apply_without_job_keys(rs_args *args, json_t *config, const char *place, rs_error *err) {
    static const char *const job_keys[] = {"pr", "sha", "dry_run", "dry-run", "no_post", "no-post"};
    json_t *rest = json_copy(config);
    if (config && !rest) return rs_fail_memory(err);
    for (size_t i = 0; i < RS_COUNT(job_keys); i++)
        if (json_object_del(rest, job_keys[i]) == 0)
            rs_note("relspeed: %s: \"%s\" is ignored, as `ci` takes it only as a flag", place, job_keys[i]);
    rs_status status = rs_args_apply_config(args, rest, place, err);
    json_decref(rest);
    return status;
}

/* `gate` is one of the structs that `args` fills. */
static rs_status apply(rs_args *args, json_t *config, const char *place, const rs_gate_flags *gate, rs_error *err) {
    RS_TRY(apply_without_job_keys(args, config, place, err));
    rs_rules rules = RS_DEFAULT_RULES;
    rs_status status = rs_rules_set_thresholds(&rules, gate->thresholds, err);
    if (status != RS_OK) rs_error_prefix(err, "%s", place);
    rs_rules_free(&rules);
    return status;
}

rs_status rs_config_use_head(json_t **config, rs_args *args, const rs_suite_flags *suite, const rs_gate_flags *gate,
                             rs_error *err) {
    *config = NULL;
    if (rs_args_source(args, "config") == RS_FROM_DEFAULT && access(suite->config, F_OK) != 0) return RS_OK;
    RS_TRY(rs_json_load(config, suite->config, err));
    return apply(args, *config, suite->config, gate, err);
}

/* `name` starts at the repository's root. The file may be a link, and may hold NULs if it is UTF-16. */
static rs_status read_committed(json_t **config, const char *commit, const char *name, rs_error *err) {
    rs_status status;
    rs_process_result result = {0};
    char *query = NULL, *text = NULL;
    RS_CHECK(rs_string_format(&query, err, "%s:%s\n", commit, name));
    rs_process_spec spec = {.argv = RS_GIT_ARGS("git", "cat-file", "--batch=%(objecttype)", "--follow-symlinks"),
                            .input = query,
                            .input_size = strlen(query)};
    RS_CHECK(rs_process_run(&result, &spec, err));
    RS_CHECK(rs_process_check(&result, err));
    const char *bytes = rs_after(result.output, "blob\n");
    RS_CHECK(bytes ? RS_OK : rs_fail(err, RS_INVALID, "it is no file"));
    RS_CHECK(rs_decode_text(&text, bytes, result.output_size - (size_t)(bytes - result.output) - 1, err));
    status = rs_json_parse(config, text, err);
done:
    free(result.output);
    free(query);
    free(text);
    return status;
}

static void remark_on_edits(rs_text *remark, const char *path, json_t *base, json_t *head) {
    rs_text keys = {0};
    const char *key;
    json_t *value;
    json_object_foreach(base, key, value) {
        if (!json_equal(value, json_object_get(head, key))) rs_text_addf(&keys, ", %s", key);
    }
    json_object_foreach(head, key, value) {
        if (!json_object_get(base, key)) rs_text_addf(&keys, ", %s", key);
    }
    if (keys.size)
        rs_text_addf(remark, "The head's %s differs from the base's (%s). The base's thresholds and settings apply.",
                     path, keys.data + 2);
    rs_text_free(&keys);
}

/* A base that does not say what to measure leaves that to the head. */
static rs_status borrow_commands(json_t *base, const json_t *head, rs_error *err) {
    static const char *const keys[] = {"build", "prepare", "run", "base", "head", "reference", "tables"};
    if (json_object_get(base, "run") || json_object_get(base, "head")) return RS_OK;
    for (size_t i = 0; i < RS_COUNT(keys); i++) {
        json_t *command = json_object_get(head, keys[i]);
        if (command && !json_object_get(base, keys[i])) RS_TRY(rs_json_put(&base, keys[i], json_incref(command), err));
    }
    return RS_OK;
}

static rs_status use_committed(rs_text *remark, rs_args *args, const char *path, const rs_gate_flags *gate,
                               json_t *head, const char *commit, const char *name, rs_error *err) {
    rs_status status;
    json_t *base = NULL;
    RS_CHECK(read_committed(&base, commit, name, err));
    if (json_is_object(base)) RS_CHECK(borrow_commands(base, head, err));
    RS_CHECK(apply(args, base, path, gate, err));
    remark_on_edits(remark, path, base, head);
done:
    json_decref(base);
    if (status != RS_INVALID) return status;
    /* Else no change could ever repair it. */
    rs_text_addf(remark, "The base's %s is not valid, so the head's thresholds were used: %s", path, err->message);
    return apply(args, head, path, gate, err);
}

rs_status rs_config_use_base(rs_text *remark, rs_args *args, const rs_suite_flags *suite, const rs_gate_flags *gate,
                             json_t *head, const char *base, rs_error *err) {
    const char *path = suite->config;
    char *name;
    rs_git_context in_english = {.environment = RS_GIT_ARGS("LC_ALL=C")};
    rs_status status =
        rs_git(&name, &in_english, RS_GIT_ARGS("ls-tree", "-z", "--name-only", "--full-name", base, "--", path), err);
    if (status != RS_OK) return strstr(err->message, "outside repository") ? RS_OK : status;
    if (*name)
        status = use_committed(remark, args, path, gate, head, base, name, err);
    else if (head)
        rs_text_addf(remark, "The base has no %s, so the head's thresholds were used.", path);
    free(name);
    return status;
}
