#include "tracer/log.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BUFFER_BYTES = 1 << 18, MAX_NAME_BYTES = 1 << 15, MAX_NUMBERS_BYTES = 512, NAME_SLOTS = 1 << 16 };

/* Names are known by their hash alone. One that loses its slot to another is written again, under a new number. */
typedef struct {
    uint64_t hash, number;
} name_slot;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    char path[PATH_MAX]; /* empty until the first line */
    bool broken;
    char problem[1024];
    uint64_t n_files, file_bytes, n_names;
    name_slot names[NAME_SLOTS];
    size_t size;
    char buffer[BUFFER_BYTES];
} trace;

uint64_t tracer_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The file is opened each time, since a program may close or reuse a descriptor that it does not know of. */
static void write_buffer(void) {
    if (!trace.size) return;
    int file = trace.broken ? -1 : open(trace.path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    trace.broken = file < 0 || write(file, trace.buffer, trace.size) != (ssize_t)trace.size;
    if (file >= 0) close(file);
    trace.file_bytes += trace.size;
    trace.size = 0;
}

static void put_char(char c) { trace.buffer[trace.size++] = c; }

/* This runs inside every launch of the program, where printf would take several times as long. */
static void put_number(uint64_t number) {
    char digits[20];
    size_t count = 0;
    do digits[count++] = (char)('0' + number % 10);
    while (number /= 10);
    put_char(' ');
    while (count) put_char(digits[--count]);
}

static void put_text_line(rs_line_kind kind, const char *text) {
    put_char(kind);
    put_char(' ');
    for (size_t i = 0; text[i] && i < MAX_NAME_BYTES; i++) put_char(text[i] == '\n' ? ' ' : text[i]);
    put_char('\n');
}

uint64_t tracer_hash(const char *text) {
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (; *text; text++) hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

static uint64_t number_of_name(const char *name) {
    uint64_t hash = tracer_hash(name);
    name_slot *pair = &trace.names[hash % (NAME_SLOTS / 2 - 1) * 2];
    for (int i = 0; i < 2; i++)
        if (pair[i].hash == hash) return pair[i].number;
    put_text_line(RS_LINE_NAME, name);
    pair[1] = pair[0];
    pair[0] = (name_slot){hash, trace.n_names};
    return trace.n_names++;
}

static void begin_file(void) {
    trace.file_bytes = trace.n_names = 0;
    memset(trace.names, 0, sizeof trace.names);
    put_char(RS_LINE_FILE);
    put_number(trace.n_files++);
    put_char('\n');
    if (trace.problem[0]) put_text_line(RS_LINE_PROBLEM, trace.problem);
}

static void begin_first_file(void) {
    const char *folder = getenv(RS_TRACE_FOLDER_VARIABLE);
    snprintf(trace.path, sizeof trace.path, "%s/XXXXXX" RS_TRACE_SUFFIX, folder ? folder : "");
    int file = folder ? mkostemps(trace.path, strlen(RS_TRACE_SUFFIX), O_CLOEXEC) : -1;
    trace.broken = file < 0;
    if (file >= 0) close(file);
    begin_file();
}

static void begin_next_file(void) {
    char older[PATH_MAX + sizeof RS_TRACE_OLDER_SUFFIX];
    snprintf(older, sizeof older, "%s" RS_TRACE_OLDER_SUFFIX, trace.path);
    write_buffer();
    trace.broken = trace.broken || rename(trace.path, older) != 0;
    begin_file();
    write_buffer();
}

static void make_room_for_line(void) {
    if (!trace.path[0]) begin_first_file();
    if (trace.file_bytes + trace.size > RS_TRACE_FILE_BYTES) begin_next_file();
    if (trace.size + MAX_NAME_BYTES + MAX_NUMBERS_BYTES > BUFFER_BYTES) write_buffer();
}

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void release_lock(void) { pthread_mutex_unlock(&lock); }

void tracer_log(rs_line_kind kind, const char *name, const uint64_t *numbers, size_t count) {
    take_lock();
    make_room_for_line();
    uint64_t name_number = name ? number_of_name(name) : 0;
    put_char(kind);
    if (name) put_number(name_number);
    for (size_t i = 0; i < count; i++) put_number(numbers[i]);
    put_char('\n');
    release_lock();
}

void tracer_log_problem(const char *format, ...) {
    take_lock();
    if (!trace.problem[0]) {
        make_room_for_line();
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(trace.problem, sizeof trace.problem, format, arguments);
        va_end(arguments);
        put_text_line(RS_LINE_PROBLEM, trace.problem);
        write_buffer();
    }
    release_lock();
}

void tracer_log_flush(void) {
    take_lock();
    write_buffer();
    release_lock();
}

/* A child starts a file of its own, and must not write its parent's lines a second time. */
static void forget_parent(void) {
    trace.path[0] = trace.problem[0] = '\0';
    trace.size = trace.n_files = 0;
    release_lock();
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(take_lock, release_lock, forget_parent); }

/* For a process that has ranges but never used CUDA. */
__attribute__((destructor)) static void flush_at_exit(void) { tracer_log_flush(); }
