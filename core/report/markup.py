"""The pieces of HTML that the report is made of. Arguments are text, and are escaped, unless they are called `html`."""

from collections.abc import Iterable, Sequence
from html import escape

# The console shows the `article` in a shadow tree (:host), where it inherits the choice of light or dark.
STYLE = """
:root { color-scheme: light dark; background: light-dark(#f5f6fa, #0f121a); font: 14px/1.5 system-ui, sans-serif; }
body { max-width: 76rem; margin: 0 auto; padding: 1.5rem 1rem; }
:root, :host { --text: light-dark(#1b2030, #e8ebf4); --muted: light-dark(#5b6478, #9ba4ba);
  --line: light-dark(#e0e3ed, #2c3345); --surface: light-dark(#fff, #181c27);
  color: var(--text); overflow-wrap: anywhere; }
article { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 520px), 1fr)); gap: 16px; }
article > header, article > .wide { grid-column: 1 / -1; }
section { padding: 16px; background: var(--surface); border: 1px solid var(--line); border-radius: 12px; }
h2 { margin: 0; font-size: 15px; }
h3 { margin: 12px 0 0; font-size: 14px; }
p { margin: 0 0 8px; }
p, small, thead { color: var(--muted); }
summary { width: fit-content; font-weight: 550; cursor: pointer; }
.notice { margin: 8px 0 0; padding: 10px 14px; color: var(--text); border-left: 3px solid var(--tone);
  border-radius: 6px; background: color-mix(in srgb, var(--tone) 11%, var(--surface)); }
.notice strong { color: var(--tone); }
.good { --tone: light-dark(#14753f, #5fd394); } .bad { --tone: light-dark(#b92b2b, #ff8f8f); }
.warn { --tone: light-dark(#8f5600, #f2be63); } .other { --tone: light-dark(#a4abbf, #5d6680); }
.series-0 { --tone: light-dark(#4650dd, #98a0ff); } .series-1 { --tone: light-dark(#0a7d72, #4fd1c1); }
.series-2 { --tone: light-dark(#b85a08, #f9ab5c); } .series-3 { --tone: light-dark(#bb2f77, #f58fc2); }
.series-4 { --tone: light-dark(#5a7a0c, #b2d65c); } .series-5 { --tone: light-dark(#8540c4, #c9a0f5); }
.table { overflow-x: auto; }
table { width: 100%; margin: 8px 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 6px 0 6px 14px; text-align: right; overflow-wrap: normal; }
td small { white-space: nowrap; }
tbody > tr { border-top: 1px solid var(--line); }
th { font-weight: 500; }
tr > :first-child { padding-left: 0; text-align: left; }
svg { display: block; width: 100%; margin: 12px 0; overflow: visible; font-size: 12px; }
svg.lines { width: calc(100% - 52px); margin-left: 40px; }
text { fill: var(--text); } rect, circle { fill: var(--tone); } line { stroke: var(--tone); stroke-width: 2; }
.noise { stroke: var(--muted); stroke-width: 1; } .grid { stroke: var(--line); stroke-width: 1; }
.faint { opacity: .4; }
.legend { display: flex; flex-wrap: wrap; justify-content: center; gap: 0 16px; }
.legend span::before { content: "● "; color: var(--tone); }
"""


def document(title: str, html: Iterable[str]) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{STYLE}</style></head>\n<body><h1>{escape(title)}</h1>\n"
        f"<article>{''.join(html)}</article>\n</body></html>\n"
    )


def section(title: str, lead: str, html: str = "", wide: bool = False) -> str:
    kind = ' class="wide"' if wide else ""
    return f'<section aria-label="{escape(title)}"{kind}><h2>{escape(title)}</h2>{paragraph(lead)}{html}</section>\n'


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def notice(tone: str, title: str, text: str) -> str:
    return f'<p class="notice {tone}"><strong>{escape(title)}</strong> {escape(text)}</p>'


def folded(summary: str, html: str) -> str:
    return f"<details><summary>{escape(summary)}</summary>{html}</details>"


def table(columns: Sequence[str], rows: Iterable[tuple[str, Sequence[str]]]) -> str:
    """Each row is a name, as text, and its cells, as HTML."""
    head = "".join(f'<th scope="col">{escape(column)}</th>' for column in columns)
    body = "".join(
        f'<tr><th scope="row">{escape(name)}</th>{"".join(f"<td>{html}</td>" for html in cells)}</tr>'
        for name, cells in rows
    )
    return f'<div class="table"><table><thead><tr><td></td>{head}</tr></thead><tbody>{body}</tbody></table></div>'
