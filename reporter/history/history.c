#include "reporter/history/history.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "reporter/git/git.h"
#include "reporter/history/branch.h"
#include "reporter/history/records.h"
#include "reporter/judge/hardware.h"

rs_status rs_history_clean_head(char **commit, rs_error *err) {
    char *changes;
    RS_TRY(rs_git(&changes, NULL, RS_GIT_ARGS("--no-optional-locks", "status", "--porcelain", "--untracked-files=no"),
                  err));
    bool changed = *changes;
    free(changes);
    if (changed)
        return rs_fail(err, RS_INVALID,
                       "the checkout has uncommitted changes; commit them, or say with --commit what "
                       "is being measured");
    return rs_git_resolve(commit, NULL, "HEAD", err);
}

/* Thousands of records are read at once, so each keeps only what a trend or a later comparison needs. */
static rs_status keep_essentials(rs_result *record, const rs_result *baseline, rs_error *err) {
    json_t *command_hash = json_object_get(json_array_get(baseline->sittings, 0), "command_hash");
    record->per_process = true;
    record->environment = json_incref(baseline->environment);
    RS_TRY(rs_string_set(&record->label, baseline->label, err));
    if (command_hash) RS_TRY(rs_json_put(&record->extra, "command_hash", json_incref(command_hash), err));
    for (const rs_case *c = baseline->cases; c < baseline->cases + baseline->n_cases; c++) {
        rs_case *kept, details = {.settings = c->settings, .check = c->check};
        rs_case_set_memory(&details, rs_case_memory(c));
        RS_TRY(rs_result_add_case(&kept, record, c->name, c->unit, err));
        kept->better = c->better;
        RS_TRY(rs_string_set(&kept->error, c->error, err));
        RS_TRY(rs_case_copy_details(kept, &details, err));
        for (size_t i = 0; i < c->n_samples; i++)
            RS_TRY(rs_case_add_summary(kept, c->samples[i], c->means ? c->means[i] : NAN, err));
    }
    return RS_OK;
}

