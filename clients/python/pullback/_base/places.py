"""Turns the path of a field in an error back into a line of its scene file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from pullback._base.errors import Error


@dataclass(frozen=True)
class Document:
    name: str
    places: Mapping[str, str]  # By a field's path, such as `scene.yaml:7`.

    def locate(self, error: Error) -> Error:
        """Puts the place of the field at fault, or of the nearest that encloses it, before the message."""
        # An unknown key is the value of the map that holds it.
        path = f"{error.field}.{error.value}" if error.reason == "UNKNOWN_NAME" else error.field
        while path and path not in self.places:
            path = re.sub(r"[.\[]?[^.\[]*\Z", "", path, count=1)
        error.args = (f"{self.places.get(path, self.name)}: {error}",)
        return error


def locate(error: Error, sources: Mapping[str, Document]) -> Error:
    """Adds the file and line to `error` if its field lies in one of `sources`, which are by path."""
    for path, document in sources.items():
        if f"{error.field}.".startswith((f"{path}.", f"{path}[")):
            return document.locate(error)
    return error
