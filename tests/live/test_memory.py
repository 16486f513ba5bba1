"""`--memory` holds whatever the target maps, and one slow file delays only its own samples."""

import contextlib
import http.server
import os
import re
import shutil
import subprocess
import threading
import time

import agents
import backends
import chains
import harness
import nodes
import pytest

CHAIN = [*chains.MAIN, "chain", "middle", "inner", "spin"]
FOR_EVER = 600_000


def is_spinning(stack):
    return "spin" in stack.frames


def test_a_budget_that_is_too_small_is_refused_with_one_that_works(tmp_path):
    command = [harness.workload("native/shapes"), "chain", 300]
    record = "record", "-F", harness.HZ, "-o", tmp_path / "unspool.data", "--memory"
    refusal = harness.unspool(*record, 8, "--", *command, status=1)
    assert "ready" not in refusal.stdout
    least = re.findall(r"--memory 8 is too little.*give at least (\d+)", refusal.stderr)[0]
    harness.unspool(*record, least, "--", *command)
    spinning = harness.Recording(tmp_path / "unspool.data").profile.where(is_spinning)
    assert spinning.samples
    assert all(harness.matches(stack.frames, [*CHAIN, ...]) or stack.marked for stack in spinning)
    assert not all(stack.marked for stack in spinning)


@pytest.mark.parametrize("command", ["record", "top", "trace", "agent"])
@pytest.mark.parametrize("value", ["0", "1G", ""])
def test_a_budget_that_is_no_number_of_mebibytes_is_a_usage_error(command, value):
    assert "--memory" in harness.unspool(command, "--memory", value, status=2).stderr


@pytest.mark.parametrize(
    ("options", "least", "most"),
    [
        ((), 256, 256),
        (("--table-memory", 64), 256, 256),
        (("--table-memory", 600), 1200, 1400),
        (("--table-memory", 600, "--memory", 128), 128, 128),
        (("--buffer", 256), 384, 512),
    ],
)
def test_the_default_budget_gives_way_to_other_options(tmp_path, options, least, most):
    with (
        harness.Process(["sleep", FOR_EVER]) as idle,
        agents.running(tmp_path, "-p", idle.pid, *options) as (agent, url),
    ):
        limit = agent.wait_until(
            lambda: backends.metrics(url)["unspool_memory_limit_bytes"], "the first metrics"
        )
    assert least <= limit / 2**20 <= most


def with_large_dwarf(folder, megabytes):
    """The workload `shapes`, with that much more in the DWARF that its lines are read from."""
    program, strings = folder / "large", folder / "strings"
    objcopy = [harness.program("objcopy"), harness.workload("native/shapes"), program]
    subprocess.run([*objcopy, "--dump-section", f".debug_str={strings}"], check=True)
    os.truncate(strings, megabytes << 20)
    subprocess.run([*objcopy, "--update-section", f".debug_str={strings}"], check=True)
    return program


