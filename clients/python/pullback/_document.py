"""A JSON or YAML file as editors save it: its values, and the line of each."""

import codecs
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pullback._errors import Error
from pullback._types import FilePath
from pullback._yaml import LineError, find_line, parse_yaml

MAX_DOCUMENT_BYTES = 256 << 20

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_COMMENT = r"//[^\n]*|(?<!\S)#[^\n]*|/\*.*?(?:\*/|\Z)"
_PREAMBLE = re.compile(rf"(?:\s|{_COMMENT})*", re.DOTALL)
_JSON_TOKEN = re.compile(rf"""("(?:[^"\\\n]|\\[^\n])*"|'[^'\n]*')|{_COMMENT}|\t""", re.DOTALL)
_ESCAPE = re.compile(r"\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})|\\.", re.IGNORECASE)


class Document:
    """Raises OSError or ValueError if the file cannot be read."""

    def __init__(self, path: FilePath, max_bytes: int = MAX_DOCUMENT_BYTES) -> None:
        self._path = os.fspath(path)
        self._text = _decode(read_bytes(path, max_bytes))

    def parse(self) -> dict[str, Any]:
        try:
            # Plain JSON's own parser is far quicker. Whatever it refuses, the other reads or explains.
            values = _parse_json(self._text)
        except (ValueError, RecursionError):
            if len(self._text) > MAX_DOCUMENT_BYTES:
                raise ValueError(f"over {MAX_DOCUMENT_BYTES >> 20} MiB, it must be plain JSON") from None
            if control := _CONTROL_CHARACTER.search(self._text):
                cause = "there is a control character here; the file must be JSON or YAML text in UTF-8"
                raise _fault_at(control, cause) from None
            values = parse_yaml(_as_yaml(self._text))
        if values is None:
            raise LineError(1, "the file is empty")
        if not isinstance(values, dict):
            raise LineError(1, "the file must be a map of keys and values")
        return values

    def locate(self, error: Error) -> None:
        """Puts the file, and the line of the field at fault, before the error's message."""
        line = find_line(_as_yaml(self._text), _faulty_path(error))
        error.args = (f"{self._path}:{line}: {error}" if line else f"{self._path}: {error}",)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Locates an error in the block, all of whose fields are from this file."""
        try:
            yield
        except Error as error:
            self.locate(error)
            raise


def locate(error: Error, sources: Mapping[str, Document]) -> Error:
    """Adds the file and line to `error` if its field lies in one of `sources`, which are by path."""
    for path, document in sources.items():
        if f"{error.field}.".startswith((f"{path}.", f"{path}[")):
            document.locate(error)
            break
    return error


def _faulty_path(error: Error) -> str:
    """The path of the key to mend, which may lie inside the error's field."""
    if error.reason == "UNKNOWN_NAME":
        return error.value if error.field == "scene" else f"{error.field}.{error.value}"
    return f"{error.field}.file" if error.reason == "BAD_FILE" else error.field


def read_bytes(path: FilePath, max_bytes: int) -> bytearray:
    data = bytearray()
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size  # Zero for a pipe.
        while max(size, len(data)) <= max_bytes:
            if not (block := file.read(1 << 20)):
                return data
            data += block
    raise ValueError(f"it is larger than {max_bytes >> 20} MiB")


def _decode(data: bytearray) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        # A comment may be in any encoding. The parser refuses a replaced character elsewhere.
        text = data.decode("utf-16") if is_utf16 else data.decode("utf-8-sig", "replace")
    except UnicodeDecodeError:
        raise LineError(1, "the file starts as UTF-16, but cannot be read as that") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse_json(text: str) -> Any:
    if "\ufffd" in text:
        raise ValueError("the text is not UTF-8")
    return json.loads(text, object_pairs_hook=_unique_keys)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a key is given twice")
    return mapping


def _as_yaml(text: str) -> str:
    """JSON without the comments, tabs and escapes that YAML lacks, and with the same line numbers.

    In any other file this stops at the first value, because // and /* are plain text in YAML.
    """
    preamble = _PREAMBLE.match(text)
    end = preamble.end() if preamble else 0
    if text.startswith("{", end):
        end = len(text)
    return _JSON_TOKEN.sub(_token_as_yaml, text[:end]) + text[end:]


def _token_as_yaml(token: re.Match[str]) -> str:
    if token[1]:
        return _ESCAPE.sub(_join_surrogates, token[1])
    if token[0].startswith("/*") and not token[0].endswith("*/", 2):
        raise _fault_at(token, "a comment that starts with /* is never closed")
    return re.sub(r"[^\n]", " ", token[0])


def _join_surrogates(escape: re.Match[str]) -> str:
    return bytes.fromhex(escape[1] + escape[2]).decode("utf-16-be") if escape[1] else escape[0]


def _fault_at(match: re.Match[str], cause: str) -> LineError:
    return LineError(match.string.count("\n", 0, match.start()) + 1, cause)
