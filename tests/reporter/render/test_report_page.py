"""The HTML report, in a real browser."""

import browser
from comparisons import HOSTILE, case, comparison, hostile_comparison, result


def test_names_full_of_markup_stay_text_and_fit_a_phone(report, tmp_path):
    pages = [report.text("html", hostile_comparison(text)) for text in HOSTILE]
    seen = browser.evaluate(
        tmp_path,
        pages,
        """{title: document.title,
            foreign: document.querySelectorAll("script, img, link, [src], [onerror], a:not([href^='#'])").length,
            names: [...document.querySelectorAll("summary b")].map(name => name.textContent),
            overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth}""",
        width=390,
    )
    for text, page in zip(HOSTILE, seen, strict=True):
        assert (page["title"], page["foreign"], page["overflow"]) == ("relspeed: invalid", 0, 0)
        assert text in page["names"] or not text.isprintable()


def test_the_page_draws_intervals_against_thresholds_runs_and_layers(report, tmp_path):
    def side(ms):
        return result(
            case("same", 10), case("slow", ms, parts=[{"name": "bn", "ms": 2}, {"name": "conv", "ms": ms - 2}])
        )

    [page] = browser.evaluate(
        tmp_path,
        [report.text("html", comparison(12, base=side(10), head=side(12)))],
        """{rows: [...document.querySelectorAll(".cases td.plot")].map(plot => {
                const span = plot.querySelector(".span").getBoundingClientRect();
                const limit = plot.querySelector(".limit").getBoundingClientRect().x;
                return [plot.parentNode.cells[0].textContent, span.right < limit, span.left > limit];
            }),
            runs: document.querySelectorAll("details[open] .runs circle").length,
            layers: [...document.querySelectorAll(".parts td:first-child")].map(cell => cell.textContent)}""",
    )
    assert page == {"rows": [["slow", True, False], ["same", False, True]], "runs": 24, "layers": ["conv", "bn"]}
