#include "bench/infer/picture_list.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <math.h>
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

#define SEPARATORS " \t,;"

static void cut_separators(const char *line, char *end) {
    while (end > line && strchr(SEPARATORS, end[-1])) end--;
    *end = '\0';
}

/* As CSV has quotes, and Windows puts them around a copied path. */
static char *unquote(char *field) {
    size_t length = strlen(field);
    if (length < 2 || *field != '"' || field[length - 1] != '"') return field;
    char *to = field;
    for (size_t i = 1; i < length - 1; i++) {
        *to++ = field[i];
        i += field[i] == '"' && field[i + 1] == '"';
    }
    *to = '\0';
    return field;
}

/* Cuts the last field off `line`. NULL if it has only one. */
static const char *cut_last_field(char *line) {
    char *field = line + strlen(line);
    while (field > line && !strchr(SEPARATORS, field[-1])) field--;
    if (field == line) return NULL;
    cut_separators(line, field - 1);
    return unquote(field);
}

/* A path may have spaces and commas too, so a line is split only if it names no file as a whole. */
static rs_status add_line(rn_picture_list *list, char *line, const char *file, const rn_classes *classes,
                          rs_error *err) {
    rs_path whole, fields, path;
    if (locate(&whole, line, file)) return rn_picture_list_add(list, whole.text, classes, err);
    cut_separators(line, line + strlen(line));
    if (!*line) return RS_OK;
    snprintf(fields.text, sizeof fields.text, "%s", line);
    bool is_whole = locate(&whole, unquote(line), file);
    const char *last = is_whole ? NULL : cut_last_field(fields.text);
    if (!last) return rn_picture_list_add(list, whole.text, classes, err);
    bool is_picture = locate(&path, unquote(fields.text), file) && !is_folder(path.text, &(struct stat){0});
    double label;
    bool is_number = rs_parse_number(&label, last);
    if (!is_number && !is_picture) return append(list, whole.text, RN_NO_LABEL, err);
    if (is_number && label >= 0 && label < classes->count && label == floor(label))
        return append(list, path.text, (int)label, err);
    return rs_fail(err, RS_INVALID, "the label is %s; use 0 to %d, its class's number", last, classes->count - 1);
}

/* Such as `path,label`. */
static bool is_header(const char *line, const char *file) {
    return strpbrk(line, "\t,;") && !strpbrk(line, "./0123456789") && !locate(&(rs_path){0}, line, file);
}

/* Taken for paths, the bytes of a picture would name folders such as "/", which would then be searched. */
static bool is_binary(const char *text) {
    while (*text && (!iscntrl((unsigned char)*text) || isspace((unsigned char)*text))) text++;
    return *text;
}

rs_status rn_picture_list_read(rn_picture_list *list, const char *file, const rn_classes *classes, rs_error *err) {
    char *text;
    RS_TRY(rs_load_text(&text, strcmp(file, "-") != 0 ? file : "/dev/stdin", err));
    if (is_binary(text)) {
        free(text);
        return rs_fail(err, RS_INVALID, "%s: this is not text; give --list a file with a path on each line", file);
    }
    rs_status status = RS_OK;
    size_t before = list->count, number = 0;
    for (char *cursor = text, *line; status == RS_OK && (line = rs_next_line(&cursor));) {
        number++;
        line = rs_trim(line);
        if (*line && !(number == 1 && is_header(line, file))) status = add_line(list, line, file, classes, err);
    }
    free(text);
    if (status != RS_OK) rs_error_prefix(err, "%s, line %zu", file, number);
    return status == RS_OK && list->count == before ? rs_fail(err, RS_INVALID, "%s: the list is empty", file) : status;
}
