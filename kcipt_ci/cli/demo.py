"""Recover two known graphs: of a table, and of a chaotic time series."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from kcipt_ci import datasets
from kcipt_ci.api.discover import discover
from kcipt_ci.report import export

_FARM = "sun heat, heat pests, heat soil, rain soil, soil crop, pests crop, crop price"


def run(flags: argparse.Namespace) -> None:
    export.check_path(output := Path(flags.output))
    truth = [tuple(link.split()) for link in _FARM.split(", ")]
    print("A simulated farm, 1,000 rows. True:", ", ".join(f"{source} --> {target}" for source, target in truth), "\n")
    found = discover(_farm(1000))
    print(found)
    found.save(output)
    print(f"Edges missing, extra, reversed or left open: {found.compare(truth).shd}.\n")

    data, links = datasets.henon_network(500, maps=5)
    print(f"A chain of five coupled Hénon maps, 500 steps, with {len(links)} true links. Searching two steps back.")
    score = discover(data, max_lag=2, alpha=0.01).compare(links)
    print(f"Precision {score.precision:.2f}, recall {score.recall:.2f}. Saved the farm's graph as {output}.")


def _farm(n: int) -> pd.DataFrame:
    sun, rain, *noise = np.random.default_rng(0).normal(size=(7, n))
    heat = 1.5 * np.tanh(2 * sun) + 0.6 * noise[0]
    pests = np.abs(heat) + 0.5 * noise[1]
    soil = rain - 0.6 * heat + 0.6 * noise[2]
    crop = 2 * np.tanh(soil) - pests + 0.6 * noise[3]
    price = np.exp(-0.3 * crop + 0.3 * noise[4])
    return pd.DataFrame(
        {"sun": sun, "rain": rain, "heat": heat, "pests": pests, "soil": soil, "crop": crop, "price": price}
    )
