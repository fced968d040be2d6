#include "base/decode.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <uniconv.h>

#include "base/file.h"
#include "base/text.h"

static bool opens_with(const char *bytes, size_t size, const char *mark) {
    return size >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

/* Any bytes are valid Latin-1, so the files that people give by mistake have to be named here. */
static rs_status refuse_packed(const char *bytes, size_t size, rs_error *err) {
    static const struct {
        const char *mark, *kind;
    } kinds[] = {
        {"\x1f\x8b", "gzip data; unpack it first"},
        {"\x28\xb5\x2f\xfd", "zstd data; unpack it first"},
        {"PK\3\4", "a ZIP archive or a spreadsheet; unpack it, or export it as CSV"},
        {"\xd0\xcf\x11\xe0", "an Office document; export it as CSV"},
        {"\177ELF", "a program; give its output instead"},
    };
    for (size_t i = 0; i < RS_COUNT(kinds); i++)
        if (opens_with(bytes, size, kinds[i].mark)) return rs_fail(err, RS_INVALID, "this is %s", kinds[i].kind);
    return RS_OK;
}

/* Past the terminal's control sequence that opens at `c`. */
static const char *skip_escape(const char *c) {
    if (*++c == ']') { /* a link, or a window's title */
        c += strcspn(c, "\a\033\r\n");
        return c + (*c == '\a');
    }
    if (*c == '(' && c[1] >= '0' && c[1] <= '~') return c + 2; /* the character set, which `tput sgr0` resets */
    if (*c != '[') return c + (*c == '\\');
    c += 1 + strspn(c + 1, "0123456789:;<=>?");
    return *c >= '@' && *c <= '~' ? c + 1 : c;
}

/* `text` has a NUL after its `size` bytes. Joined files carry a byte-order mark in the middle too. */
static void tidy_in_place(char *text, size_t size) {
    char *to = text;
    for (const char *c = text; c < text + size;) {
        if (!*c) {
            c++;
        } else if (*c == '\033') {
            c = skip_escape(c);
        } else if (*c == '\xef' && rs_after(c, "\xef\xbb\xbf")) {
            c += 3;
        } else if (*c == '\r') {
            size_t returns = strspn(c, "\r");
            if (c[returns] != '\n') *to++ = '\n';
            c += returns;
        } else {
            *to++ = *c++;
        }
    }
    *to = '\0';
}

rs_status rs_decode_text(char **text, const char *bytes, size_t size, rs_error *err) {
    RS_TRY(refuse_packed(bytes, size, err));
    bool declares_utf16 = opens_with(bytes, size, "\xff\xfe") || opens_with(bytes, size, "\xfe\xff");
    const char *encoding = declares_utf16 ? "UTF-16" : "autodetect_utf8";
    size_t length = 0;
    uint8_t *utf8 = u8_conv_from_encoding(encoding, iconveh_error, bytes, size, NULL, NULL, &length);
    if (!utf8 && errno == ENOMEM) return rs_fail_memory(err);
    if (!utf8) return rs_fail(err, RS_INVALID, "its text cannot be decoded (%s); save it as UTF-8", strerror(errno));
    *text = realloc(utf8, length + 1);
    if (!*text) {
        free(utf8);
        return rs_fail_memory(err);
    }
    (*text)[length] = '\0';
    tidy_in_place(*text, length);
    return RS_OK;
}

rs_status rs_load_text(char **text, const char *path, rs_error *err) {
    char *bytes;
    size_t size;
    rs_status status = rs_file_read(&bytes, &size, path, RS_MAX_TEXT_BYTES, err);
    if (status == RS_INVALID) return rs_fail(err, status, "%s; " RS_TOO_MUCH_REMEDY, err->message);
    RS_TRY(status);
    status = rs_decode_text(text, bytes, size, err);
    free(bytes);
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
    return status;
}
