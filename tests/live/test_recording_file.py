"""The recording file: old ones, newer ones, broken ones, and places that cannot take one."""

import gzip
import hashlib
import json
import os
import re
import resource
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any

import harness
import pytest
import recordings
from harness import Recording, unspool
from recordings import counts, fabricate, stack

SEEDS = harness.ROOT / "tests/fuzz/seeds/recording"
VERSION_1 = SEEDS / "version-1.data"
# Two seconds of tests/workloads/hotspot/Virtual.java, by the last release that wrote version 1.
VERSION_1_JAVA = SEEDS / "version-1-java.data"
VERSION_2 = SEEDS / "version-2.data"
# A run of tests/workloads/export/shop, with first lines and sources, less the machine code.
VERSION_2_PLACES = SEEDS / "version-2-places.data"
# A second of tests/workloads/export/busy.c on arm64. The others are from x86-64.
VERSION_2_ARM64 = SEEDS / "version-2-arm64.data"
HEADER_SIZE = 20


def zstd(data: bytes, *options: str) -> bytes:
    command = [harness.program("zstd"), "-c", *options]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def report_of(tmp_path: Path, data: bytes, status: int = 0) -> tuple[dict[str, int], str]:
    (tmp_path / "changed.data").write_bytes(data)
    result = unspool("report", tmp_path / "changed.data", "-f", "folded", status=status)
    return counts(result.stdout), result.stderr


def test_a_version_1_recording_still_reads(tmp_path: Path) -> None:
    fresh = recordings.service(tmp_path / "fresh.data")
    options = ["--format", "json", "--hidden"]
    assert json.loads(Recording(VERSION_1).report(*options)) == json.loads(fresh.report(*options))


# The start of the SHA-256 of what the release that made VERSION_1_JAVA printed for it.
@pytest.mark.parametrize(
    ("options", "digest"),
    [
        ("-f text", "75be88396d006ba3"),
        ("-f folded --lines --kinds --threads -g virtual_thread", "d45cde0b9af6282d"),
        ("-f folded -l virtual_thread=20", "0a5c3a8937ce7077"),
        ("-f json", "9fe23e85c3ba74f3"),
        ("-f firefox", "096e868c2a441e34"),
        ("-f pprof", "5f2a5a2f7976f44c"),
        ("--stats", "92a2db49071614ee"),
    ],
)
def test_a_version_1_recording_gives_the_reports_that_it_always_gave(
    tmp_path: Path, options: str, digest: str
) -> None:
    unspool("report", VERSION_1_JAVA, *options.split(), "-o", tmp_path / "out")
    data = (tmp_path / "out").read_bytes()
    plain = gzip.decompress(data) if "pprof" in options else data
    # That release's text had all but these leading lines.
    plain = re.sub(rb"\nHottest managed functions.*\n(.+\n)+", b"", plain)
    assert hashlib.sha256(plain).hexdigest()[:16] == digest


@pytest.mark.arm64_matrix
def test_a_version_1_recording_keeps_its_machine_code() -> None:
    text = unspool("annotate", VERSION_1_JAVA, "Virtual.spin").stdout
    assert "Code of Virtual.spin (optimized), 368 bytes" in text
    assert "7fcb642d34d6  shl     r9d, 5" in text


@pytest.mark.arm64_matrix
def test_a_recording_from_arm64_is_reported_and_annotated() -> None:
    folded = Recording(VERSION_2_ARM64).report("-f", "folded")
    assert counts(folded)["busy;thread_start;start_thread;assist;chore"] == 13
    text = unspool("annotate", VERSION_2_ARM64, "hot").stdout
    # objdump has these in the program.
    assert re.search(r"100.0% +66.7% +960  mul +x0, x0, x0 .*\n +964  subs .*\n +968  b.ne ", text)


@pytest.mark.parametrize("event", ["cpu-clock", "alloc", "off-cpu"])
def test_a_version_2_recording_still_reads(tmp_path: Path, event: str) -> None:
    fresh = recordings.requests(tmp_path / "fresh.data")
    options = ["--format", "json", "--event", event]
    assert Recording(VERSION_2).report(*options) == fresh.report(*options)


