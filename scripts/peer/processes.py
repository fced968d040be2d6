"""Runs generators in processes of their own, a stage at a time, so that a crash or a hang loses only its own case."""

import importlib
import multiprocessing
import os
import signal
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from peer.cases import UsageError


def share_imports(share: bool) -> None:
    """Whether new processes are forked from one that has imported PyTorch already, which saves seconds each."""
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")  # or asking for a GPU would start CUDA
    multiprocessing.set_start_method("forkserver" if share else "spawn", force=True)
    multiprocessing.set_forkserver_preload(["torch", "torchvision"])


class Failure(Exception):
    """A process raised, died or ran out of time."""


def serve(pipe: Connection, function: str, arguments: Sequence[Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its children
    multiprocessing.set_start_method("fork", force=True)  # whose locks leave nothing behind when we are killed
    os.dup2(2, 1)  # whatever a library prints stays out of the result
    try:
        module, name = function.rsplit(".", 1)
        for value in getattr(importlib.import_module(module), name)(*arguments):
            pipe.send(value)
            pipe.recv()
    except (EOFError, BrokenPipeError):
        pass  # the parent has gone
    except (UsageError, ModuleNotFoundError) as error:
        pipe.send(Failure(str(error)))
    except Exception as error:
        traceback.print_exc()
        pipe.send(Failure(f"{type(error).__name__}: {error}".splitlines()[0]))


class Group:
    """Processes that succeed or fail together. Each runs `function` up to its first yield, and then waits."""

    def __init__(self, function: str, arguments_by_rank: Sequence[Sequence[Any]]) -> None:
        self.pipes, self.processes = [], []
        for arguments in arguments_by_rank:
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.Process(target=serve, args=(theirs, function, arguments))
            process.start()
            theirs.close()
            self.pipes.append(ours)
            self.processes.append(process)
        self.stage_start = time.monotonic()

    def collect(self, timeout_s: float) -> list[Any]:
        """What each rank yields next. A failure ends them all."""
        values: dict[int, Any] = {}
        try:
            while pending := [pipe for rank, pipe in enumerate(self.pipes) if rank not in values]:
                ready = wait(pending, max(0, self.stage_start + timeout_s - time.monotonic()))
                if not ready:
                    raise Failure(f"no answer within {timeout_s:g} s; raise --timeout")
                values |= {rank: self.receive(rank) for rank, pipe in enumerate(self.pipes) if pipe in ready}
        except Failure:
            self.close()
            raise
        return [values[rank] for rank in range(len(self.pipes))]

    def receive(self, rank: int) -> Any:
        try:
            value = self.pipes[rank].recv()
        except (EOFError, OSError):
            self.processes[rank].join(5)
            value = Failure(f"the process ended with status {self.processes[rank].exitcode}")
        if isinstance(value, Failure):
            raise Failure(f"rank {rank}: {value}") if len(self.pipes) > 1 else value
        return value

    def resume(self) -> None:
        self.stage_start = time.monotonic()
        for pipe in self.pipes:
            with suppress(OSError):  # collect reports a process that died while it waited
                pipe.send(None)

    def close(self) -> None:
        """Kills rather than asks: NCCL can hang on its way out, and nothing is left to save."""
        for process in self.processes:
            process.kill()
        for process in self.processes:
            process.join()
