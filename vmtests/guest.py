#!/usr/bin/python3
"""Run a command as root in a QEMU guest, on one of Debian's kernels.

The guest sees this machine's files, but what it writes is dropped, except under --share. It has
no network card. Its output and exit status are the command's.
"""

import argparse
import contextlib
import fcntl
import hashlib
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import kernels

QEMU = "qemu-system-x86_64"
INIT = Path(__file__).with_name("init.sh")
BOOT_TIMEOUT = 600
# An emulated guest on a busy host stalls for long, and that is no fault of the code under test.
KERNEL_OPTIONS = (
    "console=ttyS0 quiet panic=-1 oops=panic mitigations=off nowatchdog no_timer_check "
    "tsc=reliable rcupdate.rcu_cpu_stall_suppress=1 cryptomgr.notests init_on_alloc=0"
)
PASSED_VARIABLES = re.compile(r"PATH|HOME|LANG|JAVA_HOME|UNSPOOL\w*|PYTEST_\w+|\w+SAN_OPTIONS")


class GuestError(Exception):
    """The guest failed, as opposed to the command in it."""


@dataclass(frozen=True)
class Machine:
    kernel: str = "6.1"
    cpus: int = 1
    memory: str = "2G"
    possible_cpus: int = 0  # if not 0, there is room to plug in CPUs up to this number

    def arguments(self, job: Path, share: Path) -> list[str]:
        cpus = f"{self.cpus},maxcpus={self.possible_cpus}" if self.possible_cpus else str(self.cpus)
        # With a thread for each CPU, QEMU can crash in code that the kernel has just patched.
        accelerator = "tcg,thread=single" if self.cpus > 1 else "tcg"
        # Always emulated: where virtualization is nested, KVM may be accepted and then hang.
        arguments = [QEMU, "-accel", accelerator, "-cpu", "Nehalem", "-smp", cpus]
        arguments += ["-m", self.memory, "-nodefaults", "-nic", "none", "-display", "none"]
        arguments += ["-no-reboot", "-serial", "stdio"]
        for tag, path in ("host", "/,readonly=on"), ("job", job), ("out", share):
            options = f"mount_tag={tag},security_model=none,multidevs=remap"
            arguments += ["-virtfs", f"local,path={path},{options}"]
        return arguments


@contextlib.contextmanager
def _qemu(arguments: Sequence[str], console: Path) -> Iterator["subprocess.Popen[bytes]"]:
    with (
        console.open("wb") as log,
        subprocess.Popen(arguments, bufsize=0, stdin=subprocess.PIPE, stdout=log, stderr=log) as vm,
    ):
        try:
            yield vm
        finally:
            vm.kill()


