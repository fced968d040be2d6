#include "ddp/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

#define FAULT_FILE "RN50_FAULT_FILE"
#define ANSWER_FILE "RN50_ANSWER_FILE"
#define STOP_FILE "RN50_STOP_FILE" /* empty until the ranks are asked to stop */

enum { MAX_COMMAND_BYTES = 1 << 24 };

/* mpirun takes up to three seconds to end a job by itself, and may crash if it is signalled meanwhile. */
static const double AFTER_FAULT_S = 4, WITHOUT_RANKS_S = 60;

/* What Open MPI needs to run on one node anywhere: as root, in a container, without ssh, on fewer cores than ranks; and
 * to keep off the network, and leave the telling of a fault to us. A variable that the user has set is left alone. */
static const char *const open_mpi_defaults[][2] = {
    {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
    {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
    {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
    {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
    {"OMPI_MCA_plm", "isolated"},
    {"OMPI_MCA_pml", "ob1"},
    {"OMPI_MCA_btl", "self,vader"},
    {"OMPI_MCA_btl_vader_single_copy_mechanism", "none"},
    {"OMPI_MCA_oob_tcp_if_include", "lo"},
    {"OMPI_MCA_orte_execute_quiet", "1"},
};

typedef struct {
    int world;
    bool through_mpirun;
    rn_on_interrupt on_interrupt;
    char *command_line; /* its words, each ended by a NUL */
    size_t command_bytes;
    rs_path program;
    char *fault_file, *answer_file, *stop_file;
    rs_process **children; /* one for each rank, or mpirun alone; NULL once ended */
    int n_children;
    double sound_at, occupied_at; /* when there was last no fault, and last a rank */
} launch;

/* Owned strings with a NULL after them. A lack of memory is remembered. */
typedef struct {
    char **items;
    size_t count;
    bool failed;
} string_list;

static void push(string_list *list, const char *start, const char *rest) {
    char **items = realloc(list->items, (list->count + 2) * sizeof *items);
    if (items) list->items = items;
    if (items && asprintf(&items[list->count], "%s%s", start, rest) >= 0)
        list->count++;
    else
        list->failed = true;
    if (items) items[list->count] = NULL;
}

static void push_number(string_list *list, const char *start, int number) {
    char digits[16];
    snprintf(digits, sizeof digits, "%d", number);
    push(list, start, digits);
}

static void release(string_list *list) {
    for (size_t i = 0; i < list->count; i++) free(list->items[i]);
    free(list->items);
}

static int threads_per_rank(int world) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) > world ? CPU_COUNT(&cores) / world : 1;
}

static void add_mpirun(string_list *argv, string_list *environment, int world) {
    push(argv, "mpirun", "");
    push(argv, "-n", "");
    push_number(argv, "", world);
    push(argv, "-host", "");
    push_number(argv, "localhost:", world);
    push(argv, "--bind-to", "");
    push(argv, "none", "");
    for (size_t i = 0; i < RS_COUNT(open_mpi_defaults); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s=", open_mpi_defaults[i][0]);
        if (!getenv(open_mpi_defaults[i][0])) push(environment, name, open_mpi_defaults[i][1]);
    }
    if (!getenv("OMP_NUM_THREADS")) push_number(environment, "OMP_NUM_THREADS=", threads_per_rank(world));
}

/* The fault file's name is the job's too: no other job has it while it exists. */
static rs_status start(launch *l, int rank, rs_error *err) {
    string_list argv = {0}, environment = {0};
    if (l->through_mpirun) {
        add_mpirun(&argv, &environment, l->world);
        /* A scheduler signals mpirun too, which would kill the ranks a second later. */
        if (l->on_interrupt == RN_ASK_RANKS) push(&environment, "OMPI_MCA_odls_base_sigkill_timeout=", "600");
    } else {
        push_number(&environment, "RN50_RANK=", rank);
        push_number(&environment, "RN50_WORLD=", l->world);
    }
    push(&environment, "RN50_JOB=", strrchr(l->fault_file, '/') + 1);
    push(&environment, FAULT_FILE "=", l->fault_file);
    push(&environment, ANSWER_FILE "=", l->answer_file);
    push(&environment, STOP_FILE "=", l->stop_file);
    push(&argv, l->program.text, "");
    const char *word = l->command_line, *end = word + l->command_bytes;
    while ((word += strlen(word) + 1) < end) push(&argv, word, "");
    rs_process_spec process = {.argv = (const char *const *)argv.items,
                               .environment = (const char *const *)environment.items,
                               .output = RS_OUTPUT_INHERIT,
                               .finishes = l->on_interrupt == RN_ASK_RANKS};
    rs_status status =
        argv.failed || environment.failed ? rs_fail_memory(err) : rs_process_start(&l->children[rank], &process, err);
    release(&argv);
    release(&environment);
    return status;
}

/* Whether a rank has reported a fault. The first one goes to `err`. */
static bool read_fault(const launch *l, rs_error *err) {
    char first[sizeof err->message];
    FILE *faults = fopen(l->fault_file, "re");
    bool reported = faults && fgets(first, sizeof first, faults);
    if (faults) fclose(faults);
    if (reported) rs_error_set(err, "%s", rs_trim(first));
    return reported;
}

static bool has_ranks(const launch *l) {
    int file = open(l->fault_file, O_RDONLY | O_CLOEXEC);
    if (file < 0) return true;
    bool locked = flock(file, LOCK_EX | LOCK_NB) != 0;
    close(file);
    return locked;
}

/* mpirun can hang when a rank dies at the wrong moment, so its exit is not all that we wait for. */
static rs_status watch_mpirun(launch *l, rs_error *err) {
    double now = rs_now_s();
    if (!read_fault(l, err)) l->sound_at = now;
    if (now - l->sound_at > AFTER_FAULT_S) return RS_IO;
    if (has_ranks(l)) l->occupied_at = now;
    if (now - l->occupied_at < WITHOUT_RANKS_S) return RS_OK;
    return rs_fail(err, RS_TIMEOUT, "mpirun hangs: it has had no ranks for %g s; try `mpirun -n 2 hostname`",
                   WITHOUT_RANKS_S);
}

static rs_status explain(const launch *l, int rank, const rs_process_result *result, rs_error *err) {
    if (result->signal && !l->through_mpirun)
        return rs_fail(err, RS_IO, "rank %d was lost to signal %d (%s)", rank, result->signal,
                       strsignal(result->signal));
    if (read_fault(l, err)) return RS_IO;
    if (!l->through_mpirun) return rs_fail(err, RS_IO, "rank %d exited with status %d", rank, result->exit_code);
    return rs_fail(err, RS_IO, "mpirun exited with status %d; OMPI_MCA_orte_execute_quiet=0 lets it say why",
                   result->exit_code);
}

static rs_status supervise(launch *l, rs_error *err) {
    l->sound_at = l->occupied_at = rs_now_s();
    for (int running = l->n_children, i = 0; running; i = (i + 1) % l->n_children) {
        if (!l->children[i]) continue;
        if (rs_interrupt_signal() && l->on_interrupt == RN_ASK_RANKS && truncate(l->stop_file, 1) != 0)
            return rs_interrupt_check(err);
        bool ended = false;
        rs_process_result result = {0};
        rs_status status = rs_process_poll(&ended, &result, l->children[i], 0.05 / running, err);
        if (status != RS_OK && status != RS_INTERRUPTED && l->through_mpirun)
            rs_error_prefix(err, "ranks on CPUs need mpirun (on Debian or Ubuntu: apt install openmpi-bin)");
        RS_TRY(status);
        free(result.output);
        if (!ended && l->through_mpirun) RS_TRY(watch_mpirun(l, err));
        if (!ended) continue;
        if (result.exit_code) return explain(l, i, &result, err);
        rs_process_destroy(l->children[i]);
        l->children[i] = NULL;
        running--;
    }
    return read_fault(l, err) ? RS_INTERRUPTED : RS_OK;
}

static rs_status create_file(char **path, rs_error *err) {
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder) folder = "/tmp";
    char *name = NULL;
    RS_TRY(rs_string_format(&name, err, "%s/rn50-%d-XXXXXX", folder, (int)getpid()));
    int file = mkstemp(name);
    if (file < 0) {
        rs_error_set(err, "cannot create a file in %s: %s; set TMPDIR to a writable folder", folder, strerror(errno));
        free(name);
        return RS_IO;
    }
    close(file);
    *path = name;
    return RS_OK;
}

static void remove_file(char *path) {
    if (path) unlink(path);
    free(path);
}

rs_status rn_launch(json_t **answer, int world, bool through_mpirun, rn_on_interrupt on_interrupt, rs_error *err) {
    launch l = {world, through_mpirun, on_interrupt, .n_children = through_mpirun ? 1 : world};
    l.children = calloc(l.n_children, sizeof(rs_process *));
    if (!l.children) return rs_fail_memory(err);
    rs_status status;
    rs_interrupt_catch();
    RS_CHECK(rs_path_of_program(&l.program, err));
    RS_CHECK(rs_file_read(&l.command_line, &l.command_bytes, "/proc/self/cmdline", MAX_COMMAND_BYTES, err));
    RS_CHECK(create_file(&l.fault_file, err));
    RS_CHECK(create_file(&l.answer_file, err));
    RS_CHECK(create_file(&l.stop_file, err));
    for (int i = 0; i < l.n_children; i++) RS_CHECK(start(&l, i, err));
    RS_CHECK(supervise(&l, err));
    if (answer) status = rs_json_load(answer, l.answer_file, err);
done:
    for (int i = 0; i < l.n_children; i++) rs_process_destroy(l.children[i]);
    remove_file(l.fault_file);
    remove_file(l.answer_file);
    remove_file(l.stop_file);
    free(l.command_line);
    free(l.children);
    return status;
}

bool rn_launch_is_rank(void) { return getenv(ANSWER_FILE) != NULL; }

/* The lock lasts until this process ends, however it ends. */
void rn_launch_check_in(void) {
    const char *path = getenv(FAULT_FILE);
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file >= 0) flock(file, LOCK_SH);
}

bool rn_launch_asks_to_stop(void) {
    const char *path = getenv(STOP_FILE);
    struct stat info;
    return path && stat(path, &info) == 0 && info.st_size > 0;
}

rs_status rn_launch_answer(const json_t *answer, rs_error *err) {
    return rs_json_save(getenv(ANSWER_FILE), answer, err);
}

bool rn_launch_report(const rs_error *err) {
    const char *path = getenv(FAULT_FILE);
    int file = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (file < 0) return false;
    bool written = dprintf(file, "%s\n", err->message) > 0;
    close(file);
    return written;
}
