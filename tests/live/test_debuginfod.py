"""Debug files come from debuginfod servers, and are kept in the cache that elfutils uses."""

import contextlib
import http.server
import os
import re
import subprocess
import threading

import backends
import harness
import pytest

WHOLE = "native/shapes"


@contextlib.contextmanager
def server(build_id):
    """Gives its address and its requests for that id. The start of a path chooses the reply."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            kind = self.path.split("/")[1]
            if self.path != f"/{kind}/buildid/{build_id}/debuginfo":
                kind = "lacks"
            else:
                asked.append((kind, self.headers["X-Team"]))
            body = harness.workload(WHOLE).read_bytes()
            self.send_response({"lacks": 404, "busy": 503, "moved": 302}.get(kind, 200))
            self.send_header("Location", self.path.replace("moved", "has"))
            self.send_header("Content-Length", str(len(body) * (3 if kind == "breaks" else 1)))
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(b"?" * 2 * len(body) if kind == "breaks" else body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{running.server_port}", asked
        finally:
            running.shutdown()


class Client:
    def __init__(self, pid, cache, build_id, url, asked):
        self.pid, self.cache, self.url, self.asked = pid, cache, url, asked
        self.file = cache / build_id / "debuginfo"

    def gets_names(self, *kinds, **env):
        self.asked.clear()
        env["DEBUGINFOD_URLS"] = " ".join(f"{self.url}/{kind}" for kind in kinds)
        env |= {"DEBUGINFOD_CACHE_PATH": str(self.cache), **backends.DIRECT}
        return " middle" in harness.unspool("stack", "-p", self.pid, env=env).stdout


@pytest.fixture
def client(tmp_path):
    harness.require_bpf()
    stripped = tmp_path / "stripped"
    subprocess.run(["strip", harness.workload(WHOLE), "-o", stripped], check=True)
    notes = subprocess.check_output(["readelf", "-n", stripped], text=True)
    (build_id,) = re.findall(r"Build ID: (\w+)", notes)
    with (
        server(build_id) as serving,
        harness.Process([stripped, "chain", 10**9], ready="ready") as target,
    ):
        harness.wait_for_cpu(target.pid, 0.02)
        yield Client(target.pid, tmp_path / "new/cache", build_id, *serving)


def test_servers_are_asked_in_turn_and_the_file_is_kept(client, tmp_path):
    (tmp_path / "headers").write_text("X-Team: shop\n")
    kinds = ["lacks", "busy", "breaks", "moved"]
    assert client.gets_names(*kinds, "lacks", DEBUGINFOD_HEADERS_FILE=str(tmp_path / "headers"))
    assert client.asked == [(kind, "shop") for kind in [*kinds, "has"]]
    assert client.file.read_bytes() == harness.workload(WHOLE).read_bytes()
    assert client.gets_names("lacks") and not client.asked


def test_a_miss_is_believed_for_a_while_and_a_failure_is_not(client):
    assert not client.gets_names("busy", "lacks")
    assert not client.gets_names("has", DEBUGINFOD_MAXSIZE="1000")
    assert not list(client.file.parent.iterdir())
    assert not client.gets_names("lacks") and client.asked
    assert not client.gets_names("has") and not client.asked
    os.utime(client.file, (0, 0))
    assert client.gets_names("has")


def test_files_that_have_not_been_used_for_a_week_are_removed(client):
    old, recent, foreign = (
        client.cache / name for name in ("aa/debuginfo", "bb/debuginfo", "cc/x")
    )
    for path in old, recent, foreign:
        path.parent.mkdir(parents=True)
        path.write_text("?")
    for path in old, foreign:
        os.utime(path, (0, 0))
    assert client.gets_names("has")
    assert recent.exists() and foreign.exists() and not old.parent.exists()
