/* One line of progress on stderr that is rewritten in place. A CI's log, terminal or not, gets an ordinary line each
 * minute instead. Anywhere else, nothing is printed. */
#pragma once

/* Replaces the line, cut to the terminal's width. */
void rs_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Removes the line: call it before printing anything else. */
void rs_progress_clear(void);

/* A line of stderr that stays, terminal or not. Control characters become spaces. */
void rs_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

typedef struct {
    char text[32];
} rs_duration_text;

/* "45 s", "3 min 20 s" or "2 h 5 min". */
rs_duration_text rs_duration(double seconds);
