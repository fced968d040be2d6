#include "reporter/secrets/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"

enum { SHORTEST_SECRET = 8 };
#define ENDS_WORD " \t\r\n\"'`<>"

/* Longest first, since one may hold another. */
static char **secrets;
static size_t n_secrets;

static bool word_is_secret(const char *word, size_t length) {
    static const char *const endings[] = {"token", "secret", "password",   "passwd", "passphrase", "pass",
                                          "pwd",   "key",    "credential", "auth",   "signature"};
    while (length && (isdigit((unsigned char)word[length - 1]))) length--;
    for (size_t i = 0; i < RS_COUNT(endings); i++) {
        size_t size = strlen(endings[i]);
        for (size_t plural = 0; plural < 2 && size + plural <= length; plural++)
            if (rs_after_any_case(word + length - size - plural, endings[i]) &&
                (!plural || tolower((unsigned char)word[length - 1]) == 's'))
                return true;
    }
    return length == 3 && (rs_after_any_case(word, "pat") || rs_after_any_case(word, "sig"));
}

/* By words, so that PGPASSWORD and apiKey are secrets, but TOKENIZER and KEYBOARD are not. */
static bool is_secret_name(const char *name, size_t length) {
    if ((length == 3 && rs_after(name, "PWD")) || (length == 6 && rs_after(name, "OLDPWD"))) return false;
    for (size_t start = 0, end = 1; end <= length; end++) {
        bool at_hump = end < length && islower((unsigned char)name[end - 1]) && isupper((unsigned char)name[end]);
        if (end < length && isalnum((unsigned char)name[end]) && !at_hump) continue;
        if (word_is_secret(name + start, end - start)) return true;
        start = end + !at_hump;
    }
    return false;
}

static void add_secret(const char *value, size_t length) {
    while (length && isspace((unsigned char)*value)) value++, length--;
    while (length && isspace((unsigned char)value[length - 1])) length--;
    if (length < SHORTEST_SECRET) return;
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
    size_t word = strcspn(start, ENDS_WORD), host = strcspn(start, ENDS_WORD "/");
    const char *at = memrchr(start, '@', host), *colon = memchr(start, ':', host);
    bool is_port = colon && colon + 1 + strspn(colon + 1, "0123456789") == start + host;
    if (!at && colon && !is_port && *start != '[') at = memchr(start, '@', word); /* a password with a slash in it */
    if (!at) return 0;
    const char *password = colon && colon < at ? colon + 1 : start;
    bool is_user = password == start && at - start < SHORTEST_SECRET; /* ssh://git@host */
    return is_user || *password == '$' ? 0 : (size_t)(at - start);
}

void rs_secrets_learn_urls(const char *command) {
    for (const char *at = command; at && (at = strstr(at, "://"));) {
        size_t length = credentials_at(at += strlen("://"));
        const char *colon = memchr(at, ':', length), *password = colon ? colon + 1 : at;
        add_secret(password, length - (size_t)(password - at));
    }
}

void rs_secrets_learn_environment(void) {
    for (char **variable = environ; *variable; variable++) {
        const char *value = strchr(*variable, '=');
        if (!value) continue;
        if (is_secret_name(*variable, (size_t)(value - *variable))) add_secret_forms(value + 1);
        rs_secrets_learn_urls(value + 1);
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
    char first[SHORTEST_SECRET + 1] = {0};
    memcpy(first, secret, SHORTEST_SECRET);
    bool found = false;
    for (char *at = text; (at = strstr(at, first)); at++) {
        size_t length = SHORTEST_SECRET;
        while (secret[length] && at[length] == secret[length]) length++;
        bool is_cut =
            rs_after(at + length, "...") || rs_after(at + length, "…") || (length >= 12 && strchr("\"'", at[length]));
        if (!secret[length] || is_cut) found |= hide(at, length);
    }
    return found;
}

/* API_KEY=VALUE, --api-key=VALUE and ?api_key=VALUE, but not a case called "lookup/key=sequential". */
static bool hide_assignment(const char *text, char *equals) {
    const char *name = equals;
    bool upper = true;
    for (; name > text && (isalnum((unsigned char)name[-1]) || strchr("_-", name[-1])); name--)
        upper &= !islower((unsigned char)name[-1]);
    bool in_query = name > text && strchr("?&", name[-1]),
         starts_word = name == text || strchr(ENDS_WORD ";(", name[-1]);
    if (!in_query && !(starts_word && (upper || rs_after(name, "--")))) return false;
    if (!is_secret_name(name, (size_t)(equals - name))) return false;
    char *value = equals + 1 + strspn(equals + 1, "\"'\\");
    size_t length = strcspn(value, ENDS_WORD "&;");
    return length >= SHORTEST_SECRET && *value != '$' && hide(value, length);
}

bool rs_hide_secrets(char *text) {
    bool found = false;
    for (size_t i = 0; text && i < n_secrets; i++) found |= hide_value(text, secrets[i]);
    for (char *at = text; at && (at = strstr(at, "://"));) {
        at += strlen("://");
        found |= hide(at, credentials_at(at));
    }
    for (char *at = text; at && (at = strchr(at, '=')); at++) found |= hide_assignment(text, at);
    return found;
}
