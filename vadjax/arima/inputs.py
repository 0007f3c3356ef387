"""The limits on orders and lengths, and the checks on what callers pass."""

import math
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vadjax.arima.lanes import is_traced, namespace, padded
from vadjax.core.errors import InputError

MAX_LAGS = 12
MAX_DIFFERENCES = 8
MAX_LENGTH = 1 << 18
SHORTEST_BUFFER = 64


def checked_count(value: Any, name: str, low: int, high: int) -> int:
    if is_traced(value):
        raise InputError(f"{name} must be known while tracing; mark it static")
    number = np.asarray(value)
    if number.shape or number.dtype.kind not in "iu" or not low <= number <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(number)


def checked_order(order: Any) -> tuple[int, int, int]:
    try:
        p, d, q = order
    except (TypeError, ValueError):
        raise InputError(f"an order is three numbers (p, d, q), not {order!r}") from None
    return (
        checked_count(p, "p", 0, MAX_LAGS),
        checked_count(d, "d", 0, MAX_DIFFERENCES),
        checked_count(q, "q", 0, MAX_LAGS),
    )


def as_array(values: Any, name: str, kinds: str = "biuf") -> Any:
    try:
        array: Any = jnp.asarray(values) if is_traced(values) else np.ma.asarray(values)
    except ValueError:
        raise InputError(f"{name} is ragged; pad it to one length and pass lengths=") from None
    if array.dtype.kind not in kinds and not ("f" in kinds and array.dtype == jnp.bfloat16):
        raise InputError(
            f"{name} must hold {'real' if 'f' in kinds else 'whole'} numbers, not {array.dtype}"
        )
    if not np.ma.is_masked(array):
        return namespace(array).asarray(array)
    if "f" not in kinds:
        raise InputError(f"{name} has masked values")
    return np.where(array.mask, np.float32(np.nan), array.data)


def as_series(series: Any) -> Any:
    """In float32, unless it is float64 and JAX has 64 bits switched on."""
    series = as_array(series, "series")
    if not series.ndim:
        raise InputError("series needs a time axis, which is its last")
    wide = series.dtype == np.float64 or (series.dtype.kind != "f" and series.dtype.itemsize == 8)
    return series.astype(jax.dtypes.canonicalize_dtype(np.float64 if wide else np.float32))


def as_rows(series: Any, lengths: Any) -> tuple[Any, Any, tuple[int, ...]]:
    """One row for each series, the lengths, and the batch shape.

    Time is padded to a power of four, so that new lengths seldom compile a new program.
    """
    series = as_series(series)
    batch, time = series.shape[:-1], series.shape[-1]
    checked_count(time, "the length of a series", 1, MAX_LENGTH)
    lengths = as_array(time if lengths is None else lengths, "lengths", "iu")
    if not is_traced(lengths) and ((lengths < 0) | (lengths > time)).any():
        raise InputError(f"lengths must be from 0 to {time}, the size of the time axis")
    lengths = per_row(lengths.astype(np.int32).clip(0, time), batch, "lengths")
    buffer = max(SHORTEST_BUFFER, 4 ** math.ceil(math.log2(time) / 2))
    return padded(series.reshape(-1, time), buffer, axis=1), lengths, batch


def is_gap(series: Any, lengths: Any) -> Any:
    xp = namespace((series, lengths))
    return xp.isnan(series) & (xp.arange(series.shape[1]) < lengths[:, None])


def split_by_gaps(function: Callable[[bool, Any], Any], rows: Any) -> Any:
    """`function(gaps, rows)` on the rows with gaps and on the others. Series and lengths lead."""
    gapped = is_gap(*rows[:2]).any(1)
    if not gapped.any() or gapped.all():
        return function(bool(gapped.any()), rows)
    parts = [
        function(kind, jax.tree.map(itemgetter(gapped == kind), rows)) for kind in (False, True)
    ]
    place = np.argsort(np.argsort(gapped, kind="stable"))
    return jax.tree.map(lambda *pieces: np.concatenate(pieces)[place], *parts)


def per_row(array: Any, batch: tuple[int, ...], name: str, own_axes: int = 0) -> Any:
    """Broadcasts all but an array's last `own_axes` axes to the batch, and flattens those."""
    own = array.shape[array.ndim - own_axes :]
    try:
        array = namespace(array).broadcast_to(array, batch + own)
    except ValueError:
        raise InputError(
            f"{name} has shape {array.shape}, which does not suit a batch of {batch}"
        ) from None
    return array.reshape(math.prod(batch), *own)


def from_rows(result: Any, batch: tuple[int, ...]) -> Any:
    return jax.device_put(jax.tree.map(lambda x: x.reshape(batch + x.shape[1:]), result))
