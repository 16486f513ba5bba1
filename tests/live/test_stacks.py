"""The scoring that every accuracy figure rests on must itself catch wrong stacks."""

import math
import re

import chance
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
        "app;worker;main;do it_[i];read_[k] 900\n"
        "app;worker;[truncated: no rule];do it 60\n"
        "app;worker;main;[stale] 30\n"
        "app;worker;do it 10\n",
        threads=True,
    ).score(["main", "do it"])
    assert (score.right.samples, score.marked.samples, score.wrong.samples) == (900, 90, 10)
    score.require(right=0.9, wrong=0.01)
    for limits in {"right": 0.91}, {"right": 0, "wrong": 0.009}, {"right": 0, "samples": 1001}:
        with pytest.raises(AssertionError):
            score.require(**limits)


def test_a_limit_is_refused_where_a_stray_sample_would_decide_it():
    few, many = (Profile.parse(f"app;main {count}").score(["main"]) for count in (400, 2500))
    few.require(right=1, wrong=0)
    for limits in {"right": 0.99}, {"right": 0.9, "wrong": 0.002}:
        many.require(**limits)
        with pytest.raises(AssertionError, match="chance could break"):
            few.require(**limits)


def test_a_share_needs_more_samples_the_nearer_its_limit_is():
    def is_left(stack):
        return stack.frames == ("left",)

    profile = Profile.parse("app;left 100\napp;right 100")
    assert profile.require_share(is_left, above=0.3, below=0.7, usual=0.5) == 0.5
    for limits, complaint in [
        ({"above": 0.45, "usual": 0.5}, "chance could break"),
        ({"above": 0.3, "below": 0.55, "usual": 0.5}, "chance could break"),
        ({"above": 0.5}, "not above"),
        ({"below": 0.5, "usual": 0.1}, "not below"),
    ]:
        with pytest.raises(AssertionError, match=complaint):
            profile.require_share(is_left, **limits)


@pytest.mark.parametrize(
    ("limit", "usual"), [(0.0002, 0.00002), (0.002, 0.0002), (0.05, 0.005), (0.6, 0.5), (0.8, 0.6)]
)
def test_the_samples_needed_keep_the_exact_binomial_risk_small(limit, usual):
    count = chance.samples_needed(limit, usual)
    within = sum(
        math.comb(count, hits) * usual**hits * (1 - usual) ** (count - hits)
        for hits in range(int(limit * count) + 1)
    )
    assert 1e-6 < 1 - within < 2e-4
