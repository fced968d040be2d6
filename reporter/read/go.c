/* The output of `go test -bench`, plain or with -json. Go prints a benchmark's name and a tab, runs it, and then prints
 * a count of iterations and pairs of value and unit, each after a tab. The benchmark's own prints land before the name
 * and between the name and the count. The first pair, or ns/op where there is one, is the sample. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "reporter/read/number.h"
#include "reporter/read/readers.h"

enum { MAX_WORDS = 128 };

typedef struct {
    rs_collector *out;
    rs_lines *lines;
    bool is_go;     /* the text has shown that it is */
    bool in_header; /* between "goos:" or "pkg:" and the first result */
    char *package;
    char *waiting;       /* the last name, until its numbers come */
    size_t waiting_line; /* 0 unless a tab followed that name, which promises numbers */
    json_t *unfinished;  /* with -json: each package to the start of a line that it has not ended */
    char *name;          /* scratch */
} reader;

/* The last words of a line. */
typedef struct {
    struct {
        const char *text;
        bool after_tab;
    } word[MAX_WORDS];
    size_t count;
} words;

static void split_words(words *out, char *text) {
    out->count = 0;
    for (bool after_tab = false; *text;) {
        size_t gap = strspn(text, " \t"), size = strcspn(text + gap, " \t");
        if (!size) return;
        if (out->count == MAX_WORDS)
            memmove(out->word, out->word + MAX_WORDS / 2, (out->count /= 2) * sizeof *out->word);
        out->word[out->count].text = text + gap;
        out->word[out->count++].after_tab = after_tab || memchr(text, '\t', gap);
        text += gap + size;
        after_tab = *text == '\t';
        if (*text) *text++ = '\0';
    }
}

static bool is_count(const char *word) { return !word[strspn(word, "0123456789")]; }

static bool ends_in_digit(const char *word) { return isdigit((unsigned char)word[strlen(word) - 1]); }

static bool are_pairs(const words *w, size_t first) {
    double value;
    rs_error unused;
    for (size_t i = first; i < w->count; i += 2)
        if (i + 1 == w->count || rs_read_plain_number(&value, w->word[i].text, &unused) != RS_OK ||
            rs_parse_number(&value, w->word[i + 1].text))
            return false;
    return first < w->count;
}

/* The word "ns/op", or 0. */
static size_t find_time_unit(const words *w) {
    for (size_t i = w->count; i-- > 1;)
        if (rs_after_any_case(w->word[i].text, "ns/op")) return i;
    return 0;
}

/* The word at which the pairs start, or 0. Where the tabs were lost, nothing may stand before the count. */
static size_t find_pairs(const words *w, bool named_without_tab) {
    for (size_t i = 1; i < w->count; i++)
        if (w->word[i].after_tab && ends_in_digit(w->word[i - 1].text) && are_pairs(w, i)) return i;
    bool is_plain = w->count && is_count(w->word[0].text) && are_pairs(w, 1);
    return is_plain && (named_without_tab || find_time_unit(w));
}

/* Equal names are common across packages. */
static rs_status find_case(rs_case **c, reader *r, const char *name, const char *unit, rs_error *err) {
    const char *package = r->package ? r->package : "";
    RS_TRY(rs_string_format(&r->name, err, "%s%s%s", package, *package ? "." : "", name));
    r->is_go = true;
    r->in_header = false;
    return rs_collect_case(c, r->out, &(rs_case_id){r->name, .unit = unit}, err);
}

static rs_status stop_waiting(reader *r, rs_error *err) {
    r->waiting_line = 0;
    return rs_string_set(&r->waiting, NULL, err);
}

static rs_status add_failure(reader *r, const char *name, const char *message, rs_error *err) {
    rs_case *c;
    RS_TRY(find_case(&c, r, name, NULL, err));
    RS_TRY(rs_string_set(&c->error, message, err));
    return stop_waiting(r, err);
}

