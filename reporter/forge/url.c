#include "reporter/forge/url.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

void rs_url_add_encoded(rs_text *url, const char *piece) {
    char *encoded = curl_easy_escape(NULL, piece, 0);
    if (encoded) rs_text_add(url, encoded);
    url->failed |= !encoded;
    curl_free(encoded);
}

static bool has_part(CURLU *url, CURLUPart part) {
    char *value = NULL;
    bool found = curl_url_get(url, part, &value, 0) == CURLUE_OK;
    curl_free(value);
    return found;
}

rs_status rs_url_check_base(const char *url, rs_error *err) {
    CURLU *parsed = curl_url();
    if (!parsed) return rs_fail_memory(err);
    bool plain = (rs_after(url, "https://") || rs_after(url, "http://")) &&
                 curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK && !has_part(parsed, CURLUPART_USER) &&
                 !has_part(parsed, CURLUPART_QUERY) && !has_part(parsed, CURLUPART_FRAGMENT);
    curl_url_cleanup(parsed);
    if (plain) return RS_OK;
    /* The address is not quoted: it may hold a password. */
    return rs_fail(err, RS_INVALID, "the API's address must be like https://HOST/PATH, with no user name or query");
}

static bool same_part(CURLU *a, CURLU *b, CURLUPart part) {
    char *of_a = NULL, *of_b = NULL;
    bool same = curl_url_get(a, part, &of_a, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                curl_url_get(b, part, &of_b, CURLU_DEFAULT_PORT) == CURLUE_OK && strcasecmp(of_a, of_b) == 0;
    curl_free(of_a);
    curl_free(of_b);
    return same;
}

rs_status rs_url_follow(char **out, const char *from, const char *reference, rs_error *err) {
    rs_status status;
    char *resolved = NULL;
    CURLU *old = curl_url(), *new = NULL;
    if (!old || curl_url_set(old, CURLUPART_URL, from, 0) != CURLUE_OK || !(new = curl_url_dup(old)) ||
        curl_url_set(new, CURLUPART_URL, reference, 0) != CURLUE_OK ||
        curl_url_get(new, CURLUPART_URL, &resolved, 0) != CURLUE_OK)
        status = rs_fail(err, RS_IO, "the server points to \"%.200s\", which is no address", reference);
    else if (!same_part(old, new, CURLUPART_SCHEME) || !same_part(old, new, CURLUPART_HOST) ||
             !same_part(old, new, CURLUPART_PORT))
        status = rs_fail(err, RS_IO,
                         "the server points to another origin, %.200s; if you trust it, use it in --api-url", resolved);
    else
        status = rs_string_set(out, resolved, err);
    curl_free(resolved);
    curl_url_cleanup(new);
    curl_url_cleanup(old);
    return status;
}

/* Whether one of the space-separated words in [words, end) is "next". */
static bool lists_next(const char *words, const char *end) {
    while (words < end) {
        size_t length = strcspn(words, " \t\";,");
        if (length == 4 && strncasecmp(words, "next", 4) == 0) return true;
        words += length + 1;
    }
    return false;
}

/* Reads the parameters of one link up to the comma that ends it. A quoted value may hold commas and semicolons. */
static const char *read_parameters(bool *is_next, const char *at) {
    while (*(at += strspn(at, " \t;")) && *at != ',') {
        size_t name_length = strcspn(at, " \t=;,");
        bool is_rel = name_length == 3 && strncasecmp(at, "rel", 3) == 0;
        at += name_length;
        at += strspn(at, " \t=");
        bool quoted = *at == '"';
        const char *value = at + quoted;
        at = value + strcspn(value, quoted ? "\"" : ";,");
        *is_next |= is_rel && lists_next(value, at);
        at += quoted && *at;
    }
    return at;
}

const char *rs_url_next_link(size_t *length, const char *header) {
    for (const char *open, *close; (open = strchr(header, '<')) && (close = strchr(open, '>'));) {
        bool is_next = false;
        header = read_parameters(&is_next, close + 1);
        if (!is_next) continue;
        *length = (size_t)(close - open - 1);
        return open + 1;
    }
    return NULL;
}
