"""The demo's data set, written as ordinary video files on first use."""

from ml_collections import ConfigDict

from vadjax.core.clip import Clip
from vadjax.core.errors import InputError
from vadjax.core.storage import cache_folder, user_path
from vadjax.datasets import settings
from vadjax.datasets.dataset import Dataset
from vadjax.datasets.inputs import open_clip
from vadjax.datasets.synthetic.film import Film
from vadjax.datasets.synthetic.world import Script

# Raise it whenever the drawing changes, so that old videos are not paired with new truth.
VERSION = 3
# Each clip's seconds and anomalies.
TRAIN = {f"normal_{number}": (15.0, ()) for number in range(1, 5)}
TEST = {
    "incidents": (40.0, (("runner", 4.0), ("fall", 11.5), ("bag", 19.0), ("cover", 35.0))),
    "quiet": (8.0, ()),
}


def load(config: ConfigDict) -> Dataset:
    if config.data.tracks:
        raise InputError("the synthetic data set takes no data.tracks")
    fps = settings.frame_rate(config, Film.fps)
    width, height = (side + side % 2 for side in settings.frame_size(config, Film.size))
    root = user_path(config.data.root) if config.data.root else cache_folder() / "synthetic"
    folder = root / f"plaza{VERSION}_seed{config.seed}_{width}x{height}_{fps:g}fps"
    plans = TRAIN | TEST
    films = {
        name: Film(Script(config.seed * len(plans) + number, events), seconds, fps, (width, height))
        for number, (name, (seconds, events)) in enumerate(plans.items())
    }

    def clip(split: str, name: str) -> Clip:
        path = folder / split / f"{name}.mp4"
        if not path.exists():
            films[name].write(path)
        return open_clip(name, path, fps, ignore=settings.ignored_areas(config))

    return Dataset(
        "synthetic",
        [clip("train", name) for name in TRAIN],
        [clip("test", name) for name in TEST],
        truth={name: films[name].truth() for name in TEST},
        fps=fps,
        labels="known from the drawing",
        test_clips=len(TEST),
        synthetic=True,
    )
