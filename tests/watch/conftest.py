import pytest

import vadjax
from tests.pipeline.scene import film
from vadjax.video import live


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(live, "RETRY_SECONDS", (0.02, 0.1))


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """The motion cue alone, which is the cheapest, on 40 s of the synthetic plaza."""
    folder = tmp_path_factory.mktemp("watch")
    film(40, seed=1).write(folder / "normal.mp4")
    settings = {"fusion.cues": "motion", "alarm.per_hour": 20}
    vadjax.fit(folder / "normal.mp4", settings=settings).save(folder / "run")
    return folder / "run"
