"""Nothing here leaves the machine: public hosts exist only in a fake resolver and transport."""

import asyncio
import gzip
import hashlib
import hmac
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from estimators import mroz
from service.problems import ProblemError
from service.settings import Settings
from service.sources import addresses, web
from service.sources.fetch import fetch
from tests.live_server import EXAMPLE_LOG_LIKELIHOOD, MODEL, LiveServer

PUBLIC, OTHER_PUBLIC = "93.184.215.14", "2606:2800::1"
SECRET = "hunter2secret"


class FakeInternet:
    def __init__(self, target):
        self.hosts = {"data.example": [PUBLIC], "cdn.example": [OTHER_PUBLIC], "inside.example": ["10.0.0.5"]}
        self.redirects = {}
        self.requests = []
        self.chunks = self._rows
        self._target = target

    async def resolve(self, host, port):
        return self.hosts.get(host, [host])

    def answer(self, request):
        self.requests.append(request)
        if location := self.redirects.get(request.url.path):
            return httpx.Response(302, headers={"Location": location})
        return httpx.Response(404 if request.url.path == "/absent" else 200, content=self.chunks())

    async def _rows(self):
        yield b"x\n1\n"

    def fetch(self, url, **settings):
        try:
            asyncio.run(fetch(url, self._target, Settings(**settings)))
        except ProblemError as error:
            assert SECRET not in error.problem.detail
            return f"{error.problem.code}: {error.problem.detail}"
        return self._target.read_text()


@pytest.fixture
def internet(monkeypatch, tmp_path):
    fake = FakeInternet(tmp_path / "fetched")
    monkeypatch.setattr(addresses, "resolve", fake.resolve)
    monkeypatch.setattr(web, "new_transport", lambda: httpx.MockTransport(fake.answer))
    return fake


def test_the_connection_goes_to_the_address_that_was_judged(internet):
    assert internet.fetch("https://data.example:8443/a%20b.csv?v=1") == "x\n1\n"
    (request,) = internet.requests
    assert str(request.url) == f"https://{PUBLIC}:8443/a%20b.csv?v=1"
    assert (request.headers["Host"], request.extensions["sni_hostname"]) == ("data.example:8443", "data.example")


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("192.0.0.100", "::1", "::", "fd12::1", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::1"),
    ],
)
def test_a_host_with_any_address_that_is_not_public_is_refused(internet, address):
    internet.hosts["data.example"] = [PUBLIC, address]
    assert internet.fetch("http://data.example/").startswith("url_not_allowed")
    assert not internet.requests


@pytest.mark.parametrize(
    ("location", "refusal"),
    [
        ("https://inside.example/", "url_not_allowed"),
        ("https://[::1]/", "url_not_allowed"),
        ("http://cdn.example/", "from https to http"),
        ("file:///data.csv", "invalid_url"),
        ("/start", "more than 5 times, which SELFIT_URL_MAX_REDIRECTS"),
        ("/absent", "'data.example' answered 404 Not Found"),
    ],
)
def test_each_redirect_is_judged(internet, location, refusal):
    internet.redirects["/start"] = location
    assert refusal in internet.fetch(f"https://ann:{SECRET}@data.example/start?key={SECRET}")
    assert {request.url.host for request in internet.requests} == {PUBLIC}


def test_a_name_that_turns_private_between_redirects_is_refused(internet, monkeypatch):
    answers = iter([[PUBLIC], ["10.0.0.5"]])
    monkeypatch.setattr(addresses, "resolve", lambda *_: asyncio.sleep(0, next(answers)))
    internet.redirects["/start"] = "/next"
    assert internet.fetch("http://data.example/start").startswith("url_not_allowed")
    assert len(internet.requests) == 1


def test_a_password_goes_to_its_own_origin_only(internet):
    internet.redirects |= {"/1": "https://data.example/2", "/2": "//cdn.example/3"}
    assert internet.fetch("https://ann:p%40ss@data.example/1") == "x\n1\n"
    assert [request.headers.get("Authorization") for request in internet.requests] == ["Basic YW5uOnBAc3M="] * 2 + [
        None
    ]


def test_the_operator_names_hosts_and_may_allow_no_others(internet):
    assert internet.fetch("http://inside.example/", url_hosts="a.example, Inside.example:80") == "x\n1\n"
    assert internet.fetch("http://inside.example:81/", url_hosts="inside.example:80").startswith("url_not_allowed")
    assert internet.fetch("http://data.example/", url_public=False).startswith("url_not_allowed")


@pytest.mark.parametrize(
    ("pause", "words"), [(0, "2,000 bytes, which SELFIT_MAX_UPLOAD_SIZE"), (0.1, "which SELFIT_URL_TIME_LIMIT")]
)
def test_an_endless_answer_meets_a_limit(internet, pause, words):
    async def chunks():
        for _ in range(100):
            await asyncio.sleep(pause)
            yield b"x" * 100

    internet.chunks = chunks
    assert words in internet.fetch("http://data.example/", max_upload_size=2000, url_time_limit=0.5)


