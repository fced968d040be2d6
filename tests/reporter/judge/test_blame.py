"""Where the time went."""

import pytest
from comparisons import case, comparison, result


def step(extra=lambda part: 0, outside=0.0, engine="engine 47"):
    """A step of 8.5 ms in 81 parts, each slowed by `extra`, and by `outside` ms that lie in no part."""
    parts = [
        {"name": f"layer{i}.{name}", "phase": phase, "kind": kind, "ms": 0.1, "kernel": "engine 47"}
        for i in range(20)
        for name, kind in (("conv", "convolution"), ("bn", "batch norm"))
        for phase in ("forward", "wgrad")
    ] + [{"name": "sgd", "kind": "optimiser", "ms": 0.5}]
    parts[13]["kernel"] = engine
    for part in parts:
        part["ms"] += extra(part)
    return result(case("train", sum(part["ms"] for part in parts) + outside, parts=parts))


def one_convolution(part):
    return 0.62 * (part["name"] == "layer3.conv" and part["phase"] == "wgrad")


def batch_norms(part):
    return 0.0095 * (part["kind"] == "batch norm")


@pytest.mark.parametrize(
    "extra, name, count",
    [
        (one_convolution, "layer3.conv", 1),
        (batch_norms, "batch norm", 40),
        (lambda part: 0.5 * (part["name"] == "sgd"), "sgd", 1),
    ],
)
def test_a_planted_loss_is_named_first(report, extra, name, count):
    [culprit] = report.json(comparison(noise=0, base=step(), head=step(extra)))["cases"][0]["blame"]["culprits"]
    assert (culprit["name"], culprit["parts"], culprit["share"]) == (name, count, pytest.approx(1))


def test_terminal_and_comment_name_the_layer_its_share_and_its_kernel(report):
    saved = comparison(
        noise=0, base=step(), head=step(lambda p: one_convolution(p) + batch_norms(p), engine="engine 12")
    )
    for form in ("table", "markdown"):
        text = report.text(form, saved).replace("`", "")
        first = text.index("layer3.conv wgrad +620 us, 62% of the loss, engine 47 became engine 12")
        assert text.index("batch norm (40 parts) +380 us, 38% of the loss") > first


def test_a_loss_outside_the_parts_is_called_that(report):
    table = report.text("table", comparison(noise=0, base=step(), head=step(outside=0.9)))
    assert "900 us, 100% of the loss, is not explained by the parts" in table


def test_profiles_come_before_timed_runs_and_one_wild_profile_is_outvoted(report):
    saved = comparison(noise=0, base=step(), head=step(outside=0.62))
    saved["sides"]["base"]["profiles"] = [step()]
    saved["sides"]["head"]["profiles"] = [step(lambda part: 5), step(one_convolution), step(one_convolution)]
    assert [c["name"] for c in report.json(saved)["cases"][0]["blame"]["culprits"]] == ["layer3.conv"]


def test_a_part_that_only_the_head_has_is_blamed(report):
    head = step(outside=1)
    head["cases"][0]["parts"].append({"name": "transpose", "ms": 1})
    assert report.json(step(), head)["cases"][0]["blame"]["culprits"][0]["name"] == "transpose"


def test_nothing_is_blamed_without_a_loss_or_without_parts(report):
    assert report.json(comparison(base=step(), head=step(outside=0.1)))["cases"][0]["blame"] is None
    assert report.json(comparison(base=result(case("train", 5)), head=step()))["cases"][0]["blame"] is None


def test_a_profile_that_dwarfs_the_loss_is_doubted(report):
    saved = comparison(noise=0, base=step(), head=step(one_convolution))
    assert "too noisy" not in report.text("table", saved)
    saved["sides"]["head"]["profiles"] = [step(lambda part: 0.05)]
    assert "too noisy" in report.text("table", saved)
