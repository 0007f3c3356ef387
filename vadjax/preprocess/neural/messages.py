"""What passes between the two processes: named arrays, and nothing pickled."""

import io
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

Message = dict[str, np.ndarray]


def packed(arrays: Mapping[str, Any]) -> np.ndarray:
    """The arrays as the bytes of an npz file."""
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return np.frombuffer(buffer.getbuffer(), np.uint8)


def unpacked(data: np.ndarray | bytes) -> Message:
    return dict(np.load(io.BytesIO(bytes(data))))


def send(pipe: IO[bytes], arrays: Mapping[str, Any]) -> None:
    data = packed(arrays)
    pipe.write(len(data).to_bytes(8))
    pipe.write(data.data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Message:
    length = int.from_bytes(pipe.read(8))
    data = pipe.read(length)
    if not data or len(data) < length:
        raise EOFError
    return unpacked(data)
