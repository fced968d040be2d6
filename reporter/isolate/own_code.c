#include "reporter/isolate/own_code.h"

#include <fnmatch.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "reporter/git/git.h"

#define EACH_FILE(path, footprint)                                                                                     \
    for (const char *(path) = json_object_iter_key(json_object_iter((footprint)->files)); (path);                      \
         (path) = json_object_iter_key(json_object_iter_next((footprint)->files, json_object_key_to_iter(path))))

#define KEEP_INSIDE "keep what the build makes inside the tree, and run it from there by a relative path"

typedef struct {
    rs_traced_pair pair;
    bool runs_differ; /* a run used something of its own that the other side does not have alike */
    json_t *shared;   /* the shared files, in an array for each name_key() and size_key() */
} check;

static const char *name_of(const char *path) { return strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }

static bool matches_any(const char *text, const char *const *patterns) {
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, text, FNM_CASEFOLD) == 0) return true;
    return false;
}

static bool is_source(const char *path) {
    static const char *const names[] = {"*.md",       "*.rst",    "*.adoc",     "*.png",          "*.svg",
                                        "*.jpg",      "README",   "README.txt", "LICEN[CS]E*",    "COPYING*",
                                        "CHANGELOG*", "AUTHORS*", "CODEOWNERS", "relspeed*.json", NULL};
    static const char *const paths[] = {".git*", ".forgejo/*", NULL};
    return !matches_any(name_of(path), names) && !matches_any(path, paths);
}

rs_status rs_list_changed_files(rs_changed_files *changes, const char *from, const char *to, rs_error *err) {
    char *listing, *path;
    RS_TRY(rs_git(&listing, NULL, RS_GIT_ARGS("-c", "core.quotePath=false", "diff-tree", "-r", "--name-only", from, to),
                  err));
    rs_status status = RS_OK;
    for (char *cursor = listing; status == RS_OK && (path = rs_next_line(&cursor));)
        if (*path)
            status =
                rs_json_push(is_source(path) ? &changes->sources : &changes->prose, json_string_nocheck(path), err);
    free(listing);
    return status;
}

static rs_path in_folder(const char *folder, const char *name) {
    rs_path path;
    if (rs_path_join(&path, folder, name, &(rs_error){0}) != RS_OK) path.text[0] = '\0';
    return path;
}

static bool are_copies(const char *a, const char *b) {
    struct stat of_a, of_b;
    uint64_t hash_a, hash_b;
    return stat(a, &of_a) == 0 && stat(b, &of_b) == 0 && of_a.st_size == of_b.st_size && rs_file_hash(&hash_a, a) &&
           rs_file_hash(&hash_b, b) && hash_a == hash_b;
}

static bool is_library(const char *path) {
    return matches_any(name_of(path), (const char *const[]){"*.so", "*.so.*", "*.jar", NULL});
}

static bool is_code(const char *path) {
    static const char *const scripts[] = {"*.py", "*.js", "*.rb", "*.lua", "*.jl", "*.sh", "*.class", NULL};
    return is_library(path) || matches_any(path, scripts) || access(path, X_OK) == 0;
}

/* A file that each side writes anew before reading it is not shared. */
static bool both_use(const rs_footprint *a, const rs_footprint *b, const char *path) {
    return rs_footprint_reads(a, path) && rs_footprint_reads(b, path) &&
           !(rs_footprint_use(a, path) & rs_footprint_use(b, path) & RS_FILE_WRITTEN);
}

static bool both_run(const check *c, const char *path) {
    return both_use(&c->pair.head->ran, &c->pair.other->ran, path);
}
static bool both_build(const check *c, const char *path) {
    return both_use(&c->pair.head->built, &c->pair.other->built, path);
}

static bool run_has_its_own(const rs_traced_side *side, const rs_traced_side *rival) {
    EACH_FILE(path, &side->ran) {
        if (!rs_footprint_reads(&side->ran, path) || rs_footprint_reads(&rival->ran, path)) continue;
        if (rs_footprint_use(&side->built, path) & RS_FILE_WRITTEN) return true;
        const char *inside = rs_path_inside(path, side->tree);
        if (inside && !(rs_footprint_use(&side->ran, path) & RS_FILE_WRITTEN) &&
            !are_copies(path, in_folder(rival->tree, inside).text))
            return true;
    }
    return false;
}

