import pytest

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
        {"content": CSV.decode().encode("utf-32"), "params": {"encoding": "utf-32"}},
        {"json": {"columns": {"wage": [1.5, "NA"], "kids": [0, 2], "city": ["Oslo", None], "union": [True, False]}}},
        {"json": {"records": [{"wage": 1.5, "kids": 0, "city": "Oslo", "union": True}, {"kids": 2, "union": False}]}},
    ],
    ids=["no type", "csv", "curl's default", "multipart", "named encoding", "columns", "records"],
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
        ({"content": b"\x1f\x8b\x08\x00"}, 415, "unsupported_format", "gzip"),
        ({"json": [{"a": 1}]}, 415, "unsupported_format", "records"),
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
