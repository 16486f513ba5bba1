"""Kernel time for a stack of distinct Ruby methods, beside the frame-pointer walk."""

import tempfile
from pathlib import Path

import harness
import measure

# RDoc skips the files that its output already has.
RDOC = "loop { RDoc::RDoc.new.document(ARGV.dup); FileUtils.rm_r(ARGV[2]); warn 'ready' }"


def main() -> None:
    workload = harness.workload("ruby/chains.rb"), harness.workload("ruby/extension.so")
    ruby = harness.program("ruby")
    measure.against_frame_pointers("Ruby", lambda depth: [ruby, *workload, "distinct", depth])
    for release, prefix in measure.installed_releases("ruby"):
        command: list[harness.Word] = [prefix / "bin/ruby", *workload, "distinct", 64]
        measure.one_command(f"Ruby {release}", command, depth=64)
    (library,) = Path("/usr/lib/ruby").glob("[0-9]*/net")
    with tempfile.TemporaryDirectory() as folder:
        options = "--quiet", "--op", f"{folder}/html"
        measure.real_program("RDoc", [ruby, "-rrdoc/rdoc", "-e", RDOC, "--", *options, library])
