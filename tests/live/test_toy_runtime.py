"""A runtime is added by one folder, one step file and one registry line. See tests/toy_runtime."""

import re
import shutil
import subprocess
from pathlib import Path

import harness
import pytest

TOY = harness.ROOT / "tests/toy_runtime"
OUT = Path("build/sanitize" if harness.SANITIZED else "build")
NUMBER = 20
CHAIN: harness.Chain = [
    *("_start", ..., "main", "outer", "middle", "toy_run"),
    *("call_back", "inner", "toy_run", "spin"),
]

FILLER = """#include "runtime/runtime.h"
static bool match(struct object *object UNUSED) {{ return false; }}
const struct runtime_ops {name}_runtime = {{ .name = "{name}", .match = match }};
"""
FILLER_STEP = """#include "unwind/step.h"
STEP int {name}_step(struct walk *w) {{ return native_step(w); }}
"""


def register(tree: Path, number: int, name: str) -> None:
    registry = tree / "include/runtimes.h"
    line = f"\tX({number}, {name.upper()}, {name}, {name}_step, no_rescue, no_copy, no_copy) \\\n"
    text, count = re.subn(r"#define RUNTIMES\(X\).*\n", lambda m: m[0] + line, registry.read_text())
    assert count == 1
    registry.write_text(text)


def fill_registry(tree: Path) -> None:
    """Adds runtimes that match nothing, until the toy is the next."""
    real = len(re.findall(r"(?:\tX\(|_PORT\(X, )\d", (tree / "include/runtimes.h").read_text()))
    assert real < NUMBER
    for number in range(real + 1, NUMBER):
        name = f"filler{number}"
        (tree / "user/runtime" / name).mkdir()
        (tree / "user/runtime" / name / f"{name}.c").write_text(FILLER.format(name=name))
        (tree / f"bpf/unwind/{name}.c").write_text(FILLER_STEP.format(name=name))
        register(tree, number, name)


def copy_project(tree: Path) -> None:
    """Copies the built objects too, with their times, so that make keeps those that still hold."""
    built = [folder for folder in (OUT / "obj", OUT / "gen") if (harness.ROOT / folder).exists()]
    for folder in "include", "bpf", "user", "tools/make", *built:
        shutil.copytree(
            harness.ROOT / folder, tree / folder, ignore=shutil.ignore_patterns("tests")
        )
    shutil.copy2(harness.ROOT / "Makefile", tree)


def build_with_toy(tree: Path) -> Path:
    copy_project(tree)
    fill_registry(tree)

    shutil.copytree(TOY / "user/runtime/toy", tree / "user/runtime/toy")
    shutil.copy(TOY / "bpf/unwind/toy.c", tree / "bpf/unwind")
    register(tree, NUMBER, "toy")

    sources = "user/runtime/toy/toy.c", "bpf/unwind/toy.c"
    subprocess.run([harness.ROOT / "tools/check_layers.py", *sources], cwd=tree, check=True)

    # The files that see the registry are compiled again: without optimization, or by ccache.
    flags = "$(SANITIZE) -O0 -g0" if harness.SANITIZED else "-O0"
    outside_make = ["env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL"]
    make = ["make", "-s", f"OUT={OUT}", f"CFLAGS={flags}"]
    subprocess.run([*outside_make, *make], cwd=tree, check=True)
    return tree / OUT / "unspool"


@pytest.mark.skipif(bool(harness.CROSS), reason="the guest has no compiler to add the toy with")
def test_a_toy_runtime_attaches_as_the_twentieth(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    harness.require_bpf()
    monkeypatch.setattr(harness, "UNSPOOL", build_with_toy(tmp_path / "tree"))
    with harness.Process([harness.workload("jit/interpreter")], ready="ready") as target:
        profile = harness.record_pid(target.pid).profile
        doctor = harness.unspool("doctor", "-p", target.pid, status=None).stdout
    # The step marks a stack that is finished on the host, so the right ones are the kernel's.
    harness.figure("toy runtime", profile.score(CHAIN)).require(right=0.99, wrong=0)
    assert f"Toy interpreter, runtime number {NUMBER}" in doctor