/* --- One side's product has replaced the other's --- */

static size_t count_changes_read(const check *c, const rs_traced_side *side, const rs_traced_side *also_in) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(c->pair.changed); i++) {
        const char *name = json_string_value(json_array_get(c->pair.changed, i));
        rs_path own = in_folder(side->tree, name);
        count += (rs_footprint_reads(&side->built, own.text) || rs_footprint_reads(&side->ran, own.text)) &&
                 access(in_folder(also_in->tree, name).text, F_OK) == 0;
    }
    return count;
}

static bool wrote(const rs_traced_side *side, const char *path) {
    return (rs_footprint_use(&side->built, path) | rs_footprint_use(&side->ran, path)) & RS_FILE_WRITTEN;
}

static rs_status check_products(const check *c, const rs_traced_side *side, const rs_traced_side *rival,
                                rs_error *err) {
    /* A build tool that goes by times may take the other side's product for up to date, and read no source. */
    bool rival_skipped = side->tree && count_changes_read(c, side, rival) && !count_changes_read(c, rival, rival);
    EACH_FILE(path, &side->ran) {
        if (rs_path_inside(path, side->tree)) continue;
        if (!wrote(side, path) || !rs_footprint_reads(&side->ran, path) || (c->runs_differ && !is_code(path))) continue;
        bool run_renews_it = rs_footprint_use(&side->ran, path) & RS_FILE_WRITTEN;
        if (!run_renews_it && rs_footprint_use(&rival->built, path) & RS_FILE_WRITTEN &&
            rs_footprint_was_overwritten(&side->built, path))
            return rs_fail(err, RS_INVALID,
                           "both sides have built %.400s, and the %s would run what the %s wrote over its own; %s",
                           path, side->name, rival->name, side->tree ? KEEP_INSIDE : "install into $RELSPEED_DIR");
        if (rival_skipped && both_run(c, path) && !wrote(rival, path) && is_code(path))
            return rs_fail(err, RS_INVALID,
                           "both sides would run %.400s, which was built from the %s's sources; " KEEP_INSIDE, path,
                           side->name);
    }
    return RS_OK;
}

/* --- A shared file stands in for one in which the trees differ --- */

/* The name, but for a library without its version. */
static rs_path name_key(const char *path) {
    rs_path key;
    const char *name = name_of(path), *version = strstr(name, ".so.");
    snprintf(key.text, sizeof key.text, "%.*s", (int)(version ? version + 3 - name : (int)strlen(name)), name);
    return key;
}

/* Finds a copy under another name. Tiny files are alike by chance, and have no key. */
static rs_path size_key(const char *path) {
    rs_path key = {0};
    struct stat info;
    if (stat(path, &info) == 0 && info.st_size >= 8)
        snprintf(key.text, sizeof key.text, "/%lld", (long long)info.st_size);
    return key;
}

static rs_status index_under(check *c, rs_path key, const char *path, rs_error *err) {
    if (!key.text[0]) return RS_OK;
    if (!json_object_get(c->shared, key.text)) json_object_set_new_nocheck(c->shared, key.text, json_array());
    return json_array_append_new(json_object_get(c->shared, key.text), json_string_nocheck(path)) ? rs_fail_memory(err)
                                                                                                  : RS_OK;
}

static rs_status index_shared(check *c, const rs_footprint *footprint, rs_error *err) {
    EACH_FILE(path, footprint) {
        if (both_run(c, path) || both_build(c, path)) RS_TRY(index_under(c, name_key(path), path, err));
        if (both_run(c, path)) RS_TRY(index_under(c, size_key(path), path, err));
    }
    return RS_OK;
}

/* Whether two paths end in the same folder and name. */
static bool have_like_folders(const char *a, const char *b) {
    const char *name = strrchr(a, '/'), *folder = memrchr(a, '/', (size_t)(name - a));
    return folder && rs_ends_with(b, folder);
}

static bool is_in_history(const char *path) {
    char *blob;
    rs_error ignored;
    if (rs_git(&blob, NULL, RS_GIT_ARGS("hash-object", "--no-filters", "--", path), &ignored) != RS_OK) return false;
    rs_git_context offline = {.environment = RS_GIT_ARGS("GIT_ALLOW_PROTOCOL=")}; /* a partial clone would fetch it */
    bool known = rs_git(NULL, &offline, RS_GIT_ARGS("cat-file", "-e", blob), &ignored) == RS_OK;
    free(blob);
    return known;
}

