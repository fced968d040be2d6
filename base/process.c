#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/process_keeper.h"
#include "base/text.h"

#define BASH "/bin/bash"
enum { DEFAULT_MAX_OUTPUT = 256 << 20, QUOTED_TAIL_BYTES = 600 };
enum { LINK, OUTPUT, TAIL, N_CHANNELS };

struct rs_process {
    rs_process_spec spec; /* its pointers are used by the start alone */
    char name[256];
    pid_t keeper;
    struct pollfd channels[N_CHANNELS];
    double start_s;
    rs_process_result result;
    size_t output_capacity;
    bool hindered; /* by the logging of its files */
};

static void close_fd(int *fd) {
    if (*fd >= 0) close(*fd);
    *fd = -1;
}

static bool is_changed(const char *variable, const char *const *changes) {
    size_t length = strcspn(variable, "=");
    for (; changes && *changes; changes++)
        if (strcspn(*changes, "=") == length && !strncmp(*changes, variable, length)) return true;
    return false;
}

/* The caller frees the array, whose strings are borrowed. Of two changes to one name the last wins. */
static const char **changed_environment(const char *const *changes) {
    size_t n_ours = 0, n_changes = 0, count = 0;
    while (environ[n_ours]) n_ours++;
    while (changes && changes[n_changes]) n_changes++;
    const char **variables = calloc(n_ours + n_changes + 1, sizeof *variables);
    if (!variables) return NULL;
    for (size_t i = 0; i < n_ours; i++)
        if (!is_changed(environ[i], changes)) variables[count++] = environ[i];
    for (size_t i = 0; i < n_changes; i++)
        if (strchr(changes[i], '=') && !is_changed(changes[i], changes + i + 1)) variables[count++] = changes[i];
    return variables;
}

/* A file in memory, so that the child reads at its own pace and we never block on it. */
static int open_input(const rs_process_spec *spec) {
    if (!spec->input) return open("/dev/null", O_RDONLY | O_CLOEXEC);
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd >= 0 && pwrite(fd, spec->input, spec->input_size, 0) != (ssize_t)spec->input_size) close_fd(&fd);
    return fd;
}

static bool open_pipe(int *ours, int *theirs) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return false;
    *ours = ends[0];
    *theirs = ends[1];
    return fcntl(*ours, F_SETFL, O_NONBLOCK) == 0;
}

static bool open_channels(rs_process *process, rs_keeper_job *job) {
    int link[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0) return false;
    process->channels[LINK].fd = link[0];
    job->link = link[1];
    job->streams[0] = open_input(&process->spec);
    if (job->streams[0] < 0) return false;
    if (process->spec.output == RS_OUTPUT_INHERIT) return true;
    if (!open_pipe(&process->channels[TAIL].fd, &job->streams[2])) return false;
    if (process->spec.output == RS_OUTPUT_CAPTURE) return open_pipe(&process->channels[OUTPUT].fd, &job->streams[1]);
    job->streams[1] = fcntl(job->streams[2], F_DUPFD_CLOEXEC, 3);
    return job->streams[1] >= 0;
}

static pid_t fork_keeper(const rs_keeper_job *job) {
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pid_t keeper = fork();
    if (keeper == 0) rs_keeper_run(job);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return keeper;
}

/* `make | tee log` succeeds whenever tee does, and a stale program would be measured. Debian's sh has no pipefail. Nor
 * is that right for every command: `yes | head` always fails under it. */
static bool pipes_into_tee(const char *command) {
    for (const char *bar = command; (bar = strchr(bar, '|')); bar++) {
        const char *rest = rs_after(bar + 1 + strspn(bar + 1, " \t\n\\"), "tee");
        if (rest && strchr(" \t", *rest) && bar > command && bar[-1] != '|') return true;
    }
    return false;
}

