"""Reads YAML as the command line does, from the events of PyYAML's parser.

PyYAML's own loader follows YAML 1.1, in which `1e-3` is a string, `010` is eight and `on` is true. It also
hides duplicate keys, and puts no bound on aliases.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

MAX_DEPTH = 24
TOO_DEEP = f"lists and maps are nested more than {MAX_DEPTH} deep"

_MAX_ALIASED_VALUES = 4_000_000
_TEXT_BYTES_PER_VALUE = 32
_NUMBER = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_LEADING_ZERO = re.compile(r"[-+]?0[0-9]")
_WORDS: dict[str, object] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **{
        sign + word: float(f"{sign}inf")
        for sign in ("", "+", "-")
        for word in (".inf", ".Inf", ".INF", "Infinity")
    },
}
# The parser stumbles over these only later, or says little of them.
_SLIPS = {
    r"\s*/[/*]": "a comment in YAML must start with #",
    r"\s*```": "remove the Markdown fence",
    ".*:\u00a0": "the space after a colon is a no-break space",
}


class LineError(ValueError):
    """A fault in a file, at a line that is counted from 1."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def parse_yaml(text: str) -> Any:
    """The one document in `text`; None if there is none."""
    try:
        return _Builder(yaml.parse(text, _parser(text))).document()
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).splitlines()[0]) from None


def find_line(text: str, path: str) -> int | None:
    """The line of a field such as `inputs.mass[3]`, or else of the nearest one that encloses it."""
    try:
        node = yaml.compose(text, _parser(text))
    except yaml.YAMLError:  # A little of JSON is not YAML, such as a line break between a key and its colon.
        return None
    line, rest = None, f".{path}"
    while node and (step := _find_child(node, rest)):
        part, start, node = step
        line, rest = start.start_mark.line + 1, rest[len(part) :]
    return line


def _parser(text: str) -> Any:
    """libyaml is quicker, and takes a tab between values. Only PyYAML's own parser takes `{normal:}`."""
    return yaml.CBaseLoader if yaml.__with_libyaml__ and not re.search(r"\w:[,}]", text) else yaml.BaseLoader


def _find_child(node: yaml.Node, path: str) -> tuple[str, yaml.Node, yaml.Node] | None:
    """The first part of `path`, the node at which that starts in the file, and its value."""
    if isinstance(node, yaml.SequenceNode):
        index = re.match(r"\[(\d+)\]", path)
        if not index or int(index[1]) >= len(node.value):
            return None
        return index[0], node.value[int(index[1])], node.value[int(index[1])]
    # A name may have been respelt since it was read.
    for flags in (0, re.IGNORECASE):
        for key, value in _entries(node):
            if part := re.match(rf"\.{re.escape(key.value)}(?![^.\[])", path, flags):
                return part[0], key, value
    return None


def _entries(node: yaml.Node) -> Iterator[tuple[yaml.Node, yaml.Node]]:
    """A map's keys and values, and then those that `<<` merges into it."""
    entries = node.value if isinstance(node, yaml.MappingNode) else []
    yield from entries
    for key, value in entries:
        if key.value == "<<":
            for merged in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                yield from _entries(merged)


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchored: dict[str, tuple[Any, int]] = {}  # Each value, and its size with its aliases followed.
        self._values = 0
        self._aliased_values = 0

    def document(self) -> Any:
        documents: list[Any] = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                if documents:
                    raise _fault(event, "a second document starts here, but the file must hold only one")
                documents.append(self._value(next(self._events), "", 1))
        return documents[0] if documents else None

    def _value(self, event: Any, path: str, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag not in (None, "!"):
            raise _fault(event, f"YAML tags such as {event.tag} are not supported")
        if depth > MAX_DEPTH:
            raise _fault(event, TOO_DEEP)
        before = self._values
        self._values += 1
        if isinstance(event, yaml.ScalarEvent):
            self._values += len(event.value) // _TEXT_BYTES_PER_VALUE
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, f"{path}[{i}]", depth + 1) for i, item in enumerate(self._children())]
        else:
            value = self._mapping(path, depth)
        if event.anchor:
            self._anchored[event.anchor] = value, self._values - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchored:
            raise _fault(event, f"the alias *{event.anchor} refers to no value that ends before it")
        value, size = self._anchored[event.anchor]
        self._values += size
        self._aliased_values += size
        if self._aliased_values > _MAX_ALIASED_VALUES:
            raise _fault(event, f"aliases expand to more than {_MAX_ALIASED_VALUES} values")
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, path: str, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self._children():
            name = self._value(key, path, depth + 1)
            if isinstance(key, yaml.ScalarEvent):
                name = key.value
            if not name or not isinstance(name, str):
                raise _fault(key, f"{path or 'the file'} has a key that is not a name")
            place = f"{path}.{name}" if path else name
            if name in mapping:
                raise _fault(key, f"{place}: is given twice")
            value = self._value(next(self._events), place, depth + 1)
            if name == "<<":
                value = value if isinstance(value, list) else [value]
                if not all(isinstance(merged, dict | None) for merged in value):
                    raise _fault(key, f"{place}: must be a map of keys and values")
            mapping[name] = value
        for merged in filter(None, mapping.pop("<<", [])):
            mapping.update({name: value for name, value in merged.items() if name not in mapping})
        return mapping


def _scalar(event: yaml.ScalarEvent) -> object:
    text = event.value
    if "\ufffd" in text:
        raise _fault(event, "the text is not UTF-8")
    if event.style or event.tag:
        return text
    if not _NUMBER.fullmatch(text):
        return _WORDS.get(text, text)
    if _LEADING_ZERO.match(text):
        raise _fault(event, f"the number {text} must not have a leading zero")
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _fault(event: Any, cause: str) -> LineError:
    return LineError(event.start_mark.line + 1, cause)


def _explain(error: yaml.MarkedYAMLError, text: str) -> LineError:
    lines = text.removesuffix("\n").split("\n")[: error.problem_mark.line + 1 if error.problem_mark else 1]
    for number, line in enumerate(lines, 1):
        for slip, advice in _SLIPS.items():
            if re.match(slip, line):
                return LineError(number, f"not valid JSON or YAML: {advice}")
    cause = ", ".join(filter(None, [error.context, error.problem]))
    if "nesting depth" in cause:
        return LineError(len(lines), TOO_DEEP)
    if "quoted scalar" in cause and "found unexpected" in cause:
        cause = "a quote is never closed"
    elif "',' or ']'" in cause:
        cause = "a list lacks a comma or its closing ]"
    elif "',' or '}'" in cause:
        cause = "a map lacks a comma or its closing }"
    elif re.match(r" *\t", lines[-1]):
        cause += " (YAML is indented with spaces, not tabs)"
    return LineError(len(lines), f"not valid JSON or YAML: {cause}")