static rs_status add_pairs(reader *r, const words *w, size_t first, rs_error *err) {
    if (strcmp(w->word[first - 1].text, "0") == 0) {
        RS_TRY(rs_result_note(&r->out->result, err, "%.200s was skipped", r->waiting));
        return stop_waiting(r, err);
    }
    size_t time_unit = find_time_unit(w), sample = time_unit > first ? time_unit - 1 : first;
    const char *unit = w->word[sample + 1].text;
    if (time_unit > first && strlen(unit) > strlen("ns/op"))
        return rs_fail(err, RS_INVALID, "other text is mixed into the result of %.200s", r->waiting);
    rs_case *c;
    RS_TRY(find_case(&c, r, r->waiting, unit, err));
    for (size_t i = first; i < w->count; i += 2) {
        double value = strtod(w->word[i].text, NULL);
        RS_TRY(i == sample ? rs_collect_sample(c, value, unit, err)
                           : rs_collect_metric(c, w->word[i + 1].text, value, err));
        if (strcmp(w->word[i + 1].text, "B/op") == 0) rs_case_set_memory(c, value);
    }
    return stop_waiting(r, err);
}

static rs_status refuse_broken_result(const char *name, rs_error *err) {
    return rs_fail(err, RS_INVALID,
                   "%.200s needs pairs of a number, written like 1234.5, and a unit; was the line cut off, a number "
                   "misspelt, or other text mixed in?",
                   name);
}

static rs_status check_nothing_is_owed(reader *r, rs_error *err) {
    if (!r->waiting_line || !r->is_go) return stop_waiting(r, err);
    r->lines->number = r->waiting_line;
    return refuse_broken_result(r->waiting, err);
}

/* A word that opens with "Benchmark" and has a tab after it, or else the first such word. */
static char *find_name(char *line, bool *has_tab) {
    char *first = NULL;
    for (char *word = line; (word = strstr(word, "Benchmark"));) {
        char *end = word + strcspn(word, " \t");
        bool is_name = !islower((unsigned char)word[strlen("Benchmark")]);
        *has_tab = is_name && end[strspn(end, " ")] == '\t';
        if (*has_tab) return word;
        if (is_name && !first && (word == line || isspace((unsigned char)word[-1]))) first = word;
        word = is_name ? end : word + 1;
    }
    return first;
}

static rs_status read_measurement(reader *r, char *line, rs_error *err) {
    bool has_tab = false;
    char *name = find_name(line, &has_tab);
    if (!has_tab && r->waiting_line) name = NULL; /* the running benchmark printed it */
    if (name) {
        line = name + strcspn(name, " \t");
        if (*line) *line++ = '\0';
        RS_TRY(check_nothing_is_owed(r, err));
        RS_TRY(rs_string_set(&r->waiting, name, err));
        r->waiting_line = has_tab ? r->lines->number : 0;
    }
    words w;
    split_words(&w, line);
    size_t first = find_pairs(&w, name && !has_tab), time_unit = find_time_unit(&w);
    if (first && r->waiting) return add_pairs(r, &w, first, err);
    bool is_timed = time_unit > 1 && ends_in_digit(w.word[time_unit - 2].text) && !w.word[time_unit].after_tab;
    if (is_timed && r->waiting) return refuse_broken_result(r->waiting, err);
    if (is_timed && r->is_go)
        return rs_fail(err, RS_INVALID, "these numbers belong to no benchmark; was other text mixed into its name?");
    bool is_cut = name && !has_tab && r->is_go && w.count && is_count(w.word[0].text);
    return is_cut ? refuse_broken_result(r->waiting, err) : RS_OK;
}

/* What b.Log prints: "    file_test.go:12: text". */
static bool is_log(const char *line) {
    const char *word = line + strspn(line, " \t");
    return word > line && memmem(word, strcspn(word, " \t"), ".go:", strlen(".go:"));
}