static bool is_archive(const char *path) { return rs_ends_with(path, ".a"); }

/* An __init__.py or the like that defines nothing may well be the same in two packages. */
static bool is_boilerplate(const char *path) {
    char *text;
    size_t size;
    if (!rs_after(name_of(path), "__") || rs_file_read(&text, &size, path, 1 << 20, &(rs_error){0}) != RS_OK)
        return false;
    bool defines = strstr(text, "\ndef ") || strstr(text, "\nclass ");
    free(text);
    return !defines;
}

/* How `shared` is related to the trees' file `name`; NULL if they only have the same name or size. */
static const char *kinship(const check *c, const char *shared, const char *name, bool in_run) {
    const rs_path versions[] = {in_folder(c->pair.head->tree, name), in_folder(c->pair.other->tree, name),
                                in_folder(c->pair.checkout, name)};
    if (!strcmp(shared, versions[0].text) || !strcmp(shared, versions[1].text)) return "it lies in one side's tree";
    if (!strcmp(shared, versions[2].text)) {
        bool is_common_harness = in_run && c->runs_differ && strstr(c->pair.command, shared) && !is_library(shared);
        return is_common_harness ? NULL : "it lies in your checkout";
    }
    struct stat info;
    if (stat(shared, &info) != 0 || info.st_size == 0) return NULL;
    bool like_folders = have_like_folders(shared, versions[0].text);
    bool is_copy = like_folders && is_in_history(shared);
    for (size_t i = 0; i < RS_COUNT(versions); i++) is_copy = is_copy || are_copies(shared, versions[i].text);
    if (is_copy && (like_folders || !is_boilerplate(shared))) return "it is a copy that was installed earlier";
    if (strcmp(name_key(shared).text, name_key(name).text) != 0) return NULL;
    bool of_system =
        rs_path_inside(shared, "/usr/lib") || rs_path_inside(shared, "/usr/lib64") || rs_path_inside(shared, "/lib");
    if (!in_run) return is_archive(shared) && !of_system ? "the linker found it first" : NULL;
    if (is_library(shared) && !of_system) return "the loader found it first";
    bool is_program =
        rs_footprint_use(&c->pair.head->ran, shared) & RS_FILE_EXECUTED && access(versions[0].text, X_OK) == 0;
    return is_program && !c->runs_differ ? "the command found it first" : NULL;
}

static rs_status check_candidates(const check *c, const char *name, rs_path key, rs_error *err) {
    const rs_traced_side *head = c->pair.head, *other = c->pair.other;
    const json_t *candidates = json_object_get(c->shared, key.text);
    rs_path ours = in_folder(head->tree, name), theirs = in_folder(other->tree, name);
    if (!candidates || are_copies(ours.text, theirs.text)) return RS_OK;
    if (access(theirs.text, F_OK) != 0 && !is_code(ours.text)) return RS_OK; /* new data, which both may well read */
    bool ran_own = rs_footprint_reads(&head->ran, ours.text) && rs_footprint_reads(&other->ran, theirs.text);
    /* ar reads what it makes, so that does not show that the linker took it. */
    bool built_own = !is_archive(name) && rs_footprint_reads(&head->built, ours.text) &&
                     rs_footprint_reads(&other->built, theirs.text);
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        const char *shared = json_string_value(json_array_get(candidates, i));
        bool in_run = both_run(c, shared);
        const char *why = (in_run ? ran_own : built_own) ? NULL : kinship(c, shared, name, in_run);
        if (why)
            return rs_fail(err, RS_INVALID,
                           "both sides would %s %.400s in place of their own %.200s, which differs between them: %s. "
                           "Each side has a tree of its own, so name the project's files by relative paths",
                           in_run ? "run" : "be built from", shared, name, why);
    }
    return RS_OK;
}

static rs_status check_stand_ins_for(const check *c, const char *name, rs_error *err) {
    RS_TRY(check_candidates(c, name, name_key(name), err));
    RS_TRY(check_candidates(c, name, size_key(in_folder(c->pair.head->tree, name).text), err));
    return check_candidates(c, name, size_key(in_folder(c->pair.other->tree, name).text), err);
}

