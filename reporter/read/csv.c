/* A table with the columns name, value and unit, and perhaps better, as spreadsheets and scripts write it. A repeated
 * name is another sample. Lines above the header are skipped; without a header, the columns are in that order. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "reporter/read/readers.h"

enum { NAME, VALUE, UNIT, BETTER, N_COLUMNS, MAX_FIELDS = 256, MAX_HEADER_BYTES = 4096, MAX_NUMBER_BYTES = 64 };

typedef struct {
    char separator;
    int column[N_COLUMNS]; /* -1: absent */
    int n_fields;
    size_t line;
    char decimal_mark; /* as the values so far have shown it, or 0 */
} table;

typedef struct {
    char *field[MAX_FIELDS];
    int n_fields;
    bool unclosed; /* a quote */
} row;

/* Copies the quoted text at `*from` to `*to`, which lags behind it in the same buffer. */
static void unquote(char **to, char **from, row *r, size_t *line) {
    char *c = *from + 1;
    for (; *c && (*c != '"' || *++c == '"'); c++) {
        *line += *c == '\n';
        *(*to)++ = *c;
    }
    r->unclosed |= !*c && (c == *from + 1 || c[-1] != '"');
    *from = c;
}

/* Cuts the next row out of the text, in place. */
static void split_row(row *r, char **cursor, char separator, size_t *line) {
    r->n_fields = 0;
    r->unclosed = false;
    for (char end = separator; end == separator;) {
        char *c = *cursor + strspn(*cursor, " "), *field = c, *to = c;
        if (*c == '"') unquote(&to, &c, r, line);
        while (*c && *c != separator && *c != '\n') *to++ = *c++;
        end = *c;
        *to = '\0';
        *cursor = c + (end != '\0');
        if (r->n_fields < MAX_FIELDS) r->field[r->n_fields++] = rs_trim(field);
    }
    while (r->n_fields && !*r->field[r->n_fields - 1]) r->n_fields--;
}

static int column_named(const char *title) {
    static const struct {
        const char *title;
        int column;
    } titles[] = {{"name", NAME}, {"case", NAME},  {"benchmark", NAME}, {"value", VALUE},
                  {"unit", UNIT}, {"units", UNIT}, {"better", BETTER}};
    for (size_t i = 0; i < RS_COUNT(titles); i++)
        if (strcasecmp(title, titles[i].title) == 0) return titles[i].column;
    return -1;
}

static const char *cell(const table *t, const row *r, int column) {
    return t->column[column] >= 0 && t->column[column] < r->n_fields ? r->field[t->column[column]] : "";
}

typedef enum { OTHER_LINE, HEADER, FIRST_ROW } line_kind;

static rs_status classify(line_kind *kind, table *t, const row *r, rs_error *err) {
    for (int i = 0; i < N_COLUMNS; i++) t->column[i] = -1;
    int twice = -1;
    for (int i = 0; i < r->n_fields; i++) {
        int column = column_named(r->field[i]);
        if (column >= 0 && t->column[column] >= 0) twice = i;
        if (column >= 0) t->column[column] = i;
    }
    t->n_fields = r->n_fields;
    if (t->column[NAME] >= 0 && t->column[VALUE] >= 0) {
        *kind = HEADER;
        if (twice >= 0) return rs_fail(err, RS_INVALID, "a second column means \"%s\"; rename one", r->field[twice]);
        return t->column[UNIT] >= 0 ? RS_OK : rs_fail(err, RS_INVALID, "the column \"unit\" is missing");
    }
    if (r->n_fields == 3 && isdigit((unsigned char)*r->field[VALUE]) && rs_unit_better(r->field[UNIT])) {
        *kind = FIRST_ROW;
        memcpy(t->column, (int[N_COLUMNS]){NAME, VALUE, UNIT, -1}, sizeof t->column);
    }
    return RS_OK;
}

/* Tries each separator on a copy of one line. */
static rs_status classify_line(line_kind *kind, table *t, const char *line, size_t size, rs_error *err) {
    *kind = OTHER_LINE;
    for (const char *separator = ",;\t|"; *separator && !*kind && size < MAX_HEADER_BYTES; separator++) {
        if (!memchr(line, *separator, size)) continue;
        char copy[MAX_HEADER_BYTES], *cursor = memcpy(copy, line, size);
        copy[size] = '\0';
        row r;
        split_row(&r, &cursor, t->separator = *separator, &t->line);
        RS_TRY(classify(kind, t, &r, err));
    }
    return RS_OK;
}

/* Moves `*cursor` to the first row, or to the end if there is no table. */
static rs_status find_table(table *t, char **cursor, rs_error *err) {
    table headless = {0};
    char *first_row = NULL;
    for (t->line = 1; **cursor; t->line++) {
        char *line = *cursor;
        size_t size = strcspn(line, "\n");
        *cursor += size + (line[size] != '\0');
        line_kind kind;
        RS_TRY(classify_line(&kind, t, line, size, err));
        if (kind == HEADER && !(*cursor)[strspn(*cursor, " \n")])
            return rs_fail(err, RS_INVALID, "no rows follow the header");
        if (kind == HEADER) return RS_OK;
        if (kind != FIRST_ROW || first_row) continue;
        headless = *t;
        headless.line--;
        first_row = line;
    }
    if (!first_row) return RS_OK;
    *t = headless;
    *cursor = first_row;
    return RS_OK;
}

