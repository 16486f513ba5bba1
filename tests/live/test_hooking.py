"""Probes of memory and exceptions reach every process and file of the target, and no other."""

import contextlib
import os
import shutil
from pathlib import Path

import agents
import harness
import nodes
import pytest

EVERY_CALL = ("-e", "malloc", "--sample-bytes=0")
BLOCK = 1000  # the size of each that agent/errands allocates
MUSL = Path(harness.MUSL_LOADER)


def workload(name):
    return harness.workload(f"agent/{name}")


def has_probes(pid, name="libc.so"):
    """Whether a process's code differs from that in a file whose path has `name` in it."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, modes, offset, *_ = line.split()
            if "x" in modes and name in line:
                start, end = (int(each, 16) for each in span.split("-"))
                with open(f"/proc/{pid}/map_files/{start:x}-{end:x}", "rb") as file:
                    code = os.pread(file.fileno(), end - start, int(offset, 16))
                if os.pread(memory.fileno(), len(code), start) != code:
                    return True
    return False


def wait_for_probes(recorder, pid, name="libc.so"):
    harness.wait_until(lambda: has_probes(pid, name), f"probes in {name}")
    harness.wait_until_idle(recorder)


def holds(recorder, name):
    return any(name in str(path) for path in harness.open_files(recorder))


def wait_until_searched(recorder, name):
    """Only a file with hooks gets a lease."""

    def has_lease():
        for entry in Path(f"/proc/{recorder}/fd").iterdir():
            with contextlib.suppress(OSError):
                info = Path(f"/proc/{recorder}/fdinfo/{entry.name}")
                if name in os.readlink(entry) and "LEASE  ACTIVE" in info.read_text():
                    return True
        return False

    harness.wait_until(has_lease, f"the search of {name}")
    harness.wait_until_idle(recorder)


def count_events(pid):
    """Its perf events, beyond those that each CPU takes."""
    links = []
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            links.append(os.readlink(entry))
    return links.count("anon_inode:[perf_event]") - 4 * os.sysconf("SC_NPROCESSORS_CONF")


def total(recording, function, *options):
    return recording.folded(*options).containing(function).samples


def all_bytes(recording):
    """By the size of the blocks, since a brief process may be gone before its stack has names."""
    return recording.folded("--label", f"bytes={BLOCK}").samples


def move_into(cgroup, pid):
    (cgroup / "cgroup.procs").write_text(str(pid))


def test_probes_follow_forks_execs_and_new_libraries_and_spare_other_processes(tmp_path):
    library = shutil.copy(workload("thrower-static.so"), tmp_path)
    with agents.errands() as target, agents.errands() as other:
        with harness.recording("-p", target.pid, *EVERY_CALL, "-e", "exception") as recording:
            target.do("churn 7", "fork 20", "run 30", f"load {library}")
            wait_for_probes(recording.recorder, target.pid, "thrower")
            other.do(f"load {library}", "churn 5", "throw 5")
            os.utime(library)
            target.do("throw 3", f"exec {workload('errands')}", f"load {library}", "churn 100")
            harness.wait_until_idle(recording.recorder)
            os.unlink(library)
            target.do("throw 40")
            assert not has_probes(other.pid, "/") and not has_probes(recording.recorder)
        assert not has_probes(target.pid, "/")
    assert all_bytes(recording) == 157 * BLOCK
    assert total(recording, "throw_some", "--event", "exception") == 43


@pytest.mark.vm
def test_a_process_that_joins_a_cgroup_gets_probes_and_passes_them_on():
    with nodes.Node() as node, agents.errands() as first, agents.errands() as late:
        move_into(node.cgroup, first.pid)
        with harness.recording("--cgroup", node.cgroup, *EVERY_CALL) as recording:
            move_into(node.cgroup, recording.recorder)
            first.do("churn 3")
            late.do("churn 1000")
            assert not has_probes(late.pid)
            move_into(node.cgroup, late.pid)
            wait_for_probes(recording.recorder, late.pid)
            late.do("churn 4", "fork 20", "run 30")
            assert not has_probes(recording.recorder)
            move_into(node.cgroup.parent, late.pid)
            harness.wait_until(lambda: not has_probes(late.pid), "its probes were removed")
    assert all_bytes(recording) == 57 * BLOCK


def test_a_program_that_is_written_in_place_runs_unharmed_and_gets_new_probes(tmp_path):
    program = tmp_path / "program"
    shutil.copy(harness.workload("malloc/family-static"), program)
    with harness.Process(["sh"]) as shell:
        shell.send(f"{program}; echo ready 0")
        commands = agents.Errands(shell)
        with harness.recording("-p", shell.pid, *EVERY_CALL) as recording:
            commands.do(f"{program} >/dev/null; echo done 0")
            wait_until_searched(recording.recorder, "program")
            shutil.copyfile(workload("errands-static"), program)
            commands.do(f"{program} churn 0; echo done $?")
            wait_until_searched(recording.recorder, "program")
            commands.do(f"{program} churn 9; echo done $?")
        assert shell.stdout.endswith("done 0\ndone 0\n")
    assert all_bytes(recording) == 9 * BLOCK and "program is being written" in recording.stderr


@pytest.mark.matrix
def test_a_command_that_loads_the_cxx_runtime_late_has_its_first_throw_counted():
    command = [workload("errands"), "load", workload("thrower.so"), "throw", 7]
    assert harness.record(command, options=["-e", "exception"]).stats["samples"] == 7


@pytest.mark.matrix
def test_children_that_are_forked_while_a_library_is_searched_get_its_probes(tmp_path):
    library = shutil.copy(workload("thrower-static.so"), tmp_path)
    with agents.errands() as target:
        with harness.recording("-p", target.pid, "-e", "exception") as recording:
            target.process.send(f"load {library}\ndescend 200")
            last = int(target.process.wait_for(r"^pid (\d+)")[1])
            target.process.wait_for("^done 2")
            wait_for_probes(recording.recorder, last, "thrower")
            target.do("throw 11")
        assert total(recording, "throw_some") == 11


@pytest.mark.matrix
def test_brief_members_of_a_cgroup_get_probes_in_a_file_that_only_they_map():
    with nodes.Node() as node, harness.Process(["sh"]) as shell:
        shell.send("echo ready 0")
        commands = agents.Errands(shell)
        move_into(node.cgroup, shell.pid)
        with harness.recording("--cgroup", node.cgroup, *EVERY_CALL) as recording:
            commands.do(f"{workload('errands-static')} churn 0; echo done 0")
            wait_until_searched(recording.recorder, "errands-static")
            commands.do(f"{workload('errands-static')} run 2000; echo done 0")
            harness.wait_until(lambda: count_events(recording.recorder) < 64, "events were closed")
    assert all_bytes(recording) == 2000 * BLOCK


@pytest.mark.matrix
def test_a_container_s_brief_processes_get_probes_in_its_own_libc_and_the_host_s_gets_none():
    files = {"/errands": workload("errands-musl"), str(MUSL): MUSL.resolve()}
    files["/busybox"] = harness.program("busybox")
    shell = ["/busybox", "sh", "-c", "echo ready 0; exec /busybox sh"]
    with nodes.Node() as node, agents.errands(workload("errands-musl")) as outside:
        inside = agents.Errands(node.runc("shop", shell, files=files, user_namespace=True).runner)
        with harness.recording("--container=shop", *EVERY_CALL, env=node.env) as recording:
            inside.do("/errands churn 0; echo done 0")
            wait_until_searched(recording.recorder, "musl")
            inside.do("/errands churn 8 run 50; echo done 0")
            outside.do("churn 100")
            assert not has_probes(outside.pid, "/")
    assert all_bytes(recording) == 58 * BLOCK


@pytest.mark.matrix
def test_a_program_that_was_replaced_before_the_run_gets_probes(tmp_path):
    program = shutil.copy(workload("errands-static"), tmp_path)
    with agents.errands(program) as target:
        os.unlink(program)
        shutil.copy(workload("errands"), program)
        with harness.recording("-p", target.pid, *EVERY_CALL) as recording:
            target.do("churn 5", "run 6")
    assert all_bytes(recording) == 11 * BLOCK


@pytest.mark.matrix
def test_the_agent_warns_of_an_empty_cgroup_and_probes_each_process_that_comes(tmp_path):
    with nodes.Node() as node:
        with agents.running(tmp_path, "--cgroup", node.cgroup, *EVERY_CALL) as (agent, _):
            assert "-e malloc found nothing to sample yet" in agent.stderr
            for _ in range(3):
                with agents.errands() as target:
                    move_into(node.cgroup, target.pid)
                    wait_for_probes(agent.pid, target.pid)
                    target.do("churn 1", "run 10")
            assert agent.stop() == 0
    assert agents.stacks(tmp_path, "--label", f"bytes={BLOCK}").samples == 33 * BLOCK


@pytest.mark.matrix
def test_the_agent_lets_go_of_a_file_once_nothing_maps_it(tmp_path):
    gone, brief = (shutil.copy(workload("errands-static"), tmp_path / x) for x in ("gone", "brief"))
    with harness.Process(["sh"]) as shell:
        shell.send("echo ready 0")
        commands = agents.Errands(shell)

        def is_gone_after_a_brief_run():
            commands.do(f"{brief} churn 1; sleep 0.5; echo done 0")
            return not holds(agent.pid, "/gone")

        with agents.running(tmp_path / "out", "-p", shell.pid, *EVERY_CALL) as (agent, _):
            commands.do(f"{gone} churn 0; {brief} churn 0; echo done 0")
            wait_until_searched(agent.pid, "/gone")
            wait_until_searched(agent.pid, "/brief")
            os.unlink(gone)
            harness.wait_until(is_gone_after_a_brief_run, "the file was closed")
            assert agent.stop() == 0
        runs = shell.stdout.count("done") - 1
    assert agents.stacks(tmp_path / "out", "--label", f"bytes={BLOCK}").samples == runs * BLOCK


@pytest.mark.guest_only
def test_on_the_whole_machine_every_process_gets_probes_but_the_agent(tmp_path):
    library = shutil.copy(workload("thrower-static.so"), tmp_path)
    with agents.errands() as early:
        with agents.running(tmp_path / "out", "-e", "malloc", "-e", "exception") as (agent, _):
            assert has_probes(early.pid) and not has_probes(agent.pid)
            with agents.errands() as late:
                late.do(f"load {library}")
                wait_for_probes(agent.pid, late.pid, "thrower")
                early.do(f"load {library}", "throw 2")
                late.do("throw 30")
                harness.wait_until_idle(agent.pid)
                assert agent.stop() == 0
        assert not has_probes(early.pid, "/")
    throws = agents.stacks(tmp_path / "out", "--event", "exception")
    assert throws.containing("throw_some").samples == 32
