"""Which encoding a text file has."""

import codecs
import math
from pathlib import Path

import charset_normalizer

from service.problems import ProblemError
from service.validation import invalid_field

BLOCK_SIZE = 4 * 2**20

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def not_text(cause: str) -> ProblemError:
    advice = "If it is text, name its encoding with the option `encoding`, or save it as UTF-8."
    return ProblemError("unreadable_text", f"The file is {cause}. {advice}")


def named_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise invalid_field("encoding", f"{name!r} is not a known text encoding.") from None
    return codecs.lookup(name).name


def encoding_of(path: Path) -> str:
    # Its scores suit prose. On tables of numbers they reject good text, and can rank Windows-1252 above valid UTF-8.
    matches = charset_normalizer.from_bytes(_telling_block(path), cp_isolation=_ENCODINGS, threshold=math.inf)
    if not matches:
        raise not_text("binary, or in an unknown encoding")
    return codecs.lookup(min((match.encoding for match in matches), key=_ENCODINGS.index)).name


def _telling_block(path: Path) -> bytes:
    """The first block that is not plain ASCII, which is the same in UTF-8 and Windows-1252."""
    with path.open("rb") as file:
        while (block := file.read(BLOCK_SIZE)) and block.isascii():
            pass
    end = len(block)
    if end == BLOCK_SIZE:  # Do not end inside a character.
        end = next((even for even in range(end, 0, -2) if block[even - 1] < 0x80), end)
    return block[:end]
