"""Random programs that overwrite, scatter, branch and loop. Run it with a time in seconds to try many."""

import random
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import in_python
import numpy as np
import pullback

DECLARATIONS = """\
a: State[N]
b: State[N]
p: State[N, D]
g: State[H, W]
s: State
w: Input[N]
c: Input[3]
q: Input
drive: Input[steps, 2]
ids: IntInput[N]
f: Field[N]
row: Field[N, 3]
m: Field[H, W]
z: Field
guess: Field[N]
misfit: Field[N]
total: Output
seen: Output[N]
"""
AXES = {
    **dict.fromkeys(["a", "b", "w", "f", "seen"], ("N",)),
    **dict.fromkeys(["s", "q", "z", "total"], ()),
    **dict.fromkeys(["g", "m"], ("H", "W")),
    **{"p": ("N", "D"), "c": ("3",), "row": ("N", "3")},
}
STATES, INPUTS, FIELDS, OUTPUTS = (
    ["a", "b", "p", "g", "s"],
    ["w", "c", "q"],
    ["f", "row", "m", "z"],
    ["total", "seen"],
)


@dataclass
class Scope:
    """What may be used at one place."""

    read: list
    add: list
    store: list
    own: list = field(default_factory=list)  # Arrays that only the loop's own indices may touch.
    indices: dict = field(default_factory=dict)  # Of the parallel loop, by axis.
    reals: list = field(default_factory=list)
    changeable: list = field(default_factory=list)
    vectors: list = field(default_factory=list)
    wholes: list = field(default_factory=list)
    exits: list = field(default_factory=list)
    calls: bool = True

    def inner(self, **changes):
        copies = {name: list(getattr(self, name)) for name in ("reals", "changeable", "vectors", "wholes")}
        return replace(self, **{**copies, **changes})


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.names = 0

    def chance(self, share):
        return self.random.random() < share

    def one_of(self, *ways):
        return self.pick([way for way in ways if way])()

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def number(self):
        return f"{self.random.uniform(-1, 1):.3f}"

    def whole(self, scope):
        return self.one_of(
            lambda: str(self.random.randrange(7)),
            scope.wholes and (lambda: self.pick(scope.wholes)),
            scope.wholes and (lambda: f"({self.pick(scope.wholes)} * 3 - {self.pick(scope.wholes)} // 2)"),
            "N" in scope.indices and (lambda: f"ids[{scope.indices['N']}]"),
            lambda: f"int(floor(4 * sin({self.real(scope, 0)}) + 0.3141))",
        )

    def index(self, scope, axis):
        own = scope.indices.get(axis)
        if own and self.chance(0.75):
            shifts = [f"({own} + 1) % {axis}", f"({own} - 2) % {axis}", f"max({own} - 1, 0)"]
            return self.pick([own, own, *shifts, f"({own} + 1 if {own} < {axis} - 1 else 0)"])
        return self.pick(["0", f"{axis} - 1"]) if self.chance(0.5) else f"{self.whole(scope)} % {axis}"

    def element(self, scope, array, axes=None):
        own = scope.indices if array in scope.own else {}
        indices = [own.get(axis) or self.index(scope, axis) for axis in axes or AXES[array]]
        return f"{array}[{', '.join(indices)}]" if indices else array

    def condition(self, scope):
        return self.one_of(
            lambda: f"{self.real(scope, 1)} {self.pick(['<', '>='])} {self.number()}1",
            lambda: f"{self.real(scope, 0)} > {self.number()}7",
            lambda: f"{self.whole(scope)} % 3 {self.pick(['==', '!=', '<'])} 1",
            lambda: f"({self.real(scope, 0)} < 0.123 {self.pick(['and', 'or not'])} {self.whole(scope)} > 2)",
        )

    def vector(self, scope):
        return self.one_of(
            "p" in scope.read and (lambda: self.element(scope, "p", ("N",))),
            scope.vectors and (lambda: self.pick(scope.vectors)),
            scope.vectors and (lambda: f"sin({self.pick(scope.vectors)} * {self.real(scope, 0)})"),
            lambda: f"(zeros(D) + {self.real(scope, 0)})",
        )

    def matrix(self, scope):
        return f"(eye(D) + 0.2 * outer(sin({self.vector(scope)}), cos({self.vector(scope)})))"

    def real(self, scope, depth=2):
        if depth == 0:
            return self.one_of(
                self.chance(0.3) and self.number,
                scope.reals and (lambda: self.pick(scope.reals)),
                *[lambda: self.element(scope, self.pick(scope.read))] * 2,
            )

        def part():
            return self.real(scope, depth - 1)

        def guarded():
            x = part()
            return f"(log({x} - 0.0111) if {x} > 0.2111 else {part()})"

        rare = self.chance(0.15)
        return self.one_of(
            part,
            *[lambda: f"({part()} {self.pick('+-*')} {part()})"] * 4,
            lambda: f"{self.pick(['sin', 'cos', 'tanh'])}({part()})",
            lambda: f"{self.pick(['sqrt', 'log'])}(1 + {part()} ** 2)",
            lambda: f"({part()} / (1 + exp(tanh({part()}))))",
            lambda: f"{self.pick(['min', 'max'])}({part()}, {self.number()}3)",
            lambda: f"({part()} if {self.condition(scope)} else {part()})",
            guarded,
            lambda: f"dot({self.vector(scope)}, {self.vector(scope)})",
            scope.vectors and (lambda: f"{self.pick(scope.vectors)}[{self.index(scope, 'D')}]"),
            scope.calls and (lambda: f"helper({part()}, {part()})"),
            rare and scope.calls and (lambda: f"sum(grad(energy)(sin({self.vector(scope)}), {part()}))"),
            rare and (lambda: f"(2 + sin({part()})) ** {self.pick(['1.7', f'cos({part()})'])}"),
            rare and (lambda: f"atan2({part()}, 2 + sin({part()}))"),
            rare and (lambda: f"{self.pick(['polar', 'inv'])}({self.matrix(scope)})[0, 1]"),
            rare and (lambda: f"spectral({self.matrix(scope)}, lambda x: log(x) * sum(x))[1, 0]"),
        )

    def bounded(self, scope):
        return self.pick([f"sin({self.real(scope)})", f"0.5 * {self.real(scope, 0)}"])

    def block(self, scope, depth, most=3):
        lines = [line for _ in range(self.random.randint(1, most)) for line in self.statement(scope, depth)]
        return ["    " + line for line in lines]

    def statement(self, scope, depth):
        def define(names, value):
            names.append(self.name())
            if names is scope.reals:
                scope.changeable.append(names[-1])
            return [f"{names[-1]} = {value}"]

        def write(arrays, symbols):
            array = self.pick(arrays)
            if array == "p" and self.chance(0.5):
                return [f"{self.element(scope, 'p', ('N',))} {self.pick(symbols)} sin({self.vector(scope)})"]
            return [f"{self.element(scope, array)} {self.pick(symbols)} {self.bounded(scope)}"]

        def branch():
            lines = [f"if {self.condition(scope)}:", *self.block(scope.inner(), depth - 1)]
            if scope.exits and self.chance(0.4):
                lines.append("    " + self.pick(scope.exits).format(self.bounded(scope)))
            return lines + (["else:", *self.block(scope.inner(), depth - 1)] if self.chance(0.5) else [])

        def loop():
            counter = self.name()
            exits = ["break", "continue", *[way for way in scope.exits if way.startswith("return")]]
            inner = scope.inner(wholes=[*scope.wholes, counter], exits=exits)
            if self.chance(0.3):
                start = [
                    f"{counter} = 0",
                    f"while {counter} < 4 and {self.condition(scope)}:",
                    f"    {counter} += 1",
                ]
                return start + self.block(inner, depth - 1)
            bounds = self.pick(
                ["2", "3", "7, 0, -3", f"{self.whole(scope)} % 5", f"1, {self.whole(scope)} % 4"]
            )
            return [f"for {counter} in range({bounds}):", *self.block(inner, depth - 1)]

        def change(target):
            return [f"{target} {self.pick(['=', '+=', '*=', '-='])} {self.bounded(scope)}"]

        serial = not scope.indices and scope.store
        return self.one_of(
            lambda: define(scope.reals, self.pick(["0", self.bounded(scope), self.bounded(scope)])),
            self.chance(0.5) and (lambda: define(scope.vectors, self.vector(scope))),
            scope.changeable and (lambda: change(self.pick(scope.changeable))),
            scope.vectors
            and scope.indices
            and (lambda: change(f"{scope.vectors[-1]}[{self.index(scope, 'D')}]")),
            *[scope.add and (lambda: write(scope.add, ["+=", "-="]))] * 2,
            *[scope.store and (lambda: write(scope.store, ["=", "=", "*="]))] * 2,
            *[depth > 0 and branch, depth > 0 and loop],
            *[serial and (lambda: self.parallel(scope))] * 6,
        )

    def parallel(self, scope):
        indices = {axis: self.name() for axis in self.pick([("N",), ("N",), ("H", "W")])}
        inner = Scope([], [], [], indices=indices, reals=list(scope.reals), exits=["continue"])
        inner.wholes = [*scope.wholes, *indices.values()]
        for array in dict.fromkeys(scope.read + scope.store):
            can_own = AXES[array][: len(indices)] == tuple(indices)
            use = (
                self.pick(["read", "read", "add", *["own"] * 3 * can_own]) if array in scope.store else "read"
            )
            for uses in {"read": ["read"], "add": ["add"], "own": ["read", "add", "store", "own"]}[use]:
                getattr(inner, uses).append(array)
        return [
            f"for {', '.join(indices.values())} in parallel({', '.join(indices)}):",
            *self.block(inner, 2, 5),
        ]

    def program(self, solves):
        helper = Scope(
            INPUTS, [], [], reals=["x", "y"], changeable=["x", "y"], exits=["return {}"], calls=False
        )
        arrays = STATES + FIELDS
        step = Scope(arrays + INPUTS, arrays, arrays, reals=["t", "drive[k, 1]"], wholes=["k"])
        observe = Scope(arrays + INPUTS + OUTPUTS, FIELDS + OUTPUTS, FIELDS + OUTPUTS)
        trips = self.pick(["2", "int(2.5 + sin(y))"])
        return "\n".join(
            [
                DECLARATIONS,
                "def helper(x, y):",
                *self.block(helper, 2),
                f"    return {self.bounded(helper)}",
                "def energy(x, y):",
                "    e = norm(x + 3) if y > 0.2345 else q * x[0] * x[1]",
                f"    for _ in range({trips}):",
                "        e = sin(e * tanh(y)) + dot(x, x) * c[1]",
                "    return e",
                "def balance():",
                "    for i in parallel(N):",
                "        f[ids[i]] += 0.5 * sin(guess[i]) / N",
                "        misfit[i] = guess[i] - a[i] * w[i]",
                "    for i in parallel(N - 1):",
                "        misfit[i + 1] += 0.1 * sin(guess[i] + f[i]) * tanh(s)",
                "def step(k, t):",
                *self.block(step, 2, 4),
                *[
                    "    solve(balance, guess, misfit)",
                    "    for i in parallel(N):",
                    "        b[i] += guess[i]",
                ]
                * solves,
                *self.block(step, 2, 4),
                "def observe():",
                *self.block(observe, 1),
                "    total += seen[0]",
            ]
        )


