#include "reporter/history/records.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "reporter/git/git.h"
#include "reporter/history/branch.h"

#define DEFAULT_SUITE "default"

void rs_records_folder(rs_text *out, const char *suite) {
    for (const char *c = suite && *suite ? suite : DEFAULT_SUITE; *c; c++) {
        if (isalnum((unsigned char)*c) || *c == '-' || *c == '_')
            rs_text_add_char(out, *c);
        else
            rs_text_addf(out, "%%%02X", (unsigned char)*c);
    }
    rs_text_add_char(out, '/');
}

static void add_suite_name(rs_text *out, const char *folder) {
    for (const char *c = folder; *c != '/'; c++) {
        bool coded = *c == '%' && isxdigit((unsigned char)c[1]) && isxdigit((unsigned char)c[2]);
        rs_text_add_char(out, coded ? (char)strtol((char[]){c[1], c[2], '\0'}, NULL, 16) : *c);
        if (coded) c += 2;
    }
}

static rs_status explain_absence(json_t *files, const rs_history_place *place, const char *suite, rs_error *err) {
    rs_text suites = {0};
    const char *path, *last = "";
    json_t *blob;
    json_object_foreach(files, path, blob) {
        size_t size = strcspn(path, "/");
        if (!path[size] || strncmp(path, last, size + 1) == 0) continue;
        if (suites.size) rs_text_add(&suites, ", ");
        add_suite_name(&suites, last = path);
    }
    if (suites.size)
        rs_error_set(err, "the branch %s has no history of the suite \"%s\"; choose a --suite among: %s", place->branch,
                     suite ? suite : DEFAULT_SUITE, suites.data);
    else
        rs_error_set(
            err,
            "there is no history on a branch %s; start one with `relspeed record --history`, or fetch one with "
            "--history-remote origin",
            place->branch);
    rs_text_free(&suites);
    return RS_INVALID;
}

/* Gives an object from a commit's id to the paths of its records, which are SUITE/ID[0..2]/ID-TIME-RANDOM.json. */
static rs_status group_by_commit(json_t **groups, size_t *count, json_t *files, const char *folder, rs_error *err) {
    const char *path;
    json_t *blob;
    json_object_foreach(files, path, blob) {
        if (!rs_after(path, folder) || !rs_ends_with(path, ".json")) continue;
        const char *name = strrchr(path, '/') + 1;
        char commit[72];
        snprintf(commit, sizeof commit, "%.*s", (int)strcspn(name, "-"), name);
        if (!json_object_get(*groups, commit)) RS_TRY(rs_json_put(groups, commit, json_object(), err));
        json_t *group = json_object_get(*groups, commit);
        RS_TRY(rs_json_put(&group, path, json_incref(blob), err));
        ++*count;
    }
    return RS_OK;
}

static rs_status add_records(rs_records *out, rs_record record, json_t *group, rs_error *err) {
    json_t *blob;
    json_object_foreach(group, record.path, blob) {
        rs_record *items = rs_array_grow(out->items, out->count, sizeof *items);
        if (!items) return rs_fail_memory(err);
        record.blob = json_string_value(blob);
        out->items = items;
        items[out->count++] = record;
    }
    return RS_OK;
}

static int oldest_first(const void *left, const void *right) {
    const rs_record *a = left, *b = right;
    return a->depth != b->depth ? (a->depth < b->depth) - (a->depth > b->depth) : strcmp(a->path, b->path);
}

static rs_status follow_commits(rs_records *out, const char *tip, rs_error *err) {
    char *raw;
    RS_TRY(rs_git(&raw, NULL,
                  RS_GIT_ARGS("log", "--first-parent", "--no-show-signature", "--format=%H %cs %s", tip, "--"), err));
    rs_text log = {0};
    rs_text_add_utf8(&log, raw, strlen(raw));
    free(raw);
    RS_TRY(rs_text_take(&out->log, &log, err));
    size_t depth = 0;
    for (char *cursor = out->log, *line; (line = rs_next_line(&cursor)); depth++) {
        rs_record record = {.depth = depth};
        record.commit = strsep(&line, " ");
        record.date = strsep(&line, " ");
        record.subject = line ? line : "";
        RS_TRY(add_records(out, record, json_object_get(out->files, record.commit), err));
    }
    if (out->count) qsort(out->items, out->count, sizeof *out->items, oldest_first);
    return RS_OK;
}

/* The caller releases `*files`, which are those of all suites, whatever the outcome. */
static rs_status list_suite(json_t **groups, size_t *count, json_t **files, const rs_history_place *place,
                            const char *suite, rs_error *err) {
    RS_TRY(rs_branch_list(files, place, err));
    rs_text folder = {0};
    rs_records_folder(&folder, suite);
    rs_status status = folder.failed ? rs_fail_memory(err) : group_by_commit(groups, count, *files, folder.data, err);
    rs_text_free(&folder);
    return status;
}

rs_status rs_records_by_commit(json_t **commits, const rs_history_place *place, const char *suite, rs_error *err) {
    json_t *files;
    *commits = NULL;
    rs_status status = list_suite(commits, &(size_t){0}, &files, place, suite, err);
    json_decref(files);
    return status;
}

rs_status rs_records_find(rs_records *out, const rs_history_place *place, const char *suite, const char *tip,
                          rs_error *err) {
    *out = (rs_records){0};
    json_t *files;
    size_t total = 0;
    rs_status status;
    RS_CHECK(list_suite(&out->files, &total, &files, place, suite, err));
    if (!total) RS_CHECK(explain_absence(files, place, suite, err));
    RS_CHECK(follow_commits(out, tip, err));
    out->n_elsewhere = total - out->count;
done:
    json_decref(files);
    return status;
}

void rs_records_free(rs_records *records) {
    free(records->items);
    free(records->log);
    json_decref(records->files);
    *records = (rs_records){0};
}

rs_status rs_record_parse(rs_result *out, const rs_record *record, const char *content, rs_error *err) {
    json_t *json = NULL;
    rs_status status = rs_json_parse(&json, content, err);
    if (status == RS_OK) status = rs_result_from_json(out, json, err);
    if (status != RS_OK) rs_error_prefix(err, "%s", record->path);
    json_decref(json);
    return status;
}
