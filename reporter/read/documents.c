/* Finds the JSON results in a runner's output, which may have log lines, and JSON of other kinds, around them. */
#include <string.h>

#include "reporter/read/readers.h"

/* Each broken document is scanned to its end, so their number has to be bounded. */
enum { MAX_BYTES_SEARCHED = 65536, MAX_BROKEN_DOCUMENTS = 1000 };

static const rs_json_format *const formats[] = {
    &rs_format_native,    &rs_format_nvbench, &rs_format_pytest, &rs_format_gbench,
    &rs_format_hyperfine, &rs_format_trtexec, &rs_format_action, &rs_format_bencher,
};

/* Every format is an object with a key, or an array of objects. */
static bool opens_document(const char *c) { return c[1 + strspn(c + 1, " \t\n")] == (*c == '{' ? '"' : '{'); }

/* Whether JSON that does not parse was meant as a result. If so it must be refused: its pieces could be misread. */
static bool resembles_result(const char *start) {
    static const char *const keys[] = {"\"relspeed\"", "\"cases\"",     "\"benchmarks\"", "\"context\"", "\"meta\"",
                                       "\"results\"",  "\"computeMs\"", "\"averageMs\"",  "\"value\""};
    size_t line = strcspn(start, "\n");
    bool goes_on = strchr("{[,", start[line - 1]);
    size_t size = goes_on ? strnlen(start, MAX_BYTES_SEARCHED) : line;
    for (size_t i = 0; i < RS_COUNT(keys); i++)
        if (memmem(start, size, keys[i], strlen(keys[i]))) return true;
    return false;
}

static rs_status read_document(rs_reading *out, const json_t *document, rs_error *err) {
    for (size_t i = 0; i < RS_COUNT(formats); i++) {
        const rs_json_format *format = formats[i];
        if (!format->recognises(document)) continue;
        if (out->format && out->format != format->name)
            return rs_fail(err, RS_INVALID, "it holds results of both %s and %s; keep one of them", out->format,
                           format->name);
        out->format = format->name;
        rs_status status = format->read(&out->result, document, err);
        if (status != RS_OK && format != &rs_format_native) rs_error_prefix(err, "%s", format->name);
        return status;
    }
    return RS_OK;
}

rs_status rs_read_json_documents(rs_reading *out, const char *text, rs_error *err) {
    int broken = 0;
    for (const char *c = text; (c = strpbrk(c, "{["));) {
        if (!opens_document(c)) {
            c++;
            continue;
        }
        json_t *document;
        size_t size = 0;
        if (rs_json_parse_at(&document, c, &size, err) == RS_OK) {
            rs_status status = read_document(out, document, err);
            json_decref(document);
            RS_TRY(status);
            c += size;
        } else if (++broken > MAX_BROKEN_DOCUMENTS) {
            return rs_fail(err, RS_INVALID,
                           "more than the limit of %d log lines look like JSON but are not; write the result to the "
                           "file named in RELSPEED_OUTPUT",
                           MAX_BROKEN_DOCUMENTS);
        } else if (resembles_result(c)) {
            size_t offset = (size_t)(c - text); /* once more, for an error that counts lines from the top */
            RS_TRY(rs_json_parse_at(&document, text, &offset, err));
            json_decref(document);
        } else {
            c += strcspn(c, "\n");
        }
    }
    return RS_OK;
}
