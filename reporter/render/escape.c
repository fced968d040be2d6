#include "reporter/render/escape.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

/* Decodes the character at `*cursor`, in valid UTF-8, and moves on. */
static uint32_t next_character(const char **cursor) {
    uint32_t code = (unsigned char)*(*cursor)++;
    int more = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : code >= 0xc0;
    if (more) code &= 0x3fu >> more;
    for (; more && **cursor; more--) code = code << 6 | ((unsigned char)*(*cursor)++ & 0x3f);
    return code;
}

typedef struct {
    uint32_t first, last;
} range;

static bool within(uint32_t code, const range *ranges, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (code >= ranges[i].first && code <= ranges[i].last) return true;
    return false;
}

/* Releases a piece of scratch text, and passes on its lack of memory. */
static void release(rs_text *scratch, rs_text *out) {
    out->failed |= scratch->failed;
    rs_text_free(scratch);
}

void rs_escape_line(rs_text *out, const char *text, size_t max_bytes) {
    static const range unsafe[] = {{0, 0x1f}, {0x7f, 0x9f}, {0x2028, 0x202e}, {0x2066, 0x2069}, {0xfffe, 0xffff}};
    rs_text valid = {0};
    rs_text_add_utf8(&valid, text, strlen(text));
    const char *start = rs_text_view(&valid), *cursor = start;
    while (*cursor) {
        const char *character = cursor;
        bool safe = !within(next_character(&cursor), unsafe, RS_COUNT(unsafe));
        if (valid.size > max_bytes && (size_t)(cursor - start) + 3 > max_bytes) {
            rs_text_add_bytes(out, "...", max_bytes < 3 ? max_bytes : 3);
            break;
        }
        rs_text_add_bytes(out, safe ? character : " ", safe ? (size_t)(cursor - character) : 1);
    }
    release(&valid, out);
}

size_t rs_text_width(const char *text, size_t size) {
    static const range none[] = {{0x300, 0x36f}, {0x200b, 0x200f}, {0xfe00, 0xfe0f}};
    static const range wide[] = {{0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},  {0xf900, 0xfaff},
                                 {0xff00, 0xff60}, {0x1f300, 0x1faff}, {0x20000, 0x3ffff}};
    size_t width = 0;
    for (const char *cursor = text; cursor < text + size;) {
        uint32_t code = next_character(&cursor);
        width += !within(code, none, RS_COUNT(none)) + within(code, wide, RS_COUNT(wide));
    }
    return width;
}

/* The white space that a runner skips before it looks for a command. */
static bool is_blank(uint32_t code) {
    static const range blanks[] = {{'\t', '\r'},     {' ', ' '},       {0xa0, 0xa0},     {0x1680, 0x1680},
                                   {0x2000, 0x200a}, {0x202f, 0x202f}, {0x205f, 0x205f}, {0x3000, 0x3000}};
    return within(code, blanks, RS_COUNT(blanks));
}

void rs_escape_log(rs_text *out, const char *lines) {
    bool at_start = true;
    for (const char *cursor = lines; *cursor;) {
        const char *character = cursor;
        uint32_t code = next_character(&cursor);
        rs_text_add_bytes(out, character, (size_t)(cursor - character));
        if ((at_start && rs_after(character, "::")) || rs_after(character, "##[") || rs_after(character, "##vso["))
            rs_text_add_char(out, ' ');
        at_start = code == '\n' || (at_start && is_blank(code));
    }
}

/* A "#" stands only in a string, where it has an escape. */
void rs_escape_json(rs_text *out, const char *json) {
    for (const char *mark; (mark = strstr(json, "##")); json = mark + 1) {
        rs_text_add_bytes(out, json, (size_t)(mark - json));
        rs_text_add(out, "\\u0023");
    }
    rs_text_add(out, json);
}

void rs_escape_markup(rs_text *out, const char *text) {
    rs_text line = {0};
    rs_escape_line(&line, text, SIZE_MAX);
    for (const char *c = rs_text_view(&line); *c; c++) {
        if (strchr("&<>\"'", *c) || rs_after(c, "##"))
            rs_text_addf(out, "&#%d;", *c);
        else
            rs_text_add_char(out, *c);
    }
    release(&line, out);
}

