"""Where arm64's calls and jumps lead, by Capstone. unspool's unwinder has a decoder of its own."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

import capstone  # type: ignore[import]

from corpus.elf import Elf, Target

_DECODER = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
_SIZE = 4
_SIGNAL_RETURN = bytes.fromhex("681180d2010000d4")  # mov x8, #SYS_rt_sigreturn; svc #0
_BRANCH = re.compile(r"b|b\.\w+|[ct]bn?z")
_LOAD = re.compile(r"(\w+), \[(\w+)(?:, #(\w+))?\]")
_SWITCH_SUM = re.compile(r"\w+, \w+, \w+, (?:lsl|[su]xt[bhw]) #2")
_NEVER_FALL_THROUGH = ("b", "br", "bl", "blr", "ret", "brk")
_LARGEST_FUNCTION = 1 << 18
_RECENT = 6  # instructions before a jump or call that may have set its register
# Capstone 4 lacks the forms that check a signature. These bits tell them from each other.
_SIGNED_MASK = 0xFEFFF800
_SIGNED = {0xD61F0800: "br", 0xD63F0800: "blr", 0xD65F0800: "ret"}


class Instruction(NamedTuple):
    operation: str  # empty for data, and for what Capstone does not know
    operands: str

    @property
    def last_number(self) -> int:
        return int(self.operands.rpartition("#")[2], 0)


def _decode(elf: Elf, address: int) -> Instruction:
    word = elf.read(address, _SIZE)
    for _, _, name, operands in _DECODER.disasm_lite(word, address):
        return Instruction(name, operands)
    return Instruction(_SIGNED.get(int.from_bytes(word, "little") & _SIGNED_MASK, ""), "")


def _recent(elf: Elf, address: int) -> list[Instruction]:
    """The instructions before this one, latest first, as far as they lead straight to it."""
    found = []
    for back in range(1, _RECENT + 1):
        each = _decode(elf, address - back * _SIZE)
        if each.operation in _NEVER_FALL_THROUGH:
            break
        found.append(each)
    return found


def _setter(code: list[Instruction], register: str) -> tuple[Instruction, list[Instruction]]:
    """The latest instruction that names the register first, and those before it."""
    for index, each in enumerate(code):
        if each.operands.startswith(f"{register},"):
            return each, code[index + 1 :]
    return Instruction("", ""), []


def _indirect_target(elf: Elf, address: int) -> Target:
    """What a `br` or `blr` loads from the global offset table, by `adrp` and `ldr`."""
    load, before = _setter(_recent(elf, address), _decode(elf, address).operands)
    if load.operation != "ldr" or not (parts := _LOAD.fullmatch(load.operands)):
        return None
    page, _ = _setter(before, parts[2])
    if page.operation != "adrp":
        return None
    return elf.slots.get(page.last_number + int(parts[3] or "0", 0))


def calls_before(elf: Elf, return_address: int) -> list[Target]:
    """The target of the call that ends there, if there is one."""
    if return_address % _SIZE:
        return []
    call = _decode(elf, return_address - _SIZE)
    if call.operation == "bl":
        return [call.last_number]
    return [_indirect_target(elf, return_address - _SIZE)] if call.operation == "blr" else []


def is_signal_return(elf: Elf, address: int) -> bool:
    """A frame there has the address before that code, or in it, or after it in the system call."""
    size = len(_SIGNAL_RETURN)
    return _SIGNAL_RETURN in elf.read(address - size, 2 * size + 1)


def stub_import(elf: Elf, address: int) -> str | None:
    """The import to which an entry of the procedure linkage table leads."""
    places = range(address, address + _RECENT * _SIZE, _SIZE)
    jump = next((at for at in places if _decode(elf, at).operation == "br"), None)
    target = _indirect_target(elf, jump) if jump else None
    return target if isinstance(target, str) else None


def _is_switch(elf: Elf, address: int) -> bool:
    """Whether a `br` goes a number of instructions from a label, and so stays in its function."""
    total, _ = _setter(_recent(elf, address), _decode(elf, address).operands)
    return total.operation == "add" and bool(_SWITCH_SUM.fullmatch(total.operands))


@functools.cache
def exits(elf: Elf, function: range) -> frozenset[Target]:
    """Where control may go from a function without a call or a return."""
    if function.stop - function.start > _LARGEST_FUNCTION:
        return frozenset([None])
    targets: set[Target] = set()
    last = ""
    for address in function[::_SIZE]:
        each = _decode(elf, address)
        if _BRANCH.fullmatch(each.operation):
            targets.add(each.last_number)
        elif each.operation == "br" and not _is_switch(elf, address):
            targets.add(_indirect_target(elf, address))
        last = last if each.operation in ("nop", "") else each.operation
    if last not in _NEVER_FALL_THROUGH:
        targets.add(function.stop)
    return frozenset(each for each in targets if not isinstance(each, int) or each not in function)
