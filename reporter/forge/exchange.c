#include "reporter/forge/exchange.h"

#include <math.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/json.h"

/* Gitea sends all of a pull request's comments in one answer. */
#define MAX_BODY_BYTES ((size_t)64 << 20)
/* What GitHub asks for when it names no time. */
#define UNSTATED_WAIT_S 60

static size_t take_body(char *bytes, size_t unit, size_t count, void *context) {
    rs_text *body = context;
    if (body->size + unit * count > MAX_BODY_BYTES) return 0;
    rs_text_add_bytes(body, bytes, unit * count);
    return body->failed ? 0 : unit * count;
}

/* Retry-After holds seconds or a date. */
static double parse_wait_s(const char *value) {
    double seconds;
    if (rs_parse_number(&seconds, value)) return seconds;
    time_t date = curl_getdate(value, NULL);
    return date < 0 ? NAN : difftime(date, time(NULL));
}

static void keep_header(rs_answer *answer, const char *name, const char *value) {
    if (!strcasecmp(name, "location")) rs_text_add(&answer->location, value);
    if (!strcasecmp(name, "link")) rs_text_addf(&answer->link, "%s,", value);
    if (!strcasecmp(name, "x-accepted-github-permissions")) rs_text_add(&answer->permissions, value);
    if (!strcasecmp(name, "retry-after")) answer->retry_after_s = parse_wait_s(value);
    const char *quota = strcasestr(name, "ratelimit-");
    double number;
    if (!quota || !rs_parse_number(&number, value)) return;
    if (!strcasecmp(quota, "ratelimit-remaining")) answer->quota_left = number;
    if (!strcasecmp(quota, "ratelimit-reset")) answer->quota_reset = number;
}

static void forget_headers(rs_answer *answer) {
    rs_text_free(&answer->location);
    rs_text_free(&answer->link);
    rs_text_free(&answer->permissions);
    answer->retry_after_s = answer->quota_left = answer->quota_reset = NAN;
}

/* libcurl also passes on the headers of a proxy's CONNECT and of interim answers, before those of the final one. */
static size_t take_header(char *bytes, size_t unit, size_t count, void *answer) {
    rs_text line = {0};
    rs_text_add_bytes(&line, bytes, unit * count);
    if (rs_after(rs_text_view(&line), "HTTP/")) forget_headers(answer);
    char *colon = line.data ? strchr(line.data, ':') : NULL;
    if (colon) {
        *colon = '\0';
        keep_header(answer, line.data, rs_trim(colon + 1));
    }
    rs_text_free(&line);
    return unit * count;
}

void rs_exchange(rs_answer *answer, CURL *curl, const char *method, const char *url, const char *body) {
    *answer = (rs_answer){0};
    forget_headers(answer);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    if (body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    else
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    /* When a reused connection dies, libcurl sends the request again unasked, which could post twice. */
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)!strcmp(method, "POST"));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer->body);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, answer);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, answer->cause);
    answer->transport = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);

    long request_bytes = 0;
    curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &request_bytes);
    answer->sent = request_bytes > 0 || answer->transport == CURLE_SEND_ERROR;
    if (answer->transport == CURLE_OK) curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer->code);
}

void rs_answer_free(rs_answer *answer) {
    rs_text_free(&answer->body);
    forget_headers(answer);
}

bool rs_answer_is_limited(double *wait_s, const rs_answer *answer) {
    bool spent = answer->quota_left == 0, told = !isnan(answer->retry_after_s);
    /* GitHub also limits with 403, which only its headers or its message tell from a missing permission. */
    bool limited = answer->code == 429 ||
                   (answer->code == 403 && (spent || told || strcasestr(rs_text_view(&answer->body), "rate limit")));
    if (!limited) return false;
    if (told)
        *wait_s = answer->retry_after_s;
    else if (spent && !isnan(answer->quota_reset))
        *wait_s = answer->quota_reset - (double)time(NULL);
    else
        *wait_s = UNSTATED_WAIT_S;
    return true;
}

static void explain_transport(rs_text *out, const rs_answer *answer) {
    if (answer->transport == CURLE_WRITE_ERROR) {
        rs_text_addf(out, "the answer is larger than %zu MiB", MAX_BODY_BYTES >> 20);
        return;
    }
    rs_text_add(out, *answer->cause ? answer->cause : curl_easy_strerror(answer->transport));
    if (answer->transport == CURLE_PEER_FAILED_VERIFICATION) rs_text_add(out, "; name a private CA with --ca-file");
}

void rs_answer_explain(rs_text *out, const rs_answer *answer) {
    if (!answer->code) {
        explain_transport(out, answer);
        return;
    }
    rs_text_addf(out, "HTTP %ld", answer->code);
    json_t *reply = json_loads(rs_text_view(&answer->body), 0, NULL);
    static const char *const keys[] = {"message", "error", "error_description", "errors"};
    for (size_t i = 0; i < RS_COUNT(keys); i++) {
        const json_t *words = json_object_get(reply, keys[i]);
        if (json_string_length(words)) rs_text_addf(out, ": %s", json_string_value(words));
        if (!json_array_size(words) && !json_object_size(words)) continue;
        rs_text_add(out, ": ");
        rs_json_write_line(out, words);
    }
    bool plain_text = !reply && answer->body.size && !strchr(answer->body.data, '<');
    if (plain_text) rs_text_addf(out, ": %s", answer->body.data);
    if (answer->code == 403 && answer->permissions.size) rs_text_addf(out, " (needs %s)", answer->permissions.data);
    json_decref(reply);
}
