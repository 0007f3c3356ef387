"""The manual's examples run, and its links lead somewhere."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pipeline.scene import film

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
def test_the_examples_for_your_own_footage_run(tmp_path):
    film(15, seed=1).write(tmp_path / "normal_videos" / "morning.mp4")
    film(7, seed=3, anomalies=(("runner", 3.0),)).write(tmp_path / "new_video.mp4")
    script = shutil.which("vadjax", path=Path(sys.executable).parent)
    lines = [line for block in examples("README.md", "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if "runs/yard" in line]
    assert [words[:2] for words in commands] == [["vadjax", "train"], ["vadjax", "detect"]]
    for words in commands:
        subprocess.run([script, *words[1:]], cwd=tmp_path, check=True)
    assert (tmp_path / "results" / "report.html").exists()

    code = "\n".join(examples("README.md", "python") + examples("docs/footage.md", "python"))
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "faster than is normal here" in printed


def test_imports_follow_the_order_of_the_architecture_pages_table():
    table = (ROOT / "docs/architecture.md").read_text().partition("| In `vadjax/`")[2]
    rows = re.findall(r"^\| (`.*?) \|", table.partition("\n\n")[0], re.MULTILINE)
    order, backward = ["__init__", *re.findall(r"`(\w+)", "".join(rows))], set()
    assert len(rows) <= 8
    for path in (ROOT / "vadjax").rglob("*.py"):
        parts = path.relative_to(ROOT / "vadjax").with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("vadjax"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    if order.index(name) < order.index(parts[0]):
                        backward.add((".".join(parts), name))
    assert backward == set()
