#include "reporter/forge/http.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/progress.h"
#include "reporter/forge/certificates.h"
#include "reporter/forge/exchange.h"
#include "reporter/forge/url.h"

enum { MAX_REDIRECTS = 5, MAX_PAGES = 200 };
#define FIRST_PAUSE_S 0.25
#define LONGEST_PAUSE_S 10

struct rs_http {
    rs_http_options options;
    CURL *curl;
    struct curl_slist *headers;
    bool impatient;
    double waited_s;
    double not_before_s; /* the server wants no request until then */
    rs_http_outcome last;
    char *next_page; /* of the last answer, or NULL */
};

static rs_status add_header(rs_http *http, const char *header, rs_error *err) {
    struct curl_slist *longer = curl_slist_append(http->headers, header);
    if (!longer) return rs_fail_memory(err);
    http->headers = longer;
    return RS_OK;
}

static rs_status add_headers(rs_http *http, rs_error *err) {
    RS_TRY(add_header(http, "Content-Type: application/json", err));
    RS_TRY(add_header(http, "Expect:", err));
    for (const char *const *header = http->options.headers; header && *header; header++)
        RS_TRY(add_header(http, *header, err));
    if (!http->options.token) return RS_OK;
    char *authorization = NULL;
    RS_TRY(rs_string_format(&authorization, err, "Authorization: Bearer %s", http->options.token));
    rs_status status = add_header(http, authorization, err);
    free(authorization);
    return status;
}

rs_status rs_http_create(rs_http **out, const rs_http_options *options, rs_error *err) {
    rs_http *http = calloc(1, sizeof *http);
    if (!http) return rs_fail_memory(err);
    http->options = *options;
    http->curl = curl_easy_init();
    rs_status status = http->curl ? add_headers(http, err) : rs_fail(err, RS_IO, "libcurl did not start");
    if (status != RS_OK) {
        rs_http_destroy(http);
        return status;
    }
    curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, http->headers);
    curl_easy_setopt(http->curl, CURLOPT_USERAGENT, "relspeed/" RELSPEED_VERSION);
    curl_easy_setopt(http->curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(http->curl, CURLOPT_TIMEOUT_MS, (long)ceil(options->timeout_s * 1000));
    const char *ca_file = options->ca_file ? options->ca_file : rs_system_certificates();
    if (ca_file) curl_easy_setopt(http->curl, CURLOPT_CAINFO, ca_file);
    *out = http;
    return RS_OK;
}

void rs_http_destroy(rs_http *http) {
    if (!http) return;
    curl_easy_cleanup(http->curl);
    curl_slist_free_all(http->headers);
    free(http->next_page);
    free(http);
}

rs_http_outcome rs_http_last(const rs_http *http) { return http->last; }

void rs_http_set_patient(rs_http *http, bool patient) { http->impatient = !patient; }

static double owed_s(const rs_http *http) { return fmax(http->not_before_s - rs_now_s(), 0); }

/* Waits for `seconds`, or longer if the server asked for that. False: out of allowance, or interrupted. */
static bool pause_for(rs_http *http, double seconds) {
    seconds = fmax(seconds, owed_s(http));
    if (seconds > (http->impatient ? 0 : fmax(http->options.max_wait_s - http->waited_s, 0))) return false;
    http->waited_s += seconds;
    if (seconds > 0) rs_sleep_s(seconds);
    return !rs_interrupt_signal();
}

/* The last pause is cut short, so that one try comes at the very end of the allowance. */
bool rs_http_back_off(rs_http *http, int failed) {
    double left_s = http->options.max_wait_s - http->waited_s;
    if (left_s <= 0 || (http->options.retries >= 0 && failed > http->options.retries)) return false;
    if (failed == 3) rs_note("relspeed: the forge does not answer; trying for up to %s more", rs_duration(left_s).text);
    return pause_for(http, fmin(left_s, fmin(FIRST_PAUSE_S * pow(2, failed - 1), LONGEST_PAUSE_S)));
}

static bool is_redirect(const rs_answer *answer) {
    long code = answer->code;
    return (code == 301 || code == 302 || code == 307 || code == 308) && answer->location.size;
}

/* Whether the failure may pass by itself. GitLab answers 409 while another status of the commit is being stored. */
static bool is_passing(const rs_answer *answer) {
    switch (answer->transport) {
    case CURLE_OK: return answer->code == 408 || answer->code == 409 || (answer->code >= 500 && answer->code != 501);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_URL_MALFORMAT:
    case CURLE_WRITE_ERROR: return false;
    default: return true;
    }
}

/* Notes how an exchange ended, and returns whether the same request may be sent again. */
static bool note_outcome(rs_http *http, const rs_answer *answer, bool once) {
    double wait_s = answer->code >= 500 && answer->retry_after_s > 0 ? answer->retry_after_s : 0;
    bool limited = rs_answer_is_limited(&wait_s, answer);
    http->not_before_s = rs_now_s() + wait_s;
    http->last = (rs_http_outcome){answer->code, answer->code ? answer->code >= 500 : answer->sent};
    if (limited && answer->code == 403) http->last.code = 429; /* so that no caller blames the token */
    return limited || (is_passing(answer) && !(once && http->last.in_doubt));
}

static void hide_token(char *text, const char *token) {
    if (!text || !token || strlen(token) < RS_SHORTEST_TOKEN) return;
    for (char *at = text; (at = strstr(at, token)); at++) memset(at, '*', strlen(token));
}

