#include "reporter/secrets/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "reporter/secrets/names.h"

/* Longest first, since one may hold another. */
static char **secrets;
static size_t n_secrets;

static void add_secret(const char *value, size_t length) {
    while (length && isspace((unsigned char)*value)) value++, length--;
    while (length && isspace((unsigned char)value[length - 1])) length--;
    if (length < RS_SHORTEST_SECRET) return;
    size_t place = 0;
    for (; place < n_secrets && strlen(secrets[place]) >= length; place++)
        if (!strncmp(secrets[place], value, length) && !secrets[place][length]) return;
    char **grown = rs_array_grow(secrets, n_secrets, sizeof *secrets), *copy = strndup(value, length);
    if (!grown || !copy) abort(); /* going on would publish it */
    secrets = grown;
    memmove(secrets + place + 1, secrets + place, (n_secrets++ - place) * sizeof *secrets);
    secrets[place] = copy;
}

/* Whole, percent-encoded, line by line, and in the pieces that are left between the escapes of a shell or of JSON. */
static void add_secret_forms(const char *value) {
    add_secret(value, strlen(value));
    char *encoded = curl_easy_escape(NULL, value, 0);
    if (encoded) add_secret(encoded, strlen(encoded));
    curl_free(encoded);
    for (const char *const *ends = (const char *const[]){"\r\n", "\r\n'\"\\", NULL}; *ends; ends++)
        for (const char *at = value; *(at += strspn(at, *ends)); at += strcspn(at, *ends))
            add_secret(at, strcspn(at, *ends));
}

/* The length of what stands before the "@" in the URL whose "://" ends at `start`; 0 if that is no secret. */
static size_t credentials_at(const char *start) {
    size_t word = strcspn(start, RS_ENDS_WORD), host = strcspn(start, RS_ENDS_WORD "/");
    const char *at = memrchr(start, '@', host), *colon = memchr(start, ':', host);
    bool is_port = colon && colon + 1 + strspn(colon + 1, "0123456789") == start + host;
    if (!at && colon && !is_port && *start != '[') at = memchr(start, '@', word); /* a password with a slash in it */
    if (!at) return 0;
    const char *password = colon && colon < at ? colon + 1 : start;
    bool is_user = password == start && at - start < RS_SHORTEST_SECRET; /* ssh://git@host */
    return is_user || *password == '$' ? 0 : (size_t)(at - start);
}

static void learn_urls(const char *text) {
    for (const char *at = text; (at = strstr(at, "://"));) {
        size_t length = credentials_at(at += strlen("://"));
        const char *colon = memchr(at, ':', length), *password = colon ? colon + 1 : at;
        add_secret(password, length - (size_t)(password - at));
    }
}

void rs_secrets_learn_command(const char *command) {
    if (!command) return;
    learn_urls(command);
    for (rs_named_value value = {0}; rs_next_named_secret(&value, command);)
        if (value.is_sure) add_secret(value.start, value.length);
}

void rs_secrets_learn_environment(void) {
    for (char **variable = environ; *variable; variable++) {
        const char *value = strchr(*variable, '=');
        if (!value) continue;
        if (rs_name_may_be_secret(*variable, (size_t)(value - *variable))) add_secret_forms(value + 1);
        learn_urls(value + 1);
    }
}

/* Returns whether that changed the text. */
static bool hide(char *start, size_t length) {
    size_t stars = length < strlen(RS_HIDDEN) ? length : strlen(RS_HIDDEN);
    if (length == stars && strspn(start, "*") >= stars) return false;
    memset(start, '*', stars);
    memmove(start + stars, start + length, strlen(start + length) + 1);
    return true;
}

/* A message may quote only the start of a line, and so of a secret. */
static bool hide_value(char *text, const char *secret) {
    char first[RS_SHORTEST_SECRET + 1] = {0};
    memcpy(first, secret, RS_SHORTEST_SECRET);
    bool found = false;
    for (char *at = text; (at = strstr(at, first)); at++) {
        size_t length = RS_SHORTEST_SECRET;
        while (secret[length] && at[length] == secret[length]) length++;
        bool is_cut =
            rs_after(at + length, "...") || rs_after(at + length, "…") || (length >= 12 && strchr("\"'", at[length]));
        if (!secret[length] || is_cut) found |= hide(at, length);
    }
    return found;
}

/* pytest shortens a long value, such as the environment, in the middle. */
static bool hide_end_of_value(char *text, const char *secret) {
    bool found = false;
    for (char *at = text; (at = strstr(at, "...")); at++) {
        char *rest = at + strlen("...");
        size_t whole = strlen(secret), kept = whole;
        while (kept >= RS_SHORTEST_SECRET && strncmp(rest, secret + whole - kept, kept) != 0) kept--;
        if (kept >= RS_SHORTEST_SECRET) found |= hide(rest, kept);
    }
    return found;
}

static bool hide_credentials(char *text, const char *after_scheme) {
    bool found = false;
    for (char *at = text; at && (at = strstr(at, after_scheme));) {
        at += strlen(after_scheme);
        found |= hide(at, credentials_at(at));
    }
    return found;
}

bool rs_hide_secrets(char *text) {
    bool found = false;
    for (size_t i = 0; text && i < n_secrets; i++) found |= hide_value(text, secrets[i]);
    for (size_t i = 0; text && i < n_secrets; i++) found |= hide_end_of_value(text, secrets[i]);
    found |= hide_credentials(text, "://");
    found |= hide_credentials(text, ":\\/\\/"); /* as JSON may write it */
    for (rs_named_value value = {0}; text && rs_next_named_secret(&value, text); value.length = strlen(RS_HIDDEN))
        found |= hide(text + (value.start - text), value.length);
    return found;
}
