"""The real libraries, with the smallest real weights; YOLO is built untrained."""

import importlib.util
import json
import os
import signal
import subprocess
import sys
import textwrap
from dataclasses import replace

import numpy as np
import pytest

from tests.preprocess.scenes import SIZE, Walker, configured, film, recorded
from vadjax.core.errors import InputError
from vadjax.datasets import open_clip
from vadjax.preprocess import extract_clip, load_segmenter, track_sensor
from vadjax.preprocess.neural.client import WORKER
from vadjax.preprocess.presets import fetch_weights
from vadjax.sensors import cache
from vadjax.sensors.camera import STILL
from vadjax.sensors.observer import Observer
from vadjax.tracks.boxes import iou
from vadjax.video.read import read_frames

pytestmark = pytest.mark.neural

TINY = "facebook/sam2.1-hiera-tiny"


def script(code, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, **options)


def mask_iou(first, second):
    return (first & second).sum((-2, -1)) / (first | second).sum((-2, -1))


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    images = film([Walker(lambda frame: 60 + 2 * frame, size=(30, 70))], 3)
    return recorded(tmp_path_factory.mktemp("video") / "walk.mp4", images)


def test_tiles_of_every_shape_find_their_objects():
    image, truth = next(film([], 1)), np.zeros((3, *SIZE[::-1]), bool)
    boxes = np.array([(0, 30, 25, 120), (60, 20, 110, 70), (130, 120, 240, 160)])
    for mask, (left, top, right, bottom) in zip(truth, boxes, strict=True):
        mask[top:bottom, left:right], image[top:bottom, left:right] = True, (200, 30, 30)
    segment = load_segmenter("fast")
    assert mask_iou(segment(image, boxes), truth).min() > 0.85
    assert segment(image, []).shape == (0, 160, 240)
    assert not segment(image, [(300, 300, 320, 350)]).any()


def test_ready_boxes_are_segmented(walk, tmp_path):
    (tmp_path / "walk.txt").write_text("2,1,62,60,30,70\n")
    clip = replace(walk, tracks=tmp_path / "walk.txt")
    tracks = extract_clip(clip, configured(tmp_path, preset="fast")).tracks
    np.testing.assert_allclose(np.ptp(tracks.outline, axis=1), [(29, 69)], atol=3)


@pytest.mark.real_data
def test_fast_masks_agree_with_vit_h(data_root):
    segment = load_segmenter("fast")
    references = [np.load(path) for path in (data_root / "reference" / "sam_vit_h").glob("*.npz")]
    overlaps = [mask_iou(segment(one["image"], one["boxes"]), one["masks"]) for one in references]
    assert np.concatenate(overlaps).mean() >= 0.85


@pytest.mark.real_data
@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_real_people_keep_their_tracks_across_a_stop(data_root, tmp_path, monkeypatch, preset):
    """For `paper`, this is the ReID tracker on real detections."""
    clip = open_clip(
        "08", data_root / "avenue" / "testing_videos" / "08.avi", 25, start=20, stop=24
    )
    settings = {"preset": preset, "detector": "facebook/detr-resnet-50", "segmenter": TINY}
    config = configured(tmp_path, **settings)
    monkeypatch.setattr(cache, "CHECKPOINT_FRAMES", 1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Observer, "flush", lambda _: 1 / 0)
        extract_clip(clip, config)
    tracks = extract_clip(clip, config).tracks
    people = np.load(data_root / "reference" / "sam_vit_h" / "avenue_test_08_20.npz")["boxes"]
    first, last = tracks.between(0, 1), tracks.between(3, 4)
    overlap = iou(people, first.box)
    assert overlap.max(axis=1).min() > 0.5
    later = iou(first.box[overlap.argmax(axis=1)], last.box).argmax(axis=1)
    assert first.track[overlap.argmax(axis=1)].tolist() == last.track[later].tolist()
    assert set(tracks.category) == {"person"} and tracks.boundary.all()


def test_the_reid_tracker_goes_on_from_any_frame_to_the_same_tracks():
    check = """
        from vadjax.preprocess.neural.server import quieten_libraries
        quieten_libraries()
        import numpy as np
        from vadjax.preprocess.neural.keyframes import Detections
        from vadjax.preprocess.neural.reid import ReidTracker
        from vadjax.preprocess.state import flattened, nested
        rng, image, camera = np.random.default_rng(0), np.zeros((200, 900, 3)), np.eye(2, 3)
        start, speed = rng.uniform(350, 550, (12, 1)), rng.normal(0, 1.5, (12, 1))
        looks = np.vstack([np.zeros(8), rng.normal(size=(11, 8))]).astype(np.float32)
        def built():
            return ReidTracker(3, 0.1, 0.25, lambda *_: features)
        whole, resumed, seen = built(), built(), set()
        for frame in range(60):
            shown = rng.random(12) < 0.6
            box = (start + frame * speed) * (1, 0, 1, 0) + rng.normal((0, 50, 30, 130), 1, (12, 4))
            found = Detections(box[shown], rng.uniform(0.15, 1, 12)[shown], None)
            features = looks[shown] * rng.uniform(0.7, 1.3, 8).astype(np.float32)
            state, resumed = flattened(**resumed.state()), built()
            resumed.restore(nested(state))
            rows = whole.update(frame, found, image, camera)
            np.testing.assert_equal(resumed.update(frame, found, image, camera), rows)
            np.testing.assert_equal(resumed.state(), whole.state())
            seen |= set(rows[1].tolist())
        print(len(seen))
    """
    assert int(script(check, check=True).stdout) > 12


