"""The static build, in roots that have next to nothing. `.ci/steps/static` runs most of these."""

import gzip
import json
import re
import subprocess
from pathlib import Path

import backends
import chains
import harness
import networks
import pytest
import terminal
from roots import Root

pytestmark = pytest.mark.matrix

SPIN = ["chain", "middle", "inner", "spin"]
CHAIN = [*chains.MAIN, *SPIN]
FOR_EVER = 10**9
MILLISECONDS = 1500  # for the 5,000 samples that a limit of 99.9% needs
HOST = "profiles.unspool.test"
DEBIAN_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path / "root")


@pytest.fixture
def busy():
    command = [harness.workload("native/shapes"), "chain", FOR_EVER]
    with harness.Process(command, ready="ready") as target:
        yield target.pid


def output_of(*command):
    return subprocess.check_output([str(word) for word in command], text=True)


@pytest.mark.arm64
def test_it_is_one_small_file_that_names_no_library():
    headers = output_of("readelf", "--segments", "--dynamic", harness.static_build())
    assert "LOAD" in headers and "INTERP" not in headers and "NEEDED" not in headers
    assert harness.figure("static build, MB", harness.static_build().stat().st_size / 1e6) < 15


def test_it_says_why_it_shows_no_instructions_of_the_other_architecture():
    other = {"x86_64": ["version-2-arm64.data", "hot"], "arm64": ["version-1-java.data", "spin"]}
    name, function = other[harness.ARCH]
    recording = harness.ROOT / "tests/fuzz/seeds/recording" / name
    text = output_of(harness.static_build(), "annotate", recording, function)
    assert "a disassembler only for its own architecture" in text and "Code of" not in text


def test_the_manual_and_the_notices_name_every_library_that_is_linked():
    folder = harness.static_build().parent
    archives = set(re.findall(r"(/usr/\S+\.a|/lib/\S+\.a)\(", (folder / "unspool.map").read_text()))
    owners = output_of("dpkg-query", "--search", *{Path(path).resolve() for path in archives})
    linked = {line.partition(":")[0] for line in owners.splitlines()}
    linked |= {"libc-bin", "ncurses-base"}  # which give data
    table = (harness.ROOT / "docs/static.md").read_text().partition("## Licences")[2]
    cells = re.findall(r"^\|[^|]*\|([^|]*)\|", table, re.MULTILINE)
    assert set(re.findall(r"`(.+?)`", "".join(cells))) == linked
    assert set(re.findall(r"^==== (\S+), ", (folder / "NOTICES").read_text(), re.M)) == linked


def test_it_records_a_command_in_an_empty_root(root):
    program = root.copy(harness.workload("native/shapes-static"), "/tmp/shapes")
    profile = root.record(program, "chain", MILLISECONDS)
    assert {path.name for path in root.path.iterdir()} == {"proc", "sys", "tmp"}
    score = profile.where(lambda stack: not chains.is_outside_main(stack)).score(CHAIN)
    harness.figure("static build, a command in an empty root", score).require(right=0.999)


@pytest.mark.arm64
def test_it_records_a_process_outside_its_empty_root(root, busy):
    command = root.command("record", "-F", harness.FAST_HZ, "-o", "/tmp/out.data", "-p", busy)
    with harness.Process(command) as recorder:
        recorder.wait_until(lambda: harness.is_sampling(recorder.pid), "sampling began")
        harness.wait_for_samples(busy, 5000, hz=harness.FAST_HZ)
        assert recorder.stop() == 0
    score = root.profile().score(CHAIN)
    harness.figure("static build, a process outside", score).require(right=0.999, wrong=0)


@pytest.mark.arm64
def test_it_writes_every_format_as_the_usual_build_does(root):
    root.record(root.copy(harness.workload("native/shapes-static"), "/tmp/計算"), "chain", 50)
    usual = [harness.BUILD / "unspool", "report", "tmp/out.data"]
    formats = re.findall(r"[\w-]+", output_of(*usual[:1], "help", "report").split("FORMAT")[1])
    formats = [name for name in formats[1 : formats.index("default")] if name != "or"]
    assert {"text", "pprof", "jfr"} <= set(formats), formats
    for name in formats:
        root.run("report", "tmp/out.data", "--format", name, "-o", "/tmp/static")
        subprocess.run([*usual, "--format", name, "-o", "tmp/usual"], cwd=root.path, check=True)
        assert root.at("/tmp/static").read_bytes() == root.at("/tmp/usual").read_bytes(), name
    assert "計算" in root.run("report", "/tmp/out.data", "--format", "folded").stdout
    assert re.search(r"% +[0-9a-f]{6}  \w+", root.run("annotate", "/tmp/out.data", "spin").stdout)


