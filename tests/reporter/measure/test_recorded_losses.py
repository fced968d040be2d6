"""Planted losses, played back from runs of tests/tracer/programs/ on an H100."""

import json
import tarfile

import pytest
from traces import replay


@pytest.fixture(scope="module")
def recorded(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    with tarfile.open(root / "tests/reporter/trace/recorded.tar.xz") as archive:
        for member in archive:
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture
def compare(lab, recorded):
    def compare(program, *flags):
        base, head = (replay(recorded / program / side) for side in ("base", "head"))
        return lab.judged("--base", base, "--head", head, "--no-warmup", "--max-pairs=3", *flags, code=1)["cases"]

    return compare


@pytest.mark.parametrize(
    ("program", "case", "name", "change"),
    [
        ("copy", "train", "elementwise_kernel<direct_copy_kernel_cuda>", "more launches"),
        ("triton", "softmax", "softmax_rows", "slower"),
        ("spill", "synchronised/real_time", "polynomial<40>", "slower"),
        ("graph", "train", "tensor_kernel_scan_innermost_dim<plus>", "new"),
        ("item", "evaluate", "stream synchronisation", "new"),
        ("jax", "normalise", "fusion_11", "replaced"),
        ("sleep", "train", "the host", "idle"),
        ("pytest", "suite.py::test_softmax", "unrolled_elementwise_kernel<direct_copy_kernel_cuda>", "new"),
    ],
)
def test_each_loss_is_named_first_within_a_fifth_of_its_size(compare, program, case, name, change):
    cases = compare(program)
    assert [failed for failed, judged in cases.items() if judged["verdict"] == "fail"] == [case]
    blame = cases[case]["blame"]
    first = blame["culprits"][0]
    assert (first["name"], first["change"]) == (name, change)
    assert first["head_ms"] - first["base_ms"] == pytest.approx(blame["loss_ms"], rel=0.2)


def test_a_spill_shows_as_the_compiler_reported_it(compare):
    [culprit] = compare("spill")["synchronised/real_time"]["blame"]["culprits"]
    figures = [(culprit[side]["registers"], culprit[side]["local_bytes"]) for side in ("base_metrics", "head_metrics")]
    assert figures == [(48, 0), (32, 120)]


def test_tests_keep_their_gpu_time_whatever_their_rounds(compare, recorded):
    def rounds(side):
        return [
            b["stats"]["rounds"]
            for b in json.loads((recorded / "rounds" / side / "0/result").read_text())["benchmarks"]
        ]

    assert rounds("base") == [7, 5, 5, 11] and rounds("head") == [12, 9, 5, 7]
    speeds = [case["speed"] for case in compare("rounds", "--measure=gpu").values()]
    assert speeds == pytest.approx([1, 1, 0.28, 1], rel=0.01)
