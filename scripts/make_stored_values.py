#!/usr/bin/env python3
"""Stores what PyTorch computes, in float64, for the small problem that the tests hold rn50 against.

It uses torchvision's model, torch.optim.SGD and DistributedDataParallel just as they come. It also runs the problem in
float32, and prints how far that lies from float64: the tests' tolerances must leave room for as much.

example: scripts/make_stored_values.py --world 1,2,3
"""

import argparse
import itertools
import json
import statistics
import tempfile
from array import array
from collections.abc import Sequence

import torch
import torch.distributed as dist
import torchvision

from peer import stored
from peer.cases import MODELS, Case, Job, list_of, whole
from peer.tensor_file import Tensor
from peer.worker import Rank, join_ranks
from timing import Json


def to_torch(tensor: Tensor) -> torch.Tensor:
    dtype = {"f": torch.float32, "q": torch.int64}[tensor.values.typecode]
    return torch.frombuffer(tensor.values, dtype=dtype).view(tensor.shape)


def from_torch(tensor: torch.Tensor) -> Tensor:
    return Tensor(tuple(tensor.shape), array("d", tensor.double().numpy().tobytes()))


def compute(rank: int, world: int, dtype: torch.dtype) -> Json:
    weights = stored.weights()
    model = torchvision.models.resnet50().to(dtype)
    model.load_state_dict({name: to_torch(tensor) for name, tensor in weights.items()})
    images, labels = (to_torch(stored.inputs(world)[name]).chunk(world)[rank] for name in ("images", "labels"))
    images = images.to(dtype)
    with torch.no_grad():
        logits = model.eval()(images)

    module = torch.nn.parallel.DistributedDataParallel(model.train()) if world > 1 else model.train()
    optimizer = torch.optim.SGD(model.parameters(), lr=stored.LEARNING_RATE, momentum=stored.MOMENTUM)
    losses = []
    for _ in range(stored.STEPS):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(module(images), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    losses_by_rank = [losses] * world
    dist.all_gather_object(losses_by_rank, losses)
    after = {name: from_torch(tensor) for name, tensor in model.state_dict().items()}
    return {
        "logits": {f"image{i}": stored.sketch(row) for i, row in enumerate(logits.tolist())},
        "losses": {f"rank{i}": row for i, row in enumerate(losses_by_rank)},
        "changes": stored.sketch_changes(weights, after),
    }


def to_text(values: Json) -> str:
    """JSON with a line for each row, and no more digits than the tests can use."""

    def row(name: str, numbers: Sequence[float], digits: int) -> str:
        return f'"{name}":[{",".join(f"{number:.{digits}g}" for number in numbers)}]'

    source = f"scripts/make_stored_values.py, PyTorch {torch.__version__}"
    sections = [f'"source":{json.dumps(source)}']
    for key, rows in values.items():
        lines = (row(name, numbers, 4 if key == "changes" else 8) for name, numbers in rows.items())
        sections.append(f'"{key}":{{\n' + ",\n".join(lines) + "}")
    return "{" + ",\n".join(sections) + "}\n"


def run_rank(rank: int, world: int, store: str) -> None:
    torch.set_num_threads(1)
    join_ranks(rank, world, store, torch.device("cpu"))
    exact, rounded = compute(rank, world, torch.float64), compute(rank, world, torch.float32)
    dist.destroy_process_group()
    if rank:
        return
    stored.values_path(world).write_text(to_text(exact))
    print(f"wrote {stored.values_path(world)}; PyTorch's float32 differs by")
    for key, rows in exact.items():
        errors = [stored.relative_error(rounded[key][name], row) for name, row in rows.items()]
        print(f"  {key:<8} median {statistics.median(errors):.1e}, worst {max(errors):.1e}")


def store_checks() -> None:
    """What the PyTorch runner records of each model's first step, in float32."""
    checks = {}
    for workload, model in itertools.product(("train", "infer"), MODELS):  # inference turns autograd off for good
        case = Case(workload, "fp32", stored.BATCH, image_size=stored.CHECKS_SIZE, model=model)
        checks[case.name] = Rank(Job(case, "eager", gpus=0, seed=0, steps=1, warmup=0), 0, "").check["values"]
    stored.CHECKS_PATH.write_text(to_text({"checks": checks}))
    print(f"wrote {stored.CHECKS_PATH}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--world", type=list_of(whole(1, 16)), default="1,2,3", help="numbers of ranks; a file each")
    for world in parser.parse_args().world:
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(run_rank, (world, f"{folder}/store"), nprocs=world)
    store_checks()


if __name__ == "__main__":
    main()
