import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from tests.preprocess.scenes import FPS, SIZE, Walker, configured, film, recorded
from vadjax.core.clip import Clip
from vadjax.core.errors import InputError
from vadjax.core.tracks import Tracks
from vadjax.preprocess import extract_clip, track_sensor
from vadjax.preprocess.neural.messages import receive, send
from vadjax.preprocess.presets import Boxes, Outlines
from vadjax.preprocess.sensor import TrackSensor
from vadjax.preprocess.state import flattened
from vadjax.sensors import cache
from vadjax.sensors.camera import CameraTracker
from vadjax.sensors.measuring import measure
from vadjax.tracks.npz import read_arrays, write_arrays
from vadjax.video.read import read_frames

WALKER = Walker(lambda frame: 3 * frame - 35)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    images = film([WALKER], 48, pan=lambda frame: max(frame - 30, 0))
    return recorded(tmp_path_factory.mktemp("video") / "walk.mp4", images)


@pytest.fixture
def boxed(clip, tmp_path):
    path = tmp_path / "walk.txt"
    path.write_text("".join(f"{at + 1},4,{WALKER.box(at)[0]},60,15,35\n" for at in range(15, 30)))
    return replace(clip, tracks=path)


def watched(clip, config, outlines=True):
    """The footage, and how many frames had to be looked at for it."""
    looks = []
    needs = frozenset({"outlines" if outlines else "boxes"})
    return measure(clip, config, needs, looks.extend), len(looks)


def extraction(clip, config, outlines):
    extract_clip(clip, config, outlines)
    return cache.Entry(Outlines if outlines else Boxes, clip, config).load()


def assert_same(first, second):
    np.testing.assert_equal(first.tracks.columns(), second.tracks.columns())
    np.testing.assert_equal([first.time, first.camera], [second.time, second.camera])


@pytest.mark.parametrize("ready", [False, True])
def test_the_sensor_gives_the_rows_of_the_npz_at_most_half_a_second_late(
    clip, boxed, tmp_path, ready
):
    clip, config = boxed if ready else clip, configured(tmp_path)
    sensor, camera, tables = track_sensor(clip, config), CameraTracker(clip), []
    for frame in read_frames(clip):
        tables += sensor.push(frame, camera.push(frame.image))
        assert frame.number + 1 - len(tables) <= FPS / 2
    tables += sensor.flush()
    assert len(tables) == 48 and all((rows.frame == at).all() for at, rows in enumerate(tables))
    footage = extract_clip(clip, config)
    assert np.count_nonzero(footage.tracks.boundary) >= 15
    np.testing.assert_equal(Tracks.join(tables).columns(), footage.tracks.columns())


def test_the_cache_follows_content_and_settings_and_not_names(clip, tmp_path):
    config = configured(tmp_path / "npz")
    first, looks = watched(clip, config)
    assert looks == 48
    copy = replace(clip, name="copy", video=shutil.copy(clip.video, tmp_path / "copy.mp4"))
    again, looks = watched(copy, configured(tmp_path / "npz", classes=("car",)))
    assert (looks, again.clip) == (0, copy)
    assert_same(first, again)
    assert watched(replace(copy, ignore=((0, 0, 1, 0.1),)), config)[1] == 48
    recorded(copy.video, film([], 7))
    empty, looks = watched(copy, config)
    assert (looks, len(empty), len(empty.tracks)) == (7, 7, 0)


def test_neural_keys_follow_the_weights_content_and_not_the_device(clip, tmp_path):
    weights = tmp_path / "mine.pt"

    def key(content, **settings):
        weights.write_bytes(content)
        return Outlines.cache_key(
            clip, configured(tmp_path, preset="fast", detector=str(weights), **settings)
        )

    assert key(b"a") == key(b"a", device="cuda", classes=("Person",))
    assert key(b"a") != key(b"bb")
    assert key(b"a") != key(b"a", classes=("person", "car"))
    assert key(b"a") != key(b"a", detector_size=960)
    with pytest.raises(InputError, match="do not exist"):
        key(b"a", segmenter="sam_vit_h.pth")


@pytest.mark.parametrize("ready", [False, True])
@pytest.mark.parametrize("stop", [13, 22, 41])
def test_a_stopped_clip_goes_on_to_the_same_result(clip, boxed, tmp_path, monkeypatch, ready, stop):
    clip = boxed if ready else clip
    whole = extraction(clip, configured(tmp_path / "whole"), True)
    monkeypatch.setattr(cache, "CHECKPOINT_FRAMES", 10)
    config, push, looks = configured(tmp_path / "broken"), TrackSensor.push, []

    def doomed(sensor, frame, camera):
        if frame.number == stop:
            raise KeyboardInterrupt
        return push(sensor, frame, camera)

    monkeypatch.setattr(TrackSensor, "push", doomed)
    with pytest.raises(KeyboardInterrupt):
        extract_clip(clip, config)
    assert not list((tmp_path / "broken").glob("*.npz"))
    monkeypatch.setattr(TrackSensor, "push", lambda *given: looks.append(1) or push(*given))
    resumed = extract_clip(clip, config)
    assert len(looks) <= 48 - stop // 10 * 10
    assert_same(resumed, whole.footage)
    assert extraction(clip, config, True).dropped == whole.dropped
    assert len(list((tmp_path / "broken").rglob("*.npz"))) == 1


