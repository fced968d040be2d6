"""Small pictures and image tensors for rn50's tests."""

import random
import struct
import zlib
from array import array

from peer.tensor_file import Tensor

SIZE = 32


def floats(shape, values):
    return Tensor(shape, array("f", values))


def integers(values):
    return Tensor((len(values),), array("q", values))


def draw_images(count, seed=0):
    draw = random.Random(seed)
    return floats((count, 3, SIZE, SIZE), [draw.gauss(0, 1) for _ in range(count * 3 * SIZE * SIZE)])


def png(width, height, colour_at):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    rows = (b"\0" + b"".join(bytes(colour_at(x, y)) for x in range(width)) for y in range(height))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(b"".join(rows))) + chunk(b"IEND")


def grey_png(shade):
    return png(50, 40, lambda x, y: [shade] * 3)
