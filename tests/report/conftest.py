import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import vadjax
from tests.report.samples import FPS
from vadjax import detect
from vadjax.video.write import video_writer

GREEN, RED = (40, 200, 40), (30, 30, 230)


@pytest.fixture(scope="session")
def parcel(tmp_path_factory):
    """A red parcel appears where training showed a green one, 6 s into its second clip."""
    root, rng = tmp_path_factory.mktemp("parcel"), np.random.default_rng(0)
    ground = cv2.resize(rng.integers(110, 150, (12, 16, 3), np.uint8), (160, 120))

    def film(path, seconds, shown=(), colour=GREEN):
        with video_writer(path, FPS, (160, 120)) as append:
            for frame in range(round(seconds * FPS)):
                image = ground.copy()
                if int(frame / FPS) in shown:
                    image[60:96, 100:140] = colour
                    image[60:96:6, 100:140] = image[60:96, 100:140:6] = 0
                append(image)
        return path

    film(root / "normal/early.mp4", 8)
    film(root / "normal/late.mp4", 12, (6,))
    settings = {"method": "appearance", "appearance.new_level": 0.3, "appearance.margin": 0.0}
    vadjax.fit(root / "normal", settings=settings).save(root / "run")
    new = film(root / "new.mp4", 7, range(2, 6), RED)

    def detected(out, *flags):
        assert detect.main([f"--workdir={root / 'run'}", f"--out={out}", str(new), *flags]) == 0
        return out / "new"

    detected(root / "out")
    shutil.copytree(root / "normal", root / "spare")
    return SimpleNamespace(root=root, film=film, detected=detected, folder=root / "out/new")
