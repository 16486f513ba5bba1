"""What cannot work gets one line that names the cause and the remedy, and spoils nothing else."""

import errno
import os
import random
import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import harness
import pytest
from chains import MAIN

NOBODY = 65534


def native(name):
    return harness.workload(f"native/{name}")


def lines_about(pattern, text):
    return [line for line in text.splitlines() if re.search(pattern, line, re.IGNORECASE)]


def require_refusal(result, cause, remedy):
    assert result.returncode == 1, result.stderr
    (line,) = result.stderr.splitlines()
    assert lines_about(cause, line) and lines_about(remedy, line), line


def run_with_tmpfs(folder, *args):
    """Run unspool with one empty page of disk over `folder`, in a mount namespace of its own."""
    harness.require_bpf()
    script = 'mount -t tmpfs -o size=4k none "$0" && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", script, folder, harness.UNSPOOL, *args]
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=harness.TIMEOUT
    )


def pretend_kernel(release, version):
    return {
        "LD_PRELOAD": str(native("fake_uname.so")),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        "FAKE_RELEASE": release,
        "FAKE_VERSION": version,
    }


@pytest.mark.arm64_matrix
def test_without_privileges_the_kernel_walk_says_so_and_report_still_works():
    recording = harness.record([native("shapes"), "chain", 50])
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        unspool = shutil.copy(harness.UNSPOOL, folder)
        os.chown(shutil.copy(recording.path, f"{folder}/old.data"), NOBODY, NOBODY)
        nobody = {"executable": unspool, "user": NOBODY, "group": NOBODY, "cwd": folder}
        refused = harness.unspool("record", "--walk", "kernel", "true", status=None, **nobody)
        require_refusal(refused, "privilege|permission|permitted", "root|sudo|CAP_")
        assert "middle" in harness.unspool("report", "old.data", **nobody).stdout


@pytest.mark.arm64_matrix
def test_a_kernel_without_btf_is_walked_on_the_host_and_runs_no_script(tmp_path):
    record = "record", "-o", tmp_path / "out"
    result = run_with_tmpfs("/sys/kernel/btf", *record, "true")
    assert result.returncode == 0 and len(lines_about("on the host.*no BTF", result.stderr)) == 1
    for command in (*record, "--walk", "kernel", "true"), ("trace", "-e", "BEGIN { exit(); }"):
        require_refusal(run_with_tmpfs("/sys/kernel/btf", *command), "BTF", "CONFIG_DEBUG_INFO_BTF")


@pytest.mark.parametrize(
    ("release", "version"),
    [
        ("5.19.17", "#1 SMP"),
        ("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"),
        ("6.2.16", "#1 SMP"),
        ("6.3.9-arch1-1", "#1 SMP"),
    ],
)
def test_a_kernel_that_can_freeze_gets_no_bpf(tmp_path, release, version):
    options = {"env": pretend_kernel(release, version), "cwd": tmp_path}
    assert lines_about("on the host.*freeze", harness.unspool("record", "true", **options).stderr)
    result = harness.unspool("record", "--walk", "kernel", "true", status=None, **options)
    require_refusal(result, "freeze", "upgrade")


@pytest.mark.parametrize(
    ("release", "version"),
    [
        ("5.14.0-284.el9.x86_64", "#1 SMP"),
        ("6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-1 (2023-07-14)"),
        ("6.3.10", "#1"),
    ],
)
def test_any_other_kernel_is_judged_by_its_features(release, version):
    harness.record(["true"], options=["--walk", "kernel"], env=pretend_kernel(release, version))


def test_a_pid_that_does_not_exist_is_named_and_an_earlier_recording_is_kept(tmp_path):
    unused = Path("/proc/sys/kernel/pid_max").read_text().strip()
    (tmp_path / "unspool.data").write_text("earlier")
    result = harness.unspool("record", "-p", unused, status=None, cwd=tmp_path)
    require_refusal(result, unused, r"\bps\b|pgrep|pidof")
    assert (tmp_path / "unspool.data").read_text() == "earlier"