static rs_status fail_for(const rs_http *http, const rs_answer *answer, rs_error *err) {
    rs_text words = {0};
    if (answer) rs_answer_explain(&words, answer);
    hide_token(words.data, http->options.token); /* before the cut, which could leave a part of it */
    rs_error_set(err, "%.400s", answer ? rs_text_view(&words) : "not sent");
    rs_text_free(&words);
    if (owed_s(http) > 0) rs_error_prefix(err, "the server wants a pause of %.0f s (see --max-wait)", owed_s(http));
    return answer && answer->transport == CURLE_OPERATION_TIMEDOUT ? RS_TIMEOUT : RS_IO;
}

/* Sends until an answer is final, moving `*url` along redirects. */
static rs_status converse(rs_answer *answer, char **url, rs_http *http, const rs_http_request *request,
                          const char *body, rs_error *err) {
    http->last = (rs_http_outcome){0};
    if (!pause_for(http, 0)) return fail_for(http, NULL, err);
    for (int failed = 0, redirects = 0;; rs_answer_free(answer)) {
        double start_s = rs_now_s();
        rs_exchange(answer, http->curl, request->method, *url, body);
        bool repeatable = note_outcome(http, answer, request->once) && !http->impatient;
        if (repeatable) http->waited_s += rs_now_s() - start_s;
        if (answer->code / 100 == 2) return RS_OK;
        if (is_redirect(answer)) {
            if (++redirects > MAX_REDIRECTS) return rs_fail(err, RS_IO, "more than %d redirects", MAX_REDIRECTS);
            RS_TRY(rs_url_follow(url, *url, answer->location.data, err));
        } else if (!repeatable || !rs_http_back_off(http, ++failed)) {
            return fail_for(http, answer, err);
        }
    }
}

static rs_status read_reply(json_t **reply, rs_http *http, const rs_answer *answer, const char *url, rs_error *err) {
    size_t length;
    const char *next = rs_url_next_link(&length, rs_text_view(&answer->link));
    if (next) {
        RS_TRY(rs_string_format(&http->next_page, err, "%.*s", (int)length, next));
        RS_TRY(rs_url_follow(&http->next_page, url, http->next_page, err));
    }
    /* Anyone who can comment can put \u0000 in a list, and that must not stop the bot. */
    *reply = json_loadb(rs_text_view(&answer->body), answer->body.size, JSON_ALLOW_NUL, NULL);
    return *reply ? RS_OK : rs_fail(err, RS_IO, "the answer is not JSON; is --api-url the address of the API?");
}

/* A CI runner obeys "##[command]" anywhere in a line of the log; the escape leaves the JSON's meaning as it is. */
static void print_request(FILE *out, const rs_http_request *request, const char *body) {
    fprintf(out, "%s %s\n", request->method, request->url);
    if (!body) return;
    for (const char *marks; (marks = strstr(body, "##[")); body = marks + 3)
        fprintf(out, "%.*s##\\u005b", (int)(marks - body), body);
    fprintf(out, "%s\n", body);
}

rs_status rs_http_send(json_t **reply, rs_http *http, const rs_http_request *request, rs_error *err) {
    rs_status status = RS_OK;
    rs_answer answer = {0};
    char *url = NULL, *body = request->body ? json_dumps(request->body, JSON_COMPACT) : NULL;
    if (request->body && !body) return rs_fail_memory(err);
    if (reply) *reply = NULL;
    if (http->options.dry_run) {
        if (strcmp(request->method, "GET") != 0) print_request(http->options.dry_run, request, body);
        goto done;
    }
    RS_CHECK(rs_string_set(&url, request->url, err));
    RS_CHECK(rs_string_set(&http->next_page, NULL, err));
    RS_CHECK(converse(&answer, &url, http, request, body, err));
    if (reply) status = read_reply(reply, http, &answer, url, err);
done:
    if (status != RS_OK) {
        rs_error_prefix(err, "%s %s", request->method, url ? url : request->url);
        hide_token(err->message, http->options.token);
    }
    rs_answer_free(&answer);
    free(url);
    free(body);
    return status;
}

static rs_status add_page(json_t *items, rs_http *http, const char *url, rs_http_filter *wanted, const void *context,
                          rs_error *err) {
    json_t *page;
    RS_TRY(rs_http_send(&page, http, &(rs_http_request){.method = "GET", .url = url}, err));
    rs_status status = !page || json_is_array(page) ? RS_OK : rs_fail(err, RS_IO, "the forge's answer is not a list");
    for (size_t i = 0; i < json_array_size(page) && status == RS_OK; i++) {
        json_t *item = json_array_get(page, i);
        if (wanted(item, context)) status = rs_json_push(&items, json_incref(item), err);
    }
    json_decref(page);
    return status;
}

/* Only a Link header leads on: Gitea ignores `page` for comments, so counting up to an empty page would never end. */
rs_status rs_http_list(json_t **items, rs_http *http, const char *url, rs_http_filter *wanted, const void *context,
                       rs_error *err) {
    json_t *kept = json_array();
    if (!kept) return rs_fail_memory(err);
    rs_status status = RS_OK;
    for (int pages = 0; url && status == RS_OK; url = http->next_page) {
        status = ++pages <= MAX_PAGES ? add_page(kept, http, url, wanted, context, err)
                                      : rs_fail(err, RS_IO, "the forge's list has more than %d pages", MAX_PAGES);
    }
    if (status == RS_OK) *items = json_incref(kept);
    json_decref(kept);
    return status;
}
