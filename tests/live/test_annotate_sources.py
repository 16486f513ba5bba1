"""What `annotate` says of sources that have changed, of approximate lines, and of namesakes."""

import os
import re
import shutil
import subprocess

import harness
import pytest
from recordings import fabricate, frame, stack

SCRIPT = """\
def idle():
    pass


def burn():
    while True:
        sum(range(50))


print("ready", flush=True)
burn()
"""
PROGRAM = """\
volatile long counter;

int main(void)
{
	while (counter != -5000)
		counter++;
}
"""
LONG_AGO = (10**9, 10**9)


def warning(recording, function="burn", *options, **run):
    result = harness.unspool("annotate", recording.path, function, "--no-code", *options, **run)
    assert bool(result.stderr) == bool(re.search(r"\((has|may have) changed\)", result.stdout))
    return result.stderr


def record_script(folder, after_start=lambda path: None):
    path = folder / "app.py"
    path.write_text(SCRIPT)
    with harness.Process([harness.program("python3"), path], ready="ready") as target:
        harness.wait_for_cpu(target.pid, 0.05)
        after_start(path)
        return path, harness.record_pid(target.pid, samples=100)


def test_an_edit_after_the_recording_is_told_from_a_touch_or_a_copy(tmp_path):
    path, recording = record_script(tmp_path)
    assert not warning(recording)
    path.touch()
    assert not warning(recording)
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/app.py").write_text("\ufeff" + SCRIPT, newline="\r\n")
    assert not warning(recording, "burn", "-s", tmp_path / "copy")

    path.write_text(SCRIPT.replace("50", "60"))
    os.utime(path, LONG_AGO)
    assert "app.py has changed since the recording" in warning(recording)
    assert not warning(recording, "burn", "-s", tmp_path / "copy")
    assert not warning(recording, cwd=tmp_path / "copy")


@pytest.mark.parametrize(
    ("edited", "reason"),
    [
        ("import os\n" + SCRIPT, "defines burn at line 6, but the code that ran began at line 5"),
        (SCRIPT.replace("50", "60"), "modified after the process started"),
        ("pass\n", "it ends at line 1"),
    ],
)
def test_an_edit_between_the_start_and_the_recording_is_found(edited, reason, tmp_path):
    def replace(path):
        path.write_text(edited)
        os.utime(path, LONG_AGO)

    assert reason in warning(record_script(tmp_path, replace)[1])


def test_the_fingerprint_is_of_the_file_that_the_target_sees(tmp_path):
    harness.require_bpf()
    inside, outside = tmp_path / "inside.py", tmp_path / "app.py"
    inside.write_text(SCRIPT)
    outside.write_text(SCRIPT.replace("50", "60"))
    script = f"mount --bind {inside} {outside} && exec {harness.program('python3')} {outside}"
    with harness.Process(["unshare", "--mount", "sh", "-c", script], ready="ready") as target:
        recording = harness.record_pid(target.pid, samples=100)
    assert "has changed" in warning(recording)
    outside.write_text(SCRIPT)
    assert not warning(recording)


def test_a_native_source_is_compared_with_its_build(tmp_path):
    source, program = tmp_path / "main.c", tmp_path / "main"
    source.write_text(PROGRAM)
    subprocess.run([harness.program("gcc"), "-g", "-o", program, source], check=True)

    def record():
        with harness.Process([program]) as target:
            return harness.record_pid(target.pid, samples=100)

    recording = record()
    source.touch()
    assert not warning(recording, "main")

    source.write_text(PROGRAM.replace("5000", "6000"))
    assert "has changed since the recording" in warning(recording, "main")
    assert "after the program was built" in warning(record(), "main")

    source.write_text("\n" + PROGRAM)
    os.utime(source, LONG_AGO)
    assert "defines main at line 4" in warning(record(), "main")


