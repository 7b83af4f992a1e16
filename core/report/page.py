"""report.json as one HTML page that loads nothing and runs no script.

Any part may be absent. Names of rows and metrics come from the data, and the first row is the model's own.
"""

from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from polyrec.core.report.markup import document, folded, notice, paragraph, section, table
from polyrec.core.report.plots import Point, bar_plot, curve_plot, group_plot

Json = dict[str, Any]

HEADLINE = "ndcg@10"
SPLITS = {"users": "users that the model never saw", "time": "the latest events, which the model never saw"}
# The key in the report, then the title, what the groups are, the lead, and whether the groups have an order.
GROUPINGS = {
    "by_age": ("By the model's age", "time since training", "How accuracy holds up between trainings.", True),
    "by_moment": ("By moment", "moment", "Accuracy at different points of a user's visits.", False),
    "by_history": ("By history length", "events", "Users by how many events the model was given.", True),
}


def render_report(report: Json) -> str:
    parts = (_summary, _accuracy, _cold_users, _diversity, _groupings, _sources, _interests, _topics, _training)
    return document(f"polyrec model {report.get('version', '')}", (html for part in parts for html in part(report)))


def headline_metric(rows: Sequence[Json]) -> str:
    names = list(rows[0]["metrics"])
    return HEADLINE if HEADLINE in names else names[0]


def _summary(report: Json) -> Iterator[str]:
    sizes = ", ".join(f"{size:,} {name}" for name, size in (report.get("data") or {}).items() if isinstance(size, int))
    facts = {"Encoder": report.get("encoder"), "Trained": report.get("created_at"), "Data": sizes}
    yield "<header>" + paragraph(" · ".join(f"{name}: {fact}" for name, fact in facts.items() if fact))
    if gate := report.get("gate"):
        yield notice(*(("good", "Gate passed.") if gate["passed"] else ("bad", "Gate failed.")), gate["reason"])
    yield from (notice("warn", "Note.", note) for note in report.get("notes") or ())
    yield "</header>\n"


def _accuracy(report: Json) -> Iterator[str]:
    title = "Accuracy beside the baselines"
    if not (rows := report.get("rows")):
        yield section(title, "Not measured: there were too few events to hold some out.", wide=True)
        return
    users = f" ({report['test_users']:,} users)" if report.get("test_users") else ""
    lead = f"At lambda 0, on {SPLITS.get(report.get('split', ''), 'held-out events')}{users}. ± is one standard error."
    yield _comparison(title, lead, rows)


def _diversity(report: Json) -> Iterator[str]:
    if not (curve := report.get("curve")):
        return
    suggested, steps = (
        report.get("suggested_lambda"),
        [{**step, "name": f"lambda {step['lambda']:g}"} for step in curve],
    )
    accuracy, diversities = headline_metric(steps), [name for name in steps[0]["metrics"] if "diversity" in name]
    lead, plot = "Each point is one lambda.", ""
    if suggested is not None:
        lead += f" Requests that give none use the suggested one, {suggested:g}."
    if diversities:
        length = accuracy.partition("@")[2]
        diversity = next((name for name in diversities if name.endswith(f"@{length}")), diversities[0])
        points = [
            _point(step, accuracy, step["metrics"][diversity]["value"], step["lambda"] == suggested) for step in steps
        ]
        plot = curve_plot(diversity, accuracy, points)
    yield section("Accuracy against diversity", lead, plot + folded("Figures for each lambda", _metrics_table(steps)))


def _groupings(report: Json) -> Iterator[str]:
    for key, (title, kind, lead, ordered) in GROUPINGS.items():
        if not (groups := [group for group in report.get(key) or () if group["rows"]]):
            continue
        metric = headline_metric(groups[0]["rows"])
        lines: dict[str, list[Point]] = {}
        for number, group in enumerate(groups):
            for row in group["rows"]:
                lines.setdefault(row["name"], []).append(_point(row, metric, number))
        tables = "".join(
            f"<h3>{escape(group['name'])} <small>(n = {group['users']:,})</small></h3>{_metrics_table(group['rows'])}"
            for group in groups
        )
        plot = group_plot(kind, metric, [group["name"] for group in groups], lines, joined=ordered)
        yield section(title, lead, plot + folded("Figures for each group", tables))


def _cold_users(report: Json) -> Iterator[str]:
    if (cold := report.get("cold")) and cold["rows"]:
        lead = f"{cold['users']:,} users, given their attributes, if any, and no history."
        yield _comparison("Cold start", lead, cold["rows"])


def _sources(report: Json) -> Iterator[str]:
    if sources := report.get("sources"):
        rows = ((one["name"], [f"{one[f'share_of_{of}']:.1%}" for of in ("candidates", "hits")]) for one in sources)
        lead = "Each source's share of the candidates, and of the listed items that users then chose."
        yield section("Candidate sources", lead, table(["of candidates", "of hits"], rows))


def _interests(report: Json) -> Iterator[str]:
    if (interests := report.get("interests")) and interests.get("win_shares"):
        bars = [Point(f"interest {at}", share, chosen=True) for at, share in enumerate(interests["win_shares"])]
        lead = (
            f"{len(bars)} per user, with a mean cosine of {_number(interests.get('mean_cosine'))} between them "
            "(1 means identical). The bars show the share of the listed items that each one is nearest to."
        )
        yield section("Interests", lead, bar_plot("Each interest's share of the wins", bars))


def _topics(report: Json) -> Iterator[str]:
    if topics := report.get("topics"):
        yield section(
            "Topics", f"{len(topics):,} found in the items' words and in behaviour.", escape(" · ".join(topics))
        )


def _training(report: Json) -> Iterator[str]:
    facts, seconds = [], report.get("seconds") or {}
    if index := report.get("index"):
        facts.append(f"Index: {index['kind']}, shards {index['shards']}, measured recall {_number(index['recall'])}.")
    if repeats := report.get("repeats"):
        repeated = ", ".join(kind for kind, returns in repeats.items() if returns) or "none"
        facts.append(f"Event types whose items may be recommended again: {repeated}.")
    if facts or seconds:
        stages = table(["seconds"], ((stage, [f"{taken:,.1f}"]) for stage, taken in seconds.items()))
        yield section("Training", " ".join(facts), stages if seconds else "")


def _comparison(title: str, lead: str, rows: Sequence[Json]) -> str:
    metric = headline_metric(rows)
    bars = bar_plot(metric, [_point(row, metric, chosen=row is rows[0]) for row in rows])
    return section(title, f"{lead} The bars show {metric}.", bars + _metrics_table(rows), wide=True)


def _point(row: Json, metric: str, x: float = 0, chosen: bool = False) -> Point:
    figure = row["metrics"].get(metric, {})
    return Point(row["name"], figure.get("value") or 0, x, figure.get("error") or 0, chosen)


def _metrics_table(rows: Sequence[Json]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row["metrics"]))
    return table(names, ((row["name"], [_with_noise(row["metrics"].get(name, {})) for name in names]) for row in rows))


def _with_noise(figure: Json) -> str:
    noise = f" <small>± {_number(figure['error'])}</small>" if figure.get("error") else ""
    return _number(figure.get("value")) + noise


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"
