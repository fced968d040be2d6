#include "reporter/isolate/footprint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/process_files.h"
#include "base/random.h"

/* A record is "USE STAMP PATH" and a NUL. The stamp of a file that was written is a hash of its content, and that of
 * any other a hash of its real path, size and time. */
enum { UNSTAMPED = 0, MISSING = 1 };
#define MAX_LOG_BYTES ((size_t)2 << 30)

#define EACH_RECORD(record, bytes, size)                                                                               \
    for (const char *(record) = (bytes); (record) < (bytes) + (size); (record) += strlen(record) + 1)

static uint64_t mix(uint64_t hash, uint64_t more) { return rs_random_bits(&(rs_random){hash ^ more}); }

static uint64_t stamp_identity(const char *path) {
    rs_path real;
    struct stat info;
    if (!realpath(path, real.text) || stat(real.text, &info) != 0) return MISSING;
    uint64_t hash = mix(rs_hash_text(real.text), (uint64_t)info.st_size);
    return mix(mix(hash, (uint64_t)info.st_mtim.tv_sec), (uint64_t)info.st_mtim.tv_nsec);
}

static uint64_t stamp_content(const char *path) {
    uint64_t hash;
    return rs_file_hash(&hash, path) ? hash : MISSING;
}

/* What differs between any two jobs, and is neither a tool nor code. */
static bool is_volatile(const char *path) {
    static const char *const starts[] = {"/proc/", "/sys/", "/dev/", "/run/", "/etc/host", "/etc/resolv"};
    for (size_t i = 0; i < RS_COUNT(starts); i++)
        if (rs_after(path, starts[i])) return !rs_after(path, "/dev/shm/");
    return strstr(path, "/.git/") || rs_ends_with(path, "/.gitconfig");
}

static bool works_elsewhere(const char *program) {
    static const char *const names[] = {"/docker", "/podman", "/nerdctl", "/kubectl", "/ssh", "/srun", "/sbatch"};
    for (size_t i = 0; i < RS_COUNT(names); i++)
        if (rs_ends_with(program, names[i])) return true;
    return false;
}

/* Python reads DIR/__pycache__/NAME.TAG.pyc in place of DIR/NAME.py. */
static void resolve(rs_path *real, const char *path) {
    rs_path source;
    const char *cache = strstr(path, "/__pycache__/"), *name = cache ? cache + strlen("/__pycache__/") : NULL;
    if (cache && rs_ends_with(path, ".pyc")) {
        snprintf(source.text, sizeof source.text, "%.*s/%.*s.py", (int)(cache - path), path, (int)strcspn(name, "."),
                 name);
        if (realpath(source.text, real->text)) return;
    }
    if (!realpath(path, real->text)) real->text[0] = '\0';
}

static json_int_t field(const rs_footprint *footprint, const char *path, size_t index) {
    return json_integer_value(json_array_get(json_object_get(footprint->files, path), index));
}

unsigned rs_footprint_use(const rs_footprint *footprint, const char *path) {
    return (unsigned)field(footprint, path, 0);
}

static rs_status add_record(rs_footprint *footprint, unsigned use, uint64_t stamp, const char *path, rs_error *err) {
    rs_text_addf(&footprint->records, "%u %" PRIx64 " %s", use, stamp, path);
    rs_text_add_char(&footprint->records, '\0');
    rs_path real;
    resolve(&real, path);
    if (use & RS_FILE_WRITTEN && strstr(path, "/__pycache__/")) use = RS_FILE_READ; /* which leaves the source alone */
    if (!use || !real.text[0]) return RS_OK;
    json_int_t content = use & RS_FILE_WRITTEN ? (json_int_t)stamp : field(footprint, real.text, 1);
    json_t *entry = json_pack("[iI]", (int)(use | rs_footprint_use(footprint, real.text)), content);
    bool added = json_object_set_new_nocheck(footprint->files, real.text, entry) == 0;
    return added && !footprint->records.failed ? RS_OK : rs_fail_memory(err);
}

/* A new compiler need not replace the old one: it may be installed in a folder that comes earlier in PATH. */
static rs_status add_rivals_in_path(rs_footprint *footprint, const char *program, rs_error *err) {
    const char *name = strrchr(program, '/'), *folders = getenv("PATH");
    for (const char *at = folders ? folders : ""; *at; at += *at == ':') {
        rs_path rival;
        int length = (int)strcspn(at, ":");
        snprintf(rival.text, sizeof rival.text, "%.*s%s", length, at, name);
        if (!strcmp(rival.text, program)) break;
        if (at[0] == '/') RS_TRY(add_record(footprint, 0, stamp_identity(rival.text), rival.text, err));
        at += length;
    }
    return RS_OK;
}

