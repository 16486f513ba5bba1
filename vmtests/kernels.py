"""Fetches Debian's kernels, and keeps of each what a guest needs to boot."""

import lzma
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

# The real packages' names change with every update; these depend on the current ones.
PACKAGES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "unspool"

_BOOT_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay"]
_XZ_MAGIC, _ZSTD_MAGIC = b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"


def _output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def _unpack_package(series: str, folder: Path) -> None:
    depends = _output("apt-cache", "depends", PACKAGES[series])
    package = re.search(r"Depends: (linux-image-\S+)", depends)
    if not package:
        raise LookupError(f"apt does not know {PACKAGES[series]}: run `apt-get update`")
    _output("apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", package[1], cwd=folder)
    (deb,) = folder.glob("*.deb")
    _output("dpkg-deb", "--extract", deb, folder)
    deb.unlink()


def _decompress_kernel(image: bytes) -> bytes:
    """Cut the ELF kernel out of a bzImage: an emulated CPU takes seconds to decompress it."""
    # The fields are those of the kernel's Documentation/arch/x86/boot.rst.
    start = (image[0x1F1] + 1) * 512 + int.from_bytes(image[0x248:0x24C], "little")
    length = int.from_bytes(image[0x24C:0x250], "little")
    payload = image[start : start + length - 4]  # the unpacked size follows the stream
    tool = {_XZ_MAGIC[:4]: "xz", _ZSTD_MAGIC: "zstd"}[payload[:4]]
    return subprocess.run([tool, "-d"], input=payload, check=True, stdout=subprocess.PIPE).stdout


def _copy_boot_modules(folder: Path, release: str) -> None:
    """Number the modules that mount the root in the order that they must be loaded."""
    _output("/sbin/depmod", "-b", folder, release)
    plan = _output(
        "/sbin/modprobe", "-d", folder, "-S", release, "-a", "--show-depends", *_BOOT_MODULES
    )
    (folder / "boot-modules").mkdir()
    for number, name in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.MULTILINE))):
        data = Path(name).read_bytes()
        data = lzma.decompress(data) if name.endswith(".xz") else data
        (folder / "boot-modules" / f"{number:02}.ko").write_bytes(data)


def fetch(series: str) -> Path:
    """The folder that holds a kernel's vmlinux, boot-modules/ and lib/modules/."""
    folder = CACHE / f"linux-{series}"
    if folder.exists():
        return folder
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        draft = Path(scratch) / "kernel"
        draft.mkdir()
        _unpack_package(series, draft)
        (image,) = draft.glob("boot/vmlinuz-*")
        (draft / "vmlinux").write_bytes(_decompress_kernel(image.read_bytes()))
        (modules,) = draft.glob("lib/modules/*")
        # Drivers for hardware that a guest lacks are most of the package, and of depmod's work.
        for drivers in [*modules.glob("kernel/drivers/*"), *modules.glob("kernel/sound")]:
            if drivers.name not in ("virtio", "block", "net"):
                shutil.rmtree(drivers)
        for drivers in modules.glob("kernel/drivers/net/*/"):
            shutil.rmtree(drivers)
        _copy_boot_modules(draft, modules.name)
        draft.rename(folder)
    return folder
