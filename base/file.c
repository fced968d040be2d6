#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"

rs_status rs_file_read(char **data, size_t *size, const char *path, size_t max_bytes, rs_error *err) {
    FILE *stream = fopen(path, "rbe");
    if (!stream) return rs_fail(err, RS_IO, "%s: cannot read it: %s", path, strerror(errno));
    struct stat info;
    size_t expected = fstat(fileno(stream), &info) == 0 && S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;
    rs_status status = RS_OK;
    char *buffer = NULL;
    size_t used = 0;
    for (size_t capacity = expected + 4096; !feof(stream); capacity *= 2) {
        if (expected > max_bytes || used > max_bytes) break;
        if (capacity > max_bytes) capacity = max_bytes + 1;
        char *grown = realloc(buffer, capacity + 1);
        if (!grown) RS_CHECK(rs_fail_memory(err));
        buffer = grown;
        used += fread(buffer + used, 1, capacity - used, stream);
        if (ferror(stream)) RS_CHECK(rs_fail(err, RS_IO, "%s: cannot read it: %s", path, strerror(errno)));
    }
    if (!buffer || used > max_bytes)
        RS_CHECK(rs_fail(err, RS_INVALID, "%s: larger than the limit of %zu bytes", path, max_bytes));
    buffer[used] = '\0';
    *data = buffer;
    *size = used;
    buffer = NULL;
done:
    free(buffer);
    fclose(stream);
    return status;
}

static const char *name_in_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static rs_path folder_of(const char *path) {
    rs_path folder;
    snprintf(folder.text, sizeof folder.text, "%.*s.", (int)(name_in_folder(path) - path), path);
    return folder;
}

static rs_path link_to(int fd) {
    rs_path link;
    snprintf(link.text, sizeof link.text, "/proc/self/fd/%d", fd);
    return link;
}

/* The kernel frees a file without a name however its writer ends. NFS has no such files; there it is named at once. */
static int create_temporary(rs_atomic_file *file) {
    int fd = open(folder_of(file->path).text, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (fd >= 0 && access(link_to(fd).text, F_OK) == 0) return fd;
    if (fd >= 0) close(fd);
    fd = open(file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    file->is_named = fd >= 0;
    return fd;
}

static FILE *open_temporary(rs_atomic_file *file, const struct stat *old) {
    char *temporary;
    if (asprintf(&temporary, "%s.%d-%010.0f.tmp", file->path, (int)getpid(), rs_now_s() * 1e9) < 0) return NULL;
    file->temporary = temporary;
    /* Finds a name that is too long now, and not at the commit. */
    if (access(temporary, F_OK) != 0 && errno != ENOENT) return NULL;
    int fd = create_temporary(file);
    if (fd < 0) return NULL;
    flock(fd, LOCK_EX | LOCK_NB); /* tells remove_abandoned that its writer lives */
    if (old) fchmod(fd, old->st_mode & 0777);
    FILE *stream = fdopen(fd, "wb");
    if (!stream) close(fd);
    return stream;
}

static bool is_temporary_of(const char *entry, const char *name_of_file) {
    const char *rest = rs_after(entry, name_of_file);
    int clock = 0, suffix = 0, end = 0;
    if (rest) sscanf(rest, ".%*[0-9]-%n%*[0-9]%n.tmp%n", &clock, &suffix, &end);
    return end && !rest[end] && suffix - clock >= 10;
}

/* Removes the temporary files of `path` whose writers were killed. */
static void remove_abandoned(const char *path) {
    DIR *folder = opendir(folder_of(path).text);
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!is_temporary_of(entry->d_name, name_in_folder(path))) continue;
        int fd = openat(dirfd(folder), entry->d_name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0) continue;
        if (flock(fd, LOCK_EX | LOCK_NB) == 0) unlinkat(dirfd(folder), entry->d_name, 0);
        close(fd);
    }
    closedir(folder);
}

/* A link cannot take another file's place, so the file has its temporary name for a moment. */
static bool put_in_place(rs_atomic_file *file) {
    int fd = fileno(file->stream);
    if (fsync(fd) != 0) return false;
    if (!file->is_named && linkat(AT_FDCWD, link_to(fd).text, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) != 0)
        return false;
    file->is_named = rename(file->temporary, file->path) != 0;
    return !file->is_named;
}

rs_status rs_atomic_open(rs_atomic_file *file, const char *path, rs_error *err) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    bool in_place = exists && (!S_ISREG(old.st_mode) || !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/stderr"));
    *file = (rs_atomic_file){.path = exists && !in_place ? realpath(path, NULL) : strdup(path)};
    if (file->path) file->stream = in_place ? fopen(path, "abe") : open_temporary(file, exists ? &old : NULL);
    if (file->stream) return RS_OK;
    rs_error_set(err, "%s: cannot write it: %s", path, strerror(errno));
    rs_atomic_discard(file);
    return RS_IO;
}

rs_status rs_atomic_commit(rs_atomic_file *file, rs_error *err) {
    bool written = fflush(file->stream) == 0 && !ferror(file->stream);
    if (written && file->temporary) written = put_in_place(file);
    if (!written) rs_error_set(err, "%s: cannot write it: %s", file->path, strerror(errno));
    rs_atomic_discard(file);
    return written ? RS_OK : RS_IO;
}

void rs_atomic_discard(rs_atomic_file *file) {
    if (file->stream) fclose(file->stream);
    if (file->is_named) unlink(file->temporary);
    free(file->temporary);
    free(file->path);
    *file = (rs_atomic_file){0};
}

rs_status rs_file_write(const char *path, const void *data, size_t size, rs_error *err) {
    rs_atomic_file file;
    RS_TRY(rs_atomic_open(&file, path, err));
    fwrite(data, 1, size, file.stream);
    return rs_atomic_commit(&file, err);
}

rs_status rs_file_check_writable(const char *path, rs_error *err) {
    struct stat info;
    if (stat(path, &info) == 0 && S_ISFIFO(info.st_mode)) return RS_OK; /* opening it would end its reader */
    rs_atomic_file file;
    RS_TRY(rs_atomic_open(&file, path, err));
    if (file.temporary) remove_abandoned(file.path);
    rs_atomic_discard(&file);
    return RS_OK;
}

rs_status rs_make_folders(const char *path, rs_error *err) {
    char *partial = strdup(path);
    if (!partial) return rs_fail_memory(err);
    for (char *c = partial; *c; c++) {
        if (*c != '/' || c == partial) continue;
        *c = '\0';
        mkdir(partial, 0777); /* a failure that matters shows at the last level */
        *c = '/';
    }
    free(partial);
    if (mkdir(path, 0777) == 0) return RS_OK;
    int cause = errno;
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) return RS_OK;
    return rs_fail(err, RS_IO, "%s: cannot create this folder: %s", path, strerror(cause));
}

/* FNV-1a. */
bool rs_file_hash(uint64_t *hash, const char *path) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    *hash = 0xcbf29ce484222325u;
    for (int byte; (byte = getc_unlocked(file)) != EOF;) *hash = (*hash ^ (unsigned)byte) * 0x100000001b3u;
    bool whole = !ferror(file);
    fclose(file);
    return whole;
}
