/* relspeed history: shows the results on the data branch over commits. */
#include <stdlib.h>
#include <string.h>

#include "reporter/commands/commands.h"
#include "reporter/flags.h"
#include "reporter/git/git.h"
#include "reporter/history/show.h"

typedef struct {
    rs_trend_query query;
    const char *commit_url;
    rs_history_place place;
    rs_suite_flags suite;
    rs_print_flags print;
} history_settings;

static const rs_option trend_options[] = {
    {"revision", RS_OPTION_TEXT, offsetof(history_settings, query.revision), .value = "REV", .positional = true,
     .fallback = "HEAD", .help = "the end of the line of commits that is shown"},
    {"last", RS_OPTION_INT, offsetof(history_settings, query.last), .min = 1, .max = 1e9,
     .help = "only this many of the newest records"},
    {"min-step", RS_OPTION_NUMBER, offsetof(history_settings, query.min_step), .fallback = "0.02", .max = 10,
     .help = "the smallest change of level that is marked: 0.02 is 2%"},
    {"commit-url", RS_OPTION_TEXT, offsetof(history_settings, commit_url), .value = "URL",
     .help = "what the page puts before a commit's id to link to it; else found from the remote"},
};
static const rs_option_group trend_group = RS_OPTION_GROUP("Trends", trend_options);

static rs_status write_page(rs_text *out, const rs_trends *trends, const history_settings *s, rs_error *err) {
    rs_text found = {0};
    if (!s->commit_url) {
        char *remote;
        RS_TRY(rs_git(&remote, NULL,
                      RS_GIT_ARGS("ls-remote", "--get-url", "--", s->place.remote ? s->place.remote : "origin"), err));
        rs_remote_add_web_url(&found, remote);
        if (found.size) rs_text_add(&found, "/commit/");
        free(remote);
    }
    rs_history_write_page(out, trends, s->commit_url ? s->commit_url : found.data);
    rs_text_free(&found);
    return RS_OK;
}

static rs_status check_settings(const history_settings *s, const rs_args *args, rs_error *err) {
    rs_render_format format = s->print.format;
    if (format != RS_RENDER_TABLE && format != RS_RENDER_JSON && format != RS_RENDER_HTML &&
        rs_args_source(args, "format") == RS_FROM_FLAG)
        return rs_fail(err, RS_INVALID, "a history is printed only as --format table, json or html");
    if (s->commit_url && !rs_after(s->commit_url, "https://") && !rs_after(s->commit_url, "http://"))
        return rs_fail(err, RS_INVALID, "--commit-url must begin with https:// or http://");
    return RS_OK;
}

static rs_status run(int *exit_code, void *settings, rs_args *args, rs_error *err) {
    (void)exit_code;
    history_settings *s = settings;
    RS_TRY(check_settings(s, args, err));
    s->query.suite = s->suite.suite;
    s->query.cases = s->suite.cases;
    rs_trends trends;
    rs_text text = {0};
    rs_status status;
    RS_CHECK(rs_trends_load(&trends, &s->place, &s->query, err));
    switch (s->print.format) {
    case RS_RENDER_HTML: RS_CHECK(write_page(&text, &trends, s, err)); break;
    case RS_RENDER_JSON: RS_CHECK(rs_history_write_json(&text, &trends, err)); break;
    default: rs_history_write_table(&text, &trends);
    }
    if (text.failed) RS_CHECK(rs_fail_memory(err));
    fputs(rs_text_view(&text), stdout);
done:
    rs_text_free(&text);
    rs_trends_free(&trends);
    return status;
}

const rs_command rs_history_command = {
    .name = "history",
    .summary = "Show and plot results over commits",
    .details = "It reads what `record --history` and `ci --history` have added to the data branch, along the first\n"
               "parents of REV, and marks the steps. The formats are table, json and html.",
    .examples = "relspeed history --last 100\n"
                "relspeed history origin/main --history-remote origin --format html > index.html",
    .settings_size = sizeof(history_settings),
    .groups = {{&trend_group, 0},
               {&rs_history_place_options, offsetof(history_settings, place)},
               {&rs_suite_options, offsetof(history_settings, suite)},
               {&rs_print_options, offsetof(history_settings, print)}},
    .run = run,
};
