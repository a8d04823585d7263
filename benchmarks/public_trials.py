"""Effects on public randomised trials that are confounded by resampling, beside DoubleML given the same covariates.

It needs `pip install ".[benchmarks]"`. Rdatasets' page of each table, and causaldata's, credit its source.
"""

import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks.trials import command_line, print_table, timed, trials
from kcipt_ci import discover

TABLES, ROWS = 40, 600  # of each trial
METHODS = "effect", "DoubleML, forests", "DoubleML, lines", "Least squares", "Unadjusted"


def _causaldata(name):
    import causaldata

    return getattr(causaldata, name).load_pandas().data


def _rdatasets(*name):
    import rdatasets

    return rdatasets.data(*name)


def _class_size():
    rows = _rdatasets("AER", "STAR").dropna(subset=["stark", "gender", "ethnicity", "lunchk", "degreek"])
    return rows[["gender", "lunchk", "schoolk", "experiencek"]].assign(
        black=rows.ethnicity == "afam",
        masters=rows.degreek != "bachelor",
        t=rows.stark == "small",
        y=rows.readk + rows.mathk,
    )


def _insurance():
    rows = _rdatasets("sampleSelection", "RandHIE").query("year == 1")
    columns = ["xage", "female", "black", "linc", "educdec", "num", "disea", "physlm", "mhi", "xghindx"]
    return rows[columns].assign(t=rows.coins == 0, y=rows.mdvis)


def _incentive():
    rows = _causaldata("thornton_hiv")
    return rows[["age", "distvct", "hiv2004"]].assign(t=rows["any"], y=rows.got)


def _letters():
    return _causaldata("black_politicians").rename(columns={"treat_out": "t", "responded": "y"})


def _resumes():
    rows = _rdatasets("AER", "ResumeNames")
    columns = ["gender", "city", "jobs", "experience", "honors", "holes", "computer", "special", "college", "email"]
    return rows[columns].assign(t=rows.ethnicity == "afam", y=rows.call == "yes")


TRIALS = {
    "Class size (STAR)": _class_size,
    "Free health care (RAND)": _insurance,
    "Cash for an HIV result": _incentive,
    "Letters to legislators": _letters,
    "Names on résumés": _resumes,
}


def whole(name):
    """Return a trial's complete rows, its standardised covariates, and its estimate by Lin's regression."""
    table = pd.get_dummies(TRIALS[name]().dropna(), drop_first=True).astype(float).reset_index(drop=True)
    z = table.drop(columns=["t", "y"])
    z = (z - z.mean()) / z.std()
    return table, z, sm.OLS(table.y, sm.add_constant(np.c_[table.t, z, z.mul(table.t, axis=0)])).fit().params.iloc[1]


def confounded(name, seed):
    """Keep about `ROWS` rows, in which the treatment follows the three covariates that best predict the outcome.

    The covariates keep their distribution, so the whole trial's estimate is still the answer.
    """
    table, z, _ = whole(name)
    links = z.corrwith(table.y)
    best = links.abs().nlargest(3).index
    designed = sm.Logit(table.t, sm.add_constant(z)).fit(disp=0).predict()
    wanted = expit(0.7 * z[best].clip(-2, 2) @ np.sign(links[best]))
    weights = np.where(table.t == 1, wanted / designed, (1 - wanted) / (1 - designed))
    return table[np.random.default_rng(seed).random(len(table)) < ROWS * weights / weights.sum()]


def search(table):
    return discover(table, algorithm="hybrid", tiers=[list(table.columns.drop(["t", "y"])), ["t"], ["y"]])


def ours(table, among="all"):
    effect = search(table).effect("t", "y", among=among)
    return effect.estimate, effect.low, effect.high


def by_doubleml(table, with_forests, score="ATE"):
    from doubleml import DoubleMLData, DoubleMLIRM
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
    from sklearn.linear_model import LassoCV, LogisticRegressionCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    forest = {"min_samples_leaf": 5, "max_features": "sqrt", "random_state": 0}
    models = RandomForestRegressor(**forest), RandomForestClassifier(**forest)
    if not with_forests:
        lines = LassoCV(), LogisticRegressionCV(scoring="neg_log_loss")
        models = [make_pipeline(StandardScaler(), each) for each in lines]
    np.random.seed(0)  # DoubleML draws its folds from the global generator
    fit = DoubleMLIRM(DoubleMLData(table, "y", "t"), *models, score=score, normalize_ipw=True).fit()
    return fit.coef[0], *fit.confint().iloc[0]


def by_least_squares(table):
    fit = sm.OLS(table.y, sm.add_constant(table.drop(columns="y"))).fit(cov_type="HC3")
    return fit.params.t, *fit.conf_int().loc["t"]


def every_method(table, among="all"):
    score = "ATTE" if among == "treated" else "ATE"
    with warnings.catch_warnings(action="ignore"):
        peers = [by_doubleml(table, with_forests, score) for with_forests in (True, False)]
        found = [ours(table, among), *peers, by_least_squares(table), by_least_squares(table[["t", "y"]])]
    return np.array(found, float).tolist()


def resampled_trial(name, seed):
    return every_method(confounded(name, seed))


def job_training(seed):
    """The trained men of the National Supported Work experiment, beside the men of the Current Population Survey."""
    trial, survey = (_causaldata(name).drop(columns="data_id") for name in ("nsw_mixtape", "cps_mixtape"))
    table = pd.concat([trial[trial.treat == 1], survey], ignore_index=True).astype(float)
    return every_method(table.rename(columns={"treat": "t", "re78": "y"}), "treated")


def seconds():
    """Return the median times of one estimate on 1,000 rows and 25 covariates, the search aside."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1000, 25))
    t = 1.0 * (rng.random(1000) < expit(z[:, :5].sum(1) / 2))
    table = pd.DataFrame(z).add_prefix("z").assign(t=t, y=t + z[:, :8].sum(1) + rng.normal(size=1000))
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        calls = [(search(table).effect, "t", "y"), (by_doubleml, table, True), (by_doubleml, table, False)]
        return np.median([[timed(*call)[0] for call in calls] for _ in range(5)], 0)


def main():
    options = command_line(__doc__).parse_args()
    count, names = 2 if options.quick else TABLES, list(TRIALS)[: 1 if options.quick else None]
    found = np.array([trials(resampled_trial, (name,), count, options.jobs) for name in names])
    truths = np.array([whole(name)[2] for name in names])[:, None, None, None]
    errors, lows, highs = (found - truths).transpose(3, 0, 1, 2)  # by trial, table and method
    covered = ((lows <= 0) & (highs >= 0)).mean(1)
    rows = {**dict(zip(names, covered, strict=True)), "All": covered.mean(0)}
    sizes = {"Width": np.median(highs - lows, 1), "Root mean squared error": np.sqrt(np.mean(errors**2, 1))}
    rows |= {title: np.mean(each / each[:, [METHODS.index("Least squares")]], 0) for title, each in sizes.items()}
    print_table(("Trial", *METHODS), [(title, *(f"{x:.2f}" for x in each)) for title, each in rows.items()])
    if not options.quick:
        experiment = _causaldata("nsw_mixtape").groupby("treat").re78.mean().diff().iloc[1]
        cells = ["{:,.0f} ({:,.0f} to {:,.0f})".format(*each) for each in trials(job_training, (), 1)[0]]
        print_table(("The experiment", *METHODS), [(f"{experiment:,.0f}", *cells)])
        print_table(("", *METHODS[:3]), [("Seconds", *(f"{each:.1f}" for each in seconds()))])


if __name__ == "__main__":
    main()
