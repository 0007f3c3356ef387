"""Street Scene (Ramachandra and Jones 2020): frame folders, with MERL's track files inside."""

from ml_collections import ConfigDict

from vadjax.datasets import labels
from vadjax.datasets.benchmark import Benchmark, assemble
from vadjax.datasets.dataset import Dataset
from vadjax.datasets.layout import clips_in, find

STREET_SCENE = Benchmark(
    "street_scene",
    "https://www.merl.com/demos/video-anomaly-detection",
    folders=("street_scene", "StreetScene"),
    fps=15,
    size=(1280, 720),
    counts={"train": 46, "test": 35},
)


def load(config: ConfigDict) -> Dataset:
    root = STREET_SCENE.root(config)
    videos = {split: clips_in(find(root, split)) for split in STREET_SCENE.counts}
    truth = {}
    for name, source in videos["test"].items():
        frames = labels.stated_length(source)
        if regions := labels.region_reader([source, find(root, "regions")], [name], frames, source):
            truth[name] = labels.make_truth(frames, None, regions=regions)
    return assemble(STREET_SCENE, config, videos, truth, "the frames that have a true region")
