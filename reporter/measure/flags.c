#include "reporter/measure/flags.h"

enum { MAX_PAIRS = 10000 };

static const rs_option side_options[] = {
    {"base", RS_OPTION_TEXT, offsetof(rs_side_flags, sides[RS_BASE]), .value = "CMD|FILE",
     .help =
         "the side before the change: a shell command, a saved result, a folder or pattern of them, or history:REV"},
    {"head", RS_OPTION_TEXT, offsetof(rs_side_flags, sides[RS_HEAD]), .value = "CMD|FILE",
     .help = "the side after the change"},
    {"reference", RS_OPTION_TEXT, offsetof(rs_side_flags, sides[RS_REFERENCE]), .value = "CMD|FILE",
     .help = "a third side, such as PyTorch; it only informs unless a threshold sets min_vs_reference"},
    {"reference-runs", RS_OPTION_INT, offsetof(rs_side_flags, reference_runs), .fallback = "3", .min = 1,
     .max = MAX_PAIRS, .help = "runs of a reference that only informs"},
};
const rs_option_group rs_side_options = RS_OPTION_GROUP("Sides", side_options);

static const rs_option build_options[] = {
    {"git", RS_OPTION_TEXT, offsetof(rs_build_flags, git), .value = "BASE[..HEAD]",
     .help = "revisions, each built in a worktree of its own"},
    {"build", RS_OPTION_TEXT, offsetof(rs_build_flags, build), .value = "CMD", .help = "builds what --run runs"},
    {"build-timeout", RS_OPTION_SECONDS, offsetof(rs_build_flags, build_timeout_s), .fallback = "2h",
     .help = "for one build; 0 for none"},
    {"work-dir", RS_OPTION_TEXT, offsetof(rs_build_flags, work_dir), .value = "FOLDER",
     .help = "where worktrees and their builds are kept, instead of ~/.cache/relspeed"},
    {"rebuild", RS_OPTION_FLAG, offsetof(rs_build_flags, rebuild), .help = "build from scratch, reusing nothing"},
};
const rs_option_group rs_build_options = RS_OPTION_GROUP("Revisions", build_options);

static const rs_option runner_options[] = {
    {"run", RS_OPTION_TEXT, offsetof(rs_runner_flags, run), .value = "CMD",
     .help = "the benchmark: a shell command that prints a result, or writes it to $RELSPEED_OUTPUT"},
    {"prepare", RS_OPTION_TEXT, offsetof(rs_runner_flags, prepare), .value = "CMD",
     .help = "runs once a side, untimed, with RELSPEED_SIDE, RELSPEED_COMMIT and RELSPEED_DIR"},
    {"tables", RS_OPTION_JSON, offsetof(rs_runner_flags, tables), .help = RS_TABLES_HELP},
    {"time-command", RS_OPTION_FLAG, offsetof(rs_runner_flags, time_command),
     .help = "time the whole command instead of reading a result from it"},
    {"no-warmup", RS_OPTION_FLAG, offsetof(rs_runner_flags, no_warmup),
     .help = "skip each side's first, discarded run, which fills caches and tunes"},
    {"timeout", RS_OPTION_SECONDS, offsetof(rs_runner_flags, timeout_s), .fallback = "30m",
     .help = "for one run or --prepare; 0 for none"},
    {"gpus", RS_OPTION_TEXT, offsetof(rs_runner_flags, gpus), .value = "detect|auto|auto:N|LIST|none",
     .fallback = "detect",
     .help = "which to lock and watch: those that the runner uses, one or N idle ones, or a list of indices or UUIDs"},
    {"gpu-wait", RS_OPTION_SECONDS, offsetof(rs_runner_flags, gpu_wait_s), .fallback = "10m",
     .help = "how long to wait, in all, for other jobs to leave them"},
    {"max-dropped", RS_OPTION_INT, offsetof(rs_runner_flags, max_dropped), .fallback = "5",
     .help = "how many throttled or disturbed pairs are measured again before giving up"},
    {"keep-disturbed", RS_OPTION_FLAG, offsetof(rs_runner_flags, keep_disturbed),
     .help = "use a GPU that is throttled or has other processes, and drop nothing"},
    {"private-cache", RS_OPTION_FLAG, offsetof(rs_runner_flags, private_cache),
     .help = "give the runners a throw-away copy of rn50's tuning cache"},
    {"verbose", RS_OPTION_FLAG, offsetof(rs_runner_flags, verbose),
     .help = "log each step, and show the builds' output and the runners' stderr"},
};
const rs_option_group rs_runner_options = RS_OPTION_GROUP("Runner", runner_options);

static const rs_option pair_options[] = {
    {"min-pairs", RS_OPTION_INT, offsetof(rs_pair_flags, min_pairs), .min = 1, .max = MAX_PAIRS,
     .help = "give every case at least this many pairs, decided or not"},
    {"max-pairs", RS_OPTION_INT, offsetof(rs_pair_flags, max_pairs), .fallback = "48", .min = 1, .max = MAX_PAIRS,
     .help = "give no case more than this"},
    {"budget", RS_OPTION_SECONDS, offsetof(rs_pair_flags, budget_s), .fallback = "30m",
     .help = "after the first six pairs, start none that would end later than this after the first began; 0 for none"},
    {"keep-going", RS_OPTION_FLAG, offsetof(rs_pair_flags, keep_going),
     .help = "go on with the undecided cases after another case has failed"},
    {"seed", RS_OPTION_SEED, offsetof(rs_pair_flags, seed), .help = "of the order within pairs; drawn if absent"},
    {"no-profile", RS_OPTION_FLAG, offsetof(rs_pair_flags, no_profile),
     .help = "do not run failing cases again to find where the time went"},
    {"save", RS_OPTION_TEXT, offsetof(rs_pair_flags, save), .value = "FILE",
     .help = "keep everything that was measured, for `report` and `post`"},
};
const rs_option_group rs_pair_options = RS_OPTION_GROUP("Pairs", pair_options);
