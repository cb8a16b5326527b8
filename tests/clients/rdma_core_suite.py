#!/usr/bin/python3
"""Runs rdma-core's Python suite as it is shipped, and judges the outcome.

usage: fauxnic run -- rdma_core_suite.py DOCUMENT
       fauxnic run --set nic.profile=efa -- rdma_core_suite.py --efa

The suite turns most missing features into skips, so an absence of failures proves little. Its
generic tests must also pass in number, include those that Soft-RoCE passes, and skip only as
DOCUMENT's table says. With --efa it runs only EFA's own tests, and all of them must pass.
"""

import gzip
import os
import re
import sys
import tempfile
import unittest
from collections import Counter
from importlib import import_module
from pathlib import Path

FLOOR = 140  # Of the generic tests that pass.
EFA_TESTS = 16

SHIPPED = Path("/usr/share/doc/rdma-core/tests")
SOFT_ROCE_PASSES = Path(__file__).with_name("soft_roce_passes.txt")
SKIP_ROW = re.compile(r"^\| (Up to )?(\d+)(?: as (root|a user))? \| `(.+?)` \|", re.MULTILINE)


def name_of(test: unittest.TestCase) -> str:
    return test.id().removeprefix("tests.")


def is_generic(name: str) -> bool:
    return not name.startswith(("test_mlx5", "test_efa"))


class Outcome(unittest.TextTestResult):
    passes: set[str] = set()

    def addSuccess(self, test: unittest.TestCase) -> None:
        super().addSuccess(test)
        self.passes.add(name_of(test))


def unpack(folder: Path) -> None:
    if not (SHIPPED / "run_tests.py").exists():
        sys.exit(f"python3-pyverbs lacks {SHIPPED}; ./dev test restores it")
    folder.mkdir()
    for file in SHIPPED.glob("*.py"):
        (folder / file.name).write_bytes(file.read_bytes())
    for file in SHIPPED.glob("*.py.gz"):
        (folder / file.stem).write_bytes(gzip.decompress(file.read_bytes()))


def run_suite(folder: Path, modules: list[str]) -> unittest.TestResult:
    """Does what the suite's run_tests.py does for these modules or all, but keeps the result."""
    sys.path[:0] = [str(folder.parent), str(folder)]
    del sys.argv[1:]
    import_module("args_parser").parser.parse_args()
    loader = unittest.defaultTestLoader
    suite = (loader.loadTestsFromNames(modules) if modules
             else loader.loadTestsFromModule(import_module("tests")))
    return unittest.TextTestRunner(resultclass=Outcome, verbosity=2).run(suite)


def judge_passes(passes: set[str]) -> list[str]:
    complaints = []
    if len(passes) < FLOOR:
        complaints.append(f"only {len(passes)} generic tests pass, not {FLOOR}")
    for line in SOFT_ROCE_PASSES.read_text().splitlines():
        if not line.startswith("#") and line not in passes:
            complaints.append(f"Soft-RoCE passes {line}, and fauxnic doesn't")
    return complaints


def judge_skips(skips: Counter[str], document: Path) -> list[str]:
    complaints = []
    unlisted = skips.copy()
    runner = "root" if os.geteuid() == 0 else "a user"
    for up_to, listed, only_as, reason in SKIP_ROW.findall(document.read_text()):
        if only_as not in ("", runner):
            continue
        count = unlisted.pop(reason, 0)
        if count > int(listed) or (count < int(listed) and not up_to):
            complaints.append(f"{document.name} should say {count}, not {listed}, for `{reason}`")
    for reason, count in unlisted.items():
        complaints.append(f"{document.name} lacks the row: | {count} | `{reason}` | |")
    return complaints


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    argument = sys.argv[1]
    modules = ["tests.test_efa_srd", "tests.test_efadv"] if argument == "--efa" else []
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "tests")
        unpack(folder)
        result = run_suite(folder, modules)

    if modules:
        print(f"EFA's tests: {len(Outcome.passes)} of {result.testsRun} pass")
        return 0 if len(Outcome.passes) == result.testsRun >= EFA_TESTS else 1
    passes = {name for name in Outcome.passes if is_generic(name)}
    skips = Counter(reason for test, reason in result.skipped if is_generic(name_of(test)))
    complaints = [f"{name_of(test)} fails" for test, _ in result.failures + result.errors]
    complaints += judge_passes(passes) + judge_skips(skips, Path(argument))
    print(f"generic tests: {len(passes)} pass and {skips.total()} are skipped")
    for complaint in complaints:
        print(f"FAILED: {complaint}")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
