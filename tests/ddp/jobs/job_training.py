"""Data-parallel training: against PyTorch's DistributedDataParallel, against itself, and as a benchmark."""

import filecmp
import json
import os
import signal
import statistics

import against_pytorch
import pytest
from images import draw_images, integers

from peer import stored, tensor_file
from peer.rn50 import parse_losses

# For the losses and for the median tensor's change. PyTorch's own gradients are off by 0.07 in tf32 and 0.25 in bf16;
# a sum in place of the mean is off by 1, as is one rank's gradient alone.
ROUNDED_TOLERANCES = {"tf32": (0.005, 0.25), "bf16": (0.03, 0.5)}


def arithmetic(row):
    return f"--precision={row.precision}", f"--gradients={row.gradients}"


def test_training(row):
    flags = against_pytorch.train_flags(row.folder, row.ranks)
    out, errors = row.succeed(row.start("train", *flags, *arithmetic(row)))
    assert f"all {row.ranks} ranks hold bit-identical weights" in errors
    wanted, changes = against_pytorch.stored_values(row.ranks), against_pytorch.saved_changes(row.folder)
    error = statistics.median(stored.relative_error(changes[name], one) for name, one in wanted["changes"].items())
    print(f"losses {parse_losses(out)}, PyTorch's {wanted['losses']['rank0']}; median change off by {error:.2g}")
    if row.precision == "fp32":
        assert parse_losses(out) == pytest.approx(wanted["losses"]["rank0"], rel=against_pytorch.LOSS_TOLERANCE)
        against_pytorch.assert_changes_agree(changes, wanted["changes"])
    else:
        loss_tolerance, change_tolerance = ROUNDED_TOLERANCES[row.precision]
        assert parse_losses(out) == pytest.approx(wanted["losses"]["rank0"], rel=loss_tolerance)
        assert error < change_tolerance


def test_same_bits(row):
    """A sum of two has no order, and rank 0 only sends its buffers: none of these flags may change a bit."""
    inputs = tensor_file.save(row.folder / "inputs", stored.inputs(row.ranks))
    problem = f"--inputs={inputs}", "--steps=3", "--last-scale=0.1", "--deterministic", *arithmetic(row)
    variants = {
        "overlapped": [],
        "synchronous": ["--disable-async-collectives=AllCollectives", "--bucket-mib=3", "--no-broadcast-buffers"],
    }
    for name, flags in variants.items():
        _, errors = row.succeed(row.start("train", *problem, *flags, f"--save={row.folder / name}"))
        assert "bit-identical" in errors
    assert filecmp.cmp(*(row.folder / name for name in variants), shallow=False)


def test_one_rank(row):
    """With --ddp, training alone goes through the collectives, and a mean over one rank changes no bit."""
    problem = "--model=resnet18", *row.small_step, "--deterministic", f"--precision={row.precision}"
    for name, flags in {"plain": [], "ddp": ["--ddp"]}.items():
        row.succeed(row.start("train", *problem, "--steps=2", *flags, f"--save={row.folder / name}"))
    assert filecmp.cmp(row.folder / "plain", row.folder / "ddp", shallow=False)
    row.succeed(row.start("bench", *problem, "--steps=1", "--warmup=0", "--profile", "--ddp"))
    train, infer = json.loads((row.folder / "output").read_text())["cases"]
    assert "/ddp1" in train["name"] and "/ddp" not in infer["name"]
    assert [any(part["kind"] == "collective" for part in case["parts"]) for case in (train, infer)] == [True, False]
    assert "--ddp is for training" in row.fail(row.start("bench", "--workload=infer", "--ddp"))


STOPS = {
    "ctrl-c": lambda row, job: job.send_signal(signal.SIGINT),
    "one-rank": lambda row, job: os.kill(row.pid_of(1), signal.SIGTERM),
    "scheduler": lambda row, job: [os.kill(pid, signal.SIGTERM) for pid in row.processes()],
    "kill": lambda row, job: os.kill(row.pid_of(1), signal.SIGKILL),
}


