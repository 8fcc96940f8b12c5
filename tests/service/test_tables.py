import numpy as np
import pyarrow as pa

from service.storage import parquet
from service.workers.table_cache import TableCache


def test_columns_come_back_as_they_were_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_ROWS_PER_GROUP", 2)
    columns = {"a": [0.1, None, 1e-300], "a.id": [2**53 + 1, None, 2**53], "text": ["007", None, "7"]}
    table = parquet.open_table(tmp_path, parquet.write_table(pa.table(columns), tmp_path, tmp_path))
    np.testing.assert_array_equal(table.column("a").values, [0.1, np.nan, 1e-300])
    assert table.column("a.id").integers[[0, 2]].tolist() == [2**53 + 1, 2**53]
    assert table.column("text").levels == ("007", "7")


def test_the_cache_drops_the_table_used_longest_ago(tmp_path):
    first, second, third, large = (
        parquet.write_table(pa.table({"x": np.full(n_rows, value)}), tmp_path, tmp_path)
        for value, n_rows in ((1.0, 1000), (2.0, 1000), (3.0, 1000), (4.0, 10_000))
    )
    cache = TableCache(tmp_path, size=20_000)
    for reference in (first, second, first, third):
        cache.prime(reference)
    assert cache.references == (first, third)
    cache.prime(large)
    assert (cache.references, cache.get(large).nbytes) == ((large,), 0)
