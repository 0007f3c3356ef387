"""ShanghaiTech Campus (Liu, Luo, Lian and Gao 2018), with Georgescu et al.'s regions."""

from functools import partial

import numpy as np
from ml_collections import ConfigDict

from vadjax.datasets import labels
from vadjax.datasets.benchmark import Benchmark, assemble
from vadjax.datasets.dataset import Dataset
from vadjax.datasets.layout import clips_in, files_in, find
from vadjax.datasets.masks import lazy_masks

SHANGHAITECH = Benchmark(
    "shanghaitech",
    "https://svip-lab.github.io/dataset/campus_dataset.html",
    folders=("shanghaitech",),
    fps=24,
    size=(856, 480),
    counts={"train": 330, "test": 107},
    scene=lambda name: name.split("_")[0],
    hr="HR-ShanghaiTech: six clips are left out",
)
# The clips that HR-ShanghaiTech leaves out.
NOT_HUMAN = frozenset({"01_0130", "01_0135", "01_0136", "06_0144", "06_0145", "12_0152"})


def load(config: ConfigDict) -> Dataset:
    root = SHANGHAITECH.root(config)
    root = find(root, "shanghaitech") or root
    videos = {
        split: clips_in(find(root, f"{split}ing/frames"))
        | clips_in(find(root, f"{split}ing/videos"))
        for split in SHANGHAITECH.counts
    }
    mask_files = files_in(find(root, "testing/test_pixel_mask"), ".npy")
    region_folder = find(root, "regions", "annotations/ShanghaiTech")
    truth = {}
    for name, path in files_in(find(root, "testing/test_frame_mask"), ".npy").items():
        marked, file = labels.read_flags(path), mask_files.get(name)
        truth[name] = labels.make_truth(
            len(marked),
            marked,
            lazy_masks([file], partial(labels.read_array, file)) if file else None,
            labels.region_reader([region_folder], [name], len(marked), videos["test"].get(name)),
            keep=np.full(len(marked), name not in NOT_HUMAN),
        )
    return assemble(SHANGHAITECH, config, videos, truth, "ShanghaiTech's frame masks")
