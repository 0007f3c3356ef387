import pytest

from tests.pipeline.scene import film


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """Three seconds each, in a folder whose name has a space."""
    folder = tmp_path_factory.mktemp("scale") / "my videos"
    for seed in range(3):
        film(3, seed=seed).write(folder / f"day {seed}.mp4")
    return folder
