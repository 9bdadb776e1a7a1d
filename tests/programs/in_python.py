"""Runs a program in CPython, whose meaning it has. This shares no code with the compiler."""

import ast
import copy
import math

import numpy as np


class Array:
    """A declared array: a read is a copy, and a negative index is an error."""

    def __init__(self, values):
        self.values = values

    def __getitem__(self, index):
        return copy.copy(self.values[self.checked(index)])

    def __setitem__(self, index, value):
        self.values[self.checked(index)] = value

    @staticmethod
    def checked(index):
        if np.min(index) < 0:
            raise IndexError(index)
        return index


class ByValue(ast.NodeTransformer):
    """Makes declared names global, and vectors values."""

    def __init__(self, declared):
        self.declared = declared

    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        node.body.insert(0, ast.Global(sorted(self.declared - {argument.arg for argument in node.args.args})))
        return node

    def visit_AugAssign(self, node):
        old = ast.parse(ast.unparse(node.target), mode="eval").body
        return self.visit_Assign(ast.Assign([node.target], ast.BinOp(old, node.op, node.value), lineno=0))

    def visit_Assign(self, node):
        target = node.targets[0]
        if isinstance(target, ast.Subscript) and target.value.id not in self.declared:
            return [ast.parse(f"{target.value.id} = 1.0 * {target.value.id}").body[0], node]
        return node


def grad(function):
    def by_differences(x, *rest):
        x = np.asarray(x, float)
        moves = 1e-3 * np.eye(x.size).reshape(x.size, *x.shape)
        weights = {1: 45, 2: -9, 3: 1}
        slopes = [
            sum(
                w * (function(x + n * move, *rest) - function(x - n * move, *rest))
                for n, w in weights.items()
            )
            for move in moves
        ]
        return np.reshape(slopes, x.shape) / 60e-3

    return by_differences


def rotations_and_stretches(matrix):
    left, stretches, right = np.linalg.svd(matrix)
    if np.linalg.det(matrix) < 0:
        left[:, -1] *= -1
        stretches[-1] *= -1
    return left, stretches, right


def spectral(matrix, function, *rest):
    left, stretches, right = rotations_and_stretches(matrix)
    return left @ np.diag(function(stretches, *rest)) @ right


FUNCTIONS = {
    **{name: getattr(np, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tanh", "floor")},
    **{name: getattr(np, name) for name in ("sum", "dot", "outer", "eye")},
    "parallel": lambda *sizes: range(*sizes) if len(sizes) == 1 else np.ndindex(*sizes),
    "atan2": np.arctan2,
    "pi": math.pi,
    "vec": lambda *parts: np.hstack(parts),
    "mat": lambda *rows: np.array(rows),
    "zeros": lambda *shape: np.zeros(shape),
    "norm": np.linalg.norm,
    "det": np.linalg.det,
    "inv": np.linalg.inv,
    "polar": lambda matrix: spectral(matrix, np.ones_like),
    "spectral": spectral,
    "grad": grad,
}


def run(source, sizes, inputs, steps, dt):
    """The states and outputs after each step."""
    tree = ast.parse(source)
    names = {**FUNCTIONS, **sizes, "steps": steps, "dt": dt}
    kinds, shapes = {}, {}
    for node in [node for node in tree.body if isinstance(node, ast.AnnAssign)]:
        kind, _, axes = ast.unparse(node.annotation).partition("[")
        kinds[node.target.id], shapes[node.target.id] = kind, eval(f"[{axes or ']'}", names)
    tree.body = [node for node in tree.body if not isinstance(node, ast.AnnAssign)]
    exec(compile(ast.fix_missing_locations(ByValue(set(kinds)).visit(tree)), "program", "exec"), names)

    def put(name, value):
        values = np.array(np.broadcast_to(value, shapes[name]), int if kinds[name] == "IntInput" else float)
        names[name] = Array(values) if values.ndim else values.item()

    def get(name):
        return np.array(names[name].values if shapes[name] else names[name])

    def clear():
        for name in [name for name, kind in kinds.items() if kind in ("Field", "Output")]:
            put(name, 0)

    def solve(fill, unknown, residual):
        """By fixed-point iteration, so the Jacobian must be near the identity."""
        start = {name: get(name) for name in kinds if names[name] not in (unknown, residual)}
        for _ in range(200):
            for name, value in start.items():
                put(name, value)
            residual.values[...] = 0
            fill()
            if np.abs(residual.values).max() < 1e-13:
                return
            unknown.values -= residual.values
        raise ArithmeticError("no root")

    names["solve"] = solve
    for name, value in inputs.items():
        put(name, value)
    frames = []
    for k in range(steps):
        clear()
        names["step"](k, k * dt)
        clear()
        names.get("observe", lambda: None)()
        frames.append({name: get(name) for name, kind in kinds.items() if kind in ("State", "Output")})
    return {name: np.array([frame[name] for frame in frames]) for name in frames[0]}
