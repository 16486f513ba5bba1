"""Stand-ins for the agent's back ends, on loopback. They decode requests by field number, from the
back ends' own .proto files, and share nothing with unspool's encoders.
"""

from __future__ import annotations

import contextlib
import gzip
import json
import re
import socket
import ssl
import threading
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

PATHS = {
    "otlp": "/v1development/profiles",
    "pyroscope": "/push.v1.PusherService/Push",
    "parca": "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
}
DIRECT = {"no_proxy": "*"}  # the environment of an agent under test

Fields = defaultdict[int, list[Any]]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields(data: bytes) -> Fields:
    found: Fields = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        if tag & 7 == 1:
            value, at = int.from_bytes(data[at : at + 8], "little"), at + 8
        else:
            value, at = _varint(data, at)
        found[tag >> 3].append(data[at : at + value] if tag & 7 == 2 else value)
        at += value if tag & 7 == 2 else 0
    return found


def _packed(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _packed(number >> 7)
    )


def message(pairs: Iterable[tuple[int, Any]]) -> bytes:
    """Encodes fields, each a number with an integer, a string or bytes."""
    encoded = b""
    for number, value in pairs:
        if isinstance(value, int):
            encoded += _packed(number << 3) + _packed(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += _packed(number << 3 | 2) + _packed(len(data)) + data
    return encoded


def _one(message: Fields, number: int, default: Any = 0) -> Any:
    return message[number][-1] if message[number] else default


def _numbers(values: list[Any]) -> list[int]:
    """A repeated field, packed or not."""
    numbers = [value for value in values if isinstance(value, int)]
    for packed in (value for value in values if isinstance(value, bytes)):
        at = 0
        while at < len(packed):
            number, at = _varint(packed, at)
            numbers.append(number)
    return numbers


@dataclass(frozen=True)
class Sample:
    time: int  # of its profile, in nanoseconds since 1970
    labels: Mapping[str, Any]
    frames: tuple[str, ...]  # from the root
    count: int
    kind: str = ""  # the sample types and the period type, each with its unit
    link: tuple[str, ...] = ()  # OTLP's trace id and span id, in hexadecimal
    weight: int = 0  # the last value, where `count` is the first
    duration: int = 0  # of its profile


def total(samples: list[Sample]) -> int:
    return sum(sample.count for sample in samples)


def _any_value(data: bytes) -> str | int:
    value = fields(data)
    return value[1][0].decode() if value[1] else value[3][0]


def decode_otlp(body: bytes) -> Iterator[Sample]:
    request = fields(gzip.decompress(body))
    tables = fields(request[2][0])
    assert all(tables[number][0] == b"" for number in (1, 2, 3, 5, 6, 7)), "0 is the zero value"
    assert all(len(set(table)) == len(table) for table in tables.values()), "no duplicates"
    strings = [text.decode() for text in tables[5]]

    def name(location: int) -> str:
        line = fields(fields(tables[2][location])[3][0])
        return strings[_one(fields(tables[3][_one(line, 1)]), 1)]

    for resource in map(fields, request[1]):
        pairs = [fields(pair) for pair in fields(resource[1][0])[1]]
        shared = {pair[1][0].decode(): _any_value(pair[2][0]) for pair in pairs}
        assert len(shared) == len(pairs), "keys are unique"
        profile = fields(fields(resource[2][0])[2][0])
        types = [fields(_one(profile, number, b"")) for number in (1, 5)]  # of samples and period
        kind = ":".join(strings[_one(each, number)] for each in types for number in (1, 2))
        for sample in map(fields, profile[2]):
            own = [fields(tables[6][index]) for index in _numbers(sample[2])]
            labels = shared | {strings[each[1][0]]: _any_value(each[2][0]) for each in own}
            stack = _numbers(fields(tables[7][_one(sample, 1)])[1])
            (count,) = _numbers(sample[4])
            assert len(labels) == len(shared) + len(own), "no key is repeated"
            ids = fields(tables[4][_one(sample, 3)])
            link = (ids[1][0].hex(), ids[2][0].hex()) if _one(sample, 3) else ()
            frames = tuple(map(name, reversed(stack)))
            yield Sample(profile[3][0], labels, frames, count, kind, link, count, _one(profile, 4))


def decode_pprof(data: bytes, series: Mapping[str, str] | None = None) -> Iterator[Sample]:
    profile = fields(gzip.decompress(data))
    strings = [text.decode() for text in profile[6]]
    functions = {each[1][0]: strings[_one(each, 2)] for each in map(fields, profile[5])}
    locations = {
        each[1][0]: [functions[fields(line)[1][0]] for line in each[4]]
        for each in map(fields, profile[4])
    }
    types = map(fields, profile[1] + profile[11])
    kind = ":".join(strings[_one(each, number)] for each in types for number in (1, 2))
    time, duration = _one(profile, 9), _one(profile, 10)
    for sample in map(fields, profile[2]):
        own = [fields(label) for label in sample[3]]
        labels = {strings[each[1][0]]: strings[_one(each, 2)] or _one(each, 3) for each in own}
        frames = [name for location in _numbers(sample[1]) for name in locations[location]]
        values, labels = _numbers(sample[2]), {**(series or {}), **labels}
        yield Sample(time, labels, tuple(frames[::-1]), values[0], kind, (), values[-1], duration)


def _decode_series(pairs: list[bytes], samples: list[bytes]) -> Iterator[Sample]:
    labels = {pair[1][0].decode(): pair[2][0].decode() for pair in map(fields, pairs)}
    assert len(labels) == len(pairs) <= 30 and "__name__" in labels and "service_name" in labels
    assert all(re.fullmatch(r"[a-zA-Z_]\w*", key) for key in labels)
    for sample in samples:
        yield from decode_pprof(fields(sample)[1][0], labels)


def decode_pyroscope(body: bytes) -> Iterator[Sample]:
    for series in map(fields, fields(body)[1]):
        yield from _decode_series(series[1], series[2])


def decode_parca(body: bytes) -> Iterator[Sample]:
    for series in map(fields, fields(body)[2]):
        yield from _decode_series(fields(series[1][0])[1], series[2])


@dataclass(frozen=True)
class Reply:
    status: int = 200  # for Parca, a gRPC status, where 200 stands for OK
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)


