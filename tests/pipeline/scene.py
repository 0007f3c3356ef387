"""Small synthetic films, and ways to read and run the commands."""

import json
import subprocess
import sys

import numpy as np

from vadjax import detect
from vadjax.datasets.synthetic import Film, Script

FPS, SIZE = 10.0, (320, 180)


def film(seconds, fps=FPS, size=SIZE, **script):
    return Film(Script(**script), seconds, fps, size)


def command(name, *flags):
    return [sys.executable, "-m", f"vadjax.{name}", *map(str, flags)]


def run_command(name, *flags, **options):
    return subprocess.run(command(name, *flags), capture_output=True, text=True, **options)


def run_detect(run, out, *flags):
    return detect.main([f"--workdir={run}", f"--out={out}", "--no-video", *map(str, flags)])


def scores(folder):
    return np.genfromtxt(folder / "scores.csv", delimiter=",", names=True, ndmin=1)


def events(folder):
    return json.loads((folder / "events.json").read_text())
