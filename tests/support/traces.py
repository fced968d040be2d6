"""Made-up traces, from a model of a host that launches work and a GPU that runs it. Times are in microseconds."""

import contextlib
import json
import shlex
import statistics
from pathlib import Path


class Process:
    def __init__(self, launch_us=4):
        self.launch_us = launch_us
        self.now = 1e6
        self.free_at = {}
        self.names = {}
        self.lines = ["p 0", "i"]
        self.calls = 0
        self.events = 0
        self.samples = {}

    def _line(self, kind, name, *numbers):
        if name not in self.names:
            self.names[name] = len(self.names)
            self.lines.append(f"n {name}")
        self.lines.append(" ".join(map(str, [kind, self.names[name], *map(round, numbers)])))

    def _call(self, kind, function, us):
        self.calls += 1
        self._line(kind, function, self.calls, self.now * 1e3, us * 1e3)
        self.now += us

    def _run(self, kind, name, us, details, stream=7, device=0, early_us=0):
        start = max(self.now, self.free_at.get((device, stream), 0))
        self.free_at[device, stream] = start + us
        self._line(kind, name, self.calls, device, stream, (start - early_us) * 1e3, (us + early_us) * 1e3, *details)

    def kernel(self, name, us, grid=132, registers=32, local=0, shared=0, **place):
        self._call("l", "cuLaunchKernel", self.launch_us)
        self._run("k", name, us, [registers, local, shared, grid, 1, 1, 256, 1, 1], **place)

    def copy(self, direction, us, size):
        self._call("q", "cuMemcpyAsync", self.launch_us)
        self._run("y", f"copy {direction}", us, [size])

    def synchronize(self, function="cuCtxSynchronize"):
        self._call("w", function, max([self.now, *self.free_at.values()]) - self.now + 2)

    def sleep(self, us):
        self.now += us

    @contextlib.contextmanager
    def timed(self, case="step", marked=False):
        start = self.now
        yield
        self.samples.setdefault(case, []).append((self.now - start) / 1e3)
        if marked:
            self._line("m", case, start * 1e3, (self.now - start) * 1e3, 1)

    @contextlib.contextmanager
    def timed_by_events(self, case="step"):
        self.events += 2
        self.lines.append(f"e {self.events} {round(self.now * 1e3)}")
        start = max([self.now, *self.free_at.values()])
        yield
        self.lines += [f"e {self.events + 1} {round(self.now * 1e3)}", f"t {self.events} {self.events + 1}"]
        self.samples.setdefault(case, []).append((max(self.free_at.values()) - start + 3) / 1e3)
        self.now += 1

    @contextlib.contextmanager
    def nvtx(self, name):
        start = self.now
        yield
        self._line("r", name, start * 1e3, (self.now - start) * 1e3)

    def loop(self, step, steps=12, **timing):
        """The usual harness: it times each step until the GPU has done it."""
        for _ in range(steps):
            with self.timed(**timing):
                step(self)
                self.synchronize()
        return self

    def flush(self):
        self.lines.append(f"f {round(self.now * 1e3)}")

    def text(self, exited=True):
        return "".join(f"{line}\n" for line in self.lines + ["x"] * exited)

    def result(self, factor=1, rate=False):
        cases = [
            {"name": name, "unit": "items/s", "samples": [1e3 / statistics.mean(samples)]}
            if rate
            else {"name": name, "unit": "ms", "samples": [factor * sample for sample in samples]}
            for name, samples in self.samples.items()
        ]
        return json.dumps({"relspeed": 1, "cases": cases})

    def files(self, exited=True, **options):
        """What tests/support/replay_runner.sh plays back."""
        return {"result": self.result(**options), "a.trace": self.text(exited)}


def replay(folder, *recordings):
    """Stores the recordings, each a Process or its files, and returns the runner that plays them back."""
    for turn, recording in enumerate(recordings):
        (folder / str(turn)).mkdir(parents=True)
        for name, text in (recording.files() if isinstance(recording, Process) else recording).items():
            (folder / str(turn) / name).write_text(text)
    return shlex.join(["sh", str(Path(__file__).with_name("replay_runner.sh")), str(folder)])
