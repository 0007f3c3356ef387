import cv2
import numpy as np
import pytest

from tests.preprocess.scenes import FPS, SIZE, Walker, film, following, sensed
from vadjax.core.clip import Clip
from vadjax.preprocess import load_segmenter
from vadjax.tracks.boxes import centres


def assert_followed(tracks, box_at, frames, least=0.5):
    found = following(tracks, box_at, frames, least)
    assert found[0] and set(found) == {found[0]}, found
    return tracks[tracks.track == found[0]].between(frames[0], frames[-1] + 1)


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("contrast", [0, 15])
def test_a_small_walker_has_one_track_with_its_speed_and_outline(grey, contrast):
    walker = Walker(lambda frame: 2 * frame - 30, contrast=contrast)
    tracks = sensed(film([walker], 50, grey=grey))
    rows = assert_followed(tracks, walker.box, range(24, 50), least=0.75)
    np.testing.assert_allclose(np.diff(centres(rows.box), axis=0), [(2, 0)] * 25, atol=0.4)
    points = rows.outline[-1] + rows.box[-1, :2]
    np.testing.assert_allclose([*points.min(0), *points.max(0) + 1], walker.box(49), atol=1.1)
    assert set(tracks.category) == {"object"}
    assert len(set(tracks.track)) <= 2


