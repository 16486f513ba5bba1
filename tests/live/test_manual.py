"""`make install` brings man pages and completion, which real man and real shells use."""

import contextlib
import os
import re
import shutil
import subprocess

import flags
import harness
import installed
import pytest
import terminal


def output(program, *words, **variables):
    command = [harness.program(program), *words]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert not result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("install")
    installed.make("install", scratch, f"DESTDIR={scratch}/root", "PREFIX=/usr")
    return scratch / "root/usr"


def man(prefix, page):
    variables = {"MANPATH": str(prefix / "share/man"), "MANWIDTH": "80", "LC_ALL": "C.UTF-8"}
    return " ".join(output("man", "--warnings", *page.split(), **variables).split())


def test_each_command_has_a_man_page_with_all_that_its_help_says(prefix):
    overview = man(prefix, "unspool")
    assert len(flags.commands()) >= 12
    for command in flags.commands():
        assert f"unspool-{command}(1)" in overview
        page = man(prefix, f"unspool {command}")
        assert re.search("SYNOPSIS.*OPTIONS.*ENVIRONMENT.*EXIT STATUS.*EXAMPLES", page)
        for flag in flags.flags_of(command):
            row = f"{', '.join(flag.spellings)} {flag.argument} {flag.help}".replace("`", "")
            assert " ".join(row.split()) in page
        examples = flags.help_of(command).partition("\nExamples:\n")[2].splitlines()[1::2]
        assert examples
        assert all(example.strip() in page for example in examples)


def test_the_man_pages_pass_mandocs_checks(prefix):
    found = output("mandoc", "-Tlint", *(prefix / "share/man/man1").iterdir()).splitlines()
    # Whether the date lies in the future depends on this machine's clock.
    assert not [line for line in found if "date in the future" not in line]


def test_the_man_page_names_every_variable_of_unspools_own(prefix):
    sources = "".join(path.read_text() for path in harness.ROOT.glob("user/**/*.c"))
    variables = set(re.findall(r'getenv\("(UNSPOOL_\w+)', sources))
    assert variables
    assert variables <= set(man(prefix, "unspool").split())


def test_uninstall_removes_all_that_was_installed(tmp_path):
    root = tmp_path / "root"
    installed.make("install", tmp_path, f"DESTDIR={root}")
    assert (root / "usr/local/share/zsh/site-functions/_unspool").exists()
    installed.make("uninstall", tmp_path, f"DESTDIR={root}")
    assert not [path for path in root.rglob("*") if not path.is_dir()]


# Each shell finds the script by itself, in its usual folders under the prefix. In it, `unspool`
# only notes its arguments, and Ctrl-A puts all matches on the line.
NOTE = """unspool() { (IFS='|'; echo "$*" >>typed); }"""
STARTUP = {
    "bash": f"""source /usr/share/bash-completion/bash_completion; {NOTE}
        bind '"\\C-a": insert-completions'""",
    "zsh": f"""fpath=(${{${{(M)fpath:#/usr/share/zsh/*completions}}/#\\/usr/$ROOT}} $fpath)
        autoload -U compinit; compinit -D -u; {NOTE}
        zle -C every complete-word _generic; bindkey -e '^A' every
        zstyle ':completion:every:*' completer _all_matches _complete
        zstyle ':completion:every:*' insert true""",
    "fish": """function unspool; string join -- '|' $argv >>typed; end
        function every
            commandline -t -- (complete -C | string split -f1 \\t | string join ' ')
        end
        bind \\ca every; set fish_autosuggestion_enabled 0""",
}


class Shell:
    def __init__(self, screen):
        self.screen = screen
        self.typed = screen.folder / "typed"

    def words(self, keys):
        """The arguments that unspool gets when these keys and Enter are pressed."""
        self.typed.write_text("")
        self.screen.press("-l", "--", f"unspool {keys}\r")
        harness.wait_until(lambda: self.typed.read_text().endswith("\n"), f"{keys!r} to run")
        return self.typed.read_text().rstrip("\n").split("|")

    def matches(self, keys):
        return set(self.words(f"{keys}\x01")[len(keys.split(" ")) - 1 :])


