"""ART's descriptors, CFI and dex files. These need only Debian's library, and no VM."""

import os
import random
import re
import struct
import subprocess
import zlib
from pathlib import Path

import harness
import pytest
from listing import Row, inspect
from stacks import Profile, matches

ANDROID = Path(f"/usr/lib/{harness.TRIPLET}/android")
LIBART = ANDROID / "libart.so.0"
# Debian's libart does not name the libraries that it needs.
NEEDED = "base backtrace ziparchive sigchain nativeloader nativebridge"
ENVIRONMENT = {
    "LD_LIBRARY_PATH": str(ANDROID),
    "LD_PRELOAD": " ".join(["libz.so.1 liblz4.so.1", *(f"lib{n}.so.0" for n in NEEDED.split())]),
}
DEMO = "com.example.Demo$Inner"

Method = tuple[str, int, list[tuple[int, int]]]  # its name, size, and lines by offset


def by_dexdump(path: Path) -> list[Method]:
    text = subprocess.check_output([harness.program("dexdump"), "-d", path], text=True)
    methods = []
    for part in text.split("insns size    : ")[1:]:
        name = re.search(r"\|\[[0-9a-f]+\] (.*?):\(", part)
        assert name
        lines = re.findall(r"0x([0-9a-f]+) line=(\d+)", part)
        positions = [(int(at, 16) * 2, int(line)) for at, line in lines]
        methods.append((name[1], int(part.split()[0]) * 2, positions))
    return sorted(methods)


def by_unspool(path: Path) -> list[Method]:
    rows = inspect("--lines", path)
    return sorted((r.name, r.size, [(at, line) for at, _, line in r.lines]) for r in rows)


def demo_method(name: str) -> Row:
    rows = inspect("--lines", harness.workload("jit/Demo.dex"))
    return next(row for row in rows if row.name == f"{DEMO}.{name}")


