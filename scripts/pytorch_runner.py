#!/usr/bin/env python3
"""Times a ResNet in PyTorch: the cases and the step of `rn50 bench`, printed as relspeed's native result.

example:
  relspeed compare --head 'rn50 bench --config configs/quick.json' \\
                   --reference 'scripts/pytorch_runner.py --config configs/quick.json'

exit status: 0 every case ran, 1 some failed and carry an error in the result, 2 bad usage or no PyTorch
"""

import argparse
import json
import os
import signal
import statistics
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

import timing
from peer import schedule
from peer.cases import Case, Job, Machine, UsageError, expand, parse_options
from peer.processes import Failure, Group, share_imports

Outcomes = Mapping[Job, timing.Json | Failure]


def probe_machine(options: argparse.Namespace, *, forked: bool = True) -> Machine:
    share_imports(forked)
    try:
        with closing(Group("peer.worker.probe", [(options.device,)])) as group:
            machine: Machine = group.collect(options.timeout)[0]
    except Failure as failure:
        if forked and "initializ" in str(failure):  # some import started CUDA, which does not survive a fork
            return probe_machine(options, forked=False)
        advice = "; it needs `pip install torch torchvision`" if "No module" in str(failure) else ""
        raise UsageError(f"{failure}{advice}") from failure
    return machine


def plan_jobs(options: argparse.Namespace, machine: Machine) -> list[Job]:
    modes = options.mode or ["compiled" if machine.gpus else "eager"]
    if "graph" in modes and not machine.gpus:
        raise UsageError("--mode graph needs a GPU; use eager, compiled or max-autotune")
    if "tf32" in (options.precision or []) and not machine.has_tf32:
        raise UsageError("tf32 needs a GPU of compute capability 8.0 or above; use --precision fp32")
    cases = expand(options, "tf32" if machine.has_tf32 else "fp32")
    steps, warmup = (50, 10) if machine.gpus else (5, 1)
    steps, warmup = options.steps or steps, warmup if options.warmup is None else options.warmup
    wanted = [case for case in cases if timing.is_wanted(case.name)]
    # A wave lasts as long as its slowest job, so the jobs of one mode stay together.
    jobs = [Job(case, mode, machine.gpus, options.seed, steps, warmup) for mode in modes for case in wanted]
    if any(job.shares_gpu for job in jobs) and not options.share_gpu:
        raise UsageError(f"--world {max(options.world)} needs as many GPUs, not {machine.gpus}; or use --share-gpu")
    return jobs


