"""Stanford Drone (Robicquet et al. 2016)."""

from pathlib import Path

from ml_collections import ConfigDict

from vadjax.datasets.aerial import Annotation, assemble_aerial
from vadjax.datasets.benchmark import Benchmark
from vadjax.datasets.dataset import Dataset
from vadjax.datasets.inputs import is_video
from vadjax.datasets.layout import find, subfolders
from vadjax.video.read import visible

STANFORD_DRONE = Benchmark(
    "stanford_drone",
    "https://cvgl.stanford.edu/projects/uav_data/",
    folders=("stanford_drone", "stanford_campus_dataset"),
    fps=30,
    size=None,
    counts={"test": 60},
)


def load(config: ConfigDict) -> Dataset:
    root = STANFORD_DRONE.root(config)
    videos = {
        name: path
        for name, folder in _recordings(find(root, "videos", "video")).items()
        for path in filter(is_video, visible(folder))
    }
    annotations = {
        name: Annotation(path, None, lambda row: "pedestrian" not in row)
        for name, folder in _recordings(find(root, "annotations")).items()
        if (path := find(folder, "annotations.txt"))
    }
    rule = "everything but a pedestrian is anomalous"
    return assemble_aerial(STANFORD_DRONE, config, videos, annotations, rule)


def _recordings(folder: Path | None) -> dict[str, Path]:
    return {
        f"{scene.name}_{recording.name}": recording
        for scene in subfolders(folder)
        for recording in subfolders(scene)
    }
