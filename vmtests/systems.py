#!/usr/bin/python3
"""Print the folder with the system of a guest that does not use this machine's programs.

It is made from Debian's packages the first time.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import debs

# The suite of each release. None stands for this machine's own apt sources.
SUITES = {"12": None, "13": "trixie"}

_PROJECT = Path(__file__).resolve().parents[1]
# Raise this when a change to this file should replace the systems that are cached.
_REVISION = 1
_CPU_NAMES = {"x86_64": "x86_64", "arm64": "aarch64"}
# The links that update-alternatives would make, and patterns for their targets.
_ALTERNATIVES = {
    "usr/bin/awk": "usr/bin/mawk",
    "usr/bin/php": "usr/bin/php[0-9]*",
    "usr/bin/which": "usr/bin/which.debianutils",
    "usr/lib/{triplet}/libblas.so.3": "usr/lib/*/blas/libblas.so.3",
    "usr/lib/{triplet}/liblapack.so.3": "usr/lib/*/lapack/liblapack.so.3",
}


def install_tools() -> None:
    """Install what this machine needs to make and run guests."""
    command = [_PROJECT / "tools/deps.sh", _PROJECT / "tools/packages/guest.txt"]
    subprocess.run(command, check=True, stdout=sys.stderr)


def _emulate(arch: str, root: Path, *command: str | Path) -> None:
    debs.output(f"qemu-{_CPU_NAMES[arch]}", "-L", root, *command)


def _jdks(root: Path) -> list[Path]:
    return sorted(each for each in root.glob("usr/lib/jvm/java-*") if not each.is_symlink())


def _link_alternatives(arch: str, root: Path) -> None:
    links = {f"usr/bin/{tool.name}": tool for tool in _jdks(root)[0].glob("bin/*")}
    for name, pattern in _ALTERNATIVES.items():
        for target in root.glob(pattern):
            links[name.format(triplet=f"{_CPU_NAMES[arch]}-linux-gnu")] = target
    for name, target in links.items():
        if not (root / name).is_symlink():
            (root / name).symlink_to("/" / target.relative_to(root))


def _write_settings(root: Path) -> None:
    for name in "passwd", "group":
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    shutil.copy(root / "usr/share/libc-bin/nsswitch.conf", root / "etc")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n::1 localhost\n")
    if not (root / "var/run").exists():
        (root / "var/run").symlink_to("/run")


def _add_capstone(arch: str, root: Path) -> None:
    """unspool is linked with this machine's version, which other releases do not have."""
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        debs.extract(["libcapstone4"], debs.private_apt(None, arch, Path(scratch)), root)


def _compile_python(arch: str, root: Path) -> None:
    """Write the .pyc files. Where that takes emulation, only those that every test run needs."""
    python = (root / "usr/bin/python3").resolve()
    library, packages = root / "usr/lib" / python.name, root / "usr/lib/python3/dist-packages"
    compile_all = ["-m", "compileall", "-qq", "-x", "/tests?/", "-s", str(root), "-p", "/"]
    if (own := Path("/usr/bin") / python.name).exists():
        debs.output(own, *compile_all, library, packages)
    else:
        _emulate(arch, root, python, *compile_all, library)
        _emulate(arch, root, python, "-c", "import pytest, _pytest.junitxml, gevent")


def _configure(arch: str, root: Path) -> None:
    """Do what the packages' scripts would have done."""
    _link_alternatives(arch, root)
    _write_settings(root)
    debs.keep_links_inside(root)
    _emulate(arch, root, root / "sbin/ldconfig", "-r", root)
    _compile_python(arch, root)


def _write_image(root: Path, image: Path) -> None:
    """A guest reads a disk much faster than a shared folder."""
    megabytes = int(debs.output("du", "-sm", root).split()[0]) * 5 // 4 + 64
    options = ["-q", "-t", "ext4", "-b", "4096", "-O", "^has_journal,^metadata_csum"]
    debs.output("/sbin/mke2fs", *options, "-d", root, image, f"{megabytes}M")


def fetch(arch: str, debian: str) -> Path:
    """The folder that holds a system twice: as files in root/, and as the disk root.ext4."""
    lists = [_PROJECT / f"vmtests/packages/{name}.txt" for name in ("common", f"debian-{debian}")]
    packages = sorted(re.sub("#.*", "", "".join(each.read_text() for each in lists)).split())

    def fill(folder: Path) -> None:
        install_tools()
        print(f"Fetching Debian {debian}'s programs for {arch}", file=sys.stderr)
        debs.unpack(packages, SUITES[debian], arch, folder / "root")
        _add_capstone(arch, folder / "root")
        _configure(arch, folder / "root")
        _write_image(folder / "root", folder / "root.ext4")

    return debs.cached(f"debian-{debian}-{arch}", (packages, _REVISION), fill)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arch", choices=debs.ARCHITECTURES)
    parser.add_argument("debian", choices=SUITES, nargs="?", default="12")
    args = parser.parse_args()
    try:
        print(fetch(args.arch, args.debian) / "root")
    except (LookupError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
