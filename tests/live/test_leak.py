"""`-e leak` and leaks.bt. The truth is what the workload says that each of its functions holds."""

import contextlib
import http.client
import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import harness
import hotspot_truth
import pytest
from harness import Process, Profile, Word, record, recording, workload
from nodes import Node

LEAK = ("-e", "leak")
EVERY_CALL = (*LEAK, "--sample-bytes", "0")
DRIPPED = 4000 * 4000
TRADED = (64 + 3) * 1000  # the most that by_trading() holds at any moment
REQUESTS = 6000


def holds(steps: str, build: str = "holds") -> list[Word]:
    return [workload(f"leak/{build}"), *steps.split()]


def truth(output: str) -> dict[str, int]:
    return {name: int(size) for name, size in re.findall(r"^holds (\w+) (\d+)$", output, re.M)}


def by_function(profile: Profile) -> dict[str, int]:
    """The bytes under each of the workload's functions that allocate."""
    found: Counter[str] = Counter()
    for stack in profile:
        found.update({name: stack.count for name in stack.frames if name.startswith("by_")})
    return dict(found)


def go_on(target: Process, waits: int) -> None:
    """Lets the workload run until it has come to its step `wait` this many times."""
    target.send()
    target.wait_for(f"waiting {waits}")


@pytest.mark.vm
@pytest.mark.parametrize("build", ["holds", pytest.param("holds-musl", marks=pytest.mark.matrix)])
@pytest.mark.arm64_matrix
def test_a_command_leaks_exactly_what_it_holds_at_its_exit(build: str) -> None:
    result = record(holds("exec family mappings child", build), options=EVERY_CALL)

    assert by_function(result.profile) == truth(result.stdout)
    assert len(truth(result.stdout)) == 22
    assert result.stats["lost"] == 0


@pytest.mark.matrix
def test_leaks_are_sampled_beside_allocations_and_cpu_time() -> None:
    result = record(
        holds("crowd drip disperse"), options=["-e", "malloc", *LEAK, "-e", "cpu-clock"]
    )
    allocated, leaked = (by_function(result.folded("--event", e)) for e in ("malloc", "leak"))

    # With about 490 samples, a quarter is six standard deviations.
    assert leaked == {"by_dripping": pytest.approx(DRIPPED, rel=0.25)}
    assert allocated["by_dripping"] == leaked["by_dripping"]
    assert allocated["by_crowd"] > 0
    assert result.folded("--event", "cpu-clock").containing("by_crowd").samples > 0


def test_a_running_process_shows_only_its_new_blocks_and_not_an_ended_child() -> None:
    with Process(holds("drip wait family child wait"), ready="waiting 1") as target:
        with recording("-p", target.pid, *EVERY_CALL) as result:
            go_on(target, 2)
        expected = truth(target.stdout)
    del expected["by_dripping"], expected["by_child"]

    assert by_function(result.profile) == expected
    assert "leaves out the blocks of 1 process that ended" in result.stderr


@pytest.mark.matrix
def test_a_command_that_outlives_the_run_does_not_show_a_child_that_ended_long_ago() -> None:
    with recording(*EVERY_CALL, "--", *holds("child trade wait"), ready="waiting 1") as result:
        command = Path(f"/proc/{result.recorder}/task/{result.recorder}/children").read_text()
        # On any number of CPUs, three threads take more than a second for this.
        harness.wait_for_cpu(int(command), 3.5)

    assert set(by_function(result.profile)) - {"by_trading"} == {"by_parent"}
    assert "leaves out the blocks of 1 process that ended" in result.stderr


@pytest.mark.matrix
def test_a_block_has_the_time_of_its_allocation() -> None:
    with Process(holds("wait family wait drip"), ready="waiting 1") as target:
        with recording("-p", target.pid, *EVERY_CALL, until_exit=True) as result:
            go_on(target, 2)
            harness.wait_until_idle(result.recorder)
            early = truth(target.stdout)
            target.send()
    low, high = 0, harness.TIMEOUT * 1000
    found = by_function(result.profile)
    assert found == {**early, "by_dripping": DRIPPED}

    while found != early and high - low > 1:
        middle = (low + high) // 2
        found = by_function(result.so_far("--to", f"{middle}ms"))
        low, high = (low, middle) if "by_dripping" in found else (middle, high)
    assert found == early


