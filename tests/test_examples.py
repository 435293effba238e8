"""Every example script, at a small size, and every Python block of the manual."""

import doctest
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parent.parent
SCRIPTS = [
    path
    for path in sorted(ROOT.glob("examples/**/*.py"))
    if path.stem not in ("common", "designs", "jobs")
]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    path
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(path.read_text("utf-8"))
]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_script(script, tmp_path):
    environment = {**os.environ, "PYTHONUTF8": "1"}
    command = [sys.executable, script, "--quick"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    assert "|---" in done.stdout or "Classifier Results" in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_page(page, tmp_path, monkeypatch, capsys):
    """Run the blocks in order. A `text` block shows output, whose words must really be printed."""
    if page.stem == "anndata":
        pytest.importorskip("anndata")
    monkeypatch.chdir(tmp_path)
    text, scope = page.read_text("utf-8"), {}
    for block in BLOCK.findall(text):
        exec(compile(block, str(page), "exec"), scope)
    pyplot.close("all")
    printed = set(re.findall(r"[A-Za-z]{4,}", capsys.readouterr().out))
    for shown in re.findall(r"^```text\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        assert set(re.findall(r"[A-Za-z]{4,}", shown)) <= printed


def test_the_glossary_explains_the_reports(Model, data):
    glossary = (ROOT / "docs/glossary.md").read_text("utf-8").lower()
    for labels in (data["y"], list("abcd") * 25):
        header, *tables = Model(labels, data.iloc[:, 1:]).fit().summary().tables
        words = [cell for row in header.body for cell in row[::2]]
        words += [heading for table in tables for heading in table.headings if " - " not in heading]
        unknown = {
            w for w in re.findall(r"[a-z]{3,}", " ".join(words).lower()) if w not in glossary
        }
        assert unknown <= {"leads", "surest"}


@pytest.mark.parametrize("name", ["classifier.model", "mixture.model", "theory._planning"])
def test_docstring_examples(name):
    outcome = doctest.testmod(importlib.import_module(f"spikedmix.{name}"))
    assert outcome.attempted and not outcome.failed
