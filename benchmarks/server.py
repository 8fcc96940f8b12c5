"""A service of the benchmark's own, called as a client would call it."""

import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

Json = dict[str, Any]


class Service:
    """One keep-alive connection, through the standard library's client, which adds the least time of its own."""

    def __init__(self, process: psutil.Popen, port: int, start_seconds: float) -> None:
        self.process, self.start_seconds = process, start_seconds
        self._connection = http.client.HTTPConnection("127.0.0.1", port, blocksize=1 << 20)

    def _post(self, path: str, body: Any, headers: dict[str, str]) -> bytes:
        self._connection.request("POST", path, body, headers)
        answer = self._connection.getresponse()
        content = answer.read()
        if answer.status >= 300:
            raise RuntimeError(f"{path} answered {answer.status}: {content[:500]!r}")
        return content

    def timed(self, path: str, request: Json) -> tuple[float, Json]:
        """Seconds from sending the request to holding the whole answer, and the answer."""
        self._connection.close()  # the server drops a connection that has been idle
        started = time.perf_counter()
        content = self._post(path, json.dumps(request).encode(), {"Content-Type": "application/json"})
        return time.perf_counter() - started, json.loads(content)

    def study(self, request: Json) -> tuple[float, Json]:
        """Its seconds and its result."""
        seconds, job = self.timed("/v1/simulations?wait=3600", request)
        if job["status"] != "succeeded":
            raise RuntimeError(f"The study failed: {job['error']}")
        return seconds, job["result"]

    def upload(self, path: Path) -> str:
        self._connection.close()
        with path.open("rb") as file:
            content = self._post("/v1/datasets", file, {"Content-Length": str(path.stat().st_size)})
        return str(json.loads(content)["id"])

    def time_fits(self, request: Json, repeats: int) -> tuple[list[float], Json]:
        """Seconds from sending the request to holding the whole answer, and the last result."""
        body, seconds = json.dumps(request).encode(), []
        self._connection.close()
        self._connection.connect()
        for _ in range(repeats):
            started = time.perf_counter()
            content = self._post("/v1/fits?wait=300", body, {"Content-Type": "application/json"})
            seconds.append(time.perf_counter() - started)
            if (job := json.loads(content))["status"] != "succeeded":
                raise RuntimeError(f"The fit failed: {job['error']}")
        return seconds, job["result"]

    def peak_memory(self) -> int:
        """The most bytes that any of its processes has held (Linux only)."""
        reports = (Path(f"/proc/{each.pid}/status").read_text() for each in self.process.children(recursive=True))
        return 1024 * max(int(size) for report in reports for size in re.findall(r"VmHWM:\s+(\d+)", report))


@contextmanager
def running_service() -> Iterator[Service]:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        command = [sys.executable, "-m", "service", "serve", "--port", "0", "--data-dir", f"{folder}/data"]
        started = time.perf_counter()
        with log.open("w") as output:
            process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        try:
            while "Ready" not in (text := log.read_text()):
                if process.poll() is not None:
                    raise RuntimeError(text)
                time.sleep(0.02)
            yield Service(process, int(re.findall(r"Listening on \S+:(\d+)", text)[0]), time.perf_counter() - started)
        finally:
            process.terminate()
            process.wait()
