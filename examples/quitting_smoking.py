"""How much weight does quitting smoking add? From a file to an estimate, a report and a figure.

The data are NHEFS, as prepared for Hernán and Robins' "Causal Inference: What If", whose estimate is about 3.4 kg.
They come with a package: pip install causaldata
"""

from importlib.resources import files

import pandas as pd

import kcipt_ci

NAMES = {"qsmk": "quit", "wt82_71": "gain", "wt71": "weight", "smokeintensity": "cigarettes", "smokeyrs": "years"}
BASELINE = ["education", "cigarettes", "years", "exercise", "active", "weight"]  # measured in 1971, before any quit
BORN_WITH = ["sex", "race", "age"]

study = pd.read_stata(files("causaldata") / "nhefs" / "nhefs.dta").rename(columns=NAMES)
table = study[[*BORN_WITH, *BASELINE, "quit", "gain"]].dropna(subset="gain").astype({"quit": bool})

# Let the data find the graph, given only the order in time.
found = kcipt_ci.discover(table, algorithm="hybrid", tiers=[BORN_WITH, BASELINE, ["quit"], ["gain"]])
effect = found.effect("quit", "gain")
print(found)
found.save("quitting_smoking.html")

# The textbook's own graph: every covariate may cause both, and the covariates may be related in any way.
covariates = BORN_WITH + BASELINE
textbook = [(covariate, each) for covariate in covariates for each in ("quit", "gain")] + [("quit", "gain")]
by_the_book = kcipt_ci.check(table, textbook, related=covariates).effect("quit", "gain")
print(by_the_book)

ax = found.plot(
    labels={"quit": "quit smoking", "gain": "weight gain,\n1971 to 1982", "cigarettes": "cigarettes a day"},
    tiers=True,
    around=["quit", "gain"],
    treatment="quit",
    outcome="gain",
    adjusted=effect.table["adjusted_for"][0],
)
ax.figure.savefig("quitting_smoking.png", dpi=130)
