"""Turns a JSON or YAML file into plain values, for the functions that have no server to read it."""

import json
import re
from typing import Any, ClassVar

import yaml

_MAX_VALUES = 4_000_000
_COMMENT = r"//[^\n]*|(?<!\S)#[^\n]*|/\*.*?\*/"
_START_OF_JSON = re.compile(rf"(?:\s|{_COMMENT})*?\{{", re.DOTALL)
_QUOTED = r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
_JSON_TOKEN = re.compile(rf"{_QUOTED}|{_COMMENT}|\t", re.DOTALL)
_BARE_KEY = re.compile(rf"{_QUOTED}|:(?<=\w:)(?=[,}}])")  # libyaml needs a space in {normal:}.


class _Loader(yaml.CSafeLoader):
    """For YAML 1.2. PyYAML's own rules are those of 1.1, in which `1e-3` is a string and `on` is true."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_document(self, node: yaml.Node) -> Any:
        _count(node, {})
        return super().construct_document(node)


for _tag, _pattern in {
    "null": "|~|null|Null|NULL",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF)|Infinity)",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)


def parse(data: bytes) -> Any:
    """Raises ValueError if it is not one document."""
    # A comment may be in any encoding.
    text = re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data), "replace"))
    # The first test spares a large, plain file the search.
    if any(mark in text for mark in "/#\t") and _START_OF_JSON.match(text):
        text = _JSON_TOKEN.sub(lambda token: token[1] or re.sub(".", " ", token[0]), text)
    try:
        return json.loads(text, object_pairs_hook=_as_dict)
    except (json.JSONDecodeError, RecursionError):
        pass
    try:
        return yaml.load(_BARE_KEY.sub(lambda token: token[1] or ": ", text), _Loader)
    except RecursionError:
        raise ValueError("it is nested too deep, or an alias refers to a value that holds it") from None
    except yaml.YAMLError as error:
        raise ValueError("not valid JSON or YAML: " + re.sub(r'\s+in "<.*?>"', "", str(error))) from None


def _as_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Both libraries would let the later of two equal keys win."""
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise ValueError(f"the key `{key}` is given twice")
        values[key] = value
    return values


def _count(node: yaml.Node, counts: dict[yaml.Node, int]) -> int:
    """The values in `node` with its aliases followed."""
    if isinstance(node, yaml.ScalarNode):
        return 1
    if node not in counts:
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _as_dict([(str(key.value), value) for key, value in node.value])
            children = [child for pair in node.value for child in pair]
        counts[node] = 1 + sum(_count(child, counts) for child in children)
    elif counts[node] > _MAX_VALUES:
        raise ValueError(f"aliases expand to more than {_MAX_VALUES} values")
    return counts[node]