NO_REPLY = Reply(-1)  # the request is stored, and then its connection is closed


@dataclass(frozen=True)
class Request:
    headers: Mapping[str, str]  # keys in lower case
    samples: list[Sample]


class Backend:
    """Serves while its `with` block runs. `answer` decides on each request, also the empty ones."""

    def __init__(
        self,
        protocol: str = "otlp",
        answer: Callable[[Request], Reply] = lambda _: Reply(),
        *,
        port: int = 0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.protocol, self.answer, self.port, self.tls = protocol, answer, port, tls
        self.requests: list[Request] = []
        self.samples: list[Sample] = []  # those that it accepted
        self._stack = contextlib.ExitStack()

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def option(self) -> str:
        return f"--{self.protocol}={self.url}"

    def _store(self, request: Request) -> Reply:
        """All or nothing, as Parca and the Collector do."""
        reply = self.answer(request)
        if reply.status == 200 and self.protocol == "pyroscope" and not request.samples:
            return Reply(400, b'{"code":"invalid_argument","message":"no profiles received"}')
        if reply.status in (200, NO_REPLY.status):
            self.samples.extend(request.samples)
        return reply

    def _handle(self, headers: Mapping[str, str], body: bytes) -> Reply:
        decode = {"otlp": decode_otlp, "pyroscope": decode_pyroscope, "parca": decode_parca}
        request = Request(
            {key.lower(): value for key, value in headers.items()},
            list(decode[self.protocol](body)),
        )
        self.requests.append(request)
        return self._store(request)

    def _serve_http(self) -> None:
        backend = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"  # which keeps connections, as the servers do
            disable_nagle_algorithm = True

            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                known = self.path == PATHS[backend.protocol]
                reply = backend._handle(dict(self.headers), body) if known else Reply(404)
                if reply == NO_REPLY:
                    self.close_connection = True
                    return
                kind = "x-protobuf" if backend.protocol == "otlp" else "json"
                with contextlib.suppress(ConnectionError):
                    self.send_response(reply.status)
                    for header in {"Content-Type": f"application/{kind}", **reply.headers}.items():
                        self.send_header(*header)
                    self.send_header("Content-Length", str(len(reply.body)))
                    self.end_headers()
                    self.wfile.write(reply.body)

            def log_message(self, *_: object, **__: object) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        server = self._stack.enter_context(Server(("127.0.0.1", self.port), Handler))
        if self.tls:
            server.socket = self.tls.wrap_socket(server.socket, server_side=True)
        self.port = server.server_port
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self._stack.callback(server.shutdown)

    def _serve_grpc(self) -> None:
        import grpc  # type: ignore[import]

        def write_raw(body: bytes, context: Any) -> bytes:
            reply = self._handle(dict(context.invocation_metadata()), body)
            for code in grpc.StatusCode:
                if code.value[0] == reply.status:
                    context.abort(code, reply.body.decode())
            return b""

        service, method = PATHS["parca"][1:].split("/")
        handlers = {method: grpc.unary_unary_rpc_method_handler(write_raw)}
        server = grpc.server(
            ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(service, handlers)]
        )
        self.port = server.add_insecure_port(f"127.0.0.1:{self.port}")
        server.start()
        self._stack.callback(lambda: server.stop(None).wait())

    def __enter__(self) -> Self:
        (self._serve_grpc if self.protocol == "parca" else self._serve_http)()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


