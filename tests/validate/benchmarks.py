"""The hardware's benchmarks, as scenarios."""

import json
import subprocess
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Flow = Mapping[str, int | str]

# Rates are measured once the pipelines and the caches have filled.
SHORT_RUN = ("duration=500us", "warmup=150us")


@dataclass(frozen=True)
class Nic:
    """Two hosts with one profile, on the default network."""

    fauxnic: Path
    profile: str
    settings: Sequence[str] = ()

    def with_settings(self, *settings: str) -> "Nic":
        return Nic(self.fauxnic, self.profile, (*self.settings, *settings))

    def describe(self) -> dict[str, Any]:
        return tomllib.loads(self._run(["profile", "show", self.profile]))

    def latency_us(self, op: str, size: int, inline: int) -> float:
        """As ib_write_lat and ib_send_lat."""
        flow: Flow = {"op": op, "size": f"{size}B", "inline": f"{inline}B",
                      "pattern": "ping-pong", "count": 5}
        return float(self._simulate(flow)[0]["one_way_ns"]["p50"]) / 1000

    def stream_gbps(self, op: str, size: int) -> float:
        """As ib_write_bw and ib_send_bw."""
        return self._total_gbps({"op": op, "size": f"{size}B", "depth": 128}, SHORT_RUN)

    def small_mops(self, op: str, queue_pairs: int) -> float:
        flow: Flow = {"op": op, "size": "64B", "depth": 32, "batch": 32,
                      "copies": queue_pairs, "threads": 32}
        warmup_us = min(6000, 200 + 2 * queue_pairs)
        times = (f"duration={warmup_us * 3 // 2}us", f"warmup={warmup_us}us")
        return mops(self._total_gbps(flow, times), 64)

    def scattered_mops(self, working_set: str, page_size: str) -> float:
        flow: Flow = {"size": "64B", "depth": 256, "batch": 32,
                      "working_set": working_set, "page_size": page_size}
        return mops(self._total_gbps(flow, ("duration=8ms", "warmup=6ms")), 64)

    def _total_gbps(self, flow: Flow, times: Sequence[str]) -> float:
        flows = self.with_settings(*times)._simulate(flow)
        return sum(float(one["goodput_gbps"]) for one in flows)

    def _simulate(self, flow: Flow) -> list[Any]:
        keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in flow.items())
        arguments = ["sim", "/dev/stdin", "--result", "-"]
        for setting in (f"nic.profile={self.profile}", *self.settings):
            arguments += ["--set", setting]
        result = self._run(arguments, f"[[flow]]\nsrc = 0\ndst = 1\n{keys}")
        return list(json.loads(result)["flows"])

    def _run(self, arguments: list[str], text: str = "") -> str:
        return subprocess.run([str(self.fauxnic), *arguments], input=text, text=True,
                              stdout=subprocess.PIPE, check=True, timeout=120).stdout


def mops(gbps: float, size: int) -> float:
    return gbps * 1000 / 8 / size
