#include "base/process_keeper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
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

static _Noreturn void become_child(const rs_keeper_job *job, int failure_fd) {
    static const int defaults[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < RS_COUNT(defaults); i++) signal(defaults[i], SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0); /* so that a script's `kill 0` spares the keeper */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int fd = 0; fd < 3; fd++)
        if (job->streams[fd] >= 0) dup2(job->streams[fd], fd);
    rs_keeper_report report = {.bad_folder = job->folder && chdir(job->folder) != 0};
    if (!report.bad_folder) execvpe(job->argv[0], job->argv, job->environment);
    report.start_errno = errno;
    _exit(write(failure_fd, &report, sizeof report) < 0 ? 126 : 127);
}

static pid_t start_child(rs_keeper_report *report, const rs_keeper_job *job) {
    int failure[2];
    pid_t child = pipe2(failure, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) become_child(job, failure[1]);
    if (child < 0) {
        report->start_errno = errno;
        return child;
    }
    close(failure[1]);
    if (read(failure[0], report, sizeof *report) < 0) report->start_errno = errno; /* a good exec sends nothing */
    return child;
}

/* Collects the dead. Returns whether any descendant lives on. */
static bool reap(rs_keeper_report *report, pid_t *child) {
    int status;
    pid_t ended;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
        if (ended != *child) continue;
        report->wait_status = status;
        *child = 0;
    }
    return ended == 0;
}

static void end_descendants(rs_keeper_report *report, pid_t *child) {
    if (!reap(report, child)) return;
    rs_each_descendant(send_signal, &(int){SIGTERM});
    for (double start_s = rs_now_s(); reap(report, child) && rs_now_s() < start_s + GIVE_UP_S; rs_sleep_s(0.005))
        if (rs_now_s() > start_s + GRACE_S) rs_each_descendant(send_signal, &(int){SIGKILL});
}

_Noreturn void rs_keeper_run(const rs_keeper_job *job) {
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* orphans come to us, not to init */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = wake}, NULL);
    sigset_t all_but_child;
    sigfillset(&all_but_child);
    sigdelset(&all_but_child, SIGCHLD);

    rs_keeper_report report = {0};
    double start_s = rs_now_s();
    pid_t child = start_child(&report, job);
    close_all_but(job->link); /* above all, the links of other keepers */
    struct pollfd link = {.fd = job->link, .events = POLLIN};
    while (reap(&report, &child) && child > 0 && ppoll(&link, 1, NULL, &all_but_child) <= 0) continue;
    report.wall_s = rs_now_s() - start_s;
    end_descendants(&report, &child);
    send(job->link, &report, sizeof report, MSG_NOSIGNAL);
    _exit(0);
}
