import re

from polyrec.core.report.page import render_report

MARKUP = '<script>alert("x")</script>'


def metrics(recall, diversity=0.5):
    values = {
        "recall@50": recall,
        "hit_rate@10": 0.2,
        "ndcg@10": recall / 2,
        "coverage@50": 0.7,
        "diversity@50": diversity,
    }
    return {name: {"value": value, "error": value / 20} for name, value in values.items()}


def report(**changes):
    rows = [{"name": "polyrec", "metrics": metrics(0.4)}, {"name": "popular", "metrics": metrics(0.1)}]
    return {
        "version": "v1",
        "created_at": "2027-01-01T00:00:00Z",
        "encoder": "causal",
        "split": "users",
        "data": {"users": 1500, "items": 600, "events": 40_000},
        "repeats": {"view": False, "purchase": True},
        "test_users": 150,
        "rows": rows,
        "by_history": [{"name": "1-4", "users": 20, "rows": rows}],
        "cold": {"users": 30, "rows": rows},
        "curve": [{"lambda": step / 10, "metrics": metrics(0.4 - step**2 / 200, 0.5 + step / 10)} for step in range(5)],
        "suggested_lambda": 0.1,
        "interests": {"count": 2, "mean_cosine": 0.3, "win_shares": [0.6, 0.4]},
        "index": {"kind": "exact", "recall": 1.0, "shards": 1},
        "gate": {"passed": True, "reason": "It is the first model."},
        "notes": [],
        "seconds": {"fit": 12.5},
    } | changes


def test_shows_the_figures_and_loads_nothing():
    page = render_report(report())
    assert "0.400 <small>± 0.020</small>" in page
    assert "the suggested one, 0.1." in page
    assert "Gate passed." in page
    assert page.count("<svg") == 5
    assert not re.search(r"<script|src=|href=|url\(|@import", page)


def test_bars_are_as_long_as_their_values():
    ours, popular = map(float, re.findall(r'<rect [^>]*width="([\d.]+)%"', render_report(report()))[:2])
    assert round(ours / popular, 1) == 4


def test_markup_stays_text():
    rows = [{"name": MARKUP, "metrics": metrics(0.4)}]
    page = render_report(
        report(
            version=MARKUP,
            rows=rows,
            by_history=[{"name": MARKUP, "users": 1, "rows": rows}],
            repeats={MARKUP: True},
            gate={"passed": False, "reason": MARKUP},
            by_age=[{"name": MARKUP, "users": 1, "rows": rows}],
            sources=[{"name": MARKUP, "share_of_candidates": 1, "share_of_hits": 1}],
            topics=[MARKUP],
            notes=[MARKUP],
            seconds={MARKUP: 1},
        )
    )
    assert "<script" not in page
    assert "&lt;script&gt;" in page


def test_a_shop_too_small_to_measure_still_gets_a_page():
    flat = [{"lambda": 0.0, "metrics": metrics(0, 0)}]
    zeros = [{"name": "polyrec", "metrics": metrics(0, 0)}]
    assert "Accuracy against diversity" in render_report(report(rows=zeros, curve=flat, cold=None))
    assert "Not measured" in render_report(report(rows=[], curve=[], by_history=[], cold=None, interests=None))


def test_any_part_may_be_absent():
    for absent in report():
        assert "<article>" in render_report({name: part for name, part in report().items() if name != absent})
    assert "Not measured" in render_report({})


def test_names_come_from_the_data_and_age_gets_a_line_for_each_row():
    def rows(ours):
        return [{"name": name, "metrics": {"mrr@5": {"value": value}}} for name, value in (("us", ours), ("them", 0.1))]

    ages = [{"name": name, "users": 9, "rows": rows(ours)} for name, ours in (("0-1 h", 0.4), ("1-6 h", 0.2))]
    page = render_report({"rows": rows(0.3), "by_age": ages})
    assert "The bars show mrr@5." in page
    assert re.findall(r"<title>(\w+: [\d.]+)", page) == ["us: 0.400", "us: 0.200", "them: 0.100", "them: 0.100"]
