"""Checks a stack's root, and its native return addresses against the files' machine code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from types import ModuleType

from corpus import code_arm64, code_x86_64
from corpus.elf import Elf, Target, open_elf
from corpus.recording import Frame, Stack
from corpus.verdict import Finding

ENTRY_CODE_SIZE = 128  # the dynamic linker's, which is the longest, takes about 80 bytes
THREAD_ROOT = re.compile(r"_*clone3?|thread_start")
# Stacks that a runtime makes for itself, on any thread.
OWN_STACK_ROOT = re.compile(r"runtime\.(goexit|mcall|morestack|mstart|clone)(\.abi0)?")
# Go's entry point jumps on to these.
GO_ENTRY = re.compile(r"(_rt0_\w+|runtime\.rt0_go)(\.abi0)?")
# Where the kernel runs for a process that has no user stack.
NO_USER_STACK = re.compile(r"do_exit|.*execve.*|ret_from_fork.*")
KERNEL_ENTRIES = ("entry_", "asm_", "el0t_")
VDSO_SIGNAL_RETURN = "__kernel_rt_sigreturn"
# Go enters these as if the interrupted code had called them.
GO_INJECTED = re.compile(r"runtime\.(asyncPreempt|sigpanic0?)(\.abi0)?")
# Go makes up return addresses in these, at the root of a goroutine and where it left its stack.
GO_SWITCHES = re.compile(r"runtime\.(goexit|systemstack_switch)(\.abi0)?")
LARGEST_SEARCH = 24  # functions that one call may reach by jumps
ELF_MACHINE_ARM64 = 183


def _code(elf: Elf) -> ModuleType:
    return code_arm64 if elf.machine == ELF_MACHINE_ARM64 else code_x86_64


class NativeCheck:
    def __init__(self, stacks: Iterable[Stack]) -> None:
        paths = {f.module for stack in stacks for f in stack.frames if f.language == "native"}
        self._files = [elf for path in sorted(paths) if (elf := open_elf(path))]
        self._known: dict[tuple[Frame, Frame], tuple[bool, str]] = {}

    def __call__(self, stack: Stack) -> Iterator[Finding]:
        physical = [(index, frame) for index, frame in enumerate(stack.frames) if not frame.inlined]
        if not stack.frames:
            yield _judge_kernel_only(stack)
            return
        fault = _root_fault(stack)
        yield Finding(0, not fault, fault)
        for (_, caller), (index, callee) in pairwise(physical):
            if caller.language == "native":
                if (caller, callee) not in self._known:
                    self._known[caller, callee] = self._judge(caller, callee)
                yield Finding(index, *self._known[caller, callee])

    def _judge(self, caller: Frame, callee: Frame) -> tuple[bool, str]:
        elf = open_elf(caller.module)
        callee_elf = open_elf(callee.module) if callee.language == "native" else None
        if not elf or _is_signal_frame(caller) or _is_signal_frame(callee):
            return False, ""
        if GO_SWITCHES.fullmatch(caller.name) or GO_INJECTED.fullmatch(callee.name):
            return False, ""
        targets = _code(elf).calls_before(elf, caller.address + 1)
        if not targets:
            return False, "no call before the return address"
        if not callee_elf:
            return False, ""
        reaches = self._reaches(elf, targets, callee_elf, callee.address)
        return bool(reaches), "the call does not lead to the callee" if reaches is False else ""

    def _resolve(self, elf: Elf, target: Target) -> list[tuple[Elf, int | None]]:
        if not isinstance(target, str):
            return [(elf, target)]
        found = [(file, at) for file in self._files for at in file.exports.get(target, ())]
        return found or [(elf, None)]

    def _reaches(self, elf: Elf, targets: list[Target], goal: Elf, address: int) -> bool | None:
        """Whether jumps alone lead from a call's target to the function at `address`, if known."""
        function = goal.function_at(address)
        queue: list[tuple[Elf, range]] = []
        certain = True

        def arrives(file: Elf, target: Target) -> bool:
            nonlocal certain
            for into, at in self._resolve(file, target):
                if at is None:
                    certain = False
                elif into is goal and at in function:
                    return True
                elif into.is_linkage_stub(at):
                    # The first call of an import goes through the dynamic linker.
                    certain &= not goal.path.name.startswith("ld-")
                    if arrives(into, _code(into).stub_import(into, at)):
                        return True
                elif (into, into.function_at(at)) not in queue:
                    queue.append((into, into.function_at(at)))
            return False

        if any(arrives(elf, target) for target in targets):
            return True
        for file, passed in islice(queue, LARGEST_SEARCH):
            if any(arrives(file, target) for target in _code(file).exits(file, passed)):
                return True
        return False if certain and len(queue) <= LARGEST_SEARCH else None


def _is_signal_frame(frame: Frame) -> bool:
    if frame.name == VDSO_SIGNAL_RETURN:
        return True
    elf = open_elf(frame.module) if frame.language == "native" else None
    return bool(elf and _code(elf).is_signal_return(elf, frame.address))


def _judge_kernel_only(stack: Stack) -> Finding:
    if any(map(NO_USER_STACK.fullmatch, stack.kernel)):
        return Finding(0, confirmed=True)
    # The kernel's own unwinder may have stopped before it came to exec or exit.
    if stack.kernel and not stack.kernel[0].startswith(KERNEL_ENTRIES):
        return Finding(0)
    return Finding(0, fault="no user frames")


def _root_fault(stack: Stack) -> str:
    root = stack.frames[0]
    elf = open_elf(root.module) if root.language == "native" else None
    at_entry = elf and elf.entry and 0 <= root.address - elf.entry < ENTRY_CODE_SIZE
    if at_entry or GO_ENTRY.fullmatch(root.name):
        return "" if stack.is_main_thread else "the program's entry is the root of another thread"
    # A child of fork or posix_spawn is a main thread with the root of the one that made it.
    if THREAD_ROOT.fullmatch(root.name) or OWN_STACK_ROOT.fullmatch(root.name):
        return ""
    return "the root is no entry of a program or thread"
