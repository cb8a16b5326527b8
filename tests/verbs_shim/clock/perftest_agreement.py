#!/usr/bin/python3
"""Sets what perftest prints on the virtual clock against the same workload in `fauxnic sim`."""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

PAIR = Path(__file__).parents[3] / "examples/pair.sh"
PROFILE = "--set=nic.profile=cx5-100g"
SIZES = [2 ** power for power in range(1, 24)]
DEPTH = 128  # These two are perftest's own.
CQ_MODERATION = 100
TOLERANCE = 0.03


def run_perftest(fauxnic: Path, op: str, kind: str, count: int) -> dict[int, float]:
    """The typical latency in microseconds, or millions of messages a second, by size."""
    text = subprocess.check_output(
        [fauxnic, "run", "--clock=virtual", "--hosts=2", PROFILE, "--timeout=50m", "--",
         PAIR, f"ib_{op}_{kind}", "-a", "-F", "-n", str(count)], text=True)
    rows = [line.split() for line in text.splitlines() if re.match(r" *\d+\s+\d+\s+\d", line)]
    return {int(row[0]): float(row[4]) for row in rows}


def simulate(fauxnic: Path, op: str, kind: str, count: int, size: int) -> float:
    keys: dict[str, object] = {"src": 0, "dst": 1, "op": op, "size": f"{size}B", "count": count}
    ping_pong = kind == "lat" and op != "read"
    if kind == "bw":
        keys.update(depth=DEPTH, signal_every=CQ_MODERATION)
    elif ping_pong:
        keys.update(pattern="ping-pong")
    else:
        keys.update(depth=1)
    # perftest keeps its QPs and its buffer from one size to the next, so its caches are warm.
    caches = ["context", "translation"] if size > SIZES[0] else []
    warm = [f"--set=nic.{cache}_cache.entries=0" for cache in caches]
    scenario = "[[flow]]\n" + "".join(f"{key} = {json.dumps(keys[key])}\n" for key in keys)
    flow: dict[str, Any] = json.loads(subprocess.check_output(
        [fauxnic, "sim", "/dev/stdin", PROFILE, *warm, "--result=-"], input=scenario, text=True)
    )["flows"][0]
    if kind == "bw":
        return 1000 * count / float(flow["fct_ns"])
    return float(flow["one_way_ns" if ping_pong else "latency_ns"]["p50"]) / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fauxnic", type=Path, help="the program")
    parser.add_argument("--count", type=int, default=DEPTH + 12, help="of messages of each size")
    arguments = parser.parse_args()

    agreed = True
    for kind in ("lat", "bw"):
        for op in ("send", "write", "read"):
            printed = run_perftest(arguments.fauxnic, op, kind, arguments.count)
            errors = {size: printed[size] / simulate(arguments.fauxnic, op, kind, arguments.count,
                                                     size) - 1 for size in SIZES}
            worst = max(SIZES, key=lambda size: abs(errors[size]))
            print(f"ib_{op}_{kind}: {printed[2]:.2f} at 2 B; furthest {errors[worst]:+.2%}, "
                  f"at {worst} B", flush=True)
            agreed &= abs(errors[worst]) <= TOLERANCE
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
