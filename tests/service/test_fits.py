import json

import pytest

from estimators.catalogue import SCHEMAS
from estimators.examples import mroz
from service.schemas.fits import Fit
from tests.live_server import EXAMPLE_FIT, EXAMPLE_LOG_LIKELIHOOD, MODEL


def log_likelihood(fit):
    return fit["result"]["diagnostics"]["log_likelihood"]


def as_columns(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def test_health(server):
    assert server.http.get("/healthz").json() == {"status": "alive"}
    assert server.http.get("/readyz").json() == {"status": "ready"}


def test_a_waited_fit_answers_201_with_its_result(server):
    answer = server.http.post("/v1/fits?wait=60", json=EXAMPLE_FIT)
    fit = Fit.model_validate_json(answer.content)
    assert (answer.status_code, fit.status, fit.progress, fit.error) == (201, "succeeded", 1, None)
    assert fit.created_at <= fit.started_at <= fit.finished_at
    assert fit.result.diagnostics.log_likelihood == pytest.approx(EXAMPLE_LOG_LIKELIHOOD, abs=1e-5)
    assert server.http.get(answer.headers["Location"]).json() == answer.json()


def test_without_wait_the_answer_is_202_and_the_result_comes_later(server):
    job = server.submit()
    assert job["status"] in ("queued", "running")
    assert job["result"] is None
    assert server.job(job, wait=60)["status"] == "succeeded"


def test_inference_reaches_the_estimator(server):
    fit = server.fit(EXAMPLE_FIT | {"inference": {"covariance": "opg"}})
    assert fit["result"]["covariance"]["kind"] == "opg"


@pytest.mark.parametrize("form", ["dataset", "columns", "records"])
@pytest.mark.parametrize("n_rows", [120, 753], ids=["small body", "large body"])
def test_every_form_of_data_gives_the_same_fit_and_is_kept(server, form, n_rows):
    women = mroz().sample(n_rows, random_state=1)
    dataset = server.upload(women.to_csv(index=False))
    columns = as_columns(women)
    data = {
        "dataset": dataset["id"],
        "columns": columns,
        "records": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
    }
    fit = server.fit({"data": {form: data[form]}, "model": MODEL})

    expected = server.fit({"data": {"dataset": dataset["id"]}, "model": MODEL})
    assert fit["result"]["coefficients"] == expected["result"]["coefficients"]
    kept = server.http.get(f"/v1/datasets/{fit['request']['data']['dataset']}").json()
    assert (kept["n_rows"], kept["columns"]) == (n_rows, dataset["columns"])


def test_a_fits_request_can_be_sent_again(server):
    first = server.fit({"data": {"columns": as_columns(mroz())}, "model": MODEL})
    assert log_likelihood(server.fit(first["request"])) == log_likelihood(first)


def test_a_body_of_unstated_length_and_type_is_read(server):
    answer = server.http.post("/v1/fits?wait=60", content=iter([json.dumps(EXAMPLE_FIT).encode()]))
    assert answer.json()["status"] == "succeeded"


def test_a_model_that_cannot_be_fitted_is_a_failed_job(server):
    fit = server.fit(EXAMPLE_FIT | {"model": MODEL | {"outcome": "lwage ~ educc"}})
    assert (fit["status"], fit["result"]) == ("failed", None)
    assert (fit["error"]["code"], fit["error"]["status"]) == ("unknown_column", 422)
    assert "'educ'" in fit["error"]["detail"]


def test_a_damaged_table_fails_the_job_without_showing_the_servers_paths(start_server):
    server = start_server("--workers", "1", "--table-cache-size", "0")
    dataset = server.upload(mroz().to_csv(index=False))
    (table,) = (server.data_dir / "tables").iterdir()
    table.write_bytes(b"damaged")
    for worker in server.workers():
        worker.kill()  # It holds the rows in memory.
    error = server.fit({"data": {"dataset": dataset["id"]}, "model": MODEL})["error"]
    assert (error["code"], error["status"]) == ("internal_error", 500)
    assert table.name not in error["detail"]
    assert "Parquet" in server.log
    assert server.fit()["status"] == "succeeded"


def test_every_family_is_described_with_its_options(server):
    described = {each["family"]: each for each in server.http.get("/v1/families").json()["families"]}
    assert list(described) == list(SCHEMAS)
    for name, schema in SCHEMAS.items():
        assert set(schema.model_fields) - {"family"} == {option["name"] for option in described[name]["options"]}
