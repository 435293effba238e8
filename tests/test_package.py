"""The layers, the optional imports, the simulators and the progress line."""

import ast
import io
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pytest

import spikedmix
from spikedmix import simulate
from spikedmix._core import progress

ROOT = Path(spikedmix.__file__).parent
LAYERS = [
    {"_core"},
    {"losses", "_spectral", "simulate", "datasets", "_summary", "_plots", "_storage"},
    {"_validation", "_data"},
    {"_solvers", "_adjustment", "_discriminant"},
    {"_inference", "_discovery", "performance"},
    {"theory", "_base"},
    {"mixture", "classifier"},
    {"sklearn"},
    {"__init__"},
]
NUMERICAL = {
    "_core",
    "losses",
    "_spectral",
    "simulate",
    "_inference",
    "_discovery",
    "_validation",
    *LAYERS[3],
}


@pytest.mark.parametrize(
    "path", sorted(ROOT.rglob("*.py")), ids=lambda path: str(path.relative_to(ROOT))
)
def test_imports_run_one_way(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    depth = {name: at for at, layer in enumerate(LAYERS) for name in layer}
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level == len(parts):
            for target in [node.module] if node.module else [alias.name for alias in node.names]:
                assert depth[target.split(".")[0]] < depth[parts[0]]
        elif isinstance(node, ast.Import | ast.ImportFrom) and parts[0] in NUMERICAL:
            name = getattr(node, "module", None) or node.names[0].name
            assert name.split(".")[0] not in ("pandas", "patsy", "statsmodels")


def test_no_file_imports_in_a_circle():
    graph = {}
    for path in ROOT.rglob("*.py"):
        nodes = [n for n in ast.walk(ast.parse(path.read_text("utf-8"))) if getattr(n, "level", 0)]
        graph[path] = {
            path.parents[node.level - 1].joinpath(*name.split(".")).with_suffix(".py")
            for node in nodes
            for name in ([node.module] if node.module else [alias.name for alias in node.names])
        }
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)


def test_extras_are_not_imported():
    code = "import sys, spikedmix; print({'sklearn', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("structure", ["iid", "block", "ar1", "banded", "equicorrelated", "spiked"])
def test_sparse_design(structure):
    truth = simulate.sparse_design(structure, 10, 0.2)
    np.testing.assert_allclose(np.linalg.solve(truth.cov, 2 * truth.mu), truth.slopes, atol=1e-12)
    assert np.linalg.norm(truth.mu) == pytest.approx(2) and np.count_nonzero(truth.slopes) == 2
    sample = truth.sample(40_000, df=12)
    noise = sample.exog - truth.means[sample.endog]
    np.testing.assert_allclose(np.cov(noise.T), truth.cov, atol=0.04 * truth.cov.max())


@pytest.mark.parametrize(("directions", "bayes"), [("orthogonal", 0.999), ("shared", 0.964)])
def test_spiked_design(directions, bayes):
    sample = simulate.spiked_design(directions=directions).sample(20_000)
    assert np.mean(sample.truth.bayes_predict(sample.exog) == sample.endog) == pytest.approx(
        bayes, abs=0.006
    )


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert list(progress.progress("ab", "fold", 2)) == ["a", "b"]
    assert ("fold 0/2" in stream.getvalue()) == terminal
