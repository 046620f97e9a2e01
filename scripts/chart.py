#!/usr/bin/env python3
"""Draws docs/performance.svg from the tables of docs/performance.md that end in a ratio to the best peer."""

import math
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
RATIO = "best peer / fast"
TITLES = ["two cores", "an H200"]
PANEL, LEFT, ROW, TOP = 400, 110, 22, 50
PER_DOUBLING = 130


def tables(text: str) -> list[list[tuple[str, float]]]:
    """The first and the last cell of each row."""
    found = []
    for block in text.split("\n\n"):
        rows = [[cell.strip(" *") for cell in line.strip("|").split("|")] for line in block.splitlines()]
        if rows and rows[0][-1] == RATIO:
            found.append([(row[0], float(row[-1])) for row in rows[2:]])
    return found


def panel(title: str, rows: list[tuple[str, float]]) -> list[str]:
    level = LEFT + 30
    lines = [f'<text x="{level}" y="{TOP - 12}" font-weight="bold">On {title}</text>']
    for nth, (name, ratio) in enumerate(rows):
        y, length = TOP + nth * ROW, round(PER_DOUBLING * math.log2(ratio))
        colour = "#333" if nth == len(rows) - 1 else "#0072b2" if ratio >= 1 else "#d55e00"
        lines += [
            f'<text x="{LEFT}" y="{y + 13}" text-anchor="end">{name}</text>',
            f'<rect x="{level + min(length, 0)}" y="{y}" width="{abs(length)}" height="17" fill="{colour}"/>',
            f'<text x="{level + max(length, 0) + 5}" y="{y + 13}">{ratio:.2f}</text>',
        ]
    return [*lines, f'<path d="M{level} {TOP - 4}v{len(rows) * ROW + 4}" stroke="gray"/>']


def main() -> None:
    all_rows = tables((DOCS / "performance.md").read_text())
    width, height = PANEL * len(TITLES), TOP + ROW * len(all_rows[0]) + 10
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"',
        ' font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="16">The time of the best peer over that of Trefoil, with math=fast</text>',
    ]
    for nth, (title, rows) in enumerate(zip(TITLES, all_rows, strict=True)):
        lines += [f'<g transform="translate({nth * PANEL})">', *panel(title, rows), "</g>"]
    (DOCS / "performance.svg").write_text("\n".join([*lines, "</svg>\n"]))


if __name__ == "__main__":
    main()
