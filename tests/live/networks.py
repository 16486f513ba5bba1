"""Stand-ins on loopback for what lies between a client and its server: DNS and a proxy."""

import contextlib
import os
import select
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

import harness


@contextlib.contextmanager
def _serving(server: socketserver.BaseServer) -> Iterator[None]:
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def tls_server(folder: Path, name: str) -> tuple[ssl.SSLContext, Path]:
    """A server's context for this host name, and its self-signed certificate."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = [harness.program("openssl"), "req", "-x509", "-nodes", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-addext", f"subjectAltName=DNS:{name}", "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    return context, certificate


@contextlib.contextmanager
def name_server(name: str) -> Iterator[str]:
    """Knows only `name`, as 127.0.0.1. Gives its own address, since its port must be 53."""
    known = b"".join(bytes([len(part)]) + part.encode() for part in name.split(".")) + b"\0"

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            query, connection = self.request
            question = query[12 : query.index(0, 12) + 5]
            found = question == known + struct.pack("!HH", 1, 1)  # type A, class IN
            flags = 0x8180 if question.startswith(known) else 0x8183  # no such name
            reply = query[:2] + struct.pack("!5H", flags, 1, found, 0, 0) + question
            if found:
                reply += struct.pack("!3HIH4B", 0xC00C, 1, 1, 60, 4, 127, 0, 0, 1)
            connection.sendto(reply, self.client_address)

    address = socket.inet_ntoa(struct.pack("!I", 0x7F800000 | os.getpid()))
    with _serving(socketserver.UDPServer((address, 53), Handler)):
        yield address


@contextlib.contextmanager
def proxy(port: int) -> Iterator[tuple[str, list[str]]]:
    """Leads every CONNECT to this port. Gives its address, and the places that were asked for."""
    asked = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            asked.append(self.rfile.readline().split()[1].decode())
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(OSError):
                other = {self.connection: far, far: self.connection}
                while data := (end := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[end].sendall(data)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    with _serving(server):
        yield f"http://127.0.0.1:{server.server_address[1]}", asked
