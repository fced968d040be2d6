#include "reporter/history/history.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "reporter/git/git.h"
#include "reporter/history/branch.h"
#include "reporter/history/records.h"

static const rs_option place_options[] = {
    {"history-branch", RS_OPTION_TEXT, offsetof(rs_history_place, branch), .value = "NAME",
     .fallback = "relspeed-history", .help = "the data branch that holds results by commit"},
    {"history-remote", RS_OPTION_TEXT, offsetof(rs_history_place, remote), .value = "REMOTE",
     .help = "fetch that branch from this remote, such as origin, and push records there"},
};
const rs_option_group rs_history_place_options = RS_OPTION_GROUP("History", place_options);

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
static rs_status keep_last_sitting(rs_result *record, const rs_result *baseline, rs_error *err) {
    size_t last = json_array_size(baseline->sittings) - 1;
    record->per_process = true;
    record->environment = json_incref(baseline->environment);
    RS_TRY(rs_string_set(&record->label, baseline->label, err));
    for (size_t k = 0; k < baseline->n_cases; k++) {
        const rs_case *c = &baseline->cases[k];
        if (!c->error && (!c->n_samples || c->sitting[c->n_samples - 1] != last)) continue;
        rs_case *kept, details = {.settings = c->settings, .check = c->check, .memory_bytes = c->memory_bytes};
        RS_TRY(rs_result_add_case(&kept, record, c->name, c->unit, err));
        kept->better = c->better;
        RS_TRY(rs_string_set(&kept->error, c->error, err));
        RS_TRY(rs_case_copy_details(kept, &details, err));
        for (size_t i = 0; i < c->n_samples; i++)
            if (c->sitting[i] == last) RS_TRY(rs_case_add_sample(kept, c->samples[i], err));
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
    RS_CHECK(keep_last_sitting(&record, baseline, err));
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

rs_status rs_history_append_head(const rs_history_place *place, const char *commit, const rs_comparison *comparison,
                                 rs_error *err) {
    const rs_side *head = &comparison->sides[RS_HEAD];
    rs_result baseline = {0};
    rs_status status = rs_baseline_begin_sitting(&baseline, err);
    for (size_t i = 0; status == RS_OK && i < head->n_runs; i++) {
        const rs_run *run = &head->runs[i];
        if (run->pair == RS_APART || !comparison->pairs[run->pair].dropped)
            status = rs_baseline_add_run(&baseline, &run->result, err);
    }
    if (status == RS_OK) status = rs_history_append(place, comparison->suite, commit, &baseline, err);
    rs_result_free(&baseline);
    return status;
}

typedef struct {
    rs_result *out;
    const rs_record *record;
} wanted_record;

static rs_status parse_wanted(void *context, size_t index, const char *content, rs_error *err) {
    const wanted_record *wanted = context;
    return rs_record_parse(wanted->out, &wanted->record[index], content, err);
}

static rs_status read_newest(rs_result *out, const rs_records *records, const rs_history_place *place,
                             const char *commit, rs_error *err) {
    const rs_record *newest = records->count ? &records->items[records->count - 1] : NULL;
    if (newest && !newest->depth)
        return rs_branch_read(&newest->blob, 1, parse_wanted, &(wanted_record){out, newest}, err);
    if (!newest)
        return rs_fail(err, RS_INVALID, "the branch %s has no record of it or of an ancestor; record one there",
                       place->branch);
    return rs_fail(err, RS_INVALID,
                   "the branch %s has no record of it; check out %.12s and record one, or use " RS_HISTORY_SIDE
                   "%.12s, %zu commit%s earlier",
                   place->branch, commit, newest->commit, newest->depth, newest->depth == 1 ? "" : "s");
}

rs_status rs_history_baseline(rs_result *out, char **commit, const rs_history_place *place, const char *suite,
                              const char *revision, rs_error *err) {
    char *named;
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
    free(*commit);
    *commit = NULL;
    return status;
}
