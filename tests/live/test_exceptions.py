"""`-e exception` in C++ and Python. The truth is each workload's source, or CPython's tracing."""

import json
import re
from collections import Counter
from pathlib import Path

import harness
import pytest
from harness import record, workload
from stacks import Profile, Stack
from test_cpython import EVERY_RELEASE, interpreter

EXCEPTIONS = ["-e", "exception", *harness.LARGE_RING]
RAISES = "exceptions/raises.py"
ROUNDS = 20
THROWN = {
    ("throws_standard", "std::runtime_error"): ROUNDS,
    ("throws_in_library", "std::out_of_range"): ROUNDS,
    ("throws_number", "int"): ROUNDS,
    ("throws_template", "shop::Missing<long>"): ROUNDS,
    ("rethrows", "shop::Missing<long>"): ROUNDS,
    ("throws_local", "(anonymous namespace)::Local"): ROUNDS,
    ("rethrows_pointer", "(anonymous namespace)::Local"): ROUNDS,
    ("throws_untouched", "shop::Untouched"): ROUNDS,
}


def throws_of(build: str) -> Profile:
    profile = record([workload(f"exceptions/throws-{build}"), ROUNDS], options=EXCEPTIONS).profile
    assert not profile.where(lambda stack: stack.marked).samples
    return profile


@pytest.mark.parametrize(
    "build",
    [
        pytest.param("gnu-shared", marks=pytest.mark.vm),
        "llvm-shared",
        pytest.param("gnu-static", marks=pytest.mark.matrix),
        pytest.param("llvm-static", marks=pytest.mark.matrix),
    ],
)
@pytest.mark.arm64_matrix
def test_each_throw_and_rethrow_of_cxx_counts_once_with_its_class(build: str) -> None:
    found: Counter[tuple[str, str]] = Counter()
    for stack in throws_of(build):
        site = [name for name in stack.frames if re.match("(re)?throws", name)][-1]
        assert site == stack.frames[-2] or site == "throws_in_library", stack
        found[site, stack.frames[-1]] += stack.count
    assert found == THROWN


@pytest.mark.parametrize("runtime", ["gnu", pytest.param("llvm", marks=pytest.mark.matrix)])
@pytest.mark.arm64_matrix
def test_a_static_program_needs_no_symbols(runtime: str) -> None:
    found = Counter(s.frames[-1] for s in throws_of(f"{runtime}-stripped") for _ in range(s.count))
    assert found == Counter(name for _, name in THROWN for _ in range(ROUNDS))


def raises_by_line(profile: Profile) -> Counter[tuple[str, int, str]]:
    """By the file and line of the innermost Python frame, and the class."""
    found: Counter[tuple[str, int, str]] = Counter()
    for stack in profile:
        place = re.fullmatch(r".* \((.*):(\d+)\)", stack.frames[-2])
        assert place, stack
        found[Path(place[1]).name, int(place[2]), stack.frames[-1]] += stack.count
    return found


def check_raises(recording: harness.Recording) -> None:
    script = workload(RAISES)
    expected = {
        (script.name, number, raised[1]): 2 * ROUNDS
        for number, line in enumerate(script.read_text().splitlines(), 1)
        if (raised := re.search(r"# raises (\w+)$", line))
    }
    lines = recording.folded("--lines")
    own = lines.where(lambda stack: script.name in stack.frames[-2])
    assert raises_by_line(own) == expected
    # This one is raised in importlib, and loses its traceback on the way out.
    failed = recording.profile.containing("imports").containing("ModuleNotFoundError")
    assert failed.samples == 2 * ROUNDS


@pytest.mark.parametrize(
    "release", [pytest.param("debian", marks=pytest.mark.vm), *EVERY_RELEASE[1:]]
)
@pytest.mark.arm64_matrix
def test_each_raise_of_python_counts_once_with_its_class_and_line(release: str) -> None:
    command = [interpreter(release), "-BS", workload(RAISES), ROUNDS]
    check_raises(record(command, options=EXCEPTIONS))


@pytest.mark.matrix
@pytest.mark.parametrize("host", ["shared", "static"])
def test_an_embedded_interpreter_counts_the_same(host: str) -> None:
    source = f"import runpy, sys; sys.argv = ['', {ROUNDS}]; runpy.run_path('{workload(RAISES)}')"
    with (
        harness.Process([workload(f"cpython/host-{host}"), source], ready="ready") as target,
        harness.recording("-p", target.pid, *EXCEPTIONS, until_exit=True) as recording,
    ):
        target.send()
    check_raises(recording)


@pytest.mark.matrix
def test_the_raises_of_sphinx_are_those_that_python_traces(tmp_path: Path) -> None:
    (tmp_path / "conf.py").write_text("extensions = ['sphinx.ext.autodoc']\n")
    (tmp_path / "index.rst").write_text("Title\n=====\n\n.. automodule:: argparse\n   :members:\n")
    truth = tmp_path / "truth.json"
    command = [interpreter("debian"), workload("exceptions/traced.py"), truth, "sphinx", "-q"]
    recording = record([*command, tmp_path, tmp_path / "out"], options=EXCEPTIONS)

    def is_traced(stack: Stack) -> bool:
        """Tracing is off in its own function, where generators may be freed and so closed."""
        functions = {name.partition(" ")[0] for name in stack.frames}
        return "run_module" in functions and "trace" not in functions

    traced = recording.folded("--lines").where(is_traced)
    found: Counter[str] = Counter()
    for (_, line, name), count in raises_by_line(traced).items():
        found[f"{line} {name.rpartition('.')[2]}"] += count
    expected = Counter(json.loads(truth.read_text()))
    harness.figure("Sphinx's raises, traced and recorded", (expected.total(), found.total()))
    assert expected.total() > 1000
    assert found == expected
