"""The scoring that every accuracy figure rests on must itself catch wrong stacks."""

import re

import pytest
from stacks import Profile, matches

CHAIN = ["_start", ..., "main", "outer", re.compile(r"leaf\d"), ...]


@pytest.mark.parametrize(
    ("stack", "exact", "as_prefix"),
    [
        ("_start;main;outer;leaf1", True, True),
        ("_start;libc;libc;main;outer;leaf2;memcpy", True, True),
        ("_start;libc;main;outer", False, True),
        ("_start;libc", False, False),
        ("main;outer;leaf1", False, False),
        ("_start;main;leaf1", False, False),
        ("_start;main;outer;outer;leaf1", False, False),
        ("_start;outer;main;outer;leaf1", False, False),
        ("_start;main;outer;leaf1;main", False, False),
        ("_start;main;stray;outer;leaf1", False, False),
        ("_start;main;outer;leaf12", False, False),
    ],
)
def test_a_chain_rejects_missing_doubled_and_stray_frames(stack, exact, as_prefix):
    assert matches(stack.split(";"), CHAIN) == exact
    assert matches(stack.split(";"), CHAIN, prefixes=True) == as_prefix


def test_every_sample_is_right_marked_or_wrong():
    score = Profile.parse(
        "app;worker;main;do it_[i];read_[k] 90\n"
        "app;worker;[truncated: no rule];do it 6\n"
        "app;worker;main;[stale] 3\n"
        "app;worker;do it 1\n",
        threads=True,
    ).score(["main", "do it"])
    assert (score.right.samples, score.marked.samples, score.wrong.samples) == (90, 9, 1)
    score.require(right=0.9, wrong=0.01)
    for limits in {"right": 0.91}, {"right": 0, "wrong": 0.009}, {"right": 0, "samples": 101}:
        with pytest.raises(AssertionError):
            score.require(**limits)