static rs_status add_use(rs_footprint *footprint, const rs_traced_command *command, char letter, const char *path,
                         rs_error *err) {
    struct stat info;
    rs_path real;
    if (is_volatile(path) || stat(path, &info) != 0 || !S_ISREG(info.st_mode) || !realpath(path, real.text))
        return RS_OK;
    unsigned use = letter == RS_LOG_READ ? RS_FILE_READ : letter == RS_LOG_WRITE ? RS_FILE_WRITTEN : RS_FILE_EXECUTED;
    struct timespec changed = info.st_ctim, start = command->start;
    if (changed.tv_sec > start.tv_sec || (changed.tv_sec == start.tv_sec && changed.tv_nsec > start.tv_nsec))
        use |= RS_FILE_WRITTEN;
    footprint->incomplete |= use & RS_FILE_EXECUTED && works_elsewhere(path);
    if (!command->is_build || rs_path_inside(real.text, command->home))
        return add_record(footprint, use, UNSTAMPED, path, err);
    if (use & RS_FILE_WRITTEN) return add_record(footprint, use, stamp_content(path), path, err);
    if (use & RS_FILE_EXECUTED) RS_TRY(add_rivals_in_path(footprint, path, err));
    return add_record(footprint, use, stamp_identity(path), path, err);
}

rs_status rs_footprint_add(rs_footprint *footprint, const rs_traced_command *command, rs_error *err) {
    if (!footprint->files && !(footprint->files = json_object())) return rs_fail_memory(err);
    footprint->incomplete |= !command->log;
    if (!command->log) return RS_OK;
    char *log;
    size_t size;
    RS_TRY(rs_file_read(&log, &size, command->log, MAX_LOG_BYTES, err));
    rs_status status = RS_OK;
    EACH_RECORD(record, log, size) RS_CHECK(add_use(footprint, command, record[0], record + 1, err));
done:
    free(log);
    return status;
}

void rs_footprint_free(rs_footprint *footprint) {
    json_decref(footprint->files);
    rs_text_free(&footprint->records);
    *footprint = (rs_footprint){0};
}

bool rs_footprint_was_overwritten(const rs_footprint *build, const char *path) {
    uint64_t stamp = (uint64_t)field(build, path, 1);
    return stamp != UNSTAMPED && stamp != stamp_content(path);
}

rs_status rs_footprint_save(const rs_footprint *footprint, const char *path, rs_error *err) {
    return rs_file_write(path, rs_text_view(&footprint->records), footprint->records.size, err);
}

typedef struct {
    unsigned use;
    uint64_t stamp;
    const char *path;
} parsed_record;

static parsed_record parse(const char *record) {
    char *end;
    unsigned use = (unsigned)strtoul(record, &end, 10);
    uint64_t stamp = strtoull(end, &end, 16);
    return (parsed_record){use, stamp, end + (*end == ' ')};
}

/* A cache that the build reads and also writes is no tool. */
static bool has_changed(const rs_footprint *footprint, parsed_record file) {
    rs_path real;
    if (file.stamp == UNSTAMPED || file.use & RS_FILE_WRITTEN || file.stamp == stamp_identity(file.path)) return false;
    return !realpath(file.path, real.text) || !(rs_footprint_use(footprint, real.text) & RS_FILE_WRITTEN);
}

bool rs_footprint_load_current(rs_footprint *footprint, rs_path *changed, const char *path) {
    char *saved;
    size_t size;
    rs_error ignored;
    *footprint = (rs_footprint){0};
    changed->text[0] = '\0';
    if (rs_file_read(&saved, &size, path, MAX_LOG_BYTES, &ignored) != RS_OK) return false;
    footprint->files = json_object();
    bool current = footprint->files;
    EACH_RECORD(record, saved, size) {
        parsed_record file = parse(record);
        current = current && add_record(footprint, file.use, file.stamp, file.path, &ignored) == RS_OK;
    }
    EACH_RECORD(record, saved, size) {
        if (!current || !has_changed(footprint, parse(record))) continue;
        snprintf(changed->text, sizeof changed->text, "%s", parse(record).path);
        current = false;
    }
    free(saved);
    if (!current) rs_footprint_free(footprint);
    return current;
}