def test_a_version_2_recording_keeps_its_places_and_the_hashes_of_its_sources(
    tmp_path: Path,
) -> None:
    report = json.loads(Recording(VERSION_2_PLACES).report("-f", "json", "--hide", "native,kernel"))
    runs = [function for function in report["functions"] if function["name"] == "run"]
    assert [(run["label"], run["first_line"], run["self"]) for run in runs] == [
        ("run (billing.py)", 4, 22),
        ("run (search.py)", 4, 4),
    ]
    (tmp_path / "billing.py").write_text("\n\n\ndef run(a, b):\n    a()\n    b()\n")
    result = unspool("annotate", VERSION_2_PLACES, "run (billing.py)", "--source", tmp_path)
    assert "has changed since the recording" in result.stderr


def timeline(page: str) -> Counter[tuple[int, int]]:
    """A flame graph's weight by node and slice of time, as put_node() in html.c writes it."""
    text = page.split('id="tree"')[1].partition(">")[2].partition("<")[0].strip()
    numbers = (
        sum((ord(digit) - 63 & 31) << 5 * place for place, digit in enumerate(digits))
        for digits in re.findall(r"[_-~]*[?-^]", text)
    )
    weights: Counter[tuple[int, int]] = Counter()
    for node, head in enumerate(numbers):
        next(numbers)  # the distance to its parent
        for _ in range(next(numbers) if head & 1 else 0):
            slot = next(numbers)
            weights[node, slot] += next(numbers)
    assert len(weights) > 9
    return weights


@pytest.mark.parametrize("event", ["cpu-clock", "off-cpu"])
def test_samples_that_come_late_give_the_same_reports(tmp_path: Path, event: str) -> None:
    # The first three name every stack and thread, so that both recordings number them alike.
    parts = [stack(["main", name], 1, tid=tid) for tid, name in enumerate("abc", 100)]
    parts += [
        stack(["main", "abc"[second % 3]], 30, during=(second, second + 1), tid=100 + second % 2)
        for second in range(1, 10)
    ]
    reports = []
    for order in parts, parts[:3] + parts[:2:-1]:
        path = fabricate(tmp_path / "a.data", order, event=event).path
        outputs = []
        for form in "text", "folded", "json", "firefox", "pprof":
            for span in [], ["--from", "3", "--to", "7"]:
                unspool("report", path, "-f", form, *span, "-o", tmp_path / "out")
                outputs.append((tmp_path / "out").read_bytes())
        reports.append((outputs, timeline(Recording(path).report("-f", "html"))))
    assert reports[0] == reports[1]


def test_a_sample_from_before_the_start_counts_in_every_format(tmp_path: Path) -> None:
    stacks = [stack(["main", "prompt"], 30), stack(["main", "late"], 10, during=(-3, -1))]
    recording = fabricate(tmp_path / "a.data", stacks)
    assert counts(recording.report("-f", "folded")) == {"app;main;prompt": 30, "app;main;late": 10}
    assert (recording.stats["samples"], recording.stats["seconds"]) == (40, 10)
    (thread,) = json.loads(recording.report("-f", "firefox"))["threads"]
    times = thread["samples"]["time"]
    assert len(times) == 40 and times == sorted(times) and times[0] == 0 and times[-1] < 10_000
    for form in "text", "html", "json":
        assert "late" in recording.report("-f", form)


def test_a_sample_of_an_event_that_is_not_listed_is_damage(tmp_path: Path) -> None:
    sample_of_event_1 = bytes([6, 6, 1, 0, 5, 0, 0, 1 << 1])
    data = VERSION_2.read_bytes()[:HEADER_SIZE] + zstd(sample_of_event_1)
    stacks, errors = report_of(tmp_path, data)
    assert not stacks and "damaged" in errors


def test_records_and_fields_of_a_later_writer_are_skipped(tmp_path: Path) -> None:
    def record(kind: int, payload: bytes) -> bytes:
        return bytes([kind, len(payload)]) + payload

    chunk = (
        record(99, b"a record from the future")
        + record(2, b"f\0\0\0" + bytes([0, 0, 42, 42, 0]) + b"another field")
        + record(3, bytes([1, 1, 1]) + b"another column")
        + record(6, bytes([1, 0, 5, 1, 0]) + b"another column")
        + record(7, b"")
    )
    assert report_of(tmp_path, VERSION_1.read_bytes()[:HEADER_SIZE] + zstd(chunk)) == ({"f": 5}, "")


