import logging

import pytest

from tests.preprocess.scenes import Walker, film, recorded
from vadjax.extract import main
from vadjax.video.read import probe


@pytest.fixture
def extract(tmp_path, monkeypatch, capsys):
    """Runs the command beside a folder of two videos, and returns its status and messages."""
    walker = Walker(lambda frame: 4 * frame - 40)
    recorded(tmp_path / "videos" / "a walk.mp4", film([walker], 30))
    recorded(tmp_path / "videos" / "nobody.mp4", film([], 8))
    monkeypatch.chdir(tmp_path)
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log := logging.getLogger("vadjax"), name, getattr(log, name))
    return lambda *flags: (
        main(["--config.extract.dir=npz", "--config.method=tae", *flags]),
        capsys.readouterr().err,
    )


def test_exports_previews_and_summaries(extract, tmp_path):
    status, said = extract("videos", "--mot=mot", "--mots=mots", "--preview=seen")
    assert status == 0
    assert "nobody: 8 frames, 0 tracks, 0 boxes, 0 outlines; dropped nothing" in said
    assert (tmp_path / "mot" / "nobody.txt").read_text() == ""
    rows = (tmp_path / "mot" / "a walk.txt").read_text().splitlines()
    assert f"{len(rows)} boxes" in said and rows[-1].startswith("30,")
    assert (tmp_path / "mots" / "a walk.txt").read_text().splitlines()[-1].startswith("30 ")
    assert probe(tmp_path / "seen" / "a walk.preview.mp4").frames == 30


def test_shards_share_the_clips_out(extract, tmp_path):
    for shard in range(3):
        assert extract("--config.data.root=videos", f"--shard={shard}/3")[0] == 0
        assert len(list((tmp_path / "npz").glob("*.npz"))) == min(shard + 1, 2)


@pytest.mark.parametrize("source", ["videos", "--config.data.root=videos"])
def test_a_bad_file_loses_no_other_and_the_status_tells(extract, tmp_path, source):
    (tmp_path / "videos" / "broken.mp4").write_text("no video")
    status, said = extract(source)
    assert (status, said.count("error:")) == (1, 1) and "broken.mp4" in said
    assert len(list((tmp_path / "npz").glob("*.npz"))) == 2


def test_an_export_never_replaces_the_tracks_that_were_read(extract, tmp_path):
    extract("--config.data.root=videos", "--mots=ready")
    before = (tmp_path / "ready" / "train" / "a walk.txt").read_text()
    status, said = extract("--config.data.root=videos", "--config.data.tracks=ready", "--mot=ready")
    assert status == 1 and "another folder" in said
    assert (tmp_path / "ready" / "train" / "a walk.txt").read_text() == before
