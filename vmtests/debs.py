"""Downloads Debian's packages of any suite and architecture, and unpacks them into a folder.

It uses this machine's mirror, and changes nothing of its apt or dpkg.
"""

import contextlib
import fcntl
import hashlib
import os
import platform
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "unspool"
APT_GET = ["apt-get", "-qq", "-oAPT::Sandbox::User=root"]
# Debian's name of each architecture.
ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}
MACHINE_ARCH = platform.machine().replace("aarch64", "arm64")

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def _sources(suite: str | None) -> list[str]:
    """apt's lines for a suite. None stands for those that this machine has from Debian."""
    listing = output("apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI) $(CODENAME)")
    own = sorted({tuple(line.split()) for line in listing.splitlines()})
    places = [(each[1], each[2]) for each in own if each[0] in ("Debian", "Debian-Security")]
    if not places:
        raise LookupError("apt knows no mirror of Debian: run `apt-get update`")
    chosen = [(places[0][0], suite)] if suite else places
    return [f"deb [signed-by={_KEYRING}] {mirror} {name} main\n" for mirror, name in chosen]


def private_apt(suite: str | None, arch: str, state: Path) -> list[str]:
    """apt's options to see only one suite and architecture, with its index in `state`."""
    for name in "lists/partial", "cache/archives/partial", "parts":
        (state / name).mkdir(parents=True)
    (state / "status").touch()
    (state / "sources.list").write_text("".join(_sources(suite)))
    settings = {
        "APT::Architecture": ARCHITECTURES[arch],
        "APT::Architectures": ARCHITECTURES[arch],
        "Dir::State::lists": state / "lists",
        "Dir::State::status": state / "status",
        "Dir::Cache": state / "cache",
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": state / "parts",
        "Debug::NoLocking": "true",
        # Only the list of packages is needed, and it is read once instead of at each call.
        "Acquire::Languages": "none",
        "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled": "false",
        "Acquire::GzipIndexes": "false",
        "Dir::Cache::pkgcache": state / "cache/packages.bin",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    output(*APT_GET, *options, "update")
    return options


def _unpack(deb: Path, root: Path) -> str:
    """Unpack a package and note its files as dpkg does. Returns its entry for dpkg's status."""
    untar = ["tar", "-xv", "--keep-directory-symlink", "--no-same-owner", "-C", str(root)]
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", deb], stdout=subprocess.PIPE) as archive:
        names = subprocess.check_output(untar, stdin=archive.stdout, text=True).splitlines()
    if archive.returncode:
        raise subprocess.CalledProcessError(archive.returncode, archive.args)
    listing = "".join(f"{name[1:].rstrip('/') or '/.'}\n" for name in names)
    (root / f"var/lib/dpkg/info/{deb.name.split('_')[0]}.list").write_text(listing)
    fields = ["Package", "Source", "Version", "Architecture", "Maintainer", "Description"]
    return output("dpkg-deb", "--field", deb, *fields) + "Status: install ok installed\n\n"


def unpack(packages: Sequence[str], suite: str | None, arch: str, root: Path) -> None:
    """Put the packages, and all that they depend on, under `root`. Their scripts are not run."""
    (root / "var/lib/dpkg/info").mkdir(parents=True)
    for name in "bin", "lib", "sbin":
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        options = private_apt(suite, arch, Path(scratch))
        download = ["install", "--download-only", "--no-install-recommends", "-y"]
        output(*APT_GET, *options, *download, *packages)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            debs = sorted(Path(scratch).glob("cache/archives/*.deb"))
            entries = pool.map(lambda deb: _unpack(deb, root), debs)
            (root / "var/lib/dpkg/status").write_text("".join(entries))


def extract(packages: Sequence[str], apt_options: Sequence[str], root: Path) -> None:
    """Put the files of these packages alone under `root`. The options are `private_apt`'s."""
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        output(*APT_GET, *apt_options, "download", *packages, cwd=Path(scratch))
        for deb in Path(scratch).glob("*.deb"):
            output("dpkg-deb", "--extract", deb, root)


def keep_links_inside(root: Path) -> None:
    """Make absolute links relative, so that they lead to the same files from outside `root`."""
    for link in root.rglob("*"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent.resolve()))


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    """Keep other processes from making the same thing in the cache at the same time."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def place(name: str, recipe: object) -> Path:
    return CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"


def cached(name: str, recipe: object, fill: Callable[[Path], None]) -> Path:
    """A folder in the cache. `fill` is given an empty one, the first time for each recipe."""
    folder = place(name, recipe)
    with locked(folder.name):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                (draft := Path(scratch) / name).mkdir()
                fill(draft)
                draft.rename(folder)
    return folder