def test_a_recording_is_a_zstd_file() -> None:
    assert b"Server.handle\0Server.java\0" in zstd(VERSION_1.read_bytes(), "-d")


@pytest.mark.parametrize("harm", ["cut", "flipped", "zeroed"])
def test_a_damaged_file_gives_what_is_whole_and_says_so(tmp_path: Path, harm: str) -> None:
    data = fabricate(tmp_path / "a", [stack([f"f{i}"], 50) for i in range(10)]).path.read_bytes()
    at = data.index(b"\x28\xb5\x2f\xfd", len(data) // 2) + 30
    rest = {"cut": b"", "flipped": bytes([data[at] ^ 4]) + data[at + 1 :], "zeroed": bytes(4096)}
    stacks, errors = report_of(tmp_path, data[:at] + rest[harm])
    assert 4 <= len(stacks) <= 7
    assert stacks == {f"app;f{i}": 50 for i in range(len(stacks))}
    (line,) = errors.splitlines()
    assert "damaged or cut off" in line


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"PERFILE2" + bytes(100), "not an unspool recording"),
        (b"main;work 12\n", "not an unspool recording"),
        (b"\x55\x2a\x4d\x18\x0c\0\0\0UNSPOOL\0\3\0\0\0", "format version 3"),
    ],
)
def test_another_kind_of_file_gets_one_line(tmp_path: Path, data: bytes, message: str) -> None:
    (line,) = report_of(tmp_path, data, status=1)[1].splitlines()
    assert message in line


def test_a_small_file_that_unpacks_to_gigabytes_is_refused(tmp_path: Path) -> None:
    chunk = zstd(b"\x63\x80\x80\x80\x04" + bytes(1 << 23))
    data = VERSION_1.read_bytes()[:HEADER_SIZE] + chunk * 1000
    assert "times its size" in report_of(tmp_path, data, status=1)[1]


def test_a_recording_reads_from_a_pipe() -> None:
    with harness.Process(["cat", VERSION_1], stdout=subprocess.PIPE) as cat:
        stats = unspool("report", "-", "--stats", stdin=cat.popen.stdout).stdout
    assert json.loads(stats)["samples"] == 1000


def failed_writer(path: str | Path, **options: Any) -> str:
    command = [harness.workload("export/fabricate"), path, "20000", "100"]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **options)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


def test_a_full_disk_gets_one_line() -> None:
    assert "No space left on device; free some space" in failed_writer("/dev/full")


def test_a_closed_pipe_gets_one_line() -> None:
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        assert "stdout: Broken pipe" in failed_writer("-", stdout=closed)


def test_what_fitted_before_the_disk_filled_can_be_read(tmp_path: Path) -> None:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    assert "free some space" in failed_writer(tmp_path / "a", preexec_fn=limit)
    assert 1000 < Recording(tmp_path / "a").stats["samples"] < 20000


def test_a_recorder_that_is_killed_leaves_all_but_its_last_two_seconds(tmp_path: Path) -> None:
    path = tmp_path / "killed.data"
    with (
        harness.Process([harness.workload("export/busy")], ready="ready") as target,
        harness.start("record", "-F", 499, "-o", path, "-p", target.pid) as recorder,
    ):

        def recorded_seconds() -> float:
            result = unspool("report", path, "--stats", status=None)
            return 0 if result.returncode else float(json.loads(result.stdout)["seconds"])

        recorder.wait_until(lambda: recorded_seconds() > 2.5, "some seconds were written")
        killed = time.time()
        harness.wait_until_idle(recorder.pid)  # a loaded machine may have kept it from writing
        recorder.stop(signal.SIGKILL)
    (line,) = unspool("report", path).stderr.splitlines()
    assert "unfinished" in line
    length = killed - Recording(path).stats["start_unix_ns"] / 1e9
    late = unspool("report", path, "--stats", "--from", f"{length - 2:.3f}").stdout
    assert json.loads(late)["samples"] > 0
