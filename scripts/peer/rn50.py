"""Runs the rn50 program, several at a time."""

import re
import subprocess
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path


class Rn50Error(Exception):
    """rn50 ended with an error."""


def parse_losses(printed: str) -> list[float]:
    return [float(loss) for loss in re.findall(r"^step \d+ loss (\S+)$", printed, re.MULTILINE)]


class Rn50:
    def __init__(self, program: str, flags: Sequence[str], jobs: int) -> None:
        self.program, self.flags = program, flags
        self.pool = ThreadPoolExecutor(jobs)

    def start(self, command: str, *files: Path, **flags: object) -> Future[str]:
        """The future holds what was printed. Keywords become flags, with - for _."""
        named = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        return self.pool.submit(self.run, [self.program, command, *self.flags, *named, *map(str, files)])

    def run(self, arguments: Sequence[str]) -> str:
        done = subprocess.run(arguments, capture_output=True, text=True, check=False)
        if done.returncode:
            raise Rn50Error(f"rn50 {arguments[1]} ended with status {done.returncode}: {done.stderr.strip()[-300:]}")
        return done.stdout

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
