"""Checks Java frames against the bytecode of their classes, as the JDK's javap lists it."""

from __future__ import annotations

import bisect
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from corpus.recording import Frame, Stack
from corpus.verdict import Finding

_CLASS = re.compile(r"^(?:[\w-]+ )*(?:class|interface) ([^\s<]+)", re.M)
_MEMBER = re.compile(r"^  (?=\S)", re.M)
_METHOD = re.compile(r"(\S+)\(")
_INVOKE = re.compile(r'^ +(\d+): invoke\w+ .*// (\w+) (?:(\S+)\.)?(?:#\d+:)?"?([^:"\s]+)"?:', re.M)
_LINE = re.compile(r"^ +line (\d+): (\d+)", re.M)
# The VM links a call of these to a method of any name.
_LINKED = re.compile(r"java/lang/invoke/(MethodHandle|VarHandle)")
ANY_METHOD = "*"


def _invocations(member: str) -> dict[int, set[str]]:
    """For each line of one method, the names of the methods that it invokes."""
    rows = sorted((int(offset), int(line)) for line, offset in _LINE.findall(member))
    by_line: dict[int, set[str]] = {line: set() for _, line in rows}
    for offset, kind, owner, name in _INVOKE.findall(member) if rows else ():
        _, line = rows[bisect.bisect_left(rows, (int(offset) + 1, 0)) - 1]
        linked = kind == "InvokeDynamic" or _LINKED.fullmatch(owner)
        by_line[line].add(ANY_METHOD if linked else name)
    return by_line


class JavaCheck:
    """A frame's line must lie in its method, and must invoke a method with its callee's name."""

    def __init__(self, stacks: Sequence[Stack], output_of: Callable[[str], str]) -> None:
        frames = {frame for stack in stacks for frame in stack.frames if frame.language == "java"}
        classes = {f.name.rpartition(".")[0] for f in frames if f.line and not f.hidden}
        names = " ".join(f"'{name}'" for name in classes if re.fullmatch(r"[\w.$]+", name))
        # Overloads share a frame's name, so their lines are taken together.
        self._methods: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        # A class that was made at run time has no file, which javap takes for an error.
        _, *parts = _CLASS.split(output_of(f"javap -c -l -p {names} || true"))
        for name, listing in zip(parts[::2], parts[1::2], strict=True):
            self._add_class(name, listing)

    def _add_class(self, name: str, listing: str) -> None:
        for member in _MEMBER.split(listing)[1:]:
            declared = _METHOD.search(member.partition("\n")[0])
            method = (
                "<clinit>" if not declared else "<init>" if declared[1] == name else declared[1]
            )
            for line, invoked in _invocations(member).items():
                self._methods[f"{name}.{method}"][line] |= invoked

    def __call__(self, stack: Stack) -> Iterator[Finding]:
        for index, (frame, callee) in enumerate(pairwise([*stack.frames, Frame("")])):
            lines = self._methods.get(frame.name) if frame.language == "java" else None
            if not lines or not frame.line:
                continue
            if frame.line not in lines:
                yield Finding(index, fault="the method has no such line")
            elif callee.language == "java" and re.fullmatch(r"\S+\.\S+", callee.name):
                if callee.name.rpartition(".")[2] in lines[frame.line]:
                    yield Finding(index + 1, confirmed=True)
                elif ANY_METHOD not in lines[frame.line]:
                    yield Finding(index + 1, fault="the caller's line invokes no such method")
