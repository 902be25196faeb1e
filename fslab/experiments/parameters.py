"""Check a notebook's parameters, which papermill takes on trust."""

from collections.abc import Mapping, MutableMapping
from difflib import get_close_matches
from itertools import takewhile
from typing import Any

_PLAIN = (bool, int, float, str, list, dict, type(None))  # all that papermill can inject
_MACHINERY = ("full", "jobs", "scheduler", "output")  # these cannot change a result


def check_parameters(
    defaults: Mapping[str, Any],
    namespace: MutableMapping[str, Any],
    **optional: type | tuple[type, ...],
) -> dict[str, Any]:
    """Refuse a misspelt or mistyped parameter, and return those on which the results depend.

    `defaults` is `dict(globals())` at the end of the parameters cell, and `namespace` is
    `globals()` in the next cell. A value must have its default's type, and a lone item is put in
    a list where one is expected. Where the default is None the value may be text, or of the type
    given here by name, as in `max_features=int`.
    """
    public = [name for name in namespace if name[0] != "_" and namespace[name] is not defaults]
    known = [
        name
        for name in public
        if type(defaults.get(name, ...)) in _PLAIN and name not in ("In", "Out")
    ]
    # Names keep the order of their definition, so the notebook's own later ones are left alone.
    added = (name for name in public if name not in defaults)
    for name in takewhile(lambda name: type(namespace[name]) in _PLAIN, added):
        hint = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, known, 1))
        raise ValueError(f"Unknown parameter {name!r}.{hint} There are: {', '.join(known)}.")
    for name in known:
        default, value = defaults[name], namespace[name]
        if default is None:
            fits = value is None or (isinstance(value, optional.get(name, str)) and value != "null")
        elif type(default) is list and _is_lone_item(value):
            fits, namespace[name] = _is_like([value], default), [value]
        else:
            fits = _is_like(value, default)
        if not fits:
            raise TypeError(
                f"Parameter {name!r} cannot be {value!r}; its default is {default!r}. "
                "papermill's -p turns lists, false and null into text: pass them with -y."
            )
    # A parameter that was given as an object in the cell itself counts too.
    names = [name for name in public if name in known or hasattr(defaults.get(name), "get_params")]
    parameters = {name: namespace[name] for name in names if name not in _MACHINERY}
    if changed := [name for name in parameters if repr(namespace[name]) != repr(defaults[name])]:
        print(
            f"You have changed: {', '.join(changed)}. The tables and figures below are yours, "
            'but the remarks headed "With the defaults" are not about them.'
        )
    return parameters


def _is_lone_item(value: Any) -> bool:
    if isinstance(value, str):
        return not set(value) & set("[{,")  # which would be a list that -p has turned into text
    return not isinstance(value, list)


def _is_like(value: Any, example: Any) -> bool:
    if type(example) is list and type(value) is list and example:
        return all(any(_is_like(item, other) for other in example) for item in value) or (
            isinstance(example[0], str) and all(isinstance(item, str | dict) for item in value)
        )
    return type(value) is type(example) or (type(value), type(example)) == (int, float)
