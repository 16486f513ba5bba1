"""What `unspool diff` takes for noise, and what it ranks first, on recordings of known content."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from harness import Word, unspool
from recordings import SECOND, Fields, fabricate, frame, stack

MILLISECOND = SECOND // 1000


class Row(NamedTuple):
    change: str
    by: str
    before: str
    after: str
    name: str


class Diff(NamedTuple):
    text: str
    causes: list[Row]
    own: dict[str, Row]


def rows_in(text: str) -> list[Row]:
    pattern = r"^ *([-+][\d.]+) +(\S+) +(\S+) +(\S+) +\S+  (.*)$"
    return [Row(*row) for row in re.findall(pattern, text, re.MULTILINE)]


def diff(
    folder: Path,
    before: Sequence[Fields],
    after: Sequence[Fields],
    *options: Word,
    later: Fields | None = None,
    **info: Any,
) -> Diff:
    """`later` is the info in which the second run differs."""
    first = fabricate(folder / "before", before, **info)
    second = fabricate(folder / "after", after, **info | (later or {}))
    text = unspool("diff", first.path, second.path, *options).stdout
    causes, _, own = text.rpartition("Each function by itself")
    return Diff(text, rows_in(causes), {row.name: row for row in rows_in(own)})


def sampled(seed: int, samples: int, **fields: Any) -> list[Fields]:
    """Samples drawn from one program of 400 functions, of which a few are hot."""
    drawn = random.Random(seed).choices(range(400), [1 / (n + 1) for n in range(400)], k=samples)
    return [
        stack(["main", f"part{n % 9}", f"f{n}"], k, **fields) for n, k in Counter(drawn).items()
    ]


@pytest.mark.parametrize("basis", ["time", "share", "none"])
@pytest.mark.parametrize(("hz", "later_hz"), [(100, 100), (20, 20), (50, 1000), (1000, 50)])
def test_two_runs_of_the_same_code_show_nothing(
    tmp_path: Path, basis: str, hz: int, later_hz: int
) -> None:
    seconds = 10 if basis == "none" else 25
    for seed in range(3):
        found = diff(
            tmp_path,
            sampled(seed, 10 * hz, weight=SECOND // hz),
            sampled(seed + 100, seconds * later_hz, weight=SECOND // later_hz),
            *("--normalize", basis),
            frequency=hz,
            later={"frequency": later_hz, "duration": seconds * SECOND},
        )
        assert not rows_in(found.text)


def test_what_is_left_out_is_counted_and_can_be_listed(tmp_path: Path) -> None:
    runs = sampled(1, 300), sampled(2, 300)
    left_out = re.search(r"Left out: (\d+) changes .* --noise", diff(tmp_path, *runs).text)
    listed = diff(tmp_path, *runs, "--noise").own
    assert left_out
    assert len(listed) == int(left_out[1]) > 20
    assert {row.by for row in listed.values()} == {"noise"}


@pytest.mark.parametrize("basis", ["time", "share", "none"])
def test_one_real_change_stands_alone_among_noise(tmp_path: Path, basis: str) -> None:
    before = [*sampled(1, 2000), stack(["main", "parse"], 40)]
    after = [*sampled(2, 2000), stack(["main", "parse"], 160)]
    found = diff(tmp_path, before, after, "-n", basis)
    assert [row.name for row in found.causes] == list(found.own) == ["parse"]


def test_a_change_in_too_few_samples_is_ranked_only_as_noise(tmp_path: Path) -> None:
    runs = [[*sampled(1, 300), stack(["main", "parse", "scan"], n)] for n in (14, 3)]
    assert not diff(tmp_path, runs[0], runs[1]).causes
    assert diff(tmp_path, runs[0], runs[1], "--noise").causes == [
        Row("-1.1", "noise", "1.4", "0.30", "scan")
    ]


def test_a_run_that_is_a_little_slower_throughout_shows_only_in_the_total(tmp_path: Path) -> None:
    found = diff(tmp_path, sampled(1, 50000), sampled(2, 60000))
    assert "(+20%)" in found.text
    assert not rows_in(found.text)


def test_a_function_that_is_most_of_the_run_is_not_taken_for_a_slow_machine(tmp_path: Path) -> None:
    before, after = ([stack(["main", "f"], n), stack(["main", "g"], 900)] for n in (20000, 24000))
    assert [row.name for row in diff(tmp_path, before, after).causes] == ["f"]


@pytest.mark.parametrize("basis", ["time", "share", "none"])
def test_waits_of_random_lengths_are_noise(tmp_path: Path, basis: str) -> None:
    def waits(seed: int) -> list[Fields]:
        rng = random.Random(seed)
        places = rng.choices(range(20), k=600)
        return [
            stack(["main", f"wait{n}"], weight=int(rng.lognormvariate(0, 1.5) * 3 * MILLISECOND))
            for n in places
        ]

    for seed in range(3):
        runs = waits(seed), waits(seed + 100)
        assert not rows_in(diff(tmp_path, *runs, "-n", basis, event="off-cpu", frequency=0).text)


@pytest.mark.parametrize(
    ("before", "after"),
    [((20, 50), (20, 25)), ((3, 1000), (1, 1)), ((400, 2), (100, 2))],
    ids=["shorter", "few but long", "fewer"],
)
def test_a_change_in_waits_is_found(
    tmp_path: Path, before: tuple[int, int], after: tuple[int, int]
) -> None:
    idle = stack(["main", "idle"], 10, weight=SECOND)
    runs = [
        [idle, stack(["main", "query"], count, weight=length * MILLISECOND)]
        for count, length in (before, after)
    ]
    found = diff(tmp_path, runs[0], runs[1], event="off-cpu", frequency=0)
    assert [row.name for row in found.causes] == list(found.own) == ["query"]


def python(name: str, folder: str = "/srv/app") -> Fields:
    return frame(name, "python", "interpreted", file=f"{folder}/{name}.py", line=1)


@pytest.mark.parametrize("framework", ["/srv/app", "/venv/lib/python3.11/site-packages/web"])
@pytest.mark.parametrize("others", [0, 300])
def test_the_fixed_function_comes_first_and_is_not_gone(
    tmp_path: Path, framework: str, others: int
) -> None:
    evaluate = frame("_PyEval_EvalFrameDefault", module="/usr/bin/python3.11")
    view = ["main", evaluate, *(python(f"layer{n}", framework) for n in range(10)), python("view")]
    fixed = [*view, python("prices")]
    copying = [*fixed, python("deepcopy", "/usr/lib/python3.11")]

    def vm(name: str) -> Fields:
        return frame(name, module="/usr/bin/python3.11")

    same = [stack([*view, python("render")], others)] if others else []
    before = [stack(fixed, 30), *(stack([*copying, vm(f"c{n}")], 60) for n in range(8)), *same]
    found = diff(tmp_path, before, [stack([*fixed, vm("lookup")], 10), *same])
    assert found.causes == [Row("-50.0", "-98%", "51.0", "1.0", "prices")]
    assert re.search(r"prices\n +under view\n +mostly in deepcopy\n", found.text)
    assert found.own["prices"].by == "-100%"
    assert found.own["c0"].by == "gone"
    back = unspool("diff", tmp_path / "after", tmp_path / "before").stdout
    assert [row.by for row in rows_in(back) if row.name == "prices"] == ["+5000%", "+inf%"]


def test_a_function_with_no_sample_left_is_said_to_perhaps_still_run(tmp_path: Path) -> None:
    rest = stack(["main", "render"], 20)
    found = diff(tmp_path, [stack(["main", "prices"], 300), rest], [rest])
    assert found.own["prices"].by == "gone"
    assert "It may still run,\nwith an AFTER of up to about 0.30.\n" in found.text
    assert "gone" not in unspool("diff", tmp_path / "after", tmp_path / "before").stdout


@pytest.mark.parametrize(
    ("language", "before", "after", "is_one_function"),
    [
        (
            "ruby",
            "block in _show_erb___34532971872_4700",
            "block in _show_erb__320172190_4720",
            True,
        ),
        ("java", "Cart$$EnhancerByCGLIB$$8f1c20e4.add", "Cart$$EnhancerByCGLIB$$a07b33.add", True),
        ("java", "Cart$$Lambda/0x00007f01.run", "Cart$$Lambda/0x00007e88.run", True),
        ("java", "Cart$$EnhancerByCGLIB$$8f1c20e4.add", "Cart$$EnhancerByCGLIB$$a07b33.sum", False),
        ("python", "parse_v1", "parse_v2", False),
        ("python", "facade_1", "decade_1", False),
        ("native", "app+0x1a4000", "app+0x2b8000", False),
    ],
)
def test_a_generated_name_is_one_function_in_both_runs(
    tmp_path: Path, language: str, before: str, after: str, is_one_function: bool
) -> None:
    runs = [
        [stack(["main", frame(name, language, file="/app/code")], 200)] for name in (before, after)
    ]
    found = diff(tmp_path, runs[0], runs[1])
    assert set(found.own) == (set() if is_one_function else {before, after})


def test_two_changes_under_one_caller_are_both_ranked(tmp_path: Path) -> None:
    before, after = (
        [stack(["main", "serve", name], n) for name, n in zip("ab", counts, strict=True)]
        for counts in ((500, 400), (100, 100))
    )
    names = [row.name for row in diff(tmp_path, before, after).causes]
    assert names[-2:] == ["a", "b"]
    assert "main" not in names


def test_small_figures_keep_two_digits(tmp_path: Path) -> None:
    before, after = ([stack(["f"], n, weight=SECOND // 10000)] for n in (20, 90))
    found = diff(tmp_path, before, after, frequency=10000)
    assert found.own["f"] == Row("+0.070", "+350%", "0.020", "0.090", "f")
    assert "from 0.020 to 0.090" in found.text