static rs_status check_stand_ins(const check *c, rs_error *err) {
    FTS *walk = fts_open((char *const[]){(char *)c->pair.head->tree, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk) return rs_fail(err, RS_IO, "%s: cannot list it", c->pair.head->tree);
    rs_status status = RS_OK;
    for (FTSENT *entry; status == RS_OK && (entry = fts_read(walk));) {
        const char *name = rs_path_inside(entry->fts_path, c->pair.head->tree);
        if (entry->fts_info == FTS_D && !strcmp(entry->fts_name, ".git")) fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info == FTS_F && is_source(name)) status = check_stand_ins_for(c, name, err);
    }
    fts_close(walk);
    return status;
}

/* --- Nothing that runs comes from the trees --- */

/* Environments and tools that are kept in the checkout are not the project's own products. */
static bool is_product_in_checkout(const check *c, const char *path) {
    static const char *const tools[] = {".*", "*/.*", "*-packages/*", "*node_modules/*", "*env/*", "*conda*/*", NULL};
    const char *name = rs_path_inside(path, c->pair.checkout);
    if (!name || matches_any(name, tools) || access(in_folder(c->pair.head->tree, name).text, F_OK) == 0) return false;
    return rs_footprint_use(&c->pair.head->ran, path) & RS_FILE_EXECUTED || is_library(path);
}

static bool opens_something_of_its_own(const rs_traced_side *side) {
    EACH_FILE(path, &side->ran) {
        if (rs_path_inside(path, side->home) && rs_footprint_reads(&side->ran, path)) return true;
    }
    return false;
}

static bool tells_sides_apart(const rs_traced_pair *pair) {
    return strstr(pair->command, "RELSPEED_SIDE") || strstr(pair->command, "RELSPEED_COMMIT");
}

static rs_status check_runs_use_trees(const check *c, rs_error *err) {
    const rs_traced_side *head = c->pair.head, *other = c->pair.other;
    const char *example = json_string_value(json_array_get(c->pair.changed, 0));
    EACH_FILE(path, &head->ran) {
        if (both_run(c, path) && is_product_in_checkout(c, path))
            return rs_fail(
                err, RS_INVALID,
                "both sides would run %.400s, which was built in your checkout, though they differ in %.200s; "
                "give --build, and run its product by a relative path",
                path, example);
    }
    if (tells_sides_apart(&c->pair) || head->ran.incomplete || other->ran.incomplete) return RS_OK;
    if (opens_something_of_its_own(head) || opens_something_of_its_own(other)) return RS_OK;
    return rs_fail(err, RS_INVALID,
                   "the sides differ in %.200s, but their runs open no file of their own trees, so both would run the "
                   "same installed program; " KEEP_INSIDE,
                   example);
}

rs_status rs_check_own_code(const rs_traced_pair *pair, rs_error *err) {
    check c = {.pair = *pair, .shared = json_object()};
    rs_status status;
    c.runs_differ = run_has_its_own(pair->head, pair->other) || run_has_its_own(pair->other, pair->head);
    RS_CHECK(check_products(&c, pair->other, pair->head, err));
    RS_CHECK(check_products(&c, pair->head, pair->other, err));
    if (!pair->head->tree) goto done;
    RS_CHECK(index_shared(&c, &pair->head->ran, err));
    RS_CHECK(index_shared(&c, &pair->head->built, err));
    RS_CHECK(check_stand_ins(&c, err));
    if (!c.runs_differ) status = check_runs_use_trees(&c, err);
done:
    json_decref(c.shared);
    return status;
}

static bool may_read(const rs_traced_side *side, const char *path) {
    return side->built.incomplete || side->ran.incomplete || rs_footprint_reads(&side->built, path) ||
           rs_footprint_reads(&side->ran, path);
}

bool rs_changed_files_are_unused(const rs_traced_pair *pair) {
    if (tells_sides_apart(pair) || !pair->head->ran.files || !pair->other->ran.files) return false;
    const char *const folders[] = {pair->head->tree, pair->other->tree, pair->checkout};
    for (size_t i = 0; i < json_array_size(pair->changed); i++) {
        for (size_t k = 0; k < RS_COUNT(folders); k++) {
            rs_path path = in_folder(folders[k], json_string_value(json_array_get(pair->changed, i))), real;
            const char *place = realpath(path.text, real.text) ? real.text : path.text;
            if (may_read(pair->head, place) || may_read(pair->other, place)) return false;
        }
    }
    return true;
}