@pytest.mark.matrix
def test_blocks_that_threads_trade_until_the_end_are_not_leaks() -> None:
    with Process(holds("trade wait"), ready="waiting 1") as target:
        with recording("-p", target.pid, *EVERY_CALL) as result:
            harness.wait_for_cpu(target.pid, 0.3)
            target.popen.send_signal(signal.SIGSTOP)
            harness.wait_until_idle(result.recorder)
            target.popen.send_signal(signal.SIGCONT)

    assert 0 < by_function(result.profile)["by_trading"] <= TRADED


@pytest.mark.matrix
def test_memory_does_not_grow_with_blocks_that_were_freed() -> None:
    with Process(holds("trade wait"), ready="waiting 1") as target:
        with recording("-p", target.pid, *EVERY_CALL, "--buffer", 4) as result:
            harness.wait_for_cpu(target.pid, 3)
            early = harness.peak_megabytes(result.recorder)
            harness.wait_for_cpu(target.pid, 20)
            late = harness.peak_megabytes(result.recorder)

    assert harness.figure("growth in MiB", late - early) < 8
    assert by_function(result.profile)["by_trading"] <= TRADED


def test_a_crowded_table_samples_less_and_reports_nothing_freed() -> None:
    result = record(
        holds("crowd drip disperse"), options=[*EVERY_CALL, "--memory", 120, "--buffer", 32]
    )

    assert "the table of -e leak was crowded" in result.stderr
    assert set(by_function(result.profile)) == {"by_dripping"}
    assert by_function(result.profile)["by_dripping"] == pytest.approx(DRIPPED, rel=0.25)


@pytest.mark.matrix
def test_threads_that_unmap_one_mapping_together_leave_nothing_of_it() -> None:
    result = record(holds("share"), options=EVERY_CALL)

    assert by_function(result.profile) == truth(result.stdout) != {}


@pytest.mark.matrix
def test_mappings_that_find_no_room_are_counted_and_not_reported() -> None:
    result = record(holds("scatter"), options=EVERY_CALL)

    assert by_function(result.profile) == truth(result.stdout) != {}
    assert f"no room for {17000 - 16384} sampled blocks" in result.stderr


@pytest.mark.matrix
@pytest.mark.parametrize(
    "words", [["ls", "-lR", "/usr/include/linux"], ["bash", "-c", "a=({1..2000}); unset 'a[7]'"]]
)
def test_a_real_program_holds_what_valgrind_finds_at_its_exit(words: list[str]) -> None:
    def under_valgrind(*command: Word) -> subprocess.CompletedProcess[str]:
        tool = [harness.program("valgrind"), "--run-libc-freeres=no", "--run-cxx-freeres=no"]
        line = [str(word) for word in (*tool, *command)]
        return subprocess.run(line, env={}, capture_output=True, text=True, check=True)

    command: list[Word] = [harness.program(words[0]), *words[1:]]
    (size,) = re.findall(r"in use at exit: ([\d,]+) bytes", under_valgrind(*command).stderr)
    # A shell copies its environment, to which valgrind adds.
    variables = under_valgrind(harness.program("env")).stdout.splitlines()
    preload = next(each for each in variables if each.startswith("LD_PRELOAD="))
    variables[variables.index(preload)] = preload.replace("LD_PRELOAD", "NO_PRELOAD")
    result = record(["env", "-i", *variables, *command], options=EVERY_CALL)

    assert result.profile.samples == int(size.replace(",", ""))


@pytest.mark.matrix
def test_lost_samples_of_held_blocks_are_counted() -> None:
    with Process(holds("wait crowd drip disperse wait"), ready="waiting 1") as target:
        with recording("-p", target.pid, *EVERY_CALL, "--buffer", 1) as result:
            os.kill(result.recorder, signal.SIGSTOP)
            go_on(target, 2)
            os.kill(result.recorder, signal.SIGCONT)

    assert by_function(result.so_far()) == {}
    assert "the samples of 4000 held blocks were lost" in result.stderr


@pytest.mark.matrix
def test_a_process_that_leaves_the_cgroup_holds_nothing() -> None:
    with Node() as node:
        steps = "wait crowd wait disperse wait"
        leaver, stayer = (node.start(holds(steps), ready="waiting 1") for _ in range(2))
        (node.cgroup / "inner").mkdir()
        for target in leaver, stayer:
            (node.cgroup / "inner/cgroup.procs").write_text(str(target.pid))
        with recording("--cgroup", node.cgroup / "inner", *EVERY_CALL) as result:
            go_on(leaver, 2)
            go_on(stayer, 2)
            (node.cgroup / "cgroup.procs").write_text(str(leaver.pid))
            go_on(leaver, 3)

    assert by_function(result.profile) == {"by_crowd": 50000 * 32}


