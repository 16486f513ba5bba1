"""`unspool agent`, on a process of the test's own, against stand-ins for its back ends."""

import re
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
import urllib.error
from collections import Counter

import agents
import backends
import chains
import harness
import pytest
from agents import dropped, replay
from backends import DIRECT, Backend, Reply, total

CHAIN = [*chains.MAIN, "chain", "middle", "inner", "spin"]
FAST = ("-F", 499, "--interval", "100ms")
TOKEN = "s3cret-t0ken-of-the-tests"


def shapes(milliseconds):
    return [harness.workload("native/shapes"), "chain", milliseconds]


@pytest.fixture
def busy():
    with harness.Process(shapes(600_000), ready="ready") as process:
        yield process


def agent(folder, *options, status=0):
    options = ("--dir", folder, "--listen", "none", *options)
    return harness.unspool("agent", *options, status=status, env=DIRECT).stderr


def check(*options, status):
    with harness.Process([harness.UNSPOOL, "agent", "--check", *options], env=DIRECT) as run:
        assert run.wait() == status, run.stderr
        assert TOKEN[:8] not in run.stderr
        return run.stderr


@pytest.fixture(scope="module")
def recording():
    return harness.record(shapes(50))


@pytest.fixture
def queued(tmp_path, recording):
    """A folder in which two intervals wait, and the number of samples in each."""
    samples = recording.stats["samples"]
    for second in 1, 2:
        name = f"queued-20240101T00000{second}.000000000Z-{samples}.data"
        shutil.copy(recording.path, tmp_path / name)
    return tmp_path, samples


def in_turn(*replies):
    """Answers the first requests that have samples with `replies`, and accepts all others."""
    left = list(replies)
    return lambda request: left.pop(0) if request.samples and left else Reply()


@pytest.mark.parametrize(
    ("protocol", "labels"),
    [
        ("otlp", {"host.name": socket.gethostname(), "process.executable.name": "shapes"}),
        ("pyroscope", {"__name__": "process_cpu", "node": socket.gethostname()}),
        ("parca", {"__name__": "process_cpu", "process": "shapes"}),
    ],
)
def test_every_sample_arrives_with_its_stack_and_labels(tmp_path, busy, protocol, labels):
    with Backend(protocol) as backend:
        extra = ("--label", "cluster=east", "--header", "X-Scope-OrgID: blue")
        with agents.running(tmp_path, backend.option, *FAST, *extra, "-p", busy.pid) as (run, _):
            run.wait_until(lambda: total(backend.samples) > 100, "samples arrived")
            harness.wait_for_cpu(busy.pid, 0.1)
            assert run.stop() == 0
            log = run.stderr
    count = total(backend.samples)
    assert f"{count} samples, 0 lost; {count} pushed, 0 dropped, 0 in" in log
    spinning = [sample for sample in backend.samples if "spin" in sample.frames]
    assert total(spinning) > 0.8 * count > 50
    for sample in spinning:
        assert harness.matches(sample.frames, [*CHAIN, ...])
        assert sample.labels.items() >= {**labels, "cluster": "east"}.items()
        assert protocol == "otlp" or not {"pid", "tid"} & sample.labels.keys()
    assert len({sample.time for sample in spinning}) > 1
    assert {request.headers["x-scope-orgid"] for request in backend.requests} == {"blue"}
    assert not agents.intervals(tmp_path)


def test_a_name_that_is_not_utf8_does_not_spoil_a_request(tmp_path):
    program = tmp_path / "bad\udcff\x1bname"
    shutil.copy(harness.workload("native/shapes"), program)
    with Backend() as backend:
        agent(tmp_path, backend.option, *FAST, "--", program, "chain", 50)
    assert "bad??name" in {sample.labels["process.executable.name"] for sample in backend.samples}


def test_otlp_names_the_programs_file_and_the_others_the_process(tmp_path):
    name = "a-program-whose-name-is-long"
    shutil.copy(harness.workload("native/shapes"), tmp_path / name)
    (tmp_path / "link").symlink_to(name)
    with Backend() as otlp, Backend("parca") as parca:
        for backend in otlp, parca:
            agent(tmp_path, backend.option, *FAST, "--", tmp_path / "link", "chain", 50)
        with harness.Process([tmp_path / name, "chain", 600_000], ready="ready") as target:
            (tmp_path / name).unlink()
            with agents.running(tmp_path, otlp.option, *FAST, "-p", target.pid) as (process, _):
                process.wait_until(
                    lambda: any(x.labels["process.pid"] == target.pid for x in otlp.samples),
                    "a push",
                )
    assert {x.labels["process.executable.name"] for x in otlp.samples if "spin" in x.frames} == {
        name
    }
    assert {x.labels["process"] for x in parca.samples if "spin" in x.frames} == {"link"}


