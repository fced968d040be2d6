"""Both programs together: a slowdown that is really in rn50's step fails the gate, and is named first in the blame."""

import json
import shlex

LAYER = "layer3.0.conv2"


def test_a_slowed_convolution_is_named_first(relspeed, bin_dir, tmp_path):
    """The step takes about seven times as long, which is far more than a busy machine can hide or imitate."""
    program = shlex.quote(str(bin_dir.parent / "tests" / "rn50_planted"))
    base = f"{program} bench --device cpu --workload infer --batch 1 --image-size 32 --steps 3 --warmup 0"
    sides = "--base", base, "--head", f"PLANTED_LAYER={LAYER} {base}"
    done = relspeed.run("compare", *sides, "--no-warmup", "--format", "json", cwd=tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    first = json.loads(done.stdout)["cases"][0]["blame"]["culprits"][0]
    assert (first["name"], first["phase"]) == (LAYER, "forward")
    assert first["share"] > 0.5
