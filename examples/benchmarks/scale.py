"""The largest jobs. Each runs in its own process, so that its peak memory can be read."""

import os
import pickle
import resource
import subprocess
import sys
import tempfile
import threading
from unittest import mock

import numpy as np
from common import (
    THREAD_VARIABLES,
    parser,
    print_row,
    real_data,
    run_r,
    timed,
    training_rows,
    wanted,
)
from scipy.signal import lfilter
from speed import draw

import spikedmix
from spikedmix import PenalizedMarginClassifier, SpikedGaussianMixture


def chain(n, p, dtype=float, seed=0):
    """AR(0.8) columns, made row by row; as int8 they are genotypes."""
    rng, exog = np.random.default_rng(seed), np.empty((n, p), dtype)
    for row in exog:
        values = lfilter([0.6], [1, -0.8], rng.standard_normal(p))
        row[:] = (values > 0).astype(np.int8) + (values > 1) if dtype == np.int8 else values
    return exog


def labels_of(exog):
    signals = np.asarray(exog[:, :: exog.shape[1] // 5], dtype=float)
    score = ((signals - signals.mean(axis=0)) / signals.std(axis=0)).sum(axis=1)
    return 1.2 * score + np.random.default_rng(1).logistic(size=len(score)) > 0


def tests_of(endog, exog):
    return PenalizedMarginClassifier(endog, exog).fit(window=500).pvalues


def whole_report(data, n, p):
    endog, exog = draw("sparse", n, p, 1)

    def report():
        results = PenalizedMarginClassifier(endog, exog).fit()
        return results.summary(), results.performance(), results.signals(), results.markers()

    design = np.column_stack([np.ones(n), endog])
    peers = [
        ("glmnet", endog, exog, exog[:2]),
        ("susie", endog, exog, 10),
        ("limma", design, exog, 0),
    ]
    times = [(run_r(*job) or [[np.nan]])[0][0] for job in peers]
    return timed(report, 3)[1], f"cv.glmnet, susieR and limma take {sum(times):.2f} s together"


def windowed(data, p, dtype, beside_glmnet):
    exog = chain(200, p, dtype)
    endog = labels_of(exog)
    seconds = timed(lambda: tests_of(endog, exog))[1]
    lines = beside_glmnet and run_r("glmnet", endog, exog, exog[:2])
    return (
        seconds,
        f"cv.glmnet takes {lines[0][0]:.1f} s"
        if lines
        else f"the input is {exog.nbytes / 2**20:.0f} MB",
    )


def on_threads(data, model):
    import dask.array

    exog = chain(200, 200_000)
    endog = labels_of(exog)
    job = (
        tests_of
        if model == "classifier"
        else lambda y, x: SpikedGaussianMixture(y, x).fit().predict(x[:20])
    )
    expected, plain = timed(lambda: job(endog, exog))
    remote = dask.array.from_array(exog, (200, 12_500), name=False).persist()
    with dask.config.set(num_workers=int(os.environ["OMP_NUM_THREADS"])):
        found, seconds = timed(lambda: job(endog, remote))
    return (
        seconds,
        f"in memory {plain:.1f} s; results differ by {np.nanmax(np.abs(found - expected)):.0e}",
    )


def on_cluster(data, n, p, workers):
    import dask.array
    from dask.distributed import Client

    with tempfile.TemporaryDirectory() as folder:
        parts = [dask.delayed(chain)(n, p // 50, np.int8, seed) for seed in range(50)]
        exog = dask.array.hstack([dask.array.from_delayed(x, (n, p // 50), np.int8) for x in parts])
        exog.to_zarr(folder)
        exog = dask.array.from_zarr(folder)
        endog, limits = labels_of(exog), {"threads_per_worker": 1, "memory_limit": "1GB"}
        with Client(n_workers=workers, dashboard_address=None, **limits):
            found, seconds = timed(lambda: tests_of(endog, exog))
    return seconds, f"the p-values sum to {found.sum():.4f}"


def losing_a_worker(data):
    import dask.array
    from dask.distributed import Client

    exog = chain(300, 100_000, np.int8)
    endog = labels_of(exog)
    with tempfile.TemporaryDirectory() as folder:
        dask.array.from_array(exog, (-1, 5000)).to_zarr(folder)
        remote = dask.array.from_zarr(folder)
        with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
            expected, whole = timed(lambda: tests_of(endog, remote))
            before = set(client.run(os.getpid).values())
            threading.Timer(whole / 2, os.kill, (min(before), 9)).start()
            found, seconds = timed(lambda: tests_of(endog, remote))
            lost = len(before - set(client.run(os.getpid).values()))
    return seconds, f"{lost} killed; results differ by {np.nanmax(np.abs(found - expected)):.0e}"


def traffic(data):
    """Count how often each step reads the data, and the bytes that come back for each column."""
    import dask.array

    exog, read, returned, notes = chain(500, 100_000, np.int8), [], [], []
    endog, compute = labels_of(exog), dask.compute
    remote = dask.array.from_array(exog, (-1, 5000))
    remote = remote.map_blocks(lambda block: read.append(block.size) or block, meta=exog[:0, :0])

    def counting(*tasks):
        results = compute(*tasks)
        returned.append(len(pickle.dumps(results)))
        return results

    def step(name, call):
        read.clear(), returned.clear()
        result = call()
        notes.append(f"{name} {sum(read) / exog.size:.0f}, {sum(returned) / exog.shape[1]:.0f}")
        return result

    def steps():
        results = step("fit", lambda: PenalizedMarginClassifier(endog, remote).fit(window=500))
        step("p-values", lambda: results.pvalues)
        for name in ("markers", "signals", "performance"):
            step(name, getattr(results, name))
        step("mixture", lambda: SpikedGaussianMixture(endog, remote).fit())

    with mock.patch("dask.compute", counting), dask.config.set(scheduler="synchronous"):
        return timed(steps)[1], "passes, and bytes a column: " + "; ".join(notes)


def mixture(data, name):
    if name == "tall":
        (endog, exog), (truth, new) = draw("spiked", 20_000, 2000, 1), draw("spiked", 2000, 2000, 2)
    else:
        labels, frame = real_data(data, name)
        train, values = training_rows(labels, 0), frame.to_numpy(dtype=float)
        endog, exog, truth, new = labels, values, labels[~train], values[~train]
    results, seconds = timed(lambda: SpikedGaussianMixture(endog, exog).fit())
    if name != "tall":
        results = SpikedGaussianMixture(endog[train], exog[train]).fit()
    return seconds, f"accuracy {np.mean(results.predict(new, 'class') == truth):.3f}"


def many_classes(data, classes):
    rng, endog = np.random.default_rng(0), np.arange(8000) % classes
    exog = 0.3 * rng.standard_normal((classes, 200))[endog] + rng.standard_normal((8000, 200))
    exog += 0.5 * rng.standard_normal((8000, 2)) @ rng.standard_normal((2, 200))
    results, seconds = timed(lambda: SpikedGaussianMixture(endog[:4000], exog[:4000]).fit())
    return seconds, f"accuracy {np.mean(results.predict(exog[4000:], 'class') == endog[4000:]):.3f}"


JOBS = {
    "window, 200 x 2,000": (windowed, 2000, float, False),
    "whole report, 500 x 1,000": (whole_report, 500, 1000),
    "whole report, 100 x 12,600": (whole_report, 100, 12_600),
    "window, 200 x 200,000": (windowed, 200_000, float, True),
    "window, 200 x 1,000,000, float32": (windowed, 1_000_000, np.float32, False),
    "Dask threads, classifier, 200 x 200,000": (on_threads, "classifier"),
    "Dask threads, mixture, 200 x 200,000": (on_threads, "mixture"),
    "Dask cluster, int8 Zarr, 2,000 x 500,000, one worker": (on_cluster, 2000, 500_000, 1),
    "Dask cluster, int8 Zarr, 2,000 x 500,000, two workers": (on_cluster, 2000, 500_000, 2),
    "Dask cluster, a worker killed, 300 x 100,000": (losing_a_worker,),
    "Dask traffic, 500 x 100,000": (traffic,),
    "default mixture, 20,000 x 2,000": (mixture, "tall"),
    "default mixture, mice": (mixture, "mice_snp_albino"),
    "default mixture, basehock": (mixture, "basehock_text"),
    "50 classes, 4,000 x 200": (many_classes, 50),
    "200 classes, 4,000 x 200": (many_classes, 200),
}


def main():
    options = parser(__doc__)
    options.add_argument("--threads", default="1")
    options.add_argument("--job", help="run this one here")
    args = options.parse_args()
    if args.job:
        job, *arguments = JOBS[args.job]
        seconds, remark = job(args.data, *arguments)
        print_row(
            args.job,
            seconds,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
            remark,
            digits=2,
        )
        return
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, args.threads))
    print_row(
        f"job, with version {spikedmix.__version__}", "seconds", "peak MB", "remark", heading=True
    )
    for name in list(JOBS)[:1] if args.quick else list(JOBS)[1:]:
        if wanted(name, args) and (args.data or not name.endswith(("mice", "basehock"))):
            subprocess.run([sys.executable, *sys.argv, "--job", name], check=True)


if __name__ == "__main__":
    main()
