#!/usr/bin/python3
"""Pack the static build and the CA certificates into an OCI image, with no container engine.

The archive is an OCI layout that `docker load` reads too. The same files give the same bytes.
"""

import argparse
import gzip
import hashlib
import io
import json
import re
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

MEDIA = "application/vnd.oci.image"
CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")

Files = dict[str, bytes]  # by their paths in the image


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


def build(name: str, files: Files, entrypoint: Sequence[str], command: Sequence[str] = ()) -> bytes:
    """An image of one layer, as a tar archive."""
    layout: Files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def path_of(data: bytes) -> str:
        return f"blobs/{digest(data).replace(':', '/')}"

    def add(kind: str, data: bytes) -> dict[str, object]:
        layout[path_of(data)] = data
        return {"mediaType": f"{MEDIA}.{kind}", "digest": digest(data), "size": len(data)}

    def encode(**document: object) -> bytes:
        return json.dumps(document).encode()

    plain = archive(files)
    layer = gzip.compress(plain, compresslevel=6, mtime=0)
    config = encode(
        architecture="amd64",
        os="linux",
        config={"Entrypoint": entrypoint, "Cmd": command, "Env": ["PATH=/usr/bin"]},
        rootfs={"type": "layers", "diff_ids": [digest(plain)]},
    )
    manifest = encode(
        schemaVersion=2,
        mediaType=f"{MEDIA}.manifest.v1+json",
        config=add("config.v1+json", config),
        layers=[add("layer.v1.tar+gzip", layer)],
    )
    names = {
        "io.containerd.image.name": name,
        "org.opencontainers.image.ref.name": name.rpartition(":")[2],
    }
    listed = add("manifest.v1+json", manifest) | {"annotations": names}
    layout["index.json"] = encode(schemaVersion=2, manifests=[listed])
    for_docker = encode(Config=path_of(config), RepoTags=[name], Layers=[path_of(layer)])
    layout["manifest.json"] = b"[%s]" % for_docker
    return archive(layout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", required=True, metavar="REPOSITORY:TAG")
    parser.add_argument("--output", required=True, type=Path)
    parser.add_argument("program", type=Path)
    args = parser.parse_args()
    if not re.fullmatch(r"[a-z0-9][a-z0-9._:/-]*:\w[\w.-]*", args.name):
        parser.error(f"{args.name!r} is not REPOSITORY:TAG, such as registry.example/unspool:1")
    if needs_libraries(args.program):
        parser.error(f"{args.program} needs libraries; give the file that `make static` builds")
    files = {
        "/usr/bin/unspool": args.program.read_bytes(),
        str(CERTIFICATES): CERTIFICATES.read_bytes(),
    }
    args.output.write_bytes(build(args.name, files, ["/usr/bin/unspool"], ["agent"]))
    print(f"{args.output}: {args.name}, {args.output.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
