"""What a sensor saves to go on from later: named arrays, which an npz file can hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np

State = dict[str, np.ndarray]


def flattened(**parts: Any) -> State:
    """Copies of arrays, numbers and text. The entries of a dict go under "its name/theirs"."""
    state: State = {}
    for name, part in parts.items():
        if isinstance(part, Mapping):
            state |= {f"{name}/{key}": array for key, array in flattened(**part).items()}
        else:
            state[name] = np.array(part)
            if state[name].dtype == object:
                raise TypeError(f"{name} cannot be saved: it is no array, number or text")
    return state


def nested(state: State) -> dict[str, Any]:
    """Copies of the parts that `flattened` was given, but for empty dicts."""
    parts: dict[str, Any] = {}
    for key, array in state.items():
        *path, name = key.split("/")
        holder = parts
        for step in path:
            holder = holder.setdefault(step, {})
        holder[name] = array.copy() if array.ndim else array.item()
    return parts
