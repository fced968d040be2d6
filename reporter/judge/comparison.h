/* A comparison: everything that was measured and the rules in force, but no verdict. rs_judge derives that.
 *
 * The comparison owns every pointer in it. Set strings with rs_string_set; NULL means "none". */
#pragma once

#include <stdint.h>

#include "base/result.h"
#include "reporter/judge/rules.h"

typedef enum { RS_BASE, RS_HEAD, RS_REFERENCE, RS_ANCHOR, RS_N_ROLES } rs_role;

/* "base", "head", "reference" or "anchor". */
const char *rs_role_name(rs_role role);

/* The `pair` of a run that was not measured in turn with the other sides, such as a saved file or a baseline. */
#define RS_APART (-1)

/* All that the judge needs of a case in one process, where nothing but the numbers differs from the first run. */
typedef struct {
    double median, mean, memory_bytes; /* NAN: unknown */
} rs_figures;

typedef struct {
    rs_result result;
    int pair; /* an index into the comparison's pairs, or RS_APART */
    /* Only in a condensed run: one for each case of the side's first run, without a median where this run lacks that
     * case or has it in `result`. */
    rs_figures *figures;
} rs_run;

/* A side is present when it has a command, a file or a run. */
typedef struct {
    char *label; /* NULL: the label of its first result if no other side has it, else the name of its role */
    char *command, *commit;
    char *file; /* where its runs were read from, if they were */
    rs_run *runs;
    size_t n_runs;
    rs_result *profiles; /* untimed runs, of which only the `parts` and `kernels` are used; some are traced */
    size_t n_profiles;
} rs_side;

/* One round, in which some of the sides ran once each. */
typedef struct {
    rs_role order[RS_N_ROLES]; /* the sides in the order that they ran; rs_comparison_add_run fills it */
    size_t n_sides;
    json_t *wanted; /* an array of the case names asked for; NULL: all */
    char *dropped;  /* why the whole pair does not count, such as "GPU 0 was throttled (power cap)" */
} rs_pair;

/* Something that broke, and so makes the verdict `invalid`. */
typedef struct {
    char *message; /* one line that names the side and the step: "the head's build exited with status 2" */
    char *output;  /* the end of its stderr, or NULL */
    char *waiver;  /* NULL, or names something that a maintainer may accept, such as RS_NOT_COMPARED */
} rs_failure;

#define RS_NOT_COMPARED "not compared"
/* How `stopped` begins where measuring ended because the change was blocked anyway. */
#define RS_STOPPED_WHEN_CERTAIN "the verdict was certain"

/* Which change was measured. A job that posts a saved comparison must check these, not trust them. */
typedef struct {
    char *forge, *repo;
    long number;   /* 0: no pull request */
    char *sha;     /* the pull request's head, which is not the commit measured where that is a trial merge */
    char *run_url; /* the CI job */
} rs_pull_request;

typedef struct {
    char *suite;
    char *created; /* UTC, ISO 8601 */
    char *repeat;  /* the shell command that repeats the run */
    rs_rules rules;
    rs_side sides[RS_N_ROLES];
    rs_pair *pairs;
    size_t n_pairs;
    int max_pairs; /* fixes the planned looks; 0 when nothing was measured live */
    uint64_t seed; /* of the order within pairs */
    double elapsed_s;
    char *stopped; /* why measuring ended with cases undecided: "the budget of 10 min ran out", "interrupted" */
    /* Set where base and head are proven to run the same code. It names the files in which their commits differ. */
    char *unused_change;
    rs_failure *failures;
    size_t n_failures;
    char **notes; /* remarks that every report shows, and that do not change the verdict */
    size_t n_notes;
    rs_pull_request pull_request;
} rs_comparison;

/* Starts empty, with the default rules and the present time. */
void rs_comparison_init(rs_comparison *comparison);
/* Harmless on a zeroed or freed comparison. */
void rs_comparison_free(rs_comparison *comparison);

/* Opens pair number `n_pairs - 1`. `wanted` is copied; NULL stands for all cases. */
rs_status rs_comparison_add_pair(rs_comparison *comparison, const char *const *wanted, size_t n_wanted, rs_error *err);

/* Both take `*result` over and zero it, on failure too. A side runs at most once in a pair, and pairs come in order. */
rs_status rs_comparison_add_run(rs_comparison *comparison, rs_role role, int pair, rs_result *result, rs_error *err);
rs_status rs_comparison_add_profile(rs_comparison *comparison, rs_role role, rs_result *result, rs_error *err);

/* After the rules have changed, turns the runs to the measures that they ask for, where the runs hold those. */
rs_status rs_comparison_apply_measures(rs_comparison *comparison, rs_error *err);

rs_status rs_comparison_add_failure(rs_comparison *comparison, const char *message, const char *output, rs_error *err);
rs_status rs_comparison_add_note(rs_comparison *comparison, rs_error *err, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whether the run lies in no dropped pair. */
bool rs_run_counts(const rs_comparison *comparison, const rs_run *run);

/* Walks through the cases of a run, condensed or not. Start with only `side` and `run` set. */
typedef struct {
    const rs_side *side;
    const rs_run *run;
    size_t next;
    const rs_case *lasting; /* the same case as it is stored: for a condensed one, that of the first run */
    rs_case view;           /* private */
} rs_run_walk;

/* The next case, which is good until the next call; NULL after the last. */
const rs_case *rs_run_next_case(rs_run_walk *walk);

bool rs_comparison_has(const rs_comparison *comparison, rs_role role);
/* What the head has changed from: the base, or without one the anchor. */
rs_role rs_comparison_older_side(const rs_comparison *comparison);
/* That of the side's first run; NULL if it tells nothing. */
json_t *rs_comparison_environment(const rs_comparison *comparison, rs_role role);
/* Never NULL. */
const char *rs_comparison_label(const rs_comparison *comparison, rs_role role);

/* The saved file: {"relspeed": 1, "kind": "comparison", ...}, written atomically. */
rs_status rs_comparison_save(const rs_comparison *comparison, const char *path, rs_error *err);

/* Reads a saved file as untrusted data. `*comparison` needs no init, and is left zeroed on failure. */
rs_status rs_comparison_load(rs_comparison *comparison, const char *path, rs_error *err);

/* Whether parsed JSON claims to be a saved comparison, and the reading of it. */
bool rs_comparison_is_saved(const json_t *root);
rs_status rs_comparison_from_json(rs_comparison *comparison, json_t *root, rs_error *err);
