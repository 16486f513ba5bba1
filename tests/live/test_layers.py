"""tools/check_layers.py, on the project and on small trees that each break one rule."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def check(root: Path) -> list[str]:
    """The check's complaints about every C file of the product under `root`."""
    sources = [
        str(path.relative_to(root))
        for folder in ("include", "bpf", "user")
        for path in (root / folder).rglob("*.[ch]")
    ]
    assert sources
    command = [ROOT / "tools/check_layers.py", *sources]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert "Traceback" not in result.stderr
    assert result.returncode == (1 if result.stderr else 0)
    return result.stderr.splitlines()


def check_files(root: Path, files: dict[str, str]) -> list[str]:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return check(root)


def test_the_project_keeps_its_shape():
    assert check(ROOT) == []


@pytest.mark.parametrize(
    "line, sign",
    [
        ("return walk_register(w, REG_BX, &value);", "a register"),
        ("return regs[REG_14];", "a register"),
        ("pc = context->uc_mcontext.gregs[REG_RIP];", "a register"),
        ('found = strstr(line, "rsp, #");', "a register"),
        ("return size + 16; /* after the push of rbp */", "a register"),
        ("if (rule->ra_register)", "a field of one architecture"),
        ("return header->e_machine == EM_X86_64;", "a name of x86-64"),
        ("case R_X86_64_PC32:", "a name of x86-64"),
        ("if (instruction->id == X86_INS_RET)", "a name of x86-64"),
        ('folder = "/usr/lib/x86_64-linux-gnu";', "a name of x86-64"),
        ("#include <capstone/x86.h>", "a name of x86-64"),
        ('#include "arch/x86_64/encoding.h"', "a name of x86-64"),
        ("#include <asm/ptrace.h>", "a header of one architecture"),
        ("#include <sys/user.h>", "a header of one architecture"),
        ("struct user_regs_struct saved;", "an interface of one architecture"),
        ("return __rdtsc();", "an interface of one architecture"),
        ("if (code[0] == 0xe8)", "an opcode"),
        ("#define RETURN 0xC3", "an opcode"),
        (r'return !memcmp(code, "\x55\x48\x89\xe5", 4);', "an opcode"),
        ("#define PAGE 4096", "a fixed page size"),
        ("size_t page_size = 1UL << 12;", "a fixed page size"),
        ("start = address & ~0xfffULL;", "a fixed page size"),
        ("slack = offset % 4096;", "a fixed page size"),
        ("munmap(ring, PAGE_SIZE + size);", "a fixed page size"),
    ],
)
def test_x86_64_is_known_only_where_the_path_says_so(tmp_path, line, sign):
    text = f"/*\n * Two lines come first.\n */\n{line}"
    paths = ["user/os/neutral.c", "user/os/hold_x86_64.c", "user/arch/x86_64/hold.c"]
    (complaint,) = check_files(tmp_path, dict.fromkeys(paths, text))
    assert complaint.startswith(f"user/os/neutral.c:4: {sign} (")


@pytest.mark.parametrize(
    "text",
    [
        "return walk_register(w, REG_FP, &fp) && reg < REG_COUNT;",
        "#define NAME_LIMIT 4096",
        "#define READ_BLOCK_SIZE 4096 /* it divides every page size */",
        "pages = size / getpagesize();",
        '/* A release looks like "6.1.0-18-amd64". */',
        "bpf_mov(code, BPF_REG_1, BPF_REG_10);",
        "#include ARCH_HEADER(frames.h)",
    ],
)
def test_neutral_code_passes(tmp_path, text):
    assert check_files(tmp_path, {"bpf/unwind/neutral.c": text}) == []


@pytest.mark.parametrize(
    "line, sign",
    [
        ("return walk_register(w, REG_LR, &value);", "a register"),
        ("return regs[REG_X(28)];", "a register"),
        ("return size; /* x29 is saved below */", "a register"),
        ("return header->e_machine == EM_AARCH64;", "a name of arm64"),
        ("if (word == 0xd65f03c0)", "an opcode"),
    ],
)
def test_arm64_is_known_only_where_the_path_says_so(tmp_path, line, sign):
    paths = ["user/os/neutral.c", "user/os/hold_arm64.c", "user/arch/arm64/hold.c"]
    (complaint,) = check_files(tmp_path, dict.fromkeys(paths, line))
    assert complaint.startswith(f"user/os/neutral.c:1: {sign} (")


def test_one_architecture_holds_no_pattern_of_the_other(tmp_path):
    (complaint,) = check_files(tmp_path, {"user/arch/arm64/decode.c": "if (code[0] == 0xe8)"})
    assert complaint.endswith("named for x86_64")


@pytest.mark.parametrize(
    "line", ["#ifdef __x86_64__", "#if defined(FOR_arm64)", "#elif ARCH_ENTRY_HEIGHT == 0"]
)
def test_only_one_header_has_a_condition_on_the_architecture(tmp_path, line):
    files = dict.fromkeys(["include/arch.h", "include/frames.h"], line)
    (complaint,) = check_files(tmp_path, files)
    assert complaint.startswith("include/frames.h:1: a condition on the architecture")


def test_a_string_does_not_begin_a_comment(tmp_path):
    text = 'glob("/proc/*");\nmachine = EM_X86_64; /* ours */'
    (complaint,) = check_files(tmp_path, {"user/os/list.c": text})
    assert complaint.startswith("user/os/list.c:2:")


def test_the_architecture_has_one_spelling(tmp_path):
    (complaint,) = check_files(tmp_path, {"user/object/x86_flow.c": ""})
    assert "named for x86_64" in complaint


def test_includes_point_down(tmp_path):
    files = {"user/base/low.h": '#include "os/high.h"', "user/os/high.h": '#include "base/low.h"'}
    assert check_files(tmp_path, files) == [
        "user/base/low.h:1: user/base must not include from user/os"
    ]


def test_runtimes_share_only_through_common(tmp_path):
    files = {
        "user/runtime/common/cache.h": "",
        "user/runtime/one/one.h": '#include "runtime/common/cache.h"',
        "user/runtime/two/two.c": '#include "runtime/one/one.h"',
    }
    (complaint,) = check_files(tmp_path, files)
    assert complaint.startswith("user/runtime/two/two.c:1:")
