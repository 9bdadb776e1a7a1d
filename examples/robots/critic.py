"""What running.py learns with: Adam, and a network that guesses the cost beyond a short rollout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Weights = dict[str, Array]

DISCOUNT = 0.99  # For each step.
TRUST = 0.95  # The λ of TD(λ): how much a target leans on the rollout, and not on the critic's own guess.


class Adam:
    """Changes `weights` in place."""

    def __init__(self, weights: Weights, beta1: float, beta2: float) -> None:
        self.weights, self.beta1, self.beta2, self.count = weights, beta1, beta2, 0
        self.mean = {name: np.zeros_like(value) for name, value in weights.items()}
        self.square = {name: np.zeros_like(value) for name, value in weights.items()}

    def step(self, gradients: Weights, rate: float) -> None:
        self.count += 1
        rate *= (1 - self.beta2**self.count) ** 0.5 / (1 - self.beta1**self.count)
        for name, gradient in gradients.items():
            self.mean[name] += (1 - self.beta1) * (gradient - self.mean[name])
            self.square[name] += (1 - self.beta2) * (gradient**2 - self.square[name])
            self.weights[name] -= rate * self.mean[name] / (np.sqrt(self.square[name]) + 1e-8)


class Critic:
    """The discounted mean of the costs after a state, by one layer of rectifiers."""

    def __init__(self, gains: Array, random: np.random.Generator, width: int = 128) -> None:
        self.gains = gains
        self.weights = {
            "w": random.normal(size=(len(gains), width)) / len(gains) ** 0.5,
            "b": random.normal(0, 0.5, width),
            "out": np.zeros(width),
            "bias": np.zeros(1),
        }
        self.adam = Adam(self.weights, 0.9, 0.99)

    def hidden(self, states: Array) -> Array:
        return np.asarray(states * self.gains @ self.weights["w"] + self.weights["b"]).clip(min=0)

    def value(self, hidden: Array) -> Array:
        return np.asarray(hidden @ self.weights["out"] + self.weights["bias"])

    def slope(self, states: Array) -> Array:
        """The value's gradient by each state."""
        return np.asarray((self.hidden(states) > 0) * self.weights["out"] @ self.weights["w"].T * self.gains)

    def learn(self, states: Array, costs: Array, random: np.random.Generator) -> None:
        """From rollouts: `states` is [member, frame, entry], and `costs` is [member, frame]."""
        values = self.value(self.hidden(states))
        targets = values.copy()
        for t in range(costs.shape[1] - 1, 0, -1):
            later = TRUST * targets[:, t] + (1 - TRUST) * values[:, t]
            targets[:, t - 1] = (1 - DISCOUNT) * costs[:, t] + DISCOUNT * later
        states, targets = np.concatenate(states[:, :-1]), targets[:, :-1].ravel()
        for part in np.array_split(random.permutation(len(targets)), 4):
            hidden = self.hidden(states[part])
            errors = self.value(hidden) - targets[part]
            inner = (hidden > 0) * np.outer(errors, self.weights["out"])
            gradients = {"w": (states[part] * self.gains).T @ inner, "b": inner.sum(axis=0)}
            self.adam.step(gradients | {"out": errors @ hidden, "bias": errors.sum(keepdims=True)}, 3e-3)