def test_without_a_back_end_recordings_rotate_under_the_cap(tmp_path, busy):
    (tmp_path / "unspool-notes.data").write_text("mine" * 2000)
    with agents.running(tmp_path, *FAST, "--max-size", "3KiB", "-p", busy.pid) as (process, url):
        process.wait_until(lambda: dropped(backends.metrics(url), "full"), "the folder was full")
        assert process.stop(signal.SIGTERM) == 0
    kept = sorted(tmp_path.glob("unspool-2*.data"))
    assert 0 < sum(path.stat().st_size for path in kept) <= 3072
    assert (tmp_path / "unspool-notes.data").exists()
    taken, gone, left = re.findall(r"(\d+) samples.* (\d+) dropped, (\d+) in", process.stderr)[0]
    assert int(taken) == int(gone) + int(left)
    assert sum(harness.Recording(path).stats["samples"] for path in kept) == int(left)


def test_intervals_outlive_a_back_end_that_is_down_and_an_agent_that_is_killed(tmp_path, busy):
    with backends.reserved_port() as port:
        backend = Backend(port=port)
        with agents.running(tmp_path, backend.option, *FAST, "-p", busy.pid) as (process, _):
            process.wait_until(lambda: len(agents.intervals(tmp_path)) >= 4, "intervals waited")
            process.wait_for(re.escape(f"warning: cannot reach {backend.url}"))
        finished = agents.intervals(tmp_path)
        with backend:
            replay(tmp_path, backend.option)
    arrived = Counter()
    for sample in backend.samples:
        arrived[sample.time] += sample.count
    assert arrived == finished
    assert list(arrived) == sorted(arrived)


def test_sampling_goes_on_while_the_back_end_hangs(tmp_path, busy):
    release = threading.Event()
    with (
        Backend(answer=lambda request: (request.samples and release.wait(), Reply())[1]) as backend,
        agents.running(tmp_path, backend.option, *FAST, "-p", busy.pid) as (process, url),
    ):
        process.wait_until(lambda: len(agents.intervals(tmp_path)) >= 5, "intervals waited")
        assert not backend.samples
        assert backends.get(f"{url}/healthz") == b"ok\n"
        waiting = agents.intervals(tmp_path).keys()
        release.set()
        # An agent that is stopped goes on pushing for only a few seconds.
        process.wait_until(lambda: not waiting & agents.intervals(tmp_path).keys(), "it pushed")
        assert process.stop() == 0
    assert f"{total(backend.samples)} samples, 0 lost" in process.stderr


def test_retry_after_is_honoured(queued):
    folder, samples = queued
    times = []

    def answer(request):
        times.extend([time.monotonic()] if request.samples else [])
        return Reply(429, headers={"Retry-After": "2"}) if len(times) == 1 else Reply()

    with Backend(answer=answer) as backend:
        metrics, _ = replay(folder, backend.option)
    assert times[1] - times[0] >= 2
    assert total(backend.samples) == metrics["unspool_pushed_samples_total"] == 2 * samples


@pytest.mark.parametrize(
    ("protocol", "reply", "sent_again", "says"),
    [
        ("otlp", Reply(503), True, "HTTP 503"),
        ("otlp", Reply(400, b"\x12\x08bad data"), False, "rejects: HTTP 400: bad data"),
        ("otlp", Reply(500), False, "HTTP 500"),
        ("pyroscope", Reply(500, b"no ingesters"), True, "HTTP 500: no ingesters"),
        ("parca", Reply(14, b"50% up"), True, "gRPC status 14: 50% up"),
        ("parca", Reply(3, b"invalid profile"), False, "gRPC status 3: invalid profile"),
    ],
)
def test_a_failed_push_is_sent_again_only_where_its_protocol_says_so(
    queued, protocol, reply, sent_again, says
):
    folder, samples = queued
    with Backend(protocol, in_turn(reply)) as backend:
        metrics, log = replay(folder, backend.option)
    assert says in log
    assert total(backend.samples) == (2 if sent_again else 1) * samples
    assert dropped(metrics, "rejected") == (0 if sent_again else samples)
    assert metrics["unspool_failed_pushes_total"] == 1


