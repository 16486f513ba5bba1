#!/usr/bin/python3
"""Run a command as root in a QEMU guest, on one of Debian's kernels.

The guest sees this machine's files, but what it writes is dropped, except under --share. It has
no network card. Its output and exit status are the command's. With --debian, or on another
architecture, a system made of Debian's packages takes the place of /usr, /etc and /var.
"""

import argparse
import contextlib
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

import debs
import kernels
import systems

INIT = Path(__file__).with_name("init.sh")
BOOT_TIMEOUT = 600
# An emulated guest on a busy host stalls for long, and that is no fault of the code under test.
KERNEL_OPTIONS = (
    "quiet panic=-1 oops=panic mitigations=off nowatchdog "
    "rcupdate.rcu_cpu_stall_suppress=1 cryptomgr.notests init_on_alloc=0"
)
# For each architecture, the emulator and the kernel's further options.
BOARDS = {
    "x86_64": ("qemu-system-x86_64 -cpu Nehalem", "console=ttyS0 no_timer_check tsc=reliable"),
    # The CPU signs return addresses, with a cheap hash. What is slow to emulate is turned off.
    "arm64": (
        "qemu-system-aarch64 -M virt,gic-version=3 "
        "-cpu max,pauth-impdef=on,sve=off,sme=off,pmu=off,lpa2=off",
        "console=ttyAMA0",
    ),
}
# The top-level folders that a guest with a system of its own does not take from this machine.
SYSTEM_FOLDERS = re.compile(r"s?bin|boot|dev|etc|lib(32|64|x32)?|proc|run|sys|usr|var")
SYSTEM_PATH = "/usr/sbin:/usr/bin"
PASSED_VARIABLES = re.compile(r"PATH|HOME|LANG|JAVA_HOME|UNSPOOL\w*|PYTEST_\w+|\w+SAN_OPTIONS")


class GuestError(Exception):
    """The guest failed, as opposed to the command in it."""


@dataclass(frozen=True)
class Machine:
    kernel: str = "6.1"
    cpus: int = 1
    memory: str = "2G"
    possible_cpus: int = 0  # if not 0, there is room to plug in CPUs up to this number
    arch: str = debs.MACHINE_ARCH
    debian: str | None = None  # the release whose programs it has, instead of this machine's

    def __str__(self) -> str:
        system = f" ({self.arch}, Debian {self.release})" if self.release else ""
        return f"Linux {self.kernel}{system}"

    @property
    def release(self) -> str | None:
        """Like `debian`, which another architecture cannot do without."""
        return self.debian or (None if self.arch == debs.MACHINE_ARCH else "12")

    def system(self) -> Path | None:
        return systems.fetch(self.arch, self.release) if self.release else None

    def arguments(self, job: Path, share: Path) -> list[str]:
        cpus = f"{self.cpus},maxcpus={self.possible_cpus}" if self.possible_cpus else str(self.cpus)
        # With a thread for each CPU, QEMU can crash in code that the kernel has just patched.
        accelerator = "tcg,thread=single" if self.cpus > 1 else "tcg"
        # Always emulated: where virtualization is nested, KVM may be accepted and then hang.
        arguments = [*BOARDS[self.arch][0].split(), "-accel", accelerator, "-smp", cpus]
        arguments += ["-m", self.memory, "-nodefaults", "-nic", "none", "-display", "none"]
        arguments += ["-no-reboot", "-serial", "stdio"]
        for tag, path in ("host", "/,readonly=on"), ("job", job), ("out", share):
            options = f"mount_tag={tag},security_model=none,multidevs=remap"
            arguments += ["-virtfs", f"local,path={path},{options}"]
        if system := self.system():
            arguments += ["-drive", f"file={system}/root.ext4,format=raw,if=virtio,readonly=on"]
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


