"""What to time: the runner's flags, suite files and case names, which are those of `rn50 bench`."""

import argparse
import fnmatch
import itertools
import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")

MODELS = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
USUAL_MODEL = "resnet50"
WORKLOADS = ("train", "infer", "host-to-host")
PRECISIONS = ("fp32", "tf32", "bf16", "fp16")
# torch.compile's own names. Its CUDA graphs stay off, as the runner captures the whole step in one.
COMPILER_MODES = {"compiled": "default", "max-autotune": "max-autotune-no-cudagraphs"}
MODES = ("eager", "graph", *COMPILER_MODES)
FULL_IMAGE_SIZE = 224


class UsageError(Exception):
    """Bad input, worded for the user."""


@dataclass(frozen=True)
class Case:
    workload: str
    precision: str
    batch: int
    world: int = 1
    image_size: int = FULL_IMAGE_SIZE
    model: str = USUAL_MODEL

    @property
    def name(self) -> str:
        model = f"{self.model}/" if self.model != USUAL_MODEL else ""
        ranks = f"/ddp{self.world}" if self.world > 1 else ""
        size = f"/{self.image_size}px" if self.image_size != FULL_IMAGE_SIZE else ""
        return f"{model}{self.workload}/{self.precision}/b{self.batch}{ranks}{size}"

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "workload": self.workload,
            "input_shape": [self.batch, 3, self.image_size, self.image_size],
            "precision": self.precision,
            "world": self.world,
        }


@dataclass(frozen=True)
class Machine:
    gpus: int  # 0: the cases run on the CPU
    has_tf32: bool
    free_bytes: int  # of the host or of the first GPU, whichever has less
    environment: dict[str, str]


@dataclass(frozen=True)
class Job:
    """A case in one mode, with all else that its processes need to know."""

    case: Case
    mode: str
    gpus: int
    seed: int
    steps: int
    warmup: int

    @property
    def shares_gpu(self) -> bool:
        return 0 < self.gpus < self.case.world


def whole(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"is {text!r}; use {low} to {high}")
        return int(text)

    return parse


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"is {text!r}; use {', '.join(choices)}")
        return text

    return parse


def list_of(parse: Callable[[str], T]) -> Callable[[str], list[T]]:
    return lambda text: list(dict.fromkeys(parse(item) for item in text.split(",")))


class Parser(argparse.ArgumentParser):
    def __init__(self, description: str | None) -> None:
        super().__init__(
            description=description, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
        )

    def add(self, flag: str, parse: Callable[[str], Any], default: str | None, text: str) -> None:
        shown = f" (default: {default})".replace("%", "%%") if default else ""
        self.add_argument(flag, type=parse, default=default, help=text + shown)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def make_parser(description: str | None) -> Parser:
    parser = Parser(description)
    add = parser.add
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "relspeed" / "pytorch"
    add("--config", str, None, "a suite of rn50's; its keys are flags, and a flag wins")
    add("--model", list_of(one_of(*MODELS)), USUAL_MODEL, ", ".join(MODELS))
    add("--workload", list_of(one_of(*WORKLOADS)), "train,infer", ", ".join(WORKLOADS))
    add("--batch", list_of(whole(1, 256)), "1,16", "images a step, on each rank")
    add("--precision", list_of(one_of(*PRECISIONS)), None, "fp32, tf32, bf16, fp16 (default: tf32 if there, else fp32)")
    add("--world", list_of(whole(1, 64)), "1", "ranks on this machine; above 1 trains with DistributedDataParallel")
    add("--image-size", whole(32, 8192), str(FULL_IMAGE_SIZE), "pixels a side")
    add("--cases", str, None, "only the cases whose names match, such as '*/b16'")
    add("--steps", whole(1, 10**6), None, "timed steps (default: 50 on a GPU, 5 on the CPU)")
    add("--warmup", whole(0, 10**6), None, "steps before those (default: 10 on a GPU, 1 on the CPU)")
    add("--device", one_of("auto", "cuda", "cpu"), "auto", "auto, cuda or cpu")
    add("--seed", whole(0, 2**63 - 1), "0", "of the weights and data")
    add(
        "--mode",
        list_of(one_of(*MODES)),
        None,
        f"{', '.join(MODES)}; graph needs a GPU. Of several, joined by commas, each case reports its fastest "
        "(default: compiled on a GPU, else eager)",
    )
    add("--jobs", whole(1, 1024), None, "cases that compile and tune side by side (default: by cores and memory)")
    add("--cache", str, os.environ.get("TORCHINDUCTOR_CACHE_DIR", str(cache)), "where compiled code is kept")
    add("--timeout", whole(1, 10**6), "1800", "seconds that a case may take to prepare, and again to be timed")
    add("--format", one_of("table", "json"), "json", "what is printed: json or table")
    add("--output", str, None, "also save the result in this file")
    parser.add_argument("--share-gpu", action="store_true", help="let ranks share a GPU; marked in the result")
    parser.add_argument("--fill-cache", action="store_true", help="compile the cases and time nothing")
    return parser


def config_flags(path: str) -> list[str]:
    """A suite's keys, as the flags that they stand for."""
    file = Path(path)
    shipped = Path(__file__).resolve().parents[2] / path
    if path.startswith("configs/") and not file.exists() and shipped.exists():
        file = shipped
    try:
        config = json.loads(file.read_text())
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the suite {path}: {error}") from error
    if not isinstance(config, dict):
        raise UsageError(f"{path}: a suite is a JSON object whose keys are flags")
    flags = []
    for key, value in config.items():
        flag = "--" + key.replace("_", "-")
        if value is True:
            flags.append(flag)
        elif key != "description" and value is not False:
            flags.append(f"{flag}={','.join(map(str, value)) if isinstance(value, list) else value}")
    return flags


def parse_options(arguments: Sequence[str], description: str | None = None) -> argparse.Namespace:
    parser = make_parser(description)
    path = parser.parse_args(arguments).config
    if not path:
        return parser.parse_args(arguments)
    flags = config_flags(path)
    try:
        options, foreign = parser.parse_known_args([*flags, *arguments])
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    if foreign:
        print(f"{path}: PyTorch runs without {' '.join(foreign)}", file=sys.stderr)
    return options


def expand(options: argparse.Namespace, default_precision: str) -> list[Case]:
    """Every combination but inference on several ranks, in the order that rn50 has them."""
    axes = options.world, options.model, options.workload, options.precision or [default_precision], options.batch
    cases = [
        Case(workload, precision, batch, world, options.image_size, model)
        for world, model, workload, precision, batch in itertools.product(*axes)
        if workload == "train" or world == 1
    ]
    if not cases:
        raise UsageError("inference runs on one rank; use --world 1 or --workload train")
    matching = [case for case in cases if fnmatch.fnmatchcase(case.name, options.cases or "*")]
    if not matching:
        raise UsageError(f"--cases {options.cases!r} matches no case; they have names like {cases[0].name}")
    return matching
