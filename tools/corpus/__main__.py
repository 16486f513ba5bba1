"""Profile real programs from launch to exit, and judge their stacks. See docs/corpus.md."""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from corpus import accounts, packages, recording, running, score
from corpus.native_check import NativeCheck
from corpus.programs import PROGRAMS, Program

UNSPOOL = Path(os.environ.get("UNSPOOL", packages.BUILD / "unspool")).resolve()
RECORDINGS = packages.BUILD / "corpus"


def parse_arguments() -> argparse.Namespace:
    names = [program.name for program in PROGRAMS]
    parser = argparse.ArgumentParser("corpus", description=__doc__, epilog=" ".join(names))
    add = parser.add_argument
    add("names", nargs="*", metavar="PROGRAM", help="of those below; all by default")
    add("--busy", type=int, default=0, metavar="N", help="run each beside N busy loops")
    add("--examples", type=int, default=0, metavar="N", help="print N stacks for each fault")
    add("--frequency", type=int, default=1999, metavar="HZ", help="samples a second (1999)")
    add("--walk", choices=["kernel", "host"], default="kernel", help="where stacks are walked")
    add("--output", type=Path, default=RECORDINGS, metavar="DIR", help="for recordings")
    add("--reuse", action="store_true", help="judge the recordings that are there")
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"there is no program {min(unknown)}; there are: {' '.join(names)}")
    return options


def measure(program: Program, options: argparse.Namespace) -> score.Score:
    path = options.output.resolve() / f"{program.name}.data"
    log = path.with_suffix(".log")
    for needed in program.packages:
        needed.install()
    if not options.reuse:
        log.unlink(missing_ok=True)
    with running.workplace(program, log) as place:
        if not options.reuse:
            recorder = [UNSPOOL, "record", "-F", options.frequency, "-o", path]
            recorder += ["--walk", options.walk, "--"]
            with running.busy_loops(options.busy):
                place.run([str(word) for word in recorder])
        recorded = recording.read(UNSPOOL, path)
        whole = [stack for stack in recorded.stacks if not stack.mark]
        return score.judge(recorded, [NativeCheck(whole), *accounts.checks(place, whole)])


def main() -> int:
    options = parse_arguments()
    # Unwinding is what ends the programs that were started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options.output.mkdir(parents=True, exist_ok=True)
    scores: dict[str, score.Score] = {}
    problems = []
    print(score.heading(), flush=True)
    for program in PROGRAMS:
        if options.names and program.name not in options.names:
            continue
        try:
            scores[program.name] = result = measure(program, options)
        except (running.RunFailed, subprocess.CalledProcessError) as error:
            problems.append(f"{program.name}: {error}")
            print(score.broken_row(program.name), flush=True)
            continue
        if result.shortfalls:
            problems.append(f"{program.name}: {', '.join(result.shortfalls)}")
        print(score.row(program.name, result), flush=True)
    if scores:
        print(score.summary(list(scores.values())))
    for name, result in scores.items():
        for line in score.examples(name, result, options.examples):
            print(line)
    if problems:
        print("", *problems, sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
