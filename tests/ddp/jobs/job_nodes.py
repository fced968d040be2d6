"""Jobs that cross from one node to another, under the real launchers."""

import against_pytorch
import pytest
from cluster import Cluster, can_make_nodes

TCP = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp"}
PORT = 29500


@pytest.fixture
def cluster(row):
    if not can_make_nodes():
        pytest.skip("needs iproute2, and the right to make namespaces")
    cluster = Cluster(row.folder)
    try:
        cluster.connect()
        yield cluster
    finally:
        cluster.close()


def launcher(row, cluster):
    if row.launcher == "mpirun":
        return cluster.mpirun(row.ranks // 2)
    return [*cluster.start_slurm(), "srun", "--mpi=pmix", "--nodes=2", f"--ntasks={row.ranks}", "--kill-on-bad-exit"]


def test_training_on_nodes(row, cluster):
    command = row.rn50("train", *against_pytorch.train_flags(row.folder, row.ranks))
    out, errors = row.succeed(row.spawn([*launcher(row, cluster), *command], TCP))
    assert "bit-identical" in errors and "every interface" not in errors
    against_pytorch.assert_training_agrees(row.folder, row.ranks, out)
    sent_bytes = int(cluster.shell("node2", "grep eth0 /proc/self/net/dev").split()[9])
    assert sent_bytes > 3 * 100e6, "the gradients of three steps must have crossed the cable"


def test_cut_link(row, cluster):
    sizes = ",".join(map(str, [4, *range(10**7, 10**7 + 200)]))
    command = row.rn50("collectives", "--collective=all-reduce", f"--bytes={sizes}", "--rank-timeout=3")
    job = row.spawn([*launcher(row, cluster), *command], TCP)
    assert any(line.startswith("all-reduce") for line in job.stdout), job.communicate()[1]
    cluster.shell("node2", "ip link set eth0 down")
    message = next(line for line in job.stderr if line.startswith("rn50: "))
    assert "(node2, pid " in message and "cut off" in message
    row.wait_until(lambda: not any(map(row.pid_of, range(row.ranks))))


@pytest.mark.parametrize(
    ("addresses", "listening"),
    [
        (["10.0.0.1"], ["10.0.0.1"]),
        (["127.0.1.1", "10.9.9.9", "10.0.0.1", "10.0.0.1"], ["10.0.0.1", "127.0.1.1"]),
        (["127.0.1.1"], ["*"]),
        (["10.9.9.9"], ["*"]),
        ([], ["*"]),
    ],
)
def test_listening(row, cluster, addresses, listening):
    """`addresses` are those of node1 in its own /etc/hosts. The ranks differ, so they part once they have met."""

    def start(node, rank):
        place = {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_LOCAL_SIZE": "1"}
        flags = f"--rendezvous=node1:{PORT}", f"--steps={rank + 1}"
        return row.spawn([*cluster.on(node), *row.rn50("collectives", *flags)], place)

    def listeners():
        sockets = cluster.shell("node1", "ss --no-header --listening --tcp --numeric").splitlines()
        return sorted(line.split()[3].removesuffix(f":{PORT}").replace("0.0.0.0", "*") for line in sockets)

    cluster.write_hosts("node1", [("node1", address) for address in addresses])
    first = start("node1", 0)
    row.wait_until(lambda: listeners() == listening)
    assert "rank 1 (node2, " in row.fail(start("node2", 1))
    assert ("every interface" in first.communicate()[1]) == (listening == ["*"])
