"""unspool lets go of a file when its last user is gone: it pins no volume and no disk space."""

import contextlib
import re
import shutil
import subprocess
import time

import agents
import harness
import pytest
from chains import MAIN

SPIN = 150  # milliseconds


@contextlib.contextmanager
def watched_shell(folder):
    """A shell that runs the lines that it is sent, and an agent that samples it."""
    with harness.Process(["sh"]) as shell:
        options = "-p", shell.pid, "-F", harness.HZ, "--interval", "1s"
        with agents.running(folder, *options) as (agent, _):
            yield shell, agent


def wait_for_release(agent, folder, what):
    def holds():
        return any(path.is_relative_to(folder) for path in harness.open_files(agent.pid))

    start = time.monotonic()
    agent.wait_until(lambda: not holds(), "it let go")
    harness.figure(f"seconds until {what} is let go", time.monotonic() - start)


@pytest.fixture
def volume(tmp_path):
    harness.require_bpf()
    folder = tmp_path / "volume"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=False).returncode:
        pytest.skip("nothing can be mounted here")
    yield folder
    subprocess.run(["umount", "--lazy", "--quiet", folder], check=False)


def copy_with_debug_file(source, folder):
    program, debug = folder / source.name, folder / "app.debug"
    objcopy = harness.program("objcopy")
    subprocess.run([objcopy, "--only-keep-debug", source, debug], check=True)
    subprocess.run([objcopy, "-S", f"--add-gnu-debuglink={debug}", source, program], check=True)
    return program


def test_a_volume_can_be_unmounted_after_its_program_has_ended_and_names_return_with_it(
    volume, tmp_path
):
    program = copy_with_debug_file(harness.workload("native/life"), volume)
    with watched_shell(tmp_path / "out") as (shell, agent):
        # The second run needs names and lines that the first did not read.
        for turn, steps in enumerate([f"spin {SPIN}", f"threads {SPIN}"], 1):
            shell.send(f"{program} {steps} wait")
            shell.wait_for(r"(ready\n)" + f"{{{turn}}}")
            agent.wait_until(
                lambda: volume / "app.debug" in harness.open_files(agent.pid), "a hold"
            )
            shell.send()
            wait_for_release(agent, volume, "an ended program")
        subprocess.run(["umount", volume], check=True)
        assert agent.stop() == 0
    profile = agents.stacks(tmp_path / "out")
    profile.containing("main").containing("spin").score([*MAIN, "spin"]).require(right=1)
    lines = agents.stacks(tmp_path / "out", "--lines")
    with_lines = lines.where(lambda s: any(re.match(r"in_thread .*life.c:", f) for f in s.frames))
    assert with_lines.samples == profile.containing("in_thread").samples > 100


def test_a_library_is_let_go_when_it_is_unloaded_and_lends_no_names_to_the_next(volume, tmp_path):
    red = shutil.copy(harness.workload("native/plugin-red.so"), volume)
    blue = harness.workload("native/plugin-blue.so")
    steps = f"load {red} call {SPIN} wait unload wait load {blue} name later call {SPIN} wait"
    with watched_shell(tmp_path / "out") as (shell, agent):
        shell.send(f"{harness.workload('native/life')} {steps}")
        shell.wait_for("ready\n")
        agent.wait_until(lambda: red in map(str, harness.open_files(agent.pid)), "a hold")
        shell.send()
        wait_for_release(agent, volume, "an unloaded library")
        subprocess.run(["umount", volume], check=True)
        shell.send()
        shell.wait_for(r"(ready\n){3}")
        assert agent.stop() == 0
    later = agents.stacks(tmp_path / "out").process("later").containing("spin")
    later.score([*MAIN, "call_libraries", "plugin_entry", "blue", "spin"]).require(right=1)
