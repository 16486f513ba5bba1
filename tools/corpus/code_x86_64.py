"""Where x86-64's calls and jumps lead, by Capstone. unspool's unwinder has a decoder of its own."""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import capstone  # type: ignore[import]

from corpus.elf import Elf, Target

_DECODER = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
_CALL_SIZES = (5, 6, 2, 3, 4, 7, 8)  # the most common first
_SIGNAL_RETURN = bytes.fromhex("48c7c00f0000000f05")  # mov $SYS_rt_sigreturn, %rax; syscall
_RELATIVE = re.compile(r"\[rip ([+-]) (\w+)\]")
_ABSOLUTE_TABLE = re.compile(r"qword ptr \[\w+\*8 \+ (0x\w+)\]")
_NEVER_FALL_THROUGH = ("jmp", "ret", "call", "ud2", "hlt", "int3")
_LARGEST_FUNCTION = 1 << 18
_LARGEST_TABLE = 2048
_MOST_CASES_OUTSIDE = 8


class Instruction(NamedTuple):
    address: int
    size: int
    operation: str
    operands: str

    @property
    def relative_address(self) -> int | None:
        found = _RELATIVE.search(self.operands)
        return self.address + self.size + int(found[1] + found[2], 0) if found else None


def _decode(elf: Elf, address: int, size: int, count: int = 0) -> Iterator[Instruction]:
    for at, length, name, operands in _DECODER.disasm_lite(elf.read(address, size), address, count):
        yield Instruction(at, length, name.split()[-1], operands)


def _target(elf: Elf, branch: Instruction) -> Target:
    if branch.operands.startswith("0x"):
        return int(branch.operands, 16)
    return elf.slots.get(slot) if (slot := branch.relative_address) else None


def calls_before(elf: Elf, return_address: int) -> list[Target]:
    """The target of each call that could end there. Bytes read backwards can have two meanings."""
    targets = [
        _target(elf, call)
        for size in _CALL_SIZES
        for call in _decode(elf, return_address - size, size, count=1)
        if call.size == size and call.operation == "call"
    ]
    possible = [each for each in targets if not isinstance(each, int) or elf.is_code(each)]
    # The end of a direct call often reads as an indirect one. The reverse hardly ever hits code.
    return [each for each in possible if each is not None] or possible


def is_signal_return(elf: Elf, address: int) -> bool:
    """A frame there has the address before that code, or in it, or after it in the system call."""
    size = len(_SIGNAL_RETURN)
    return _SIGNAL_RETURN in elf.read(address - size, 2 * size + 1)


def _cases(elf: Elf, function: range, table: int, layout: str, base: int) -> set[int]:
    """The cases of a jump table that lie outside its function, as in a part that is seldom run.

    The table's length is not known, so a few cases of the table after it may be among them.
    """
    size = struct.calcsize(layout)
    data = elf.read(table, size * _LARGEST_TABLE)
    outside: set[int] = set()
    for (entry,) in struct.iter_unpack(layout, data[: len(data) // size * size]):
        if (case := base + entry) not in function and case not in outside:
            if not elf.is_code(case) or len(outside) == _MOST_CASES_OUTSIDE:
                break
            outside.add(case)
    return outside


def _is_relative_switch(code: list[Instruction], index: int) -> bool:
    """Whether the register of an indirect jump was set by `movslq (TABLE,I,4)` and `add TABLE`."""
    register = code[index].operands + ","
    recent = code[max(index - 6, 0) : index]
    steps = [each.operation for each in recent if each.operands.startswith(register)]
    return steps[-2:] == ["movsxd", "add"]


def _jump_targets(elf: Elf, function: range, code: list[Instruction]) -> set[Target]:
    targets: set[Target] = set()
    has_relative_tables = False
    for index, jump in enumerate(code):
        if not jump.operation.startswith("j"):
            continue
        if (target := _target(elf, jump)) is not None:
            targets.add(target)
        elif _is_relative_switch(code, index):
            has_relative_tables = True
        elif (table := _ABSOLUTE_TABLE.fullmatch(jump.operands)) and (
            int.from_bytes(elf.read(int(table[1], 16), 8), "little") in function
        ):
            targets |= _cases(elf, function, int(table[1], 16), "<Q", 0)
        else:
            targets.add(None)
    if has_relative_tables:
        for address in {each.relative_address for each in code if each.operation == "lea"}:
            targets |= _cases(elf, function, address, "<i", address) if address else set()
    return targets


def stub_import(elf: Elf, address: int) -> str | None:
    """The import to which an entry of the procedure linkage table leads."""
    jump = next((each for each in _decode(elf, address, 16) if each.operation == "jmp"), None)
    target = _target(elf, jump) if jump else None
    return target if isinstance(target, str) else None


@functools.cache
def exits(elf: Elf, function: range) -> frozenset[Target]:
    """Where control may go from a function without a call or a return."""
    if function.stop - function.start > _LARGEST_FUNCTION:
        return frozenset([None])
    code = list(_decode(elf, function.start, len(function)))
    if sum(each.size for each in code) != len(function):
        return frozenset([None])  # data, or an instruction that Capstone does not know
    targets = _jump_targets(elf, function, code)
    last = next((each for each in reversed(code) if each.operation != "nop"), None)
    if not last or last.operation not in _NEVER_FALL_THROUGH:
        targets.add(function.stop)
    return frozenset(each for each in targets if not isinstance(each, int) or each not in function)
