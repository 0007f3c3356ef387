"""Models of tracks on the ready tracks under $VADJAX_DATA, and what the crops sensor costs.

python -m benchmarks.tracks shanghaitech avenue   kinematics, denoising and both; three seeds each
python -m benchmarks.tracks crops                 processor time for each box of an Avenue video

The settings of `denoising` were chosen on ShanghaiTech's test results, and never on Avenue's.
"""

import argparse
import tempfile
import time
from dataclasses import replace

import numpy as np

import vadjax
from vadjax.config import load_config
from vadjax.datasets import load_dataset
from vadjax.sensors.measuring import measure

CONFIGS = ("kinematics", "denoising", "fusion_tracks")
SEEDS = range(3)


def accuracy(dataset: str) -> None:
    aucs: dict[str, list[float]] = {name: [] for name in CONFIGS}
    for seed in SEEDS:
        detectors = {}
        for name in CONFIGS:
            start = time.process_time()
            detectors[name] = vadjax.fit(config=f"{name}_{dataset}", settings={"seed": seed})
            print(f"{name}, seed {seed}: fitted in {time.process_time() - start:.0f} processor s")
        comparison = vadjax.compare_scores(detectors)
        print(comparison.markdown(), flush=True)
        for system in comparison.figures["systems"]:
            aucs[system["name"]].append(100 * system["auc"]["value"])
    for name, values in aucs.items():
        print(f"{dataset}, {name}: AUC {np.mean(values):.1f} ± {np.std(values, ddof=1):.1f}")


def crops() -> None:
    with tempfile.TemporaryDirectory() as cache:
        config = load_config("denoising_avenue", {"extract.dir": cache})
        filmed = next(clip for clip in load_dataset(config).test if clip.video)
        clip = replace(filmed, stop=100)
        measure(replace(clip, stop=10), config, ["crops"])  # Compiles.
        measure(clip, config, ["boxes"])
        start = time.process_time()
        boxes = len(measure(clip, config, ["crops"]).crops)
        each = 1000 * (time.process_time() - start) / boxes
    print(f"crops: {each:.1f} processor ms a box, with decoding, over {boxes} boxes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=("shanghaitech", "avenue", "crops"))
    for part in parser.parse_args().parts:
        crops() if part == "crops" else accuracy(part)