/* Names sort by the time of their making, and the random part keeps apart those of one instant. */
static void name_record(rs_text *path, const char *suite, const char *commit) {
    struct timespec now;
    struct tm utc;
    char second[32];
    unsigned salt = 0;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(second, sizeof second, "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &utc));
    if (getrandom(&salt, sizeof salt, 0) < 0) salt = (unsigned)now.tv_nsec;
    rs_records_folder(path, suite);
    rs_text_addf(path, "%.2s/%s-%s.%03ldZ-%08x.json", commit, commit, second, now.tv_nsec / 1000000, salt);
}

rs_status rs_history_append(const rs_history_place *place, const char *suite, const char *commit,
                            const rs_result *baseline, rs_error *err) {
    rs_result record = {0};
    rs_text path = {0}, content = {0};
    json_t *json = NULL;
    char message[96];
    rs_status status;
    RS_CHECK(keep_essentials(&record, baseline, err));
    if (!record.n_cases) RS_CHECK(rs_fail(err, RS_INVALID, "nothing was measured"));
    RS_CHECK(rs_json_put(&record.extra, "commit", json_string(commit), err));
    RS_CHECK(rs_result_to_json(&json, &record, err));
    rs_json_write_line(&content, json);
    rs_text_add_char(&content, '\n');
    name_record(&path, suite, commit);
    if (path.failed) RS_CHECK(rs_fail_memory(err));
    snprintf(message, sizeof message, "Record %.12s [skip ci]", commit);
    RS_CHECK(rs_branch_add(place, path.data, &content, message, err));
done:
    if (status != RS_OK) rs_error_prefix(err, "nothing was added to the history");
    rs_result_free(&record);
    json_decref(json);
    rs_text_free(&path);
    rs_text_free(&content);
    return status;
}

static rs_status add_run(rs_result *baseline, const rs_side *side, const rs_run *run, rs_error *err) {
    RS_TRY(rs_baseline_add_run(baseline, &run->result, err));
    rs_run_walk condensed = {.side = side, .run = run, .next = run->result.n_cases};
    for (const rs_case *c; (c = rs_run_next_case(&condensed));) RS_TRY(rs_baseline_add_case(baseline, c, err));
    return RS_OK;
}

rs_status rs_history_append_head(const rs_history_place *place, const char *commit, const rs_comparison *comparison,
                                 rs_error *err) {
    const rs_side *head = &comparison->sides[RS_HEAD];
    rs_result baseline = {0};
    rs_status status = rs_baseline_begin_sitting(&baseline, err);
    json_t *sitting = json_array_get(baseline.sittings, 0);
    if (status == RS_OK && head->command)
        status = rs_json_put(&sitting, "command_hash", json_string(rs_baseline_command_hash(head->command).text), err);
    for (size_t i = 0; status == RS_OK && i < head->n_runs; i++)
        if (rs_run_counts(comparison, &head->runs[i])) status = add_run(&baseline, head, &head->runs[i], err);
    if (status == RS_OK) status = rs_history_append(place, comparison->suite, commit, &baseline, err);
    rs_result_free(&baseline);
    return status;
}

static rs_status list_unrecorded(json_t *commits, const json_t *recorded, const rs_git_range *range, rs_error *err) {
    char *log;
    RS_TRY(rs_git(&log, NULL,
                  RS_GIT_ARGS("rev-list", "--first-parent", "--reverse", range->to ? range->to : "HEAD", "--not",
                              range->from, "--"),
                  err));
    rs_status status = *log ? RS_OK : rs_fail(err, RS_INVALID, "--git A..B names no commit; A must come before B");
    for (char *cursor = log, *commit; status == RS_OK && (commit = rs_next_line(&cursor));)
        if (!json_object_get(recorded, commit)) status = rs_json_push(&commits, json_string(commit), err);
    free(log);
    return status;
}

rs_status rs_history_unrecorded(json_t **commits, const rs_history_place *place, const char *suite, const char *range,
                                rs_error *err) {
    rs_git_range ends;
    json_t *recorded = NULL;
    rs_status status;
    *commits = json_array();
    RS_CHECK(rs_git_parse_range(&ends, range, err));
    RS_CHECK(rs_records_by_commit(&recorded, place, suite, err));
    RS_CHECK(*commits ? list_unrecorded(*commits, recorded, &ends, err) : rs_fail_memory(err));
done:
    json_decref(recorded);
    rs_git_range_free(&ends);
    return status;
}

typedef struct {
    rs_result *out;
    const rs_record *record;
} wanted_record;

/* A newer record may have been made with --cases, which takes no case away from the commit. */
static rs_status add_missing_cases(void *context, size_t index, const char *content, rs_error *err) {
    const wanted_record *wanted = context;
    if (!wanted->out->n_cases) {
        rs_result_free(wanted->out);
        return rs_record_parse(wanted->out, &wanted->record[index], content, err);
    }
    rs_result older;
    if (rs_record_parse(&older, &wanted->record[index], content, err) != RS_OK) return RS_OK;
    rs_status status = RS_OK;
    bool alike = rs_same_hardware(older.environment, wanted->out->environment);
    for (rs_case *c = older.cases; alike && status == RS_OK && c < older.cases + older.n_cases; c++)
        if (!rs_result_find(wanted->out, c->name)) status = rs_result_take_case(wanted->out, c, err);
    rs_result_free(&older);
    return status;
}

static rs_status read_newest(rs_result *out, const rs_records *records, const rs_history_place *place,
                             const char *commit, rs_error *err) {
    const rs_record *newest = records->count ? &records->items[records->count - 1] : NULL;
    for (size_t i = records->count; i-- && !records->items[i].depth;)
        RS_TRY(rs_branch_read(&records->items[i].blob, 1, add_missing_cases, &(wanted_record){out, &records->items[i]},
                              err));
    if (newest && !newest->depth) return RS_OK;
    if (!newest)
        return rs_fail(err, RS_INVALID, "the branch %s has no record of it or of an ancestor; record one there",
                       place->branch);
    return rs_fail(
        err, RS_INVALID,
        "the branch %s has no record of it; `relspeed record --git %.12s^..%.12s` adds one, or use " RS_HISTORY_SIDE
        "%.12s, %zu commit%s earlier",
        place->branch, commit, commit, newest->commit, newest->depth, newest->depth == 1 ? "" : "s");
}

rs_status rs_history_baseline(rs_result *out, char **commit, const rs_history_place *place, const char *suite,
                              const char *revision, rs_error *err) {
    char *named;
    *out = (rs_result){0};
    RS_TRY(rs_git_resolve(&named, NULL, revision, err));
    rs_status status = rs_git(commit, NULL, RS_GIT_ARGS("merge-base", named, "HEAD"), err);
    free(named);
    if (status == RS_INVALID)
        return rs_fail(err, RS_INVALID, "HEAD and %s have no common ancestor here; is this a shallow clone?", revision);
    RS_TRY(status);
    rs_records records;
    status = rs_records_find(&records, place, suite, *commit, err);
    if (status == RS_OK) status = read_newest(out, &records, place, *commit, err);
    rs_records_free(&records);
    if (status == RS_OK) return RS_OK;
    rs_error_prefix(err, "no baseline exists for commit %.12s", *commit);
    rs_result_free(out);
    free(*commit);
    *commit = NULL;
    return status;
}
