"""What one process does: be one rank of one case, prepared at once and timed when its turn comes."""

import functools
import itertools
import math
import os
import platform
import re
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import torch
import torch.distributed as dist

import timing
from peer import network, seeded, steps
from peer.cases import COMPILER_MODES, Job, Machine, UsageError

CHECK_RTOL = {"fp32": 0.002, "tf32": 0.02, "fp16": 0.02, "bf16": 0.05}
CHECKED_LOGITS = 16
CLOCK_RAMP_S = 0.15  # the GPU may have been idle
DDP_STEPS_BEFORE_CAPTURE = 11  # DistributedDataParallel times its own first ten, which cannot be captured


def find_in_file(pattern: str, path: str) -> str:
    with suppress(OSError):
        if match := re.search(pattern, Path(path).read_text()):
            return match[1]
    return ""


def probe(device: str) -> Iterator[Machine]:
    """Describes the machine, from a process of its own so that the parent never holds a GPU."""
    environment = {
        "cpu": find_in_file(r"model name\s*: (.*)", "/proc/cpuinfo") or platform.machine(),
        "pytorch": str(torch.__version__),
        "python": platform.python_version(),
    }
    free_bytes = 1024 * int(find_in_file(r"MemAvailable:\s*(\d+)", "/proc/meminfo") or 0)
    if device == "cpu" or not torch.cuda.is_available():
        if device == "cuda":
            raise UsageError(f"PyTorch {torch.__version__} finds no GPU; install a CUDA build, or use --device cpu")
        yield Machine(0, False, free_bytes, environment | {"device": "cpu"})
        return
    cudnn = torch.backends.cudnn.version()
    environment |= {
        "device": "cuda",
        "gpu": torch.cuda.get_device_name(0),
        "cuda": str(torch.version.cuda),
        "cudnn": f"{cudnn // 10000}.{cudnn // 100 % 100}.{cudnn % 100}",
    }
    if driver := find_in_file(r"\s(\d+\.[\d.]+)\s", "/proc/driver/nvidia/version"):
        environment["driver"] = driver
    if dist.is_nccl_available():
        environment["nccl"] = ".".join(map(str, torch.cuda.nccl.version()))
    free_bytes = min(free_bytes, torch.cuda.mem_get_info(0)[0])
    yield Machine(torch.cuda.device_count(), steps.has_tf32(torch.device("cuda", 0)), free_bytes, environment)


def join_ranks(rank: int, world: int, store: str, device: torch.device) -> None:
    """Forms the process group of a job on this machine, which meets in the file `store`."""
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    os.environ["TORCH_NCCL_ASYNC_ERROR_HANDLING"] = "0"  # as graph capture asks; the parent keeps the deadline
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, store=dist.FileStore(store, world), rank=rank, world_size=world)


