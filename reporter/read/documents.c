/* Finds the JSON results in a runner's output, which may have log lines, and JSON of other kinds, around them. */
#include <string.h>

#include "reporter/read/readers.h"
#include "reporter/read/table/json_rows.h"

/* Each broken document is scanned to its end, so their number has to be bounded. */
enum { MAX_BYTES_SEARCHED = 65536, MAX_BROKEN_DOCUMENTS = 1000 };

static const rs_json_format *const formats[] = {
    &rs_format_native, &rs_format_nvbench,   &rs_format_pytest,  &rs_format_pyperf,
    &rs_format_gbench, &rs_format_hyperfine, &rs_format_trtexec, &rs_format_bencher,
};

/* Every format is an object with a key, or an array of objects. */
static bool opens_document(const char *c) { return c[1 + strspn(c + 1, " \t\n")] == (*c == '{' ? '"' : '{'); }

/* Whether JSON that does not parse was meant as a result. If so it must be refused: its pieces could be misread. */
static bool resembles_result(const rs_reader *reader, const char *start) {
    static const char *const keys[] = {
        "\"relspeed\"", "\"cases\"",        "\"benchmarks\"", "\"context\"",
        "\"meta\"",     "\"results\"",      "\"computeMs\"",  "\"averageMs\"",
        "\"value\"",    "\"build_commit\"", "\"model_id\"",   "\"benchmark-complete\"",
    };
    size_t line = strcspn(start, "\n");
    bool goes_on = strchr("{[,", start[line - 1]);
    size_t size = goes_on ? strnlen(start, MAX_BYTES_SEARCHED) : line;
    for (size_t i = 0; i < RS_COUNT(keys); i++)
        if (memmem(start, size, keys[i], strlen(keys[i]))) return true;
    return rs_mentions_described_field(reader, start, size);
}

/* A program's own prints land in the middle of the JSON that its harness writes to standard output. */
static void add_remedy_for_prints(const char *start, rs_error *err) {
    bool has_remedy = strchr(err->message, ';') && !strstr(err->message, "JSON has no comments");
    if (has_remedy) return;
    size_t size = strnlen(start, MAX_BYTES_SEARCHED);
    const char *remedy = "write the result to the file named in RELSPEED_OUTPUT";
    if (memmem(start, size, "\"context\"", strlen("\"context\"")))
        remedy = "run it with --benchmark_out=\"$RELSPEED_OUTPUT\"";
    if (memmem(start, size, "\"build_commit\"", strlen("\"build_commit\""))) remedy = "run it with -o jsonl";
    rs_error_set(err, "%s. If the program printed into its own JSON, %s", err->message, remedy);
}

static rs_status refuse_broken(const char *text, const char *start, rs_error *err) {
    json_t *document;
    size_t offset = (size_t)(start - text); /* once more, for an error that counts lines from the top */
    rs_status status = rs_json_parse_at(&document, text, &offset, err);
    if (status == RS_OK) json_decref(document);
    if (status == RS_INVALID) add_remedy_for_prints(start, err);
    return status;
}

/* Our own format comes first, and the user's descriptions before the formats that are known by a few loose signs. */
static rs_status read_document(bool *was_read, rs_json_rows *rows, const json_t *document, rs_error *err) {
    rs_collector *found = &rows->reader->found;
    if (!rs_format_native.recognises(document)) RS_TRY(rs_read_json_rows(was_read, rows, document, err));
    for (size_t i = 0; i < RS_COUNT(formats) && !*was_read; i++) {
        const rs_json_format *format = formats[i];
        if (!(*was_read = format->recognises(document))) continue;
        rs_begin_part(found, format->name);
        rs_status status = format->read(found, document, err);
        if (status != RS_OK && format != &rs_format_native) rs_error_prefix(err, "%s", format->name);
        return status;
    }
    return RS_OK;
}

static size_t count_lines(const char *from, const char *to) {
    size_t count = 0;
    for (; from < to; from++) count += *from == '\n';
    return count;
}

static void erase(char *start, size_t size) {
    for (char *c = start; c < start + size; c++)
        if (*c != '\n') *c = RS_ERASED;
}

rs_status rs_read_json_documents(rs_reader *reader, char *text, rs_error *err) {
    rs_json_rows rows = {.reader = reader, .line = 1};
    const char *counted = text;
    int broken = 0;
    for (char *c = text; (c = strpbrk(c, "{["));) {
        if (!opens_document(c)) {
            c++;
            continue;
        }
        json_t *document;
        size_t size = 0;
        if (rs_json_parse_at(&document, c, &size, err) == RS_OK) {
            bool was_read = false;
            rows.line += count_lines(counted, c);
            counted = c;
            rs_status status = read_document(&was_read, &rows, document, err);
            json_decref(document);
            if (status != RS_OK && rows.line > 1) rs_error_prefix(err, "line %zu", rows.line);
            RS_TRY(status);
            if (was_read) erase(c, size);
            c += size;
        } else if (++broken > MAX_BROKEN_DOCUMENTS) {
            return rs_fail(err, RS_INVALID,
                           "more than the limit of %d log lines look like JSON but are not; write the result to the "
                           "file named in RELSPEED_OUTPUT",
                           MAX_BROKEN_DOCUMENTS);
        } else {
            if (resembles_result(reader, c)) RS_TRY(refuse_broken(text, c, err));
            c += strcspn(c, "\n");
        }
    }
    return RS_OK;
}