def test_a_command_that_does_not_exist_is_named(tmp_path):
    result = harness.unspool("record", "--", "no-such-program", status=None, cwd=tmp_path)
    assert result.returncode != 0
    assert len(lines_about("no-such-program", result.stderr)) == 1, result.stderr


def start_32_bit_program():
    try:
        return harness.Process([native("spin32")])
    except OSError as error:
        assert error.errno == errno.ENOEXEC
        pytest.skip("this kernel does not run 32-bit programs")


@pytest.mark.vm
@pytest.mark.arm64_matrix
def test_a_32_bit_target_is_refused(tmp_path):
    with start_32_bit_program() as target:
        result = harness.unspool("record", "-p", target.pid, "-d", 1, status=None, cwd=tmp_path)
    require_refusal(result, "32-bit", "64-bit")


@pytest.mark.arm64_matrix
@pytest.mark.parametrize("walk", ["kernel", pytest.param("host", marks=pytest.mark.matrix)])
def test_a_32_bit_child_is_marked(walk):
    with start_32_bit_program():
        pass
    command = ["sh", "-c", 'read -r _; exec "$0"', native("spin32")]
    with (
        harness.Process(command) as target,
        harness.recording("-p", target.pid, "--walk", walk) as recording,
    ):
        target.send()
        comm = Path(f"/proc/{target.pid}/comm")
        target.wait_until(lambda: comm.read_text() == "spin32\n", "it called exec")
        recording.wait_for_samples(target.pid, 100)
    spinning = recording.profile.process("spin32").where(lambda stack: not stack.kernel)
    assert {stack.truncated for stack in spinning} == {"32-bit process"}
    assert recording.stderr.count("is 32-bit") == 1


def test_a_full_disk_ends_the_run_with_its_cause(tmp_path):
    with harness.Process([native("shapes"), "plt", 10**9], ready="ready") as target:
        arguments = ["record", "-F", 4999, "-p", target.pid, "-o", tmp_path / "out"]
        result = run_with_tmpfs(tmp_path, *arguments)
    assert result.returncode == 1
    (line,) = lines_about("space|full", result.stderr)
    assert str(tmp_path) in line and lines_about("free|-o|another", line), line


def damage(image, part):
    """Spoil a part of an ELF file that the dynamic loader does not read."""
    table, entry_size, count, names = struct.unpack_from("<Q10xHHH", image, 0x28)
    sections = [struct.unpack_from("<I20xQQ", image, table + i * entry_size) for i in range(count)]
    spans = {"section headers": (table, count * entry_size)}
    for name, offset, size in sections:
        spans[image[sections[names][1] + name :].split(b"\0")[0].decode()] = offset, size
    offset, size = spans[part]
    return image[:offset] + random.Random(1).randbytes(size) + image[offset + size :]


@pytest.mark.parametrize("part", ["section headers", ".eh_frame", ".symtab", ".debug_info"])
def test_a_corrupt_library_costs_only_its_own_stacks(tmp_path, part):
    broken = tmp_path / "broken.so"
    broken.write_bytes(damage(native("plugin-red.so").read_bytes(), part))
    steps = ["load", broken, "load", native("plugin-blue.so"), "call", 150]
    recording = harness.record([native("life"), *steps])
    sound = recording.profile.containing("blue")
    sound.score([*MAIN, "call_libraries", "plugin_entry", "blue", "spin"]).require(right=1)
    recording.profile.require_share(lambda stack: "blue" in stack.frames, below=0.625, usual=0.5)
    assert all(
        stack.marked or "main" in stack.frames
        for stack in recording.profile
        if stack.frames[-1:] == ("spin",)
    )
    warnings = lines_about(re.escape(str(broken)), recording.stderr)
    if part in ("section headers", ".eh_frame"):
        (line,) = warnings
        assert lines_about(f"corrupt.*{part}.*rebuild", line), line
