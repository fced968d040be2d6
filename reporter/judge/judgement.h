/* What the judge finds: each case's figures and verdict, and the verdict of the whole. */
#pragma once

#include "reporter/judge/comparison.h"
#include "reporter/judge/pool.h"

/* In rising order of precedence: a comparison takes the highest verdict of its cases. */
typedef enum { RS_VERDICT_PASS, RS_VERDICT_INCONCLUSIVE, RS_VERDICT_FAIL, RS_VERDICT_INVALID } rs_verdict;

/* "pass", "inconclusive", "fail" or "invalid". */
const char *rs_verdict_name(rs_verdict verdict);

/* What a case can be held to. The first three compare the head with another side. */
typedef enum { RS_VS_BASE, RS_VS_REFERENCE, RS_VS_ANCHOR, RS_MAX_MS, RS_MEMORY, RS_N_TESTS } rs_test_kind;

/* The side that a test compares the head with; the head itself for RS_MAX_MS. */
rs_role rs_test_side(rs_test_kind kind);

typedef enum {
    RS_PAIRED,     /* from the log ratios of pairs */
    RS_UNPAIRED,   /* from the logs of each side's runs */
    RS_SITTINGS,   /* from one figure for each sitting */
    RS_SINGLE_RUN, /* no interval */
} rs_method;

/* One figure against one limit. NAN stands for what is unknown. */
typedef struct {
    bool measured;
    bool gated; /* else `verdict` is RS_VERDICT_PASS and means nothing */
    rs_verdict verdict;
    rs_method method;
    double value;       /* a relative speed; RS_MAX_MS: the head's time in ms; RS_MEMORY: the growth */
    double low, high;   /* the interval around `value` */
    double limit;       /* the threshold, also where the case is not gated */
    double slack;       /* how far past the limit a loss must go to fail */
    double head, other; /* both sides' figures in the case's unit; RS_MEMORY: in bytes */
    double noise;       /* the standard deviation of a pair's log ratio */
    int n;              /* the pairs behind the interval; where unpaired, the head's runs or sittings */
    int more_pairs;     /* inconclusive: about how many more would decide; 0 where no number is likely to */
    bool wants_more;    /* inconclusive, and measuring on could change that */
    bool leans;         /* inconclusive, but under its limit by more than noise explains: it blocks */
    bool gains;         /* surely faster, by enough to be worth a mention */
    bool robust;        /* `value` is the median or a trimmed mean, because some processes stalled */
    bool of_mean_steps; /* it compares each process's mean step, which did worse than its median step */
} rs_test;

typedef enum {
    RS_CASE_GATED,
    RS_CASE_NO_LIMIT, /* nothing to hold it to, as against a reference that only informs */
    RS_CASE_NEW,
    RS_CASE_REPORT_ONLY,
    RS_CASE_SHARED_GPU,
    RS_CASE_UNLIKE_HARDWARE,
    RS_CASE_CANNOT_RUN, /* neither on the head nor before it */
} rs_standing;

/* What the traces show of a part. */
typedef enum {
    RS_CHANGE_UNTRACED, /* it is a part that the runner reports itself */
    RS_CHANGE_SLOWER,   /* it is launched as often as before */
    RS_CHANGE_NEW,
    RS_CHANGE_MORE,
    RS_CHANGE_FEWER,
    RS_CHANGE_GONE,
    RS_CHANGE_REPLACED,
    RS_CHANGE_SPREAD,    /* the sum of all that is not named */
    RS_CHANGE_HOST,      /* the GPU stood idle for longer, or for less */
    RS_CHANGE_LAUNCHING, /* the same, for no longer than the further launches explain */
} rs_part_change;

/* One line of blame: a part of the step, or a group of parts. */
typedef struct {
    const char *name, *phase, *kind;       /* the last two may be NULL */
    const char *base_kernel, *head_kernel; /* both NULL unless the kernel changed */
    size_t n_parts;                        /* above 1 for a group */
    double base_ms, head_ms;
    double share; /* of the case's loss */
    /* Only from traces. Arrays have the older side first, and then the head. */
    rs_part_change change;
    const char *full_name, *replaced_name; /* of the part, and of the largest that it replaced */
    const char *companion;                 /* the copy that goes with each further synchronisation, or NULL */
    double margin_ms;                      /* half the width of the 95% interval of head_ms - base_ms */
    double launches[2];                    /* in a step */
    const json_t *metrics[2];              /* see reporter/trace/parts.h; NULL for a group */
} rs_culprit;