def test_a_partial_success_is_counted_and_not_sent_again(queued):
    folder, samples = queued
    with Backend(answer=in_turn(Reply(200, b"\x0a\x09\x08\x01\x12\x05quota"))) as backend:
        metrics, log = replay(folder, backend.option)
    assert total(backend.samples) == 2 * samples
    assert metrics["unspool_rejected_profiles_total"] == 1
    assert "but says: quota" in log


def test_a_request_that_is_too_large_arrives_in_parts(queued):
    folder, samples = queued
    limit = samples // 3
    with Backend(answer=lambda r: Reply(413 if total(r.samples) > limit else 200)) as backend:
        replay(folder, backend.option)
    assert total(backend.samples) == 2 * samples


def test_a_large_interval_is_split_to_fit_pyroscopes_limits(tmp_path):
    file = tmp_path / "queued-20240101T000000.000000000Z-20000.data"
    subprocess.run([harness.workload("export/fabricate"), file, "20000", "20"], check=True)
    with Backend("pyroscope") as backend:
        replay(tmp_path, backend.option)
    assert [total(request.samples) for request in backend.requests] == [0, 10000, 10000]
    assert len({sample.time for sample in backend.samples}) == 2


def test_a_full_disk_drops_the_oldest_and_the_counts_add_up(tmp_path, busy):
    harness.require_bpf()
    on_tiny_disk = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=8k disk "$0" && exec "$@"']
    options = ["--dir", tmp_path, "--listen", 0, *FAST, "-p", busy.pid]
    with harness.Process([*on_tiny_disk, tmp_path, harness.UNSPOOL, "agent", *options]) as process:
        url = process.wait_for(r"serving (http\S+)\n")[1]
        process.wait_until(lambda: dropped(backends.metrics(url), "full"), "the disk was full")
        assert process.stop() == 0
    taken, gone, left = re.findall(r"(\d+) samples.* (\d+) dropped, (\d+) in", process.stderr)[0]
    assert int(taken) == int(gone) + int(left)


def test_a_damaged_file_costs_only_its_own_samples(queued):
    folder, samples = queued
    min(folder.glob("queued-*")).write_bytes(b"rubbish")
    with Backend() as backend:
        metrics, _ = replay(folder, backend.option)
    assert total(backend.samples) == dropped(metrics, "damaged") == samples


def test_a_token_that_expires_is_read_again_and_nothing_is_lost(queued):
    folder, samples = queued
    token = folder / "token"
    token.write_text("the-old-token")

    def answer(request):
        if request.samples and request.headers["authorization"] != f"Bearer {TOKEN}":
            token.write_text(TOKEN)
            return Reply(401)
        return Reply()

    with Backend("pyroscope", answer) as backend:
        replay(folder, backend.option, "--token-file", token)
    assert total(backend.samples) == 2 * samples


@pytest.mark.arm64_matrix
def test_the_endpoints_serve_metrics_and_a_profile_on_loopback(tmp_path, busy):
    with agents.running(tmp_path, "-F", 499, "-p", busy.pid) as (process, url):
        assert url.startswith("http://127.0.0.1:")
        pulled = process.wait_until(
            lambda: list(
                backends.decode_pprof(backends.get(f"{url}/debug/pprof/profile?seconds=1"))
            ),
            "a pull had samples",
        )
        assert harness.matches(max(pulled, key=lambda sample: sample.count).frames, [*CHAIN, ...])
        name = 'unspool_complete_ratio{runtime="native"}'
        counter = 'unspool_samples_total{runtime="native"}'
        process.wait_until(lambda: backends.metrics(url).get(counter, 0) > 100, "it had samples")
        metrics = process.wait_until(lambda: name in (m := backends.metrics(url)) and m, name)
        assert metrics[name] > 0.9 and metrics["unspool_lost_samples_total"] == 0
        assert metrics["process_cpu_seconds_total"] > 0
        assert metrics["process_resident_memory_bytes"] > 1 << 20
        for path, status in ("/debug/pprof/profile?seconds=301", 400), ("/other", 404):
            with pytest.raises(urllib.error.HTTPError, match=str(status)):
                backends.get(url + path)
        port = url.rpartition(":")[2]
        assert "another agent uses" in agent(tmp_path, "-p", busy.pid, status=1)
        assert "cannot listen" in agent(tmp_path / "b", "--listen", port, "-p", busy.pid, status=1)


@pytest.mark.parametrize(
    "text", [TOKEN, f"{TOKEN}\n", f"\ufeff{TOKEN}\r\n\r\n", f"\n bearer {TOKEN} \n"]
)
def test_a_token_file_may_be_as_an_editor_left_it(tmp_path, text):
    (tmp_path / "token").write_bytes(text.encode())
    with Backend() as backend:
        check(backend.option, "--token-file", tmp_path / "token", status=0)
    assert backend.requests[0].headers["authorization"] == f"Bearer {TOKEN}"


