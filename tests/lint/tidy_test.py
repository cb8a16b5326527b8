#!/usr/bin/env python3
"""Seeds mistakes in small projects, and checks that .ci/tidy.py finds them in a batch."""
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = "#pragma once\nnamespace library {\nint Answer();\n}\n"
CLEAN = '#include "library.h"\nint NAME() { return library::Answer(); }\n'
PRIVATE_NAME = "namespace {\nconstexpr int kSize = 1;\n}\nint NAME() { return kSize; }\n"
NULL_READ = "int NAME(int* at) {\n  if (at == nullptr) return *at;\n  return 0;\n}\n"


class TidyTest(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.write(".clang-tidy", (ROOT / ".clang-tidy").read_text())
        self.write("tests/.clang-tidy", (ROOT / "tests/.clang-tidy").read_text())
        self.write("layers/library.h", LIBRARY)
        self.write("clang-tidy-19", f'#!/bin/sh\necho "$*" >>runs\n'
                   f'exec {shutil.which("clang-tidy-19")} "$@"\n').chmod(0o755)

    def write(self, name: str, text: str) -> Path:
        file = self.root / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text.replace("NAME", file.stem.upper()))
        return file

    def findings(self, sources: dict[str, str], unbuilt: str = "") -> set[str]:
        """Gives "FILE:LINE CHECK" for each."""
        files = [self.write(name, text) for name, text in sources.items()]
        self.write("compile_commands.json", json.dumps([
            {"directory": str(self.root), "file": str(file),
             "command": f"c++ -I{self.root}/layers -Wall -Werror -std=c++20 -o out -c {file}"}
            for file in files if file.name != unbuilt]))
        run = subprocess.run([ROOT / ".ci/tidy.py", ".", *sources], cwd=self.root, text=True,
                             env={**os.environ, "PATH": f"{self.root}:{os.environ['PATH']}"},
                             stdout=subprocess.PIPE, timeout=120)
        found = re.findall(r"(?m)(\w+\.\w+:\d+):\d+: error: .*\[([\w.-]+)", run.stdout)
        self.assertEqual(run.returncode, 1 if found else 0, run.stdout)
        return {" ".join(finding) for finding in found}

    def full_runs(self) -> int:
        return sum("--checks" not in run for run in (self.root / "runs").read_text().splitlines())

    def test_every_kind_of_check_fires_within_one_batch(self) -> None:
        self.write("layers/named.h", "#pragma once\nclass lower_case {};\n")
        self.assertEqual(self.findings({
            "a.cc": CLEAN,
            "b.cc": NULL_READ,
            "c.cc": '#include "library.h"\nnamespace unused = library;',
            "d.cc": "#define TWICE(x) x * 2\nint* NAME() { return 0; }\n",
            "e.cc": '#include "named.h"\n',
            "f.cc": "int* NAME() { return 0; }  // NOLINT(modernize-use-nullptr)\n",
        }), {
            "b.cc:2 clang-analyzer-core.NullDereference",
            "c.cc:2 misc-unused-alias-decls",
            "d.cc:1 bugprone-macro-parentheses",
            "d.cc:2 modernize-use-nullptr",
            "named.h:2 readability-identifier-naming",
        })
        self.assertEqual(self.full_runs(), 1)

    def test_a_harmless_caller_hides_nothing_from_the_analyser(self) -> None:
        self.assertEqual(self.findings({
            "a.cc": "int A(int x) { return 1 / (int{x != 0} * x); }\n",
            "b.cc": "int A(int x);\nint B() { return A(1); }\n",
        }), {"a.cc:1 clang-analyzer-core.DivideZero"})

    def test_another_files_use_does_not_excuse_a_using_declaration(self) -> None:
        using = '#include "library.h"\nusing library::Answer;  // Answer\n'
        self.assertEqual(self.findings({
            "a.cc": using + "int NAME() { return library::Answer(); }\n",
            "b.cc": using + "int NAME() { return Answer(); }\n",
            "c.cc": CLEAN,
        }), {"a.cc:2 misc-unused-using-decls"})

    def test_files_with_the_same_private_name_are_kept_apart(self) -> None:
        self.assertEqual(self.findings({
            "a.cc": PRIVATE_NAME, "b.cc": CLEAN, "c.cc": PRIVATE_NAME, "d.cc": CLEAN}), set())
        self.assertEqual(self.full_runs(), 2)

    def test_a_file_that_does_not_compile_hides_nothing(self) -> None:
        self.assertEqual(self.findings({
            "a.cc": "int NAME() { return missing; }\n",
            "b.cc": NULL_READ,
            "c.cc": "static void Unused() {}\n",
            "d.cc": CLEAN,
        }), {
            "a.cc:1 clang-diagnostic-error",
            "b.cc:2 clang-analyzer-core.NullDereference",
            "c.cc:1 clang-diagnostic-unused-function",
        })

    def test_each_folder_keeps_its_own_settings(self) -> None:
        self.assertEqual(
            self.findings({"tests/a.cc": NULL_READ, "tests/b.cc": CLEAN, "z.cc": NULL_READ}),
            {"z.cc:2 clang-analyzer-core.NullDereference"})

    def test_a_file_outside_the_build_is_checked_too(self) -> None:
        self.assertEqual(self.findings({"a.cc": CLEAN, "b.cc": NULL_READ}, unbuilt="b.cc"),
                         {"b.cc:2 clang-analyzer-core.NullDereference"})


if __name__ == "__main__":
    unittest.main()
