"""A real service on a free loopback port, and plain clients for it."""

import http.client
import io
import json
import re
import ssl
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import soundfile
from websockets.sync.client import connect

from earmark.service.access import Access
from earmark.service.addresses import Address
from earmark.service.server import Server
from earmark.service.service import Service

ANY_PORT = Address("127.0.0.1", 0)
TOKEN = "for-the-tests/only+0123=="
BEARER = {"Authorization": f"Bearer {TOKEN}"}
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def pcm(samples):
    return (np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()


def wav(samples, rate=16000):
    soundfile.write(file := io.BytesIO(), samples, rate, format="WAV")
    return file.getvalue()


class Reply(NamedTuple):
    status: int
    body: Any
    headers: http.client.HTTPMessage


@dataclass
class Client:
    port: int
    tls: ssl.SSLContext | None = None

    def connection(self):
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def __call__(self, method, path, body=None, headers=None):
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json"} | (headers or {})
        with closing(self.connection()) as connection:
            connection.request(method, path, body, headers or {})
            return reply_from(connection)

    def get(self, path):
        reply = self("GET", path)
        assert reply.status == 200, reply.body
        return reply.body

    def socket(self, path, **options):
        return connect(
            f"{'wss' if self.tls else 'ws'}://127.0.0.1:{self.port}{path}", ssl=self.tls, proxy=None, **options
        )

    def stream(self, path, audio, chunk=3200):
        """Every message that the audio brings."""
        with self.socket(path, max_queue=None) as socket:
            for start in range(0, len(audio), chunk):
                socket.send(audio[start : start + chunk])
            socket.send("end")
            return [json.loads(message) for message in socket]


def reply_from(connection):
    response = connection.getresponse()
    body = response.read()
    is_json = response.headers["Content-Type"] == "application/json"
    return Reply(response.status, json.loads(body) if is_json else body, response.headers)


@contextmanager
def serving(gallery, access=None, *, recent=50, **options):
    """The server, in a thread of this process."""
    server = Server(Service(gallery, recent), ANY_PORT, access or Access(), **options)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


@contextmanager
def serve_command(path, *options, start=("-m", "earmark")):
    """`earmark serve` as a process, and a client for it."""
    command = [sys.executable, *start, "serve", path, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"://127.0.0.1:(\d+)/", line) for line in process.stderr)))
            yield process, Client(int(address[1]))
        finally:
            process.kill()