/* Adds more backticks than `text` has in a row, and at least `least`. */
static void add_fence(rs_text *out, const char *text, size_t least) {
    for (const char *c = text; (c = strchr(c, '`')); c += strspn(c, "`"))
        if (strspn(c, "`") >= least) least = strspn(c, "`") + 1;
    while (least--) rs_text_add_char(out, '`');
}

void rs_escape_code_span(rs_text *out, const char *text) {
    rs_text clean = {0};
    rs_escape_line(&clean, *text ? text : " ", SIZE_MAX);
    const char *line = rs_text_view(&clean), *padding = strchr(line, '`') ? " " : "";
    add_fence(out, line, 1);
    rs_text_add(out, padding);
    for (const char *c = line; *c; c++) {
        /* Parsers disagree on whether a backslash of the text cancels ours. */
        if (*c == '|') rs_text_add(out, c > line && c[-1] == '\\' ? " \\" : "\\");
        rs_text_add_char(out, *c);
    }
    rs_text_add(out, padding);
    add_fence(out, line, 1);
    release(&clean, out);
}

/* Forges make links of much: www.host, GH-12, a commit's hash. So a plain word is only a number, or letters with an
 * inner hyphen or apostrophe, or letters and digits that are no hash. */
static bool is_plain(const char *word, size_t size) {
    size_t letters = 0, digits = 0, hex = 0, joins = 0, numeric = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char c = (unsigned char)word[i];
        letters += isalpha(c) != 0;
        digits += isdigit(c) != 0;
        hex += isxdigit(c) != 0;
        joins += i > 0 && (c == '-' || c == '\'');
        numeric += i > 0 ? c == '.' || c == '%' : size > 1 && (c == '+' || c == '-');
    }
    if (size == strlen("±") && memcmp(word, "±", size) == 0) return true;
    if (hex == size && size >= 7) return false;
    return letters + digits == size || letters + joins == size || digits + numeric == size;
}

static void add_word(rs_text *out, const char *word, size_t size) {
    size_t first = size > 1 && word[0] == '(', end = size;
    while (end > first + 1 && strchr(",.;:", word[end - 1])) end--;
    if (end > first + 1 && word[end - 1] == ')' && !memchr(word + first, '(', end - first)) end--;
    if (is_plain(word + first, end - first)) {
        rs_text_add_bytes(out, word, size);
        return;
    }
    rs_text core = {0};
    rs_text_add_bytes(&core, word + first, end - first);
    rs_text_add_bytes(out, word, first);
    rs_escape_code_span(out, rs_text_view(&core));
    rs_text_add_bytes(out, word + end, size - end);
    release(&core, out);
}

void rs_escape_prose(rs_text *out, const char *sentence) {
    for (const char *word = sentence + strspn(sentence, " "); *word;) {
        size_t size = strcspn(word, " ");
        add_word(out, word, size);
        word += size + strspn(word + size, " ");
        if (*word) rs_text_add_char(out, ' ');
    }
}

void rs_escape_name(rs_text *out, const char *name) {
    bool plain = true;
    for (const char *word = name; plain && *word; word += strspn(word, " ")) {
        plain = is_plain(word, strcspn(word, " "));
        word += strcspn(word, " ");
    }
    (plain ? rs_text_add : rs_escape_code_span)(out, name);
}

void rs_escape_fenced(rs_text *out, const char *lines) {
    add_fence(out, lines, 3);
    rs_text_add(out, "text\n");
    rs_text copy = {0};
    rs_text_add(&copy, lines);
    char *cursor = copy.data;
    for (const char *line; cursor && (line = rs_next_line(&cursor));) {
        if (*line == '/' || *line == '`') rs_text_add_char(out, ' ');
        rs_escape_line(out, line, SIZE_MAX);
        rs_text_add_char(out, '\n');
    }
    release(&copy, out);
    add_fence(out, lines, 3);
    rs_text_add_char(out, '\n');
}
