#include "bench/infer/picture_list.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/decode.h"
#include "base/progress.h"
#include "base/text.h"
#include "model/io/pictures/picture.h"

static rs_status append(rn_picture_list *list, const char *path, int label, rs_error *err) {
    rn_listed_picture *grown = rs_array_grow(list->items, list->count, sizeof *grown);
    if (!grown) return rs_fail_memory(err);
    list->items = grown;
    grown[list->count] = (rn_listed_picture){.label = label};
    return rs_string_set(&grown[list->count++].path, path, err);
}

void rn_picture_list_free(rn_picture_list *list) {
    for (size_t i = 0; i < list->count; i++) free(list->items[i].path);
    free(list->items);
    *list = (rn_picture_list){0};
}

/* --- Folders --- */

/* A folder being read, inside those above it. */
typedef struct folder {
    const struct folder *parent;
    const char *path;
    struct stat info;
    struct dirent **entries;
    int count;
} folder;

static int is_shown(const struct dirent *entry) {
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "__MACOSX") != 0;
}
static int by_bytes(const struct dirent **a, const struct dirent **b) { return strcmp((*a)->d_name, (*b)->d_name); }

static rs_status open_folder(folder *f, rs_error *err) {
    f->count = scandir(f->path, &f->entries, is_shown, by_bytes);
    return f->count >= 0 ? RS_OK : rs_fail(err, RS_IO, "%s: cannot read this folder: %s", f->path, strerror(errno));
}

static void close_folder(folder *f) {
    for (int i = 0; i < f->count; i++) free(f->entries[i]);
    free(f->entries);
}

static rs_status path_of_entry(rs_path *out, const folder *f, int index, rs_error *err) {
    const char *name = f->entries[index]->d_name, *slash = rs_ends_with(f->path, "/") ? "" : "/";
    if (snprintf(out->text, sizeof out->text, "%s%s%s", f->path, slash, name) < (int)sizeof out->text) return RS_OK;
    return rs_fail(err, RS_INVALID, "the path of \"%s\" is too long; move the folder up", name);
}

/* Links are followed, and one may lead back up. */
static bool is_open(const struct stat *info, const folder *f) {
    while (f && (f->info.st_dev != info->st_dev || f->info.st_ino != info->st_ino)) f = f->parent;
    return f;
}

static rs_status add_entry(rn_picture_list *list, const folder *parent, int index, int label, rs_error *err) {
    rs_path path;
    RS_TRY(path_of_entry(&path, parent, index, err));
    folder f = {.parent = parent, .path = path.text};
    bool broken = stat(path.text, &f.info) != 0; /* a picture is then reported, when its turn comes */
    if (broken || S_ISREG(f.info.st_mode))
        return rn_picture_is_one(path.text) ? append(list, path.text, label, err) : RS_OK;
    if (!S_ISDIR(f.info.st_mode) || is_open(&f.info, parent)) return RS_OK;
    if (open_folder(&f, err) != RS_OK) return append(list, path.text, label, err); /* and so is this */
    rs_status status = RS_OK;
    for (int i = 0; i < f.count && status == RS_OK; i++) status = add_entry(list, &f, i, label, err);
    close_folder(&f);
    return status;
}

static bool is_folder(const char *path, struct stat *info) { return stat(path, info) == 0 && S_ISDIR(info->st_mode); }

/* Gives the label of each subfolder, whose names go into `names`. Both have room for all entries. */
static rs_status label_subfolders(int *labels, const char **names, const folder *f, const rn_classes *classes,
                                  rs_error *err) {
    int count = 0;
    for (int i = 0; i < f->count; i++) {
        rs_path path;
        RS_TRY(path_of_entry(&path, f, i, err));
        if (is_folder(path.text, &(struct stat){0})) names[count++] = f->entries[i]->d_name;
    }
    if (!count) return RS_OK;
    const char *rule;
    if (rn_classes_of_folders(labels, &rule, names, count, classes, err) == RS_OK) {
        rs_note("rn50: the subfolders of %s are taken for %s", f->path, rule);
    } else {
        rs_note("rn50: %s gives no accuracy, as %s", f->path, err->message);
        for (int i = 0; i < count; i++) labels[i] = RN_NO_LABEL;
    }
    return RS_OK;
}

