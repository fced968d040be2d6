#include "ddp/place.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "base/text.h"

/* A port derived from the job's name lies below the range that Linux hands out by itself. */
enum { FIRST_DERIVED_PORT = 24000, DERIVED_PORTS = 5000, LAST_PORT = 65535 };

/* The names of a launcher's variables. */
typedef struct {
    const char *name;
    const char *sign; /* set by this launcher alone */
    const char *rank, *size, *local_rank;
    const char *local_size, *nodes; /* either tells whether the job has one node */
    const char *job[2];
    bool starts_mpi;
    bool holds_master_port;
} launcher;

/* Innermost first: torchrun and mpirun often run inside a Slurm step, whose variables they pass on. */
static const launcher launchers[] = {
    {"rn50", "RN50_RANK", "RN50_RANK", "RN50_WORLD", "RN50_RANK", .local_size = "RN50_WORLD"},
    {"torchrun", "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "LOCAL_RANK", .local_size = "LOCAL_WORLD_SIZE",
     .job = {"TORCHELASTIC_RUN_ID", "MASTER_PORT"}, .holds_master_port = true},
    {"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     .local_size = "OMPI_COMM_WORLD_LOCAL_SIZE", .job = {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"},
     .starts_mpi = true},
    {"mpirun", "MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", .local_size = "MPI_LOCALNRANKS",
     .starts_mpi = true},
    /* A batch script has SLURM_PROCID too, but only srun's tasks have a step. */
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID",
     .nodes = "SLURM_STEP_NUM_NODES", .job = {"SLURM_JOB_ID", "SLURM_STEP_ID"}, .starts_mpi = true},
    {"RANK and WORLD_SIZE", "RANK", "RANK", "WORLD_SIZE", "LOCAL_RANK", .local_size = "LOCAL_WORLD_SIZE",
     .job = {"MASTER_PORT"}},
};

/* "" for a variable that is unset, or that a launcher does not have. */
static const char *variable(const char *name) {
    const char *value = name ? getenv(name) : NULL;
    return value ? value : "";
}

static rs_status parse_int(int *out, const char *what, const char *text, int min, int max, rs_error *err) {
    double value;
    if (!rs_parse_number(&value, text) || value < min || value > max || value != (int)value)
        return rs_fail(err, RS_INVALID, "%s is \"%s\"; it must be a whole number from %d to %d", what, text, min, max);
    *out = (int)value;
    return RS_OK;
}

/* Leaves `*out` alone if the variable is unset. */
static rs_status read_int(int *out, const char *name, int min, int max, rs_error *err) {
    return *variable(name) ? parse_int(out, name, variable(name), min, max, err) : RS_OK;
}

static rs_status read_ranks(rn_place *place, const launcher *from, rs_error *err) {
    RS_TRY(parse_int(&place->rank, from->rank, variable(from->rank), 0, place->size - 1, err));
    int local_size = 0, nodes = 0;
    place->local_rank = place->rank;
    RS_TRY(read_int(&place->local_rank, from->local_rank, 0, place->size - 1, err));
    RS_TRY(read_int(&local_size, from->local_size, 1, place->size, err));
    RS_TRY(read_int(&nodes, from->nodes, 1, place->size, err));
    place->one_node = local_size == place->size || nodes == 1;
    place->launcher = from->name;
    place->starts_mpi = from->starts_mpi;
    if (!*place->job) snprintf(place->job, sizeof place->job, "%s/%s", variable(from->job[0]), variable(from->job[1]));
    return RS_OK;
}

static rs_status parse_rendezvous(rn_place *place, const char *text, rs_error *err) {
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text) return rs_fail(err, RS_INVALID, "--rendezvous is \"%s\"; write HOST:PORT", text);
    int brackets = text[0] == '[' && colon[-1] == ']';
    snprintf(place->host, sizeof place->host, "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);
    return parse_int(&place->port, "the port of --rendezvous", colon + 1, 1, LAST_PORT, err);
}

/* "gpu[03-05,9]-ib,login1" starts with gpu03-ib. */
static void first_slurm_host(char *host, size_t size, const char *list) {
    size_t length = 0;
    enum { NAME, FIRST_NUMBER, OTHER_NUMBERS } in = NAME;
    for (; *list && (in != NAME || *list != ',') && length + 1 < size; list++) {
        if (*list == '[' || *list == ']')
            in = *list == '[' ? FIRST_NUMBER : NAME;
        else if (in == FIRST_NUMBER && (*list == '-' || *list == ','))
            in = OTHER_NUMBERS;
        else if (in != OTHER_NUMBERS)
            host[length++] = *list;
    }
    host[length] = '\0';
}

static rs_status find_rank_zero(rn_place *place, const launcher *from, rs_error *err) {
    snprintf(place->host, sizeof place->host, "%s", variable("MASTER_ADDR"));
    if (!*place->host && from->nodes)
        first_slurm_host(place->host, sizeof place->host, variable("SLURM_STEP_NODELIST"));
    if (!*place->host)
        return rs_fail(err, RS_INVALID,
                       "rank %d of %d (from %s) does not know rank 0's node; set MASTER_ADDR in every rank, or pass "
                       "--rendezvous HOST:PORT",
                       place->rank, place->size, from->name);
    place->port = FIRST_DERIVED_PORT + (int)(rs_hash_text(place->job) % DERIVED_PORTS);
    RS_TRY(read_int(&place->port, "MASTER_PORT", 1, LAST_PORT - from->holds_master_port, err));
    place->port += from->holds_master_port;
    return RS_OK;
}

bool rn_place_has_launcher(void) {
    for (size_t i = 0; i < RS_COUNT(launchers); i++)
        if (*variable(launchers[i].sign)) return true;
    return false;
}

rs_status rn_place_find(rn_place *place, const char *rendezvous, rs_error *err) {
    *place = (rn_place){.launcher = "rn50", .starts_mpi = true, .size = 1, .one_node = true};
    snprintf(place->job, sizeof place->job, "%s", variable("RN50_JOB"));
    if (rendezvous) RS_TRY(parse_rendezvous(place, rendezvous, err));
    for (const launcher *from = launchers; from < launchers + RS_COUNT(launchers); from++) {
        if (*variable(from->sign)) RS_TRY(read_int(&place->size, from->size, 1, RN_MAX_RANKS, err));
        if (place->size == 1) continue;
        RS_TRY(read_ranks(place, from, err));
        return rendezvous || place->one_node ? RS_OK : find_rank_zero(place, from, err);
    }
    return RS_OK;
}
