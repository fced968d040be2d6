"""`rn50 collectives`, and how ranks find each other."""

import json
import socket
from pathlib import Path

import pytest

SIZED = "all-reduce all-gather reduce-scatter broadcast reduce gather scatter all-to-all send-receive"
TYPES = "fp32,bf16,fp16,int32,uint8"
BRIEFLY = "--steps=2", "--calls=1", "--warmup=0"
SMALLEST = "collectives", "--collective=all-reduce", "--type=fp32", "--bytes=4", *BRIEFLY


def saved(row):
    result = json.loads((row.folder / "output").read_text())
    return result, {case["name"]: case for case in result["cases"]}


def test_collectives(row):
    sizes, n = (1, 300_007), row.ranks
    out, _ = row.succeed(row.start("collectives", f"--type={TYPES}", f"--bytes={sizes[0]},{sizes[1]}", *BRIEFLY))
    result, cases = saved(row)
    wanted = [f"{name}/{kind}/{size}B" for name in SIZED.split() for kind in TYPES.split(",") for size in sizes]
    assert list(cases) == [f"{name}/ddp{n}" for name in [*wanted, "barrier", *(f"mixed/{size}B" for size in sizes)]]
    assert all(len(case["samples"]) == 2 and case["unit"] == "us" for case in cases.values())
    assert out.count(" ok") == len(cases)
    assert result["environment"]["nccl" if row.gpu else "mpi"]

    case = cases[f"all-reduce/fp32/300007B/ddp{n}"]
    assert case["settings"]["bytes"] == 300_004
    assert case["metrics"]["algbw_gb_s"] == pytest.approx(300_004 / (sum(case["samples"]) / 2) / 1e3)
    assert case["metrics"]["busbw_gb_s"] == pytest.approx(case["metrics"]["algbw_gb_s"] * 2 * (n - 1) / n)


def test_sizes(row):
    def sizes(*flags):
        row.succeed(row.start("collectives", "--collective=broadcast", "--type=uint8", *BRIEFLY, *flags))
        return [case["settings"]["bytes"] for case in saved(row)[1].values()]

    assert sizes("--bytes=7,2k,1.5M") == [7, 2048, 3 << 19]
    assert sizes("--min-bytes=8", "--max-bytes=1K", "--step-factor=4") == [8, 32, 128, 512]
    for flags, words in {
        "--bytes=1M,": 'has ""',
        "--bytes=1MB": 'has "1MB"',
        "--bytes=0": "from 1",
        "--max-bytes=1M": "needs both",
        "--min-bytes=2M --max-bytes=1M": "no more than",
        "--min-bytes=1 --max-bytes=2 --bytes=3": "one or the other",
    }.items():
        assert words in row.fail(row.start("collectives", *flags.split()))


def test_wanted_collectives(row):
    path = row.folder / "for-relspeed.json"
    variables = {"RELSPEED_CASES": "barrier/ddp2\nscatter/bf16/1024B/ddp2\n", "RELSPEED_OUTPUT": str(path)}
    out, _ = row.succeed(row.start("collectives", "--format=json", *BRIEFLY, env=variables))
    assert [case["name"] for case in json.loads(out)["cases"]] == ["scatter/bf16/1024B/ddp2", "barrier/ddp2"]
    assert path.read_text() == out
    assert not list(row.scratch.iterdir())


def listeners(port):
    """The addresses, as the kernel prints them."""
    tables = [path for path in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if path.exists()]
    sockets = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [local[:-5] for _, local, _, state, *_ in sockets if state == "0A" and local.endswith(f":{port:04X}")]


def test_strangers(row):
    """Rank 1 waits at a gate while others call on rank 0, which was told of a host that a local job does not need."""
    gate, port = row.folder / "gate", row.ports[0]
    command = row.rn50(*SMALLEST, f"--rendezvous=node1.invalid:{port}")
    job = row.mpirun(command, ["sh", "-c", 'until [ -e "$0" ]; do sleep 0.1; done; exec "$@"', gate, *command])
    assert row.wait_until(lambda: listeners(port)) == ["0100007F"]

    with socket.create_connection(("127.0.0.1", port)), socket.create_connection(("127.0.0.1", port)) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert browser.recv(1) == b""
        place = {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_LOCAL_SIZE": "2"}
        stranger = row.spawn(command, place | {"PMIX_NAMESPACE": "another"})
        assert "turned away: another job" in stranger.communicate()[1]
        second_first = row.spawn(command, place | {"OMPI_COMM_WORLD_RANK": "0"})
        assert "choose another port" in second_first.communicate()[1]
        gate.touch()
        assert " ok" in row.succeed(job)[0]


def test_several_nodes(row):
    """Each rank is told that it is alone on its node, and finds rank 0 as it would across a network."""
    alone = ["env", "OMPI_COMM_WORLD_LOCAL_SIZE=1", "OMPI_COMM_WORLD_LOCAL_RANK=0"]
    address = ["MASTER_ADDR=localhost", f"MASTER_PORT={row.ports[1]}"]
    assert " ok" in row.succeed(row.mpirun(*[[*alone, *address, *row.rn50(*SMALLEST)]] * row.ranks))[0]
    assert "set MASTER_ADDR" in row.fail(row.mpirun(*[[*alone, *row.rn50(*SMALLEST)]] * row.ranks))


def test_bad_usage(row):
    torchrun = {"TORCHELASTIC_RUN_ID": "none", "RANK": "0", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    assert "cannot start from torchrun; run rn50 by itself" in row.fail(row.spawn(row.rn50("train"), torchrun))
    srun = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NUM_NODES": "1", "RN50_JOB": str(row.folder)}
    tasks = [row.spawn(row.rn50(*SMALLEST), srun | {"SLURM_PROCID": rank}) for rank in "01"]
    assert all("--mpi=pmix" in row.fail(task) for task in tasks)
    assert "asks for 3, but the launcher started 2" in row.fail(row.start("train", "--world=3"))
    unknown = row.rn50("bench", "--disable-async-collectives=allreduce,noop")
    assert '"noop" names no collective' in row.fail(row.spawn(unknown))
    assert "apt install openmpi-bin" in row.fail(row.spawn(row.rn50(*SMALLEST), {"PATH": str(row.folder)}))


def test_too_many_ranks(row):
    row.device_flags.remove("--share-gpu")
    one_gpu = {"CUDA_VISIBLE_DEVICES": "0"}
    assert "2 ranks need 2 GPUs, but 1 is visible" in row.fail(row.start(*SMALLEST, env=one_gpu))
    by_hand = one_gpu | {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "RN50_JOB": str(row.folder)}
    ranks = [row.spawn(row.rn50(*SMALLEST), by_hand | {"RANK": rank}) for rank in "01"]
    for rank in ranks:
        assert "ranks 0 and 1 would both use" in rank.communicate()[1]
