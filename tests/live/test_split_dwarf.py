"""A program whose DWARF lies in other files, which are sought beside its real place."""

import subprocess

import harness
from chains import MAIN


def test_a_package_gives_inlined_calls_and_a_missing_one_a_warning(tmp_path):
    harness.program("gcc")
    (tmp_path / "real").mkdir()
    (tmp_path / "a.c").write_text(
        "static inline void inner(void) { for (volatile long i = 0; i < 200000000; i++); }\n"
        "int main(void) { inner(); }\n"
    )
    for command in "gcc -O2 -g -gdwarf-4 -gsplit-dwarf -c a.c", "gcc a.o -o real/a":
        subprocess.run(command.split(), cwd=tmp_path, check=True)
    subprocess.run(["dwp", "-o", "real/a.dwp", "a.dwo"], cwd=tmp_path, check=True)
    (tmp_path / "a.dwo").unlink()
    (tmp_path / "link").symlink_to("real/a")

    packaged = harness.record([tmp_path / "link"])
    assert "warning" not in packaged.stderr
    assert any(harness.matches(stack.frames, [*MAIN, "inner"]) for stack in packaged.profile)

    (tmp_path / "real/a.dwp").unlink()
    bare = harness.record([tmp_path / "link"])
    assert bare.stderr.count("split DWARF in a.dwo is missing") == 1
    assert "a.c:1)" in str(bare.folded("--lines"))