def make(seed):
    """A scene, and its sizes."""
    writer, numbers = Writer(seed), np.random.default_rng(seed)
    n, h, w = writer.pick(
        [(1, 1, 1), (3, 2, 3), (7, 5, 6), (16, 3, 16), (53, 4, 21), (64, 19, 3), (700, 20, 32)]
    )
    sizes = {"N": n, "H": h, "W": w, "D": writer.pick([2, 3]), "3": 3}
    inputs = {name: numbers.uniform(-1, 1, [sizes[axis] for axis in AXES[name]]) for name in STATES + INPUTS}
    inputs |= {"drive": numbers.uniform(-1, 1, (2, 2)), "ids": numbers.integers(0, n, n)}
    if writer.chance(0.3):
        inputs["w"] = inputs["w"][0]
    model = {"source": writer.program(solves=n < 60 and writer.chance(0.2))}
    return {
        "simulator": "program",
        "model": model,
        "settings": {"steps": 2, "dt": 0.3},
        "inputs": inputs,
    }, sizes


def inner_product(a, b):
    return sum(np.sum(a[name] * b[name]) for name in a)


@contextmanager
def imitated_gpu():
    """A client of a server whose device imitates a GPU."""
    command = Path(__file__).resolve().parents[2] / "build/bin/pullback_gpu_like_server"
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server,
        pullback.connect(server.stdout.readline().strip()) as client,
    ):
        yield client


