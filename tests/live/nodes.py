"""A node for one test: its own folder of runtimes' state, and cgroups below the test's own."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import harness
import pytest
from harness import Word

sys.path.append(str(harness.ROOT / "tools/deploy"))
image = importlib.import_module("image")

CGROUPS = Path("/sys/fs/cgroup")
CAPABILITIES = [f"CAP_{x}" for x in "SYS_ADMIN PERFMON SYS_PTRACE DAC_READ_SEARCH SYSLOG".split()]
SHIFTED_ROOT = 200000  # the id outside of a user namespace's root


def host_mounts(*paths: str) -> dict[str, Path]:
    """Mounts that show the host's libraries, and these folders, at their usual paths."""
    libraries = [path for path in ("/lib", "/lib64") if Path(path).exists()]
    return {path: Path(path).resolve() for path in (*paths, *libraries)}


# In a container the JDK is at a path that the host does not have.
JAVA_MOUNTS = {"/opt/java": harness.JDK_17, "/app": harness.BUILD / "workloads/agent"}
JAVA_MOUNTS |= host_mounts("/etc/java-17-openjdk")
# With nothing inlined, every sample has the whole chain.
JAVA = ["/opt/java/bin/java", "-Xmx64m", "-XX:+UseSerialGC", "-XX:-Inline", "-cp", "/app", "Shop"]
JAVA_ENV = ["LD_LIBRARY_PATH=/opt/java/lib"]
SHOP = [..., "Shop.main", "Shop.serve", "Shop.checkout", "Shop.price"]


def own_cgroup(controller: str = "") -> Path:
    """The folder of this process's cgroup: in the v2 hierarchy, or in a controller's of v1."""
    v2 = CGROUPS if (CGROUPS / "cgroup.controllers").exists() else CGROUPS / "unified"
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        folder = (CGROUPS / controller if controller else v2) / path[1:]
        if controller in controllers.split(",") and os.access(folder, os.W_OK):
            return folder
    pytest.skip(f"there is no cgroup {'v1' if controller else 'v2'} to write to")


