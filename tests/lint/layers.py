#!/usr/bin/env python3
"""Checks that a folder includes only those above it in the table of docs/architecture.md.

CMake holds each target to the dependencies that it declares. This holds those to the table.
"""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def read_layers() -> list[Path]:
    page = (ROOT / "docs/architecture.md").read_text()
    section = page.split("\n## Folders\n")[1].split("\n## ")[0]
    return [Path(name) for name in re.findall(r"(?m)^\| `([\w/]+)/` \|", section)]


def sources_under(folders: set[str]) -> list[Path]:
    return sorted(file.relative_to(ROOT) for folder in folders
                  for file in (ROOT / folder).rglob("*") if file.suffix in (".c", ".cc", ".h"))


def spelling_of(header: Path) -> str:
    """One that is installed is known by its path below `include/`."""
    return str(header).rpartition("/include/")[2]


def complaints() -> Iterator[str]:
    layers = read_layers()
    yield from (f"the table has {layer}/, which is no folder"
                for layer in layers if not (ROOT / layer).is_dir())
    height = {}
    for file in sources_under({layer.parts[0] for layer in layers}):
        places = [place for place, layer in enumerate(layers) if file.is_relative_to(layer)]
        if places:
            height[file] = places[-1]
        else:
            yield f"{file} is in no folder of the table"

    headers = {spelling_of(file): place for file, place in height.items()}
    for file, place in height.items():
        for name in re.findall(r'(?m)^#include ["<](.*?)[">]', (ROOT / file).read_text()):
            if headers.get(name, 0) > place or name.startswith(("../", "tests/", "examples/")):
                yield f"{file} includes {name}, which is not above it in the table"


if __name__ == "__main__":
    sys.exit("\n".join(complaints()) or None)