@pytest.mark.parametrize(("speed", "size"), [(9, (15, 35)), (20, (15, 35)), (14, (70, 40))])
def test_runners_and_vehicles_are_followed(speed, size):
    walker = Walker(lambda frame: speed * (frame - 8) - size[0], size=size)
    frames = range(11 + size[0] // speed, 8 + SIZE[0] // speed)
    rows = assert_followed(sensed(film([walker], frames.stop)), walker.box, frames)
    np.testing.assert_allclose(np.diff(centres(rows.box)[:, 0]), speed, rtol=0.2)


def test_people_who_cross_keep_their_tracks_and_speeds():
    pair = [Walker(lambda f: 2 * f - 25), Walker(lambda f: 200 - 2 * f, 78, colour=(90, 30, 20))]
    tracks = sensed(film(pair, 75))
    for walker in pair:
        rows = assert_followed(tracks, walker.box, range(35, 75))
        assert np.abs(np.diff(centres(rows.box), axis=0)).max() < 3


def test_someone_in_the_first_frame_leaves_no_ghost():
    walker = Walker(lambda frame: 40 + 1.5 * frame)
    tracks = sensed(film([walker], 45))
    assert_followed(tracks, walker.box, range(20, 45), least=0.7)
    assert len(tracks.between(20, 45)) == 25
    assert all(following(tracks, walker.box, range(5, 20), least=0.3))


def test_someone_who_stood_from_the_start_leaves_no_ghost():
    walker = Walker(lambda frame: 40 + 3 * max(frame - 30, 0))
    tracks = sensed(film([walker], 60))
    assert_followed(tracks, walker.box, range(45, 60))
    assert len(tracks.between(45, 60)) == 15


def test_someone_who_stops_stays():
    walker = Walker(lambda frame: min(3 * frame - 35, 50))
    assert_followed(sensed(film([walker], 130)), walker.box, range(20, 130), least=0.7)


def test_someone_who_falls_is_still_reported():
    upright = Walker(lambda frame: 2 * frame - 25 if frame < 40 else -999)
    lying = Walker(lambda frame: 55 if frame >= 40 else -999, y=83, size=(35, 12))
    assert_followed(sensed(film([upright, lying], 75)), lying.box, range(45, 75))


@pytest.mark.parametrize("grey", [False, True])
def test_a_shadow_is_in_neither_box_nor_outline(grey):
    walker = Walker(lambda frame: 2 * frame - 50, shadow=18)
    tracks = sensed(film([walker], 60, grey=grey))
    rows = assert_followed(tracks, walker.box, range(40, 60), least=0.7)
    assert np.ptp(rows.outline[..., 0], axis=1).max() < 20
    assert len(tracks.between(40, 60)) == 20


@pytest.mark.parametrize("light", [lambda f: 1 - f / 120, lambda f: 1 if f < 35 else 0.6])
def test_light_that_fades_or_jumps_changes_nothing(light):
    walker = Walker(lambda frame: 2 * frame - 30)
    tracks = sensed(film([walker], 55, light=light))
    assert_followed(tracks, walker.box, range(25, 55))
    assert len(tracks.between(25, 55)) == 30


def test_a_cut_floods_nothing_and_ends_the_tracks():
    walker = Walker(lambda frame: 2 * frame - 30)
    tracks = sensed(film([walker], 70, place=lambda frame: int(frame >= 35)))
    assert np.bincount(tracks.frame).max() <= 2
    before, *after = following(tracks, walker.box, [34, *range(55, 70)])
    assert before and all(after) and before not in after


def test_colour_is_noticed_in_a_scene_that_began_grey():
    # As bright as the ground.
    walker = Walker(lambda frame: 3 * frame - 45, colour=(90, 130, 220), contrast=3)
    images = list(film([], 40, grey=True))
    for frame, image in enumerate(images[15:], 15):
        left, top, right, bottom = walker.box(frame).astype(int)
        image[top:bottom, left:right] = walker.colour
    assert_followed(sensed(images), walker.box, range(25, 40), least=0.7)


def test_a_lamp_is_no_object():
    def lit():
        for number, image in enumerate(film([], 40)):
            image[50:90, 80:130] += np.uint8(50 * (number > 12))
            yield image

    assert len(sensed(lit())) == 0


def test_a_panning_camera_is_allowed_for_and_reported(caplog):
    walker = Walker(lambda frame: 3 * frame - 35)
    tracks = sensed(film([walker], 55, pan=lambda frame: max(frame - 20, 0)))
    assert_followed(
        tracks, lambda f: walker.box(f) - (f - 20) * np.array([1, 0, 1, 0]), range(22, 55)
    )
    assert len(tracks.between(22, 55)) == 33
    assert caplog.text.count("the camera moves") == 1


def test_an_ignored_area_is_not_looked_at():
    pair = [Walker(lambda frame: 3 * frame - 35, y) for y in (10, 100)]
    tracks = sensed(film(pair, 40), Clip("scene", FPS, SIZE, ignore=((0, 0, 1, 0.4),)))
    assert_followed(tracks, pair[1].box, range(20, 40))
    assert tracks.box[:, 1].min() > 64


def test_large_frames_give_source_pixels():
    walker, size = Walker(lambda frame: 3 * frame - 35), (8 * SIZE[0], 8 * SIZE[1])
    tracks = sensed((cv2.resize(image, size) for image in film([walker], 30)), Clip("a", FPS, size))
    rows = assert_followed(tracks, lambda frame: 8 * walker.box(frame), range(22, 30), least=0.7)
    assert rows.boundary[-1] == pytest.approx(8 * 2 * (15 + 35), rel=0.15)


@pytest.mark.parametrize(
    ("size", "fps", "frames"), [((16, 16), 25, 1), ((17, 4001), 1, 6), (SIZE, 240, 9)]
)
def test_odd_clips_of_noise_give_finite_rows(size, fps, frames):
    images = np.random.default_rng(0).integers(256, size=(frames, *size[::-1], 3), dtype=np.uint8)
    tracks = sensed(images, Clip("odd", fps, size))
    assert np.isfinite(tracks.box).all() and tracks.frame.max(initial=0) < frames


def test_the_segmenter_learns_from_the_frames_that_it_is_given():
    walker, segment = Walker(lambda frame: 5 * frame - 20), load_segmenter("motion")
    masks = [segment(image, [walker.box(at)]) for at, image in enumerate(film([walker], 15))]
    assert masks[-1].shape == (1, 160, 240)
    assert masks[-1].sum() == pytest.approx(15 * 35, rel=0.1)
    assert masks[-1][0, 60:95, 50:65].mean() > 0.9
