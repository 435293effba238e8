"""What the benchmarks share: options, real data, splits, workers and Markdown tables."""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from spikedmix import datasets

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
TWO_CLASSES = [
    "flowmeter_a",
    "ionosphere",
    "breast_cancer_wisconsin",
    "usps_4v9",
    "epileptic_seizure_4v5",
    "golub_leukemia",
    "alon_colon",
    "sonar",
    "phoneme_aa_ao",
    "lsvt_voice",
    "saheart",
    "singh",
    "all_bcrabl",
    "pickrell_sex_counts",
    "cervical_mirna_counts",
    "gravier",
    "urine_lcms_sex",
    "strawberry_ftir",
    "mice_snp_albino",
    "basehock_text",
]


def parser(description):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--quick", action="store_true", help="a tiny run, to check the script")
    options.add_argument("--data", type=Path, help="folder of NAME.csv.gz files, label first")
    options.add_argument("--only", nargs="*", default=[], help="run what has one of these words")
    return options


def paper_arguments(description, reps):
    """Read the options of a script that reproduces a paper, and make its folder of figures."""
    options = parser(description)
    options.add_argument("--reps", type=int, default=reps)
    options.add_argument("--output", type=Path, default=Path("output"))
    args = options.parse_args()
    args.output.mkdir(exist_ok=True)
    return args


def wanted(name, args):
    return not args.only or any(word in name for word in args.only)


@cache
def real_data(folder, name):
    """Return the complete rows' labels and columns; Ionosphere without a folder."""
    frame = pd.read_csv(folder / f"{name}.csv.gz") if folder else datasets.load_ionosphere()
    frame = frame.dropna().copy()
    return frame["label"].astype(str).to_numpy(dtype=str), frame.drop(columns="label")


@cache
def whole_table(folder, name):
    """Return the labels and columns of every row, gaps included."""
    frame = pd.read_csv(folder / f"{name}.csv.gz") if folder else datasets.load_khan()
    return frame["label"].astype(str).to_numpy(dtype=str), frame.drop(columns="label").copy()


def training_rows(labels, seed):
    """Mark a random 60% of each class."""
    rng, train = np.random.default_rng(seed), np.zeros(len(labels), dtype=bool)
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        train[rows[: round(0.6 * len(rows))]] = True
    return train


def run_r(script, *arrays):
    """Pass arrays to an R script; return the lines of numbers that it prints, or None without R.

    The script finds them in the list `arrays`, and prints nothing if it lacks a package.
    """
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        parts = [np.concatenate([np.shape(a), np.ravel(a)]) for a in map(np.atleast_2d, arrays)]
        np.concatenate(parts).astype(float).tofile(Path(folder) / "arrays")
        command = ["Rscript", Path(__file__).with_name("peers.R"), script, Path(folder) / "arrays"]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [np.array(line.split(), dtype=float) for line in lines.splitlines()] or None


def timed(function, repeats=1):
    """Return the result of `function` and its least time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return result, min(times)


def false_share(found, true):
    """Return the share of discoveries that are false, and of true ones that are made."""
    return np.sum(found & ~true) / max(found.sum(), 1), np.sum(found & true) / max(true.sum(), 1)


def with_error(values, digits=2):
    """Format a mean with its standard error."""
    error = np.std(values) / np.sqrt(max(len(values) - 1, 1))
    return f"{np.mean(values):.{digits}f} ± {error:.{digits}f}"


def workers():
    """Return a pool with one single-threaded process for each core."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    return ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))


def print_row(*cells, digits=3, heading=False):
    def text(cell):
        if isinstance(cell, float):
            return "" if np.isnan(cell) else f"{cell:.{digits}f}"
        return str(cell)

    print("\n" * heading + "| " + " | ".join(map(text, cells)) + " |", flush=True)
    if heading:
        print("|---" * len(cells) + "|")