@pytest.fixture(scope="module")
def random_dex(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Seeded classes whose lines jump about, and one method too long for a compact code item."""
    folder, pick = tmp_path_factory.mktemp("dex"), random.Random(4).randrange
    for number in range(8):
        text = f'.class public Lp/C{number};\n.super Ljava/lang/Object;\n.source "C.java"\n'
        text += "".join(f".field {'static ' * pick(2)}f{i}:I\n" for i in range(pick(4)))
        for method in range(1 + pick(12)):
            text += f".method public {'static ' * pick(2)}m{method}()V\n.registers 2\n"
            text += "const-wide v0, 1L\n" * (14000 if number == method == 0 else 0)
            for _ in range(pick(6)):
                text += f".line {1 + pick(3000)}\n" + "nop\n" * (1 + pick(40))
            text += "return-void\n.end method\n"
        (folder / f"C{number}.smali").write_text(text)
    path = folder / "random.dex"
    quick = os.environ | {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    command: list[str | Path] = [harness.program("smali"), "assemble", "-o", path, folder]
    subprocess.run(command, check=True, env=quick)
    return path


def test_dex_methods_and_lines_are_those_of_dexdump(random_dex: Path) -> None:
    for path in harness.workload("jit/Demo.dex"), random_dex:
        assert len(wanted := by_dexdump(path)) >= 4
        assert by_unspool(path) == wanted


def test_a_method_may_change_its_source_file() -> None:
    files = [file for _, file, _ in demo_method("inner").lines]
    assert files == ["Demo.java", "Demo.java", "Inlined.kt"]


def uleb(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + uleb(number >> 7)


class Compactor:
    """Rewrites a dex file as a compact one, for which Debian has a reader but no writer.

    The whole file becomes the data section, so its offsets hold. New items are added after it.
    """

    def __init__(self, dex: bytes) -> None:
        self.data, self.at = bytearray(dex), 0
        self.debug_info: dict[int, int] = {}

    def word(self, at: int) -> int:
        return int.from_bytes(self.data[at : at + 4], "little")

    def number(self) -> int:
        self.at += 1
        byte = self.data[self.at - 1]
        return byte if byte < 128 else byte & 127 | self.number() << 7

    def append(self, item: bytes) -> int:
        self.data += bytes(-len(self.data) % 4) + item
        return len(self.data) - len(item)

    def code_item(self, at: int, method: int) -> int:
        self.debug_info[method], units = self.word(at + 8), self.word(at + 12)
        low = units % 2048
        registers, arguments = struct.unpack_from("<HH", self.data, at)
        counts = (registers - arguments) << 12 | arguments << 8
        head = struct.pack("<4H", *divmod(units - low, 1 << 16), counts, low << 5 | 16)
        return self.append(head + self.data[at + 16 : at + 16 + units * 2]) + 4

    def class_data(self, at: int) -> int:
        self.at = at
        numbers = [self.number() for _ in range(4)]
        numbers += [self.number() for _ in range(2 * (numbers[0] + numbers[1]))]
        for count in numbers[2:4]:
            method = 0
            for _ in range(count):
                step, flags, code = self.number(), self.number(), self.number()
                method += step
                numbers += [step, flags, self.code_item(code, method)]
        return self.append(b"".join(map(uleb, numbers)))

    def debug_table(self) -> bytes:
        blocks, starts = b"", b""
        for first in range(0, self.word(0x58), 16):
            found = {i: at for i in range(16) if (at := self.debug_info.get(first + i))}
            steps = zip([0, *found.values()], found.values(), strict=False)
            starts += struct.pack("<I", len(blocks))
            blocks += struct.pack(">H", sum(1 << i for i in found))
            blocks += b"".join(uleb((to - since) % 2**32) for since, to in steps)
        blocks += bytes(-len(blocks) % 4)
        return struct.pack("<III", self.append(blocks + starts), len(blocks), 0)

    def result(self) -> bytes:
        tables = self.data[0x70 : self.word(0x6C)]
        for index in range(self.word(0x60)):
            at = self.word(0x64) + index * 32 + 24
            struct.pack_into("<I", tables, at - 0x70, self.class_data(self.word(at)))
        main = self.data[:0x70] + bytes(4) + self.debug_table() + bytes(8) + tables
        for at in range(0x3C, 0x68, 8):
            struct.pack_into("<I", main, at, self.word(at) and self.word(at) + 0x18)
        struct.pack_into("<II", main, 0x20, len(main), 0x88)
        struct.pack_into("<II", main, 0x68, len(self.data), len(main))
        main[:12] = b"cdex001\0" + bytes(4)
        parts = (zlib.adler32(part) for part in (main[0x88:], self.data))
        header = zlib.adler32(main[:0x68] + bytes(8) + main[0x70:0x88])
        checksum = ((header * 31 ^ next(parts)) * 31 ^ next(parts)) % 2**32
        struct.pack_into("<I", main, 8, checksum)
        return bytes(main + self.data)


def test_a_compact_dex_file_reads_as_it_does_for_dexdump(random_dex: Path, tmp_path: Path) -> None:
    compact = tmp_path / "random.cdex"
    compact.write_bytes(Compactor(random_dex.read_bytes()).result())
    assert by_unspool(compact) == by_dexdump(compact) == by_dexdump(random_dex)


def beside_libart(name: str, *args: int, ready: str) -> harness.Process:
    if not all((ANDROID / f"lib{name}.so.0").exists() for name in ["art", *NEEDED.split()]):
        pytest.skip("android-libart, or dexdump with the libraries that it needs, is not installed")
    program, dex = harness.workload(f"jit/{name}"), harness.workload("jit/Demo.dex")
    return harness.Process([program, LIBART, dex, *args], env=ENVIRONMENT, ready=ready)


def host(*addresses: int, ready: str) -> harness.Process:
    return beside_libart("art_host", *addresses, ready=ready)


@pytest.mark.arm64_matrix
def test_the_lists_that_libart_writes_are_followed() -> None:
    def listed(source: str) -> dict[str, int]:
        return {r.name: r.start for r in inspect("-p", target.pid) if r.source == source}

    with host(0, 0, 0, 0, ready="^loaded") as target:
        base = int(target.wait_for("^loaded (.*)")[1], 16)
        assert listed("dex")[f"{DEMO}.outer"] == base + demo_method("outer").start
        assert list(listed("art-jit")) == ["com.example.Demo.compiled"]
        target.send()
        target.wait_for("unloaded")
        assert not listed("dex")


def interpreter_addresses() -> tuple[int, int]:
    """ExecuteSwitchImplAsm, and a place in the handlers of nterp or mterp, by their CFI alone."""
    frames = subprocess.check_output([harness.program("readelf"), "-wf", LIBART], text=True)
    marker = r"  DW_CFA_val_expression: .*827868484.*DW_OP_bregx: "
    switch_register, saved_last, handler_register, instruction_size = {
        "x86_64": (3, r"\(r15\) -8", 12, 1),
        "arm64": (19, r"\(x30\) at cfa-8", 20, 4),
    }[harness.ARCH]
    switch = re.search(
        rf"pc=([0-9a-f]+)\.\..*\n(?:  .*\n){{1,8}}{marker}{switch_register} ", frames
    )
    handler = re.search(rf"{saved_last}.*\n.* to ([0-9a-f]+)\n{marker}{handler_register} ", frames)
    assert switch
    assert handler
    return int(switch[1], 16), int(handler[1], 16) + instruction_size


@pytest.mark.vm
@pytest.mark.arm64_matrix
def test_interpreted_frames_follow_libarts_dex_pc_rule() -> None:
    outer, inner = demo_method("outer"), demo_method("inner")
    line_21 = inner.start + next(at for at, _, line in inner.lines if line == 21)
    with host(*interpreter_addresses(), outer.start, line_21, ready="ready") as target:
        recording = harness.record_pid(target.pid)
    chain: harness.Chain = [
        *("_start", ..., "main", f"{DEMO}.outer", "interpret", f"{DEMO}.inner"),
        *("com.example.Demo.compiled", "spin"),
    ]
    harness.figure("ART", recording.profile.score(chain)).require(right=0.98, wrong=0.002)
    assert f";{DEMO}.inner (Demo.java:21);" in recording.report("--format", "folded", "--lines")


@pytest.mark.arm64_matrix
@harness.only_on("arm64", "on x86-64, test_art_vm.py has a real VM compile its methods")
def test_compiled_frames_are_left_by_their_code_info_at_every_instruction() -> None:
    java = [f"{DEMO}.{name}" for name in ("outer", "inner", "elsewhere", "withoutLines")]
    chain: harness.Chain = ["_start", ..., "main", *java[:3], "native_function", java[3]]
    with beside_libart("art_methods_arm64", ready="ready") as target:
        sampled = harness.record_pid(target.pid).profile
        command = [harness.workload("hotspot/single_step"), str(target.pid), "", "300"]
        stepped = Profile.parse(subprocess.check_output(command, text=True))
    chains = [chain[:end] for end in range(3, len(chain) + 1)]
    # Only a VM has the map that names a method at its `ret`, whose frame is gone by then.
    returning = [[*each, "[stale]"] for each in chains[:3]]
    for name, profile, count in ("single steps", stepped, 68), ("sampled", sampled, 100):
        score = harness.figure(f"ART's compiled code, {name}", profile.score(*chains))
        score.require(right=0.8, wrong=0, samples=count)
        assert all(any(matches(s.frames, each) for each in returning) for s in score.marked)
    assert stepped.containing("[stale]").samples == len(returning)
