#include "reporter/secrets/names.h"

#include <ctype.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define QUOTES "\"'\\"

static bool word_is_secret(const char *word, size_t length) {
    static const char *const endings[] = {"token", "secret", "password",   "passwd", "passphrase", "pass",
                                          "pwd",   "key",    "credential", "auth",   "signature",  "webhook"};
    static const char *const starts[] = {"secret", "password", "passwd", "apikey"};
    static const char *const abbreviations[] = {"pat", "sig", "jwt", "pw", "psw", "cred", "creds"};
    if (length >= strlen("token") && rs_after_any_case(word, "token") && !rs_after_any_case(word, "tokeniz"))
        return true;
    for (size_t i = 0; i < RS_COUNT(starts); i++)
        if (length >= strlen(starts[i]) && rs_after_any_case(word, starts[i])) return true;
    while (length && (isdigit((unsigned char)word[length - 1]))) length--;
    for (size_t i = 0; i < RS_COUNT(endings); i++) {
        size_t size = strlen(endings[i]);
        for (size_t plural = 0; plural < 2 && size + plural <= length; plural++)
            if (rs_after_any_case(word + length - size - plural, endings[i]) &&
                (!plural || tolower((unsigned char)word[length - 1]) == 's'))
                return true;
    }
    for (size_t i = 0; i < RS_COUNT(abbreviations); i++)
        if (length == strlen(abbreviations[i]) && rs_after_any_case(word, abbreviations[i])) return true;
    return false;
}

bool rs_name_may_be_secret(const char *name, size_t length) {
    if ((length == 3 && rs_after(name, "PWD")) || (length == 6 && rs_after(name, "OLDPWD"))) return false;
    for (size_t start = 0, end = 1; end <= length; end++) {
        bool at_hump = end < length && islower((unsigned char)name[end - 1]) && isupper((unsigned char)name[end]);
        if (end < length && isalnum((unsigned char)name[end]) && !at_hump) continue;
        if (word_is_secret(name + start, end - start)) return true;
        start = end + !at_hump;
    }
    return false;
}

bool rs_name_is_surely_secret(const char *name, size_t length) {
    static const char *const endings[] = {"token",      "secret",     "password",     "passwd",
                                          "passphrase", "apikey",     "accesskey",    "secretkey",
                                          "privatekey", "accountkey", "authorization"};
    char letters[32] = {0};
    size_t start = sizeof letters - 1;
    for (const char *at = name + length; at-- > name && start;)
        if (isalnum((unsigned char)*at)) letters[--start] = (char)tolower((unsigned char)*at);
    for (size_t i = 0; i < RS_COUNT(endings); i++)
        if (rs_ends_with(letters + start, endings[i])) return true;
    return false;
}

static bool is_in_name(char c) { return isalnum((unsigned char)c) || c == '_' || c == '-'; }

static bool has_any(const char *text, size_t length, int (*is_kind)(int)) {
    for (size_t i = 0; i < length; i++)
        if (is_kind((unsigned char)text[i])) return true;
    return false;
}

/* A word or a quoted string. A reference such as $TOKEN or <token> is no secret. */
static bool read_value(rs_named_value *value, const char *at) {
    size_t n_quotes = strspn(at, QUOTES);
    const char *start = at + n_quotes;
    for (const char *const *scheme = (const char *const[]){"Bearer ", "Basic ", "token ", NULL}; *scheme; scheme++)
        if (rs_after_any_case(start, *scheme)) start += strlen(*scheme);
    size_t quoted = strcspn(start, (const char[]){*at, '\n', '\0'});
    bool is_quoted = n_quotes == 1 && *at != '\\' && start[quoted] == *at;
    value->start = start;
    value->length = is_quoted ? quoted : strcspn(start, RS_ENDS_WORD "&;");
    return value->length >= RS_SHORTEST_SECRET && !strchr("$< ", *start);
}

/* NAME=VALUE, but not in a case called "lookup/key=sequential". */
static bool read_assignment(rs_named_value *value, char before, const char *name, size_t length) {
    bool in_query = before == '?' || before == '&';
    bool is_nested = strchr(".,=", before); /* as in hub.token=, --export=ALL,TOKEN= and --env=TOKEN= */
    if (!in_query && !is_nested && !strchr(RS_ENDS_WORD ";(", before)) return false;
    bool is_variable = !has_any(name, length, islower), may_be = !is_nested && rs_name_may_be_secret(name, length);
    value->is_sure = rs_name_is_surely_secret(name, length) || (may_be && is_variable);
    return (value->is_sure || (may_be && (in_query || rs_after(name, "--")))) && read_value(value, name + length + 1);
}

static bool read_cmake_setting(rs_named_value *value, const char *name, size_t length) {
    value->is_sure = true;
    return rs_name_may_be_secret(name, length) && read_value(value, strchr(name, '=') + 1);
}

static bool read_flag(rs_named_value *value, const char *name, size_t length) {
    const char *word = name + length + (name[length] != ' '); /* past the quote in Python's ['--token', 'VALUE'] */
    word += strspn(word, ", ");
    value->is_sure = true;
    if (rs_after(name, "--no-") || rs_after(name, "--use-")) return false; /* a switch, which takes no value */
    if (rs_name_is_surely_secret(name, length)) return word[strspn(word, QUOTES)] != '-' && read_value(value, word);
    const char *colon = memchr(word, ':', strcspn(word, " \n"));
    return (rs_after(name, "-u ") || rs_after(name, "--user ")) && colon && !strchr("/:", colon[1]) &&
           read_value(value, colon + 1);
}

/* "NAME": "VALUE", or a header. Without quotes or a digit, it is a sentence such as "bad token: unexpected". */
static bool read_field(rs_named_value *value, const char *name, size_t length) {
    const char *mark = name + length + strspn(name + length, QUOTES " ");
    if ((*mark != ':' && *mark != '=') || !mark[1]) return false;
    /* Without a space only a header's name is taken, and not a case such as first-token:llama3-8b. */
    bool is_header = rs_after_any_case(name, "x-") || rs_after_any_case(name, "private-token") ||
                     rs_after_any_case(name, "authorization");
    if (!strchr(QUOTES " ", mark[1]) && !is_header) return false;
    const char *at = mark + 1 + strspn(mark + 1, " ");
    value->is_sure = true;
    return rs_name_is_surely_secret(name, length) && read_value(value, at) &&
           (value->start > at || has_any(value->start, value->length, isdigit));
}

bool rs_next_named_secret(rs_named_value *value, const char *text) {
    for (const char *name = value->start ? value->start + value->length : text; *name;) {
        size_t length = 0;
        while (is_in_name(name[length])) length++;
        bool found = false;
        if (length && name[length] == '=')
            found = read_assignment(value, (char)(name > text ? name[-1] : ' '), name, length);
        else if (rs_after(name, "-D") && rs_after(name + length, ":STRING="))
            found = read_cmake_setting(value, name, length);
        else if (*name == '-' &&
                 (name[length] == ' ' || rs_after(name + length, "',") || rs_after(name + length, "\",")))
            found = read_flag(value, name, length);
        else if (length)
            found = read_field(value, name, length);
        if (found) return true;
        name += length ? length : 1;
    }
    return false;
}
