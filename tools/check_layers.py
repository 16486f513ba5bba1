#!/usr/bin/python3
"""Check the shape of the C files that are named (docs/architecture.md).

A file includes only from the layers below its own, and knows an architecture only if its path
says so.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each layer may include from directly; it also gets whatever those may.
BELOW: dict[str, list[str]] = {
    "include": [],
    "bpf/unwind": ["include"],
    "bpf/arch": ["include"],
    "bpf/copy": ["bpf/unwind"],
    "bpf": ["bpf/copy", "bpf/arch"],
    "user/base": ["include"],
    "user/arch": ["user/base"],
    "user/os": ["user/arch"],
    "user/static": ["user/os"],
    "user/object": ["user/os"],
    "user/target": ["user/object"],
    "user/unwind": ["user/target", "bpf/unwind"],
    "user/hostwalk": ["user/unwind", "bpf/copy"],
    "user/runtime": ["user/target"],
    "user/kernel": ["user/target"],
    "user/profile": ["user/arch"],
    "user/export": ["user/profile"],
    "user/hooks": ["user/runtime", "user/kernel", "user/export"],
    "user/engine": ["user/hostwalk", "user/hooks"],
    "user/script": ["user/engine"],
    "user/tui": ["user/engine"],
    "user/agent": ["user/engine"],
    "user/cmd": ["user/script", "user/tui", "user/agent"],
}
# The one seam: a step's environment is the kernel's when the step is compiled for BPF.
EXCEPTIONS = {("bpf/unwind/env.h", "bpf"), ("bpf/copy/copy.h", "bpf")}
# A runtime includes from no other's folder but these. `jit` reads formats that any may write.
SHARED_RUNTIMES = ("common", "jit")
SEARCH_PATH = ["user", "include", "bpf", "."]
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')

COMMENT_OR_LITERAL = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.DOTALL
)
ARCHITECTURES = ("x86_64", "arm64")
# The one file that chooses among them.
CHOOSER = "include/arch.h"
# The one module that knows them all, since a recording may come from any.
DISASSEMBLER = "user/arch/disassembly.c", "user/arch/disassembly.h"
CONDITION = re.compile(r"^\s*#\s*(?:el)?if.*\b(?:ARCH\w*|FOR_\w+|__\w*(?:x86|aarch|arm|amd64)\w*)")
# A comment that names a register explains code that depends on it, so comments count here.
REGISTERS = {
    "x86_64": re.compile(
        r"\b(?:[re](?:[abcd]x|[sd]i|[bsi]p)|r(?:8|9|1[0-5])[dwb]?|[xyz]mm\d+|[fg]s_?base|orig_r?ax"
        r"|REG_(?:[RE]?(?:[ABCD]X|[SD]I)|[RE][BSI]P|R?\d+))\b"
    ),
    "arm64": re.compile(r"(?<![\\%])\b(?:x(?:[3-9]|[12]\d|30)|[xw]zr|tpidr_el0|REG_(?:X\d*|LR))\b"),
}
FOUR_KIB = r"(?:\b(?:409[56]|0x1000|0xfff)[ul]*\b|\b1[ul]* << 12\b|\b4[ul]* << 10\b)"
# call, jmp, short jmp, ret, push and pop of the frame pointer, leave, int3, and the REX.W prefix
OPCODE = "(?:e8|e9|eb|c3|55|5d|c9|cc|48)"
# What else gives one architecture away, outside comments.
OWN_SIGNS = {
    "x86_64": {
        "a name of x86-64": re.compile(r"\w*(?:x86|amd64|i386)[\w-]*", re.IGNORECASE),
        "an opcode": re.compile(
            rf'(?:[=!]= |\bcase |#define \w+ |\{{ )0x{OPCODE}\b|"(?:\\x55)?\\x48\\x', re.IGNORECASE
        ),
    },
    "arm64": {
        "a name of arm64": re.compile(r"\w*(?:arm64|aarch64)[\w-]*", re.IGNORECASE),
        # The groups of branches, hints and returns.
        "an opcode": re.compile(r"\b0x(?:d6[135]f0|d503[23]|9400000)[0-9a-f]+\b", re.IGNORECASE),
    },
}
# What only a file of some architecture may hold.
SIGNS = {
    "a field of one architecture": re.compile(r"\b(?:ra_register|saved_at|return_at)\b"),
    "a header of one architecture": re.compile(
        r"<(?:asm/\w+|sys/(?:user|reg|io)|\w*intrin|cpuid)\.h>"
    ),
    "an interface of one architecture": re.compile(
        r"\b(?:user_regs_struct|PTRACE_[GS]ETREGS|arch_prctl|CS_MODE_64|\w*rdtscp?|__builtin_ia32_\w+)\b"
    ),
    "a fixed page size": re.compile(
        rf'page[^"]*{FOUR_KIB}|{FOUR_KIB}[^"]*page|[&%] ~?(?:\(\w+\))?\(?{FOUR_KIB}'
        r'|(?-i:(?<!")\b(?:ARCH_)?PAGE_(?:SIZE|SHIFT)\b)',
        re.IGNORECASE,
    ),
}


def layer_of(path: str) -> str:
    return max((name for name in BELOW if path.startswith(f"{name}/")), key=len, default="")


def runtime_of(path: str) -> str:
    folder = re.match(r"user/runtime/(\w+)/", path)
    return folder[1] if folder else ""


def reach(layer: str) -> set[str]:
    return {layer}.union(*map(reach, BELOW[layer]))


def resolve(source: str, name: str) -> str:
    """The file of this project that an #include names, or "" for any other."""
    folders = [os.path.dirname(source), *SEARCH_PATH]
    candidates = (os.path.normpath(os.path.join(folder, name)) for folder in folders)
    return next(filter(os.path.isfile, candidates), "")


