#include "base/process_keeper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process_files.h"
#include "base/process_tree.h"

static const double GRACE_S = 2, GIVE_UP_S = 30;

static void close_all_but(int kept) {
    DIR *listing = opendir("/proc/self/fd");
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != kept && fd != dirfd(listing)) close(fd);
    }
    closedir(listing);
}

static void send_signal(pid_t pid, void *number) { kill(pid, *(int *)number); }

static void wake(int number) { (void)number; }

typedef struct {
    rs_keeper_report *report; /* in memory that the child shares until its exec */
    pid_t child;              /* 0 once it has ended */
    rs_file_logger logger;
} keeper;

/* The keeper writes a byte to `attached` if it traces the child, and closes it either way. */
static _Noreturn void become_child(rs_keeper_report *report, const rs_keeper_job *job, int attached) {
    static const int defaults[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < RS_COUNT(defaults); i++) signal(defaults[i], SIG_DFL);
    setpgid(0, 0); /* so that a script's `kill 0` spares the keeper */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    report->files_logged = job->file_log && read(attached, &(char){0}, 1) == 1 && rs_file_logger_install_filter();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int fd = 0; fd < 3; fd++)
        if (job->streams[fd] >= 0) dup2(job->streams[fd], fd);
    report->bad_folder = job->folder && chdir(job->folder) != 0;
    if (!report->bad_folder) execvpe(job->argv[0], job->argv, job->environment);
    report->start_errno = errno;
    _exit(127);
}

/* vfork copies no page tables, which would be timed with the child, and grow with all that we have measured. */
static pid_t start_untraced(rs_keeper_report *report, const rs_keeper_job *job) {
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): nothing else runs in a keeper
    if (child == 0) become_child(report, job, -1); // NOLINT(clang-analyzer-unix.Vfork): it makes only system calls
    return child;
}

static pid_t start_traced(rs_keeper_report *report, const rs_keeper_job *job) {
    int attached[2];
    pid_t child = pipe2(attached, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        close(attached[1]);
        become_child(report, job, attached[0]);
    }
    if (child > 0 && rs_file_logger_attach(child) && write(attached[1], "", 1) != 1) report->start_errno = errno;
    return child;
}

static void start_child(keeper *k, const rs_keeper_job *job) {
    k->child = job->file_log ? start_traced(k->report, job) : start_untraced(k->report, job);
    if (k->child < 0) k->report->start_errno = errno;
    close_all_but(job->link); /* above all, the links of other keepers */
    if (job->file_log) k->logger.log = fopen(job->file_log, "we");
    k->logger.versioned_file = job->versioned_file;
}

/* Collects the dead, and sends on those that the logger has stopped. Returns whether any descendant lives on. */
static bool reap(keeper *k) {
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (WIFSTOPPED(status)) {
            rs_file_logger_resume(&k->logger, pid, status);
        } else if (pid == k->child) {
            k->report->wait_status = status;
            k->child = 0;
        }
    }
    return pid == 0;
}

static void end_descendants(keeper *k) {
    if (!reap(k)) return;
    rs_each_descendant(send_signal, &(int){SIGTERM});
    for (double start_s = rs_now_s(); reap(k) && rs_now_s() < start_s + GIVE_UP_S; rs_sleep_s(0.005))
        if (rs_now_s() > start_s + GRACE_S) rs_each_descendant(send_signal, &(int){SIGKILL});
}

_Noreturn void rs_keeper_run(const rs_keeper_job *job) {
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* orphans come to us, not to init */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = wake}, NULL);
    sigset_t all_but_child;
    sigfillset(&all_but_child);
    sigdelset(&all_but_child, SIGCHLD);

    keeper k = {.report = mmap(NULL, sizeof *k.report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)};
    if (k.report == MAP_FAILED) _exit(1);
    double start_s = rs_now_s();
    start_child(&k, job);
    struct pollfd link = {.fd = job->link, .events = POLLIN};
    while (reap(&k) && k.child > 0 && !k.logger.hindered && ppoll(&link, 1, NULL, &all_but_child) <= 0) continue;
    k.report->wall_s = rs_now_s() - start_s;
    end_descendants(&k);
    k.report->hindered = k.logger.hindered;
    k.report->files_logged &= k.logger.log && !ferror(k.logger.log) && fclose(k.logger.log) == 0;
    send(job->link, k.report, sizeof *k.report, MSG_NOSIGNAL);
    _exit(0);
}
