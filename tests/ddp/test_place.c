#include "tests/support/unit.h"

#include <stdio.h>

#include "ddp/place.h"

#define TORCHRUN "TORCHELASTIC_RUN_ID=none MASTER_ADDR=node1 MASTER_PORT=29500 RANK=5 WORLD_SIZE=8 "
#define MPIRUN "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 PMIX_NAMESPACE=77 "
#define SRUN "SLURM_JOB_ID=9 SLURM_STEP_ID=1 SLURM_PROCID=3 SLURM_LOCALID=1 SLURM_STEP_NUM_TASKS=4 "

static rs_status find(rn_place *place, const char *variables, const char *rendezvous, rs_error *err) {
    static char copy[512];
    clearenv();
    snprintf(copy, sizeof copy, "%s", variables);
    for (char *one = strtok(copy, " "); one; one = strtok(NULL, " ")) putenv(one);
    return rn_place_find(place, rendezvous, err);
}

static void each_launcher_is_recognised(void **state) {
    (void)state;
    /* Launcher, rank/size, local rank, and where rank 0 listens. */
    static const char *const cases[][3] = {
        {"", NULL, "rn50 0/1 0 :0"},
        {"SLURM_JOB_ID=9 SLURM_PROCID=0 SLURM_NTASKS=4", NULL, "rn50 0/1 0 :0"},
        {"SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1", NULL, "rn50 0/1 0 :0"},
        {"RN50_RANK=1 RN50_WORLD=2 RN50_JOB=x", NULL, "rn50 1/2 1 :0"},
        {TORCHRUN "LOCAL_RANK=5 LOCAL_WORLD_SIZE=8", NULL, "torchrun 5/8 5 :0"},
        {TORCHRUN "LOCAL_RANK=1 LOCAL_WORLD_SIZE=4", NULL, "torchrun 5/8 1 node1:29501"},
        {TORCHRUN "LOCAL_RANK=1 " SRUN, "[fd00::1]:7", "torchrun 5/8 1 fd00::1:7"},
        {"RANK=1 WORLD_SIZE=2 MASTER_ADDR=a MASTER_PORT=29500", NULL, "RANK and WORLD_SIZE 1/2 1 a:29500"},
        {MPIRUN "OMPI_COMM_WORLD_LOCAL_RANK=2 OMPI_COMM_WORLD_LOCAL_SIZE=3 " SRUN, NULL, "mpirun 2/3 2 :0"},
        {MPIRUN "OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_LOCAL_SIZE=1", "b:5", "mpirun 2/3 0 b:5"},
        {"PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2", NULL, "mpirun 1/2 1 :0"},
        {SRUN "SLURM_STEP_NUM_NODES=1 PMI_RANK=3 PMI_SIZE=4", NULL, "srun 3/4 1 :0"},
        {SRUN "MASTER_PORT=6 SLURM_STEP_NODELIST=gpu-a,gpu-b", NULL, "srun 3/4 1 gpu-a:6"},
        {SRUN "MASTER_PORT=6 SLURM_STEP_NODELIST=r[2,4]-n[03-05,9],x", NULL, "srun 3/4 1 r2-n03:6"},
    };
    rs_error err;
    for (size_t i = 0; i < RS_COUNT(cases); i++) {
        rn_place p;
        assert_ok(find(&p, cases[i][0], cases[i][1], &err));
        char found[512];
        snprintf(found, sizeof found, "%s %d/%d %d %s:%d", p.launcher, p.rank, p.size, p.local_rank, p.host, p.port);
        assert_string_equal(found, cases[i][2]);
    }
}

static void slurm_steps_meet_apart(void **state) {
    (void)state;
    rs_error err;
    rn_place first, second;
    assert_ok(find(&first, SRUN "SLURM_STEP_NODELIST=a,b", NULL, &err));
    assert_ok(find(&second, SRUN "SLURM_STEP_NODELIST=a,b SLURM_STEP_ID=2", NULL, &err));
    assert_string_not_equal(first.job, second.job);
    assert_int_not_equal(first.port, second.port);
}

static void bad_variables_are_named(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {TORCHRUN "RANK=8", NULL, "RANK is \"8\"; it must be a whole number from 0 to 7"},
        {TORCHRUN "WORLD_SIZE=two", NULL, "WORLD_SIZE is \"two\""},
        {TORCHRUN "MASTER_PORT=65535", NULL, "from 1 to 65534"},
        {MPIRUN "OMPI_COMM_WORLD_LOCAL_SIZE=1", NULL, "set MASTER_ADDR"},
        {"", "node1", "write HOST:PORT"},
        {"", "node1:0", "the port of --rendezvous"},
    };
    rs_error err;
    rn_place place;
    for (size_t i = 0; i < RS_COUNT(cases); i++)
        assert_refused(find(&place, cases[i][0], cases[i][1], &err), cases[i][2]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_launcher_is_recognised),
        cmocka_unit_test(slurm_steps_meet_apart),
        cmocka_unit_test(bad_variables_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
