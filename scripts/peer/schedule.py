"""Prepares jobs side by side in waves, then times each wave's jobs one at a time while the others sleep."""

import itertools
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing

import timing
from peer.cases import FULL_IMAGE_SIZE, Job, Machine
from peer.processes import Failure, Group

CORES = len(os.sched_getaffinity(0))
# Generous: the compiler's host memory or a CUDA context with the weights, and the activations of one image.
PROCESS_BYTES = 3 * 2**30
IMAGE_BYTES = 100 * 2**20
DEEPER = {"resnet101": 2, "resnet152": 3}  # their blocks, as a multiple of ResNet50's


def jobs_that_fit(jobs: Sequence[Job], machine: Machine) -> int:
    if not machine.gpus and all(job.mode == "eager" for job in jobs):
        return 1  # there is nothing to prepare, and one case already uses every core
    images = max(job.case.batch * (job.case.image_size / FULL_IMAGE_SIZE) ** 2 for job in jobs)
    images *= max(DEEPER.get(job.case.model, 1) for job in jobs)
    processes = min(CORES, int(machine.free_bytes / (PROCESS_BYTES + images * IMAGE_BYTES)))
    return max(1, processes // jobs[0].case.world)


def waves(jobs: Sequence[Job], machine: Machine, at_once: int | None) -> Iterator[Sequence[Job]]:
    """Equal shares of the jobs. Worlds are kept apart, as ranks that wait for each other keep the GPU busy."""
    for _, group in itertools.groupby(jobs, lambda job: job.case.world):
        alike = list(group)
        size = math.ceil(len(alike) / math.ceil(len(alike) / (at_once or jobs_that_fit(alike, machine))))
        yield from (alike[first : first + size] for first in range(0, len(alike), size))


def slowest_rank(ranks: Sequence[timing.Json]) -> timing.Json:
    samples = [max(step) for step in zip(*(rank["samples"] for rank in ranks), strict=True)]
    return {**ranks[0], "samples": samples, "memory_bytes": max(rank["memory_bytes"] for rank in ranks)}


def run_wave(wave: Sequence[Job], timeout_s: float, *, timed: bool) -> Iterator[tuple[Job, timing.Json | Failure]]:
    """Each job with its measurements (none unless `timed`) or its failure."""
    compile_threads = max(1, CORES // sum(job.case.world for job in wave))
    started = time.monotonic()
    # No process ends before the last is timed: giving its memory back would disturb the GPU.
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        groups = {}
        for i, job in enumerate(wave):
            ranks = [(job, rank, f"{folder}/store{i}", compile_threads) for rank in range(job.case.world)]
            groups[job] = stack.enter_context(closing(Group("peer.worker.run_rank", ranks)))
        for job in wave:
            try:
                groups[job].collect(timeout_s)
            except Failure as failure:
                del groups[job]
                yield job, failure
        if len(wave) > 1:
            print(f"prepared {len(groups)} side by side in {time.monotonic() - started:.0f} s", file=sys.stderr)
        for job, group in groups.items():
            if not timed:
                yield job, {}
                continue
            try:
                group.resume()
                yield job, slowest_rank(group.collect(timeout_s))
            except Failure as failure:
                yield job, failure
