"""The weights in runs of format 1. Those of the TAE, the LAE and users' networks are unchanged."""

from vadjax.methods.interface import State

RNN_NAMES = {
    "read.kernel": "cell.dense_i.kernel",
    "read.bias": "cell.dense_i.bias",
    "recur": "cell.dense_h.kernel",
    "write.kernel": "readout.kernel",
    "write.bias": "readout.bias",
}


def migrated(method: str, state: State) -> State:
    """The state of `config.method` in today's form. One that has it already stays as it is."""
    if method not in ("vae", "rrnn", "crnn"):
        return state
    weights = dict(state["model"]["weights"])
    for name, array in state["model"]["weights"].items():
        if name in RNN_NAMES:  # The state stood on the right of the recurrent matrix.
            weights[RNN_NAMES[name]] = weights.pop(name).T if name == "recur" else weights.pop(name)
        elif name.startswith("down.") and array.ndim == 2:  # Taps by inputs, then outputs.
            weights[name] = array.reshape(3, 3, -1, array.shape[1])
        elif name.startswith("up.") and array.ndim == 2:  # Inputs, then mirrored taps by outputs.
            weights[name] = array.reshape(len(array), 3, 3, -1).transpose(1, 2, 0, 3)[::-1, ::-1]
    return state | {"model": state["model"] | {"weights": weights}}
