"""Uprobes read the arguments that a program is known to pass, by number and by name."""

import os
import re
import subprocess
import sys
from pathlib import Path

import harness
import pytest
from scripts import trace

C_BUILDS = ["gcc-O0", "gcc-O2", "clang-O0", "clang-O2"]
IS_ARM64 = harness.ARCH == "arm64"

# For each function: expressions, and the numbers or texts that they must give.
Expectations = dict[str, dict[str, int | str]]


def workload(name: str) -> Path:
    return harness.workload(f"arguments/{name}")


def numbered(*numbers: int) -> dict[str, int | str]:
    """In the workloads, a parameter named vN has the value N."""
    return {f"args.v{number}": number for number in numbers}


def check(name: str, expected: Expectations) -> None:
    """Prints each expression at its function's entry, in one run of the workload."""
    blocks, lines = [], []
    for function, values in expected.items():
        body = ""
        for index, (expression, value) in enumerate(values.items()):
            conversion = "%s" if isinstance(value, str) else "%ld"
            body += f'printf("{len(blocks)}.{index} {conversion}\\n", {expression}); '
            lines.append((f"{len(blocks)}.{index}", function, expression, str(value)))
        blocks.append(f"uprobe:{workload(name)}:{function} {{ {body}}}")
    output = trace("\n".join(blocks), "--", workload(name)).stdout
    printed = dict(line.split(" ", 1) for line in output.splitlines() if line)
    assert [(*line[:3], printed.get(line[0])) for line in lines] == lines


def refusal(name: str, function: str, expression: str) -> str:
    script = f"uprobe:{workload(name)}:{function} {{ print({expression}); }}"
    return trace(script, "--check", status=1).stderr


IN_C: Expectations = {
    "integers": {
        "args.minus1": -1,
        "args.minus3": -3,
        "args.minus8": -8,
        "args.yes": 1,
        "args.blue": -2,
        "(args.blue)": "BLUE",
        "str(args.text)": "text",
        **numbered(65535, 4, 9),
        **({"sarg0": 9} if IS_ARM64 else {"str(sarg0)": "text", "sarg2": 9}),
        "arg8": 9,
    },
    "pointers": {
        "args.order->name": "first",
        "args.order->amounts[1]": -2,
        "args.order->is_paid": 1,
        "args.order->priority": 21,
        "args.order->change": -300,
        "args.order->id": 0x1234,
        "args.order->lowest": 0x34,
        "args.order->corners[1].x": 3,
        "args.order->grid[1][0]": 4,
        "args.order->color": 5,
        "args.order->next->name": "last",
        "args.order->hidden->secret": 99,
        "sizeof(*args.order)": 96,
    },
    "after_floats": numbered(1, 2),
    "after_structs": {
        **numbered(1, 2, 3, 4, 5),
        "args.point.y": 12,
        "args.mixed.count": 13,
        "args.large.words[4]": 25,
        "args.packed.value": 26,
        "args.two.second": 32,
    },
    "in_two_registers": {"args.two.first": 31, "args.two.second": 32, **numbered(1)},
    "returns_large": numbered(1, 2),
    "in_registers": numbered(1, 2, 3),
    "address_taken": numbered(1, 2),
    "pruned*": numbered(2, 3, 4),
}


@pytest.mark.parametrize("build", C_BUILDS)
@pytest.mark.arm64_matrix
def test_the_parameters_of_c_are_read_by_name(build: str) -> None:
    integers = dict(IN_C["integers"])
    if IS_ARM64 and build == "clang-O2":
        # There Clang gives `yes` no place, as if it were not passed, so the stack is in doubt.
        del integers["args.yes"], integers["args.v9"]
    check(f"c-{build}", {**IN_C, "integers": integers})


