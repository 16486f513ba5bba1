#!/usr/bin/python3
"""Print the folder that has another architecture's headers and libraries, and fetch it if need be.

It holds the libraries among the packages of the given lists.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / "vmtests")]

import debs


def move_musl_specs(root: Path, final: Path) -> None:
    """musl tells GCC of its folders in a file of specs, whose paths ignore --sysroot."""
    for specs in root.glob("usr/lib/*-musl/musl-gcc.specs"):
        specs.write_text(specs.read_text().replace("/usr/", f"{final}/usr/"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arch", choices=debs.ARCHITECTURES)
    parser.add_argument("lists", nargs="+", type=Path)
    args = parser.parse_args()
    text = "".join(each.read_text() for each in args.lists)
    packages = sorted(set(re.findall(r"^[\w.+-]+-dev$", text, re.MULTILINE)))
    name = f"sysroot-{args.arch}"

    def fill(root: Path) -> None:
        print(f"Fetching Debian's libraries for {args.arch}", file=sys.stderr)
        debs.unpack(packages, None, args.arch, root)
        debs.keep_links_inside(root)
        move_musl_specs(root, debs.place(name, packages))

    try:
        print(debs.cached(name, packages, fill))
    except (LookupError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
