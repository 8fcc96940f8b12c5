"""One table, written in each format that the service reads."""

import gzip
import io
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyreadstat


def zipped(**members):
    target = io.BytesIO()
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return target.getvalue()


def written(write):
    """What a function writes to a path."""
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "file"))
        return path.read_bytes()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


def far_corner():
    """A small workbook whose sheet spans 17 billion cells."""
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", 1
    return written(book.save)


def _arrow_stream(frame):
    table, target = pa.Table.from_pandas(frame), io.BytesIO()
    with pa.ipc.new_stream(target, table.schema) as writer:
        writer.write_table(table)
    return target.getvalue()


def _csv(frame, **options):
    return frame.to_csv(index=False, **options).encode()


def _json(orient, **options):
    return lambda frame: frame.to_json(orient=orient, double_precision=15, **options).encode()


WRITERS = {
    "csv": _csv,
    "csv tabs": lambda frame: _csv(frame, sep="\t"),
    "csv with decimal commas": lambda frame: _csv(frame, sep=";", decimal=","),
    "csv in gzip": lambda frame: gzip.compress(_csv(frame), mtime=0),
    "csv in zip": lambda frame: zipped(**{"README.txt": "Wages", "a/b.csv": _csv(frame), "__MACOSX/._b.csv": "x"}),
    "json records": _json("records"),
    "json by column": _json("columns"),
    "json by index": _json("index"),
    "json split": _json("split"),
    "json table": _json("table", index=False),
    "jsonl": _json("records", lines=True),
    "excel": lambda frame: written(lambda path: frame.to_excel(path, index=False, engine="openpyxl")),
    "parquet": lambda frame: frame.to_parquet(),
    "arrow": lambda frame: written(lambda path: pyarrow.feather.write_feather(frame, path)),
    "arrow stream": _arrow_stream,
    "stata 114": lambda frame: written(lambda path: frame.to_stata(path, write_index=False, version=114)),
    "stata 118": lambda frame: written(lambda path: frame.to_stata(path, write_index=False, version=118)),
    "spss": lambda frame: written(lambda path: pyreadstat.write_sav(frame, path)),
    "spss compressed": lambda frame: written(lambda path: pyreadstat.write_sav(frame, path, compress=True)),
    "sas transport": lambda frame: written(lambda path: pyreadstat.write_xport(frame, path)),
}
