#!/usr/bin/python3
"""Takes a picture of a report: its heading, its table and some of its charts."""

import argparse
import json
from contextlib import closing
from pathlib import Path

from browser import Browser

# The sections' headings and the other charts go, and the chosen ones make one grid.
KEEP_ONLY = """(ids) => {
  const grid = document.querySelector(".figures");
  grid.replaceChildren(...ids.map((id) => document.getElementById(id)));
  grid.style.marginTop = "22px";
  document.getElementById("charts").replaceChildren(grid);
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path, help="the PNG file to write")
    parser.add_argument("charts", nargs="*", help="such as slowdown-p99 or queue (default: all)")
    parser.add_argument("--width", type=int, default=1280, help="of the window")
    parser.add_argument("--scale", type=float, default=1, help="2 for twice the pixels each way")
    parser.add_argument("--dark", action="store_true")
    arguments = parser.parse_intermixed_args()
    if not arguments.report.is_file():
        parser.error(f"there is no {arguments.report}")

    with closing(Browser()) as browser:
        browser.open(arguments.report, arguments.width, arguments.dark, arguments.scale)
        known = browser.evaluate("[...document.querySelectorAll('figure')].map(({id}) => id)")
        if not set(arguments.charts) <= set(known):
            parser.error(f"the charts are {', '.join(known)}")
        if arguments.charts:
            browser.evaluate(f"({KEEP_ONLY})({json.dumps(arguments.charts)})")
        arguments.picture.write_bytes(browser.screenshot("main", margin=16))


if __name__ == "__main__":
    main()