static rs_status read_line(reader *r, char *line, rs_error *err) {
    if (is_log(line)) return RS_OK;
    char *rest = strstr(line, "--- FAIL: Benchmark");
    if (rest) {
        rest = strchr(rest, 'B');
        return add_failure(r, strsep(&rest, " \t"), "it failed", err);
    }
    if (strstr(line, "--- SKIP: ") || strstr(line, "--- BENCH: ")) return stop_waiting(r, err);
    line += strspn(line, " \t");
    if (strstr(line, "panic: ") && (r->waiting_line || rs_after(line, "panic: ")) && r->is_go)
        return add_failure(r, r->waiting ? r->waiting : "panic", strstr(line, "panic: "), err);
    bool is_header = rs_after_any_case(line, "goos: ") || rs_after_any_case(line, "pkg: ");
    if (is_header || (rs_after(line, "PASS") && !line[4 + strspn(line + 4, " \t")])) {
        RS_TRY(check_nothing_is_owed(r, err));
        rs_begin_part(r->out, r->out->format);
        r->in_header = is_header;
    }
    r->is_go |= rs_after_any_case(line, "goos: ") != NULL;
    if (rs_after_any_case(line, "pkg: ")) return rs_string_set(&r->package, rs_trim(strchr(line, ' ')), err);
    const char *key = rs_after_any_case(line, "cpu: ") ? "cpu" : rs_after_any_case(line, "goarch: ") ? "goarch" : NULL;
    bool describes_machine = key && r->in_header && !r->waiting_line;
    if (describes_machine) return rs_collect_environment(r->out, key, rs_trim(strchr(line, ' ')), err);
    return read_measurement(r, line, err);
}

/* An event holds any piece of a package's output: often the name and the numbers come in two. */
static rs_status read_output(reader *r, const char *package, const char *output, rs_error *err) {
    const char *start = rs_json_get_string(r->unfinished, package);
    char *text = NULL;
    rs_status status;
    RS_CHECK(rs_string_format(&text, err, "%s%s", start ? start : "", output));
    if (*package && strcmp(package, "command-line-arguments") != 0) RS_CHECK(rs_string_set(&r->package, package, err));
    char *rest = text;
    while (strchr(rest, '\n')) RS_CHECK(read_line(r, strsep(&rest, "\n"), err));
    status = rs_json_put(&r->unfinished, package, json_string(rest), err);
done:
    free(text);
    return status;
}

static rs_status read_event(reader *r, const char *line, rs_error *err) {
    json_t *event;
    if (rs_json_parse(&event, line, err) != RS_OK)
        return rs_fail(err, RS_INVALID, "this event of go test -json is not valid JSON; was it cut off?");
    const char *output = rs_json_get_string(event, "Output"), *package = rs_json_get_string(event, "Package");
    rs_status status = output ? read_output(r, package ? package : "", output, err) : RS_OK;
    json_decref(event);
    return status;
}

static rs_status read_all(reader *r, rs_error *err) {
    for (char *line; (line = rs_lines_next(r->lines));) {
        bool is_event = line[strspn(line, " \t")] == '{' && strstr(line, "\"Action\":");
        RS_TRY(is_event ? read_event(r, line, err) : read_line(r, line, err));
    }
    const char *key;
    json_t *value;
    json_object_foreach(r->unfinished, key, value) {
        if (json_string_length(value))
            return rs_fail(err, RS_INVALID, "the output of %.200s stops within a line; was it cut off?", key);
    }
    return check_nothing_is_owed(r, err);
}

static rs_status read_go(rs_reader *out, rs_lines *lines, rs_error *err) {
    reader r = {.out = &out->found, .lines = lines};
    rs_status status = read_all(&r, err);
    free(r.package);
    free(r.waiting);
    free(r.name);
    json_decref(r.unfinished);
    return status;
}

const rs_text_format rs_format_go = {"Go", {"Benchmark"}, read_go};
