"""The series that the ARIMA benchmarks fit: simulated ones, and the flow in real video blocks."""

import functools
import itertools
import os
from pathlib import Path

import cv2
import numpy as np
from scipy.signal import lfilter
from statsmodels.tsa.statespace.tools import constrain_stationary_univariate

from vadjax.core.clip import Clip
from vadjax.video.read import probe, read_frames

BLOCK = 10
BURN_IN = 200
CLIPS = ("UCSDped2/Train/Train001", "UCSDped2/Test/Test002", "umn/01.mp4", "umn/04.mp4")


def simulated(count: int, length: int, seed: int) -> np.ndarray:
    """ARIMA processes with a constant: orders up to (2, 2, 2), coefficients drawn at random."""
    random = np.random.default_rng(seed)

    def polynomial(order: int) -> np.ndarray:
        free = random.normal(size=order)
        return np.r_[1, -constrain_stationary_univariate(free)] if order else np.ones(1)

    def draw() -> np.ndarray:
        p, d, q = random.integers(3, size=3)
        noise = random.normal(size=BURN_IN + length)
        series = lfilter(polynomial(q), polynomial(p), noise)[BURN_IN:] + random.normal()
        for _ in range(d):
            series = series.cumsum()
        return series

    return np.array([draw() for _ in range(count)], np.float32)


def blocks(count: int, length: int, seed: int) -> np.ndarray:
    """Stretches of a block's mean flow magnitude, from the half of the blocks that move most."""
    random = np.random.default_rng(seed)
    clips = [flow for flow in map(_block_flow, CLIPS) if flow.shape[1] >= length]

    def draw() -> np.ndarray:
        flow = clips[random.integers(len(clips))]
        first = random.integers(flow.shape[1] - length + 1)
        return flow[random.integers(len(flow)), first : first + length]

    return np.array([draw() for _ in range(count)], np.float32)


@functools.cache
def _block_flow(name: str) -> np.ndarray:
    path = Path(os.environ["VADJAX_DATA"]) / name
    clip = Clip(name=name, scene="", fps=10, size=probe(path).size, video=path, stop=320)
    grays = [cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY) for frame in read_frames(clip)]
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    grid = (clip.size[0] // BLOCK, clip.size[1] // BLOCK)
    speeds = (np.linalg.norm(dis.calc(a, b, None), axis=-1) for a, b in itertools.pairwise(grays))
    flow = np.stack([cv2.resize(s, grid, interpolation=cv2.INTER_AREA).ravel() for s in speeds], 1)
    return flow[flow.mean(1) > np.median(flow.mean(1))]


SOURCES = {"simulated": simulated, "blocks": blocks}