def test_stack_and_a_bundled_script_run_in_an_empty_root(root, busy):
    assert re.search(r"middle\b.*\n.*chain\b.*\n.*main\b", root.run("stack", "-p", busy).stdout)
    program = root.copy(harness.workload("native/shapes-static"), "/tmp/shapes")
    folded = root.run("trace", "--tool", "syscalls", "-f", "folded", "-c", f"{program} vforks 20")
    assert re.search(r"_start;.*;main;vforks;vfork_once;", folded.stdout)


def test_its_own_frames_have_names(root):
    with harness.Process(root.command("trace", "--check", "-")) as reader:
        reader.wait_until(
            lambda: "pipe" in Path(f"/proc/{reader.pid}/wchan").read_text(), "it read"
        )
        assert re.search(
            r"file_read_all\b(?s:.*)main\b", root.run("stack", "-p", reader.pid).stdout
        )


@pytest.fixture
def tls_backend(root, tmp_path):
    """A back end whose name only DNS knows, and its certificate, which the root does not have."""
    tls, certificate = networks.tls_server(tmp_path, HOST)
    root.add_devices()
    with backends.Backend(tls=tls) as backend, networks.name_server(HOST) as address:
        root.at("/etc/resolv.conf").write_text(f"nameserver {address}\n")
        yield backend, certificate


def check(root, backend, host=HOST, **options):
    return root.run("agent", "--check", f"--otlp=https://{host}:{backend.port}", **options).stderr


@pytest.mark.arm64
def test_the_agent_pushes_over_tls_to_a_host_name_and_serves(root, tls_backend, busy):
    backend, certificate = tls_backend
    root.copy(certificate, DEBIAN_BUNDLE)
    options = ["--dir", "/tmp/queue", "--listen", 0, "--interval", "200ms", "-F", 499, "-p", busy]
    command = root.command("agent", f"--otlp=https://{HOST}:{backend.port}", *options)
    with harness.Process(command) as agent:
        url = agent.wait_for(r"serving (http\S+)\n")[1]
        agent.wait_until(lambda: backends.metrics(url)["unspool_pushed_samples_total"], "a push")
        agent.wait_until(
            lambda: any(harness.matches(each.frames, CHAIN) for each in backend.samples),
            "the chain",
        )
        assert b"spin" in gzip.decompress(backends.get(f"{url}/debug/pprof/profile?seconds=0.2"))
        assert agent.stop() == 0