def test_a_java_source_under_the_current_folder_gets_a_fingerprint(tmp_path):
    source = tmp_path / "src/main/java/Loop.java"
    source.parent.mkdir(parents=True)
    shutil.copy(harness.workload("core/Loop.java"), source)
    classes = harness.workload("core/Loop.class").parent
    command = [harness.program("java"), "-cp", classes, "Loop", 10**9]
    with harness.Process(command, cwd=tmp_path) as jvm, harness.recording("-p", jvm.pid) as made:
        jvm.wait_until(lambda: made.so_far().containing("Loop.hot").samples, "a sample")
    source.touch()
    assert not warning(made, "Loop.hot", cwd=tmp_path)
    source.write_text("\n" + source.read_text())
    assert "has changed since the recording" in warning(made, "Loop.hot", cwd=tmp_path)


def test_a_recording_without_fingerprints_is_judged_by_dates(tmp_path):
    path = tmp_path / "app.py"
    path.write_text(SCRIPT)
    stacks = [stack([frame("burn", "python", "interpreted", file=str(path), line=7)])]
    earlier = fabricate(tmp_path / "earlier", stacks)
    later = fabricate(tmp_path / "later", stacks, delay=5 * 10**18)
    assert "modified or replaced after the recording" in warning(earlier)
    assert not warning(later)
    path.write_text("\n" * 4 + SCRIPT)
    assert "line 7 has samples, but no code" in warning(later)


@pytest.mark.parametrize(
    ("language", "tier", "module", "note"),
    [
        ("javascript", "optimized", "V8", "V8's optimising"),
        ("javascript", "baseline", "V8", None),
        ("ruby", "baseline", "Ruby", "YJIT"),
        ("java", "baseline", "OpenJ9", "OpenJ9"),
        ("jit", "optimized", "jitdump", "An optimising JIT"),
        ("python", "interpreted", "CPython", None),
    ],
)
def test_only_the_running_line_of_some_jits_is_approximate(language, tier, module, note, tmp_path):
    hot = frame("hot", language, tier, module=module, file="gone", line=3)
    stacks = [stack([hot], 3), stack([hot, frame("callee", language)], 1)]
    text = harness.unspool("annotate", fabricate(tmp_path / "made", stacks).path, "hot").stdout
    assert f"approximate in 75% of these samples.\n{note}" in text if note else "approx" not in text


@pytest.mark.parametrize("release", [None, pytest.param("ruby-3.4", marks=pytest.mark.matrix)])
def test_yjits_code_is_known_for_it_when_the_interpreter_called_it(release, tmp_path):
    (tmp_path / "app.rb").write_text(
        "def hot\n  i = 0\n  i += 1 while i < 5000\nend\n"
        "100.times { hot }\nputs 'ready'\n$stdout.flush\nhot while true\n"
    )
    ruby = harness.matrix(release) / "bin/ruby" if release else harness.program("ruby")
    command = [ruby, "--disable-gems", "--yjit", tmp_path / "app.rb"]
    with harness.Process(command, ready="ready") as target:
        recording = harness.record_pid(target.pid, samples=300)
    assert "YJIT notes its line" in harness.unspool("annotate", recording.path, "hot").stdout


def test_namesakes_are_shown_apart_and_chosen_by_label_in_the_default_recording(tmp_path):
    def run(file, line):
        return frame("Job.run", "python", "interpreted", file=file, line=line, first_line=1)

    billing, mail = run("/app/billing.py", 2), run("/app/mail.py", 9)
    fabricate(tmp_path / "unspool.data", [stack([mail], 10), stack([billing], 30)])

    def headings(function):
        text = harness.unspool("annotate", function, cwd=tmp_path).stdout
        return re.findall(r"^(.*): (\d+) samples", text, re.MULTILINE)

    both = [("Job.run (billing.py)", "30"), ("Job.run (mail.py)", "10")]
    assert headings("Job.run") == headings("run") == both
    for label in "Job.run (mail.py)", "run (mail.py)", "Job.run (app/mail.py:1)":
        assert headings(label) == both[1:]
    harness.unspool("annotate", "unspool.data", cwd=tmp_path, status=2)


def test_a_missing_default_recording_is_named(tmp_path):
    assert "unspool.data" in harness.unspool("annotate", "main", cwd=tmp_path, status=1).stderr
