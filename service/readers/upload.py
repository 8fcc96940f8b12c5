"""Chooses the reader for an upload by its content, since clients rarely state a truthful type."""

import re

from service.problems import ProblemError, too_large
from service.readers.columns import TypedTable
from service.readers.delimited import read_delimited
from service.readers.inline import read_inline
from service.readers.multipart import unwrap
from service.schemas.data import Data
from service.validation import invalid_field, parse_json
from service.workers.tasks.intake import StoreUpload

_JSON_OBJECT = rb'(\xef\xbb\xbf)?\s*\{\s*["}]'
_UNSUPPORTED = {
    rb"\x1f\x8b": "compressed with gzip",
    rb"PK\x03\x04": "a zip archive or an Excel workbook",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook",
    rb"PAR1\x15": "a Parquet file",
    rb"ARROW1\x00": "an Arrow file",
    rb"<stata_dta>": "a Stata file",
    rb"\$FL[23]": "an SPSS file",
    rb"(?i)\s*<(!doctype|html|\?xml)": "a web page or XML",
    rb"(\xef\xbb\xbf)?\s*\[\s*[\[\]{]": "a bare JSON array",
}


def read_upload(upload: StoreUpload, max_json_size: int) -> TypedTable:
    path = unwrap(upload.body, upload.content_type)
    with path.open("rb") as file:
        start = file.read(256)
    for signature, description in _UNSUPPORTED.items():
        if re.match(signature, start):
            raise ProblemError(
                "unsupported_format",
                f'The file is {description}. Send CSV, or JSON of the form {{"columns": ...}} or {{"records": ...}}.',
            )
    if not re.match(_JSON_OBJECT, start):
        return read_delimited(path, upload.encoding)
    if path.stat().st_size > max_json_size:
        raise too_large("The JSON", max_json_size, "SELFIT_MAX_JSON_SIZE")
    data = parse_json(Data, path.read_bytes())
    if not data.is_inline:
        raise invalid_field("", "A dataset sent as JSON needs `columns` or `records`.")
    return read_inline(data)
