#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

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

static FILE *open_temporary(rs_atomic_file *file, const struct stat *old) {
    char *name;
    if (asprintf(&name, "%s.%d-%.0f.tmp", file->path, (int)getpid(), rs_now_s() * 1e9) < 0) return NULL;
    FILE *stream = fopen(name, "wbxe");
    if (!stream) {
        free(name);
        return NULL;
    }
    file->temporary = name;
    if (old) fchmod(fileno(stream), old->st_mode & 0777);
    return stream;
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
    if (written && file->temporary)
        written = fsync(fileno(file->stream)) == 0 && rename(file->temporary, file->path) == 0;
    if (written) {
        free(file->temporary);
        file->temporary = NULL;
    } else {
        rs_error_set(err, "%s: cannot write it: %s", file->path, strerror(errno));
    }
    rs_atomic_discard(file);
    return written ? RS_OK : RS_IO;
}

void rs_atomic_discard(rs_atomic_file *file) {
    if (file->stream) fclose(file->stream);
    if (file->temporary) unlink(file->temporary);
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
