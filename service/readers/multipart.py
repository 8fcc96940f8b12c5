"""Takes the field `file` out of a multipart body."""

from pathlib import Path

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from service.problems import ProblemError

_BLOCK_SIZE = 2**20
_MOST_IN_MEMORY = 2**27  # A part that has no file name is not streamed to disk.


def unwrap(body: Path, content_type: str) -> Path:
    """The uploaded file: the body itself, unless that is a multipart form."""
    media_type, options = parse_options_header(content_type)
    if media_type.lower() != b"multipart/form-data":
        return body
    target = body.with_name("file")

    def keep(part: Field | File) -> None:
        if part.field_name != b"file" or target.exists():
            name = (part.field_name or b"").decode(errors="replace")
            raise ProblemError("malformed_multipart", f"The form must have one field, named 'file'. It has {name!r}.")
        if isinstance(part, Field):
            target.write_bytes(part.value or b"")
        else:
            if part.in_memory:
                part.flush_to_disk()
            part.close()
            Path(part.file_object.name).replace(target)

    config = {"UPLOAD_DIR": str(body.parent), "UPLOAD_DELETE_TMP": False, "MAX_FIELD_SIZE": _MOST_IN_MEMORY}
    try:
        parser = FormParser("multipart/form-data", keep, keep, boundary=options.get(b"boundary"), config=config)
        with body.open("rb") as source:
            while block := source.read(_BLOCK_SIZE):
                parser.write(block)
    except FormParserError as error:
        raise ProblemError("malformed_multipart", f"The multipart body cannot be read: {error}.") from None
    if not target.exists():
        raise ProblemError("malformed_multipart", "The multipart body ends before a whole field named 'file'.")
    body.unlink()
    return target