def _write_initramfs(kernel: Path, system: Path | None, path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        (root / "bin").mkdir()
        shutil.copy(system / "root/bin/busybox" if system else "/bin/busybox", root / "bin")
        shutil.copy(INIT, root / "init")
        (root / "boot-modules").mkdir()
        for number, module in enumerate(kernels.boot_modules(kernel, disk=bool(system))):
            (root / f"boot-modules/{number:02}.ko").write_bytes(module)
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
    emulator, options = BOARDS[machine.arch][0].split()[0], BOARDS[machine.arch][1]
    if not all(map(shutil.which, [emulator, "/sbin/depmod", "/bin/busybox"])):
        systems.install_tools()
    kernel = kernels.fetch(machine.kernel, machine.arch)
    version = debs.output(emulator, "--version")
    recipe = (machine.arguments(Path(), Path()), KERNEL_OPTIONS, options, INIT.read_text(), version)
    state = kernel / f"{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}.state"
    initramfs = state.with_suffix(".cpio")
    arguments = machine.arguments(job, share)
    arguments += ["-kernel", str(kernel / "vmlinux"), "-initrd", str(initramfs)]
    arguments += ["-append", f"{options} {KERNEL_OPTIONS}"]
    with debs.locked(kernel.name):
        if not state.exists():
            _write_initramfs(kernel, machine.system(), initramfs)
            _boot_and_save(arguments, job, state)
    return [*arguments, "-incoming", f"exec:cat {shlex.quote(str(state))}"]


def _host_folders() -> list[Path]:
    """The folders of this machine that a guest with a system of its own sees."""
    folders = [each for each in Path("/").iterdir() if not SYSTEM_FOLDERS.fullmatch(each.name)]
    folders = [each for each in folders if each.is_dir() and not each.is_symlink()]
    # These may lie inside the system's folders, as in /var/lib.
    for extra in INIT.resolve().parents[1], Path.home(), debs.CACHE, Path.cwd():
        is_seen = any(extra.is_relative_to(each) for each in folders)
        if not is_seen and len(extra.parts) > 2:
            folders.append(extra)
    return folders


def _variables(machine: Machine) -> list[str]:
    variables = {
        name: text for name, text in os.environ.items() if PASSED_VARIABLES.fullmatch(name)
    }
    variables["UNSPOOL_GUEST"] = machine.kernel
    if machine.arch != debs.MACHINE_ARCH:
        variables["UNSPOOL_CROSS"] = machine.arch
    if machine.release:
        variables.pop("JAVA_HOME", None)
        variables |= {"PATH": SYSTEM_PATH, "UNSPOOL_GUEST_DEBIAN": machine.release}
    return [f"{name}={text}" for name, text in variables.items()]


def _job_script(command: Sequence[str], machine: Machine, share: Path) -> str:
    run = shlex.join(["/usr/bin/env", *_variables(machine), *command])
    modules = shlex.quote(str(kernels.fetch(machine.kernel, machine.arch) / "lib/modules"))
    return f"""
        touch /run/job/started
        date -s @{int(time.time())}
        mkdir -p /lib/modules {shlex.quote(str(share))}
        mount --bind {modules} /lib/modules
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
        if machine.release:
            (job / "folders").write_text("".join(f"{each}\n" for each in _host_folders()))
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
    parser.add_argument("--arch", choices=BOARDS, default=Machine.arch)
    parser.add_argument("--debian", choices=systems.SUITES, help="use this release's programs")
    parser.add_argument("-k", "--kernel", choices=kernels.NAMES, default=Machine.kernel)
    parser.add_argument("--cpus", type=int, default=Machine.cpus)
    parser.add_argument("--possible-cpus", type=int, default=0, metavar="CPUS")
    parser.add_argument("--memory", default=Machine.memory)
    parser.add_argument("--share", type=Path, metavar="DIR", help="a folder that keeps writes")
    parser.add_argument("--timeout", type=float, default=1200, metavar="SECONDS")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    machine = Machine(
        args.kernel, args.cpus, args.memory, args.possible_cpus, args.arch, args.debian
    )
    try:
        return run(args.command, machine, share=args.share, timeout=args.timeout)
    except (GuestError, LookupError, OSError, subprocess.CalledProcessError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 125


if __name__ == "__main__":
    sys.exit(main())