typedef struct {
    rs_role side;      /* what the head is held against: the base, or the anchor */
    rs_culprit *parts; /* every part, in the order that the head runs them */
    size_t n_parts;
    rs_culprit *culprits; /* the few that explain the loss, largest first; none unless the speed is under its minimum */
    size_t n_culprits;
    double loss_ms;
    double unexplained_ms;      /* the loss that lies in no part */
    bool traced;                /* the parts come from traces */
    const char *problem;        /* why tracing gave none, or NULL */
    const json_t *timelines[2]; /* of the other side and of the head, for rs_timeline_read */
} rs_blame;

typedef struct {
    const char *name, *unit;
    const char *old_name; /* what it is compared with, if the config says that it was renamed; else NULL */
    rs_measure measure;
    bool higher_is_better;
    bool shared_gpu; /* its ranks shared one GPU */
    rs_verdict verdict;
    rs_standing standing;
    const char *problem; /* why it is invalid, else NULL */
    bool lost;           /* invalid because the head no longer has it */
    bool acceptable;     /* invalid for what a change may do on purpose, such as removing the case or its check */
    bool leans;          /* inconclusive, and one of its tests leans to a loss */
    bool wants_more;     /* undecided: further pairs should go to this case */
    rs_test tests[RS_N_TESTS];
    const rs_case *example[RS_N_ROLES]; /* the case as each side first gave it, or NULL */
    double values[RS_N_ROLES];          /* each side's figure in `unit`, or NAN */
    double *runs[RS_N_ROLES];           /* one figure for each process that counts */
    double *means[RS_N_ROLES];          /* the mean step of each, or NAN */
    size_t n_runs[RS_N_ROLES];
    rs_blame blame;
} rs_judged_case;

/* Something that is not the same on all sides. */
typedef struct {
    const char *what;               /* a key of the environment or of the settings, or a layer */
    const char *values[RS_N_ROLES]; /* NULL where a side does not say */
    const char *first_case;         /* settings and kernels: the first case that shows it; else NULL */
    size_t n_cases;
} rs_difference;

typedef struct {
    rs_difference *items;
    size_t count;
} rs_differences;

/* It points into the comparison, which must outlive it and stay unchanged. */
typedef struct {
    const rs_comparison *comparison;
    rs_verdict verdict;
    rs_test_kind against;  /* what "speed" means: against the base, else the anchor, else the reference */
    bool gated;            /* some case is held to a limit */
    bool leans;            /* it is inconclusive, but blocks because a case leans to a loss */
    bool acceptable;       /* it blocks only for losses and for `acceptable` cases, which a maintainer may accept */
    rs_judged_case *cases; /* in the order measured */
    const rs_judged_case **worst_first;
    size_t n_cases;
    size_t n_undecided;    /* cases with `wants_more` */
    const char **problems; /* what makes the whole invalid, beside the comparison's failures and its cases */
    size_t n_problems;
    const char **warnings; /* what a reader should know before trusting the figures */
    size_t n_warnings;
    rs_differences environment, settings, kernels;
    int pairs, dropped_pairs;
    rs_pool *pool;
} rs_judgement;

/* Harmless on a zeroed or freed judgement. */
void rs_judgement_free(rs_judgement *judgement);

/* 0 for pass, 1 for fail and 2 for invalid. Inconclusive is 3 if it leans to a loss or is `strict`, and else 0. */
int rs_judgement_exit_code(const rs_judgement *judgement, bool strict);

/* For the judge's steps. None fails: the pool remembers a lack of memory. */

/* Adds a line to the problems or the warnings. A warning is given once, and only the first few are kept. */
void rs_judgement_problem(rs_judgement *judgement, const char *text);
void rs_judgement_warn(rs_judgement *judgement, const char *text);

/* Makes the case invalid, unless `problem` is NULL. The first problem stands, unless only a later one is beyond what a
 * maintainer may accept. */
void rs_case_reject(rs_judged_case *judged, const char *problem);
void rs_case_reject_acceptably(rs_judged_case *judged, const char *problem);
