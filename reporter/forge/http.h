/* A client for one JSON API. The token goes to that origin alone and appears in no message. Redirects keep the method
 * and the body, retries are bounded, and rate limits are obeyed. TLS is verified and the usual proxy variables apply.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

/* A shorter token is a placeholder, and would be found in innocent text. */
enum { RS_SHORTEST_TOKEN = 6 };

/* The strings must outlive the client. */
typedef struct {
    const char *token;
    const char *const *headers; /* further headers, up to a NULL */
    const char *ca_file;        /* NULL: the system's certificates */
    double timeout_s;           /* for one exchange */
    double max_wait_s;          /* for all pauses and failed exchanges together */
    int retries;                /* of one request; negative: as many as `max_wait_s` allows */
    FILE *dry_run;              /* if set, nothing is sent: writes are printed here, and every reply is NULL */
} rs_http_options;

typedef struct {
    const char *method, *url;
    const json_t *body; /* may be NULL */
    bool once;          /* it creates something, so it is repeated only if the server surely did not act on it */
} rs_http_request;

/* How the last request ended. */
typedef struct {
    long code;     /* 0: no answer */
    bool in_doubt; /* it failed, but the server may have acted on it */
} rs_http_outcome;

typedef struct rs_http rs_http;

rs_status rs_http_create(rs_http **out, const rs_http_options *options, rs_error *err);
void rs_http_destroy(rs_http *http);

/* Fails unless the answer is 2xx. `reply` may be NULL; else the answer must be JSON, and the caller owns it. */
rs_status rs_http_send(json_t **reply, rs_http *http, const rs_http_request *request, rs_error *err);

/* Gets a list, and keeps from every page the items that `wanted` accepts. The caller owns the array. */
typedef bool rs_http_filter(const json_t *item, const void *context);
rs_status rs_http_list(json_t **items, rs_http *http, const char *url, rs_http_filter *wanted, const void *context,
                       rs_error *err);

/* A client starts patient. While it is not, nothing is repeated or waited for. */
void rs_http_set_patient(rs_http *http, bool patient);

rs_http_outcome rs_http_last(const rs_http *http);

/* Pauses before another try, longer for each that `failed`. Returns false at once when no try is left. */
bool rs_http_back_off(rs_http *http, int failed);