@harness.only_on("arm64", "it has the rules of AAPCS64 for when registers run out")
@pytest.mark.parametrize("build", ["gcc-O0", "gcc-O2", "clang-O0"])
@pytest.mark.arm64_matrix
def test_what_follows_a_value_that_found_no_registers_is_on_the_stack(build: str) -> None:
    expected = {"args.two.second": 32, "args.large.words[0]": 21, **numbered(1, 7, 8, 9)}
    check(f"c-{build}", {"past_registers": expected})


def test_a_separate_debug_file_gives_the_parameters() -> None:
    check("separate", {function: IN_C[function] for function in ("pointers", "pruned*")})


@pytest.mark.parametrize("build", C_BUILDS)
@pytest.mark.arm64_matrix
def test_methods_references_and_classes_are_read_by_name(build: str) -> None:
    insert: dict[str, int | str] = {
        "args.this->id": 7,
        "args.this->shadowed": 2,
        "args.row->id": 8,
        "*args.count": 12,
        "args.size": 200,
    }
    classes = {"args.plain.value": 21, "args.owner.value": 22, "args.copied.value": 23}
    check(
        f"classes-{build}",
        {
            'cpp:"shop::Table::insert"': insert,
            'cpp:"shop::Table::find(char const*, long)"': {"str(args.key)": "key", **numbered(2)},
            '"shop::Table::take"': {"args.this->id": 7, **numbered(1)},
            '"shop::by_value"': {**classes, "args.holder.owner.value": 24, **numbered(1, 2)},
        },
    )


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.arm64_matrix
def test_the_parameters_of_rust_are_read_by_name(level: int) -> None:
    pay: dict[str, int | str] = {
        "args.self->id": 77,
        "args.self->amounts[1]": -2,
        "args.minus1": -1,
        "str(args.text.data_ptr, args.text.length)": "text",
    }
    check(
        f"rust-{level}",
        {
            '"passing::Order::pay"': {**pay, **numbered(2)},
            '"passing::returns_large"': numbered(1, 2),
            '"passing::after_enum"': numbered(1, 2) if level else numbered(1),
        },
    )


GO_BY_NUMBER: Expectations = {
    "main.many": {
        **{f"arg{number}": number + 1 for number in range(10)},
        "arg10" if IS_ARM64 else "sarg1": 11,
    },
    '"arguments/assembly.Add*"': {"arg0": 1, "arg1": 2, "sarg0": 1},
}


@pytest.mark.parametrize("name", ["go", "go-unoptimized", "go-debian"])
@pytest.mark.arm64_matrix
def test_the_parameters_of_go_are_read_by_name(name: str) -> None:
    pay: dict[str, int | str] = {
        "args.order->id": 77,
        "str(args.order->name.str, args.order->name.len)": "first",
        "args.minus1": -1,
        "str(args.text.str, args.text.len)": "text",
        "args.items.array[args.items.len - 1]": 7,
    }
    check(
        name,
        {
            '"main.(*Order).pay"': {**pay, **numbered(2)},
            "main.many": numbered(*range(1, 12)),
            "main.byValue": {"args.pair[1]": 22, "args.point.y": 12, **numbered(1, 2)},
            "main.unused": numbered(2, 3, 4),
            '"main.generic*"': {"args.value": 1, **numbered(2)},
            "in_c": {"arg0": 1, "arg1": 2, **numbered(1, 2)},
        },
    )


@pytest.mark.parametrize("name", ["go-debian", "go-stripped"])
@pytest.mark.arm64_matrix
def test_numbered_arguments_follow_the_conventions_of_go(name: str) -> None:
    check(name, GO_BY_NUMBER)


