#include "base/process_files.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <search.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#define ARGUMENTS(r) (r).rdi, (r).rsi, (r).rdx, (r).r10
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#define ARGUMENTS(r) (r).regs[0], (r).regs[1], (r).regs[2], (r).regs[3]
#endif

#ifdef ARCHITECTURE

/* Older C libraries lack these names. */
enum { CALL_OPENAT2 = 437, EVENT_STOP = 128 };
enum { NONE = -1, PAGE_BYTES = 4096 };
/* A use that is not logged. */
enum { REMOVE = '-' };

/* The positions of each call's arguments. With `flags`, those tell a read from a write. */
static const struct {
    unsigned number;
    char use;
    int folder, path, flags;
} calls[] = {
    {SYS_openat, RS_LOG_READ, 0, 1, 2},          {CALL_OPENAT2, RS_LOG_READ, 0, 1, NONE},
    {SYS_execve, RS_LOG_EXECUTE, NONE, 0, NONE}, {SYS_renameat, RS_LOG_WRITE, 2, 3, NONE},
    {SYS_renameat2, RS_LOG_WRITE, 2, 3, NONE},   {SYS_linkat, RS_LOG_WRITE, 2, 3, NONE},
    {SYS_unlinkat, REMOVE, 0, 1, NONE},
#ifdef SYS_open
    {SYS_open, RS_LOG_READ, NONE, 0, 1},         {SYS_rename, RS_LOG_WRITE, NONE, 1, NONE},
    {SYS_link, RS_LOG_WRITE, NONE, 1, NONE},     {SYS_unlink, REMOVE, NONE, 0, NONE},
#endif
};
/* The filter passes on the row of `calls`, or this. */
enum { WANTS_TO_TRACE = RS_COUNT(calls) };

static long trace(int request, pid_t pid, unsigned long address, unsigned long data) {
    return syscall(SYS_ptrace, request, pid, address, data);
}

bool rs_file_logger_attach(pid_t child) {
    unsigned options =
        PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    return trace(PTRACE_SEIZE, child, 0, options) == 0;
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(test, value, skip_if_so, skip_if_not) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, skip_if_so, skip_if_not)
#define STOP(row) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE | (row))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

