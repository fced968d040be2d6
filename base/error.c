#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void rs_error_vset(rs_error *out, const char *format, va_list args) {
    vsnprintf(out->message, sizeof out->message, format, args);
    for (char *c = out->message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f) *c = ' ';
    /* A CI's runner obeys "##[command]" anywhere in a line of the log. */
    for (char *c = out->message; (c = strstr(c, "##["));) c[1] = ' ';
}

void rs_error_set(rs_error *err, const char *format, ...) {
    rs_error line; /* an argument may point into `err` */
    va_list args;
    va_start(args, format);
    rs_error_vset(&line, format, args);
    va_end(args);
    *err = line;
}

void rs_error_prefix(rs_error *err, const char *format, ...) {
    rs_error place;
    va_list args;
    va_start(args, format);
    rs_error_vset(&place, format, args);
    va_end(args);
    rs_error_set(err, "%s: %s", place.message, err->message);
}

void rs_abort(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: a bug: %s does not hold\n", basename(file), line, condition);
    abort();
}
