"""Fetches Debian's kernels, and keeps of each what a guest needs to boot."""

import lzma
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

# For each kernel, a package that depends on the current one, since the real packages' names change
# with every update, and the suite that has it. None stands for this machine's own apt sources.
PACKAGES = {
    "5.10": ("linux-image-amd64", "bullseye"),
    "6.1": ("linux-image-amd64", None),
    "6.12": ("linux-image-6.12-amd64", None),
    "newest": ("linux-image-amd64", "sid"),
}
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "unspool"

_BOOT_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay"]
_KEPT_DRIVERS = ["block", "md", "net", "virtio"]
_APT_GET = ["apt-get", "-qq", "-oAPT::Sandbox::User=root"]
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_XZ_MAGIC, _ZSTD_MAGIC = b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"


def _output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def _private_apt(suite: str, state: Path) -> list[str]:
    """apt's options to see only `suite`, on this machine's mirror, with its index in `state`."""
    mirrors = _output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise LookupError("apt knows no mirror of Debian: run `apt-get update`")
    for name in "lists/partial", "cache", "parts":
        (state / name).mkdir(parents=True)
    (state / "status").touch()
    (state / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {mirrors[0]} {suite} main\n")
    settings = {
        "Dir::State::lists": state / "lists",
        "Dir::State::status": state / "status",
        "Dir::Cache": state / "cache",
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": state / "parts",
        # Only the list of packages is needed, and it is read once instead of at each call.
        "Acquire::Languages": "none",
        "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled": "false",
        "Acquire::GzipIndexes": "false",
        "Dir::Cache::pkgcache": state / "cache/packages.bin",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    _output(*_APT_GET, *options, "update")
    return options


def _unpack_package(series: str, folder: Path) -> None:
    name, suite = PACKAGES[series]
    options = _private_apt(suite, folder.with_name("apt")) if suite else []
    image = re.search(
        r"Depends: linux-image-(\S+)", _output("apt-cache", *options, "depends", name)
    )
    if not image:
        raise LookupError(f"apt does not know {name}: run `apt-get update`")
    # After Debian 13, the kernel and its modules are packages of their own.
    depends = _output("apt-cache", *options, "depends", f"linux-image-{image[1]}")
    parts = re.findall(r"Depends: (linux-(?:base|binary|modules)-\d\S+)", depends)
    _output(*_APT_GET, *options, "download", *(parts or [f"linux-image-{image[1]}"]), cwd=folder)
    for deb in list(folder.glob("*.deb")):
        _output("dpkg-deb", "--extract", deb, folder)
        deb.unlink()
    if not (folder / "lib").exists():
        (folder / "lib").symlink_to("usr/lib")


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
    # The drivers are in the name, so that a kernel that was cached with fewer is fetched again.
    folder = CACHE / "-".join(["linux", series, *_KEPT_DRIVERS])
    if folder.exists():
        return folder
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        draft = Path(scratch) / "kernel"
        draft.mkdir()
        _unpack_package(series, draft)
        (image,) = [*draft.glob("boot/vmlinuz-*"), *draft.glob("lib/modules/*/vmlinuz")]
        (draft / "vmlinux").write_bytes(_decompress_kernel(image.read_bytes()))
        (modules,) = draft.glob("lib/modules/*")
        # Drivers for hardware that a guest lacks are most of the package, and of depmod's work.
        for drivers in [*modules.glob("kernel/drivers/*"), *modules.glob("kernel/sound")]:
            if drivers.name not in _KEPT_DRIVERS:
                shutil.rmtree(drivers)
        for drivers in modules.glob("kernel/drivers/net/*/"):
            shutil.rmtree(drivers)
        _copy_boot_modules(draft, modules.name)
        draft.rename(folder)
    return folder