def test_a_username_makes_the_token_a_password(tmp_path):
    (tmp_path / "token").write_text("b\n")
    with Backend("pyroscope") as backend:
        check(backend.option, "--username", "a", "--token-file", tmp_path / "token", status=0)
    assert backend.requests[0].headers["authorization"] == "Basic YTpi"


@pytest.mark.parametrize(("protocol", "status"), [("otlp", 401), ("pyroscope", 403), ("parca", 16)])
def test_a_wrong_token_stops_the_start_and_is_never_logged(tmp_path, protocol, status):
    (tmp_path / "token").write_text(TOKEN)
    text = {"Content-Type": "text/plain"}
    with Backend(
        protocol, lambda r: Reply(status, f"bad {r.headers['authorization']}".encode(), text)
    ) as backend:
        log = agent(tmp_path, backend.option, "--token-file", tmp_path / "token", "true", status=1)
    assert re.fullmatch(rf"unspool: cannot push to http.* {status}: bad Bearer \*+\n", log)


def test_a_wrong_address_or_file_is_named(tmp_path):
    (tmp_path / "empty").write_text("\n")
    (tmp_path / "lines").write_text(f"{TOKEN}\nX-Other: header")
    page = Reply(headers={"Content-Type": "text/html"})
    with Backend() as up, Backend(answer=lambda _: page) as web, backends.reserved_port() as down:
        moved = Backend(answer=lambda _: Reply(307, headers={"Location": up.url}))
        with moved:
            assert "HTTP 307" in check(moved.option, status=1) and not up.requests
        for options, says in [
            ([f"--otlp=127.0.0.1:{down}"], "must start with http://"),
            (["--otlp=http://127.0.0.1:port"], "malformed"),
            ([f"--otlp=http://me:{TOKEN}@127.0.0.1:{down}/?key={TOKEN}"], "Failed to connect"),
            ([f"{up.option}/other"], "HTTP 404"),
            ([f"--otlp=https://127.0.0.1:{up.port}"], "wrong version number"),
            ([web.option], "web page"),
            ([up.option, "--token-file", tmp_path / "none"], "No such file"),
            ([up.option, "--token-file", tmp_path / "empty"], "it is empty"),
            ([up.option, "--token-file", tmp_path / "lines"], "one line"),
            ([up.option, "--ca-file", tmp_path / "empty"], "is not https"),
        ]:
            assert says in check(*options, status=1)
        for ending in "/", backends.PATHS["otlp"]:
            check(up.option + ending, status=0)


@pytest.mark.parametrize(
    ("option", "says"),
    [
        ("--pyroscope=http://127.0.0.1", "only one"),
        (f"--header={TOKEN}", "NAME: VALUE"),
        ("--label=cluster", "KEY=VALUE"),
        ("--label=a.b=c", "only OTLP"),
        ("--max-size=lots", "such as 512K"),
        ("--interval=1ms", "from 100ms"),
        ("--username=me", "--token-file"),
    ],
)
def test_wrong_usage_is_explained(option, says):
    with backends.reserved_port() as port:
        assert says in check(f"--parca=http://127.0.0.1:{port}", option, status=2)


def certificate(folder, name):
    files = folder / f"{name}.crt", folder / f"{name}.key"
    command = [harness.program("openssl"), "req", "-x509", "-nodes", "-subj", f"/CN={name}"]
    command += ["-newkey", "ed25519", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-out", files[0], "-keyout", files[1]], check=True)
    return files


def test_tls_checks_both_sides_at_the_start(queued):
    folder, samples = queued
    server, client = certificate(folder, "server"), certificate(folder, "client")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client[0])
    tls.load_cert_chain(*server)
    tls.verify_mode = ssl.CERT_REQUIRED
    trust, identity = ("--ca-file", server[0]), ("--cert-file", client[0], "--key-file", client[1])
    with Backend(tls=tls) as backend:
        for options, says in [
            (identity, "self-signed certificate"),
            (("--ca-file", client[0], *identity), "self-signed certificate"),
            ((*trust, "--cert-file", client[0], "--key-file", server[1]), "private key"),
        ]:
            assert says in agent(folder, backend.option, *options, "true", status=1)
        check(backend.option, *trust, status=1)
        replay(folder, backend.option, *trust, *identity)
    assert total(backend.samples) == 2 * samples
