"""Find a season in real quarterly data: German inflation and long-term interest rates, 1972 to 1998.

The data are set E6 of Lütkepohl, New Introduction to Multiple Time Series Analysis (2005), as shipped with statsmodels.
"""

import pandas as pd
from statsmodels.datasets import interest_inflation

import kcipt_ci

data = interest_inflation.load_pandas().data
table = pd.DataFrame({"inflation": data.Dp, "interest": data.R})
table.index = pd.period_range("1972Q2", periods=len(table), freq="Q")

found = kcipt_ci.discover(table, max_lag=4, alpha=0.01)
print(found)  # names the season that it removed, which would pass for a link at lag 4
print(found.effect("interest", "inflation", lag=range(5)))