@pytest.mark.parametrize(
    "place", [DEBIAN_BUNDLE, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"]
)
def test_certificates_are_found_where_each_distribution_keeps_them(root, tls_backend, place):
    backend, certificate = tls_backend
    assert DEBIAN_BUNDLE in check(root, backend, status=1)
    root.copy(certificate, place)
    check(root, backend)
    assert len(backend.requests) == 1


def test_a_certificate_must_be_trusted_and_for_that_name(root, tls_backend, tmp_path):
    backend, certificate = tls_backend
    root.copy(networks.tls_server(tmp_path, "other.test")[1], DEBIAN_BUNDLE)
    assert "self-signed certificate" in check(root, backend, status=1)
    trust = [f"SSL_CERT_FILE={root.copy(certificate, '/tmp/own.pem')}"]
    assert "subject name" in check(root, backend, "127.0.0.1", env=trust, status=1)
    assert not backend.requests
    check(root, backend, env=trust)


def test_the_machines_modules_for_names_and_for_openssl_are_ignored(root, tls_backend):
    backend, certificate = tls_backend
    root.copy(certificate, DEBIAN_BUNDLE)
    root.at("/etc/nsswitch.conf").write_text(
        "passwd: sss systemd\nhosts: mdns4_minimal [UNAVAIL=return] resolve myhostname\n"
    )
    root.at("/usr/lib/ssl/openssl.cnf").write_text(
        "config_diagnostics=1\nopenssl_conf=a\n[a]\nproviders=b\n[b]\nfips=c\n[c]\nactivate=1\n"
    )
    check(root, backend)
    assert "resolve host" in check(root, backend, "listed.test", status=1)
    root.at("/etc/hosts").write_text("127.0.0.1 listed.test\n")
    assert "subject name" in check(root, backend, "listed.test", status=1)  # so it has connected
    root.at("/etc/passwd").write_text("anna:x:1000:1000::/home/anna:/bin/sh\n")
    root.copy(harness.workload("native/shapes-static"), "/home/anna/shapes")
    assert (
        "ready" in root.run("trace", "-e", "END { @n = 1; }", "-c", "~anna/shapes chain 1").stdout
    )


def test_the_agent_goes_through_a_proxy(root, tls_backend):
    backend, certificate = tls_backend
    root.copy(certificate, DEBIAN_BUNDLE)
    with networks.proxy(backend.port) as (url, asked):
        check(root, backend, env=[f"https_proxy={url}"])
        check(root, backend, env=[f"https_proxy={url}", f"no_proxy={HOST}"])
    assert (asked, len(backend.requests)) == ([f"{HOST}:{backend.port}"], 2)


def test_no_input_leads_into_a_library_that_is_left_out(root, tls_backend, busy):
    backend, _ = tls_backend
    assert "internal error" not in check(root, backend, "bücher.test", status=1)
    headers = {"WWW-Authenticate": "Negotiate", "Set-Cookie": "a=b; Domain=test"}
    reply = backends.Reply(401, b"no", headers | {"Transfer-Encoding": "br"})
    with backends.Backend(answer=lambda _: reply) as plain:
        assert "internal error" not in root.run("agent", "--check", plain.option, status=1).stderr
        assert plain.requests
        servers = " ".join(f"{name}://127.0.0.1:{plain.port}" for name in ("ldap", "sftp", "rtmp"))
        debug = root.run("stack", "-p", busy, env=[f"DEBUGINFOD_URLS='{servers}'"])
        assert "main" in debug.stdout


@pytest.mark.parametrize(
    "term", ["xterm-256color", "tmux-256color", "screen", "linux", "vt100", "alacritty"]
)
def test_top_draws_wide_names_with_no_terminfo_or_locale(root, tmp_path, term):
    root.add_devices()
    program = tmp_path / "shapes"
    rename = f"--redefine-sym=spin=計算{'長' * 60}終"
    subprocess.run(["objcopy", rename, harness.workload("native/shapes"), program], check=True)
    with (
        harness.Process([program, "chain", FOR_EVER], ready="ready") as target,
        terminal.running([f"TERM={term}", *root.command("top", "-p", target.pid)]) as screen,
    ):
        line = screen.wait_for(r"^.*% +native +…長+終.*")[0]
        assert 60 < len(line) + line.count("長") + 1 <= 80  # in columns
        coloured = re.search(r"\x1b\[3[0-8][;m]", screen.screen("-e"))
        assert bool(coloured) == (term != "vt100")
        screen.press("Enter")
        screen.wait_for(r"Called by\n.* inner")
        screen.press("q")
        screen.wait_for("status 0, modes restored")  # over the view, if there is only one screen


def test_top_refuses_a_terminal_that_cannot_draw(root, busy):
    with terminal.running(["TERM=dumb", *root.command("top", "-p", busy)], width=120) as screen:
        screen.wait_for("cannot draw on the terminal type 'dumb'")
        assert screen.wait_for_exit() == 1


def test_it_records_threads_in_a_root_with_only_musl(root):
    root.copy(Path(harness.MUSL_LOADER), harness.MUSL_LOADER)
    program = root.copy(harness.workload("native/life-musl"), "/bin/sh")
    score = root.record(program, "threads", 500).containing("spin")
    score = score.score([*chains.MUSL_THREAD, "in_thread", "spin", ...])
    harness.figure("static build, threads in a musl root", score).require(right=0.999, wrong=0)


@pytest.fixture
def debian_11(root, tmp_path):
    """Its libc, with the modules of that version, and a few programs. It needs the network."""
    state = tmp_path / "apt"
    for folder in "lists/partial", "cache/archives/partial", "parts":
        (state / folder).mkdir(parents=True)
    mirror = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Codename: bookworm")
    (state / "sources").write_text(f"deb {mirror.split()[0]} bullseye main\n")
    settings = {"State::lists": "lists", "Cache": "cache", "State::status": "/dev/null"}
    settings |= {"Etc::sourcelist": "sources", "Etc::sourceparts": "parts"}
    apt = ["apt-get", "-qq", "-oAPT::Sandbox::User=root"]
    apt += [f"-oDir::{name}={state / path}" for name, path in settings.items()]
    subprocess.run([*apt, "update"], check=True)
    packages = ["base-files", "libc6", "libc-bin", "ncurses-base", "dash", "mawk"]
    subprocess.run([*apt, "download", *packages], check=True, cwd=state)
    for package in state.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, root.path], check=True)
    root.copy(root.at("/usr/share/libc-bin/nsswitch.conf"), "/etc/nsswitch.conf")
    assert root.at("/etc/debian_version").read_text().startswith("11.")
    return root


def test_it_runs_in_debian_11(debian_11, tls_backend):
    backend, certificate = tls_backend
    loop = "BEGIN { for (i = 0; i < 20000000; i++) sum += sqrt(i) }"
    profile = debian_11.record("/usr/bin/mawk", loop).containing("__libc_start_main")
    stats = json.loads(debian_11.run("report", "/tmp/out.data", "--stats").stdout)
    assert profile.samples >= 0.99 * stats["samples"] > 500
    assert stats["complete"] >= 0.999 * stats["samples"]
    debian_11.copy(certificate, DEBIAN_BUNDLE)
    check(debian_11, backend)
    top = debian_11.command("top", "--", "/usr/bin/mawk", loop)
    with terminal.running(top) as screen:
        screen.wait_for(r"▾SELF(.*\n)+.*% +native")
        screen.press("q")
        assert screen.wait_for_exit() == 0
