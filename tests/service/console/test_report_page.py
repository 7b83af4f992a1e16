import re

from polyrec.training.evaluation.report_page import render_report

MARKUP = '<script>alert("x")</script>'


def metrics(recall, diversity=0.5):
    values = {"recall@50": recall, "hit_rate@10": 0.2, "ndcg@10": 0.1, "coverage@50": 0.7, "diversity@50": diversity}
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
    assert "The suggested lambda is 0.1:" in page
    assert "Gate passed." in page
    assert page.count("<svg") == 4
    assert not re.search(r"<script|src=|href=|url\(|@import", page)


def test_bars_are_as_long_as_their_values():
    ours, popular = map(float, re.findall(r'<rect [^>]*width="([\d.]+)"', render_report(report()))[:2])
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
            notes=[MARKUP],
            seconds={MARKUP: 1},
        )
    )
    assert "<script" not in page
    assert "&lt;script&gt;" in page


def test_a_shop_too_small_to_measure_still_gets_a_page():
    flat = [{"lambda": 0.0, "metrics": metrics(0, 0)}]
    zeros = [{"name": "polyrec", "metrics": metrics(0, 0)}]
    assert "Not measured" in render_report(report(rows=zeros, curve=flat, cold=None))
    assert "Gate passed" in render_report(report(rows=[], curve=[], by_history=[], cold=None, interests=None))