bool rs_file_logger_install_filter(void) {
    static const struct sock_filter first[] = {LOAD(arch), IF(BPF_JEQ, ARCHITECTURE, 1, 0), ALLOW, LOAD(nr)};
    /* LeakSanitizer traces its own program from an untraced clone. */
    static const struct sock_filter last[] = {
        IF(BPF_JEQ, SYS_ptrace, 3, 0),      IF(BPF_JEQ, SYS_clone, 0, 3), LOAD(args[0]),
        IF(BPF_JSET, CLONE_UNTRACED, 0, 1), STOP(WANTS_TO_TRACE),         ALLOW};
    struct sock_filter filter[RS_COUNT(first) + 2 * RS_COUNT(calls) + RS_COUNT(last)];
    struct sock_filter *next = mempcpy(filter, first, sizeof first);
    for (unsigned row = 0; row < RS_COUNT(calls); row++) {
        *next++ = (struct sock_filter)IF(BPF_JEQ, calls[row].number, 0, 1);
        *next++ = (struct sock_filter)STOP(row);
    }
    memcpy(next, last, sizeof last);
    struct sock_fprog program = {.len = RS_COUNT(filter), .filter = filter};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

/* In two pieces, since the page after the string may not exist. */
static bool read_string(char text[static PATH_MAX], pid_t pid, unsigned long long address) {
    size_t first = PAGE_BYTES - address % PAGE_BYTES;
    char *start = (char *)address; // NOLINT(performance-no-int-to-ptr): it points into the other process
    struct iovec ours = {text, PATH_MAX}, theirs[] = {{start, first}, {start + first, PATH_MAX - first}};
    ssize_t size = process_vm_readv(pid, &ours, 1, theirs, RS_COUNT(theirs), 0);
    return size > 0 && memchr(text, '\0', (size_t)size);
}

/* `name` is a link in the process's folder of /proc. */
static bool read_link(char target[static PATH_MAX], pid_t pid, const char *name) {
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/%s", (int)pid, name);
    ssize_t size = readlink(link, target, PATH_MAX - 1);
    target[size > 0 ? size : 0] = '\0';
    return target[0] == '/';
}

static int compare_entries(const void *a, const void *b) { return strcmp(a, b); }

static void log_use(rs_file_logger *logger, char use, const char *folder, const char *path) {
    char *entry;
    if (asprintf(&entry, "%c%s%s%s", use, folder, *folder ? "/" : "", path) < 0) return;
    char **found = tsearch(entry, &logger->logged, compare_entries);
    if (found && *found != entry) {
        free(entry);
        return;
    }
    if (logger->log) fwrite(entry, 1, strlen(entry) + 1, logger->log);
    struct stat info;
    if (use == RS_LOG_EXECUTE && stat(entry + 1, &info) == 0 && info.st_mode & S_ISUID && info.st_uid != geteuid())
        logger->hindered = true;
}

static void save_version(rs_file_logger *logger) {
    char *bytes, name[PATH_MAX];
    size_t size, room = RS_MAX_VERSION_BYTES - logger->version_bytes;
    if (logger->n_versions == RS_MAX_VERSIONS) return;
    if (rs_file_read(&bytes, &size, logger->versioned_file, room, &(rs_error){0}) != RS_OK) return;
    snprintf(name, sizeof name, "%s.%zu", logger->versioned_file, logger->n_versions++);
    logger->version_bytes += size;
    FILE *copy = fopen(name, "we");
    if (copy) {
        fwrite(bytes, 1, size, copy);
        fclose(copy);
    }
    free(bytes);
}

static void log_call(rs_file_logger *logger, pid_t pid) {
    unsigned long row;
    struct user_regs_struct registers;
    struct iovec place = {&registers, sizeof registers};
    if (trace(PTRACE_GETEVENTMSG, pid, 0, (unsigned long)&row) != 0) return;
    logger->hindered |= row == WANTS_TO_TRACE;
    if (row >= RS_COUNT(calls) || trace(PTRACE_GETREGSET, pid, NT_PRSTATUS, (unsigned long)&place) != 0) return;
    const unsigned long long arguments[] = {ARGUMENTS(registers)};
    int flags = calls[row].flags == NONE ? O_RDONLY : (int)arguments[calls[row].flags];
    int folder_fd = calls[row].folder == NONE ? AT_FDCWD : (int)arguments[calls[row].folder];
    char path[PATH_MAX], folder[PATH_MAX], link[32] = "cwd";
    if (flags & (O_DIRECTORY | O_PATH) || !read_string(path, pid, arguments[calls[row].path])) return;
    if (folder_fd != AT_FDCWD) snprintf(link, sizeof link, "fd/%d", folder_fd);
    if (path[0] != '/' && !read_link(folder, pid, link)) return;
    char use = (flags & O_ACCMODE) == O_RDONLY ? calls[row].use : RS_LOG_WRITE;
    bool overwrites = use == REMOVE || (use == RS_LOG_WRITE && !(flags & O_APPEND));
    if (overwrites && logger->versioned_file && !strcmp(path, logger->versioned_file)) save_version(logger);
    if (use != REMOVE) log_use(logger, use, path[0] == '/' ? "" : folder, path);
}

void rs_file_logger_resume(rs_file_logger *logger, pid_t pid, int wait_status) {
    int event = wait_status >> 16, signal = WSTOPSIG(wait_status);
    char program[PATH_MAX];
    if (event == PTRACE_EVENT_SECCOMP) log_call(logger, pid);
    /* The kernel opens a script's interpreter by itself. */
    if (event == PTRACE_EVENT_EXEC && read_link(program, pid, "exe")) log_use(logger, RS_LOG_EXECUTE, "", program);
    if (event == EVENT_STOP && signal != SIGTRAP)
        trace(PTRACE_LISTEN, pid, 0, 0); /* job control has stopped it, and it must stay so */
    else
        trace(PTRACE_CONT, pid, 0, event ? 0 : (unsigned long)signal);
}

#else

bool rs_file_logger_attach(pid_t child __attribute__((unused))) { return false; }
bool rs_file_logger_install_filter(void) { return false; }
void rs_file_logger_resume(rs_file_logger *logger, pid_t pid, int wait_status) {
    (void)logger, (void)pid, (void)wait_status;
}

#endif