@contextlib.contextmanager
def started(name, home, startup, **variables):
    (home / "startup").write_text(f"{startup}\necho ready\n")
    (home / ".zshrc").write_text("source ~/startup")
    # Otherwise fish starts to read every man page into this folder.
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)
    options = {
        "bash": ["--noprofile", "--rcfile", home / "startup"],
        "zsh": ["--no-globalrcs"],
        "fish": ["--init-command", "source ~/startup"],
    }
    variables |= {"HOME": home, "TERM": "screen", "LC_ALL": "C.UTF-8"}
    command = ["env", "-i", *map("{0[0]}={0[1]}".format, variables.items())]
    with terminal.running([*command, harness.program(name), *options[name]], 200, 50) as screen:
        screen.wait_for("^ready")
        (screen.folder / "some folder").mkdir()
        (screen.folder / "some.data").touch()
        yield Shell(screen)


@pytest.fixture(scope="module", params=STARTUP)
def shell(request, prefix, tmp_path_factory):
    home, startup = tmp_path_factory.mktemp("home"), STARTUP[request.param]
    variables = {"ROOT": prefix, "XDG_DATA_DIRS": f"{prefix}/share:/usr/share"}
    with started(request.param, home, startup, PATH=f"{prefix}/bin:/usr/bin", **variables) as shell:
        yield shell


def test_a_shell_offers_every_command_and_every_flag(shell):
    assert shell.matches("") == set(flags.commands())
    for command in flags.commands():
        assert shell.matches(f"{command} -") == flags.spellings_of(command), command


def test_a_shell_offers_every_format_that_report_takes(shell):
    (flag,) = [flag for flag in flags.flags_of("report") if "--format" in flag.spellings]
    offered = shell.matches("report --format ")
    assert {"text", "folded", "html", "pprof"} <= offered <= set(re.findall(r"[\w-]+", flag.help))
    for name in offered:
        harness.unspool("report", "--format", name, "--help")


COMPLETED = {
    "rec\t": "record",
    "--vers\t": "--version",
    "help annot\t": "help|annotate",
    "record --freq\t9": "record|--frequency|9",
    "report -f fol\t": "report|-f|folded",
    "report --format=fol\t": "report|--format=folded",
    "diff a b --normalize sh\t": "diff|a|b|--normalize|share",
    "record -e off\t": "record|-e|off-cpu",
    "report -g pod,names\t": "report|-g|pod,namespace",
    "report --group-by=pod,names\t": "report|--group-by=pod,namespace",
    "report some.\t": "report|some.data",
    "report --lines some.\t": "report|--lines|some.data",
    "record -o some.\t": "record|-o|some.data",
    "record --output=some.\t": "record|--output=some.data",
    "annotate --source som\t": "annotate|--source|some folder",
    "report --title some.\t": "report|--title|some.",
    "doctor some.\t": "doctor|some.",
    "record -F 9 -- sha256s\t": "record|-F|9|--|sha256sum",
    "record -- cat some.\t": "record|--|cat|some.data",
    "record -- true --freq\t": "record|--|true|--freq",
    "trace -e x -- unspool repo\t": "trace|-e|x|--|unspool|report",
}


def test_a_shell_completes_each_kind_of_value(shell):
    def completed(keys):
        # A shell may end a value with a mark that invites more, and a flag with "=".
        return "|".join(shell.words(keys)).rstrip(",/").replace("frequency=", "frequency|")

    assert {keys: completed(keys) for keys in COMPLETED} == COMPLETED


def test_a_shell_completes_pids_and_names_of_processes_and_runs_no_name(shell, tmp_path):
    start = f"z{os.getpid()}"
    name = f"{start} $(>x)"
    shutil.copy(harness.program("cat"), tmp_path / name)
    with harness.Process([tmp_path / name]) as process:
        assert str(process.pid) in shell.matches(f"stack -p {str(process.pid)[:-1]}")
        assert shell.words(f"record -p {start}\t") == ["record", "-p", name]
        assert shell.words(f"top --pid 1,{start}\t") == ["top", "--pid", f"1,{name}"]
    assert not (shell.screen.folder / "x").exists()


@pytest.mark.parametrize("name", ["bash", "zsh"])
def test_the_script_also_works_when_it_is_sourced(name, tmp_path):
    setup = "autoload -U compinit; compinit -D -u" if name == "zsh" else ""
    startup = f"{setup}\nsource <({harness.UNSPOOL} completion {name})\n{NOTE}"
    with started(name, tmp_path, startup, PATH="/usr/bin") as shell:
        assert shell.words("record --jvm\t-- sha256s\t") == [
            "record",
            "--jvm-debug-info",
            "--",
            "sha256sum",
        ]