def open_device(job: Job, rank: int) -> torch.device:
    if not job.gpus:
        if job.case.world > 1:
            torch.set_num_threads(max(1, torch.get_num_threads() // job.case.world))
        return torch.device("cpu")
    if job.shares_gpu:
        os.environ["NCCL_HOSTID"] = f"rank{rank}"  # NCCL refuses two ranks on one GPU unless their hosts differ
        os.environ["NCCL_IB_DISABLE"] = "1"
    torch.backends.cudnn.benchmark = True
    return steps.use_gpu(rank % job.gpus)


class Rank:
    """A case's model and data on the device, with its step ready to be launched."""

    def __init__(self, job: Job, rank: int, store: str) -> None:
        self.job, self.rank = job, rank
        case = job.case
        self.device = open_device(job, rank)
        if case.world > 1:
            join_ranks(rank, case.world, store, self.device)
        steps.select_precision(case.precision)
        state = network.seeded_state(case.model, job.seed)
        self.model = steps.load(state, self.device, case.precision)
        images = seeded.images(job.seed, rank, case.batch, case.image_size)
        self.images = images.to(self.device, steps.DTYPES[case.precision])
        self.labels = torch.zeros(case.batch, dtype=torch.int64, device=self.device)
        self.step_numbers = itertools.count()
        self.step = self.launch = self.make_step()
        self.check = self.first_step(state)
        if job.gpus:
            self.settle()

    def make_step(self) -> Callable[[], object]:
        case, mode = self.job.case, self.job.mode
        if case.workload == "train":
            train = steps.training(self.model, case.precision, mode, distributed=case.world > 1)

            def step() -> None:
                self.logits, self.loss = train(self.images, self.labels)

        else:
            torch.set_grad_enabled(False)
            forward = steps.inference(self.model, case.precision, mode)
            infer: Callable[[], torch.Tensor] = functools.partial(forward, self.images)
            if case.workload == "host-to-host":
                pixels = seeded.pixels(self.job.seed, self.rank, case.batch, case.image_size)
                infer = steps.host_to_host(forward, pixels, self.images)

            def step() -> None:
                self.logits = infer()

        return step

    def between_steps(self) -> None:
        case = self.job.case
        if case.workload == "train":
            self.labels.copy_(seeded.labels(self.job.seed, self.rank, next(self.step_numbers), case.batch))
        if case.world > 1:
            dist.all_reduce(torch.zeros(1, device=self.device))  # so that the ranks start together

    def first_step(self, before: network.State) -> timing.Json:
        """Compiles and tunes. Returns the output check, which `rn50 bench` computes in the same way."""
        self.between_steps()
        self.step()
        values = self.logits[0, :CHECKED_LOGITS].tolist() + self.logits[-1, -CHECKED_LOGITS:].tolist()
        if self.job.case.workload == "train":
            after = self.model.state_dict()
            last_filter = [name for name, tensor in after.items() if tensor.dim() == 4][-1]
            checked = "conv1.weight", "layer2.0.conv2.weight", last_filter, "fc.weight"
            changes = [(after[name].cpu() - before[name]).double().norm() for name in checked]
            values.append(self.loss.item() - math.log(seeded.CLASSES))
            values += [(change / steps.LEARNING_RATE).log10().item() for change in changes]
        if not all(map(math.isfinite, values)):
            raise ArithmeticError("the first step gave values that are not finite, or left a weight unchanged")
        return {
            "name": f"{self.job.case.model}-v1-seed{self.job.seed}",
            "values": values,
            "rtol": CHECK_RTOL[self.job.case.precision],
        }

    def settle(self) -> None:
        """Warms up, forgets the memory that tuning took, and captures the step unless it is to stay eager."""
        for _ in range(DDP_STEPS_BEFORE_CAPTURE if self.job.case.world > 1 else steps.STEPS_BEFORE_CAPTURE):
            self.between_steps()
            self.step()
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        if self.job.mode == "eager":
            return
        if self.job.case.world > 1:
            time.sleep(0.3)  # NCCL's watchdog thread has to let go of the finished collectives
        self.launch = steps.capture(self.step)

    def measure(self) -> timing.Json:
        job = self.job
        synchronize = torch.cuda.current_stream().synchronize if job.gpus else lambda: None
        warmup_s = CLOCK_RAMP_S if job.gpus and job.case.world == 1 else 0
        samples = timing.time_steps(
            self.launch, synchronize, between=self.between_steps, steps=job.steps, warmup=job.warmup, warmup_s=warmup_s
        )
        peak_host_bytes = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        memory_bytes = torch.cuda.max_memory_allocated() if job.gpus else peak_host_bytes
        if not all(tensor.cpu().isfinite().all() for tensor in (self.logits, self.model.conv1.weight)):
            raise ArithmeticError("the timed steps gave values that are not finite")
        return {"samples": samples, "check": self.check, "memory_bytes": memory_bytes}


def run_rank(job: Job, rank: int, store: str, compile_threads: int) -> Iterator[timing.Json]:
    """Yields once when prepared, then its times."""
    if job.mode in COMPILER_MODES:
        from torch._inductor import config

        config.compile_threads = compile_threads
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = str(compile_threads)  # max-autotune's searches read only this
    prepared = Rank(job, rank, store)
    yield {}
    yield prepared.measure()