def test_with_more_dwarf_than_the_budget_lines_go_and_stacks_stay(tmp_path):
    budget, count, large = 128, 12, with_large_dwarf(tmp_path, 16)
    with contextlib.ExitStack() as stack:
        pids = []
        for number in range(count):
            command = [shutil.copy(large, tmp_path / f"image{number}"), "chain", FOR_EVER]
            pids.append(stack.enter_context(harness.Process(command, ready="ready")).pid)
        target = "-p", ",".join(map(str, pids)), "--memory", budget, "--buffer", 4
        with harness.recording(*target) as recording:
            recording.wait_for_samples(pids[-1], harness.SAMPLES // count)
            harness.wait_until(
                lambda: all(
                    recording.so_far().process(f"image{number}").samples for number in range(count)
                ),
                "every image to be named",
            )
            peak = harness.peak_megabytes(recording.recorder)
    recording.profile.score([*CHAIN, ...]).require(right=0.99, wrong=0.002)
    lines = recording.report("--format", "folded", "--lines")
    assert re.search(r";middle[^;]*shapes\.c", lines)
    assert ";middle;" in lines
    assert recording.stderr.count("memory is short, so some frames get no source lines") == 1
    assert re.search(rf"to stay within {budget} MiB: \d+ frames without lines\n", recording.stderr)
    assert harness.figure(f"peak MiB with --memory {budget}", peak) < budget or harness.SANITIZED


@contextlib.contextmanager
def debuginfod_that_hangs(build_id):
    """Gives its address, and two events: it has been asked for that file, and it may answer."""
    asked, release = threading.Event(), threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if build_id in self.path:
                asked.set()
                release.wait()
            with contextlib.suppress(OSError):
                self.send_error(404)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked, release
        finally:
            release.set()
            server.shutdown()


@pytest.mark.parametrize("answers", [True, False])
def test_a_file_whose_names_do_not_come_delays_only_its_own_samples(tmp_path, answers):
    slow_file = harness.workload("native/shapes-bare")
    notes = subprocess.check_output([harness.program("readelf"), "-n", slow_file], text=True)
    with (
        debuginfod_that_hangs(re.findall(r"Build ID: (\w+)", notes)[0]) as (url, asked, release),
        harness.Process([slow_file, "chain", FOR_EVER], ready="ready") as slow,
        harness.Process(
            [harness.workload("native/shapes"), "chain", FOR_EVER], ready="ready"
        ) as other,
    ):
        env = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(tmp_path), **backends.DIRECT}
        with harness.recording("-p", f"{slow.pid},{other.pid}", env=env) as recording:
            assert asked.wait(harness.TIMEOUT)
            harness.wait_until(
                lambda: recording.so_far().process("shapes").samples >= harness.SAMPLES,
                "the other process's samples",
            )
            assert not recording.so_far().process("shapes-bare").samples
            if answers:
                release.set()
    recording.profile.process("shapes").score([*CHAIN, ...]).require(right=0.99, wrong=0.002)
    delayed = recording.profile.process("shapes-bare")
    assert recording.stats["lost"] == 0
    assert ("could not be read in time" in recording.stderr) != answers
    if answers:
        delayed.require_share(is_spinning, above=0.99)
    else:
        assert delayed.samples
        assert all(stack.marked for stack in delayed)


PYTHON_JOB = """
import json, time
def job():
    end = time.process_time() + {}
    while time.process_time() < end:
        json.dumps([{{"a": i}} for i in range(100)])
print("ready", flush=True)
input()
job()
print("done", flush=True)
input()
"""


@pytest.mark.matrix
def test_the_agent_stays_small_and_answers_beside_200_unstripped_images(tmp_path):
    home, folder, waits = harness.matrix("python-3.14"), tmp_path / "agent", []
    with nodes.Node() as node:
        images = []
        for number in range(200):
            image = shutil.copy(home / "bin/python3.14", tmp_path / f"python{number}")
            command = ["env", f"PYTHONHOME={home}", image, "-Sc", PYTHON_JOB.format(0.2)]
            images.append(node.start_in("", command))
            image.unlink()
        other = node.start_in("", [harness.workload("native/shapes"), "chain", FOR_EVER])
        with agents.running(folder, "--cgroup", node.cgroup, "-F", 99) as (agent, url):

            def all_are_done():
                began = time.monotonic()
                backends.metrics(url)
                waits.append(time.monotonic() - began)
                return all("done" in image.stdout for image in images)

            for image in images:
                image.send()
            agent.wait_until(all_are_done, "the images had run")
            other.kill()
            harness.wait_until_idle(agent.pid)
            megabytes = harness.peak_megabytes(agent.pid) + harness.map_megabytes(agent.pid)
            assert agent.stop() == 0
    assert " 0 lost" in agent.stderr
    everything = agents.stacks(folder)
    # While it exits, it has no user frames.
    others = agents.stacks(folder, "-p", other.pid).where(lambda s: s.frames or s.marked)
    score = others.score([*chains.MAIN, "chain", ...])
    assert score.right.samples == others.samples > 0, f"{score}\n{score.marked}\n{score.wrong}"
    whole = everything.share(lambda stack: not stack.marked)
    harness.figure("200 images, share of whole stacks", whole)
    assert harness.figure("200 images, slowest answer in s", max(waits)) < 2
    assert harness.figure("200 images, agent's MiB", megabytes) < 256
