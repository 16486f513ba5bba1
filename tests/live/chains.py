"""The frames that glibc puts below a program's own, for writing out whole chains."""

import re

import harness
from stacks import Stack, matches

ANY = re.compile(r".*")


def in_libc(name: str) -> re.Pattern[str]:
    """A static function of glibc, which has a name only where libc's debug file is installed."""
    return re.compile(rf"{name}|libc\.so\.6\+0x[0-9a-f]+")


LIBC_START = ["_start", re.compile("__libc_start_main(_impl)?"), in_libc("__libc_start_call_main")]
MAIN = [*LIBC_START, "main"]
THREAD = [in_libc("(__GI_)?_*clone3?|thread_start"), in_libc("start_thread")]
_MUSL_START = re.compile(r"libc_start_main_stage2|(libc\.so|ld-musl.*)\+0x[0-9a-f]+")
# On arm64, musl's _start jumps on with a return address of zero, and so leaves no frame.
MUSL_MAIN = [*(["_start"] if harness.ARCH == "x86_64" else []), _MUSL_START, "main"]
# __clone and start, which are not exported.
MUSL_THREAD = [re.compile(r"__clone|start|(libc\.so|ld-musl.*)\+0x[0-9a-f]+")] * 2
SIGNAL_RETURN = {
    "x86_64": in_libc("__restore_rt"),
    "arm64": re.compile("__kernel_rt_sigreturn"),
}[harness.ARCH]
# The kernel's outermost frame in a system call.
SYSCALL_ENTRY = re.compile("entry_SYSCALL_64.*|el0t_64_sync")

_LOADER_ROOT = re.compile(r"_start|_dl_start_user|ld-linux-[\w-]+\.so\.\d\+0x[0-9a-f]+")
_NO_USER_STACK = {
    "do_exit",
    "load_elf_binary",
    "bprm_execve",
    "__x64_sys_execve",
    "__arm64_sys_execve",
    "ret_from_fork",
}


def is_outside_main(stack: Stack) -> bool:
    """Whether this is a whole stack of a process that is being loaded, or is exiting."""
    if not stack.frames:
        return bool(_NO_USER_STACK.intersection(stack.kernel))
    if "main" in stack.frames or "spin" in stack.frames:
        return False
    return matches(stack.frames, [_LOADER_ROOT, ...])
