#include "reporter/measure/baselines.h"

#include <ctype.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/decode.h"
#include "base/host.h"
#include "base/json.h"
#include "reporter/read/read.h"

/* Lower case, with one dash for each stretch of punctuation. Other scripts are kept. */
static void add_slug(rs_text *slug, const char *words) {
    for (bool gap = true; *words; words++) {
        unsigned char c = (unsigned char)*words;
        bool kept = isalnum(c) || c >= 0x80;
        if (kept && gap && slug->size) rs_text_add_char(slug, '-');
        if (kept) rs_text_add_char(slug, (char)tolower(c));
        gap = !kept;
    }
}

rs_status rs_baseline_path(rs_path *path, const char *folder, const char *machine, const char *suite, rs_error *err) {
    rs_text name = {0};
    add_slug(&name, machine ? machine : "machine");
    add_slug(&name, suite ? suite : "");
    rs_text_add(&name, ".json");
    rs_status status = name.failed ? rs_fail_memory(err) : rs_path_join(path, folder, name.data, err);
    rs_text_free(&name);
    return status;
}

bool rs_names_baseline(const char *text) {
    if (rs_path_names_runs(text)) return true;
    bool named_like_data = rs_ends_with(text, ".json") || rs_ends_with(text, ".csv") || rs_ends_with(text, ".txt");
    struct stat info;
    if (stat(text, &info) != 0) return !strpbrk(text, " \t\n<>|;&$") && (named_like_data || rs_ends_with(text, "/"));
    return named_like_data || !S_ISREG(info.st_mode) || !(info.st_mode & 0111);
}

static rs_status find_in_folder(rs_path *path, const char *folder, const char *suite, rs_error *err) {
    rs_gpu gpus[RS_MAX_GPUS];
    size_t n_gpus = rs_gpu_list(gpus);
    json_t *host = json_object();
    rs_host_describe(host);
    rs_path for_cpu;
    rs_status status = rs_baseline_path(&for_cpu, folder, rs_json_get_string(host, "cpu"), suite, err);
    json_decref(host);
    RS_TRY(status);
    if (n_gpus) RS_TRY(rs_baseline_path(path, folder, gpus[0].name, suite, err));
    if (!n_gpus || (access(path->text, F_OK) != 0 && access(for_cpu.text, F_OK) == 0)) *path = for_cpu;
    return RS_OK;
}

bool rs_names_folder(const char *text) {
    struct stat info;
    return rs_ends_with(text, "/") || (stat(text, &info) == 0 && S_ISDIR(info.st_mode));
}

rs_status rs_baseline_locate(rs_path *path, const char *text, const char *suite, rs_error *err) {
    if (rs_names_folder(text)) return find_in_folder(path, text, suite, err);
    snprintf(path->text, sizeof path->text, "%s", text);
    return RS_OK;
}

static bool is_baseline(const char *folder, const char *name) {
    rs_path path;
    rs_error unused;
    char *text;
    if (!rs_ends_with(name, ".json") || rs_path_join(&path, folder, name, &unused) != RS_OK ||
        rs_load_text(&text, path.text, &unused) != RS_OK)
        return false;
    bool has_sittings = strstr(text, "\"sittings\"");
    free(text);
    return has_sittings;
}

/* A pattern, or a folder that is neither empty nor kept for other machines' baselines. */
static bool holds_runs(const char *text) {
    DIR *folder = opendir(text);
    if (!folder) return rs_path_names_runs(text);
    bool has_file = false, has_baseline = false;
    for (const struct dirent *entry; !has_baseline && (entry = readdir(folder));) {
        has_file |= entry->d_name[0] != '.';
        has_baseline = is_baseline(text, entry->d_name);
    }
    closedir(folder);
    return has_file && !has_baseline;
}

rs_status rs_baseline_find(rs_path *path, const char *text, const char *suite, rs_error *err) {
    RS_TRY(rs_baseline_locate(path, text, suite, err));
    if (access(path->text, F_OK) == 0) return RS_OK;
    if (!holds_runs(text))
        return rs_fail(err, RS_INVALID, "no baseline exists at %s; `relspeed record` saves one", path->text);
    snprintf(path->text, sizeof path->text, "%s", text);
    return RS_OK;
}
