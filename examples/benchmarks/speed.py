"""Time, peak memory and quality beside the peers, on the same data and number of threads."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import THREAD_VARIABLES, parser, print_row, real_data, wanted
from scipy.signal import lfilter

HERE = Path(__file__).parent
TUNERS = ["glmnet", "adelie"]
# Each case: its name, the data, our job, and the jobs to compare it with.
CASES = [
    ("logistic", ("sparse", 500, 1000), "classifier", [*TUNERS, "desparsified_lasso"]),
    ("logistic", ("sparse", 2000, 5000), "classifier", TUNERS),
    ("logistic", ("sparse", 100_000, 200), "classifier", TUNERS),
    ("logistic", ("golub", 72, 7129), "classifier", [*TUNERS, "screening_product"]),
    ("logistic", ("sparse", 200, 50_000), "classifier", ["screening_product"]),
    (
        "one penalty",
        ("sparse", 500, 1000),
        "classifier_one_penalty",
        ["skglm", "scikit_learn", "statsmodels"],
    ),
    ("hinge", ("sparse", 500, 1000), "classifier_hinge", ["linprog"]),
    ("dwd", ("sparse", 500, 1000), "classifier_dwd", ["classifier"]),
    ("mixture", ("spiked", 400, 2000), "mixture", ["shrinkage_qda"]),
    ("srqda", ("spiked", 400, 2000), "mixture_srqda", ["shrinkage_qda"]),
    ("srqda", ("spiked", 200, 50_000), "mixture_srqda", ["class_grams"]),
    ("srqda", ("spiked", 200_000, 200), "mixture_srqda", ["class_grams"]),
    (
        "formula",
        ("sparse", 200, 20_000),
        "classifier",
        ["classifier_formula", "classifier_read_csv"],
    ),
    ("formula", ("spiked", 200, 20_000), "mixture", ["mixture_formula", "mixture_read_csv"]),
    ("design", ("sparse", 200, 20_000), "design", ["formulaic"]),
]


def draw(kind, n, p, seed):
    """AR(1) columns with ten signals, or three spikes a class with unequal noise."""
    rng, population = np.random.default_rng(seed), np.random.default_rng(0)
    y, x = rng.permutation(n) % 2, rng.standard_normal((n, p))
    if kind == "spiked":
        for label, sizes in enumerate([(25, 20, 15), (15, 10, 5)]):
            axes = population.standard_normal((3, p)) * np.sqrt(
                np.array(sizes)[:, None] / min(p, 500)
            )
            rows = np.flatnonzero(y == label)
            x[rows] = (x[rows] + rng.standard_normal((len(rows), 3)) @ axes) * (1 + 0.03 * label)
        return y, x
    x = lfilter([np.sqrt(0.75)], [1, -0.5], x, axis=1)
    signals = population.choice(p, 10, replace=False)
    return y, x + np.outer(
        y - 0.5, 0.7 * (0.5 ** np.abs(np.arange(p) - signals[:, None])).sum(axis=0)
    )


def write_data(folder, kind, n, p, data):
    if kind == "golub":  # no rows are held out, so the accuracy is on the training rows
        labels, frame = real_data(data, "golub_leukemia")
        train = test = (labels == labels[0], frame.to_numpy())
    else:
        train, test = draw(kind, n, p, 1), draw(kind, 1000, p, 2)
    for name, array in zip(("y", "x", "y_test", "x_test"), (*train, *test)):
        np.save(folder / f"{name}.npy", np.ascontiguousarray(array, dtype=float))
    return [str(size) for size in (n, len(test[0]), p)]


def measure(job, folder, sizes, args):
    python = {"adelie": args.adelie, "skglm": args.peers, "desparsified_lasso": args.peers}
    command = [python.get(job, sys.executable), HERE / "jobs.py", job, folder]
    if job == "glmnet":
        command = ["Rscript", HERE / "glmnet.R", folder, *sizes]
    if not shutil.which(command[0]):
        return {"skipped": f"{command[0]} is not installed"}
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{job} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def best_of_rounds(jobs, folder, sizes, args):
    """Run the jobs in turn, so that a slow spell of the machine does not fall on one of them."""
    runs = {job: [measure(job, folder, sizes, args)] for job in jobs}
    for _ in range(0 if args.quick else args.rounds - 1):
        for job in jobs:
            if runs[job][0].get("seconds", np.inf) < 5:
                runs[job].append(measure(job, folder, sizes, args))
    return {job: min(found, key=lambda run: run.get("seconds", 0)) for job, found in runs.items()}


def import_seconds(module):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"import {module}"], check=True)
    return time.perf_counter() - start


def main():
    options = parser(__doc__)
    options.add_argument("--threads", default="1")
    options.add_argument("--rounds", type=int, default=3, help="for jobs under five seconds")
    options.add_argument("--adelie", default=sys.executable, help="a Python that has adelie")
    options.add_argument(
        "--peers", default=sys.executable, help="a Python with skglm and hidimstat"
    )
    options.add_argument("--skip", nargs="*", default=[], help="peers to leave out")
    args = options.parse_args()
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, args.threads))
    print_row("case", "job", "seconds", "peak MB", "quality", "its time / ours", heading=True)
    for name, (kind, n, p), ours, others in CASES[:9:8] if args.quick else CASES:
        n, p = (60, 30) if args.quick else (n, p)
        case = f"{name}, {'Golub, ' * (kind == 'golub')}{n:,} x {p:,}"
        if not wanted(case, args) or (kind == "golub" and not args.data):
            continue
        with tempfile.TemporaryDirectory() as folder:
            sizes = write_data(Path(folder), kind, n, p, args.data)
            jobs = [ours, *(job for job in others if job not in args.skip)]
            for job, found in best_of_rounds(jobs, folder, sizes, args).items():
                if "skipped" in found:
                    print_row(case, job, "", "", f"skipped: {found['skipped']}", "")
                    continue
                if job == ours:
                    base = found["seconds"]
                ratio = f"{found['seconds'] / base:.2f}" * (job != ours)
                print_row(
                    case, job, found["seconds"], round(found["megabytes"]), found["quality"], ratio
                )
    if wanted("import", args) and not args.quick:
        for module in ("spikedmix", "statsmodels.api"):
            print_row("import", module, min(import_seconds(module) for _ in range(7)), "", "", "")


if __name__ == "__main__":
    main()