def send_requests(server: Process) -> None:
    port = int(server.wait_for(r"^port (\d+)")[1])
    for _ in range(REQUESTS // 100):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            for number in range(100):
                connection.request("GET", f"/order/{number}")
                assert b"signature" in connection.getresponse().read()


def serve(command: list[Word], is_launched: bool, path: Path) -> harness.Stack:
    """Records a server with default flags, and returns the stack that holds the most."""
    words: list[Word] = ["record", *LEAK, "-o", path]
    with contextlib.ExitStack() as running:
        if is_launched:
            recorder = server = running.enter_context(harness.start(*words, "--", *command))
        else:
            server = running.enter_context(Process(command, ready="^port"))
            recorder = running.enter_context(harness.start(*words, "-p", server.pid))
            recorder.wait_until(lambda: harness.is_sampling(recorder.pid), "sampling began")
        send_requests(server)
        recorder.stop()
    profile = Profile.parse(harness.Recording(path).report("--format", "folded"))
    top, *others = sorted(profile, key=lambda stack: -stack.count)
    harness.figure("the top two stacks, in bytes", [top.count, *(s.count for s in others[:1])])

    # With about 190 samples, a half is more than six standard deviations.
    leaked = profile.containing("new_context")
    assert leaked.samples == pytest.approx(REQUESTS * 1024, rel=0.5)
    assert not any(stack.truncated == "missing runtime frames" for stack in leaked)
    return top


@pytest.mark.matrix
@pytest.mark.parametrize("is_launched", [False, True])
def test_the_leak_of_a_python_extension_is_the_top_stack(is_launched: bool, tmp_path: Path) -> None:
    folder = workload("leak/signing.so").parent
    command = [harness.program("python3"), workload("leak/server.py"), folder]
    top = serve(command, is_launched, tmp_path / "out")

    chain = [..., "Handler.do_GET", ..., "sign", "signature_of", "new_context"]
    assert not top.marked and harness.matches(top.frames, chain), top


@pytest.mark.matrix
@pytest.mark.parametrize("is_launched", [False, True])
@pytest.mark.parametrize("version", [17, 21, 25])
def test_the_leak_of_a_native_method_is_the_top_stack(
    version: int, is_launched: bool, tmp_path: Path
) -> None:
    folder = workload("leak/Server.class").parent
    java = hotspot_truth.jdk(version) / "bin/java"
    # What a JVM allocates as it starts grows with the machine, so this one acts as on a large one.
    command = [
        java,
        "-XX:ActiveProcessorCount=32",
        "-cp",
        folder,
        f"-Djava.library.path={folder}",
        "Server",
    ]
    top = serve(command, is_launched, tmp_path / "out")

    native = ["Java_Server_sign", "signature_of", "new_context"]
    chain = [..., "java.lang.Thread.run", ..., "Server.handle", "Server.sign", *native]
    assert not top.marked and harness.matches(top.frames, chain), top


def run_script(steps: str, *options: Word) -> tuple[dict[str, int], dict[str, int], str]:
    """What leaks.bt reports, the truth, and all messages."""
    words = ["trace", "--tool", "leaks", "-f", "folded", *options, "--", *holds(steps)]
    result = harness.unspool(*words)
    return by_function(Profile.parse(result.stdout)), truth(result.stderr), result.stderr


def test_the_script_follows_the_whole_family() -> None:
    found, expected, _ = run_script("exec family child")
    assert found == expected and len(expected) == 17


@pytest.mark.matrix
def test_the_script_finds_a_leak_beside_many_blocks_that_are_freed() -> None:
    found, expected, messages = run_script("crowd drip disperse")
    assert found == expected == {"by_dripping": DRIPPED}
    assert "dropped" not in messages


@pytest.mark.matrix
def test_the_script_counts_what_its_full_map_drops_and_reports_nothing_freed() -> None:
    found, _, messages = run_script("drip family", "--max-keys", 1000)
    assert found == {"by_dripping": 1000 * 4000}
    assert re.search(r"full, so 30\d\d blocks were dropped", messages)
