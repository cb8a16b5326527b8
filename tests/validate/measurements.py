"""What the model gives for each hardware table, and for the limits and the cliffs."""

import math
import os
import statistics
import tomllib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from benchmarks import Nic, mops

PROFILES = ("generic", "ideal", "cx3-40g", "cx5-100g", "cx6-200g")
MTUS = (256, 512, 1024, 2048, 4096)
WORKING_SETS = ("64MiB", "256MiB", "1GiB", "4GiB", "64GiB", "256GiB", "1024GiB")
PAGE_SIZES = ("4KiB", "2MiB", "1GiB")

In = TypeVar("In")
Out = TypeVar("Out")


def in_parallel(work: Callable[[In], Out], items: Iterable[In]) -> list[Out]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(work, items))


@dataclass(frozen=True)
class Point:
    x: int
    hardware: float
    model: float

    @property
    def error(self) -> float:
        return self.model / self.hardware - 1


@dataclass(frozen=True)
class Comparison:
    table: dict[str, Any]
    points: Sequence[Point]

    @property
    def name(self) -> str:
        return f"{self.table['profile']}, {self.table['title']}"

    @property
    def fitted(self) -> bool:
        return bool(self.table.get("fitted", True))


def compare(fauxnic: Path, table: dict[str, Any]) -> Comparison:
    nic = Nic(fauxnic, table["profile"], table.get("settings", ()))
    benchmarks: dict[str, Callable[[int], float]] = {
        "latency": lambda size: nic.latency_us(table["op"], size, table.get("inline", 0)),
        "rate": lambda size: mops(nic.stream_gbps(table["op"], size), size),
        "queue-pairs": lambda count: nic.small_mops(table["op"], count),
    }
    model = in_parallel(benchmarks[table["benchmark"]], (x for x, _ in table["points"]))
    return Comparison(table, [Point(x, y, ours) for (x, y), ours in zip(table["points"], model)])


def compare_all(fauxnic: Path) -> list[Comparison]:
    tables = tomllib.loads(Path(__file__).with_name("tables.toml").read_text())["table"]
    return [compare(fauxnic, table) for table in tables]


def spread(points: Iterable[Point]) -> tuple[float, float]:
    """The median and the 90th percentile, by nearest rank, of the errors' sizes."""
    errors = sorted(abs(point.error) for point in points)
    return statistics.median(errors), errors[math.ceil(0.9 * len(errors)) - 1]


@dataclass(frozen=True)
class Plateau:
    nic: str
    mtu: int
    limit: float
    model: float

    @property
    def error(self) -> float:
        return self.model / self.limit - 1


def goodput_limit(profile: dict[str, Any], mtu: int, lanes: int) -> float:
    """In Gb/s, from the framing of RoCEv2 and of PCIe 3.0 or later, without the model's help."""
    wire = float(profile["port_rate"].removesuffix("Gbps")) * mtu / (mtu + 82)
    pcie = profile["pcie"]
    if pcie["generation"] == 0:
        return wire
    payload = min(mtu, int(pcie["max_payload"].removesuffix("B")))
    link = 2.0 ** pcie["generation"] * 128 / 130 * lanes * pcie["efficiency"]
    return float(min(wire, link * payload / (payload + 24)))


def find_plateaus(fauxnic: Path) -> list[Plateau]:
    def measure(case: tuple[str, int | None, int]) -> Plateau:
        name, fewer_lanes, mtu = case
        nic = Nic(fauxnic, name)
        profile = nic.describe()
        lanes = fewer_lanes or profile["pcie"]["lanes"]
        nic = nic.with_settings(f"nic.mtu={mtu}")
        if fewer_lanes:
            nic = nic.with_settings(f"nic.pcie.lanes={lanes}")
        return Plateau(f"{name}, x{lanes}" if fewer_lanes else name, mtu,
                       goodput_limit(profile, mtu, lanes), nic.stream_gbps("write", 8 << 20))

    nics = [(name, None) for name in PROFILES] + [("cx5-100g", 8)]
    return in_parallel(measure, [(name, lanes, mtu) for name, lanes in nics for mtu in MTUS])


def find_cliffs(fauxnic: Path) -> dict[str, list[float]]:
    """For each page size, the rate of small writes into each of the working sets."""
    nic = Nic(fauxnic, "cx5-100g")
    return {page: in_parallel(lambda span: nic.scattered_mops(span, page), WORKING_SETS)
            for page in PAGE_SIZES}
