#!/usr/bin/python3
"""Print the folder that has another architecture's headers and libraries, and fetch it if need be.

It holds the libraries among the packages of the given lists.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / "vmtests")]

import debs


def keep_links_inside(root: Path) -> None:
    for link in root.rglob("*"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent.resolve()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arch", choices=debs.ARCHITECTURES)
    parser.add_argument("lists", nargs="+", type=Path)
    args = parser.parse_args()
    text = "".join(each.read_text() for each in args.lists)
    packages = sorted(set(re.findall(r"^[\w.+-]+-dev$", text, re.MULTILINE)))

    def fill(root: Path) -> None:
        print(f"Fetching Debian's libraries for {args.arch}", file=sys.stderr)
        debs.unpack(packages, None, args.arch, root)
        keep_links_inside(root)

    try:
        print(debs.cached(f"sysroot-{args.arch}", packages, fill))
    except (LookupError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
