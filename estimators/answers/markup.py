"""One grid of text in four markups. Whatever a name holds, it stays text."""

import html
import re
from typing import Literal, NamedTuple

_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "×": r"$\times$"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"},
}


class Line(NamedTuple):
    kind: Literal["heading", "term", "fact"]
    label: str
    cells: list[tuple[str, str]]
    """Each one's text and stars."""


class Grid(NamedTuple):
    titles: list[str]
    lines: list[Line]
    note: str


def render(grid: Grid, markup: str) -> str:
    titles, lines = (
        list(map(_one_line, grid.titles)),
        [line._replace(label=_one_line(line.label)) for line in grid.lines],
    )
    writer = {"text": _text, "markdown": _markdown, "latex": _latex, "html": _html}[markup]
    return "\n".join(writer(Grid(titles, lines, grid.note))).rstrip() + "\n"


def _one_line(text: str) -> str:
    """Without line breaks, or the control codes that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def _starts_part(lines: list[Line], k: int) -> bool:
    return lines[k].kind == "heading" or (lines[k].kind == "fact" and lines[k - 1].kind != "fact")


def _text(grid: Grid) -> list[str]:
    rows = [["", *(f"{title}   " for title in grid.titles)]]
    for kind, label, cells in grid.lines:
        rows.append([f"  {label}" if kind == "term" else label, *(text + stars.ljust(3) for text, stars in cells)])
    widths = [max(len(row[k]) for row in rows if k < len(row)) for k in range(len(rows[0]))]
    texts = [
        row[0].ljust(widths[0]) + "".join(c.rjust(w + 2) for c, w in zip(row[1:], widths[1:], strict=False))
        for row in rows
    ]
    rule = "-" * len(texts[0])
    body = [each for k, text in enumerate(texts[1:]) for each in [rule] * _starts_part(grid.lines, k) + [text.rstrip()]]
    return [texts[0].rstrip(), *body, rule, grid.note]


def _markdown(grid: Grid) -> list[str]:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_{}\[\]<>|~#!&$^@:]|(?<=www)\.)", r"\\\1", text)

    rows = [["", *map(escape, grid.titles)], [":--", *["--:"] * len(grid.titles)]]
    for kind, label, cells in grid.lines:
        name = f"**{escape(label)}**" if kind == "heading" else escape(label)
        rows.append([name, *([escape(text + stars) for text, stars in cells] or [""] * len(grid.titles))])
    return [*(f"| {' | '.join(row)} |" for row in rows), "", escape(grid.note)]


def _latex(grid: Grid) -> list[str]:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(mark, mark) for mark in text)

    def cell(text: str, stars: str) -> str:
        return re.sub(r"(?<!e)-", "$-$", escape(text)) + (f"$^{{{stars}}}$" if stars else "")

    width = 1 + len(grid.titles)
    out = [
        f"\\begin{{tabular}}{{l{'c' * len(grid.titles)}}}",
        r"\hline",
        " & ".join(["", *map(escape, grid.titles)]) + r" \\",
    ]
    for k, (kind, label, cells) in enumerate(grid.lines):
        out += [r"\hline"] * _starts_part(grid.lines, k)
        heading = f"\\multicolumn{{{width}}}{{l}}{{\\textit{{{escape(label)}}}}}"
        out.append((heading if kind == "heading" else " & ".join([escape(label), *(cell(*c) for c in cells)])) + r" \\")
    note = [f"\\multicolumn{{{width}}}{{l}}{{\\footnotesize {escape(grid.note)}}}"] if grid.note else []
    return [*out, r"\hline", *note, r"\end{tabular}"]


def _html(grid: Grid) -> list[str]:
    width = 1 + len(grid.titles)
    titles = "".join(f'<th scope="col">{html.escape(title)}</th>' for title in grid.titles)
    out = ["<table>", f"<thead><tr><td></td>{titles}</tr></thead>", "<tbody>"]
    for k, (kind, label, cells) in enumerate(grid.lines):
        out += ["</tbody>", "<tbody>"] * (k > 0 and _starts_part(grid.lines, k))
        scope = f'scope="rowgroup" colspan="{width}"' if kind == "heading" else 'scope="row"'
        data = "".join(f"<td>{html.escape(text)}{f'<sup>{stars}</sup>' if stars else ''}</td>" for text, stars in cells)
        out.append(f"<tr><th {scope}>{html.escape(label)}</th>{data}</tr>")
    return [
        *out,
        "</tbody>",
        f'<tfoot><tr><td colspan="{width}">{html.escape(grid.note)}</td></tr></tfoot>',
        "</table>",
    ]
