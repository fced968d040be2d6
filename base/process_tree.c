#include "base/process_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* -1 if there is no such process. */
static pid_t parent_of(pid_t pid) {
    char path[32], line[512];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return -1;
    ssize_t size = read(fd, line, sizeof line - 1);
    close(fd);
    line[size > 0 ? size : 0] = '\0';
    const char *name_end = strrchr(line, ')'); /* "PID (NAME) STATE PARENT ..." */
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : -1;
}

rs_pid_relation rs_process_relation(pid_t pid) {
    while (pid > 0 && pid != getpid()) pid = parent_of(pid);
    if (pid < 0) return RS_PID_ABSENT;
    return pid ? RS_PID_OURS : RS_PID_OTHER;
}

void rs_each_descendant(void (*visit)(pid_t pid, void *context), void *context) {
    DIR *listing = opendir("/proc");
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid() && rs_process_relation(pid) == RS_PID_OURS) visit(pid, context);
    }
    closedir(listing);
}

bool rs_process_has_open(pid_t pid, const char *prefix) {
    char path[256];
    snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    DIR *listing = opendir(path);
    if (!listing) return false;
    bool found = false;
    ssize_t length = (ssize_t)strlen(prefix);
    for (const struct dirent *entry; !found && (entry = readdir(listing));)
        found = readlinkat(dirfd(listing), entry->d_name, path, sizeof path) >= length && !memcmp(path, prefix, length);
    closedir(listing);
    return found;
}
