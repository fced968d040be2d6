#include "base/progress.h"

#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

enum { LOG_INTERVAL_S = 60 };

static bool line_shown;

/* Many CI systems give their jobs a terminal, and keep every byte that is written to it. */
static bool in_ci(void) {
    static const char *const signs[] = {"CI",          "GITHUB_ACTIONS",   "GITLAB_CI",
                                        "JENKINS_URL", "TEAMCITY_VERSION", "TF_BUILD"};
    for (size_t i = 0; i < RS_COUNT(signs); i++) {
        const char *value = getenv(signs[i]);
        if (value && *value && strcmp(value, "false") != 0 && strcmp(value, "0") != 0) return true;
    }
    return false;
}

static void log_now_and_then(const char *line) {
    static double last_s;
    double now_s = rs_now_s();
    if (last_s == 0) last_s = now_s;
    if (now_s < last_s + LOG_INTERVAL_S) return;
    last_s = now_s;
    fprintf(stderr, "%s\n", line);
}

/* 0 where stderr cannot rewrite a line. */
static int terminal_width(void) {
    const char *terminal = getenv("TERM");
    struct winsize size;
    if ((terminal && !strcmp(terminal, "dumb")) || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
    return size.ws_col ? size.ws_col : 80;
}

void rs_progress(const char *format, ...) {
    rs_error line;
    va_list args;
    va_start(args, format);
    rs_error_vset(&line, format, args);
    va_end(args);
    if (in_ci()) {
        log_now_and_then(line.message);
        return;
    }
    int width = terminal_width();
    if (!width) return;
    size_t length = strnlen(line.message, (size_t)width - 1);
    while (length && (line.message[length] & 0xc0) == 0x80) length--;
    fprintf(stderr, "\r%.*s\033[K", (int)length, line.message);
    line_shown = true;
}

void rs_progress_clear(void) {
    if (line_shown) fputs("\r\033[K", stderr);
    line_shown = false;
}

void rs_note(const char *format, ...) {
    rs_error line;
    va_list args;
    va_start(args, format);
    rs_error_vset(&line, format, args);
    va_end(args);
    rs_progress_clear();
    fprintf(stderr, "%s\n", line.message);
}

rs_duration_text rs_duration(double seconds) {
    rs_duration_text out;
    int whole = (int)fmin(fmax(seconds + 0.5, 0), 1e9);
    if (whole < 60)
        snprintf(out.text, sizeof out.text, "%d s", whole);
    else if (whole < 3600)
        snprintf(out.text, sizeof out.text, "%d min %d s", whole / 60, whole % 60);
    else
        snprintf(out.text, sizeof out.text, "%d h %d min", whole / 3600, whole / 60 % 60);
    return out;
}
