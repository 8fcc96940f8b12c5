import csv
import io
import signal
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pyreadstat
import pytest

from estimators import mroz
from service.schemas.data import DatasetSummary
from tests.files import written
from tests.live_server import MODEL, eventually

CSV = b"wage,kids,city,union\n1.5,0,Oslo,true\nNA,2,,false\n"
COLUMNS = [
    {"name": "wage", "type": "number", "n_missing": 1},
    {"name": "kids", "type": "integer", "n_missing": 0},
    {"name": "city", "type": "text", "n_missing": 1},
    {"name": "union", "type": "boolean", "n_missing": 0},
]
FORM = {"Content-Type": "multipart/form-data; boundary=b"}


@pytest.mark.parametrize(
    "body",
    [
        {"content": CSV},
        {"content": CSV, "headers": {"Content-Type": "text/csv"}},
        {"content": CSV, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"files": {"file": ("../wages.csv", CSV)}},
        {"files": {"file": (None, CSV)}},
        {"files": {"file": CSV + b"\n" * 2**21}},
        {"content": CSV.decode().encode("utf-32"), "params": {"encoding": "utf-32"}},
        {"json": {"columns": {"wage": [1.5, "NA"], "kids": [0, 2], "city": ["Oslo", None], "union": [True, False]}}},
        {"json": {"records": [{"wage": 1.5, "kids": 0, "city": "Oslo", "union": True}, {"kids": 2, "union": False}]}},
    ],
    ids=["no type", "csv", "curl's default", "form", "bare field", "long form", "encoding", "columns", "records"],
)
def test_an_upload_is_described_and_can_be_read_back(server, body):
    answer = server.http.post("/v1/datasets", **body)
    dataset = answer.json()
    assert (answer.status_code, dataset["n_rows"], dataset["columns"]) == (201, 2, COLUMNS)
    assert server.http.get(answer.headers["Location"]).json() == dataset


def test_equal_tables_share_one_file(server):
    before = set((server.data_dir / "tables").iterdir())
    first, second = server.upload(b"same,rows\n1,2\n"), server.upload(b"same;rows\r\n1;2\r\n")
    assert first["id"] != second["id"]
    assert len(set((server.data_dir / "tables").iterdir()) - before) == 1


@pytest.mark.parametrize(
    ("body", "status", "code", "words"),
    [
        ({"content": b""}, 422, "empty_data", "empty"),
        ({"content": b"a,b\n1,2\n3\n"}, 422, "ragged_rows", "Line 3"),
        ({"content": b"\x1f\x8b\x08\x00"}, 422, "unreadable_file", "gzip"),
        ({"content": b"%PDF-1.7"}, 415, "unsupported_format", "PDF"),
        ({"json": {"a": 1}}, 422, "invalid_request", "records"),
        ({"content": CSV, "params": {"delimeter": ";"}}, 422, "invalid_request", "Did you mean 'delimiter'?"),
        ({"json": {"example": "mroz"}}, 422, "invalid_request", "`columns` or `records`"),
        ({"content": CSV, "params": {"encoding": "zip"}}, 422, "invalid_request", "not a known text encoding"),
        ({"files": {"data": ("a.csv", CSV)}}, 400, "malformed_multipart", "It has 'data'"),
        ({"files": [("file", CSV), ("file", CSV)]}, 400, "malformed_multipart", "one field"),
        ({"content": b"--b\r\n" + CSV, "headers": FORM}, 400, "malformed_multipart", "cannot be read"),
        (
            {"content": b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + CSV, "headers": FORM},
            400,
            "malformed_multipart",
            "ends before",
        ),
    ],
)
def test_a_bad_upload_is_refused_and_leaves_nothing(server, body, status, code, words):
    answer = server.http.post("/v1/datasets", **body)
    assert (answer.status_code, answer.json()["code"]) == (status, code)
    assert words in answer.json()["detail"]
    assert not list((server.data_dir / "incoming").iterdir())


def test_pages_hold_every_dataset_once_newest_first(server):
    made = [server.upload(f"page\n{number}\n")["id"] for number in range(5)]
    first = server.http.get("/v1/datasets?limit=2").json()
    server.http.delete(f"/v1/datasets/{first['next']}")
    server.upload("late\n1\n")
    second = server.http.get("/v1/datasets", params={"limit": 3, "after": first["next"]}).json()
    assert [dataset["id"] for dataset in first["datasets"] + second["datasets"]] == made[::-1]
    assert (first["datasets"][0]["n_rows"], first["datasets"][0]["n_columns"]) == (1, 1)
    assert server.http.get("/v1/datasets", params={"after": "ds_0"}).json() == {"datasets": [], "next": None}


def test_a_summary_gives_ranges_levels_and_first_rows(server):
    dataset = server.upload(
        "x,city,none\ninf,Oslo,\n" + "".join(f"{row},{'Oslo' if row else 'Lima'},\n" for row in range(61))
    )
    summary = DatasetSummary(**server.http.get(f"/v1/datasets/{dataset['id']}/summary?rows=2").json())
    x, city, none = summary.columns
    assert (x.min, x.max, x.mean, x.n_infinite, x.n_distinct, x.levels) == (0, 60, 30, 1, 61, None)
    assert [(level.value, level.count) for level in city.levels] == [("Lima", 1), ("Oslo", 61)]
    assert (none.n_missing, none.min, none.levels) == (62, None, [])
    assert summary.first_rows == [{"x": None, "city": "Oslo", "none": None}, {"x": 0, "city": "Lima", "none": None}]


