"""Uploading and storing a 12-column CSV, against pandas.read_csv on the same file."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.server import running_service

_ROWS_AT_ONCE = 1_000_000


def run(folder: Path, seed: int, sizes: tuple[int, ...] = (1_000_000, 10_000_000)) -> None:
    print("| Rows | File, MB | pandas.read_csv, s | Upload, s | Ratio | Worker's peak memory, MB |")
    print("| --- | --- | --- | --- | --- | --- |")
    for n_rows in sizes:
        path = folder / "upload.csv"
        _write_survey(path, n_rows, seed)
        reading, uploading = [], []
        with running_service() as service:
            for _ in range(5 if n_rows <= _ROWS_AT_ONCE else 2):
                started = time.perf_counter()
                pd.read_csv(path)
                read = time.perf_counter()
                service.upload(path)
                reading.append(read - started)
                uploading.append(time.perf_counter() - read)
            memory = service.peak_memory()
        theirs, ours = np.median(reading), np.median(uploading)
        size = path.stat().st_size / 1e6
        print(f"| {n_rows:,} | {size:,.0f} | {theirs:.2f} | {ours:.2f} | {ours / theirs:.2f} | {memory / 1e6:,.0f} |")


def _write_survey(path: Path, n_rows: int, seed: int) -> None:
    """Six measurements, four integers, a region, and an outcome that is NA on a third of the rows."""
    random = np.random.default_rng(seed)
    with path.open("wb") as file:
        for start in range(0, n_rows, _ROWS_AT_ONCE):
            n = min(_ROWS_AT_ONCE, n_rows - start)
            works = random.random(n) < 2 / 3
            columns = {f"x{number}": random.normal(size=n).round(6) for number in range(6)} | {
                "id": np.arange(start, start + n),
                "age": random.integers(18, 80, n),
                "kids": random.poisson(1.2, n),
                "works": works.astype(int),
                "region": pa.array(["north", "south", "east", "west"]).take(random.integers(0, 4, n)),
                "wage": pa.array(random.lognormal(2.5, 0.6, n).round(2), mask=~works),
            }
            options = pyarrow.csv.WriteOptions(include_header=start == 0, quoting_style="none", null_string="NA")
            pyarrow.csv.write_csv(pa.table(columns), file, options)
