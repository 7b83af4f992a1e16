"""A model's report as one HTML page that loads nothing and runs no script."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from polyrec.training.evaluation.report_plots import Point, bar_plot, curve_plot

Json = dict[str, Any]

RECALL = "recall@50"
DIVERSITY = "diversity@50"
SPLITS = {"users": "users that the model never saw", "time": "the latest events, which the model never saw"}

STYLE = """
:root { color-scheme: light dark; --text: #1b2030; --muted: #5b6478; --line: #dfe3ec; --page: #fff;
  --accent: #4650dd; --other: #a4abbf; --good: #14753f; --bad: #b92b2b; }
@media (prefers-color-scheme: dark) { :root { --text: #e8ebf4; --muted: #9ba4ba; --line: #2c3345; --page: #12151e;
  --accent: #98a0ff; --other: #5d6680; --good: #5fd394; --bad: #ff8f8f; } }
body { max-width: 52rem; margin: 0 auto; padding: 2rem 1rem; font: 15px/1.55 system-ui, sans-serif;
  color: var(--text); background: var(--page); overflow-wrap: anywhere; }
h2 { margin: 2.5rem 0 .25rem; font-size: 1.2rem; }
h3 { margin: 1.25rem 0 0; font-size: 1rem; }
p, small { color: var(--muted); }
.passed, .failed { padding: .6rem 1rem; border-left: 4px solid; color: var(--good); }
.failed { color: var(--bad); }
.table { overflow-x: auto; }
table { width: 100%; margin: .5rem 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .35rem .6rem; border-bottom: 1px solid var(--line); text-align: right; white-space: nowrap; }
th:first-child { text-align: left; }
tbody th { font-weight: 400; }
svg { display: block; width: 100%; max-width: 44rem; margin: 1rem 0; font-size: 12px; fill: var(--text); }
.chosen { fill: var(--accent); } .other { fill: var(--other); }
.noise { stroke: var(--muted); } .grid { stroke: var(--line); }
.curve { fill: none; stroke: var(--accent); stroke-width: 2; }
"""


def render_report(report: Json) -> str:
    title = escape(f"polyrec model {report['version']}")
    sections = (_summary, _accuracy, _diversity, _by_history, _cold_users, _interests, _training)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{STYLE}</style></head>\n<body><h1>{title}</h1>\n"
        + "\n".join(section(report) for section in sections)
        + "\n</body></html>\n"
    )


def _summary(report: Json) -> str:
    data, gate = report["data"], report["gate"]
    verdict = "passed" if gate["passed"] else "failed"
    notes = "".join(f"<li>{escape(note)}</li>" for note in report["notes"])
    return (
        _paragraph(
            f"Encoder {report['encoder']}, trained {report['created_at']} on {data['events']:,} events "
            f"of {data['users']:,} users and {data['items']:,} items."
        )
        + f'<p class="{verdict}"><strong>Gate {verdict}.</strong> {escape(gate["reason"])}</p>'
        + (f"<ul>{notes}</ul>" if notes else "")
    )


def _accuracy(report: Json) -> str:
    if not report["rows"]:
        return ""
    return _heading(
        "Accuracy beside the baselines",
        f"Measured at lambda 0 on {SPLITS[report['split']]} ({report['test_users']:,} users). ± is one standard "
        "error. The step from retrieval only to polyrec is what the ranker adds. The bars show recall@50.",
    ) + _comparison(report["rows"])


def _diversity(report: Json) -> str:
    if not report["curve"]:
        return ""
    suggested = report["suggested_lambda"]
    rows = [{"name": f"lambda {step['lambda']:g}", **step} for step in report["curve"]]
    points = [_recall_point(row, chosen=row["lambda"] == suggested) for row in rows]
    return (
        _heading(
            "Accuracy against diversity",
            f"The suggested lambda is {suggested:g}: the largest that costs under 2% of recall. "
            "Requests that give no lambda use it.",
        )
        + curve_plot(DIVERSITY, RECALL, points)
        + _metrics_table(rows)
    )


def _by_history(report: Json) -> str:
    groups = "".join(
        f"<h3>{escape(group['name'])} events <small>({group['users']:,} users)</small></h3>"
        + _metrics_table(group["rows"])
        for group in report["by_history"]
        if group["rows"]
    )
    if not groups:
        return ""
    return _heading("By history length", "The same users, by how many events the model was given.") + groups


def _cold_users(report: Json) -> str:
    cold = report["cold"]
    if not cold:
        return _heading("Cold users", "Not measured: no newcomer in the test chose an item that is listed now.")
    lead = f"{cold['users']:,} users, given their attributes, if any, and no history. The bars show recall@50."
    return _heading("Cold users", lead) + _comparison(cold["rows"])


def _interests(report: Json) -> str:
    if not (interests := report["interests"]):
        return ""
    bars = [Point(f"interest {number}", share, chosen=True) for number, share in enumerate(interests["win_shares"])]
    return _heading(
        "Interests",
        f"{interests['count']} per user, with a mean cosine of {_number(interests['mean_cosine'])} between them "
        "(1 means identical). The bars show the share of the listed items that each one is nearest to.",
    ) + bar_plot("Each interest's share of the wins", bars)


def _training(report: Json) -> str:
    index = report["index"]
    repeated = ", ".join(kind for kind, repeats in report["repeats"].items() if repeats) or "none"
    return _heading(
        "Training",
        f"Index: {index['kind']}, shards {index['shards']}, measured recall {_number(index['recall'])}. "
        f"Event types whose items may be recommended again: {repeated}.",
    ) + _table(["seconds"], ((stage, [f"{seconds:,.1f}"]) for stage, seconds in report["seconds"].items()))


def _comparison(rows: Sequence[Json]) -> str:
    bars = [_recall_point(row, chosen=row["name"] == "polyrec") for row in rows]
    return bar_plot(RECALL, bars) + _metrics_table(rows)


def _recall_point(row: Json, *, chosen: bool) -> Point:
    recall, diversity = row["metrics"][RECALL], row["metrics"][DIVERSITY]
    return Point(row["name"], recall["value"], diversity["value"], recall["error"] or 0, chosen)


def _metrics_table(rows: Sequence[Json]) -> str:
    names = list(rows[0]["metrics"])
    return _table(names, ((row["name"], [_with_noise(row["metrics"][name]) for name in names]) for row in rows))


def _with_noise(metric: Json) -> str:
    noise = f" <small>± {_number(metric['error'])}</small>" if metric["error"] else ""
    return _number(metric["value"]) + noise


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def _table(columns: Sequence[str], rows: Iterable[tuple[str, Sequence[str]]]) -> str:
    """Each row is a name, as text, and its cells, as HTML."""
    head = "".join(f'<th scope="col">{escape(column)}</th>' for column in columns)
    body = "".join(
        f'<tr><th scope="row">{escape(name)}</th>{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'
        for name, cells in rows
    )
    return f'<div class="table"><table><thead><tr><td></td>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _heading(title: str, lead: str) -> str:
    return f"<h2>{escape(title)}</h2>{_paragraph(lead)}"


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"
