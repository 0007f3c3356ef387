"""The default detector can only score what the `motion` preset tracks."""

import numpy as np
import pytest

from vadjax.config import default_config
from vadjax.core.clip import Clip
from vadjax.core.tracks import Tracks
from vadjax.datasets.synthetic import Film, Script
from vadjax.preprocess import track_sensor
from vadjax.sensors.camera import STILL
from vadjax.tracks.boxes import iou


@pytest.mark.parametrize(("fps", "size"), [(15.0, (480, 270)), (10.0, (320, 180))])
@pytest.mark.parametrize("kind", ["runner", "fall"])
def test_anomalous_people_are_tracked(kind, fps, size):
    film = Film(Script(4, ((kind, 4.0),)), 9, fps, size)
    sensor = track_sensor(Clip("plaza", fps, size), default_config())
    tables = [table for frame in film.frames() for table in sensor.push(frame, STILL)]
    tracks, truth = Tracks.join(tables + sensor.flush()), film.truth().regions()
    found = [
        iou(box[None].astype(np.float32), tracks.between(frame, frame + 1).box).max(initial=0)
        for frame, box in zip(truth.frame, truth.box, strict=True)
    ]
    assert np.mean(np.array(found) > 0.4) > 0.6
