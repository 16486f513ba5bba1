"""The agent goes on, with true counts, whatever is done to its folder."""

import re
import subprocess
import threading
from pathlib import Path

import agents
import backends
import harness
import pytest
from agents import dropped
from backends import Backend, Reply, total

FAST = ("-F", 499, "--interval", "100ms")


@pytest.fixture
def busy():
    command = [harness.workload("native/shapes"), "chain", 600_000]
    with harness.Process(command, ready="ready") as process:
        yield process


def start_unshared(folder, target, set_up="true"):
    """An agent in a mount namespace of its own, after a shell command that gets the folder."""
    harness.require_bpf()
    unshared = ["unshare", "-m", "sh", "-c", f'{set_up} && exec "$@"', folder]
    options = ["--dir", folder, "--listen=none", *FAST, "-p", target.pid]
    return harness.Process([*unshared, harness.UNSPOOL, "agent", *options])


def written(folder):
    return agents.intervals(folder, "unspool")


def summary(agent):
    """The samples that were taken, dropped and left in the folder."""
    return map(int, re.findall(r"(\d+) samples, .* (\d+) dropped, (\d+) in", agent.stderr)[0])


def remove(folder):
    """Tries again if the agent adds a file meanwhile."""
    subprocess.run(["sh", "-c", 'until rm -r "$0"; do :; done', folder], capture_output=True)


def remake(folder):
    remove(folder)
    folder.mkdir(exist_ok=True)


def remove_parent(folder):
    remove(folder.parent)


def rename(folder):
    folder.rename(folder.with_name("old"))


def empty(folder):
    for path in *folder.glob("*.data"), folder / ".unspool-lock":
        path.unlink()


@pytest.mark.parametrize("disturb", [remake, remove_parent, rename, empty])
def test_it_goes_on_writing_at_the_path_and_counts_what_went(tmp_path, busy, disturb):
    folder = tmp_path / "parent/folder"
    with agents.running(folder, *FAST, "-p", busy.pid) as (agent, url):
        before = agent.wait_until(lambda: written(folder), "it wrote")
        disturb(folder)
        agent.wait_until(lambda: len(written(folder)) >= 3, "it wrote again")
        agent.wait_until(lambda: dropped(backends.metrics(url), "removed"), "it counted")
        second = "agent", "--dir", folder, "--listen=none", "-p", busy.pid
        assert "another agent uses" in harness.unspool(*second, status=1).stderr
        assert agent.stop() == 0
    taken, gone, left = summary(agent)
    assert taken == gone + left and gone >= sum(before.values())
    assert left == sum(written(folder).values())


def test_it_moves_into_a_file_system_that_is_mounted_over_its_folder(tmp_path, busy):
    with start_unshared(tmp_path, busy) as agent:
        agent.wait_until(lambda: written(tmp_path), "it wrote")
        mount = ["nsenter", "-m", "-t", str(agent.pid), "mount", "-t", "tmpfs", "new", tmp_path]
        subprocess.run(mount, check=True)
        agent.wait_until(lambda: written(Path(f"/proc/{agent.pid}/root{tmp_path}")), "it moved")
        assert agent.stop() == 0
    taken, gone, left = summary(agent)
    assert taken == gone + left and gone == sum(written(tmp_path).values())


def test_it_waits_while_the_path_cannot_be_a_folder(tmp_path, busy):
    folder, link = tmp_path / "folder", tmp_path / "link"
    folder.mkdir()

    def point_at(target):
        (tmp_path / "new").symlink_to(target)
        (tmp_path / "new").replace(link)

    point_at(folder)
    with agents.running(link, *FAST, "-p", busy.pid) as (agent, url):
        point_at("/dev/null")
        agent.wait_for("cannot write to .*: Not a directory")
        agent.wait_until(lambda: dropped(backends.metrics(url), "disk"), "it counted")
        before = written(folder)
        point_at(folder)
        agent.wait_until(lambda: written(folder) != before, "it wrote again")


def test_it_ends_for_a_restart_when_its_folder_was_a_mount_of_one_that_is_gone(tmp_path, busy):
    """The DaemonSet's folder is such a mount."""
    for name in "node", "mount":
        (tmp_path / name).mkdir()
    with start_unshared(tmp_path / "mount", busy, 'mount --bind "$0/../node" "$0"') as agent:
        agent.wait_until(lambda: written(tmp_path / "node"), "it wrote")
        remake(tmp_path / "node")
        assert agent.wait() == 1
    assert "so that a restart makes it" in agent.stderr


def test_a_push_that_is_under_way_when_the_folder_goes_counts_once(tmp_path, busy):
    folder, release = tmp_path / "folder", threading.Event()
    with (
        Backend(answer=lambda request: (request.samples and release.wait(), Reply())[1]) as backend,
        agents.running(folder, backend.option, *FAST, "-p", busy.pid) as (agent, url),
    ):
        agent.wait_until(lambda: len(backend.requests) > 1, "a push began")
        agent.wait_until(lambda: len(agents.intervals(folder)) >= 3, "intervals waited")
        remake(folder)
        agent.wait_until(lambda: agents.intervals(folder), "it wrote again")
        release.set()
        agent.wait_until(lambda: backends.metrics(url)["unspool_pushes_total"] > 2, "it pushed")
        assert agent.stop() == 0
    taken, gone, left = summary(agent)
    assert taken == total(backend.samples) + gone + left and gone
    assert left == sum(agents.intervals(folder).values())
