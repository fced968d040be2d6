#include "reporter/ci/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/decode.h"
#include "base/json.h"
#include "base/path.h"
#include "base/process.h"
#include "base/progress.h"
#include "reporter/ci/tighten.h"
#include "reporter/git/checkout.h"
#include "reporter/git/git.h"

/* These say which change is judged, and whether it is told. They are needed before the base is known, so a config that
 * set them would be the change's own. */
static const char *const job_keys[] = {"pr", "sha", "dry_run", "no_post"};

/* Beside the commands, these decide whether a benchmark can run at all. */
static const char *const running_keys[] = {"timeout", "build_timeout", "gpus", "gpu_wait", NULL};

/* Gives each key one spelling, with _ for -. What is no object is refused by `apply`. */
static rs_status normalise(json_t **config, rs_error *err) {
    if (!json_is_object(*config)) return RS_OK;
    json_t *normal = json_object(), *value;
    const char *key;
    rs_status status = RS_OK;
    json_object_foreach(*config, key, value) {
        char name[128];
        snprintf(name, sizeof name, "%s", key);
        for (char *dash = name; (dash = strchr(dash, '-'));) *dash = '_';
        RS_CHECK(rs_json_put(&normal, name, json_incref(value), err));
    }
done:
    json_decref(*config);
    *config = normal;
    return status;
}

static rs_status apply(rs_ci_config *config, json_t *keys, rs_error *err) {
    json_decref(config->applied);
    config->applied = json_copy(keys);
    if (keys && !config->applied) return rs_fail_memory(err);
    for (size_t i = 0; i < RS_COUNT(job_keys); i++) json_object_del(config->applied, job_keys[i]);
    RS_TRY(rs_args_apply_config(config->args, config->applied, config->suite->config, err));
    rs_rules rules = RS_DEFAULT_RULES;
    rs_status status = rs_flags_apply_lists(&rules, config->gate, err);
    if (status != RS_OK) rs_error_prefix(err, "%s", config->suite->config);
    rs_rules_free(&rules);
    return status;
}

static bool flags_name_the_benchmark(const rs_ci_config *config) {
    return rs_args_typed(config->args, "run") || rs_args_typed(config->args, "head");
}

static rs_status take_keys(json_t *keys, const json_t *from, const char *const *names, rs_error *err) {
    for (const char *const *key = names; *key; key++) {
        json_t *value = json_object_get(from, *key);
        if (value) RS_TRY(rs_json_put(&keys, *key, json_incref(value), err));
    }
    return RS_OK;
}

static rs_status replace_keys(json_t *keys, const json_t *from, const char *const *names, rs_error *err) {
    for (const char *const *key = names; *key; key++) json_object_del(keys, *key);
    return take_keys(keys, from, names, err);
}

/* The head's names for cases apply, so that the report has their figures. The label must then accept them. */
static rs_status apply_with_heads_names(rs_ci_config *config, json_t *keys, rs_error *err) {
    json_decref(config->renamed);
    config->renamed = json_incref(json_object_get(keys, "renamed"));
    json_t *names = json_object_get(config->head, "renamed");
    if (json_is_object(keys) && json_is_object(names)) {
        RS_TRY(rs_json_put(&keys, "renamed", json_copy(names), err));
        if (config->renamed) json_object_update_missing(json_object_get(keys, "renamed"), config->renamed);
    }
    return apply(config, keys, err);
}

/* `why` opens the remark. */
static rs_status apply_tightening(rs_ci_config *config, const char *why, rs_error *err) {
    bool typed = rs_args_source(config->args, "min-speed") == RS_FROM_FLAG;
    rs_leeway leeway = {.min_speed = typed ? config->gate->min_speed : RS_DEFAULT_MIN_SPEED,
                        .brings_benchmark = !flags_name_the_benchmark(config)};
    json_t *kept = NULL;
    rs_text dropped = {0};
    rs_status status;
    RS_CHECK(rs_config_keep_tightening(&kept, &dropped, config->head, leeway, err));
    RS_CHECK(apply_with_heads_names(config, kept, err));
    config->is_edited = why;
    if (why) rs_text_addf(&config->remark, "%s, so the head's was used as far as it does not loosen the gate.", why);
    if (why && dropped.size)
        rs_text_addf(&config->remark, " These keys apply in full once it is merged: %s.", dropped.data + 2);
done:
    rs_text_free(&dropped);
    json_decref(kept);
    return status;
}