@pytest.mark.parametrize("url", ["data.csv", "http://", "http://[x", "http://a:99999/", "http://a\0b/", "ftp://a/b"])
def test_what_is_no_usable_url_is_refused(internet, url):
    assert internet.fetch(url).startswith("invalid_url")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "mount" / "sub").mkdir(parents=True)
    (folder / "a b.csv").write_text("inside")
    (tmp_path / "mount-2").write_text("outside")
    (folder / "near").symlink_to("a b.csv")
    (folder / "far").symlink_to(tmp_path / "mount-2")
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")
    return folder.parent


@pytest.mark.parametrize(
    ("url", "outcome"),
    [
        *((url, "inside") for url in ("file:sub/a%20b.csv", "file://{}/sub/a b.csv", "file:sub/near")),
        *((url, "url_not_allowed") for url in ("file:../mount-2", "file:%2e%2e/mount-2", "file://{}-2", "file:../no")),
        *((url, "url_not_allowed") for url in ("file:sub/far", "file:sub/up/mount-2", "file:data/selfit.sqlite3")),
        *((url, "url_fetch_failed") for url in ("file:sub", "file:sub/pipe", "file:absent", "file:")),
        *((url, "invalid_url") for url in ("file://host/a", "file:a%00")),
    ],
)
def test_no_path_leaves_the_folder(internet, folder, url, outcome):
    assert internet.fetch(url.format(folder), url_folder=folder, data_dir=folder / "data").split(":")[0] == outcome
    assert internet.fetch(url.format(folder)).startswith("url_not_allowed")


@pytest.mark.parametrize("url", ["s3://other/a.csv", "s3://wages/../other/a.csv", "s3://wages/a/../../b", "s3://wages"])
def test_no_key_leaves_the_bucket(internet, url):
    assert internet.fetch(url, s3_bucket="wages").startswith(("url_not_allowed", "invalid_url"))
    assert not internet.requests


class Files(BaseHTTPRequestHandler):
    """A file server, and a bucket that checks signatures as Amazon's documentation of version 4 sets out."""

    content = gzip.compress(mroz().to_csv(index=False).encode())

    def do_GET(self):
        allowed = self._is_signed() if self.path.startswith("/wages/") else self.path.endswith(SECRET)
        self.send_response(200 if allowed else 403)
        self.end_headers()
        self.wfile.write(self.content)

    def _is_signed(self):
        pattern = r"AWS4-HMAC-SHA256 Credential=reader/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        scope, names, signature = re.fullmatch(pattern, self.headers["Authorization"]).groups()
        headers = "".join(f"{name}:{self.headers[name]}\n" for name in names.split(";"))
        request = "\n".join(["GET", self.path, "", headers, names, hashlib.sha256().hexdigest()])
        digest = hashlib.sha256(request.encode()).hexdigest()
        key = f"AWS4{SECRET}".encode()
        for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{self.headers['X-Amz-Date']}\n{scope}\n{digest}"):
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex() == signature and self.path == "/wages/1975/r%C3%A9sum%C3%A9%20%2B1.csv"

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def files():
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,)).start()
        yield f"127.0.0.1:{listener.server_port}"
        listener.shutdown()


def test_by_default_a_server_does_not_fetch_from_its_own_machine(server, files):
    for host in (files, files.replace("127.0.0.1", "2130706433")):
        answer = server.http.post("/v1/fits", json={"data": {"url": f"http://{host}/{SECRET}"}, "model": MODEL})
        assert (answer.status_code, answer.json()["code"]) == (403, "url_not_allowed")


def test_allowed_sources_are_fitted_and_no_secret_is_kept(tmp_path, files):
    (tmp_path / "wages.csv.gz").write_bytes(Files.content)
    options = [
        "--url-hosts",
        files,
        "--url-folder",
        tmp_path,
        "--s3-bucket",
        "wages",
        "--s3-endpoint",
        f"http://{files}",
    ]
    server = LiveServer(
        tmp_path, *options, "--access-log", SELFIT_S3_ACCESS_KEY_ID="reader", SELFIT_S3_SECRET_ACCESS_KEY=SECRET
    )
    try:
        for url in (f"http://ann:{SECRET}@{files}/?key={SECRET}", "file:wages.csv.gz", "s3://wages/1975/résumé +1.csv"):
            fit = server.wait_until_ready().fit({"data": {"url": url}, "model": MODEL})
            assert fit["result"]["diagnostics"]["log_likelihood"] == pytest.approx(EXAMPLE_LOG_LIKELIHOOD, abs=1e-5)
            assert fit["request"]["data"]["url"] is None
            dataset = server.http.post("/v1/datasets", json={"url": url, "options": {"footer_rows": 3}}).json()
            assert (dataset["n_rows"], dataset["reading"]["compression"]) == (750, "gzip")
        refusal = server.http.post("/v1/datasets", json={"url": f"http://{files}/{SECRET}/no"})
        assert "403 Forbidden" in refusal.text
        stored = b"".join(path.read_bytes() for path in server.data_dir.rglob("*") if path.is_file())
        assert SECRET.encode() not in stored + server.log.encode() + refusal.content
    finally:
        server.stop()
