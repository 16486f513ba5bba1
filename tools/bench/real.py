"""The whole cost of a sample on warm programs of the corpus, beside an earlier commit.

"Real programs" in docs/testing.md has the method, the columns and the variables.
"""

import contextlib
import os
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

import earlier
import harness
import otel
import profilers
from corpus import warm
from profilers import Cost, Profiler

PROGRAMS = os.environ.get("BENCH_PROGRAMS", "").split() or list(warm.WARM)
RATES = [int(hz) for hz in os.environ.get("BENCH_RATES", "19 99 499").split()]
BASE = os.environ.get("BENCH_BASE", "b56e376")
WINDOW = float(os.environ.get("BENCH_WINDOW", 4))
REPEATS = int(os.environ.get("BENCH_REPEATS", 1))
HEADING = (
    "program      Hz profiler  samples   whole kernel µs  user µs total µs ratio"
    "  start s  end s peak MB slowdown"
)


def settling_seconds(hz: int) -> float:
    """At a low rate a longer wait would gain little, since most frames would still be new."""
    return float(os.environ.get("BENCH_SETTLE", 10 if hz >= 499 else 4))


def total(cost: Cost) -> float:
    return cost.kernel + cost.user


def row(cost: Cost, ratio: float, slowdown: float) -> str:
    whole = "" if cost.whole is None else f"{cost.whole:.2%}"
    return (
        f"{cost.samples:7.0f} {whole:>7} {cost.kernel:9.1f} {cost.user:8.1f} {total(cost):8.1f}"
        f" {ratio:5.2f} {cost.start:8.2f} {cost.end:6.2f} {cost.megabytes:7.0f} {slowdown:+8.1%}"
    )


def compare(
    name: str, tools: Sequence[Profiler], around_start: warm.Surroundings
) -> dict[int, list[float]]:
    """Print a program's rows. Returns, for each rate, each tool's microseconds for a sample."""
    totals = {}
    with warm.started(name, around_start) as target:
        unprofiled = [target.rounds_per_second(WINDOW / 3)]

        def turn(tool: Profiler, hz: int) -> tuple[Cost, float]:
            cost = profilers.cost(tool, target, hz, settling_seconds(hz), WINDOW)
            target.finish_round()
            unprofiled.append(target.rounds_per_second(WINDOW / 3))
            return cost, statistics.mean(unprofiled[-2:]) / cost.speed - 1

        for hz in RATES:
            repeats = [[turn(tool, hz) for tool in tools] for _ in range(REPEATS)]
            costs, slowdowns = [], []
            for turns in zip(*repeats, strict=True):
                costs.append(sorted((cost for cost, _ in turns), key=total)[REPEATS // 2])
                slowdowns.append(statistics.median(slowdown for _, slowdown in turns))
            totals[hz] = [total(cost) for cost in costs]
            for tool, cost, slowdown in zip(tools, costs, slowdowns, strict=True):
                figures = row(cost, total(cost) / total(costs[0]), slowdown)
                print(f"{name:<11} {hz:3} {tool.name:<9} {figures}", flush=True)
    noise = statistics.stdev(unprofiled) / statistics.mean(unprofiled)
    print(f"{name:<11} ({warm.WARM[name].runtime}): unprofiled, its speed varies by {noise:.1%}\n")
    return totals


def main() -> None:
    if unknown := set(PROGRAMS) - set(warm.WARM):
        sys.exit(f"there is no program {min(unknown)}; there are: {' '.join(warm.WARM)}")
    base = profilers.Unspool(BASE, earlier.build(BASE))
    ours = profilers.Unspool("unspool", harness.UNSPOOL)
    tools: list[Profiler] = [base, ours]
    around_start: warm.Surroundings = contextlib.nullcontext
    with contextlib.ExitStack() as stack:
        if binary := os.environ.get("OTEL_PROFILER"):
            peer = stack.enter_context(otel.profiler(Path(binary).resolve()))
            tools.append(peer)
            around_start = peer.in_namespace
        print(f"\nthe whole cost of a sample on warm programs\n{HEADING}", flush=True)
        totals = {name: compare(name, tools, around_start) for name in PROGRAMS}
    for index, other in enumerate(tools):
        for hz in RATES if other is not ours else []:
            ratios = [
                f"{name} {each[hz][1] / each[hz][index]:.2f}" for name, each in totals.items()
            ]
            print(f"unspool / {other.name} at {hz} Hz: {', '.join(ratios)}")