def layer_violations(source: str) -> Iterator[str]:
    layer = layer_of(source)
    if not layer:
        if source.startswith("user/"):
            yield f"{source}: its folder has no layer in tools/check_layers.py"
        return
    for number, line in enumerate(Path(source).read_text().splitlines(), 1):
        if not (include := INCLUDE.match(line)):
            continue
        header = resolve(source, include[2])
        other = layer_of(header)
        if other and other not in reach(layer) and (source, other) not in EXCEPTIONS:
            yield f"{source}:{number}: {layer} must not include from {other}"
        if runtime_of(source) and runtime_of(header) not in (
            "",
            runtime_of(source),
            *SHARED_RUNTIMES,
        ):
            yield f"{source}:{number}: what two runtimes share belongs in user/runtime/common"
        if layer in ("user/runtime", "bpf/unwind") and include[2].startswith("bpf/bpf"):
            yield f"{source}:{number}: {layer} must not use BPF maps or helpers"


def only_newlines(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def without_comments(text: str) -> str:
    return COMMENT_OR_LITERAL.sub(
        lambda found: only_newlines(found) if found[0].startswith("/") else found[0], text
    )


def architecture_violations(source: str) -> Iterator[str]:
    if not layer_of(source) or source in (CHOOSER, *DISASSEMBLER):
        return
    others = [name for name in ARCHITECTURES if name not in source]
    is_neutral = len(others) == len(ARCHITECTURES)
    if is_neutral and re.search("x86|x64|amd64|aarch", source):
        yield f"{source}: this code belongs in a file or folder named for x86_64 or arm64"
        return
    shared = SIGNS.items() if is_neutral else []
    text = Path(source).read_text()
    lines = zip(text.split("\n"), without_comments(text).split("\n"), strict=True)
    for number, (line, code) in enumerate(lines, 1):
        if CONDITION.match(code):
            yield f"{source}:{number}: a condition on the architecture (use ARCH_HEADER instead)"
            continue
        found = [(sign, each.search(code), "an architecture") for sign, each in shared]
        for name in others:
            # An architecture's own comments may compare it with another.
            found += [("a register", REGISTERS[name].search(line if is_neutral else code), name)]
            found += [(sign, each.search(code), name) for sign, each in OWN_SIGNS[name].items()]
        for sign, match, name in found:
            if match:
                advice = f"belongs in a file or folder named for {name}"
                yield f"{source}:{number}: {sign} ({match[0].strip()}) {advice}"


def violations(source: str) -> Iterator[str]:
    yield from layer_violations(source)
    yield from architecture_violations(source)


if __name__ == "__main__":
    sys.exit("\n".join(each for name in sys.argv[1:] for each in violations(name)) or 0)
