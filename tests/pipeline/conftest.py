import pytest

from tests.pipeline.scene import film
from vadjax import train


@pytest.fixture(scope="session")
def normal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("normal")
    for seed in (1, 2):
        film(30, seed=seed).write(folder / f"day {seed}.mp4")
    return folder


@pytest.fixture(scope="session")
def run(tmp_path_factory, normal):
    """The default detector, trained on a minute of the synthetic plaza."""
    workdir = tmp_path_factory.mktemp("runs") / "plaza"
    assert train.main([f"--config.data.root={normal}", f"--workdir={workdir}"]) == 0
    return workdir


@pytest.fixture(scope="session")
def incident(tmp_path_factory):
    """Eight seconds, in which someone runs from the third."""
    path = tmp_path_factory.mktemp("new") / "incident.mp4"
    film(8, seed=3, anomalies=(("runner", 3.0),)).write(path)
    return path
