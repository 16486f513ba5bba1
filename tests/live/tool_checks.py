"""For each of bpftrace's tools: the events to make, and what it must print about them."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import tool_events as events

TITLE = r"^(Tracing|Sampling|Reading|Counting|Dump|TIME|PID|Top 10|Latency|I/O size)\b"
_BUCKET = re.compile(r"^([\[(]\S+(?: \S+[\])])?) +(\d+) \|[@ ]+\|$", re.MULTILINE)

# Patterns for what two tracers cannot print alike. Each is replaced by "#".
CLOCK = r"\d\d:\d\d:\d\d(\.\d{6})?"
ELAPSED = r"^\d+ +"
LAST_NUMBER = r" +[\d.]+$"
FRAME_OFFSET = r"(?<=\w)\+\d+$"


def histogram_totals(output: str) -> str:
    """Replace each histogram's rows by the number of its events, since its values are latencies."""

    def total(rows: re.Match[str]) -> str:
        return f"{sum(int(count) for _, count in _BUCKET.findall(rows[0]))} in all\n"

    return re.sub(r"\n(?:[\[(].*\|\n)+", total, output)


def filled_buckets(output: str) -> str:
    """Name the rows that are not empty. Each tracer has its own timer, so its own counts."""
    return _BUCKET.sub(lambda row: f"{row[1]} is filled" if int(row[2]) else "", output)


def sums_of_intervals(output: str) -> str:
    """Add up each entry of a map that is printed and cleared every second."""
    sums: Counter[str] = Counter()
    for key, count in re.findall(r"(@.*): (\d+)$", output, re.MULTILINE):
        sums[key] += int(count)
    return "\n".join(f"{key}: {count}" for key, count in sorted(sums.items()))


def sorted_lines(output: str) -> str:
    return "\n".join(sorted(output.splitlines()))


def sorted_totals(output: str) -> str:
    """Entries that are printed in the order of their latencies are put in that of their names."""
    return sorted_lines(histogram_totals(output))


def own_paragraphs(output: str) -> str:
    """Keep the title, and each line that has a connecting socket with the stack that follows it."""
    found = re.findall(r"^(?:Tracing.*|TIME.*|.* SYN_SENT *\n\n(?:\s+\S+\n)+)", output, re.M)
    return "\n".join(found)


@dataclass(frozen=True)
class Check:
    """In `known` and `keep`, {pid} is this process, and other names are what `events` returned."""

    events: Callable[[], events.Numbers]
    # Patterns that must each match whole lines of the output, once runs of spaces are made one.
    known: Sequence[str]
    # The lines that are about the events, and not about the tracers. Titles are kept too.
    keep: str = r"[ \[]events[ \],]"
    masks: Sequence[str] = ()
    digest: Callable[[str], str] = str
    set_up: Callable[[], object] = object
    prints_each_second: bool = False
    # For a tool that counts in the whole machine: the line of /proc/stat that counts the same.
    counter: str = ""
    # Groups of kernel functions. The tool cannot work unless one of each group can be probed.
    needs: Sequence[Sequence[str]] = ()

    def lines(self, output: str, numbers: events.Numbers) -> list[str]:
        """The part of a tracer's output that the other tracer's must equal."""
        output = re.sub(r"^Attach\w+ \d+ probes?.*\n", "", output, flags=re.MULTILINE)
        keep = re.compile(f"{TITLE}|{self.keep.format(**numbers)}")
        kept = [line for line in self.digest(output).splitlines() if keep.search(line)]
        for mask in CLOCK, *self.masks:
            kept = [re.sub(mask, "" if mask == FRAME_OFFSET else "#", line) for line in kept]
        return kept


_ALL = r"\S"
_REQUEST_START = ["blk_account_io_start", "__blk_account_io_start"]
_REQUEST_DONE = ["blk_account_io_done", "__blk_account_io_done"]

