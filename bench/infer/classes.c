#include "bench/infer/classes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/decode.h"
#include "base/text.h"

enum { NO_CLASS = -1, SEVERAL_CLASSES = -2 };

static rs_status read_names(rn_classes *classes, const char *path, rs_error *err) {
    RS_TRY(rs_load_text(&classes->text, path, err));
    int count = 0;
    char *cursor = rs_trim(classes->text);
    for (char *line; (line = rs_next_line(&cursor)); count++)
        if (count < classes->count) classes->names[count] = rs_trim(line);
    if (count == classes->count) return RS_OK;
    return rs_fail(err, RS_INVALID, "%s: there are %d lines; use one for each of the %d classes", path, count,
                   classes->count);
}

rs_status rn_classes_load(rn_classes *classes, int count, const char *labels, const rn_pretrained *pretrained,
                          rs_error *err) {
    classes->count = count;
    classes->names = calloc(count, sizeof *classes->names);
    if (!classes->names) return rs_fail_memory(err);
    if (labels) return read_names(classes, labels, err);
    int named = 0;
    while (named < count && (classes->names[named] = rn_pretrained_class_name(pretrained, named, count))) named++;
    if (named == count) return RS_OK;
    free(classes->names);
    classes->names = NULL;
    return RS_OK;
}

void rn_classes_free(rn_classes *classes) {
    free(classes->names);
    free(classes->text);
    *classes = (rn_classes){0};
}

static int plain(char c) { return c == '_' ? ' ' : tolower((unsigned char)c); }

static bool is_spelt(const char *folder, const char *text, size_t length) {
    size_t i = 0;
    while (i < length && folder[i] && plain(folder[i]) == plain(text[i])) i++;
    return i == length && !folder[i];
}

/* A class is called "tench", "tench, Tinca tinca" or "n01440764 tench, Tinca tinca". */
typedef enum { NO_MATCH, SYNONYM, FIRST_NAME, WHOLE_NAME } match;

static match match_name(const char *folder, const char *name) {
    if (is_spelt(folder, name, strlen(name))) return WHOLE_NAME;
    size_t word = strcspn(name, " \t");
    bool starts_with_id = word && isdigit((unsigned char)name[word - 1]);
    if (is_spelt(folder, name, strcspn(name, ",")) || (starts_with_id && is_spelt(folder, name, word)))
        return FIRST_NAME;
    while ((name = strchr(name, ','))) {
        name += 1 + strspn(name + 1, " ");
        if (is_spelt(folder, name, strcspn(name, ","))) return SYNONYM;
    }
    return NO_MATCH;
}

static int class_named(const char *folder, const rn_classes *classes) {
    int found = NO_CLASS;
    match best = NO_MATCH;
    for (int i = 0; classes->names && i < classes->count; i++) {
        match m = match_name(folder, classes->names[i]);
        if (m == NO_MATCH || m < best) continue;
        found = m > best ? i : SEVERAL_CLASSES;
        best = m;
    }
    return found;
}

static int class_numbered(const char *folder, const rn_classes *classes) {
    if (folder[strspn(folder, "0123456789")]) return NO_CLASS;
    long number = strtol(folder, NULL, 10);
    return number < classes->count ? (int)number : NO_CLASS;
}

/* The first folder for which `find` has no class, or NULL. */
static const char *label_all(int *labels, int (*find)(const char *, const rn_classes *), const char *const *folders,
                             int count, const rn_classes *classes) {
    const char *unknown = NULL;
    for (int i = count - 1; i >= 0; i--)
        if ((labels[i] = find(folders[i], classes)) < 0) unknown = folders[i];
    return unknown;
}

/* torchvision's ImageFolder numbers the subfolders in order; but not where a name says that this would be wrong. */
static bool label_in_order(int *labels, const char *const *folders, int count, const rn_classes *classes) {
    if (count != classes->count) return false;
    for (int i = 0; i < count; i++) {
        int named = class_named(folders[i], classes);
        if (named >= 0 && named != i) return false;
        labels[i] = i;
    }
    return true;
}

rs_status rn_classes_of_folders(int *labels, const char **rule, const char *const *folders, int count,
                                const rn_classes *classes, rs_error *err) {
    *rule = "the classes' names";
    const char *unknown = label_all(labels, class_named, folders, count, classes);
    if (!unknown) return RS_OK;
    *rule = "the classes' numbers";
    if (!label_all(labels, class_numbered, folders, count, classes)) return RS_OK;
    *rule = "the classes in alphabetical order";
    if (label_in_order(labels, folders, count, classes)) return RS_OK;
    if (!classes->names)
        return rs_fail(err, RS_INVALID, "it has %d subfolder%s for %d classes; name the classes with --labels", count,
                       count == 1 ? "" : "s", classes->count);
    return rs_fail(err, RS_INVALID, "its subfolder \"%s\" names %s class; rename it, or name the classes with --labels",
                   unknown, class_named(unknown, classes) == NO_CLASS ? "no" : "more than one");
}
