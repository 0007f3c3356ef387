"""UMN's crowd escapes, as the one original file or as a file a clip, under our own protocol."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from vadjax.core.errors import InputError
from vadjax.datasets import settings
from vadjax.datasets.benchmark import Benchmark
from vadjax.datasets.dataset import Dataset, Truth
from vadjax.datasets.inputs import open_clip
from vadjax.datasets.labels import clip_number
from vadjax.datasets.layout import clips_in, find
from vadjax.tables import read_table

UMN = Benchmark(
    "umn", "https://mha.cs.umn.edu/proj_events.shtml", ("umn",), 30, (320, 240), counts={}
)
# Where each clip starts in the original file, and where the last one stops.
CUTS = (0, 625, 1453, 2002, 2687, 3455, 4034, 4929, 5596, 6254, 6931, 7739)
SCENES = "11222222333"
TRAINING_FRAMES = 200
ANOMALOUS_FRAMES = 50
# A caption in the top 32 rows gives the label away.
CAPTION = (0.0, 0.0, 1.0, 32 / 240)


def load(config: ConfigDict) -> Dataset:
    root = UMN.root(config)
    folder = root.parent if root.is_file() else root
    files = {root.stem: root} if root.is_file() else clips_in(root)
    spans: dict[int, tuple[Path, int, int | None]]
    spans = {clip_number(n): (path, 0, None) for n, path in files.items() if n.isdigit()}
    whole = next((path for name, path in files.items() if "crowd-activity" in name.lower()), None)
    if whole:
        spans = {n: (whole, CUTS[n - 1], CUTS[n]) for n in range(1, len(CUTS))}
    onset_file = find(folder, "onsets.csv")
    onsets = _read_onsets(onset_file) if onset_file else {}
    if not spans and not onsets:
        raise UMN.missing(root)

    truth = {}
    for number, onset in onsets.items():
        marked = np.arange(TRAINING_FRAMES, onset + ANOMALOUS_FRAMES) >= onset
        truth[f"{number:02d}"] = Truth(len(marked), marked)
    fps, ignore = settings.frame_rate(config, UMN.fps), (CAPTION, *settings.ignored_areas(config))
    train, test = [], []
    for number, (path, start, stop) in spans.items():
        if not 1 <= number <= len(SCENES):
            raise InputError(f"{path} is no clip of UMN, whose clips are 01 to {len(SCENES)}")
        clip = open_clip(f"{number:02d}", path, fps, SCENES[number - 1], ignore=ignore)
        if number in onsets:
            end = start + onsets[number] + ANOMALOUS_FRAMES
            stop = min(end, stop or end)
        train.append(replace(clip, start=start, stop=start + TRAINING_FRAMES))
        test.append(replace(clip, start=start + TRAINING_FRAMES, stop=stop))
    gaps = [
        f"{len(found)} of {len(SCENES)} clips have {what}"
        for found, what in ((spans, "video"), (onsets, f"an onset in {folder / 'onsets.csv'}"))
        if len(found) < len(SCENES)
    ]
    train = settings.with_tracks(train, config, "train", gaps)
    test = settings.with_tracks(test, config, "test", gaps)
    labels = (
        f"our protocol: each clip's first {TRAINING_FRAMES} frames are for training, "
        f"the {ANOMALOUS_FRAMES} from its onset are anomalous, and later ones are left out"
    )
    return Dataset("umn", train, test, truth, fps, labels, tuple(gaps), bool(gaps), len(SCENES))


def _read_onsets(path: Path) -> dict[int, int]:
    """The frame of each clip, from 0, at which the crowd starts to run."""
    table = read_table(path)
    if table.header and not {"clip", "onset"} <= {name.lower() for name in table.header}:
        raise InputError(f"{path} needs columns named clip and onset")
    # Without a header, the clip comes first and the onset last.
    ends = (0, max(len(table.first_fields()) - 1, 1))
    rows = table.whole_numbers(table.positions(("clip", "onset")) if table.header else ends)
    table.require(rows[:, 1] > TRAINING_FRAMES, f"the onset must be after frame {TRAINING_FRAMES}")
    onsets: dict[int, int] = {}
    for row, (clip, onset) in enumerate(rows.tolist()):
        if onsets.setdefault(clip, onset) != onset:
            raise table.error(row, f"clip {clip} already has the onset {onsets[clip]}")
    return onsets
