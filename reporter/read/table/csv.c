/* Tables whose fields are set apart by a separator, Markdown's among them. A header that a description fits opens a
 * table. In a text without one, the columns are name, value and unit. Each other line is a row, or a title or a log
 * line that is left out; one that may be a measurement is never left out. */
#include <string.h>

#include "reporter/read/table/draft.h"
#include "reporter/read/table/fields.h"
#include "reporter/read/table/layout.h"
#include "reporter/read/table/stray_lines.h"

typedef struct {
    rs_reader *reader;
    rs_lines *lines;
    const char *text;
    bool is_guest;  /* the text is another tool's, so its other lines are none of our business */
    bool surveying; /* the first pass, which adds no case: a number far down may settle how those above are meant */
    char headless;  /* the separator of a text that has rows and no header */
    bool has_header;
    char value_mark, other_mark; /* decimal marks, as the values and as the other figures prove them */
    /* The open table, if `separator` is set. */
    char separator;
    rs_layout layout;
    size_t n_rows, header_line;
    const char *stray; /* the last line that was left out, rules apart; or NULL */
} walk;

typedef struct {
    const char *start;
    size_t size;
} span;

static bool is_markdown(const walk *w) { return w->separator == '|' && !*w->layout.columns[0].title; }

static rs_status open_table(walk *w, rs_description description, json_t *titles, char separator, rs_error *err) {
    w->separator = separator;
    w->n_rows = 0;
    w->header_line = w->lines->number;
    rs_begin_part(&w->reader->found, description.format->name);
    return rs_layout_init(&w->layout, w->reader, description, titles, w->reader->title, err);
}

static rs_status try_header(bool *opened, walk *w, span line, rs_error *err) {
    *opened = false;
    /* Spaces would split the tables that pandas prints as well, which have a reader of their own. */
    const char *separators = w->reader->tables && !w->reader->read_data_frame ? RS_SEPARATORS " " : RS_SEPARATORS;
    for (const char *separator = separators; *separator && !*opened; separator++) {
        if (!memchr(line.start, *separator, line.size)) continue;
        json_t *titles;
        bool open;
        rs_description description;
        RS_TRY(rs_split_line(&titles, &open, line.start, line.size, *separator, err));
        rs_table_place place = *separator == RS_SPACES ? RS_ELSEWHERE : RS_IN_CSV;
        *opened = rs_find_description(&description, w->reader, titles, w->reader->title, place);
        rs_status status = *opened ? open_table(w, description, titles, *separator, err) : RS_OK;
        json_decref(titles);
        RS_TRY(status);
    }
    w->has_header |= *opened;
    return RS_OK;
}

static rs_status open_headless_table(walk *w, rs_error *err) {
    json_t *titles = json_pack("[sss]", "name", "value", "unit");
    rs_description description;
    rs_reader without_users = {.built_in = w->reader->built_in};
    bool found = titles && rs_find_description(&description, &without_users, titles, NULL, RS_IN_CSV);
    rs_status status = found ? open_table(w, description, titles, w->headless, err) : rs_fail_memory(err);
    json_decref(titles);
    return status;
}

static void survey_marks(walk *w, const json_t *fields) {
    for (size_t i = 0; i < w->layout.n_columns && !w->value_mark; i++) {
        rs_column_role role = w->layout.columns[i].role;
        if (role == RS_COLUMN_VALUE) w->value_mark = rs_proven_decimal_mark(rs_field(fields, i));
        if (role == RS_COLUMN_METRIC && !w->other_mark) w->other_mark = rs_proven_decimal_mark(rs_field(fields, i));
    }
}

static rs_status take_row(walk *w, const json_t *fields, rs_error *err) {
    w->n_rows++;
    w->stray = NULL;
    if (w->surveying) {
        survey_marks(w, fields);
        return RS_OK;
    }
    rs_number_style style = {w->value_mark ? w->value_mark : w->other_mark, .point_may_group = w->separator == ';'};
    return rs_read_row(&w->reader->found, &w->layout, fields, style, err);
}

/* A line that is no row: refused if it is at least of the kind `refused`. */
static rs_status take_stray_line(walk *w, span line, rs_line_kind refused, rs_error *err) {
    rs_line_kind kind;
    char separator;
    if (w->is_guest || w->surveying) return RS_OK;
    RS_TRY(rs_classify_line(&kind, &separator, line.start, line.size, err));
    if (w->stray) RS_TRY(rs_refuse_second_table(w->stray, line.start, err));
    if (kind >= refused) return rs_refuse_stray_line(line.start, line.size, err);
    if (strspn(line.start, "|-:=+ ") < line.size) w->stray = line.start;
    if (!w->n_rows || is_markdown(w) || rs_after(line.start, "```")) return RS_OK;
    return rs_result_note(&w->reader->found.result, err, "line %zu is no row of the table, and is left out",
                          w->lines->number);
}

