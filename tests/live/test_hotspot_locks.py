"""The monitors and locks that Java threads wait for, and their owners, as jstack has them."""

import re
import subprocess

import harness
import pytest
from hotspot_truth import LONG_TERM, MODES, SHORT_TERM, case, java, jdk

EXPERIMENTAL = "-XX:+UnlockExperimentalVMOptions"
# It is told to move all that it can.
ZGC = [*MODES["zgc"], "-XX:ZFragmentationLimit=0"]
# The flags, and the releases that they are run on.
SETTINGS = {
    "default": ([], (*LONG_TERM, *SHORT_TERM)),
    "wide": (["-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers"], LONG_TERM),
    "biased": (["-XX:+UseBiasedLocking", "-XX:BiasedLockingStartupDelay=0"], (8, 11, 17)),
    "monitors-only": ([EXPERIMENTAL, "-XX:LockingMode=0"], (21, 25)),
    "stack-locks": ([EXPERIMENTAL, "-XX:LockingMode=1"], (24, 25)),
    "lightweight": ([EXPERIMENTAL, "-XX:LockingMode=2"], (21,)),
    "compact": (["-XX:+UseCompactObjectHeaders"], (25,)),
    "zgc": (ZGC, (17, 21, 23, 25)),
    "lightweight-zgc": ([*ZGC, "-XX:LockingMode=2"], (21,)),
    "shenandoah": (["-XX:+UseShenandoahGC"], (17, 21, 25)),
}

# By a thread's name: the kind of lock, its class, and its owner's name.
Waits = dict[str, tuple[str, str, str]]


def waits_in_jstack(dump: str) -> Waits:
    awaited, owners = {}, {}
    threads = dump.partition("Found one Java-level deadlock")[0]
    for name, text in re.findall(r'^"(.*?)"(.*?)(?=^"|\Z)', threads, re.MULTILINE | re.DOTALL):
        wait = re.search(
            r"- (waiting to (?:re-)?lock.*?|parking to wait for) +<(\w+)> \(a (.*)\)", text
        )
        # JDK 8 has no words of its own for a thread that was notified.
        if "State: BLOCKED" in text and not wait:
            wait = re.search(r"- (waiting on) <(\w+)> \(a (.*)\)", text)
        given_up = re.findall(r"- waiting (?:on|to re-lock in wait\(\)) <(\w+)>", text)
        for address in re.findall(r"- (?:locked )?<(\w+)>", text):
            if address not in given_up:
                owners[address] = name
        if wait:
            awaited[name] = wait.groups()
    return {
        name: ("lock" if how.startswith("parking") else "monitor", class_name, owners[address])
        for name, (how, address, class_name) in awaited.items()
        if address in owners
    }


def waits_in_stack(dump: str) -> Waits:
    line = r'^Lock: thread \d+ "(.*?)" waits for (\w+) \w+ \((.*?)\)(?:, held by .*?"(.*)")?$'
    return {name: (kind, of, by) for name, kind, of, by in re.findall(line, dump, re.MULTILINE)}


@pytest.mark.parametrize(
    ("version", "setting"),
    [
        case(version, setting, name=setting, quick=setting == "default")
        for setting, (_, versions) in SETTINGS.items()
        for version in versions
    ],
)
@pytest.mark.arm64_matrix
def test_locks_owners_and_deadlocks_agree_with_jstack(version, setting):
    command = java(jdk(version), SETTINGS[setting][0], "Contended")
    with harness.Process(command, ready="ready") as target:
        # jstack mends references and owners as it goes, so it comes second.
        ours = harness.unspool("stack", "-p", target.pid).stdout
        jstack = [jdk(version) / "bin/jstack", "-l", str(target.pid)]
        theirs = subprocess.run(jstack, capture_output=True, text=True, check=True).stdout
    expected = waits_in_jstack(theirs)
    assert len(expected) == 9
    assert waits_in_stack(ours) == expected
    rings = re.findall(r"Found one Java-level deadlock:(.*?)Java stack", theirs, re.DOTALL)
    assert len(rings) == 2
    assert sorted(sorted(set(re.findall(r'"(.*?)"', ring))) for ring in rings) == sorted(
        sorted(set(re.findall(r'"(.*?)"', line))) for line in re.findall("Deadlock: .*", ours)
    )


@pytest.mark.parametrize("version", [case(21), case(24), case(25)])
def test_a_virtual_thread_is_named_as_an_owner(version):
    with harness.Process(java(jdk(version), [], "Contended", "virtual"), ready="ready") as target:
        number = target.wait_for(r"owner (\d+)")[1]
        waits = waits_in_stack(harness.unspool("stack", "-p", target.pid).stdout)
    owners = [waits[name][2] for name in ("takes", "enters inflated", "enters")]
    if version < 24:
        # It keeps its carrier while it holds a monitor.
        assert owners == ["ForkJoinPool-1-worker-1"] * 3
    else:
        # A monitor that was made for a lock that was held already has no owner on record.
        assert owners == ["owner 0", f"virtual thread #{number}", ""]