/* The decimal mark that `text` proves to be in use, or 0: "1,5" and "1.234.567" prove a comma, "1,234" nothing. */
static char proven_mark(const char *text) {
    const char *first = strpbrk(text, ".,"), *last = first;
    if (!first) return 0;
    for (const char *c = first; (c = strpbrk(c + 1, ".,"));) last = c;
    if (first != last) return *first != *last ? *last : (char)('.' + ',' - *last);
    bool may_group = *text != '0' && first > text && first - text <= 3 && strlen(first + 1) == 3;
    return may_group ? 0 : *first;
}

/* The size of the mark that sets thousands apart at `c`, or 0. It must have exactly three digits after it. */
static size_t group_mark_size(const char *c, char decimal_mark) {
    const char *const marks[] = {decimal_mark == ',' ? "." : ",", " ", "'", "\u2019", "\u202f"};
    for (size_t i = 0; i < RS_COUNT(marks); i++) {
        const char *rest = rs_after(c, marks[i]);
        if (rest && strspn(rest, "0123456789") == 3) return (size_t)(rest - c);
    }
    return 0;
}

static rs_status parse_value(double *out, table *t, const char *text, rs_error *err) {
    *out = NAN;
    const char *word = text + (*text == '-');
    if (!*text || strcasecmp(word, "nan") == 0 || strcasecmp(word, "inf") == 0) return RS_OK;
    char mark = proven_mark(text), plain[MAX_NUMBER_BYTES];
    if (mark && t->decimal_mark && mark != t->decimal_mark)
        return rs_fail(err, RS_INVALID, "\"%.40s\" has another decimal mark than other values; use points throughout",
                       text);
    if (mark) t->decimal_mark = mark;
    if (!t->decimal_mark && strchr(text, ','))
        return rs_fail(err, RS_INVALID, "the comma in \"%.40s\" may mark decimals or thousands; write it without one",
                       text);
    size_t size = 0;
    for (; *word && size < sizeof plain - 1; word++) {
        word += group_mark_size(word, t->decimal_mark);
        plain[size++] = *word == t->decimal_mark ? '.' : *word;
    }
    plain[size] = '\0';
    if (*word || !rs_parse_number(out, plain)) return rs_fail(err, RS_INVALID, "\"%.40s\" is not a number", text);
    if (*text == '-') *out = -*out;
    return RS_OK;
}

static rs_status read_row(rs_result *out, table *t, const row *r, rs_error *err) {
    const char *name = cell(t, r, NAME), *unit = cell(t, r, UNIT), *better = cell(t, r, BETTER);
    if (r->unclosed) return rs_fail(err, RS_INVALID, "a quote is never closed");
    if (!r->n_fields || column_named(cell(t, r, VALUE)) == VALUE) return RS_OK; /* blank, or the header again */
    if (rs_after(r->field[0], "```")) return RS_OK;
    if (r->n_fields == 1) return rs_result_note(out, err, "line %zu is no row of the table, and is left out", t->line);
    if (r->n_fields > t->n_fields)
        return rs_fail(err, RS_INVALID, "%d fields where %d were expected; put quotes around one that holds a \"%c\"",
                       r->n_fields, t->n_fields, t->separator);
    if (!*unit) return rs_fail(err, RS_INVALID, "\"%.200s\" has no unit", name);
    double value, factor;
    rs_case *c;
    RS_TRY(parse_value(&value, t, cell(t, r, VALUE), err));
    /* Where spreadsheets separate by semicolons, a point sets thousands apart; scripts mean decimals by it. */
    if (t->separator == ';' && !t->decimal_mark && strchr(cell(t, r, VALUE), '.'))
        RS_TRY(rs_result_note(out, err, "the points in the CSV's values are taken to mark decimals, not thousands"));
    RS_TRY(rs_find_or_add_case(&c, &factor, out, name, unit, err));
    if (*better && !(c->better = rs_better_from_name(better)))
        return rs_fail(err, RS_INVALID, "\"better\" is \"%.40s\"; use lower or higher", better);
    return rs_case_add_sample(c, value * factor, err);
}

/* A value far down may settle how those above it are meant, so the marks are looked at first. */
static rs_status find_decimal_mark(table *t, const char *rows, rs_error *err) {
    char *copy = strdup(rows);
    if (!copy) return rs_fail_memory(err);
    size_t line = 0;
    for (char *cursor = copy; *cursor && !t->decimal_mark;) {
        row r;
        split_row(&r, &cursor, t->separator, &line);
        if (*cell(t, &r, UNIT)) t->decimal_mark = proven_mark(cell(t, &r, VALUE));
    }
    free(copy);
    return RS_OK;
}

rs_status rs_read_csv(rs_reading *out, char *text, rs_error *err) {
    table t = {0};
    rs_status status;
    RS_CHECK(find_table(&t, &text, err));
    if (*text) RS_CHECK(find_decimal_mark(&t, text, err));
    while (*text) {
        row r;
        size_t extra_lines = 0;
        t.line++;
        split_row(&r, &text, t.separator, &extra_lines);
        RS_CHECK(read_row(&out->result, &t, &r, err));
        t.line += extra_lines;
    }
done:
    if (status != RS_OK) rs_error_prefix(err, "line %zu", t.line);
    return status;
}