rs_status rs_process_start(rs_process **out, const rs_process_spec *spec, rs_error *err) {
    rs_process *process = calloc(1, sizeof *process);
    if (!process) return rs_fail_memory(err);
    const char *sh[] = {"/bin/sh", "-c", spec->shell, NULL};
    const char *bash_as_sh[] = {BASH, "--posix", "-O", "xpg_echo", "-o", "pipefail", "-c", spec->shell, NULL};
    const char **shell_argv = spec->shell && pipes_into_tee(spec->shell) && access(BASH, X_OK) == 0 ? bash_as_sh : sh;
    const char **environment = changed_environment(spec->environment);
    rs_keeper_job job = {.argv = (char *const *)(spec->shell ? shell_argv : spec->argv),
                         .environment = (char *const *)environment,
                         .folder = spec->folder,
                         .file_log = spec->file_log,
                         .versioned_file = spec->versioned_file,
                         .streams = {-1, -1, -1},
                         .link = -1};
    process->spec = *spec;
    process->start_s = rs_now_s();
    snprintf(process->name, sizeof process->name, "%s%s%s", job.argv[0], spec->folder ? " in " : "",
             spec->folder ? spec->folder : "");
    for (int i = 0; i < N_CHANNELS; i++) process->channels[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    if (environment && open_channels(process, &job)) process->keeper = fork_keeper(&job);
    rs_status status = RS_OK;
    if (process->keeper <= 0) status = rs_fail(err, RS_IO, "cannot start %s: %s", process->name, strerror(errno));
    for (int i = 0; i < 3; i++) close_fd(&job.streams[i]);
    close_fd(&job.link);
    free(environment);
    if (status == RS_OK)
        *out = process;
    else
        rs_process_destroy(process);
    return status;
}

static rs_status keep_output(rs_process *process, const char *data, size_t size, rs_error *err) {
    rs_process_result *result = &process->result;
    size_t limit = process->spec.max_output_bytes ? process->spec.max_output_bytes : DEFAULT_MAX_OUTPUT;
    size_t needed = result->output_size + size;
    if (needed > limit) return rs_fail(err, RS_INVALID, "printed more than the limit of %zu bytes", limit);
    if (needed >= process->output_capacity) {
        char *grown = realloc(result->output, 2 * needed + 1);
        if (!grown) return rs_fail_memory(err);
        result->output = grown;
        process->output_capacity = 2 * needed + 1;
    }
    memcpy(result->output + result->output_size, data, size);
    result->output_size = needed;
    result->output[needed] = '\0';
    return RS_OK;
}

static void keep_tail(char *tail, size_t capacity, const char *data, size_t size) {
    size_t room = capacity - 1, held = strlen(tail);
    size_t taken = size < room ? size : room, kept = held + taken > room ? room - taken : held;
    memmove(tail, tail + held - kept, kept);
    for (size_t i = size - taken; i < size; i++) tail[kept++] = data[i] ? data[i] : ' ';
    tail[kept] = '\0';
}

/* Reads what waits in a pipe: at most 1 MiB, which is all that a pipe can hold. */
static rs_status drain(rs_process *process, int channel, rs_error *err) {
    char chunk[1 << 16];
    int *fd = &process->channels[channel].fd;
    for (int i = 0; i < 16 && *fd >= 0; i++) {
        ssize_t size = read(*fd, chunk, sizeof chunk);
        if (size == 0) close_fd(fd);
        if (size <= 0) break;
        rs_process_result *result = &process->result;
        if (channel == OUTPUT) {
            keep_tail(result->output_tail, sizeof result->output_tail, chunk, (size_t)size);
            RS_TRY(keep_output(process, chunk, (size_t)size, err));
        } else {
            keep_tail(result->tail, sizeof result->tail, chunk, (size_t)size);
            if (process->spec.echo) fwrite(chunk, 1, (size_t)size, stderr);
        }
    }
    return RS_OK;
}

static rs_status read_report(rs_process *process, rs_error *err) {
    rs_keeper_report report;
    if (recv(process->channels[LINK].fd, &report, sizeof report, MSG_WAITALL) != sizeof report)
        return rs_fail(err, RS_IO, "the process that watched %s was killed", process->name);
    if (report.start_errno)
        return rs_fail(err, RS_IO, "cannot %s %s: %s", report.bad_folder ? "enter the folder of" : "start",
                       process->name, strerror(report.start_errno));
    rs_process_result *result = &process->result;
    result->signal = WIFSIGNALED(report.wait_status) ? WTERMSIG(report.wait_status) : 0;
    result->exit_code = result->signal ? 128 + result->signal : WEXITSTATUS(report.wait_status);
    result->wall_s = report.wall_s;
    result->files_logged = report.files_logged;
    process->hindered = report.hindered;
    return keep_output(process, "", 0, err);
}

/* Where the last few lines start. Only a line that is too long by itself is cut. */
static const char *last_lines(const char *text) {
    enum { MAX_LINES = 12, MAX_BYTES = 2000 };
    const char *end = text + strlen(text), *start = end;
    for (int lines = 0; lines < MAX_LINES && start > text; lines++) {
        const char *line_break = memrchr(text, '\n', (size_t)(start - 1 - text));
        const char *line = line_break ? line_break + 1 : text;
        if (end - line > MAX_BYTES) return lines ? start : end - MAX_BYTES;
        start = line;
    }
    return start;
}

void rs_process_join_tails(rs_process_result *result) {
    if (!result->output_tail[0]) return;
    char joined[sizeof result->tail];
    const char *output = last_lines(result->output_tail);
    snprintf(joined, sizeof joined, "[stdout]\n%s%s%s%s", output, rs_ends_with(output, "\n") ? "" : "\n",
             result->tail[0] ? "[stderr]\n" : "", last_lines(result->tail));
    memcpy(result->tail, joined, sizeof joined);
    result->output_tail[0] = '\0';
}

void rs_process_quote_tail(const char *tail, rs_error *err) {
    size_t end = strlen(tail);
    while (end && strchr(" \r\n", tail[end - 1])) end--;
    size_t start = end > QUOTED_TAIL_BYTES ? end - QUOTED_TAIL_BYTES : 0;
    const char *line_break = start ? memchr(tail + start, '\n', end - start) : NULL;
    if (line_break) start = (size_t)(line_break - tail) + 1;
    while (start < end && (tail[start] & 0xc0) == 0x80) start++; /* not in the middle of a character */
    if (start < end) rs_error_set(err, "%s: %.*s", err->message, (int)(end - start), tail + start);
}

static rs_status advance(bool *ended, rs_process *process, double wait_s, rs_error *err) {
    if (!process->spec.finishes) RS_TRY(rs_interrupt_check(err));
    *ended = poll(process->channels, N_CHANNELS, (int)(wait_s * 1e3)) > 0 && process->channels[LINK].revents;
    RS_TRY(drain(process, OUTPUT, err));
    RS_TRY(drain(process, TAIL, err));
    if (*ended) return read_report(process, err);
    if (process->spec.timeout_s <= 0 || rs_now_s() < process->start_s + process->spec.timeout_s) return RS_OK;
    rs_error_set(err, "was stopped after %g s without an end", process->spec.timeout_s);
    rs_process_quote_tail(process->result.tail, err);
    return RS_TIMEOUT;
}

rs_status rs_process_poll(bool *ended, rs_process_result *result, rs_process *process, double wait_s, rs_error *err) {
    *ended = false;
    rs_status status = advance(ended, process, wait_s, err);
    if (status == RS_OK && !*ended) return RS_OK;
    *result = process->result;
    if (status == RS_OK) {
        process->result.output = NULL;
    } else {
        result->output = NULL;
        result->output_size = 0;
    }
    return status;
}

void rs_process_destroy(rs_process *process) {
    if (!process) return;
    if (process->channels[LINK].fd >= 0) shutdown(process->channels[LINK].fd, SHUT_WR);
    while (process->keeper > 0 && waitpid(process->keeper, NULL, 0) < 0 && errno == EINTR) continue;
    for (int i = 0; i < N_CHANNELS; i++) close_fd(&process->channels[i].fd);
    free(process->result.output);
    free(process);
}

rs_status rs_process_run(rs_process_result *result, const rs_process_spec *spec, rs_error *err) {
    static const double TICK_S = 0.1;
    *result = (rs_process_result){0};
    if (!spec->finishes) RS_TRY(rs_interrupt_check(err));
    rs_process *process;
    RS_TRY(rs_process_start(&process, spec, err));
    rs_status status = RS_OK;
    double next_tick_s = rs_now_s() + TICK_S;
    for (bool ended = false; status == RS_OK && !ended;) {
        if (spec->tick && rs_now_s() >= next_tick_s) {
            spec->tick(spec->context);
            next_tick_s = rs_now_s() + TICK_S;
        }
        status = rs_process_poll(&ended, result, process, TICK_S, err);
    }
    bool again = status == RS_OK && process->hindered;
    rs_process_destroy(process);
    if (!again) return status;
    free(result->output);
    rs_process_spec untraced = *spec;
    untraced.file_log = NULL;
    return rs_process_run(result, &untraced, err);
}

rs_status rs_process_check(const rs_process_result *result, rs_error *err) {
    if (result->exit_code == 0) return RS_OK;
    if (result->signal)
        rs_error_set(err, "was ended by signal %d (%s)", result->signal, strsignal(result->signal));
    else
        rs_error_set(err, "exited with status %d", result->exit_code);
    rs_process_quote_tail(result->tail, err);
    return RS_INVALID;
}