class Pyroscope(Backend):
    """Stores each series by itself, unless `refuse` gives an error for it, as Pyroscope 2.0 does.

    An error is a code of Connect and its words. `protocol` may also be "otlp".
    """

    DEPTH_LIMIT = 1000

    def __init__(
        self,
        protocol: str,
        refuse: Callable[[list[Sample]], tuple[str, str] | None] = lambda _: None,
    ) -> None:
        super().__init__(protocol)
        self.refuse = refuse

    def _store_series(self, series: list[Sample]) -> tuple[str, str] | None:
        if (
            self.protocol == "otlp"
            and series[0].kind.endswith("::")
            and series[0].kind != "off_cpu:nanoseconds::"
        ):
            return "invalid_argument", "invalid metric name"
        error = self.refuse(series)
        if not error:
            self.samples.extend(replace(x, frames=x.frames[: self.DEPTH_LIMIT]) for x in series)
        return error

    def _store(self, request: Request) -> Reply:
        by_series = defaultdict(list)
        for sample in request.samples:
            shared = {
                key: value for key, value in sample.labels.items() if not isinstance(value, int)
            }
            by_series[tuple(shared.items())].append(sample)
        errors = filter(None, map(self._store_series, by_series.values()))
        if self.protocol == "otlp":
            return self._otlp_reply(next(errors, None), bool(by_series))
        failed = list(errors) if by_series else [("invalid_argument", "no profiles received")]
        if not failed:
            return Reply()
        code, words = failed[0]
        status = {"invalid_argument": 400, "resource_exhausted": 429}.get(code, 500)
        return Reply(status, json.dumps({"code": code, "message": words}).encode())

    @staticmethod
    def _otlp_reply(error: tuple[str, str] | None, has_series: bool) -> Reply:
        """The receiver stops at the first error, and calls most of them its own fault."""
        text = {"Content-Type": "text/plain; charset=utf-8"}
        if not has_series:
            words = b"rpc error: code = InvalidArgument desc = missing resource profiles"
            return Reply(500, words, text)
        if not error:
            return Reply()
        failure = "failed to make a GRPC request: push series with index 0 failed"
        words = ": ".join((failure, *error)).encode()
        return Reply(400 if error[0] == "invalid_argument" else 500, words, text)


@contextlib.contextmanager
def reserved_port() -> Iterator[int]:
    """A port that refuses connections, and that only a server which asks for it can get."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def get(url: str | urllib.request.Request) -> bytes:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return bytes(response.read())


def metrics(url: str) -> dict[str, float]:
    """An agent's metrics, by their names with labels."""
    lines = get(f"{url}/metrics").decode().splitlines()
    return {name: float(value) for name, value in (x.split() for x in lines if x[0] != "#")}
