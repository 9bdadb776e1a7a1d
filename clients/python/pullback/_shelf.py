"""Holds forward passes until their backward passes, for a framework that can carry only numbers."""

import itertools
import threading
import weakref

import numpy as np

from pullback._differentiable import Pass
from pullback._history import Recipe
from pullback._recovery import Handle
from pullback._types import Array

TOKEN_SHAPE = (2,)  # The numbers of the pass and of its scene.

# Compiled code does not say when it will never run a backward pass. A tape dropped too soon is rebuilt.
_MOST_UNOWNED = 64

_numbers = itertools.count(1)


class Shelf:
    def __init__(self) -> None:
        self._owned: dict[int, Pass] = {}
        self._unowned: dict[int, Pass] = {}  # Oldest first.
        self._recipes: weakref.WeakValueDictionary[int, Recipe] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()

    def put(self, done: Pass, *, is_owned: bool) -> Array:
        """Returns its token. One that is owned stays until `drop`."""
        number, tape = next(_numbers) % 2**32, done.tape
        with self._lock:
            scene = next((key for key, recipe in self._recipes.items() if recipe is tape.recipe), number)
            self._recipes[scene] = tape.recipe
            if not is_owned:
                # jax.checkpoint runs a forward pass twice, and uses only the second.
                earlier = list(self._unowned.items())
                for place, (key, other) in enumerate(reversed(earlier), 1):
                    is_repeat = other.tape.recipe is tape.recipe and other.tape.rollout == tape.rollout
                    if is_repeat or place >= _MOST_UNOWNED:
                        self._drop(key)
            (self._owned if is_owned else self._unowned)[number] = done
        return np.array([number, scene], np.uint32)

    def find(self, tokens: Array) -> Pass | None:
        """The pass that gave all of these tokens, one for each place along its leading axes."""
        numbers = tokens.reshape(-1, *TOKEN_SHAPE)[:, 0]
        done = self._owned.get(int(numbers[0])) or self._unowned.get(int(numbers[0]))
        is_whole = done is not None and done.stacking.count == len(numbers) and (numbers == numbers[0]).all()
        return done if is_whole else None

    def recipe_of(self, tokens: Array) -> Recipe | None:
        """The scene that their pass ran on, if that is still known."""
        return self._recipes.get(int(tokens.flat[1]))

    def drop(self, tokens: Array) -> None:
        """Safe inside a finaliser."""
        self._drop(int(tokens.flat[0]))

    def _drop(self, number: int) -> None:
        done = self._owned.pop(number, None) or self._unowned.pop(number, None)
        if done is not None:
            done.tape.release()


_shelves: weakref.WeakKeyDictionary[Handle, Shelf] = weakref.WeakKeyDictionary()


def shelf_of(handle: Handle) -> Shelf:
    return _shelves.setdefault(handle, Shelf())
