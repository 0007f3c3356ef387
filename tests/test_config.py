import json

import pytest

from vadjax.config import default_config, load_config, restore_config
from vadjax.config.loading import shipped_configs
from vadjax.core.errors import InputError
from vadjax.methods import build_method


@pytest.mark.parametrize("name", shipped_configs())
def test_each_shipped_config_builds_the_method_of_its_name(name):
    config = load_config(name)
    assert config.method == name.partition("_")[0]
    assert build_method(config).needs
    assert restore_config(json.loads(json.dumps(config.to_dict()))) == config


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("alarm.per_hour", "3", 3.0),
        ("score.tails", "False", False),
        ("extract.classes", "person, car", ("person", "car")),
        ("extract.classes", "car", ("car",)),
        ("arima.max_order", "(1, 0, 1)", (1, 0, 1)),
        ("arima.max_order", "1,0,1", (1, 0, 1)),
        ("data.ignore", "[[0, 0, 1, .1]]", ((0, 0, 1, 0.1),)),
        ("data.root", "2024", "2024"),
    ],
)
def test_text_is_read_by_the_type_of_its_field(name, text, value):
    assert load_config(None, {name: text})[name] == value
    assert default_config()[name] != value


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("extract.prest", "fast", "did you mean extract.preset"),
        ("extract.preset", "fats", "did you mean fast"),
        ("fusion.cues", "motion,shapes", "did you mean shape"),
        ("seed", "1.5", "takes a whole number"),
        ("score.smoothing", "nan", "must be finite"),
        ("alarm.per_hour", "0", "must be at least"),
        ("kinematics.trimmed", "2", "must be at most"),
        ("arima.max_order", "a,b", "takes numbers"),
    ],
)
def test_bad_settings_are_refused(name, text, message):
    with pytest.raises(InputError, match=message):
        load_config(None, {name: text})


def test_a_broken_config_file_names_its_fault(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(
        "from vadjax.config import default_config\n"
        "def get_config():\n    default_config().alarm.per_huor = 1.0\n"
    )
    with pytest.raises(InputError, match="per_huor"):
        load_config(path)
    with pytest.raises(InputError, match="did you mean tae_avenue"):
        load_config("tae_avenu")