static rs_status add_folder(rn_picture_list *list, const folder *f, const rn_classes *classes, rs_error *err) {
    int *labels = calloc(f->count + 1, sizeof *labels);
    const char **subfolders = calloc(f->count + 1, sizeof *subfolders);
    size_t before = list->count;
    rs_status status;
    RS_CHECK(labels && subfolders ? label_subfolders(labels, subfolders, f, classes, err) : rs_fail_memory(err));
    for (int i = 0, next = 0; i < f->count; i++)
        RS_CHECK(add_entry(list, f, i, subfolders[next] == f->entries[i]->d_name ? labels[next++] : RN_NO_LABEL, err));
    if (list->count == before) status = rs_fail(err, RS_INVALID, "%s: there is no picture in this folder", f->path);
done:
    free(labels);
    free(subfolders);
    return status;
}

rs_status rn_picture_list_add(rn_picture_list *list, const char *path, const rn_classes *classes, rs_error *err) {
    folder f = {.path = path};
    if (!is_folder(path, &f.info)) return append(list, path, RN_NO_LABEL, err);
    RS_TRY(open_folder(&f, err));
    rs_status status = add_folder(list, &f, classes, err);
    close_folder(&f);
    return status;
}

/* --- Lists --- */

/* A relative path starts at the current folder; or at the list's own, if only that has such a file. */
static bool locate(rs_path *out, const char *path, const char *file) {
    const char *slash = strrchr(file, '/');
    snprintf(out->text, sizeof out->text, "%.*s%s", slash && *path != '/' ? (int)(slash + 1 - file) : 0, file, path);
    bool is_here = access(path, F_OK) == 0;
    if (!is_here && access(out->text, F_OK) == 0) return true;
    snprintf(out->text, sizeof out->text, "%s", path);
    return is_here;
}

/* Cuts a whole number off the end of `line`, where a space, a tab or a comma sets it apart. NULL if there is none. */
static const char *cut_label(char *line) {
    char *digits = line + strlen(line);
    while (digits > line && strchr("0123456789-", digits[-1])) digits--;
    if (!*digits || digits == line || !strchr(" \t,", digits[-1])) return NULL;
    char *end = digits;
    while (end > line && strchr(" \t,", end[-1])) end--;
    *end = '\0';
    return digits;
}

static rs_status add_line(rn_picture_list *list, char *line, const char *file, const rn_classes *classes,
                          rs_error *err) {
    rs_path path;
    const char *digits = locate(&path, line, file) ? NULL : cut_label(line);
    if (!digits) return rn_picture_list_add(list, path.text, classes, err);
    double label;
    if (!rs_parse_number(&label, digits) || label < 0 || label >= classes->count)
        return rs_fail(err, RS_INVALID, "the label is %s; use 0 to %d", digits, classes->count - 1);
    locate(&path, line, file);
    return append(list, path.text, (int)label, err);
}

rs_status rn_picture_list_read(rn_picture_list *list, const char *file, const rn_classes *classes, rs_error *err) {
    char *text;
    RS_TRY(rs_load_text(&text, strcmp(file, "-") != 0 ? file : "/dev/stdin", err));
    rs_status status = RS_OK;
    size_t before = list->count, number = 0;
    for (char *cursor = text, *line; status == RS_OK && (line = rs_next_line(&cursor));) {
        number++;
        line = rs_trim(line);
        if (*line) status = add_line(list, line, file, classes, err);
    }
    free(text);
    if (status != RS_OK) rs_error_prefix(err, "%s, line %zu", file, number);
    return status == RS_OK && list->count == before ? rs_fail(err, RS_INVALID, "%s: the list is empty", file) : status;
}