@pytest.fixture(scope="module")
def eager_yolo(tmp_path_factory):
    weights = tmp_path_factory.mktemp("yolo") / "eager-seg.pt"
    # With these biases an untrained model sees class 0 everywhere, and fills its boxes.
    build = """
        import sys
        from vadjax.preprocess.neural.server import quieten_libraries
        quieten_libraries()
        from ultralytics import YOLO
        model = YOLO("yolo11n-seg.yaml")
        head = model.model.model[-1]
        head.cv3[2][-1].bias.data[0] = head.cv4[2][-1].bias.data[:] = 3
        head.proto.cv3.bn.bias.data[:] = 3
        model.save(sys.argv[1])
        YOLO(sys.argv[1]).export(format="torchscript", imgsz=96)
    """
    script(build, weights, check=True)
    return {"detector": str(weights), "segmenter": "detector", "classes": ("0",)}


def test_the_worker_keeps_clips_apart_and_says_when_it_has_lost_one(walk, tmp_path, eager_yolo):
    config, frames = configured(tmp_path, preset="fast", **eager_yolo), list(read_frames(walk))
    # At this rate no frame waits.
    steady, shaken, resumed = (track_sensor(replace(walk, fps=1.0), config) for _ in range(3))
    jump = np.array([[1.0, 0, 900], [0, 1, 0]])
    for frame in frames[:2]:
        steady.push(frame, STILL)
        [after_jump] = shaken.push(frame, jump)
    state = steady.state()
    [expected] = steady.push(frames[2], STILL)
    assert len(expected) and not set(expected.track) & set(after_jump.track)
    WORKER.stop()
    resumed.restore(state)
    np.testing.assert_equal(resumed.push(frames[2], STILL)[0].columns(), expected.columns())
    assert resumed.dropped == steady.dropped
    key = resumed.key
    del resumed
    assert key not in WORKER.in_use
    with pytest.raises(InputError, match="ended in the middle of this clip"):
        shaken.push(frames[2], jump)


def test_yolo_segmentation_weights_serve_in_one_pass(walk, tmp_path, eager_yolo):
    for preset, reid in (("fast", ""), ("paper", eager_yolo["detector"])):
        config = configured(tmp_path, preset=preset, reid=reid, **eager_yolo)
        tracks = extract_clip(replace(walk, stop=2), config).tracks
        assert set(tracks.between(0, 1).track) & set(tracks.between(1, 2).track)
        rows = tracks[tracks.boundary > 0]
        extent = np.hstack([rows.outline.min(axis=1), rows.outline.max(axis=1)]) + np.tile(
            rows.box[:, :2], 2
        )
        assert np.diag(iou(extent, rows.box)).min() > 0.8


def test_yolo_gets_an_input_that_suits_the_frame():
    check = """
        from vadjax.preprocess.neural.server import quieten_libraries
        quieten_libraries()
        from pathlib import Path
        import numpy as np, torch
        from vadjax.preprocess.neural.detectors import Yolo
        yolo = Yolo(Path("yolo11n.yaml"), ["0"], torch.device("cpu"), 0, False)
        network = yolo.model.predictor.model
        network.register_forward_pre_hook(lambda _, given: print(given[0].shape[-1]))
        for yolo.size, width in [(0, 320), (0, 856), (0, 1920), (1900, 320)]:
            yolo([np.zeros((width // 10, width, 3), np.uint8)])
    """
    assert script(check, check=True).stdout.split() == ["640", "864", "1280", "1920"]


