#!/usr/bin/python3
"""Pack static builds and the CA certificates into an OCI image, with no container engine.

The archive is an OCI layout that `docker load` reads too. The same files give the same bytes.
"""

import argparse
import gzip
import hashlib
import io
import json
import re
import subprocess
import sys
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

MEDIA = "application/vnd.oci.image"
PROGRAM = "/usr/bin/unspool"
CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
# OCI's names for the machine numbers of ELF files.
ARCHITECTURES = {62: "amd64", 183: "arm64"}

Files = dict[str, bytes]  # by their paths in the image


def architecture_of(program: bytes) -> str:
    """Empty unless it is a program for one of ARCHITECTURES."""
    machine = int.from_bytes(program[18:20], "little")
    return ARCHITECTURES.get(machine, "") if program.startswith(b"\x7fELF") else ""


def needs_libraries(program: Path) -> bool:
    return "(NEEDED)" in subprocess.check_output(["readelf", "--dynamic", program], text=True)


def archive(files: Mapping[str, bytes]) -> bytes:
    contents = {PurePosixPath(name.lstrip("/")): data for name, data in files.items()}
    folders = {parent for name in contents for parent in name.parents if parent.name}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name in sorted({*contents, *folders}):
            entry, data = tarfile.TarInfo(str(name)), contents.get(name, b"")
            entry.type = tarfile.DIRTYPE if name in folders else tarfile.REGTYPE
            entry.mode = 0o755 if name in folders or data.startswith(b"\x7fELF") else 0o644
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def encode(**document: object) -> bytes:
    return json.dumps(document).encode()


def path_of(data: bytes) -> str:
    return f"blobs/{digest(data).replace(':', '/')}"


def add(layout: Files, kind: str, data: bytes) -> dict[str, object]:
    """Add a blob, and return its descriptor."""
    layout[path_of(data)] = data
    return {"mediaType": f"{MEDIA}.{kind}", "digest": digest(data), "size": len(data)}


def build_for_each(
    name: str, contents: Mapping[str, Files], entrypoint: Sequence[str], command: Sequence[str]
) -> bytes:
    """An image with one layer for each architecture in `contents`, as a tar archive."""
    layout: Files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}
    manifests = []
    for architecture, files in contents.items():
        plain = archive(files)
        layer = gzip.compress(plain, compresslevel=6, mtime=0)
        platform = {"architecture": architecture, "os": "linux"}
        config = encode(
            **platform,
            config={"Entrypoint": entrypoint, "Cmd": command, "Env": ["PATH=/usr/bin"]},
            rootfs={"type": "layers", "diff_ids": [digest(plain)]},
        )
        manifest = encode(
            schemaVersion=2,
            mediaType=f"{MEDIA}.manifest.v1+json",
            config=add(layout, "config.v1+json", config),
            layers=[add(layout, "layer.v1.tar+gzip", layer)],
        )
        manifests += [add(layout, "manifest.v1+json", manifest) | {"platform": platform}]
        # Docker's older format has one architecture for each name.
        for_docker = encode(Config=path_of(config), RepoTags=[name], Layers=[path_of(layer)])
        layout.setdefault("manifest.json", b"[%s]" % for_docker)
    listed = manifests[0]
    if len(manifests) > 1:
        index = encode(schemaVersion=2, mediaType=f"{MEDIA}.index.v1+json", manifests=manifests)
        listed = add(layout, "index.v1+json", index)
    listed["annotations"] = {
        "io.containerd.image.name": name,
        "org.opencontainers.image.ref.name": name.rpartition(":")[2],
    }
    layout["index.json"] = encode(schemaVersion=2, manifests=[listed])
    return archive(layout)


def build(name: str, files: Files, entrypoint: Sequence[str], command: Sequence[str] = ()) -> bytes:
    """An image for this machine's architecture."""
    own = architecture_of(Path(sys.executable).read_bytes())
    return build_for_each(name, {own: files}, entrypoint, command)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", required=True, metavar="REPOSITORY:TAG")
    parser.add_argument("--output", required=True, type=Path)
    parser.add_argument("programs", nargs="+", type=Path, help="one for each architecture")
    args = parser.parse_args()
    if not re.fullmatch(r"[a-z0-9][a-z0-9._:/-]*:\w[\w.-]*", args.name):
        parser.error(f"{args.name!r} is not REPOSITORY:TAG, such as registry.example/unspool:1")
    contents: dict[str, Files] = {}
    for program in args.programs:
        code = program.read_bytes()
        if not (architecture := architecture_of(code)):
            parser.error(f"{program} is not a program for x86-64 or arm64")
        if needs_libraries(program):
            parser.error(f"{program} needs libraries; give the file that `make static` builds")
        if architecture in contents:
            parser.error(f"{program} is the second program for {architecture}")
        contents[architecture] = {PROGRAM: code, str(CERTIFICATES): CERTIFICATES.read_bytes()}
    args.output.write_bytes(build_for_each(args.name, contents, [PROGRAM], ["agent"]))
    size = args.output.stat().st_size / 1e6
    print(f"{args.output}: {args.name} for {' and '.join(contents)}, {size:.0f} MB")


if __name__ == "__main__":
    main()
