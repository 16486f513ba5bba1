"""The flags of the first release keep their spellings and their abbreviations."""

import flags
import harness
import pytest

# A slash joins the spellings of one flag, and "=" ends a flag that takes a value.
TARGET = "p/pid= a/all cgroup= container= pod= memory= jvm-debug-info d/duration="
SAMPLING = f"{TARGET} F/frequency= e/event= buffer= table-memory="
VIEWING = """f/format= o/output= event= r/reverse min-percent= title= lines kinds threads hidden
    merge g/group-by= p/process/pid= t/thread/tid= l/label= pod= container= m/match= x/exclude=
    from= to="""
FIRST_RELEASE = {
    "record": f"{SAMPLING} o/output=",
    "report": f"{VIEWING} stats tree flat",
    "diff": f"{VIEWING} n/normalize=",
    "top": f"{SAMPLING} once n/rows= view= g/group-by= l/label= s/sort= lines window=",
    "stack": "p/pid= describe hidden capture=",
    "trace": f"""{TARGET} e= c= l/list v/verbose f/format= o/output= q/quiet max-keys=
        max-string= check unsafe""",
    "annotate": "event= jit-log= s/source= no-code a/all",
    "inspect": "p/pid= lines",
    "agent": f"""{SAMPLING} otlp= pyroscope= parca= header= token-file= username= ca-file=
        cert-file= key-file= label= check interval= dir= max-size= listen=""",
    "doctor": "p/pid= verifier",
    "help": "",
}


def released(command):
    """Each spelling, and whether it takes a value."""
    return {
        ("--" if name[1:] else "-") + name: flag.endswith("=")
        for flag in ["h/help", *FIRST_RELEASE[command].split()]
        for name in flag.rstrip("=").split("/")
    }


@pytest.mark.parametrize("command", FIRST_RELEASE)
def test_help_lists_every_released_flag(command):
    listed = {name: bool(f.argument) for f in flags.flags_of(command) for name in f.spellings}
    assert released(command).items() <= listed.items()


@pytest.mark.parametrize("command", FIRST_RELEASE)
def test_a_newer_flag_takes_no_abbreviation_from_a_released_one(command):
    old = released(command)
    newer = flags.spellings_of(command) - old.keys()
    meanings = {}
    for name in old:
        words = [name[:size] for size in range(3, len(name))]
        words = [word for word in words if sum(other.startswith(word) for other in old) == 1]
        contested = [word for word in words if any(new.startswith(word) for new in newer)]
        meanings |= dict.fromkeys(contested, name)

    def outcome(word, name):
        # --help ends the run once the flag has been taken, unless its value is refused first.
        words = [word, *["?"] * old[name], "--help"]
        result = harness.unspool(command, *words, status=None)
        return result.returncode, result.stdout, result.stderr

    for word, name in {"--hel": "--help", **meanings}.items():
        assert word not in newer
        assert outcome(word, name) == outcome(name, name), f"{word} must still mean {name}"


def test_an_abbreviation_of_two_released_flags_is_wrong_usage():
    assert "unknown option --t;" in harness.unspool("report", "--t", status=2).stderr


def test_help_fits_a_terminal_of_80_columns():
    for command in flags.commands():
        text = flags.help_of(command).partition("\nExamples:\n")[0]
        assert max(map(len, text.splitlines())) <= 80, command