def _write_initramfs(kernel: Path, path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        (root / "bin").mkdir()
        shutil.copy("/bin/busybox", root / "bin")
        shutil.copy(INIT, root / "init")
        shutil.copytree(kernel / "boot-modules", root / "boot-modules")
        names = "\n".join(str(name.relative_to(root)) for name in sorted(root.rglob("*")))
        archive = ["/bin/busybox", "cpio", "-o", "-H", "newc"]
        packed = subprocess.run(
            archive, input=names.encode(), cwd=root, check=True, capture_output=True
        )
        path.write_bytes(packed.stdout)


def _save(monitor: Path, path: Path) -> None:
    """Have QEMU write the state of its machine to a file."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(monitor))
        replies = connection.makefile()

        def call(name: str, arguments: dict[str, object]) -> dict[str, object]:
            connection.sendall(json.dumps({"execute": name, "arguments": arguments}).encode())
            for reply in map(json.loads, replies):
                if "error" in reply:
                    raise GuestError(f"QEMU refused {name}: {reply['error']['desc']}")
                if "return" in reply:
                    return dict(reply["return"])
            raise GuestError(f"QEMU ended during {name}")

        call("qmp_capabilities", {})
        call("migrate-set-parameters", {"max-bandwidth": 1 << 40})
        call("migrate", {"uri": f"exec:cat >{shlex.quote(str(path))}"})
        while (status := call("query-migrate", {}).get("status")) != "completed":
            if status == "failed":
                raise GuestError(f"QEMU could not save the guest to {path}")
            time.sleep(0.05)


def _boot_and_save(arguments: list[str], job: Path, state: Path) -> None:
    console, monitor, draft = job / "console", job / "monitor", state.with_suffix(".part")
    deadline = time.monotonic() + BOOT_TIMEOUT
    with _qemu([*arguments, "-qmp", f"unix:{monitor},server=on,wait=off"], console) as vm:
        while b"guest: booted" not in console.read_bytes():
            if vm.poll() is not None or time.monotonic() > deadline:
                raise GuestError(f"the guest did not boot:\n{console.read_text(errors='replace')}")
            time.sleep(0.1)
        _save(monitor, draft)
    draft.rename(state)


def _resume_arguments(machine: Machine, job: Path, share: Path) -> list[str]:
    """QEMU's arguments to resume a booted guest. Only a machine's first use has to boot one."""
    kernels.CACHE.mkdir(parents=True, exist_ok=True)
    with (kernels.CACHE / f"linux-{machine.kernel}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        kernel = kernels.fetch(machine.kernel)
        version = subprocess.run([QEMU, "--version"], check=True, capture_output=True).stdout
        recipe = (machine.arguments(Path(), Path()), KERNEL_OPTIONS, INIT.read_bytes(), version)
        state = kernel / f"{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}.state"
        initramfs = state.with_suffix(".cpio")
        arguments = machine.arguments(job, share)
        arguments += ["-kernel", str(kernel / "vmlinux"), "-initrd", str(initramfs)]
        arguments += ["-append", KERNEL_OPTIONS]
        if not state.exists():
            _write_initramfs(kernel, initramfs)
            _boot_and_save(arguments, job, state)
    return [*arguments, "-incoming", f"exec:cat {shlex.quote(str(state))}"]


def _job_script(command: Sequence[str], machine: Machine, share: Path) -> str:
    variables = [f"{name}={value}" for name, value in os.environ.items()]
    variables = [each for each in variables if PASSED_VARIABLES.fullmatch(each.split("=")[0])]
    run = shlex.join(["/usr/bin/env", *variables, f"UNSPOOL_GUEST={machine.kernel}", *command])
    modules = shlex.quote(str(kernels.fetch(machine.kernel) / "lib/modules"))
    return f"""
        touch /run/job/started
        date -s @{int(time.time())}
        mkdir -p /lib/modules && mount --bind {modules} /lib/modules
        mount --bind /run/out {shlex.quote(str(share))}
        cd {shlex.quote(os.getcwd())} && {run} </dev/null >>/run/job/stdout 2>>/run/job/stderr
        echo $? >/run/job/status
        echo o >/proc/sysrq-trigger
        sleep 60
    """


def run(
    command: Sequence[str],
    machine: Machine,
    *,
    share: Path | None = None,
    timeout: float = 1200,
    output: IO[bytes] | None = None,
) -> int:
    """Run `command` in the current folder of a new guest, and return its exit status.

    Its output is copied to `output` as it comes, or else to our own stdout and stderr.
    """
    with tempfile.TemporaryDirectory(prefix="unspool-guest-") as scratch:
        job = Path(scratch)
        share = share.resolve() if share else job
        arguments = _resume_arguments(machine, job, share)
        (job / "job.sh").write_text(_job_script(command, machine, share))
        deadline = time.monotonic() + timeout
        with (
            (job / "stdout").open("wb+") as stdout,
            (job / "stderr").open("wb+") as stderr,
            _qemu(arguments, job / "console") as vm,
        ):
            running = True
            while running:
                # The line that the guest waits for is lost if it comes before the state is loaded.
                if vm.stdin and not (job / "started").exists():
                    with contextlib.suppress(BrokenPipeError):
                        vm.stdin.write(b"\n")
                time.sleep(0.1)
                running = vm.poll() is None and time.monotonic() < deadline
                for source, ours in (stdout, sys.stdout.buffer), (stderr, sys.stderr.buffer):
                    (output or ours).write(source.read())
                    (output or ours).flush()
        # QEMU's own status says nothing: it is 0 after a kernel panic too.
        if (job / "status").exists():
            return int((job / "status").read_text())
        cause = f"ran past {timeout:.0f} s" if time.monotonic() > deadline else "died"
        console = (job / "console").read_text(errors="replace")
        raise GuestError(f"the {machine.kernel} guest {cause}. Its console:\n{console}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", "--kernel", choices=kernels.PACKAGES, default=Machine.kernel)
    parser.add_argument("--cpus", type=int, default=Machine.cpus)
    parser.add_argument("--possible-cpus", type=int, default=0, metavar="CPUS")
    parser.add_argument("--memory", default=Machine.memory)
    parser.add_argument("--share", type=Path, metavar="DIR", help="a folder that keeps writes")
    parser.add_argument("--timeout", type=float, default=1200, metavar="SECONDS")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    machine = Machine(args.kernel, args.cpus, args.memory, args.possible_cpus)
    try:
        return run(args.command, machine, share=args.share, timeout=args.timeout)
    except (GuestError, LookupError, OSError, subprocess.CalledProcessError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 125


if __name__ == "__main__":
    sys.exit(main())
