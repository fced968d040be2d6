"""Builds results and saved comparisons from made-up times, and runs `relspeed report` on them."""

import json
import random
import subprocess

import pytest

H100 = {"gpu": "NVIDIA H100 80GB HBM3", "gpu_count": "1", "gpu_memory": "81559 MiB", "cudnn": "9.14.0"}


def case(name, *samples, unit="ms", **fields):
    return {"name": name, "unit": unit, "samples": list(samples), **fields}


def result(*cases, **fields):
    return {"relspeed": 1, "cases": list(cases), **fields}


def baseline(name, *sittings):
    """One case, measured in a process for each time of each sitting."""
    samples = [time for sitting in sittings for time in sitting]
    index = [i for i, sitting in enumerate(sittings) for _ in sitting]
    dates = [{"date": f"2026-01-{i + 1:02}T00:00:00Z"} for i in range(len(sittings))]
    return result(case(name, *samples, sitting=index), per_process=True, sittings=dates)


def runs(template, count=6, noise=0.002, seed=0):
    """`count` runs of one result, each with its own seeded noise."""
    rng = random.Random(seed)

    def shaken(entry):
        factor = rng.lognormvariate(0, noise)
        return {**entry, "samples": [sample * factor for sample in entry["samples"]]}

    return [{**template, "cases": [shaken(entry) for entry in template["cases"]]} for _ in range(count)]


def comparison(count=6, noise=0.002, rules=None, top=None, **sides):
    """A saved comparison. Each side is a result to repeat `count` times with noise, or the list of its runs."""
    lists = {
        role: side if isinstance(side, list) else runs(side, count, noise, seed=role) for role, side in sides.items()
    }
    return {
        "relspeed": 1,
        "kind": "comparison",
        "max_pairs": 48,
        "rules": rules or {},
        "pairs": [{} for _ in range(max(map(len, lists.values()), default=0))],
        "sides": {
            role: {"command": f"./{role}", "runs": [{"pair": i, "result": run} for i, run in enumerate(side)]}
            for role, side in lists.items()
        },
        **(top or {}),
    }


def strict_json(text):
    return json.loads(text, parse_constant=lambda token: pytest.fail(f"{token} is not JSON"))


class Reporter:
    """Runs `relspeed report` in a folder of its own. Each dict among the arguments becomes a file."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder

    def __call__(self, *arguments, config=None, stdin=None):
        words = []
        for i, argument in enumerate(arguments):
            if isinstance(argument, dict):
                (self.folder / f"input{i}.json").write_text(json.dumps(argument))
                argument = f"input{i}.json"
            words.append(str(argument))
        if config is not None:
            (self.folder / "config.json").write_text(json.dumps(config))
            words += ["--config", "config.json"]
        command = [self.program, "report", *words]
        return subprocess.run(command, cwd=self.folder, input=stdin, capture_output=True, encoding="utf-8", timeout=120)

    def text(self, form, *arguments, **options):
        done = self(*arguments, "--format", form, **options)
        assert not done.stderr
        return done.stdout

    def json(self, *arguments, **options):
        """The JSON report, with the exit code as "exit" and the cases by name as "by_name"."""
        done = self(*arguments, "--format", "json", **options)
        assert not done.stderr
        report = strict_json(done.stdout)
        return {**report, "exit": done.returncode, "by_name": {entry["name"]: entry for entry in report["cases"]}}


def resnet_case(workload, batch, ms, precision="tf32", world=1, **fields):
    name = f"{workload}/{precision}/b{batch}" + (f"/ddp{world}" if world > 1 else "")
    settings = {"model": "resnet50", "workload": workload, "precision": precision, "world": world}
    settings |= {"input_shape": [batch, 3, 224, 224], **fields.pop("settings", {})}
    return case(name, ms, settings=settings, **fields)


HOSTILE = [
    "@everyone #1 :smile: $a$ www.example.invalid GH-12 deadbeef1",
    "a|b\\|c",
    "`` ` @everyone ```",
    "x\r/merge\n\n/close\n```\n/approve",
    "::error::boom\n  ::warning::boom ##[error]boom ##vso[task.complete]",
    "</details></td></pre><script>document.title='owned'</script><img src=x onerror=alert(1)>\"'&amp;",
    '=HYPERLINK("x","y"),2',
    "\x1b[2J\x07\u202egnp.exe\uffff",
    "/merge",
]


def hostile_comparison(text):
    """A comparison with `text` in every place where a user can put text."""

    def side(ms, tag):
        fields = {
            "unit": text,
            "better": "lower",
            "parts": [{"name": text, "phase": text + "!", "kind": text, "kernel": text + tag, "ms": ms}],
            "kernels": {text: text + tag},
            "settings": {"model": text, "precision": text, "input_shape": [1], text: text + tag},
        }
        cases = case(text, ms, **fields), case(text + "?", error=text)
        return result(*cases, label=text + tag, environment={"gpu": text, text: text + tag}, notes=[text])

    failures = [{"message": text, "output": text}] * 2
    top = {"suite": text, "repeat": text, "stopped": text, "created": text, "notes": [text], "failures": failures}
    saved = comparison(base=side(1, "1"), head=side(2, "2"), reference=side(3, "3"), top=top)
    saved["sides"]["head"]["commit"] = text
    return saved
