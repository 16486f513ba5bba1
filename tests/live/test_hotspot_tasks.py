"""Virtual threads that are on no carrier: their stacks, and the time for which they wait."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import harness
import pytest
from hotspot_truth import case, java, jdk

WIDE = ["-XX:-UseCompressedOops"]
COMPACT = ["-XX:+UseCompactObjectHeaders"]
# Both collectors are told to move all that they can.
ZGC = ["-XX:+UseZGC", "-XX:ZFragmentationLimit=0"]
SHENANDOAH = ["-XX:+UseShenandoahGC", "-XX:+UnlockExperimentalVMOptions"]
SHENANDOAH += ["-XX:ShenandoahGarbageThreshold=0", "-XX:ShenandoahImmediateThreshold=100"]
# The flags, and the releases that they are run on.
SETTINGS = {
    "g1": (["-XX:+UseG1GC"], (21, 22, 23, 24, 25)),
    "g1-wide": (["-XX:+UseG1GC", *WIDE], (21, 25)),
    "g1-wide-classes": (["-XX:+UseG1GC", "-XX:-UseCompressedClassPointers"], (21, 25)),
    "g1-compact": (["-XX:+UseG1GC", *COMPACT], (25,)),
    "g1-wide-compact": (["-XX:+UseG1GC", *WIDE, *COMPACT], (25,)),
    "interpreter": (["-Xint"], (21, 25)),
    "no-counters": (["-XX:-UsePerfData", "-Xshare:off"], (21, 25)),
    "serial": (["-XX:+UseSerialGC"], (21, 25)),
    "serial-wide-compact": (["-XX:+UseSerialGC", *WIDE, *COMPACT], (25,)),
    "parallel": (["-XX:+UseParallelGC"], (21, 25)),
    "parallel-compact": (["-XX:+UseParallelGC", *COMPACT], (25,)),
    "zgc": (ZGC, (21, 23, 25)),
    "zgc-generational": ([*ZGC, "-XX:+ZGenerational"], (21,)),
    "zgc-compact": ([*ZGC, *COMPACT], (25,)),
    "shenandoah": (SHENANDOAH, (21, 25)),
    "shenandoah-wide": ([*SHENANDOAH, *WIDE], (21, 25)),
    "shenandoah-compact": ([*SHENANDOAH, *COMPACT], (25,)),
    "shenandoah-generational": ([*SHENANDOAH, "-XX:ShenandoahGCMode=generational"], (25,)),
}
# Methods and their lines, innermost first.
Frames = tuple[tuple[str, str], ...]


def on(*settings: str) -> pytest.MarkDecorator:
    cases = [case(v, SETTINGS[name][0], name=name) for name in settings for v in SETTINGS[name][1]]
    return pytest.mark.parametrize(("version", "flags"), cases)


def unmounted(version: int, flags: list[str], *args: harness.Word) -> harness.Process:
    options = ["--enable-preview", "-Xmx256m", *flags]
    return harness.Process(java(jdk(version), options, "Unmounted", *args), ready="ready")


def dump_with_jcmd(version: int, pid: int, path: Path) -> dict[str, Frames]:
    """Each virtual thread's stack, by its name in quotes or else its id."""
    command = [jdk(version) / "bin/jcmd", str(pid), "Thread.dump_to_file", "-format=json", path]
    subprocess.run(command, check=True, capture_output=True)
    frame = re.compile(r"(?:.*/)?(\S+)\(.*?(:\d+|)\)")
    return {
        f'"{thread["name"]}"' if thread["name"] else thread["tid"]: tuple(
            frame.findall(line)[0] for line in thread["stack"]
        )
        for container in json.loads(path.read_text())["threadDump"]["threadContainers"]
        for thread in container["threads"]
        if "VirtualThread.run(" in "".join(thread["stack"][-1:])
    }


def check_listing(text: str, expected: dict[str, Frames]) -> None:
    counts: Counter[Frames] = Counter()
    group = r"^(\d+) virtual threads? \(.*?\)(.*)\n((?:  .*\n)*)"
    for count, members, lines in re.findall(group, text, re.MULTILINE):
        frames = tuple(re.findall(r"^  (\S+)(?: \(.*?(:\d+|)\))?", lines, re.MULTILINE))
        counts[frames] += int(count)
        for member in re.findall(r'".*?"|\d+', members):
            assert frames == expected[member]
    assert counts == Counter(expected.values())