DEBIAN = {
    "bashreadline": Check(
        events.type_into_bash, ["# {child} echo one 'two words'", "# {child} exit"], keep=_ALL
    ),
    "biolatency": Check(
        events.read_disk,
        ["@usecs: 5 in all"],
        keep=_ALL,
        digest=histogram_totals,
        set_up=events.set_up_disk,
        needs=[_REQUEST_START, _REQUEST_DONE],
    ),
    "biosnoop": Check(
        events.read_disk,
        ["#nullb0 events {pid}#"] * 5,
        masks=[ELAPSED, LAST_NUMBER],
        set_up=events.set_up_disk,
        needs=[_REQUEST_START, _REQUEST_DONE],
    ),
    "biostacks": Check(
        events.read_disk,
        ["blkdev_read_iter", r"\]: 5 in all"],
        keep=_ALL,
        masks=[FRAME_OFFSET],
        digest=histogram_totals,
        set_up=events.set_up_disk,
        needs=[_REQUEST_START],
    ),
    "bitesize": Check(
        events.read_disk,
        [r"@\[events\]:", r"\[4K, 8K\) 3 \|@+\|", r"\[64K, 128K\) 2 \|@+ \|"],
        keep=_ALL,
        set_up=events.set_up_disk,
    ),
    "capable": Check(
        events.use_capabilities,
        ["# 0 {pid} events 18 CAP_SYS_CHROOT 0", "# 0 {pid} events 13 CAP_NET_RAW 0"],
    ),
    "cpuwalk": Check(events.spin, [r"\[0, 1\) is filled"], keep=_ALL, digest=filled_buckets),
    "dcsnoop": Check(
        events.look_up_names,
        ["#{pid} events R run/events/missing", "#{pid} events R missing"],
        masks=[ELAPSED],
    ),
    "execsnoop": Check(
        events.run_program,
        ["#{child} /bin/true one two words -3"],
        keep=" {child} ",
        masks=[ELAPSED],
    ),
    "gethostlatency": Check(
        events.resolve_names,
        ["# {pid} events# localhost", "# {pid} events# 127.0.0.9"],
        masks=[r"(?<=events) +\d+"],
    ),
    "killsnoop": Check(
        events.send_signals, ["# {pid} events 28 {pid} 0", "# {pid} events 15 {nobody} -3"]
    ),
    "mdflush": Check(events.flush_raid, ["# {pid} events md0"], set_up=events.set_up_raid),
    "naptime": Check(events.nap, [r"# {parent} \S+ {pid} events 1\.025"]),
    "oomkill": Check(
        events.run_out_of_memory,
        [r'# Triggered by PID {child} \("dd"\), OOM kill of PID {child} \("dd"\), 4096 pages, .*#'],
        keep=_ALL,
        masks=[r"(?<=loadavg: )[\d. ]+/\d+ \d+$"],
    ),
    "opensnoop": Check(
        events.open_files,
        [
            "{pid} events {fd} 0 /run/events/present",
            "{pid} events -1 2 /run/events/missing",
            "{pid} events -1 2 relative",
        ],
    ),
    "pidpersec": Check(
        events.fork_children,
        ["@:#"],
        keep="@",
        masks=[LAST_NUMBER],
        digest=sums_of_intervals,
        prints_each_second=True,
        counter="processes",
    ),
    "runqlat": Check(
        events.take_turns,
        ["@usecs: # in all"],
        keep=_ALL,
        masks=[r"\d+(?= in all)"],
        digest=histogram_totals,
        counter="ctxt",
    ),
    "runqlen": Check(
        events.spin_in_five_processes,
        [r"\[4, 5\) is filled"],
        keep=r"^@|^\[4, ",
        digest=filled_buckets,
    ),
    "setuids": Check(
        events.change_user,
        [
            r"# {child} events 0 setfsuid uid=7 \(prevuid=0\)",
            r"# {child} events 0 setresuid ruid=11 euid=12 suid=13 \(0\)",
            r"# {child} events 11 setuid uid=13 \(0\)",
            r"# {child} events 11 setuid uid=0 \(-1\)",
        ],
    ),
    "ssllatency": Check(
        events.talk_over_tls,
        [
            r"@hist\[SSL_do_handshake\]: 2 in all",
            r"@hist\[RSA_sign\]: 1 in all",
            r"@histF\[SSL_do_handshake\]: 2 in all",
            r"@stat\[SSL_do_handshake\]: count 2, average #, total #",
        ],
        keep=_ALL,
        masks=[r"(?<=average )\d+", r"(?<=total )\d+"],
        digest=sorted_totals,
        set_up=events.set_up_tls,
    ),
    "sslsnoop": Check(
        events.talk_over_tls,
        ["#{pid} events# -1 SSL_do_handshake", "#{pid} events# 1 SSL_do_handshake"] * 2
        + ["#{pid} events# 1 RSA_sign"],
        masks=[ELAPSED, r"(?<=events) +\d+"],
        set_up=events.set_up_tls,
    ),
    "statsnoop": Check(
        events.stat_files,
        ["{pid} events 0 /run/events", "{pid} events 2 /run/events/missing", "{pid} events 0 /run"],
    ),
    "swapin": Check(
        events.swap_in,
        [r"@\[events, {pid}\]: [1-9]\d*"],
        digest=sums_of_intervals,
        prints_each_second=True,
    ),
    "syncsnoop": Check(
        events.sync_files,
        [
            f"# {{pid}} events tracepoint:syscalls:sys_enter_{call}"
            for call in ("fsync", "fdatasync", "syncfs", "sync")
        ],
    ),
    "syscount": Check(
        events.make_rare_call,
        [r"@syscall\[147\]: 5000", r"@process\[events\]: 50\d\d"],
        keep=r"\[(147|events)\]",
    ),
    "tcpaccept": Check(
        events.talk_over_tcp,
        [
            "# {pid} events 127.0.0.1 {client4} 127.0.0.2 {server4} 0/9",
            "# {pid} events ::1 {client6} ::1 {server6} 0/9",
        ],
    ),
    "tcpconnect": Check(
        events.talk_over_tcp,
        [
            "# {pid} events 127.0.0.1 {client4} 127.0.0.2 {server4}",
            "# {pid} events ::1 {client6} ::1 {server6}",
        ],
    ),
    "tcpdrop": Check(
        events.lose_first_packet,
        ["# {pid} events 127.0.0.1:{client} 127.0.0.2:{server} SYN_SENT", "tcp_connect"],
        keep=_ALL,
        masks=[FRAME_OFFSET],
        digest=own_paragraphs,
    ),
    "tcplife": Check(
        events.talk_over_tcp,
        [
            "{pid} events 127.0.0.1 {client4} 127.0.0.2 {server4} 3 5#",
            "{pid} events 127.0.0.2 {server4} 127.0.0.1 {client4} 5 3#",
            "{pid} events ::1 {client6} ::1 {server6} 3 5#",
            "{pid} events ::1 {server6} ::1 {client6} 5 3#",
        ],
        masks=[LAST_NUMBER],
    ),
    "tcpretrans": Check(
        events.lose_first_packet,
        [r"# \d+ 127.0.0.1:{client} 127.0.0.2:{server} SYN_SENT"],
        keep=":{client} ",
    ),
    "tcpsynbl": Check(
        events.fill_backlog,
        [r"@backlog\[9\]:", r"\[0\] 1 .*", r"\[1\] 1 .*", r"\[2, 4\) 2 .*", r"\[4, 8\) 1 .*"],
        keep=_ALL,
    ),
    "threadsnoop": Check(events.start_thread, ["#{pid} events Py_GetVersion"], masks=[ELAPSED]),
    "undump": Check(
        events.talk_over_unix_socket,
        ["# events {pid} 11 plain words", r"# events {pid} 7 \\x00\\x01\\xff end"],
    ),
    "vfscount": Check(
        events.make_links,
        [r"@\[vfs_symlink\]: 7", r"@\[vfs_link\]: 3"],
        keep=r"\[vfs_(sym)?link\]",
    ),
    "vfsstat": Check(
        events.read_into_vectors,
        [r"@\[vfs_readv\]: 7"],
        keep="vfs_readv",
        digest=sums_of_intervals,
        prints_each_second=True,
    ),
    "writeback": Check(
        events.write_back,
        [r"# {major}:{minor} \d+ sync#"],
        keep=" {major}:{minor} .* sync ",
        masks=[LAST_NUMBER],
        set_up=events.set_up_xfs,
    ),
    "xfsdist": Check(
        events.use_xfs,
        [
            rf"@us\[xfs_file_{name}\]: {count} in all"
            for count, name in enumerate(["open", "fsync", "write_iter", "read_iter"], 1)
        ],
        keep=_ALL,
        digest=histogram_totals,
        set_up=events.set_up_xfs,
    ),
}


