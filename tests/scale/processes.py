"""Real processes for the tests: with several devices, as hosts on loopback, or doomed to die."""

import functools
import os
import runpy
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

LOOPBACK = "127.0.0.1"


def free_address():
    with socket.create_server((LOOPBACK, 0)) as server:
        return f"{LOOPBACK}:{server.getsockname()[1]}"


def run_at_once(*commands, devices=1):
    """Runs each command, a module and its flags, and gives the finished processes."""
    environment = {name: text for name, text in os.environ.items() if "_proxy" not in name.lower()}
    environment |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    with ExitStack() as stack:
        started = []
        for command in commands:
            files = [stack.enter_context(TemporaryFile("w+")) for _ in range(2)]
            process = subprocess.Popen(
                [sys.executable, "-m", __name__, *map(str, command)],
                stdout=files[0],
                stderr=files[1],
                env=environment,
                cwd=Path(__file__).parents[2],
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            started.append((process, files))
        return [_finished(*entry) for entry in started]


def succeed(*commands, devices=1):
    results = run_at_once(*commands, devices=devices)
    assert not any(result.returncode for result in results), [result.stderr for result in results]
    return results


def _finished(process, files):
    status = process.wait(timeout=900)
    for file in files:
        file.seek(0)
    return subprocess.CompletedProcess(process.args, status, *(file.read() for file in files))


def _keep_gloo_on_loopback():
    """It would listen on the address of the machine's name, and JAX has no setting for that."""
    from jax._src.lib import _jax

    _jax.make_gloo_tcp_collectives = functools.partial(
        _jax.make_gloo_tcp_collectives, hostname=LOOPBACK
    )


def _die_at(number):
    """Kills this process as it reads that frame of any clip, with a checkpoint or two behind it."""
    from vadjax.video import read

    def doomed(*arguments, frames=read.read_frames):
        for index, frame in enumerate(frames(*arguments)):
            if index == number:
                os.kill(os.getpid(), signal.SIGKILL)
            yield frame

    read.read_frames = doomed
    from vadjax.sensors import cache, measuring

    cache.CHECKPOINT_FRAMES, measuring.BATCH_PIXELS = number // 3, 1


if __name__ == "__main__":
    _keep_gloo_on_loopback()
    del sys.argv[0]
    if sys.argv[0].startswith("--die-at="):
        _die_at(int(sys.argv.pop(0).removeprefix("--die-at=")))
    runpy.run_module(sys.argv[0], run_name="__main__")
