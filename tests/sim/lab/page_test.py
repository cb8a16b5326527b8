#!/usr/bin/python3
"""Opens reports of real runs in Chromium, and sets what is drawn against the results.

usage: page_test.py FAUXNIC [TEST...]
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from browser import Browser

SCENARIO = """
duration = "1500us"
warmup = "100us"

[network]
hosts = 8
link_delay = "1us"
pfc.pause_above = "60KiB"

[[flow]]
name = {name}
src = 0
dst = 1
size = "16KiB"
depth = 4
rate_limit = "10Gbps"

[[flow]]
name = "small"
src = 6
dst = 2
size = "2KiB"
start = "200us"
count = 1

[[workload]]
kind = "incast"
hosts = "2-7"
dst = 2
size = "1MiB"
count = 1
"""
HOSTILE = "</script><!--<img src=x onerror=alert(1)>{{data}}&amp;\u2028\"'"
SCHEDULERS = ("token-bucket", "timing-wheel")
SEEDS = (1, 2, 3)
T_FOR_THREE = 4.3027

# For each figure: its sentence, and its datasets with how many pixels inside the axes have their
# colours. Grid lines and labels don't count.
READ_FIGURES = """Object.fromEntries([...document.querySelectorAll("figure")].map((figure) => {
  const canvas = figure.querySelector("canvas");
  const chart = Chart.getChart(canvas);
  const found = {sentence: figure.querySelector("p").textContent, height: canvas.clientHeight};
  if (!chart) return [figure.id, found];
  const {left, top, width, height} = chart.chartArea;
  // From a copy, since Chromium warns of a canvas that is read twice.
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const pixels = copy.getImageData(left, top, width, height).data;
  const inkOf = (colour) => {
    const {r, g, b} = Chart.helpers.color(colour).rgb;
    let ink = 0;
    for (let i = 0; i < pixels.length; i += 4) {
      const distance = Math.hypot(pixels[i] - r, pixels[i + 1] - g, pixels[i + 2] - b);
      if (pixels[i + 3] > 100 && distance < 8) ++ink;
    }
    return ink;
  };
  const datasets = chart.data.datasets.map(({label, data, borderColor, backgroundColor}) =>
    ({label, data, colours: [borderColor ?? backgroundColor].flat()}));
  const ink = datasets.slice(0, 8).flatMap(({colours}) => colours.slice(0, 8).map(inkOf));
  return [figure.id, {...found, datasets, ink: Math.max(...ink), width}];
}))"""


class PageTest(unittest.TestCase):
    fauxnic: Path
    browser: Browser
    files: list[str]
    results: list[list[Any]]  # By scheduler, and then by seed.

    @classmethod
    def setUpClass(cls) -> None:
        os.chdir(cls.enterClassContext(tempfile.TemporaryDirectory()))
        Path("s.toml").write_text(SCENARIO.format(name=json.dumps(HOSTILE)))
        cls.results = [[cls.simulate(f"{scheduler}-{seed}.json", f"seed={seed}",
                                     f"pacing.scheduler={scheduler}", "network.loss=0.0005",
                                     "ack_timeout=100us")
                        for seed in SEEDS] for scheduler in SCHEDULERS]
        cls.files = [f"{scheduler}-{seed}.json" for scheduler in SCHEDULERS for seed in SEEDS]
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    @classmethod
    def simulate(cls, file: str, *settings: str) -> Any:
        subprocess.run([cls.fauxnic, "sim", "s.toml", "--result", file,
                        *(f"--set={setting}" for setting in settings)],
                       check=True, stdout=subprocess.DEVNULL)
        return json.loads(Path(file).read_text())

    def open(self, *arguments: str, width: int = 1280, dark: bool = False) -> Any:
        subprocess.run([self.fauxnic, "report", *arguments, "--out", "r.html"],
                       check=True, stdout=subprocess.DEVNULL)
        return self.show(Path("r.html"), width, dark)

    def show(self, page: Path, width: int = 1280, dark: bool = False) -> Any:
        self.browser.open(page, width, dark)
        self.page = page
        return self.browser.evaluate(READ_FIGURES)

    def tearDown(self) -> None:
        self.assertEqual(self.browser.complaints(), [])
        self.assertEqual(self.browser.requests(), [self.page.resolve().as_uri()])

    def texts(self, selector: str) -> Any:
        return self.browser.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => e.textContent)")

    def assert_close(self, drawn: Iterable[Any], expected: Iterable[Any]) -> None:
        for one, other in zip(drawn, expected, strict=True):
            self.assertTrue(one == other or math.isclose(one, other, rel_tol=2e-4), (one, other))

    def assert_all_drawn(self, figures: Any) -> None:
        self.assertEqual(len(figures), 19)
        for name, figure in figures.items():
            self.assertGreater(figure.get("ink", 0), 10, f"{name}: {figure['sentence']}")

    def test_every_chart_is_drawn_with_one_colour_for_each_group(self) -> None:
        figures = self.open(*self.files)
        self.assert_all_drawn(figures)
        colours = {tuple(colour for dataset in figure["datasets"] for colour in dataset["colours"])
                   for name, figure in figures.items()
                   if name not in ("flow-rates", "breakdown", "breakdown-shares")}
        self.assertEqual([len(set(used)) for used in colours], [len(SCHEDULERS)])

    def test_lines_are_those_of_the_result(self) -> None:
        figures = self.open(self.files[0])
        self.assert_all_drawn(figures)
        result = self.results[0][0]
        timeline = result["timeline"]

        def drawn(name: str, axis: str, line: int = 0) -> list[Any]:
            return [point[axis] for point in figures[name]["datasets"][line]["data"]]

        for name, key in [("goodput", "goodput_gbps"), ("queue", "longest_queue_bytes"),
                          ("fairness-over-time", "fairness"), ("paused-links", "paused_links")]:
            self.assert_close(drawn(name, "y"), timeline[key])
            self.assertEqual(drawn(name, "x")[1], 2 * timeline["interval_ns"])
        for line, flow in enumerate(timeline["flows"]):
            self.assert_close(drawn("flow-rates", "y", line), flow["goodput_gbps"])
        for name, key in [("latency", "latency_ns"), ("gaps", "gap_ns"), ("trains", "train_bytes"),
                          ("lateness", "lateness_ns")]:
            values, fractions = zip(*result["distributions"][key]["points"])
            self.assert_close(drawn(name, "x")[1:], (max(value, 1) for value in values))
            self.assert_close(drawn(name, "y"), [0, *fractions])
        self.assert_close(drawn("latency-tail", "y"), (1 - y for y in drawn("latency", "y")[:-1]))

        limited, small, *incast = result["flows"]
        slowdowns = sorted(flow["slowdown"] for flow in incast)
        self.assert_close(drawn("slowdown-p50", "x"), [2048, 1 << 20])
        self.assert_close(drawn("slowdown-p50", "y"), [small["slowdown"], slowdowns[2]])
        self.assert_close(drawn("slowdown-p99", "y"), [small["slowdown"], slowdowns[-1]])
        self.assert_close(drawn("rate-error", "x") + drawn("rate-error", "y"),
                          [10, limited["pacing"]["rate_error"]])

        layers = {dataset["label"]: dataset["data"][0]["x"]
                  for dataset in figures["breakdown"]["datasets"]}
        self.assert_close([layers["Queues"]], [statistics.fmean(
            [flow["latency_breakdown_ns"]["queues"] for flow in result["flows"]],
            [flow["messages"] for flow in result["flows"]])])
        self.assert_close((bar["data"][0]["x"] for bar in figures["breakdown-shares"]["datasets"]),
                          (mean / sum(layers.values()) for mean in layers.values()))

    def test_bars_and_table_have_intervals_over_seeds(self) -> None:
        figures = self.open(*self.files)
        for row, runs in enumerate(self.results):
            for name, samples in [("pause-time", [run["totals"]["pfc_pause_ns"] for run in runs]),
                                  ("fairness", [run["fairness"] for run in runs])]:
                mean = statistics.mean(samples)
                margin = T_FOR_THREE * statistics.stdev(samples) / math.sqrt(len(samples))
                self.assertGreater(margin, 0)
                bar = figures[name]["datasets"][0]["data"][row]
                self.assert_close([bar["x"], bar["margin"]], [mean, margin])
            cells = self.texts(f"#comparison tbody tr:nth-child({row + 1}) td")
            self.assertEqual(cells[:3], [SCHEDULERS[row], "3", "complete"])
            self.assertIn(f"{mean:.3f}±{max(margin, 0.001):.3f}", cells)

    def test_the_legend_chooses_the_groups(self) -> None:
        self.open(*self.files)
        self.browser.evaluate("document.querySelector('#legend .swatch').click()")
        lines = self.browser.evaluate(READ_FIGURES)["latency"]["datasets"]
        self.assertEqual([line["label"] for line in lines], [SCHEDULERS[1]])

    def test_a_chart_without_data_says_why(self) -> None:
        old = json.loads(Path(self.files[0]).read_text())
        for key in ("fairness", "distributions", "timeline", "pacing"):
            del old[key]
        for key in ("pfc_pause_ns", "cnps", "context_state_bytes", "context_cache_misses"):
            del old["totals"][key]
        for flow in old["flows"]:
            del flow["slowdown"], flow["ideal_fct_ns"], flow["pacing"]
        Path("old.json").write_text(json.dumps(old))
        for name, figure in self.open("old.json").items():
            if name.startswith("breakdown"):
                self.assertGreater(figure["ink"], 10)
            else:
                self.assertEqual(figure["height"], 0)
                self.assertIn("older release", figure["sentence"])

        self.simulate("calm.json", "network.pfc.enabled=false")
        figure = self.open("calm.json")["pause-time"]
        self.assertEqual(figure, {"height": 0, "sentence": "No link was paused."})

    def test_a_live_run_without_traffic_has_no_empty_frames(self) -> None:
        subprocess.run([self.fauxnic, "run", "--result", "live.json", "--", "true"], check=True)
        figures = self.open("live.json")
        self.assertEqual({figure["height"] for figure in figures.values()}, {0})
        self.assertIn("live programs", figures["queue"]["sentence"])
        self.assertEqual(self.texts("h1"), ["true"])

    def test_a_sweeps_failed_point_is_shown_beside_the_rest(self) -> None:
        sweep = subprocess.run([self.fauxnic, "sweep", "s.toml", "--vary", "warmup=1s,100us",
                                "--out", "study"], capture_output=True)
        self.assertEqual(sweep.returncode, 1, sweep.stderr)
        self.assert_all_drawn(self.show(Path("study/report.html")))
        self.assertEqual(self.texts("#comparison .bad"), ["failed"])
        [failure] = self.texts("#failures li")
        self.assertRegex(failure, "^warmup=1s, seed 1, failed: .*the warmup of 1s")

    def test_users_text_stays_text(self) -> None:
        file = os.fsdecode(b"<img src=x>\xff.json")
        result = json.loads(Path(self.files[0]).read_text())
        result["config"]["pacing"]["scheduler"] = HOSTILE
        Path(file).write_text(json.dumps(result))
        figures = self.open(file, self.files[0], "--title", HOSTILE)
        self.assert_all_drawn(figures)
        self.assertEqual(self.texts("h1"), [HOSTILE])
        self.assertIn(HOSTILE, self.texts("#comparison td"))
        self.assertIn("<img src=x>\ufffd.json", self.texts("#runs td"))
        self.assertEqual(figures["latency"]["datasets"][0]["label"], HOSTILE)
        self.assertTrue(figures["flow-rates"]["datasets"][0]["label"].startswith("</script><!--"))
        self.assertEqual(self.texts("img"), [])

    def test_fifty_long_labels_fit_a_narrow_dark_window(self) -> None:
        result = json.loads(Path(self.files[0]).read_text())
        files = [f"many-{i}.json" for i in range(50)]
        for file in files:
            result["config"]["network"]["file"] = "a/long/path/" * 10 + file
            Path(file).write_text(json.dumps(result))
        figures = self.open(*files, width=400, dark=True)
        self.assertEqual(len({line["colours"][0] for line in figures["queue"]["datasets"]}), 50)
        self.assertGreater(min(figure["width"] for figure in figures.values()), 150)
        self.assertEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 400)
        self.assertEqual(self.browser.evaluate("Chart.defaults.color"), "#a0a9b6")


if __name__ == "__main__":
    PageTest.fauxnic = Path(sys.argv.pop(1)).resolve()
    unittest.main()