def test_an_exported_model_runs_at_its_own_size_alone(walk, tmp_path, eager_yolo):
    exported = eager_yolo | {"detector": eager_yolo["detector"].removesuffix("pt") + "torchscript"}
    assert len(extract_clip(walk, configured(tmp_path, preset="fast", **exported)).tracks)
    with pytest.raises(InputError, match="takes only pictures of 96 pixels"):
        extract_clip(walk, configured(tmp_path, preset="fast", detector_size=640, **exported))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("foreign.onnx", b"\x08\x08", "is no export of Ultralytics"),
        # The one entry of its metadata is names={0: 'person'}.
        ("mine.onnx", b"r\x16\n\x05names\x12\x0d{0: 'person'}", "needs the Python package onnxr"),
        ("broken.pt", b"junk", "is not a model that Ultralytics can run"),
    ],
)
def test_weights_that_cannot_run_get_one_line(walk, tmp_path, name, content, cause):
    if "package" in cause and importlib.util.find_spec("onnxruntime"):
        pytest.skip("onnxruntime is installed")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        extract_clip(walk, configured(tmp_path, preset="fast", detector=str(tmp_path / name)))


@pytest.mark.skipif(sys.platform == "darwin", reason="MPS cannot be hidden")
def test_the_device_is_named_once_and_a_missing_gpu_is_a_warning():
    unaided = """
        import logging, sys
        from vadjax.preprocess import load_segmenter
        logging.basicConfig(stream=sys.stdout, level=logging.WARNING)
        load_segmenter("fast"), load_segmenter("fast")
    """
    printed = script(unaided, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, check=True).stdout
    assert printed.count("run on the CPU, as torch finds no usable GPU") == 1


def test_ultralytics_is_offline_and_leaves_the_users_settings_alone(tmp_path):
    check = """
        import json, sys
        from vadjax.preprocess.neural.server import quieten_libraries
        def refuse(event, _):
            if event in ("socket.connect", "socket.getaddrinfo"):
                print("network")
                raise OSError
        sys.addaudithook(refuse)
        quieten_libraries()
        import numpy as np, ultralytics.utils as state
        from ultralytics import YOLO
        from ultralytics.utils.events import events
        YOLO("yolo11n.yaml").predict(np.zeros((64, 64, 3), np.uint8), imgsz=64)
        switches = [state.ONLINE, state.AUTOINSTALL, events.enabled]
        print(json.dumps([*switches, str(state.SETTINGS_FILE)]))
    """
    # Under pytest's variables, Ultralytics would be quiet anyway.
    environment = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    environment |= {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    *switches, settings = json.loads(script(check, env=environment, check=True).stdout)
    assert switches == [False] * 3
    assert settings.startswith(os.environ["XDG_CACHE_HOME"])
    assert not list(tmp_path.rglob("*ltralytics*"))


def test_sam_takes_hub_weights_and_a_pth_alike(tmp_path):
    convert = """
        import sys, torch
        from safetensors.torch import load_file
        from vadjax.preprocess.neural import sam, weights
        hub = load_file(weights.fetch("facebook/sam-vit-base") / "model.safetensors")
        torch.save({sam.meta_name(name): value for name, value in hub.items()}, sys.argv[1])
    """
    script(convert, tmp_path / "sam_vit_b.pth", check=True)
    load_segmenter("paper", "facebook/sam-vit-base")
    walker = Walker(lambda _: 60, size=(30, 70))
    [mask] = load_segmenter("paper", str(tmp_path / "sam_vit_b.pth"))(
        next(film([walker], 1)), [walker.box(0)]
    )
    truth = np.zeros_like(mask)
    truth[60:130, 60:90] = True
    assert mask_iou(mask, truth) > 0.9


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"classes": ("persons",)}, "no class 'persons'; it has airplane, apple"),
        ({"detector": TINY}, "is no detector"),
        ({"detector": "mine.pt"}, "neither a file nor a model that Ultralytics publishes"),
        ({"segmenter": "detector"}, "needs YOLO segmentation weights"),
        ({"detector_size": 8}, "give a long side of 64 to"),
        ({"device": "abacus"}, "not a torch device"),
    ],
)
def test_bad_settings_get_one_line(walk, tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        extract_clip(walk, configured(tmp_path, preset="fast", **settings))


def test_weights_can_be_fetched_ahead(tmp_path):
    paths = fetch_weights(configured(tmp_path, preset="fast"))
    assert len(paths) == 2 and all("model.safetensors" in os.listdir(path) for path in paths)  # noqa: PTH208


def test_a_worker_that_dies_is_reported_and_replaced(tmp_path):
    fetch_weights(config := configured(tmp_path, preset="fast"))
    WORKER.process.kill()
    with pytest.raises(InputError, match="ended with status"):
        fetch_weights(config)
    assert fetch_weights(config)


def test_an_unguarded_script_imports_no_torch_and_takes_its_worker_with_it():
    unguarded = """
        import os, signal, sys
        from vadjax.preprocess import load_segmenter
        load_segmenter("fast")
        print("torch" in sys.modules, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    # The worker shares the script's stderr, so this returns only once both have ended.
    ended = script(unguarded, stderr=subprocess.PIPE, timeout=300)
    assert (ended.stdout, ended.returncode) == ("False\n", -signal.SIGKILL)