def test_labels_reach_the_summary_the_terms_and_a_parquet_download(server):
    labels = {"column_labels": {"city": "Lives in a city"}, "variable_value_labels": {"city": {0: "rural", 1: "urban"}}}
    original = server.upload(written(lambda path: pyreadstat.write_dta(mroz(), path, **labels)))
    copy = server.upload(server.http.get(f"/v1/datasets/{original['id']}/download?format=parquet").content)
    for dataset in (original, copy):
        columns = server.http.get(f"/v1/datasets/{dataset['id']}/summary").json()["columns"]
        city = next(column for column in columns if column["name"] == "city")
        assert (city["label"], city["levels"][1]) == ("Lives in a city", {"value": 1, "label": "urban", "count": 484})
        fit = server.fit({"data": {"dataset": dataset["id"]}, "model": MODEL | {"outcome": "lwage ~ C(city)"}})
        assert "C(city)[urban]" in [row["term"] for row in fit["result"]["coefficients"]]


def test_a_csv_download_holds_the_same_values(server):
    columns = {"x": [0.1 + 0.2, None, -1e-300], "id": [2**53 + 1, None, -7], "note": ['a,"b"\nc', None, "Zoë"]}
    dataset = server.http.post("/v1/datasets", json={"columns": columns}).json()
    answer = server.http.get(f"/v1/datasets/{dataset['id']}/download")
    assert answer.headers["Content-Disposition"] == f'attachment; filename="{dataset["id"]}.csv"'
    again = server.http.get(f"/v1/datasets/{server.upload(answer.content)['id']}/download?format=parquet")
    assert pq.read_table(io.BytesIO(again.content)).to_pydict() == columns
    assert not list((server.data_dir / "incoming").iterdir())


def test_a_spreadsheet_would_run_nothing_in_a_csv_download(server):
    dataset = server.http.post("/v1/datasets", json={"columns": {"=A1": ["=1+1", "@SUM(A1)", "-2+3", "-07", "a=b"]}})
    text = server.http.get(dataset.headers["Location"] + "/download").text
    assert [cell for (cell,) in csv.reader(io.StringIO(text))] == ["'=A1", "'=1+1", "'@SUM(A1)", "'-2+3", "-07", "a=b"]


def test_deleting_removes_the_rows_with_their_last_dataset_and_keeps_the_fit(server):
    content = mroz().assign(code=["unrepeatable", *range(752)]).to_csv(index=False)
    first, second = server.upload(content), server.upload(content)
    fit = server.fit({"data": {"dataset": first["id"]}, "model": MODEL})

    def files_with_the_cell():
        return [path for path in server.data_dir.rglob("*") if path.is_file() and b"unrepeatable" in path.read_bytes()]

    assert server.http.delete(f"/v1/datasets/{first['id']}").status_code == 204
    assert server.fit({"data": {"dataset": second["id"]}, "model": MODEL})["status"] == "succeeded"
    assert files_with_the_cell()
    assert server.http.delete(f"/v1/datasets/{second['id']}").status_code == 204
    assert not files_with_the_cell()
    assert server.job(fit) == fit
    for method, path in (("GET", ""), ("DELETE", ""), ("GET", "/summary"), ("GET", "/download")):
        assert server.http.request(method, f"/v1/datasets/{second['id']}{path}").json()["code"] == "dataset_not_found"
    assert server.http.post("/v1/fits", json={"data": {"dataset": second["id"]}, "model": MODEL}).status_code == 404


def test_a_waiting_fit_learns_that_its_rows_were_deleted(server):
    dataset = server.upload(mroz().assign(waiting=1).to_csv(index=False))
    workers = server.freeze_workers()
    try:
        fit = server.submit({"data": {"dataset": dataset["id"]}, "model": MODEL})
        server.http.delete(f"/v1/datasets/{dataset['id']}")
    finally:
        for worker in workers:
            worker.resume()
    error = eventually(lambda: server.job(fit, wait=5)["error"])
    assert (error["status"], error["code"]) == (409, "data_deleted")


def test_a_deletion_never_takes_the_rows_of_an_equal_upload(server):
    def upload_and_delete(_):
        path = "/v1/datasets/" + server.upload("raced\n1\n")["id"]
        rows = server.http.get(f"{path}/download").text
        server.http.delete(path)
        return rows

    with ThreadPoolExecutor(4) as clients:
        assert set(clients.map(upload_and_delete, range(40))) == {'"raced"\n1\n'}


@pytest.mark.parametrize(
    ("ending", "status", "code"), [(signal.SIGSEGV, 422, "unreadable_file"), (signal.SIGKILL, 500, "worker_crashed")]
)
def test_a_reader_that_faults_blames_the_file_and_one_that_is_killed_does_not(start_server, ending, status, code):
    server = start_server("--workers", "1")
    (worker,) = server.workers()
    at_rest = worker.cpu_times().user
    with ThreadPoolExecutor(1) as client:
        # Uneven rows take the slow reader, which leaves time to interrupt it.
        pending = client.submit(server.http.post, "/v1/datasets", content=b"a,b\n" + b"1,2\n1,2,\n" * 3_000_000)
        eventually(lambda: worker.cpu_times().user > at_rest + 0.2)
        worker.send_signal(ending)
    assert (pending.result().status_code, pending.result().json()["code"]) == (status, code)
    assert server.upload(CSV)["n_rows"] == 2
