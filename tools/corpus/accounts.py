"""Checks Python, Ruby and JavaScript frames against the calls that the runtime itself saw.

That account comes from a run of its own, since tracing changes the code that a runtime executes.
"""

from __future__ import annotations

import hashlib
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from corpus import packages, running
from corpus.java_check import JavaCheck
from corpus.recording import Frame, Stack
from corpus.score import Check
from corpus.verdict import Finding

TRACERS = running.WORKLOADS / "tracers"
# The caller's file and its line or name, then the callee's file and name.
Call = tuple[str, str, str, str]
NO_CALLER = ("", "")
# In place of a caller, with a generator's first line: Python reports no call when it makes one.
GENERATOR = "generator"

# A stack that starts in one of these files is from before a tracer could be loaded.
BEFORE_TRACING = re.compile(r"<frozen (?!runpy)|/encodings/|<internal:gem_prelude>")
RUBY_CLASS = re.compile(r"[A-Z][\w:]*[#.]")
RUBY_WITHOUT_EVENT = re.compile(r"<top \(required\)>|<main>|(rescue|ensure) in .*")
# With ten times our samples, V8's profiler would hardly miss a call under which we have so many.
SAMPLES_TO_EXPECT_A_CALL = 5


def tracing_variables(runtime: str, folder: Path) -> dict[str, str]:
    """What makes a runtime write its account into `folder`."""
    profiler = f"--cpu-prof --cpu-prof-interval 100 --cpu-prof-dir {folder}"
    return {
        "python": {"PYTHONPATH": str(TRACERS)},
        "ruby": {"RUBYOPT": f"-r{TRACERS}/calls.rb"},
        "node": {"NODE_OPTIONS": f"{profiler} --require {TRACERS}/interpret.js"},
    }[runtime] | {"CORPUS_CALLS": str(folder / "calls")}


def _short(path: str) -> str:
    """The end of a path, which is the same in every scratch folder."""
    return "/".join(path.split("/")[-2:])


def _profiled_calls(path: Path) -> Iterator[Call]:
    nodes = {node["id"]: node for node in json.loads(path.read_text())["nodes"]}
    queue = [(min(nodes), NO_CALLER)]
    for number, caller in queue:
        frame = nodes[number]["callFrame"]
        if frame["url"]:
            callee = _short(frame["url"]), frame["functionName"] or "<anonymous>"
            yield (*caller, *callee)
            caller = callee
        queue += [(child, caller) for child in nodes[number].get("children", ())]


def read_calls(folder: Path) -> set[Call]:
    calls = {call for path in folder.glob("*.cpuprofile") for call in _profiled_calls(path)}
    for path in folder.glob("calls"):
        for text in path.read_text(errors="replace").splitlines():
            caller_file, line, file, name = text.split("\t")
            calls.add((_short(caller_file), line, _short(file), _plain_name(name)))
    return calls


def _take_account(place: running.Workplace) -> set[Call]:
    """Tracing is slow, so an account is kept while the entry and its files stay the same."""
    program = place.program
    inputs = [*TRACERS.glob("*.*"), *(running.WORKLOADS / program.name).rglob("*.*")]
    key = hashlib.sha256(repr(program).encode() + b"".join(map(Path.read_bytes, sorted(inputs))))
    kept = packages.HOME / f"{program.name}-{key.hexdigest()[:12]}.json"
    if not kept.exists():
        packages.HOME.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=packages.HOME) as scratch:
            with running.workplace(program, place.log) as traced:
                traced.run(variables=tracing_variables(program.runtime, Path(scratch)))
            if not (calls := read_calls(Path(scratch))):
                raise running.RunFailed(f"the runtime gave no account; see {place.log}")
            Path(scratch, "all").write_text(json.dumps(sorted(calls)))
            Path(scratch, "all").rename(kept)
    return {(a, b, c, d) for a, b, c, d in json.loads(kept.read_text())}


def _plain_name(name: str) -> str:
    """Without the hash that Rails puts in the name of a template's method."""
    return re.sub(r"_+\d{8,}_\d+", "", name)


class TracedCheck:
    """For an account of every call: each frame must have been called from its caller's line."""

    def __init__(self, language: str, calls: Iterable[Call]) -> None:
        self._language = language
        self._calls = set(calls)
        # A frame whose line is not known claims only its file.
        self._calls |= {(call[0], "0", *call[2:]) for call in self._calls}

    def __call__(self, stack: Stack) -> Iterator[Finding]:
        frames = [(i, f) for i, f in enumerate(stack.frames) if f.language == self._language]
        if frames and BEFORE_TRACING.search(frames[0][1].file):
            return
        caller, previous = NO_CALLER, None
        for index, frame in frames:
            if frame.file:
                if (*caller, *self._callee(frame)) in self._calls:
                    yield Finding(index, confirmed=True)
                elif not self._is_untraced(previous, frame):
                    yield Finding(index, fault="the runtime traced no such call")
                caller = _short(frame.file), str(frame.line)
            previous = frame

    def _callee(self, frame: Frame) -> tuple[str, str]:
        # Ruby before 3.4 leaves the class out of a frame's label.
        name = RUBY_CLASS.sub("", frame.name) if self._language == "ruby" else frame.name
        return _short(frame.file), _plain_name(name)

    def _is_untraced(self, previous: Frame | None, frame: Frame) -> bool:
        """Whether the call could have happened although the account lacks it."""
        if self._language == "ruby":
            evaluated = previous and not previous.file and previous.name.endswith("eval")
            # A regular expression with /o is built in a block of its own.
            once = previous and (previous.file, previous.line) == (frame.file, frame.line)
            return bool(evaluated or once or RUBY_WITHOUT_EVENT.fullmatch(frame.name))
        return bool(
            (previous and not previous.file)
            # What an import does depends on what was imported and compiled before.
            or frame.file.startswith("<frozen importlib")
            or (GENERATOR, str(frame.line), *self._callee(frame)) in self._calls
        )


class SampledCheck:
    """For an account from samples, which may miss a rare call but not a common one."""

    def __init__(self, calls: Iterable[Call], stacks: Sequence[Stack]) -> None:
        self._calls = set(calls)
        self._functions = {NO_CALLER} | {call[2:] for call in self._calls}
        self._samples: Counter[Call] = Counter()
        for stack in stacks:
            # Collection, compilation and system calls come at other moments in another run.
            if not stack.kernel and stack.frames and stack.frames[-1].language == "javascript":
                self._samples.update({call: stack.samples for _, call in self._calls_of(stack)})

    @staticmethod
    def _calls_of(stack: Stack) -> Iterator[tuple[int, Call]]:
        caller = NO_CALLER
        for index, frame in enumerate(stack.frames):
            if frame.language == "javascript" and frame.file:
                callee = _short(frame.file), frame.name
                yield index, (*caller, *callee)
                caller = callee

    def __call__(self, stack: Stack) -> Iterator[Finding]:
        for index, call in self._calls_of(stack):
            if call in self._calls:
                yield Finding(index, confirmed=True)
            elif (
                self._samples[call] >= SAMPLES_TO_EXPECT_A_CALL
                and {call[:2], call[2:]} <= self._functions
            ):
                yield Finding(index, fault="the runtime's profiler saw no such call")


def checks(place: running.Workplace, stacks: Sequence[Stack]) -> list[Check]:
    match place.program.runtime:
        case "python" | "ruby" as language:
            return [TracedCheck(language, _take_account(place))]
        case "node":
            return [SampledCheck(_take_account(place), stacks)]
        case "java":
            return [JavaCheck(stacks, place.output)]
    return []
