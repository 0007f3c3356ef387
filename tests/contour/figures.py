"""Synthetic outlines: upright figures whose legs swing, and odd ones lying down."""

from dataclasses import replace

import numpy as np

from vadjax.config import default_config
from vadjax.core.clip import Clip
from vadjax.core.footage import Footage
from vadjax.core.tracks import OUTLINE_POINTS, Tracks
from vadjax.regions import Findings

ANGLES = np.linspace(0, 2 * np.pi, OUTLINE_POINTS, endpoint=False)


def figure(phase, height, lying=False):
    wide = 0.3 + 0.12 * np.sin(phase) * (1 - np.cos(ANGLES))
    x, y = wide * np.sin(ANGLES), -np.cos(ANGLES)
    if lying:
        x, y = np.sin(ANGLES), -wide * np.cos(ANGLES)
    points = np.stack([x, y], -1) * height / 2
    return points - points.min(0)


def walkers(seed=0, count=8, length=40, lying=(), name="clip", scene="yard", height=100):
    """`count` tracks of `length` frames, five frames apart; those in `lying` lie down."""
    rng = np.random.default_rng(seed)
    rows = []
    for track in range(count):
        phase, size = rng.uniform(0, 2 * np.pi), height * rng.uniform(0.9, 1.1)
        rows += [
            (5 * track + age, track, figure(phase + 0.5 * age, size, track in lying))
            for age in range(length)
        ]
    frame, track, outline = map(np.array, zip(*sorted(rows, key=lambda r: r[:2]), strict=True))
    corner = np.stack([frame * 2.0, track * 10.0], -1)
    tracks = Tracks(
        frame=frame.astype(np.int32),
        track=track.astype(np.int32),
        category=np.full(len(frame), "person"),
        box=np.hstack([corner, corner + outline.max(1)]).astype(np.float32),
        outline=(outline + rng.normal(0, 0.2, outline.shape)).astype(np.float16),
        boundary=np.full(len(frame), 300, np.int32),
    )
    frames = frame.max() + 1
    still = np.broadcast_to(np.eye(2, 3), (frames, 2, 3))
    return Footage(
        Clip(name, 10.0, (640, 360), scene), 0, np.arange(frames) / 10, still, tracks=tracks
    )


def changed(footage, **columns):
    return replace(footage, tracks=replace(footage.tracks, **columns))


def configured(**fields):
    """The defaults, with `train__epochs=1` for `config.train.epochs = 1`."""
    config = default_config()
    config.update_from_flattened_dict({k.replace("__", "."): v for k, v in fields.items()})
    return config


def scored(method, state, footage, chunk=10_000):
    carry, found = method.start(state, footage.clip), []
    for at in range(footage.start, footage.stop, chunk):
        carry, findings = method.push(state, carry, footage.between(at, at + chunk))
        found.append(findings)
    return Findings.join([*found, method.flush(state, carry)]).regions