rs_status rs_config_use_head(rs_ci_config *config, rs_error *err) {
    const char *path = config->suite->config;
    if (rs_args_source(config->args, "config") == RS_FROM_DEFAULT && access(path, F_OK) != 0) return RS_OK;
    RS_TRY(rs_json_load(&config->head, path, err));
    RS_TRY(normalise(&config->head, err));
    for (size_t i = 0; i < RS_COUNT(job_keys); i++)
        if (json_object_get(config->head, job_keys[i]))
            rs_note("relspeed: %s: \"%s\" is ignored, as it is taken only as a flag here", path, job_keys[i]);
    rs_status status = apply(config, config->head, err);
    if (!rs_git_may_come_from_commit(path)) {
        config->renamed = json_incref(json_object_get(config->head, "renamed"));
        return status;
    }
    if (status == RS_OK) return apply_tightening(config, NULL, err);
    rs_error ignored;
    if (apply_tightening(config, NULL, &ignored) != RS_OK) apply(config, NULL, &ignored); /* for posting the error */
    return status;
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

/* `*keys` stays NULL if the commit has no such file. */
static rs_status read_config_at(json_t **keys, const char *commit, const char *path, rs_error *err) {
    char *name;
    *keys = NULL;
    rs_git_context in_english = {.environment = RS_GIT_ARGS("LC_ALL=C")};
    if (rs_git(&name, &in_english, RS_GIT_ARGS("ls-tree", "-z", "--name-only", "--full-name", commit, "--", path),
               err) != RS_OK)
        return strstr(err->message, "outside repository") ? RS_OK : RS_IO;
    rs_status status = *name ? read_committed(keys, commit, name, err) : RS_OK;
    free(name);
    return status == RS_OK ? normalise(keys, err) : status;
}

/* git does not look into a folder that is a link, so the file is also sought where the checkout's links lead. */
static rs_status read_config_of(json_t **keys, const char *commit, const char *path, rs_error *err) {
    RS_TRY(read_config_at(keys, commit, path, err));
    const char *slash = strrchr(path, '/');
    if (*keys || !slash) return RS_OK;
    rs_path folder, resolved, file;
    snprintf(folder.text, sizeof folder.text, "%.*s", (int)(slash - path), path);
    if (!realpath(folder.text, resolved.text)) return RS_OK;
    RS_TRY(rs_path_join(&file, resolved.text, slash + 1, err));
    return read_config_at(keys, commit, file.text, err);
}

static void remark_on_edits(rs_ci_config *config, json_t *base) {
    rs_text keys = {0};
    const char *key;
    json_t *value;
    json_object_foreach(base, key, value) {
        if (!json_equal(value, json_object_get(config->head, key))) rs_text_addf(&keys, ", %s", key);
    }
    json_object_foreach(config->head, key, value) {
        if (!json_object_get(base, key)) rs_text_addf(&keys, ", %s", key);
    }
    config->is_edited = keys.size;
    if (keys.size)
        rs_text_addf(&config->remark,
                     "The head's %s differs from the base's (%s). The base's thresholds and settings apply.",
                     config->suite->config, keys.data + 2);
    rs_text_free(&keys);
}

/* A base that does not say what to measure leaves that to the flags, or else to the head. */
static rs_status use_committed(rs_ci_config *config, json_t *base, json_t *tip, rs_error *err) {
    json_t *keys = json_copy(json_is_object(tip) ? tip : base);
    rs_status status = keys ? RS_OK : rs_fail_memory(err);
    if (json_is_object(keys)) {
        if (base) RS_CHECK(replace_keys(keys, base, rs_command_keys, err));
        if (!json_object_get(keys, "run") && !json_object_get(keys, "head") && !flags_name_the_benchmark(config)) {
            RS_CHECK(take_keys(keys, config->head, rs_command_keys, err));
            RS_CHECK(take_keys(keys, base, rs_command_keys, err));
        }
    }
    if (keys) RS_CHECK(apply_with_heads_names(config, keys, err));
    remark_on_edits(config, base);
    if (json_is_object(tip) && !json_equal(tip, base))
        rs_text_addf(&config->remark,
                     "%sThe target branch's %s is newer than this branch, and applies. If it does not fit, rebase.",
                     config->remark.size ? " " : "", config->suite->config);
done:
    json_decref(keys);
    return status;
}

rs_status rs_config_use_base(rs_ci_config *config, const char *base, const char *tip, rs_error *err) {
    const char *path = config->suite->config;
    json_t *of_base, *of_tip = NULL;
    rs_error why;
    if (tip) read_config_of(&of_tip, tip, path, &why);
    rs_status status = read_config_of(&of_base, base, path, err);
    if (status == RS_OK && (of_base || json_is_object(of_tip))) {
        status = use_committed(config, of_base, of_tip, err);
    } else if (status == RS_OK && config->head && rs_git_may_come_from_commit(path)) {
        rs_error_set(&why, "The base has no %s", path);
        status = apply_tightening(config, why.message, err);
    }
    json_decref(of_base);
    json_decref(of_tip);
    if (status != RS_INVALID) return status;
    /* Else no change could ever repair it. */
    rs_error_set(&why, "The base's %s is not valid (%s)", path, err->message);
    return apply_tightening(config, why.message, err);
}

static bool head_differs_in(const rs_ci_config *config, const char *const *names) {
    for (const char *const *key = names; config->head && *key; key++) {
        const json_t *ours = json_object_get(config->applied, *key), *heads = json_object_get(config->head, *key);
        if ((ours || heads) && !json_equal(ours, heads)) return true;
    }
    return false;
}

bool rs_config_runs_otherwise(const rs_ci_config *config) {
    return head_differs_in(config, rs_command_keys) || head_differs_in(config, running_keys);
}

rs_status rs_config_run_as_head(rs_ci_config *config, rs_error *err) {
    if (!rs_config_runs_otherwise(config)) return RS_OK;
    json_t *keys = config->applied ? json_copy(config->applied) : json_object();
    rs_status status = keys ? replace_keys(keys, config->head, rs_command_keys, err) : rs_fail_memory(err);
    if (status == RS_OK) status = replace_keys(keys, config->head, running_keys, err);
    if (status == RS_OK) status = apply(config, keys, err);
    json_decref(keys);
    return status;
}

void rs_ci_config_free(rs_ci_config *config) {
    json_decref(config->head);
    json_decref(config->applied);
    json_decref(config->renamed);
    rs_text_free(&config->remark);
}
