"""Each fault must end the whole job, with a message that names the rank."""

import json
import os
import signal
from pathlib import Path

from peer import stored, tensor_file


def start_endless(row, *flags):
    """Returns once the ranks are at work. GPU ranks train, so that the fault meets NCCL inside a CUDA graph."""
    if row.gpu:
        job = row.start("train", *row.small_step, "--steps=1000000", "--lr=0", *flags)
    else:
        sizes = ",".join(map(str, [4, *range(10**7, 10**7 + 200)]))
        job = row.start("collectives", "--collective=all-reduce", f"--bytes={sizes}", "--steps=2", *flags)
    assert any(line.startswith(("step", "all-reduce")) for line in job.stdout), job.communicate()[1]
    return job


def test_killed_rank(row):
    job = start_endless(row)
    os.kill(row.pid_of(row.victim), signal.SIGKILL)
    (line,) = row.fail(job).splitlines()
    assert line.startswith(f"rn50: rank {row.victim} ") and "was lost" in line


def test_stopped_rank(row):
    job = start_endless(row, f"--rank-timeout={10 if row.gpu else 3}")
    pid = row.pid_of(row.victim)
    os.kill(pid, signal.SIGSTOP)
    message = row.fail(job)
    assert message.startswith(f"rn50: rank {row.victim} (") and f"pid {pid}) hangs" in message


def train_from(row, inputs, *flags):
    """Only the victim reads `inputs`."""
    usual = tensor_file.save(row.folder / "inputs", stored.inputs(row.ranks))
    return row.mpirun_but_victim(*(row.rn50("train", f"--inputs={path}", *flags) for path in (usual, inputs)))


def test_stuck_rank(row):
    """The rank is alive and answers, but waits for a file that never opens."""
    os.mkfifo(row.folder / "stuck")
    message = row.fail(train_from(row, row.folder / "stuck", "--rank-timeout=3"))
    assert message.startswith("rn50: rank 1 (") and "hangs: the others have waited" in message


def test_failing_rank(row):
    message = row.fail(train_from(row, row.folder / "missing"))
    assert all(line.startswith("rn50: rank 1 (") and "missing" in line for line in message.splitlines() or [""])


def test_absent_rank(row):
    job = row.mpirun_but_victim(row.rn50("collectives", "--join-timeout=4"), ["sleep", "600"])
    absent = "rank 0" if row.victim == 0 else f"rank {row.victim} of {row.ranks}"
    assert f"{absent} never arrived" in row.fail(job)


def test_different_settings(row):
    message = row.fail(row.mpirun_but_victim(row.rn50("train"), row.rn50("train", "--gradients=bf16")))
    assert message.startswith(f"rn50: rank {row.victim} (")
    assert 'its gradients is "bf16", but rank 0 has "fp32"' in message


def mpi_has_started(pid):
    """The watching thread starts once a rank has joined, and MPI's own thread after it."""
    return len(list(Path(f"/proc/{pid}/task").iterdir())) > 2


def test_lost_benchmark(row):
    """The cases of the lost ranks fail, and the others still run."""
    job = row.start("bench", "--world=1,2", "--workload=train", *row.small_step, "--steps=1", "--warmup=0")
    pid = row.wait_until(lambda: row.pid_of(1))
    row.wait_until(lambda: mpi_has_started(pid))
    os.kill(pid, signal.SIGKILL)
    assert "train/fp32/b2/ddp2/32px: " in row.fail(job)
    alone, together = json.loads((row.folder / "output").read_text())["cases"]
    assert alone["samples"] and "rank 1" in together["error"]


def test_hung_mpirun(row):
    job = start_endless(row)
    victim = row.pid_of(1)
    mpirun = int(Path(f"/proc/{victim}/stat").read_text().rpartition(")")[2].split()[1])
    assert mpirun in row.processes()
    os.kill(mpirun, signal.SIGSTOP)
    os.kill(victim, signal.SIGKILL)
    assert f"pid {victim}) was lost" in row.fail(job)


def test_interrupt(row):
    job = start_endless(row)
    job.send_signal(signal.SIGINT)
    assert "interrupted" in row.fail(job)
    assert not list(row.scratch.iterdir())


def test_killed_parent(row):
    job = start_endless(row)
    assert row.pid_of(1)
    job.kill()
    row.wait_until(lambda: not row.processes())
