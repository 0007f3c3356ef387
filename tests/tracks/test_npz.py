from collections import Counter

import numpy as np
import pytest

from vadjax.core.clip import Clip
from vadjax.core.errors import InputError
from vadjax.core.footage import Footage
from vadjax.core.tracks import Tracks
from vadjax.tracks.npz import Extraction, load_extraction, save_extraction


@pytest.fixture
def saved(tmp_path):
    rng = np.random.default_rng(0)
    numbers = np.int32([0, 2])
    box, outline = rng.random((2, 4), np.float32), rng.random((2, 256, 2)).astype(np.float16)
    tracks = Tracks(numbers, numbers + 5, np.array(["person", "vélo"]), box, outline, numbers * 150)
    footage = Footage(
        Clip("a", 12.5, (64, 48)), 0, np.arange(3.0), rng.random((3, 2, 3)), tracks=tracks
    )
    save_extraction(tmp_path / "a.npz", Extraction(footage, Counter({"empty mask": 1})), {})
    return tmp_path / "a.npz", footage


def test_round_trip(saved):
    path, footage = saved
    loaded, dropped = load_extraction(path)
    assert (loaded.clip, dropped) == (footage.clip, {"empty mask": 1})
    np.testing.assert_equal(loaded.tracks.columns(), footage.tracks.columns())
    np.testing.assert_equal([loaded.time, loaded.camera], [footage.time, footage.camera])


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:2500] + bytes(50) + data[2550:],
        lambda data: b"some text",
    ],
)
def test_a_damaged_file_says_so(saved, damage):
    path, _ = saved
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        load_extraction(path)


def test_a_newer_or_incomplete_file_says_so(saved):
    path, _ = saved
    for version, cause in [(2, "newer"), (1, "damaged")]:
        np.savez(path, version=version)
        with pytest.raises(InputError, match=cause):
            load_extraction(path)
