"""Just enough of safetensors for tests, which have no packages to lean on: float32, int64 and the bits of bf16."""

from __future__ import annotations

import json
from array import array
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

DTYPES = {"f": "F32", "q": "I64", "H": "BF16"}


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    values: array[Any]


def save(path: Path, tensors: Mapping[str, Tensor]) -> Path:
    header, start = {}, 0
    for name, (shape, values) in tensors.items():
        end = start + len(values) * values.itemsize
        header[name] = {"dtype": DTYPES[values.typecode], "shape": shape, "data_offsets": [start, end]}
        start = end
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for tensor in tensors.values():
            tensor.values.tofile(file)
    return path


def read_header(file: BinaryIO) -> dict[str, Any]:
    return dict(json.loads(file.read(int.from_bytes(file.read(8), "little"))))


def load(path: Path) -> dict[str, Tensor]:
    typecodes = {dtype: typecode for typecode, dtype in DTYPES.items()}
    with path.open("rb") as file:
        header = read_header(file)
        data = file.read()
    header.pop("__metadata__", None)
    return {
        name: Tensor(tuple(entry["shape"]), array(typecodes[entry["dtype"]], data[slice(*entry["data_offsets"])]))
        for name, entry in header.items()
    }


def metadata(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        return dict(read_header(file).get("__metadata__", {}))