def describe_times(samples: Sequence[float], case: Case) -> dict[str, float]:
    """The metrics of `rn50 bench`: p50 is the median, and the other percentiles are by nearest rank."""
    ms = sorted(samples)
    return {
        "p50_ms": statistics.median(ms),
        **{f"p{percent}_ms": ms[(len(ms) * percent + 99) // 100 - 1] for percent in (90, 99)},
        "min_ms": ms[0],
        "max_ms": ms[-1],
        "mean_ms": statistics.fmean(ms),
        "steps": len(ms),
        "images_per_s": 1000 * case.batch * case.world / statistics.fmean(ms),
    }


def describe_case(case: Case, outcomes: Outcomes) -> timing.Json:
    """The fastest of a case's modes. If one failed then so did the case, for that one might have been the fastest."""
    measured = {}
    for job, outcome in outcomes.items():
        if isinstance(outcome, Failure):
            return timing.case(case.name, [], settings=case.settings, error=f"{job.mode}: {outcome}")
        measured[job] = outcome
    medians = {job: statistics.median(outcome["samples"]) for job, outcome in measured.items()}
    best = min(medians, key=medians.__getitem__)
    return timing.case(
        case.name,
        measured[best]["samples"],
        settings=case.settings | ({"shared_gpu": True} if best.shares_gpu else {}),
        method={"mode": best.mode},
        metrics=describe_times(measured[best]["samples"], case)
        | {f"{job.mode}_ms": ms for job, ms in medians.items() if len(medians) > 1},
        check=measured[best]["check"],
        memory_bytes=measured[best]["memory_bytes"],
    )


def describe(jobs: Sequence[Job], outcomes: Outcomes, machine: Machine) -> timing.Json:
    by_case: dict[Case, dict[Job, timing.Json | Failure]] = {}
    for job in jobs:
        by_case.setdefault(job.case, {})[job] = outcomes.get(job, Failure("the runner ended before this case"))
    cases = [describe_case(case, its) for case, its in by_case.items()]
    return timing.result(cases, label="PyTorch", environment=machine.environment)


def print_table(result: timing.Json) -> None:
    width = 2 + max([len("case"), *(len(case["name"]) for case in result["cases"])])
    print(f"{'case':<{width}}{'mode':<12}{'p50 ms':>10}{'p90':>10}{'p99':>10}{'images/s':>11}{'peak MiB':>10}")
    for case in result["cases"]:
        if "error" in case:
            print(f"{case['name']:<{width}}failed: {case['error']}")
            continue
        percentiles = "".join(f"{case['metrics'][f'p{percent}_ms']:>10.3f}" for percent in (50, 90, 99))
        print(
            f"{case['name']:<{width}}{case['method']['mode']:<12}{percentiles}"
            f"{case['metrics']['images_per_s']:>11.1f}{case['memory_bytes'] / 2**20:>10.0f}"
        )


def report_progress(job: Job, outcome: timing.Json | Failure) -> None:
    if isinstance(outcome, Failure):
        text = f"failed: {outcome}"
    else:
        text = f"{statistics.median(outcome['samples']):.3f} ms" if outcome else "ready"
    print(f"{job.case.name} ({job.mode}): {text}", file=sys.stderr, flush=True)


def check_replaceable(path: Path) -> None:
    """As in rn50, the result takes the place of nothing but an earlier run's."""
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UsageError(f"cannot write {path}: it is read-only, or its folder is missing")
    if not path.is_file() or not path.stat().st_size:
        return
    with suppress(ValueError, TypeError, KeyError):
        earlier = json.loads(path.read_bytes())
        if earlier["relspeed"] and "kind" not in earlier and not earlier.get("per_process"):
            return
    raise UsageError(f"{path} holds something other than the result of one run; choose another name, or remove it")


def use_cache(folder: Path) -> None:
    """Importing PyTorch's compiler makes this folder, so one that cannot be used would end every process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {folder}: {error.strerror}; name another with --cache") from error
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder.resolve())


def run(options: argparse.Namespace) -> int:
    named = os.environ.get("RELSPEED_OUTPUT")
    files = [] if options.fill_cache else [path for path in (options.output, named) if path]
    for path in files:
        check_replaceable(Path(path))
    use_cache(Path(options.cache))
    machine = probe_machine(options)
    jobs = plan_jobs(options, machine)
    outcomes: dict[Job, timing.Json | Failure] = {}

    def save() -> None:
        for path in files:
            timing.write(describe(jobs, outcomes, machine), path)

    for wave in schedule.waves(jobs, machine, options.jobs):
        for job, outcome in schedule.run_wave(wave, options.timeout, timed=not options.fill_cache):
            outcomes[job] = outcome
            report_progress(job, outcome)
            save()  # so that an interruption loses nothing that was measured
    if not jobs:
        save()
    if not options.fill_cache and options.format == "table":
        print_table(describe(jobs, outcomes, machine))
    elif not options.fill_cache and not named:
        timing.write(describe(jobs, outcomes, machine))
    failed = [isinstance(outcome, Failure) for outcome in outcomes.values()]
    # relspeed finds failed cases in the result; a failing exit would make it drop the sound ones too.
    return int(any(failed) and (all(failed) or not named or options.fill_cache))


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return run(parse_options(sys.argv[1:], __doc__))
    except (UsageError, OSError) as error:
        print(f"pytorch_runner: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
