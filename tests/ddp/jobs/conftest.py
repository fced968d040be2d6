"""Starts rn50 as the row of tests/distributed.csv at hand asks, and sees that no process of it stays behind."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from leaks import LEAK_CHECK

PATIENCE_S = 240
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


class Row:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.gpu = os.environ["ROW_ARCH"] == "gpu"
        self.launcher, self.ranks = os.environ["ROW_LAUNCHER"], int(os.environ["ROW_RANKS"])
        first_port = int(os.environ.get("ROW_FIRST_PORT", 0))
        self.ports = range(first_port, first_port + int(os.environ.get("ROW_PORTS", 0)))
        self.victim = int(os.environ.get("VICTIM", 1))
        self.precision, self.gradients = os.environ.get("PRECISION", "fp32"), os.environ.get("GRADIENTS", "fp32")
        self.device_flags = ["--device=cuda", "--share-gpu"] if self.gpu else ["--device=cpu"]
        self.small_step = ["--batch=4", "--image-size=64"] if self.gpu else ["--batch=2", "--image-size=32"]
        self.scratch = folder / "tmp"
        self.scratch.mkdir()
        self.started = []

    def rn50(self, command, *flags):
        """One rank's command line. Its last flag names this test's folder, which tells its processes from others."""
        names_file = any(str(flag).startswith(("--save", "--output")) for flag in flags)
        output = [] if names_file else [f"--{'save' if command == 'train' else 'output'}={self.folder}/output"]
        return [self.program, command, *self.device_flags, *flags, *output]

    def mpirun(self, *commands):
        """Starts a command for each rank."""
        words = [word for command in commands for word in (":", "-n", 1, *command)]
        return self.spawn(["mpirun", "--oversubscribe", "--bind-to", "none", *words[1:]], OPEN_MPI)

    def mpirun_but_victim(self, usual, victims):
        return self.mpirun(*(victims if rank == self.victim else usual for rank in range(self.ranks)))

    def start(self, command, *flags, env=None):
        line = self.rn50(command, *flags)
        if self.launcher == "mpirun":
            return self.mpirun(*[line] * self.ranks)
        if self.launcher == "torchrun":
            return self.spawn(["torchrun", "--no-python", f"--nproc-per-node={self.ranks}", *line], env)
        world = [] if any(str(flag).startswith("--world") for flag in flags) else [f"--world={self.ranks}"]
        return self.spawn([*line, *world], env)

    def spawn(self, command, env=None):
        clean = {name: value for name, value in os.environ.items() if not name.startswith("RELSPEED_")}
        own = {"OMP_NUM_THREADS": "1", "TMPDIR": str(self.scratch), "LSAN_OPTIONS": LEAK_CHECK}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.started.append(subprocess.Popen(map(str, command), env=clean | own | (env or {}), text=True, **pipes))
        return self.started[-1]

    def succeed(self, process):
        out, errors = process.communicate(timeout=PATIENCE_S)
        assert process.returncode == 0, out + errors
        return out, errors

    def fail(self, process):
        """Returns rn50's own lines of stderr."""
        out, errors = process.communicate(timeout=PATIENCE_S)
        assert process.returncode == 2, out + errors
        self.wait_until(lambda: not self.processes())
        print(errors)
        return "\n".join(line for line in errors.splitlines() if line.startswith("rn50: "))

    def processes(self):
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"={self.folder}/".encode() in (entry / "cmdline").read_bytes():
                    found.append(int(entry.name))
        return found

    def pid_of(self, rank):
        signs = {f"{name}={rank}".encode() for name in ("RN50_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")}
        for pid in self.processes():
            with contextlib.suppress(OSError):
                if signs & set(Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")):
                    return pid
        return None

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + PATIENCE_S / 4
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return value


@pytest.fixture
def row(bin_dir, tmp_path):
    row = Row(bin_dir / "rn50", tmp_path)
    if row.gpu and subprocess.run([row.program, "env", "--device=cuda"], capture_output=True).returncode:
        pytest.skip("needs a GPU")
    if row.launcher != "rn50" and not shutil.which(row.launcher):
        pytest.skip(f"needs {row.launcher}")
    yield row
    left = row.processes()
    for pid in left:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for process in row.started:
        process.kill()
        process.wait()
    shutil.rmtree(tmp_path, ignore_errors=True)
    assert not left, "processes were left behind"
