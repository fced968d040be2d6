/* One HTTP request and its answer, on libcurl. It follows nothing and repeats nothing: http.h does that. */
#pragma once

#include <curl/curl.h>

#include "base/text.h"

typedef struct {
    long code;          /* 0 when no whole answer came */
    CURLcode transport; /* then, why not */
    char cause[CURL_ERROR_SIZE];
    bool sent; /* the request may have reached the server */
    rs_text body, location, link;
    rs_text permissions;            /* what GitHub says that the token lacks */
    double retry_after_s;           /* NAN when absent, like the next two */
    double quota_left, quota_reset; /* the reset is in seconds since 1970 */
} rs_answer;

/* Sends through `curl`, whose headers and limits are already set. `body` may be NULL. Free `*answer` either way. */
void rs_exchange(rs_answer *answer, CURL *curl, const char *method, const char *url, const char *body);
void rs_answer_free(rs_answer *answer);

/* Whether the server turned the request away for coming too fast, and if so how long it wants us to wait. */
bool rs_answer_is_limited(double *wait_s, const rs_answer *answer);

/* Appends what went wrong in the server's own words, or libcurl's. */
void rs_answer_explain(rs_text *out, const rs_answer *answer);