def contents(thing):
    """All that an object holds, so that what a `state` leaves out shows."""
    if hasattr(thing, "__dict__") and not isinstance(thing, dict | Clip):
        return {name: contents(value) for name, value in vars(thing).items()}
    return thing, getattr(thing, "dtype", type(thing))


@pytest.mark.parametrize(("ready", "outlines"), [(False, True), (True, True), (True, False)])
def test_a_restored_sensor_holds_all_that_the_saved_one_did(clip, boxed, tmp_path, ready, outlines):
    def built():
        source = boxed if ready else clip
        return track_sensor(source, configured(tmp_path), outlines), CameraTracker(source)

    sensor, camera = built()
    for frame in read_frames(replace(clip, stop=35)):
        sensor.push(frame, camera.push(frame.image))
        assert (sensor.state() is None) == bool(sensor.waiting)
    write_arrays(tmp_path / "state.npz", sensor.state())
    new, _ = built()
    new.restore(read_arrays(tmp_path / "state.npz"))
    np.testing.assert_equal(contents(new), contents(sensor))


def test_what_cannot_be_saved_is_not_skipped():
    with pytest.raises(TypeError, match="seen cannot be saved"):
        flattened(part={"seen": {1, 2}})


def test_two_at_once_do_the_work_once(clip, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        (first, a), (second, b) = pool.map(watched, [clip] * 2, [configured(tmp_path)] * 2)
    assert sorted([a, b]) == [0, 48]
    assert_same(first, second)


def test_ready_boxes_are_outlined_only_on_request(boxed, tmp_path):
    plain, outlined = (extract_clip(boxed, configured(tmp_path), wish) for wish in (False, True))
    assert plain.tracks.outline.shape == (15, 0, 2)
    np.testing.assert_array_equal(plain.tracks.box, outlined.tracks.box)
    np.testing.assert_allclose(np.ptp(outlined.tracks.outline, axis=1), [(14, 34)] * 15, atol=2)


@pytest.mark.parametrize("filmed", [False, True])
def test_ready_tracks_keep_to_the_clip(boxed, tmp_path, filmed):
    # The box's centre passes x = 36, the ignored area's edge, at frame 22.
    part = replace(boxed, start=20, stop=26, frames=6, ignore=((0, 0, 0.15, 1),))
    footage, dropped = extraction(
        part if filmed else replace(part, video=None), configured(tmp_path), False
    )
    np.testing.assert_allclose(footage.time, np.arange(6) / FPS, atol=1e-6)
    assert footage.tracks.frame.tolist() == [2, 3, 4, 5]
    assert footage.tracks.box[0].tolist() == WALKER.box(22).tolist()
    assert dropped == {"in an ignored area": 2}


@pytest.mark.parametrize("filmed", [False, True])
def test_tracks_past_the_end_are_refused(boxed, tmp_path, filmed):
    boxed.tracks.write_text("49,1,0,0,9,9\n")
    with pytest.raises(InputError, match=r"up to frame 49, but .* ends at frame 48"):
        extract_clip(
            boxed if filmed else replace(boxed, video=None, frames=48), configured(tmp_path)
        )
    assert not list(tmp_path.glob("*.npz"))


def test_too_many_objects_are_refused(tmp_path):
    path = tmp_path / "crowd.txt"
    path.write_text("".join(f"1,{track},0,0,9,9\n" for track in range(1001)))
    with pytest.raises(InputError, match=r"1001 objects .* limit is 1000"):
        extract_clip(Clip("crowd", FPS, SIZE, tracks=path), configured(tmp_path))


def test_timestamps_in_place_of_frames_are_refused(tmp_path):
    (path := tmp_path / "stamped.txt").write_text("1700000000,1,0,0,9,9\n")
    with pytest.raises(InputError, match="must count frames"):
        extract_clip(Clip("stamped", FPS, SIZE, tracks=path), configured(tmp_path))


def test_neural_presets_name_their_extra(clip, tmp_path, monkeypatch):
    from vadjax.preprocess.neural.client import WORKER

    WORKER.stop()
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"vadjax\[neural\]"):
        extract_clip(clip, configured(tmp_path, preset="fast"))


def test_the_worker_does_not_listen_on_its_standard_input():
    """On Windows, SciPy would not load while it does."""
    serve = (
        "import os; from vadjax.preprocess.neural import server; "
        "server.answer = lambda asked: asked | {'read': len(os.read(0, 1))}; server.main()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", serve], **pipes) as worker:
        (timer := threading.Timer(60, worker.kill)).start()
        send(worker.stdin, {"job": "echo"})
        assert receive(worker.stdout) == {"job": "echo", "read": 0}
        timer.cancel()


def test_importing_loads_nothing_heavy():
    check = "import sys, vadjax.preprocess; assert not {'torch', 'jax', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