def _like_debians(name: str, **changes: object) -> Check:
    return dataclasses.replace(DEBIAN[name], **changes)  # type: ignore[arg-type]


# The repository's tools that print something else than Debian's of the same name, or probe
# something else.
CHANGED = {
    "biolatency": _like_debians("biolatency", needs=()),
    "biolatency-kp": DEBIAN["biolatency"],
    "biosnoop": _like_debians("biosnoop", known=["#{major} {minor} events {pid}#"] * 5, needs=()),
    "biostacks": _like_debians("biostacks", needs=()),
    "execsnoop": _like_debians("execsnoop", known=["# {child} {pid} /bin/true one two words -3"]),
    "killsnoop": _like_debians(
        "killsnoop",
        known=["# {pid} events SIGWINCH {pid} 0", "# {pid} events SIGTERM {nobody} -3"],
    ),
    "oomkill": _like_debians(
        "oomkill",
        known=[
            r'# Triggered by PID {child} \("dd"\), CGROUP {cgroup} \("unified:/events"\), '
            r'OOM kill of PID {child} \("dd"\), 4096 pages, loadavg: #'
        ],
    ),
    "opensnoop": _like_debians(
        "opensnoop",
        known=[*DEBIAN["opensnoop"].known[:2], "{pid} events -1 2 /run/events/relative"],
    ),
    "threadsnoop": _like_debians("threadsnoop", known=["# {pid} events Py_GetVersion"]),
}
REPOSITORY = DEBIAN | CHANGED
