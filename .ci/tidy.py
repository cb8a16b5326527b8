#!/usr/bin/env python3
"""Runs clang-tidy on many files for the price of a few. usage: tidy.py BUILD_FOLDER FILE...

Most of its time goes on system headers, so files that are compiled alike are joined into one
translation unit. They are pasted together, not included, as many checks see only the main file.
"""
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

# clang-tidy insists on one check. This one skips C++.
ONLY_COMPILE = "--checks=-*,objc-super-self"


@dataclass(frozen=True)
class Batch:
    files: list[Path]
    flags: tuple[str, ...] = ()  # A lone file needs none: clang-tidy looks them up.


def may_have_unused_using(file: Path) -> bool:
    """In a batch, a later file's use of the name would hide that."""
    code = re.sub(r'"(\\.|[^"\\\n])*"|//.*', "", file.read_text())
    names = re.findall(r"\busing [\w:]*::(\w+)", code)
    return any(not re.search(rf"(?<!::)\b{name}\b", code) for name in names)


def plan(build: Path, files: set[Path]) -> list[Batch]:
    """Groups the files by their flags and their .clang-tidy, the longest batch first."""
    groups = defaultdict(set)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        if file in files and not may_have_unused_using(file):
            words = shlex.split(entry["command"])
            settings = next(folder for folder in file.parents if (folder / ".clang-tidy").exists())
            groups[tuple(words[1:words.index("-o")]), settings].add(file)
    batches = [Batch(sorted(group), flags) for (flags, _), group in groups.items()
               if len(group) > 1]
    alone = files.difference(*(batch.files for batch in batches))
    batches.sort(key=lambda batch: -len(batch.files))
    return batches + [Batch([file]) for file in sorted(alone)]


def clang_tidy(*arguments: str | Path) -> str:
    """Returns the complaints, if there are any."""
    run = subprocess.run(["clang-tidy-19", "--quiet", *arguments], text=True,
                         stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if run.returncode == 0:
        return ""
    return re.sub(r"(?m)^\d+ .* generated\.\n", "", run.stdout) or f"failed: {run.args}\n"


def tidy_joined(batch: Batch, *options: str) -> str:
    """Shows clang-tidy the whole batch in place of its first file, whose settings then apply."""
    first = str(batch.files[0])
    lines = [(f"{file}:{number}", line) for file in batch.files
             for number, line in enumerate(file.read_text().split("\n"), 1)]
    with tempfile.TemporaryDirectory() as scratch:
        joined, overlay = Path(scratch, "joined.cc"), Path(scratch, "overlay.json")
        joined.write_text("\n".join(line for _, line in lines))
        stand_in = {"type": "file", "name": first, "external-contents": str(joined)}
        overlay.write_text(
            json.dumps({"version": 0, "use-external-names": False, "roots": [stand_in]}))
        output = clang_tidy(*options, f"--vfsoverlay={overlay}", first, "--", *batch.flags)
    output = re.sub(rf"{re.escape(first)}:(\d+)", lambda at: lines[int(at[1]) - 1][0], output)
    return re.sub(r"(?m)^ *\d+ \|", "      |", output)  # The margin has the batch's line numbers.


def tidy(build: Path, batch: Batch) -> str:
    if len(batch.files) == 1:
        return clang_tidy("-p", build, batch.files[0])
    errors = tidy_joined(batch, ONLY_COMPILE, "--extra-arg=-ferror-limit=0")
    if not errors:
        return tidy_joined(batch)
    # Most likely two files have the same private name. The later ones go in a batch of their own.
    apart = [file for file in batch.files
             if re.search(rf"{re.escape(str(file))}:\d+:\d+: error", errors)]
    if len(apart) in (0, len(batch.files)):
        apart = batch.files[::2]
    rest = [file for file in batch.files if file not in apart]
    return "".join(tidy(build, replace(batch, files=files)) for files in (rest, apart))


def main() -> int:
    build = Path(sys.argv[1])
    batches = plan(build, {Path(name).resolve() for name in sys.argv[2:]})
    failed = False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for output in pool.map(partial(tidy, build), batches):
            print(output, end="", flush=True)
            failed |= bool(output)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
