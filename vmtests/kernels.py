"""Fetches Debian's kernels, and keeps of each what a guest needs to boot."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import debs

# For each kernel, a package that depends on the current one, since the real packages' names change
# with every update, and the suite that has it. None stands for this machine's own apt sources.
PACKAGES = {
    "5.10": ("linux-image-{arch}", "bullseye"),
    "6.1": ("linux-image-{arch}", None),
    "6.12": ("linux-image-6.12-{arch}", None),
    "6.12-16k": ("linux-image-6.12-{arch}-16k", None),
    "newest": ("linux-image-{arch}", "sid"),
}
# The name of a kernel from elsewhere, and the variable that names a folder with its packages.
CUSTOM, CUSTOM_VARIABLE = "custom", "UNSPOOL_KERNEL_DEBS"
NAMES = [*PACKAGES, CUSTOM]

_BOOT_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay"]
# For a guest whose system is on a disk.
_DISK_MODULES = ["virtio_blk", "ext4"]
_KEPT_DRIVERS = ["block", "md", "net", "virtio"]
_DECOMPRESSORS = {b"\xfd7": "xz", b"\x28\xb5": "zstd", b"\x1f\x8b": "gzip"}


def _unpack_package(series: str, arch: str, folder: Path) -> None:
    pattern, suite = PACKAGES[series]
    name = pattern.format(arch=debs.ARCHITECTURES[arch])
    options = debs.private_apt(suite, arch, folder.with_name("apt"))
    if name not in debs.output("apt-cache", *options, "pkgnames", name).split():
        raise LookupError(f"there is no kernel {series} for {arch}: Debian has no package {name}")
    image = re.findall(
        r"Depends: (linux-image-\S+)", debs.output("apt-cache", *options, "depends", name)
    )
    # After Debian 13, the kernel and its modules are packages of their own.
    depends = debs.output("apt-cache", *options, "depends", image[0])
    parts = re.findall(r"Depends: (linux-(?:base|binary|modules)-\d\S+)", depends)
    debs.extract(parts or image[:1], options, folder)


def _decompress(data: bytes) -> bytes:
    """Data that is not compressed is returned as it is."""
    if not (tool := _DECOMPRESSORS.get(data[:2])):
        return data
    return subprocess.run([tool, "-d"], input=data, check=True, stdout=subprocess.PIPE).stdout


def _decompress_kernel(image: bytes) -> bytes:
    """Cut the kernel out of an image that unpacks itself, which takes an emulated CPU seconds."""

    def word(offset: int) -> int:
        return int.from_bytes(image[offset : offset + 4], "little")

    if image[0x202:0x206] == b"HdrS":  # a bzImage: the kernel's Documentation/arch/x86/boot.rst
        start = (image[0x1F1] + 1) * 512 + word(0x248)
        length = word(0x24C) - 4  # the unpacked size follows the stream
    elif image[4:8] == b"zimg":  # drivers/firmware/efi/libstub/zboot-header.S
        start, length = word(8), word(12)
    else:
        start, length = 0, len(image)
    return _decompress(image[start : start + length])


def boot_modules(folder: Path, *, disk: bool) -> list[bytes]:
    """The modules of a fetched kernel that mount the root, in the order of their loading."""
    (release,) = folder.glob("lib/modules/*")
    names = _BOOT_MODULES + (_DISK_MODULES if disk else [])
    plan = debs.output(
        "/sbin/modprobe", "-d", folder, "-S", release.name, "-a", "--show-depends", *names
    )
    files = map(Path, dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.MULTILINE)))
    return [_decompress(each.read_bytes()) for each in files]


def _prepare(folder: Path) -> None:
    if not (folder / "lib").exists():
        (folder / "lib").symlink_to("usr/lib")
    (image,) = [*folder.glob("boot/vmlinuz-*"), *folder.glob("lib/modules/*/vmlinuz")]
    (folder / "vmlinux").write_bytes(_decompress_kernel(image.read_bytes()))
    (modules,) = folder.glob("lib/modules/*")
    # Drivers for hardware that a guest lacks are most of the package, and of depmod's work.
    for drivers in [*modules.glob("kernel/drivers/*"), *modules.glob("kernel/sound")]:
        if drivers.name not in _KEPT_DRIVERS:
            shutil.rmtree(drivers)
    for drivers in modules.glob("kernel/drivers/net/*/"):
        shutil.rmtree(drivers)
    debs.output("/sbin/depmod", "-b", folder, modules.name)


def _unpack_custom(arch: str) -> Path:
    place = os.environ.get(CUSTOM_VARIABLE)
    packages = sorted(Path(place).resolve().glob("linux-*.deb")) if place else []
    if not packages:
        raise LookupError(f"{CUSTOM_VARIABLE} must name a folder with a kernel's linux-*.deb files")

    def fill(folder: Path) -> None:
        for each in packages:
            debs.output("dpkg-deb", "--extract", each, folder)
        _prepare(folder)

    recipe = [(each, each.stat().st_mtime) for each in packages]
    return debs.cached(f"linux-{CUSTOM}-{arch}", recipe, fill)


def fetch(series: str, arch: str) -> Path:
    """The folder that holds a kernel's vmlinux and lib/modules/."""
    if series == CUSTOM:
        return _unpack_custom(arch)
    name = f"linux-{series}" if arch == "x86_64" else f"linux-{series}-{arch}"
    # The drivers are in the name, so that a kernel that was cached with fewer is fetched again.
    folder = debs.CACHE / "-".join([name, *_KEPT_DRIVERS])
    with debs.locked(name):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=debs.CACHE) as scratch:
                (draft := Path(scratch) / "kernel").mkdir()
                _unpack_package(series, arch, draft)
                _prepare(draft)
                draft.rename(folder)
    return folder
