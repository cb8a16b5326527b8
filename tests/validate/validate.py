#!/usr/bin/python3
"""Sets each profile against its hardware's measurements, and fails if a target is missed."""

import argparse
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from measurements import (MTUS, WORKING_SETS, Comparison, Plateau, compare_all, find_cliffs,
                          find_plateaus, spread)

OUTLIER = 0.15
GENERATED = re.compile(r"(?<=<!-- From ./dev validate -->\n).*(?=<!-- End -->)", re.DOTALL)


def table(heading: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return f"## {heading}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def first_collapse(rates: Sequence[float]) -> int:
    """The place of the first rate below two thirds of the first of all; past the end if none is."""
    return next((i for i, rate in enumerate(rates) if rate < rates[0] * 2 / 3), len(rates))


def judge(comparisons: Sequence[Comparison], plateaus: Sequence[Plateau],
          cliffs: Mapping[str, Sequence[float]]) -> list[tuple[str, str, str, bool]]:
    points = [point for one in comparisons if one.fitted for point in one.points]
    median, tail = spread(points)
    worst = max(abs(plateau.error) for plateau in plateaus)
    reads = next(one.points for one in comparisons if one.table["op"] == "read")
    read_share = reads[-1].model / reads[0].model
    falls_at = [first_collapse(rates) for rates in cliffs.values()]
    places = ", ".join(f"{page} pages: {(*WORKING_SETS, 'none')[place]}"
                       for page, place in zip(cliffs, falls_at))
    return [
        (f"Median error of the {len(points)} fitted points", f"{median:.1%}", "At most 5%",
         median <= 0.05),
        ("Their 90th percentile", f"{tail:.1%}", "At most 15%", tail <= 0.15),
        ("Goodput of large messages, furthest from its limit", f"{worst:.2%}", "At most 1%",
         worst <= 0.01),
        (f"Read rate with {reads[-1].x:,} QPs, against {reads[0].x}",
         f"{read_share:.0%}", "Under half", read_share < 0.5),
        ("Smallest working set tried that costs a third of the rate", places,
         "Grows with the page", falls_at == sorted(set(falls_at))),
    ]


def describe(comparisons: Sequence[Comparison], plateaus: Sequence[Plateau]) -> list[str]:
    errors = [[one.name, "Yes" if one.fitted else "No", f"{spread(one.points)[0]:.1%}",
               f"{max(abs(point.error) for point in one.points):.1%}",
               one.table["hardware"], one.table["source"]] for one in comparisons]
    outliers = [[one.name, f"{point.x:,}", f"{point.hardware:.3g}", f"{point.model:.3g}",
                 f"{point.error:+.0%}"]
                for one in comparisons for point in one.points if abs(point.error) > OUTLIER]
    goodputs = [[nic, *(f"{one.model:.1f} of {one.limit:.1f}"
                        for one in plateaus if one.nic == nic)]
                for nic in dict.fromkeys(plateau.nic for plateau in plateaus)]
    return [
        table("Errors by table",
              ["Table", "Fitted", "Median", "Largest", "Hardware", "Source"], errors),
        table(f"Outliers, beyond {OUTLIER:.0%}",
              ["Table", "Bytes or QPs", "Hardware", "fauxnic", "Error"], outliers),
        table("Goodput of 8 MiB writes and its limit, in Gb/s, by MTU",
              ["Profile", *map(str, MTUS)], goodputs),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fauxnic", type=Path, help="the program")
    parser.add_argument("--docs", type=Path, help="draw the curves and update the page here")
    arguments = parser.parse_args()

    comparisons = compare_all(arguments.fauxnic)
    plateaus = find_plateaus(arguments.fauxnic)
    cliffs = find_cliffs(arguments.fauxnic)
    verdicts = judge(comparisons, plateaus, cliffs)
    summary = table("Summary", ["Measure", "Figure", "Target", "Met"],
                    ([*words, "Yes" if met else "**No**"] for *words, met in verdicts))
    text = "\n".join([summary, *describe(comparisons, plateaus)])
    print(text)

    if arguments.docs:
        import charts  # Only drawing needs matplotlib.
        charts.draw_comparisons(comparisons, arguments.docs / "validation.svg")
        charts.draw_cliffs(cliffs, arguments.docs / "working_set.svg")
        page = arguments.docs / "validation.md"
        page.write_text(GENERATED.sub(lambda _: f"\n{text}\n", page.read_text()))
    return 0 if all(met for *_, met in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
