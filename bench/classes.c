#include "bench/classes.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/decode.h"

enum { TOP = 5 };

rs_status rn_classes_load(rn_classes *classes, const char *path, rs_error *err) {
    RS_TRY(rs_load_text(&classes->text, path, err));
    size_t count = 0;
    char *cursor = rs_trim(classes->text);
    for (char *line; (line = rs_next_line(&cursor)); count++)
        if (count < RN_IMAGENET_CLASSES) classes->names[count] = rs_trim(line);
    if (count == RN_IMAGENET_CLASSES) return RS_OK;
    return rs_fail(err, RS_INVALID, "%s: there are %zu lines; use one for each of the %d classes", path, count,
                   RN_IMAGENET_CLASSES);
}

void rn_classes_free(rn_classes *classes) {
    free(classes->text);
    *classes = (rn_classes){0};
}

static void write_line(rs_text *out, const char *text) {
    for (; *text; text++) rs_text_add_char(out, iscntrl((unsigned char)*text) ? ' ' : *text);
    rs_text_add_char(out, '\n');
}

void rn_classes_write_top(rs_text *out, const char *title, const float logits[RN_IMAGENET_CLASSES],
                          const rn_classes *classes) {
    double highest = -INFINITY, total = 0;
    for (int i = 0; i < RN_IMAGENET_CLASSES; i++) highest = fmax(highest, logits[i]);
    for (int i = 0; i < RN_IMAGENET_CLASSES; i++) total += exp(logits[i] - highest);
    write_line(out, title);
    bool taken[RN_IMAGENET_CLASSES] = {0};
    for (int place = 0; place < TOP; place++) {
        int best = 0;
        for (int i = 1; i < RN_IMAGENET_CLASSES; i++)
            if (!taken[i] && (taken[best] || logits[i] > logits[best])) best = i;
        taken[best] = true;
        rs_text_addf(out, "  %3d %6.2f%%%s", best, 100 * exp(logits[best] - highest) / total,
                     classes->text ? "  " : "");
        write_line(out, classes->text ? classes->names[best] : "");
    }
}
