"""A real `cohortveil serve`, and a plain client for it."""

import http.client
import io
import json
import os
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager
from urllib.parse import quote, urlsplit

PATIENCE = 120


class Served:
    def __init__(self, process, temporary):
        self.process, self.temporary = process, temporary
        self.url = json.loads(process.stdout.readline())["url"]
        self.port, self.token = urlsplit(self.url).port, self.url.partition("token=")[2]

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def get(self, path):
        return self.request("GET", f"/{self.token}/{path}")

    def post(self, path, **asked):
        return json.loads(self.request("POST", f"/{self.token}/{path}", json.dumps(asked)).body)

    def upload(self, name, content, headers=None):
        return self.request("PUT", f"/{self.token}/upload?name={quote(name, safe='')}", content, headers)

    def state(self):
        return json.loads(self.get("state").body)

    def run(self, kind, files=None, **asked):
        """The state once the work has ended."""
        for name, content in (files or {}).items():
            assert self.upload(name, content.encode()).status == 200
        started = self.post(f"start/{kind}", files=list(files or ()), **asked)
        assert "error" not in started, started
        return until(lambda: (state := self.state())["job"] is None and state)

    def unzip(self, part, folder):
        archive = zipfile.ZipFile(io.BytesIO(self.get(f"download/{part}").body))
        archive.extractall(folder)
        return archive.namelist()


def until(found):
    deadline = time.monotonic() + PATIENCE
    while not (result := found()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


@contextmanager
def serving(temporary):
    temporary.mkdir()
    command = [sys.executable, "-m", "cohortveil", "serve", "--no-browser", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(temporary)}) as process:
        try:
            yield Served(process, temporary)
        finally:
            process.terminate()