@on(*SETTINGS)
def test_stacks_agree_with_a_thread_dump_while_the_heap_is_collected(version, flags, tmp_path):
    with unmounted(version, flags, 200, "collect") as target:
        # The dump mends references as it goes, so it comes last.
        listings = [harness.unspool("stack", "-p", target.pid, "--tasks") for _ in range(3)]
        expected = dump_with_jcmd(version, target.pid, tmp_path / "threads.json")
    assert len(expected) > 1000
    for listing in listings:
        check_listing(listing.stdout, expected)


@pytest.mark.parametrize("version", [case(21), case(25)])
@pytest.mark.arm64_matrix
def test_states_are_those_of_thread_state(version):
    with unmounted(version, [], 1) as target:
        text = harness.unspool("stack", "-p", target.pid, "--tasks").stdout
    states = {name: state for state, name in re.findall(r'thread \((.*)\): "(\w+)', text)}
    assert (states["sleep"], states["queue0"]) == ("timed waiting", "waiting")
    if version >= 24:
        assert (states["monitor0"], states["wait0"]) == ("blocked", "waiting")


@pytest.mark.parametrize("version", [case(21)])
def test_a_jvm_that_keeps_no_list_of_its_threads_is_reported(version):
    with unmounted(version, ["-Djdk.trackAllThreads=false"], 1) as target:
        result = harness.unspool("stack", "-p", target.pid, "--tasks")
    assert "jdk.trackAllThreads" in result.stderr
    assert "Unmounted.inExecutor" in result.stdout


def record_two_waits(version: int, flags: list[str], *args: int) -> None:
    command = java(jdk(version), ["-Xmx256m", *flags], "TwoWaits", *args)
    with harness.Process(command, ready="ready") as target:
        with harness.recording("-p", target.pid, "-e", "wall", "--tasks", hz=99) as recording:
            harness.wait_until(
                lambda: recording.so_far().containing("Unmounted.stay").samples, "a first look"
            )
            target.send()
            recording.wait_for_task_samples()
            target.send()
            times = target.wait_for(r"long (\d+) short (\d+)")
    waits = recording.profile.containing("TwoWaits.serve")
    for place, true in ("longWait", times[1]), ("shortWait", times[2]):
        ratio = waits.containing(f"TwoWaits.{place}").samples / int(true)
        assert harness.figure(f"JDK {version}, {place} over its true time", ratio) == (
            pytest.approx(1, abs=0.05)
        )
    assert recording.profile.thread("virtual threads").share(lambda stack: stack.marked) < 0.01


@on("g1-wide", "serial", "zgc", "shenandoah")
def test_waits_in_two_places_have_their_true_times(version, flags):
    record_two_waits(version, flags, 50, 20_000)


@pytest.mark.parametrize("version", [case(21), case(25)])
def test_a_sample_of_many_threads_gives_their_true_times(version):
    record_two_waits(version, [], 20_000, 500_000)


@pytest.mark.parametrize(
    ("version", "flags"), [case(21, [], name="g1"), case(25, ["-XX:+UseZGC"], name="zgc")]
)
def test_few_threads_in_a_table_for_many_have_their_true_times(version, flags):
    record_two_waits(version, flags, 400, 100_000, 50_000)


def count_sampled_threads(recording: harness.Recording) -> int:
    return len(recording.so_far("--group-by", "virtual_thread").stacks)


@pytest.mark.parametrize("version", [case(21), case(25)])
def test_a_sample_is_fair_to_every_kind_of_container(version):
    shares = {"inRoot": 0.2, "inExecutor": 0.2, "inScope": 0.2, "inInnerScope": 0.4}
    with unmounted(version, [], 5000) as target:
        with harness.recording("-p", target.pid, "-e", "wall", "--tasks", hz=99) as recording:
            harness.wait_until(lambda: count_sampled_threads(recording) > 5000, "enough looks")
    tasks = recording.profile.thread("virtual threads")
    found = {name: tasks.containing(f"Unmounted.{name}").samples / tasks.samples for name in shares}
    assert found == pytest.approx(shares, abs=0.05)


@pytest.mark.parametrize("version", [case(21), case(24), case(25)])
def test_only_those_at_locks_count_as_contention_and_have_the_locks_class(version):
    locks = "java.util.concurrent.locks"
    expected = {
        f"{locks}.ReentrantLock$NonfairSync",
        f"{locks}.ReentrantReadWriteLock$NonfairSync",
        f"{locks}.StampedLock",
        *(["Unmounted"] if version >= 24 else []),
    }
    with unmounted(version, [], 1) as target:
        with harness.recording("-p", target.pid, "-e", "lock") as recording:
            harness.wait_until(
                lambda: recording.so_far().thread("virtual threads").samples, "a look"
            )
    assert {stack.frames[-1] for stack in recording.profile.thread("virtual threads")} == expected
