#include "base/decode.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

typedef enum { NARROW, UTF16_LITTLE, UTF16_BIG } encoding;

static bool opens_with(const char *bytes, size_t size, const char *mark, size_t mark_size) {
    return size >= mark_size && memcmp(bytes, mark, mark_size) == 0;
}

/* What a file that we do not read is, with the remedy; NULL for any other. */
static const char *foreign_kind(const char *bytes, size_t size) {
    static const struct {
        const char *mark;
        size_t size;
        const char *kind;
    } kinds[] = {
        {"\x1f\x8b", 2, "gzip data; unpack it first"},
        {"\x28\xb5\x2f\xfd", 4, "zstd data; unpack it first"},
        {"PK\3\4", 4, "a ZIP archive or a spreadsheet; unpack it, or export it as CSV"},
        {"\xd0\xcf\x11\xe0", 4, "an Office document; export it as CSV"},
        {"\177ELF", 4, "a program; give its output instead"},
        {"\xff\xfe\0\0", 4, "UTF-32; save it as UTF-8"},
        {"\0\0\xfe\xff", 4, "UTF-32; save it as UTF-8"},
    };
    for (size_t i = 0; i < RS_COUNT(kinds); i++)
        if (opens_with(bytes, size, kinds[i].mark, kinds[i].size)) return kinds[i].kind;
    return NULL;
}

/* Without a mark, UTF-16 shows by the zero half of most of its first characters. */
static encoding find_encoding(const char *bytes, size_t size) {
    if (opens_with(bytes, size, "\xff\xfe", 2)) return UTF16_LITTLE;
    if (opens_with(bytes, size, "\xfe\xff", 2)) return UTF16_BIG;
    size_t units = (size < 256 ? size : 256) / 2, little = 0, big = 0;
    for (size_t i = 0; i < units; i++) {
        little += bytes[2 * i] && !bytes[2 * i + 1];
        big += !bytes[2 * i] && bytes[2 * i + 1];
    }
    return 2 * little > units ? UTF16_LITTLE : 2 * big > units ? UTF16_BIG : NARROW;
}

static void add_code_point(rs_text *out, uint32_t code) {
    static const unsigned char lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    if (code) rs_text_add_char(out, (char)(lead[tail] | code >> 6 * tail));
    while (tail--) rs_text_add_char(out, (char)(0x80 | (code >> 6 * tail & 0x3f)));
}

static uint32_t utf16_unit(const char *bytes, encoding order) {
    bool big = order == UTF16_BIG;
    return (uint32_t)(unsigned char)bytes[!big] << 8 | (unsigned char)bytes[big];
}

static void add_utf16(rs_text *out, const char *bytes, size_t size, encoding order) {
    for (size_t at = 0; at + 2 <= size; at += 2) {
        uint32_t code = utf16_unit(bytes + at, order);
        uint32_t next = at + 4 <= size ? utf16_unit(bytes + at + 2, order) : 0;
        if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            at += 2;
        }
        add_code_point(out, (code & 0x1ff800) == 0xd800 ? 0xfffd : code);
    }
}

/* A stray NUL in a log is tolerated; a start full of control bytes is not text. */
static bool is_binary(const char *bytes, size_t size) {
    size_t looked = size < 4096 ? size : 4096, controls = 0;
    for (size_t i = 0; i < looked; i++) controls += (unsigned char)bytes[i] < 7 || (bytes[i] > 13 && bytes[i] < 26);
    return controls > 2 && controls * 20 > looked;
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

/* Joined files carry a byte-order mark in the middle too. */
static void tidy_in_place(char *text) {
    char *to = text;
    for (const char *c = text; *c;) {
        if (*c == '\033') {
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
    const char *kind = foreign_kind(bytes, size);
    if (kind) return rs_fail(err, RS_INVALID, "this is %s", kind);
    encoding found = find_encoding(bytes, size);
    if (found == NARROW && is_binary(bytes, size)) return rs_fail(err, RS_INVALID, "this is binary data, not text");
    rs_text decoded = {0};
    if (found == NARROW)
        rs_text_add_utf8(&decoded, bytes, size);
    else
        add_utf16(&decoded, bytes, size, found);
    RS_TRY(rs_text_take(text, &decoded, err));
    tidy_in_place(*text);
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