def stop_training(row):
    """Returns the run's flags, its checkpoint's, and the step that was saved. The data make three steps."""
    way = os.environ["STOP"]
    data = tensor_file.save(row.folder / "data", {"images": draw_images(12), "labels": integers(range(12))})
    problem = "--model=resnet18", f"--inputs={data}", "--batch=2", "--lr=1e-4", "--deterministic", *arithmetic(row)
    kept = f"--checkpoint={row.folder}/run", *(["--checkpoint-every=1"] if way == "kill" else [])
    job = row.start("train", *problem, *kept, "--steps=1000000")
    assert any(line.startswith("step 2 " if way == "kill" else "step 1 ") for line in job.stdout)
    STOPS[way](row, job)
    message = row.fail(job)
    step = int(tensor_file.metadata(row.folder / "run")["step"])
    assert "was lost" in message if way == "kill" else f"interrupted after step {step} of" in message
    return problem, kept, step


def test_stop(row):
    assert stop_training(row)[2] > 0


def test_resume(row):
    problem, kept, step = stop_training(row)
    steps = f"--steps={step + 1}"
    whole, _ = row.succeed(row.start("train", *problem, steps, f"--save={row.folder}/whole"))
    rest, _ = row.succeed(row.start("train", *problem, *kept, steps, f"--save={row.folder}/resumed"))
    assert step > 0 and rest.splitlines() == whole.splitlines()[step:]
    assert filecmp.cmp(row.folder / "whole", row.folder / "resumed", shallow=False)


def test_sustained(row):
    """Ranks whose clocks and speeds differ must take the same number of steps."""
    row.succeed(
        row.start("bench", "--model=resnet18", "--workload=train", *row.small_step, "--warmup=0", "--duration=0.5")
    )
    (case,) = json.loads((row.folder / "output").read_text())["cases"]
    timeline = case["health"]["timeline"]
    assert sum(part["steps"] for part in timeline) == len(case["samples"]) and timeline[-1]["end_s"] >= 0.5


def test_benchmark(row):
    trace = row.folder / "trace.json"
    cases = "--world=1,2", "--workload=train", *row.small_step, "--steps=2", "--warmup=0"
    method = "--disable-async-collectives=collectivebroadcast"
    out, _ = row.succeed(row.start("bench", *cases, method, f"--trace={trace}"))
    result = json.loads((row.folder / "output").read_text())
    alone, together = result["cases"]
    assert together["name"].split("/")[3] == "ddp2" and together["name"].replace("/ddp2", "") == alone["name"]
    assert len(together["samples"]) == 2
    assert together["method"]["disable_async_collectives"] == "COLLECTIVEBROADCAST"
    assert together["metrics"]["exposed_communication_ms"] >= 0
    assert ("shared GPU" in out) == together["settings"].get("shared_gpu", False)
    assert result["environment"]["nccl" if row.gpu else "mpi"]
    report = [row.program.with_name("relspeed"), "report", "--format=speed-stats", *[row.folder / "output"] * 2]
    block, _ = row.succeed(row.spawn(report))
    lines = [line for line in block.splitlines() if ", ddp, world size=2" in line]
    assert len(lines) == 2 and all(line.endswith(", shared GPU)") == ("shared GPU" in out) for line in lines)

    spans = [
        event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X" and event["pid"] == 2
    ]
    buckets = sorted(span["ts"] for span in spans if span["name"].startswith("bucket") and span["cat"] == "collective")
    backward_ends = max(span["ts"] + span["dur"] for span in spans if span["cat"] == "convolution")
    print(f"buckets start at {buckets} us; the backward pass ends at {backward_ends} us")
    assert any(span["name"].startswith("buffers") for span in spans)
    assert len(buckets) > 2
    assert buckets[0] < backward_ends
