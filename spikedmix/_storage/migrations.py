"""Bringing the content of an older file up to the current format, one version at a time."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from .._core.welch import welch_f
from .index import dump_index


def _widths_from_version_1(design: dict[str, Any]) -> None:
    """Count each product's columns, which its names show: they number a matrix's columns."""
    widths = []
    for variable in design["variables"]:
        if variable["expression"]:
            variable["expression"]["integers"] = None
        pattern = re.compile(rf"(?:^|:){re.escape(variable['name'])}\[(\d+)\](?=:|$)")
        numbers = [int(n) for name in design["coded_names"] for n in pattern.findall(name)]
        widths.append(max(numbers, default=0) + 1)
    for product in design["products"]:
        pairs = zip(product["variables"], product["contrasts"])
        product["width"] = math.prod(widths[at] if c is None else c.shape[1] for at, c in pairs)


def _from_version_1(content: dict[str, Any]) -> None:
    results = content["results"]
    content["accuracy"], content["assessment"] = results["predictor"].pop("accuracy"), None
    results["predictor"]["duplicates"] = 0
    response = content["data"]["response"]
    _widths_from_version_1(content["data"]["design"])
    if content["rows"]:
        index = pd.Index(content["rows"].pop("index")).set_names(content["rows"].pop("index_names"))
        content["rows"]["index"] = dump_index(index)
    if content["model"] == "classifier":
        estimates = results["estimates"]
        estimates["limits"] = results.pop("limits")
        estimates["relative_error"] = np.zeros(len(estimates["error"]))
        results["observed"] = {"order": estimates["order"], "scale": estimates["paper_scale"]}
        results["settings"] = results.pop("anchor")
        results["predictor"]["priors"] = response["counts"] / response["counts"].sum()
    else:  # the test of equal noise was Welch's on the classes' own estimates, and was not saved
        classes = results["description"]["classes"]
        logs = np.log([each["fit"]["spikes"]["sigma2"] for each in classes])
        errors, dofs = np.array([[each["noise_error"], each["dof"]] for each in classes]).T
        results["description"]["equal_noise"] = welch_f(logs, errors**2, dofs)


def _from_version_2(content: dict[str, Any]) -> None:
    content["markers"], results = None, content["results"]
    content["data"] |= {"filled": 0, "scale": None}
    content["data"]["design"] |= {"asked": np.empty(0, dtype=int), "dot": None, "imputer": None}
    if content["rows"]:
        content["rows"]["gaps"] = None
    if content["model"] == "classifier":
        results["draws"] = None
        if results["settings"]:
            results["settings"]["window"] = None
    else:
        results["groups"], predictor = None, results["predictor"]
        predictor |= {
            "normal": None,
            "ranked": np.empty(0, int),
            "on_scores": [False] * len(predictor["rules"]),
        }


MIGRATIONS = (_from_version_1, _from_version_2)
VERSION = len(MIGRATIONS) + 1


def migrate(content: dict[str, Any]) -> dict[str, Any]:
    """Update `content` in place, and return it."""
    for step in MIGRATIONS[content["version"] - 1 :]:
        step(content)
    return content
