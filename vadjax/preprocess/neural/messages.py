"""What passes between the two processes: named arrays, and nothing pickled."""

import io
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

Message = dict[str, np.ndarray]


def send(pipe: IO[bytes], arrays: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    data = buffer.getbuffer()
    pipe.write(len(data).to_bytes(8))
    pipe.write(data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Message:
    length = int.from_bytes(pipe.read(8))
    data = pipe.read(length)
    if not data or len(data) < length:
        raise EOFError
    return dict(np.load(io.BytesIO(data)))
