"""JFR and speedscope files in the readers that Debian lacks: other JDKs, JMC, speedscope itself."""

import base64
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import browser
import exports
import harness
import pytest
import recordings
from exports import export
from harness import Recording
from recordings import fabricate, stack

pytestmark = pytest.mark.matrix

Samples = dict[str, Recording]


@pytest.fixture(scope="module")
def samples(tmp_path_factory: pytest.TempPathFactory) -> Samples:
    return exports.sample_recordings(tmp_path_factory.mktemp("readers"))


def jdk_of(version: int) -> Path:
    return harness.JDK_17 if version == 17 else harness.matrix(f"jdk-{version}") / "lib/jvm"


def java(*args: harness.Word, jdk: Path = harness.JDK_17) -> str:
    return exports.run(jdk / "bin/java", *exports.QUICK_JVM, "-Dstdout.encoding=UTF-8", *args)


def by_thread_and_method(recording: Recording) -> dict[str, int]:
    """What the readers in Java must print, given that Server is the only class."""
    stacks = exports.folded(recording, "--merge", "--threads")
    labels = {
        "main;main;run;vfs_read": "main;main;run (billing.py);vfs_read",
        "main;main;run": "main;main;run (search.py)",
        "worker;start;Server.run": "worker;start;run",
    }
    return {labels.get(names, names): count for names, count in stacks.items()}


@pytest.mark.parametrize("version", [11, 17, 21, 25])
def test_every_jdk_reads_jfr(samples: Samples, version: int) -> None:
    jdk, reader = jdk_of(version), harness.workload("export/ReadWithJdk.java")
    for recording in samples.values():
        path, stacks = export(recording, ".jfr"), by_thread_and_method(recording)
        assert recordings.counts(java(reader, path, jdk=jdk)) == stacks
        assert sum(exports.jfr_stacks(exports.jfr_events(path, jdk)).values()) == sum(
            stacks.values()
        )
        assert re.search(r"unspool.Run +1 ", exports.jfr("summary", path, jdk=jdk))
        assert exports.jfr("print", path, jdk=jdk).count("stackTrace") == recording.stats["samples"]
    path = export(samples["cpu"], ".jfr")
    assert "class ExecutionSample" in exports.jfr("metadata", path, jdk=jdk)
    if version >= 21:
        hottest = exports.jfr("view", "hot-methods", path, jdk=jdk)
        assert re.search(r"kernel.vfs_read\(\) +4 +40.00%", hottest)
        assert re.search(r"Server.run\(\) +2 +20.00%", hottest)
        path = export(samples["cpu"], ".jfr", "--hide", "native,kernel")
        assert "billing.py.run" in exports.jfr("view", "hot-methods", path, jdk=jdk)
        path = export(samples["hostile"], ".jfr", "--hide", "native")
        assert "[no frames]" in exports.jfr("view", "hot-methods", path, jdk=jdk)


@pytest.mark.parametrize("version", [21, 25])
@pytest.mark.parametrize(
    ("event", "unit", "views", "figure"),
    [
        ("alloc", "bytes", ("allocation-by-class", "allocation-by-site"), "75.00%"),
        ("exception", "count", ("exception-by-type", "exception-by-site"), "3"),
    ],
)
def test_the_jdks_views_of_allocations_and_throws(
    event: str, unit: str, views: tuple[str, str], figure: str, version: int, tmp_path: Path
) -> None:
    fill = recordings.frame("Shop.fill", "java", "optimized")
    stacks = [
        stack([fill, recordings.frame("shop.Full", "none")], 3, weight=1),
        stack(["main.load", recordings.frame("[]uint8", "none")], weight=1),
    ]
    path = export(fabricate(tmp_path / "run.data", stacks, event=event, unit=unit), ".jfr")
    by_class, by_site = (exports.jfr("view", view, path, jdk=jdk_of(version)) for view in views)
    assert re.search(rf"shop.Full +{figure}\n", by_class) and "[]uint8" in by_class
    assert re.search(rf"Shop.fill\(\) +{figure}\n", by_site)