def check(client, seed, on_gpu=False):
    scene, sizes = make(seed)
    inputs, numbers = scene["inputs"], np.random.default_rng(seed)
    real = [name for name in inputs if name != "ids"]
    wrt = real if seed % 2 else list(numbers.choice(real, 2, replace=False))
    direction = {name: numbers.normal(size=np.shape(inputs[name])) for name in wrt}
    with client.session(scene) as session, session.rollout(frames=[1, 2], keep_tape=True) as run:
        for name, expected in in_python.run(scene["model"]["source"], sizes, inputs, 2, 0.3).items():
            np.testing.assert_allclose(run.outputs[name], expected, rtol=1e-6, atol=1e-6, err_msg=name)
        cotangents = {name: numbers.normal(size=values.shape) for name, values in run.outputs.items()}
        gradients = run.vjp(cotangents, wrt=wrt)
        slope = inner_product(direction, gradients)
        np.testing.assert_allclose(inner_product(cotangents, run.jvp(direction)), slope, rtol=1e-8, atol=1e-8)

        def loss(step):
            moved = {name: inputs[name] + step * direction[name] for name in wrt}
            return inner_product(cotangents, session.rollout(inputs=moved, frames=[1, 2]).outputs)

        # The longer steps may cross a jump, and the shorter drown in rounding.
        errors = [abs((loss(h) - loss(-h)) / (2 * h) - slope) for h in (1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10)]
        assert min(errors) <= 1e-4 * max(1, abs(slope)), f"finite differences are off by {errors} of {slope}"

        if seed % 3 == 0:
            others = numbers.uniform(-1, 1, (4, sizes["N"]))
            together = session.evaluate(
                batch={"a": np.vstack([others, inputs["a"][None]])},
                frames=[1, 2],
                cotangents={name: np.stack([values] * 5) for name, values in cotangents.items()},
                wrt=wrt,
                by_member=True,
            )
            for name, values in run.outputs.items():
                np.testing.assert_array_equal(together.outputs[name][4], values, err_msg=name)
            # A GPU adds adjoints in any order.
            for name, values in gradients.items():
                rounding = 1e-10 * max(1, np.abs(values).max()) * on_gpu
                np.testing.assert_allclose(together.gradients[name][4], values, 0, rounding, err_msg=name)


if __name__ == "__main__":
    device = next((word for word in sys.argv[1:] if word in ("gpu", "cuda")), "cpu")
    numbers = [word for word in sys.argv[1:] if word != device]
    first = seed = int(numbers[1]) if numbers[1:] else random.randrange(10**9)
    end = time.monotonic() + float(numbers[0])
    with imitated_gpu() if device == "gpu" else pullback.local(device=device) as client:
        while time.monotonic() < end:
            try:
                check(client, seed, device != "cpu")
            except (AssertionError, pullback.Error) as error:
                print(f"seed {seed}: {str(error).strip()[:400]}", flush=True)
            seed += 1
    print(f"tried the seeds from {first} to {seed - 1}")
