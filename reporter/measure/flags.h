/* The flags of the commands that run things. Each struct is filled by the group of options beside it. */
#pragma once

#include "reporter/flags.h"
#include "reporter/git/remote.h"

typedef struct {
    const char *sides[RS_N_ROLES]; /* --base, --head and --reference: each a command, a file or a folder of baselines */
    int reference_runs;
} rs_side_flags;
extern const rs_option_group rs_side_options;

typedef struct {
    const char *git, *build, *work_dir;
    double build_timeout_s;
    bool rebuild;
    rs_remote remote; /* has no flag: for submodules and Git LFS */
} rs_build_flags;
extern const rs_option_group rs_build_options;

typedef struct {
    const char *run, *prepare, *gpus;
    json_t *tables;
    double timeout_s, gpu_wait_s;
    int max_dropped;
    bool time_command, no_warmup, keep_disturbed, private_cache, verbose;
} rs_runner_flags;
extern const rs_option_group rs_runner_options;

typedef struct {
    int min_pairs, max_pairs;
    double budget_s;
    uint64_t seed;
    bool keep_going, no_profile;
    const char *save;
} rs_pair_flags;
extern const rs_option_group rs_pair_options;
