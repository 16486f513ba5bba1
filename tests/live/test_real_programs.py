"""Debian's own programs, which have neither frame pointers nor symbols, give whole stacks."""

import random
import re

import harness
import pytest


def require_complete(name, recording):
    score = recording.profile.judge(lambda _: True)
    harness.figure(f"{name}, complete", score).require(right=0.97, samples=200)
    assert recording.stats["complete"] == score.right.samples


def require_root(profile):
    """A stack that claims to be complete must have come through libc's start or the loader."""
    start = re.compile("__libc_start_main|_dl_|ld-linux")
    deep = profile.where(lambda stack: not stack.marked and len(stack.frames) > 1)
    deep.require_share(lambda stack: start.match(stack.frames[1]), above=0.95)


@pytest.mark.arm64_matrix
def test_xz(tmp_path):
    words = random.Random(1).choices([f"word{number}" for number in range(5000)], k=100_000)
    (tmp_path / "text").write_text(" ".join(words))
    recording = harness.record([harness.program("xz"), "-T1", tmp_path / "text"])
    require_complete("xz", recording)
    require_root(recording.profile)


@pytest.mark.arm64_matrix
def test_sqlite3():
    query = """
        create table t as with recursive n(i) as (select 1 union all select i + 1 from n limit 3e5)
            select i, hex(i * 7919 % 100003) as word from n;
        create index by_word on t(word);
        select count(distinct word) from t;
    """
    recording = harness.record([harness.program("sqlite3"), ":memory:", query])
    assert "100003" in recording.stdout
    require_complete("sqlite3", recording)
    require_root(recording.profile)


def test_gcc_and_the_programs_that_it_starts(tmp_path):
    sources = [harness.workload(f"native/{name}.c") for name in ("shapes", "life", "fake_uname")]
    command = [harness.program("gcc"), "-O2", "-g", "-D_GNU_SOURCE", "-c", *sources]
    recording = harness.record(command, cwd=tmp_path)
    require_complete("gcc", recording)
    require_root(recording.profile.process("cc1"))