def remove_cgroup(top: Path) -> None:
    def removed() -> bool:
        for folder, _, _ in os.walk(top, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(folder)
        return not top.exists()

    harness.wait_until(removed, f"{top} to be empty")


class Node:
    """unspool sees it through `env`. All that it starts ends with its `with` block."""

    def __init__(self, controller: str = "") -> None:
        harness.require_bpf()
        self.name = f"unspool-test-{secrets.token_hex(4)}"
        self.cgroup = own_cgroup(controller) / self.name
        self._stack = contextlib.ExitStack()
        # A guest's /tmp is an overlay, which cannot hold the upper layer of a container's.
        scratch = tempfile.TemporaryDirectory(dir="/dev/shm" if harness.IN_GUEST else None)
        self.root = Path(self._stack.enter_context(scratch))
        self.root.chmod(0o755)  # for user namespaces
        self.env = {"UNSPOOL_HOST_ROOT": str(self.root), "UNSPOOL_NODE_NAME": "node-1"}
        mounts = self.root / "sys/fs/cgroup"
        (mounts if controller else mounts.parent).mkdir(parents=True)
        (mounts / controller).symlink_to(CGROUPS / controller)

    def __enter__(self) -> Node:
        self.cgroup.mkdir()
        self._stack.callback(remove_cgroup, self.cgroup)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def write(self, path: str, content: object) -> None:
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))

    def start(self, command: Sequence[Word], ready: str | None = "ready") -> harness.Process:
        return self._stack.enter_context(harness.Process(command, ready=ready))

    def start_in(self, cgroup: str, command: Sequence[Word]) -> harness.Process:
        (self.cgroup / cgroup).mkdir(parents=True, exist_ok=True)
        enter = 'echo $$ >"$0/cgroup.procs" && exec "$@"'
        return self.start(["sh", "-c", enter, self.cgroup / cgroup, *command])

    def runc(
        self,
        name: str,
        command: Sequence[Word],
        *,
        files: Mapping[str, Path] | None = None,
        mounts: Mapping[str, Path] | None = None,
        user_namespace: bool = False,
        ready: str | None = "ready",
        linux: Mapping[str, Any] | None = None,
        **process: Any,
    ) -> Container:
        """Run a container whose root is an overlay of `files`, with its own /tmp."""
        bundle = Path(tempfile.mkdtemp(dir=self.root))
        bundle.chmod(0o755)
        for folder in "lower/proc", "lower/tmp", "lower/dev", "upper", "work", "rootfs":
            (bundle / folder).mkdir(parents=True)
        for path, source in (files or {}).items():
            (bundle / f"lower{path}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, bundle / f"lower{path}")
        os.chown(bundle / "upper", SHIFTED_ROOT * user_namespace, -1)
        spec = _specification(command, mounts or {}, user_namespace)
        spec["process"] |= process
        spec["linux"] |= linux or {}
        spec["linux"]["cgroupsPath"] = f"{self.name}-{bundle.name}"
        (bundle / "config.json").write_text(json.dumps(spec))
        runc: list[Word] = [harness.program("runc"), "--root", self.root / "run/runc"]
        overlay = "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay rootfs"
        script = f'cd "$0" && {overlay} && exec "$@"'
        run = self.start(["unshare", "-m", "sh", "-c", script, bundle, *runc, "run", name], None)
        container = Container(run, [*runc, "delete", "--force", name])
        self._stack.callback(container.remove)
        if ready:
            run.wait_for(ready)
        return container

    def start_containerd(self) -> tuple[harness.Process, Path]:
        """A containerd of the node's own, and its socket."""
        socket, state = self.root / "containerd.sock", self.root / "run/containerd"
        self.write(
            "containerd.toml",
            f'version = 2\nroot = "{self.root}/var/lib/containerd"\nstate = "{state}"\n'
            'disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n'
            f'[grpc]\naddress = "{socket}"\n',
        )
        # A private /run keeps the shims' sockets away from those of any other containerd.
        script = 'mount -t tmpfs run /run && exec "$@"'
        daemon: list[Word] = [
            harness.program("containerd"),
            "--config",
            self.root / "containerd.toml",
        ]
        return self.start(["unshare", "-m", "sh", "-c", script, "-", *daemon], "booted"), socket

    def containerd(
        self,
        name: str,
        command: Sequence[Word],
        files: Mapping[str, bytes],
        mounts: Mapping[str, Path],
    ) -> Container:
        """Run a container of the image localhost/NAME:1, under a containerd of its own."""
        server, socket = self.start_containerd()
        ctr: list[Word] = ["nsenter", "-m", "-t", server.pid, harness.program("ctr"), "-a", socket]
        reference, archive = f"localhost/{name}:1", self.root / "image.tar"
        archive.write_bytes(image.build(reference, files, [str(word) for word in command]))
        _run([*ctr, "images", "import", archive], check=True)
        options = ["--cgroup", f"{self.name}-{name}", *(f"--env={each}" for each in JAVA_ENV)]
        options += [
            f"--mount=type=bind,src={s},dst={d},options=rbind:ro" for d, s in mounts.items()
        ]
        options += ["--mount=type=tmpfs,src=tmpfs,dst=/tmp"]
        run = self.start([*ctr, "run", "--rm", *options, reference, name], None)
        container = Container(run, [*ctr, "tasks", "kill", "-s", "KILL", name])
        self._stack.callback(container.remove)
        run.wait_for("ready")
        return container


def _run(command: Sequence[Word], check: bool) -> None:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    assert not (check and result.returncode), result.stderr


class Container:
    def __init__(self, runner: harness.Process, removal: Sequence[Word]) -> None:
        self.runner, self._removal = runner, removal

    def remove(self) -> None:
        if self.runner.popen.poll() is None:
            _run(self._removal, check=False)
            self.runner.wait()


def _specification(
    command: Sequence[Word], mounts: Mapping[str, Path], user_namespace: bool
) -> dict[str, Any]:
    kinds = ["pid", "mount", "ipc", "uts", "network", "cgroup", *["user"] * user_namespace]
    linux: dict[str, Any] = {"namespaces": [{"type": kind} for kind in kinds]}
    if user_namespace:
        shifted = [{"containerID": 0, "hostID": SHIFTED_ROOT, "size": 65536}]
        linux |= {"uidMappings": shifted, "gidMappings": shifted}
    system = {"/proc": "proc", "/dev": "tmpfs", "/tmp": "tmpfs"}
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs"},
        "process": {"args": [str(word) for word in command], "cwd": "/", "env": JAVA_ENV},
        "mounts": [{"destination": to, "type": kind, "source": kind} for to, kind in system.items()]
        + [
            {"destination": to, "type": "bind", "source": str(source), "options": ["rbind"]}
            for to, source in mounts.items()
        ],
        "linux": linux,
    }


def processes_named(name: str, node: Node) -> list[int]:
    """The node's own processes that have this name."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (folder / "comm").read_text() == f"{name}\n":
                found += [int(folder.name)] * (node.name in (folder / "cgroup").read_text())
    return found


@contextlib.contextmanager
def recording(node: Node, *target: Word) -> Iterator[harness.Recording]:
    with harness.recording(*target, env=node.env) as result:
        yield result


LABELS = ("node", "namespace", "pod", "container", "image", "service")


def labels_of(recorded: harness.Recording) -> set[tuple[str, ...]]:
    """The values of LABELS in a recording's samples, with "" for one that is missing."""
    text = recorded.report("--format", "folded", "--group-by", ",".join(LABELS))
    rows = (line.split(";")[: len(LABELS)] for line in text.splitlines())
    return {tuple("" if value.startswith("[no ") else value for value in row) for row in rows}