static rs_status take_headless_line(walk *w, span line, const json_t *fields, rs_error *err) {
    rs_line_kind kind = rs_classify_fields(fields);
    bool is_row = kind == RS_LINE_ROW || (!w->is_guest && kind != RS_LINE_OTHER && json_array_size(fields) == 3);
    return is_row ? take_row(w, fields, err) : take_stray_line(w, line, RS_LINE_DOUBTFUL, err);
}

static rs_status refuse_width(const walk *w, size_t n_fields, rs_error *err) {
    const char *remedy = w->separator == ',' ? "write numbers with a decimal point and no comma, and put quotes around "
                                               "text that holds one"
                                             : "was the line cut off, or other text mixed in?";
    return rs_fail(err, RS_INVALID, "%zu fields where %zu were expected; %s", n_fields, w->layout.n_columns, remedy);
}

static rs_status take_line_of_table(walk *w, span line, const json_t *fields, rs_error *err) {
    size_t count = json_array_size(fields), width = w->layout.n_columns;
    ptrdiff_t value = rs_layout_find(&w->layout, RS_COLUMN_VALUE);
    if (count == width && rs_looks_numeric(rs_field(fields, (size_t)value))) return take_row(w, fields, err);
    if (rs_is_rule(fields) && w->n_rows && is_markdown(w)) w->separator = '\0'; /* of a table that nothing describes */
    if (rs_is_rule(fields)) return RS_OK;
    bool opened;
    RS_TRY(try_header(&opened, w, line, err));
    if (opened) return RS_OK;
    bool has_number = count > 1 && rs_has_number(fields), may_be_prose = w->is_guest || w->separator == RS_SPACES;
    if (count > width && has_number && !w->is_guest && !w->surveying) return refuse_width(w, count, err);
    bool is_row = count == width ? has_number || !may_be_prose : count < width && has_number && !may_be_prose;
    if (is_row) return take_row(w, fields, err);
    if (has_number && !w->is_guest && !w->surveying) return refuse_width(w, count, err);
    return take_stray_line(w, line, RS_LINE_HAS_UNIT, err);
}

static rs_status take_line_outside(walk *w, span line, rs_error *err) {
    bool opened;
    RS_TRY(try_header(&opened, w, line, err));
    if (opened) return RS_OK;
    if (!w->surveying || w->headless || w->has_header) return take_stray_line(w, line, RS_LINE_HAS_UNIT, err);
    rs_line_kind kind;
    char separator;
    RS_TRY(rs_classify_line(&kind, &separator, line.start, line.size, err));
    if (kind == RS_LINE_ROW) w->headless = separator;
    return RS_OK;
}

/* `line` grows if a quoted field goes on below. */
static rs_status take_line(walk *w, span *line, rs_error *err) {
    bool is_blank = strspn(line->start, " \t") >= line->size;
    if (is_blank && w->separator == RS_SPACES && w->n_rows) w->separator = '\0';
    if (is_blank) return RS_OK;
    if (!w->separator) return take_line_outside(w, *line, err);
    json_t *fields;
    bool open;
    RS_TRY(rs_split_line(&fields, &open, line->start, line->size, w->separator, err));
    if (open && !w->is_guest) {
        json_decref(fields);
        RS_TRY(rs_split_lines(&fields, line->start, &line->size, w->separator, err));
    }
    rs_status status = RS_OK;
    if (json_array_size(fields))
        status = w->has_header ? take_line_of_table(w, *line, fields, err) : take_headless_line(w, *line, fields, err);
    json_decref(fields);
    return status;
}

static rs_status walk_lines(walk *w, bool surveying, rs_error *err) {
    w->surveying = surveying;
    w->separator = '\0';
    w->n_rows = w->lines->number = 0;
    if (w->headless && !w->has_header) RS_TRY(open_headless_table(w, err));
    for (const char *c = w->text; *c; c += *c == '\n') {
        if (surveying && w->has_header && w->value_mark) break; /* nothing is left to learn */
        span line = {c, strcspn(c, "\n")};
        w->lines->number++;
        RS_TRY(take_line(w, &line, err));
        for (; c < line.start + line.size; c++) w->lines->number += *c == '\n';
    }
    return RS_OK;
}

static rs_status read_csv(rs_reader *reader, rs_lines *lines, rs_error *err) {
    walk w = {
        .reader = reader, .lines = lines, .text = lines->rest, .is_guest = rs_file_has_cases(&reader->found, NULL)};
    rs_status status;
    RS_CHECK(walk_lines(&w, true, err));
    if (!w.has_header && !w.headless) goto done;
    if (!w.has_header) RS_CHECK(walk_lines(&w, true, err)); /* now that its rows can be told */
    RS_CHECK(walk_lines(&w, false, err));
    if (rs_file_has_cases(&reader->found, NULL)) goto done;
    lines->number = w.header_line;
    status = rs_fail(err, RS_INVALID, "no rows follow the header");
done:
    rs_layout_free(&w.layout);
    return status;
}

const rs_text_format rs_format_csv = {"CSV", .read = read_csv};