@pytest.mark.parametrize(
    ("name", "function", "expression", "message"),
    [
        ("bare", "integers", "args.v4", "has no DWARF; build it with -g"),
        ("c-gcc-O2", "integers", "args.txet", "args.text"),
        ("c-gcc-O2", "pointers", "args.order->nmae", "name"),
        ("c-gcc-O2", "after_floats", "args.real", "double real (floating point)"),
        ("c-clang-O2", "pruned", "args.v1", "long v1 (optimized out)"),
        (
            "c-gcc-O0",
            f"integers+{4 if IS_ARM64 else 1}",
            "args.v4",
            "v4 (its place is not certain here)",
        ),
        ("rust-0", '"passing::after_enum"', "args.v2", "u64 v2 (its place is not certain here)"),
        ("go-stripped", "runtime.memmove", "arg0", "registers or on the stack"),
        ("c-gcc-O2", "java:integers", "arg0", "expected uprobe:FILE"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(
    name: str, function: str, expression: str, message: str
) -> None:
    assert message in refusal(name, function, expression).splitlines()[0]


def test_a_listing_shows_the_parameters() -> None:
    listed = harness.unspool("trace", "-lv", f"uprobe:{workload('c-gcc-O2')}:pointers").stdout
    assert listed.splitlines()[1:] == ["    const order *order"]


def test_a_struct_in_registers_is_a_whole_value() -> None:
    script = f"uprobe:{workload('c-gcc-O2')}:in_two_registers {{ $two = args.two; print($two); }}"
    printed = trace(script, "--", workload("c-gcc-O2")).stdout
    assert printed.strip() == "{ .first = 31, .second = 32 }"


@pytest.mark.arm64_matrix
def test_addresses_registers_and_the_parent_are_named() -> None:
    program = workload("c-gcc-O2")
    second = "x1" if IS_ARM64 else "si"
    script = f"""
        uprobe:{program}:takes_function {{
            printf("%s %s %d %d %d\\n", usym(arg0), usym(reg("ip")),
                   reg("{second}") == uaddr("counter"), *(int64 *)uaddr("counter"), ppid);
        }}"""
    result = trace(script, "--", program)
    parent = re.findall(r"parent (\d+)", result.stderr)[0]
    first, second = result.stdout.strip().splitlines()
    assert first == f"address_taken takes_function 1 4242 {parent}"
    assert re.fullmatch(rf"\w*getppid takes_function 1 4242 {parent}", second)


def test_the_addresses_of_processes_that_end_at_once_are_named() -> None:
    program = workload("c-gcc-O2")
    script = f'uprobe:{program}:pointers {{ @[usym(reg("ip")), usym(16)] = count(); }}'
    loop = f"for i in $(seq 40); do {program} 2>/dev/null; done"
    assert trace(script, "--", "sh", "-c", loop).stdout.strip() == "@[pointers, 0x10]: 40"


@pytest.mark.parametrize(
    "libraries", [["libpthread"], ["libpthread", "libc"], ["libc", "libpthread"]]
)
def test_a_function_that_moved_to_libc_is_probed_once(libraries: list[str]) -> None:
    probes = ", ".join(f"uprobe:{library}:pthread_create" for library in libraries)
    result = trace(f"{probes} {{ @[usym(arg2)] = count(); }}", "--", workload("c-gcc-O2"))
    assert result.stdout.strip() == "@[in_thread]: 1"


def test_a_function_of_python_is_told_what_to_use() -> None:
    script = f"uprobe:{os.path.realpath(sys.executable)}:handle_request {{}}"
    message = trace(script, "--check", status=1).stderr
    assert "cannot match a Python function" in message and "unspool record" in message


def test_damaged_dwarf_is_survived(tmp_path: Path) -> None:
    original = workload("classes-gcc-O2").read_bytes()
    sections = subprocess.check_output(["readelf", "-SW", workload("classes-gcc-O2")], text=True)
    found = re.findall(r"\.debug_info +\w+ +\w+ (\w+) (\w+)", sections)[0]
    start, size = (int(number, 16) for number in found)
    script = f'uprobe:{tmp_path}/damaged:"shop::Table::insert" {{ print(*args.this); }}'
    statuses = set()
    for first in range(0, 600, 15):
        damaged = bytearray(original)
        for at in range(start + first, start + size, 601):
            damaged[at] ^= 0x55
        (tmp_path / "damaged").write_bytes(damaged)
        statuses.add(trace(script, "--check", status=None).returncode)
    assert statuses == {0, 1}
