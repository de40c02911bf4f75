"""`maxsep label` in a process of its own, with a client for its requests and a browser for its page.

This folder imports nothing from the other tests, so that a copy of it can test an installed wheel.
"""

import csv
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import maxsep_gpu
import maxsep_kernels

# The page needs no network, and Chromium should not look for one.
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def start_maxsep(folder, *arguments):
    """Run a command with the same copy of the package that this process has imported."""
    roots = {str(Path(package.__file__).parents[1]) for package in (maxsep_gpu, maxsep_kernels)}
    return subprocess.Popen(
        [sys.executable, "-m", "maxsep_gpu", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(roots)},
        stdout=subprocess.PIPE,
        text=True,
    )


def read_lines(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def wait_for(condition, seconds=120):
    """The first true value of `condition()`."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.05)
    return value


class Served:
    def __init__(self, folder, *arguments, pool="pool.parquet", sheet="labels.csv"):
        self.sheet = Path(folder, sheet)
        self.process = start_maxsep(folder, "label", pool, "-o", sheet, "--no-browser", *arguments)
        printed = self.process.stdout.readline()
        if not (found := re.search(r"http://\S+", printed)):
            self.kill()
            raise AssertionError(f"the server printed no address, but {printed!r}")
        self.address = found[0]
        self.port, self.query = urlsplit(self.address).port, urlsplit(self.address).query

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def send(self, target, body=None, headers=None):
        """The response to a GET, or to a POST of some bytes, with its contents as `.text`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        try:
            headers = {"Content-Type": "application/json"} | (headers or {})
            connection.request("GET" if body is None else "POST", target, body, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def get(self, path):
        return json.loads(self.send(f"/api/{path}?{self.query}").text)

    def post(self, path, **fields):
        return json.loads(self.send(f"/api/{path}?{self.query}", json.dumps(fields)).text)

    def labels(self):
        return {int(line["row"]): line["label"] for line in read_lines(self.sheet) if line["label"]}
