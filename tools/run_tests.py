#!/usr/bin/python3
"""Run cmocka programs and live tests, here or in guests, and count them all in one last line."""

import argparse
import io
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT / "tests/live"), str(ROOT / "vmtests")]

import guest  # noqa: E402
import harness  # noqa: E402
import systems  # noqa: E402

PYTEST = [sys.executable, "-m", "pytest", "-q"]
NO_TESTS_SELECTED = 5
QUICK = "not matrix and not stress"
# What a guest runs unless tests are named: with this machine's architecture, and with another.
NATIVE_GUEST = "vm or guest_only"
CROSS_GUEST = "arm64 or arm64_matrix"
UNIT_TIMEOUT = "300"

Tally = Counter[str]


def run_program(command: list[str], machine: guest.Machine | None) -> tuple[int, bytes]:
    """The exit status and all output of a command, here or in a guest."""
    if not machine:
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return result.returncode, result.stdout
    output = io.BytesIO()
    try:
        return guest.run(command, machine, output=output), output.getvalue()
    except guest.GuestError as error:
        return 1, output.getvalue() + str(error).encode()


def run_unit(program: str, machine: guest.Machine | None) -> Tally:
    """Run a cmocka program, and show its output only if it fails."""
    command = ["env", "CMOCKA_MESSAGE_OUTPUT=stdout", "timeout", UNIT_TIMEOUT, program]
    status, raw_output = run_program(command, machine)
    output = raw_output.decode(errors="replace")
    tally = Tally()
    for case in output.split("[ RUN      ]")[1:]:
        verdict = re.search(r"\[ +(OK|SKIPPED|FAILED|ERROR) +\]", case)
        tally[
            {"OK": "passed", "SKIPPED": "skipped"}.get(verdict[1] if verdict else "", "failed")
        ] += 1
    if (status or not tally) and not tally["failed"]:
        tally["failed"] += 1  # a leak found at exit, or a crash outside any test
    print(f"{output if tally['failed'] else ''}{program}: {summary(tally)}", flush=True)
    return tally


def read_results(junit: Path, status: int) -> Tally:
    tally = Tally()
    for case in ElementTree.parse(junit).iter("testcase") if junit.exists() else []:
        tags = {child.tag for child in case}
        failed = tags & {"failure", "error"}
        tally["failed" if failed else "skipped" if "skipped" in tags else "passed"] += 1
    if status not in (0, NO_TESTS_SELECTED) and not tally["failed"]:
        tally["failed"] += 1
    return tally


def run_live(markers: str, options: list[str], jobs: int) -> Tally:
    with tempfile.TemporaryDirectory() as scratch:
        junit = Path(scratch) / "results.xml"
        parallel = ["-n", str(jobs), "--dist", "loadfile"] if jobs > 1 else []
        # With no path, only the workers would load conftest.py, and its figures would be lost.
        paths = [] if any(word.startswith("tests/") for word in options) else ["tests/live"]
        command = [*PYTEST, "-m", markers, f"--junitxml={junit}", *parallel, *options, *paths]
        return read_results(junit, subprocess.run(command).returncode)


def run_in_guest(machine: guest.Machine, markers: str, tests: list[str], buffered: bool) -> Tally:
    output = io.BytesIO() if buffered else None
    with tempfile.TemporaryDirectory() as scratch:
        junit = Path(scratch) / "results.xml"
        command = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", *PYTEST, f"--junitxml={junit}"]
        command += ["-m", markers, "--durations=5", *tests]
        try:
            status = guest.run(command, machine, share=Path(scratch), timeout=3000, output=output)
        except guest.GuestError as error:
            print(error, file=sys.stderr)
            status = 1
        tally = read_results(junit, status)
    text = output.getvalue().decode(errors="replace") if output else ""
    print(f"{text}{machine}: {summary(tally)}", flush=True)
    return tally


def run_in_guests(
    machines: list[guest.Machine], markers: str, options: list[str], jobs: int, spread: bool
) -> Tally:
    # Collected here, since importing every test file is slow under emulation.
    collect = [*PYTEST, "--collect-only", "-m", markers, *options]
    collect.append("--verbosity=-1")  # one test a line, whatever the options say
    listing = subprocess.run(collect, stdout=subprocess.PIPE, text=True)
    if listing.returncode == NO_TESTS_SELECTED:
        return Tally()
    if listing.returncode:
        print(listing.stdout)
        return Tally(failed=1)
    tests = re.findall(r"^\S+\.py::.*", listing.stdout, re.MULTILINE)
    print(
        f"running {len(tests)} tests under QEMU on {' and '.join(map(str, machines))}", flush=True
    )
    buffered = min(jobs, len(machines)) > 1

    def run_share(index: int) -> Tally:
        share = tests[index :: len(machines)] if spread else tests
        return run_in_guest(machines[index], markers, share, buffered) if share else Tally()

    with ThreadPoolExecutor(jobs) as pool:
        return sum(pool.map(run_share, range(len(machines))), Tally())


def cross_markers(markers: str | None, options: list[str]) -> str:
    """Which tests run on another architecture. Those that are named need no mark of their own."""
    if any("::" in word or word.startswith("-k") for word in options):
        return markers or "not stress"
    if any(word.startswith("tests/") for word in options):
        return markers or QUICK
    return f"({CROSS_GUEST}) and ({markers or f'{QUICK} and not arm64_matrix'})"


def summary(tally: Tally) -> str:
    return ", ".join(f"{tally[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to pytest.")
    parser.add_argument("--unit", nargs="*", default=[], metavar="PROGRAM")
    parser.add_argument("--markers", help=f"which live tests (default: {QUICK})")
    parser.add_argument("--kernel", action="append", help="run in this guest instead of here")
    parser.add_argument("--arch", choices=guest.BOARDS, default=guest.Machine.arch)
    parser.add_argument(
        "--debian", choices=systems.SUITES, help="the release of the guest's programs"
    )
    parser.add_argument("--spread", action="store_true", help="run each test on only one kernel")
    parser.add_argument("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 4))
    args, options = parser.parse_known_args()
    os.chdir(ROOT)
    markers = args.markers or QUICK
    kernels = args.kernel or [guest.Machine.kernel]
    machines = [guest.Machine(each, arch=args.arch, debian=args.debian) for each in kernels]
    is_cross = args.arch != guest.Machine.arch

    def in_guests(chosen: str) -> Tally:
        return run_in_guests(machines, chosen, options, args.jobs, args.spread)

    with ThreadPoolExecutor(args.jobs) as pool:
        unit_machine = machines[0] if is_cross else None
        tally = sum(pool.map(lambda program: run_unit(program, unit_machine), args.unit), Tally())
    if is_cross:
        os.environ["UNSPOOL_CROSS"] = args.arch
        tally += in_guests(cross_markers(args.markers, options))
    elif args.kernel or args.debian:
        tally += in_guests(f"({NATIVE_GUEST}) and ({markers})")
    elif harness.can_load_bpf():
        tally += run_live(f"({markers}) and not guest_only", options, args.jobs)
    else:
        print("BPF programs cannot be loaded here, so the tests marked vm run in a guest")
        systems.install_tools()
        tally += run_live(f"({markers}) and not ({NATIVE_GUEST})", options, args.jobs)
        tally += in_guests(f"({NATIVE_GUEST}) and ({markers})")
    print(summary(tally))
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
