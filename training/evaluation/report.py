"""A model's report, as files in its bundle and as text."""

import json
from pathlib import Path
from typing import Any

from polyrec.core.bundle import REPORT
from polyrec.core.report.page import render_report

PAGE = "report.html"


def save_report(folder: Path, report: dict[str, Any]) -> None:
    (folder / REPORT).write_text(json.dumps(report, indent=1), encoding="utf-8")
    (folder / PAGE).write_text(render_report(report), encoding="utf-8")


def read_report(folder: Path) -> dict[str, Any]:
    return json.loads((folder / REPORT).read_bytes())


def table(title: str, rows: list[dict[str, Any]]) -> str:
    if not rows:
        return f"{title}: nothing to score."
    lines = [f"{title:<34}" + "".join(f"{name:>16}" for name in rows[0]["metrics"])]
    for row in rows:
        cells = (f"{figure['value']:.3f} ±{figure['error']:.3f}" for figure in row["metrics"].values())
        lines.append(f"  {row['name']:<32}" + "".join(f"{cell:>16}" for cell in cells))
    return "\n".join(lines)


def accuracy_text(report: dict[str, Any]) -> list[str]:
    bands = [(f"History of {band['name']}", band) for band in report["by_history"]]
    groups = [*bands, ("No history", report["cold"])] if report["cold"] else bands
    groups += [(group["name"].capitalize(), group) for group in report.get("by_moment", ())]
    groups += [(f"Age {group['name']}", group) for group in report.get("by_age", ())]
    return [
        table(f"With history ({report['test_users']} cases)", report["rows"]),
        *(table(f"{name} ({group['users']} cases)", group["rows"]) for name, group in groups),
    ]


def report_text(report: dict[str, Any]) -> str:
    data, index, interests = report["data"], report["index"], report["interests"]
    facts = [
        f"Suggested lambda: {report['suggested_lambda']:g}",
        *(f"Source {each['name']}: {each['share_of_hits']:.0%} of the hits" for each in report.get("sources", ())),
        f"Seen items return after: {', '.join(name for name, back in report['repeats'].items() if back) or 'no event'}",
        f"Index: {index['kind']}, recall {index['recall']:.3f}",
        *(
            [f"Interests: mean cosine {interests['mean_cosine']}, shares {interests['win_shares']}"]
            if interests
            else []
        ),
        *report["notes"],
        f"Gate {'passed' if report['gate']['passed'] else 'failed'}: {report['gate']['reason']}",
    ]
    parts = [
        f"Model {report['version']} ({report['encoder']}): {data['events']:,} events, {data['users']:,} users, "
        f"{data['items']:,} items; held out by {report['split']}",
        *accuracy_text(report),
        table("Lambda", [{"name": f"{point['lambda']:g}", "metrics": point["metrics"]} for point in report["curve"]]),
        "\n".join(facts),
    ]
    return "\n\n".join(parts)
