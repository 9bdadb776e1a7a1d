"""Gives each name in a scene the letter case that its simulator or its model gives it.

The server takes no other. What is unknown or malformed is left as it is, for later checks to refuse.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from pullback._errors import Error
from pullback._spelling import describe_ambiguity, given_twice, matches
from pullback._types import Options
from pullback.v1 import schema_pb2

# Takes a value and its path, and returns it respelt.
_Rule = Callable[[Any, str], Any]

# A name in an expression with any `inputs.` or `outputs.` before it, and the bracket after a function.
_WORD = re.compile(r"(?<![\w.])([A-Za-z_][\w.]*)(\s*\()?", re.ASCII)
_OWN_WORDS = {"pi", "and", "or", "not"}


class Speller:
    """Knows a server's simulators. It makes their rules once, since a small call has little time to spare."""

    def __init__(self, simulators: Iterable[schema_pb2.Simulator]) -> None:
        self._simulators = {simulator.name: simulator for simulator in simulators}
        self._rules = {name: _scene(simulator) for name, simulator in self._simulators.items()}

    def respell(self, scene: Options) -> Options:
        """A copy of `scene`, whose own keys are in lower case already. Raises if a name could be several."""
        name = _name(self._simulators)(scene.get("simulator"), "simulator")
        if not isinstance(name, str) or name not in self._simulators:
            return scene
        respelt, simulator, rule = {**scene, "simulator": name}, self._simulators[name], self._rules[name]
        if name == "program":  # Its names are Python's, in which letter case counts.
            return respelt
        if simulator.takes_model and isinstance(scene.get("model"), Mapping):
            model = respelt["model"] = _respell_model(scene["model"])
            inputs = _variables(model) | {tensor.name for tensor in simulator.inputs}
            # A model may have inputs that its equations do not read, such as an M beside their m.
            given = _texts(scene.get("inputs")) | _texts(scene.get("batch"))
            inputs |= {key for key in given if given.issuperset(matches(key, inputs))}
            rule = _scene(simulator, inputs, _states(model))
        return dict(rule(respelt, ""))


def _scene(
    simulator: schema_pb2.Simulator, more_inputs: Iterable[str] = (), more_outputs: Iterable[str] = ()
) -> _Rule:
    inputs = {tensor.name for tensor in simulator.inputs}.union(more_inputs)
    outputs = {tensor.name for tensor in simulator.outputs}.union(more_outputs)
    an_input, an_output, expression = _name(inputs), _name(outputs), _expression(inputs, outputs)
    term = _record(expression, expression=expression, output=an_output, input=an_input, target_input=an_input)
    rule = _record(
        settings=_map({setting.name: _name(set(setting.choices)) for setting in simulator.settings}),
        inputs=_keys(inputs),
        batch=_keys(inputs),
        boxes=_each(_record(inputs=_keys(inputs))),
        wrt=_each(an_input),
        outputs=_each(_record(an_output, name=an_output)),
        objective=_each(term, expression),
        optimizer=_record(variables=_each(_record(an_input, input=an_input)), resample=_each(an_input)),
    )

    def respell(scene: Any, path: str) -> Any:
        respelt = rule(scene, path)
        if "cotangents" in respelt:
            results = _texts([_result_key(output) for output in _items(respelt.get("outputs"))])
            respelt["cotangents"] = _keys(results or outputs)(respelt["cotangents"], "cotangents")
        return respelt

    return respell


def _respell_model(model: Options) -> Any:
    """The equations define the user's own names, and stay: M may be an input that was forgotten, not m."""
    model = _keys(("state", "let", "flow", "events"))(model, "model")
    formulas = _keys(_states(model))
    direction = _name(("rising", "falling", "either"))
    event = _map({"when": _keep, "direction": direction, "set": formulas, "stop": _keep})
    return _record(flow=formulas, events=_each(event))(model, "model")


def _states(model: Options) -> set[str]:
    return _texts(_items(model.get("state")))


def _variables(model: Options) -> set[str]:
    """The inputs that a model names."""
    formulas = [model.get("flow"), model.get("let")]
    for event in _items(model.get("events")):
        if isinstance(event, Mapping):
            formulas += [[event.get("when")], event.get("set")]
    variables = _states(model)
    for group in formulas:
        for formula in _texts(list(group.values()) if isinstance(group, Mapping) else group):
            variables |= {name for name, bracket in _WORD.findall(formula) if not bracket}
    return variables - _texts(model.get("let")) - _OWN_WORDS - {"t"}


def _result_key(output: object) -> object:
    return output.get("label") or output.get("name") if isinstance(output, Mapping) else output


def _items(value: object) -> Collection[Any]:
    return value if isinstance(value, list | tuple) else ()


def _texts(value: object) -> set[str]:
    """The strings among a list's items or a mapping's keys."""
    return {
        item for item in (value if isinstance(value, Mapping) else _items(value)) if isinstance(item, str)
    }


def _keep(value: Any, path: str) -> Any:
    return value


def _name(known: Collection[str]) -> _Rule:
    def respell(name: Any, path: str) -> Any:
        found = matches(name, known) if isinstance(name, str) else []
        if len(found) > 1:
            message = f"{path}: {describe_ambiguity(name, found)}"
            rule = f"must be one of {', '.join(found)}"
            raise Error(message, reason="INVALID_VALUE", field=path, value=name, rule=rule)
        return found[0] if found else name

    return respell


def _expression(inputs: set[str], outputs: set[str]) -> _Rule:
    qualified = {f"inputs.{name}" for name in inputs} | {f"outputs.{name}" for name in outputs}
    variable = _name(inputs | outputs | qualified | _OWN_WORDS)

    def respell(text: Any, path: str) -> Any:
        if not isinstance(text, str):
            return text
        return _WORD.sub(lambda word: word[0].lower() if word[2] else variable(word[1], path), text)

    return respell


def _keys(known: Collection[str]) -> _Rule:
    """For a mapping whose keys are names."""

    def respell(mapping: Any, path: str) -> Any:
        if not isinstance(mapping, Mapping) or all(key in known for key in mapping):
            return mapping
        names: dict[str, str] = {}
        for key in sorted(_texts(mapping).difference(known)):
            name = _name(known)(key, f"{path}.{key}")
            if name != key and (name in mapping or name in names.values()):
                raise given_twice(f"{path}.{key}")
            names[key] = name
        return {names.get(key, key): value for key, value in mapping.items()}

    return respell


def _record(short_form: _Rule = _keep, /, **rules: _Rule) -> _Rule:
    """For a mapping with a rule for some of its keys' values, or for a name that stands in its place."""

    def respell(value: Any, path: str) -> Any:
        if not isinstance(value, Mapping):
            return short_form(value, path)
        prefix = f"{path}." if path else ""
        return {key: rules[key](item, prefix + key) if key in rules else item for key, item in value.items()}

    return respell


def _map(rules: Mapping[str, _Rule]) -> _Rule:
    """As `_record`, with the keys respelt first."""
    keys, values = _keys(rules), _record(**rules)
    return lambda value, path: values(keys(value, path), path)


def _each(rule: _Rule, short_form: _Rule = _keep) -> _Rule:
    """For a list, or for one value that stands in its place."""

    def respell(items: Any, path: str) -> Any:
        if not isinstance(items, list | tuple):
            return short_form(items, path)
        return [rule(item, f"{path}[{index}]") for index, item in enumerate(items)]

    return respell
