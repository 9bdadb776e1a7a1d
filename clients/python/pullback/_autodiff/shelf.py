"""Holds forward passes until their backward passes, for a framework that can carry only numbers."""

import itertools
import threading
import weakref

import numpy as np

from pullback._autodiff.passes import Pass
from pullback._base.types import Array
from pullback._calls.history import Recipe
from pullback._calls.recovery import Handle

TOKEN_SHAPE = (3,)  # The numbers of the pass, of its scene and of a place along its leading axes.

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
        """Returns its tokens. One that is owned stays until `drop`."""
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
        return _tokens(number, scene, done.stacking.count).reshape(done.stacking.lead + TOKEN_SHAPE)

    def find(self, tokens: Array) -> Pass | None:
        """The pass that gave just these tokens, in this order."""
        number, scene = int(tokens.flat[0]), int(tokens.flat[1])
        done = self._owned.get(number) or self._unowned.get(number)
        if done is None or not np.array_equal(
            tokens.reshape(-1, *TOKEN_SHAPE), _tokens(number, scene, done.stacking.count)
        ):
            return None
        return done

    def recipe_of(self, tokens: Array) -> Recipe | None:
        """The scene that their pass ran on, if that is still known."""
        scenes = np.unique(tokens[..., 1])
        return self._recipes.get(int(scenes[0])) if len(scenes) == 1 else None

    def drop(self, tokens: Array) -> None:
        """Safe inside a finaliser."""
        self._drop(int(tokens.flat[0]))

    def _drop(self, number: int) -> None:
        done = self._owned.pop(number, None) or self._unowned.pop(number, None)
        if done is not None:
            done.tape.release()


def _tokens(number: int, scene: int, count: int) -> Array:
    return np.stack(np.broadcast_arrays(number, scene, np.arange(count)), -1).astype(np.uint32)


_shelves: weakref.WeakKeyDictionary[Handle, Shelf] = weakref.WeakKeyDictionary()


def shelf_of(handle: Handle) -> Shelf:
    return _shelves.setdefault(handle, Shelf())
