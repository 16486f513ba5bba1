"""`unspool inspect FILE`, on files that are made here and on those in UNSPOOL_SAMPLES."""

import lzma
import os
import struct
import subprocess
from pathlib import Path

import harness
import pytest
from listing import Row, inspect, parse


def sample(name: str) -> Path:
    if "UNSPOOL_SAMPLES" not in os.environ:
        pytest.skip("UNSPOOL_SAMPLES names no folder of files from real JITs")
    return Path(os.environ["UNSPOOL_SAMPLES"]) / name


def test_a_perf_map_is_listed_with_one_warning_for_its_bad_lines(tmp_path: Path) -> None:
    path = tmp_path / "perf.map"
    path.write_bytes(b"0x1000 20 int A.f(int)\r\n\r\nwhat\r\n?\r\n2000 0X1F \x1b[2Jno end")
    result = harness.unspool("inspect", path)
    assert parse(result.stdout) == [
        Row(0x1000, 0x20, "perf-map", False, "int A.f(int)"),
        Row(0x2000, 0x1F, "perf-map", False, "?[2Jno end"),
    ]
    assert result.stderr.count("\n") == 1
    assert "skipped 2 lines, the first at line 3" in result.stderr


def test_a_jitdump_that_is_cut_short_lists_its_whole_records(tmp_path: Path) -> None:
    path = tmp_path / "dump"
    with harness.Process([harness.workload("jit/toy"), "jitdump", path], ready="ready"):
        data = path.read_bytes()
    path.write_bytes(data + data[40:60])
    result = harness.unspool("inspect", "--lines", path)
    first = parse(result.stdout)[0]
    assert (first.name, first.source, first.layout) == ("code 0", "jitdump", True)
    assert first.lines == [(0, "toy.src", 10), (4, "toy.src", 11)]
    assert f"byte {len(data)}: the file is cut short" in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"some words\n", "line 1: not `START SIZE NAME`"),
        ("1000 20 name\n".encode("utf-16"), "UTF-16"),
        (b"JiTD" + bytes(60), "not a little-endian jitdump"),
        (b"DTiJ", "cut short"),
        (b"\x7fELF\x02\x01\x01", "corrupt"),
    ],
)
def test_a_file_of_no_known_kind_fails_with_the_cause(
    tmp_path: Path, content: bytes, cause: str
) -> None:
    (tmp_path / "file").write_bytes(content)
    assert cause in harness.unspool("inspect", tmp_path / "file", status=1).stderr


def test_a_fifo_is_refused_without_waiting(tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "fifo")
    assert "not a regular file" in harness.unspool("inspect", tmp_path / "fifo", status=1).stderr


def test_it_takes_a_file_or_a_pid_but_not_both() -> None:
    assert "one FILE" in harness.unspool("inspect", status=2).stderr
    assert "one FILE" in harness.unspool("inspect", "-p", os.getpid(), "x", status=2).stderr


@pytest.mark.parametrize(
    "name",
    [
        "hotspot-jdk17-perfmap.map",
        "hotspot-jdk25-perfmap.map",
        "node20-perf-basic-prof.map",
        "openj9-jdk21-perftool.map",
    ],
)
def test_every_line_of_a_real_perf_map_is_listed(name: str) -> None:
    lines = [line.split(" ", 2) for line in sample(name).read_text().splitlines()]
    wanted = [(int(start, 16), int(size, 16), text.strip()) for start, size, text in lines]
    wanted = [(start, size, text) for start, size, text in wanted if size]
    assert [(row.start, row.size, row.name) for row in inspect(sample(name))] == wanted


def test_every_load_in_a_real_jitdump_is_listed() -> None:
    rows = inspect(sample("node20-perf-prof.jitdump"))
    assert len(rows) == 242
    assert any(row.name.startswith("JS:*hot ") and row.layout for row in rows)


@pytest.mark.parametrize(
    ("name", "function", "file"),
    [
        ("gdbjit/lli19-mcjit.elf", "hot", "tiny.c"),
        ("gdbjit/lli19-orc.elf", "hot", "tiny.c"),
        ("gdbjit/php82-tracing.elf", "TRACE-2$hot$2", None),
        ("art/x86_64-single-method.elf", ".RunFunction", None),
    ],
)
def test_a_real_symbol_file_has_names_and_layouts(
    name: str, function: str, file: str | None
) -> None:
    (row,) = (row for row in inspect("--lines", sample(name)) if row.name.endswith(function))
    assert row.layout
    assert row.start > 1 << 24
    assert not file or row.lines[0][1].endswith(file)


def compressed_symfile(stream: bytes) -> bytes:
    """The form in which ART keeps a packed file: .text, and an XZ stream in .gnu_debugdata."""
    inner, names = lzma.decompress(stream), b"\0.text\0.shstrtab\0.gnu_debugdata\0"
    header = inner[:24] + struct.pack("<QQQI6H", 0, 0, 64, 0, 64, 0, 0, 64, 4, 2)
    section = struct.Struct("<IIQQQQIIQQ")
    text = section.unpack_from(inner, int.from_bytes(inner[40:48], "little") + section.size)
    sections = [
        bytes(section.size),
        section.pack(1, *text[1:]),
        section.pack(7, 3, 0, 0, 320, len(names), 0, 0, 1, 0),
        section.pack(17, 1, 0, 0, 320 + len(names), len(stream), 0, 0, 1, 0),
    ]
    return b"".join([header, *sections, names, stream])


def test_arts_packed_file_has_the_same_methods_when_compressed(tmp_path: Path) -> None:
    packed = sample("art/arm64-packed.elf")
    symbols = subprocess.check_output([harness.program("readelf"), "-sW", packed], text=True)
    wanted = sorted(line.split()[-1] for line in symbols.splitlines() if " FUNC " in line)
    (tmp_path / "file").write_bytes(
        compressed_symfile(sample("art/arm64-packed.elf.xz").read_bytes())
    )
    assert sorted(row.name for row in inspect(packed)) == wanted
    assert inspect(tmp_path / "file") == inspect(packed)


def test_a_compressed_file_keeps_its_layouts(tmp_path: Path) -> None:
    plain = sample("art/x86_64-single-method.elf")
    stream = lzma.compress(plain.read_bytes(), check=lzma.CHECK_CRC32)
    (tmp_path / "file").write_bytes(compressed_symfile(stream))
    assert inspect(tmp_path / "file") == inspect(plain)
