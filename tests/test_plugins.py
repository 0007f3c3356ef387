from vadjax.config import load_config
from vadjax.motion import block_settings


def test_an_edited_block_feature_is_measured_again(tmp_path):
    path = tmp_path / "edited_feature.py"
    config = load_config(None, {"motion.feature": f"{path}:feature"})
    path.write_text("GAIN = 1\ndef feature(motion):\n    return GAIN * motion.occupancy\n")
    before = block_settings(config)
    assert block_settings(config) == before
    path.write_text(path.read_text().replace("= 1", "= 10"))
    assert block_settings(config) != before
