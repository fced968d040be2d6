#include "reporter/render/short_names.h"

#include <string.h>

/* A shorter start is not worth the sentence that tells of it. */
enum { LEAST_SHARED_BYTES = 8 };

/* Whether a name falls into parts after its first `size` bytes, as after "tests/" or "test_io.py::". */
static bool ends_part(const char *name, size_t size, const char *separators) {
    return size && name[size] && strchr(separators, name[size - 1]) && !strchr(separators, name[size]);
}

size_t rs_names_shared_start(const rs_report *report, size_t width) {
    if (!report->n_rows) return 0;
    const char *first = report->rows[0].cells[RS_COLUMN_CASE];
    size_t shared = strlen(first);
    bool all_fit = true;
    for (size_t i = 0; i < report->n_rows; i++) {
        const char *name = report->rows[i].cells[RS_COLUMN_CASE];
        size_t same = 0;
        while (same < shared && name[same] == first[same] && name[same + 1]) same++;
        shared = same;
        all_fit &= rs_text_width(name, strlen(name)) <= width;
    }
    while (shared && !ends_part(first, shared, "/:")) shared--;
    return all_fit || shared < LEAST_SHARED_BYTES ? 0 : shared;
}

static size_t first_line_size(const char *name, size_t width) {
    size_t fitting = 0;
    while (name[fitting]) {
        size_t next = fitting + 1;
        while ((name[next] & 0xc0) == 0x80) next++;
        if (fitting && rs_text_width(name, next) > width) break;
        fitting = next;
    }
    static const char *const best_first[] = {"/:", ",]> ", "_-.[<"};
    for (size_t i = 0; name[fitting] && i < RS_COUNT(best_first); i++)
        for (size_t size = fitting; size > fitting / 3; size--)
            if (ends_part(name, size, best_first[i])) return size;
    return fitting;
}

void rs_add_folded_name(rs_text *out, const char *name, size_t width) {
    do {
        rs_text line = {0};
        size_t size = first_line_size(name, width);
        rs_text_add_bytes(&line, name, size);
        rs_escape_code_span(out, rs_text_view(&line));
        out->failed |= line.failed;
        rs_text_free(&line);
        name += size;
        if (*name) rs_text_add(out, "<br>");
    } while (*name);
}