def test_mission_control_reads_jfr(samples: Samples) -> None:
    reader = harness.workload("export/ReadWithJmc.java")
    for recording in samples.values():
        text = java("-cp", harness.matrix("jfr-readers") / "*", reader, export(recording, ".jfr"))
        assert recordings.counts(text) == by_thread_and_method(recording)


def converted(path: Path) -> dict[str, int]:
    """By async-profiler's converter, without the suffixes for the types of frames."""
    jar, result = harness.matrix("jfr-readers") / "jfr-converter.jar", path.with_suffix(".out")
    java("-jar", jar, "-o", "collapsed", "--dot", path, result)
    stacks = Counter[str]()
    for line in result.read_text().splitlines():
        names, _, count = re.sub(r"_\[.\]", "", line).rpartition(" ")
        stacks[names] += int(count)
    return dict(stacks)


def test_async_profilers_converter_reads_jfr(tmp_path: Path) -> None:
    service = recordings.service(tmp_path / "service.data")
    assert converted(export(service, ".jfr")) == exports.folded(service, "--merge")


def test_a_long_run_makes_several_chunks(tmp_path: Path) -> None:
    stacks = [stack(["main", "always"], 3_500_000), stack(["main", "late"], 9, during=(9.9, 10))]
    path = fabricate(tmp_path / "long.jfr", stacks).path
    assert "Chunks: 2" in exports.jfr("summary", path)
    assert converted(path) == {"main;always": 3_500_000, "main;late": 9}
    for reader in "Jdk", "Jmc":
        source = harness.workload(f"export/ReadWith{reader}.java")
        text = java("-cp", harness.matrix("jfr-readers") / "*", source, path)
        assert recordings.counts(text) == {"main;main;always": 3_500_000, "main;main;late": 9}


def through_speedscope(tab: browser.Browser, path: Path) -> Any:
    """Opens a file as speedscope's own command does, and gives what its Export then saves."""
    content = base64.b64encode(path.read_bytes()).decode()
    loader = path.with_suffix(".js")
    loader.write_text(f"speedscope.loadFileFromBase64({json.dumps(path.name)}, '{content}')")
    page = (harness.matrix("speedscope") / "index.html").as_uri()
    tab.call("Page.navigate", url="about:blank")
    tab.call("Page.navigate", url=f"{page}#localProfilePath={loader}")
    harness.wait_until(lambda: tab.evaluate("document.title.endsWith(' - speedscope')"), "import")
    tab.evaluate("""URL.createObjectURL = blob => { window.saved = blob; return "#"; };
        HTMLAnchorElement.prototype.click = () => {}""")
    save = """dispatchEvent(new KeyboardEvent("keydown", {key: "s", ctrlKey: true}));
        document.dispatchEvent(new KeyboardEvent("keydown", {key: "s", ctrlKey: true}));
        window.saved?.text()"""
    return json.loads(harness.wait_until(lambda: tab.evaluate(save), "export"))


def own_weights(content: Any) -> dict[str, int]:
    """Folds the profiles that speedscope exports, in which frames open and close."""
    names = [entry["name"] for entry in content["shared"]["frames"]]
    stacks = Counter[str]()
    for profile in content["profiles"]:
        path, last = [re.sub(r" \d+: .* \d+$", "", profile["name"])], 0
        for event in profile["events"]:
            stacks[exports.fold(path)] += event["at"] - last
            last = event["at"]
            path = [*path, names[event["frame"]]] if event["type"] == "O" else path[:-1]
    units = {profile["unit"] for profile in content["profiles"]}
    return {k: v // (1000 if units == {"nanoseconds"} else 1) for k, v in stacks.items() if v}


def test_speedscope_imports_its_format(samples: Samples) -> None:
    with browser.chromium() as tab:
        for name in "cpu", "off-cpu", "counted", "hostile":
            path = export(samples[name], ".speedscope.json")
            stacks = own_weights(through_speedscope(tab, path))
            assert stacks == exports.speedscope_stacks(path, weighted=True)
            assert len(stacks) == len(exports.folded(samples[name]))
