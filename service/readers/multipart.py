"""Takes the field `file` out of a multipart body."""

from pathlib import Path
from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from service.problems import ProblemError

_BLOCK_SIZE = 2**20


def unwrap(body: Path, content_type: str) -> Path:
    """The uploaded file: the body itself, unless that is a multipart form."""
    media_type, options = parse_options_header(content_type)
    if media_type.lower() != b"multipart/form-data":
        return body
    if not options.get(b"boundary"):
        raise ProblemError("malformed_multipart", "The Content-Type is multipart/form-data, but names no boundary.")
    file = body.with_name("file")
    with body.open("rb") as source, file.open("wb") as target:
        _Form(target).read(source, options[b"boundary"])
    body.unlink()
    return file


class _Form:
    def __init__(self, target: BinaryIO) -> None:
        self._target = target
        self._header_name = self._header_value = b""
        self._fields: list[str] = []
        self._is_complete = False

    def read(self, source: BinaryIO, boundary: bytes) -> None:
        try:
            parser = MultipartParser(
                boundary,
                {
                    "on_part_begin": lambda: self._fields.append(""),
                    "on_header_field": self._on_header_name,
                    "on_header_value": self._on_header_value,
                    "on_header_end": self._on_header_end,
                    "on_part_data": self._on_data,
                    "on_end": self._on_end,
                },
            )
            while block := source.read(_BLOCK_SIZE):
                parser.write(block)
        except FormParserError as error:
            raise ProblemError("malformed_multipart", f"The multipart body cannot be read: {error}.") from None
        if not self._is_complete:
            raise ProblemError("malformed_multipart", "The multipart body ends before its closing boundary.")
        if self._fields != ["file"]:
            found = ", ".join(map(repr, self._fields[:5])) or "none"
            raise ProblemError("malformed_multipart", f"The form must have one field, named 'file'. It has {found}.")

    def _on_header_name(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def _on_header_end(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._fields[-1] = parse_options_header(self._header_value)[1].get(b"name", b"").decode(errors="replace")
        self._header_name = self._header_value = b""

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        self._target.write(data[start:end])

    def _on_end(self) -> None:
        self._is_complete = True
