import subprocess
import sys

from vadjax.config import load_config
from vadjax.config.loading import anchored
from vadjax.core.plugins import load_object, source_digest
from vadjax.motion.sensor import BlockSensor


def test_an_edited_block_feature_is_measured_again(tmp_path):
    path = tmp_path / "edited_feature.py"
    config = load_config(None, {"motion.feature": f"{path}:feature"})
    path.write_text("GAIN = 1\ndef feature(motion):\n    return GAIN * motion.occupancy\n")
    before = BlockSensor.settings(config)
    assert BlockSensor.settings(config) == before
    path.write_text(path.read_text().replace("= 1", "= 10"))
    assert BlockSensor.settings(config) != before


def test_a_file_runs_as_it_is_now_whatever_its_name(tmp_path):
    for folder, value in (("a", 1), ("b", 2), ("a", 3)):
        path = tmp_path / folder / "random.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"VALUE = {value}\n")
        assert load_object(f"{path}:VALUE") == value


def test_an_imported_module_keeps_the_key_of_the_code_that_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "imported_feature.py").write_text("def feature(motion):\n    return 1\n")
    before = source_digest("imported_feature:feature")
    (tmp_path / "imported_feature.py").write_text("def feature(motion):\n    return 22\n")
    assert load_object("imported_feature:feature")(None) == 1
    assert source_digest("imported_feature:feature") == before


def test_a_stored_config_finds_its_file_from_anywhere_and_shares_its_blocks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("def feature(motion):\n    return 1\n")
    typed = load_config(None, {"motion.feature": "mine.py:feature"})
    key, stored = BlockSensor.settings(typed), anchored(typed)
    monkeypatch.chdir(tmp_path.parent)
    assert BlockSensor.settings(stored) == key


def test_the_key_follows_the_module_that_defines_a_feature(tmp_path, monkeypatch):
    (tmp_path / "front.py").write_text("from defining_feature import feature\n")
    keys = []
    for value in (1, 22):
        (tmp_path / "defining_feature.py").write_text(f"def feature(motion):\n    return {value}\n")
        monkeypatch.chdir(tmp_path)
        keys.append(source_digest("front:feature"))
        del sys.modules["front"], sys.modules["defining_feature"]
    assert keys[0] != keys[1]


def test_the_key_follows_the_users_files_that_a_plug_in_imports(tmp_path):
    (tmp_path / "mine.py").write_text("import numpy\nfrom gains import GAIN\ndef f(): ...\n")
    keys = []
    for value in (1, 22):
        (tmp_path / "gains.py").write_text(f"GAIN = {value}\n")
        code = f"import vadjax.core.plugins as p; print(p.source_digest('{tmp_path}/mine.py:f'))"
        keys.append(subprocess.check_output([sys.executable, "-c", code]))
    assert keys[0] != keys[1]
