"""A graph with its evidence, on the diabetes data that scikit-learn ships (Efron et al. 2004)."""

from sklearn.datasets import load_diabetes

import kcipt_ci

names = {"s2": "LDL", "s3": "HDL", "s5": "triglycerides", "s6": "glucose", "target": "progression"}
# Total cholesterol and its ratio to HDL are left out, because they are derived from the other lipids.
table = load_diabetes(as_frame=True, scaled=False).frame.drop(columns=["s1", "s4"]).rename(columns=names)

tiers = [["age", "sex"], ["bmi", "bp", "LDL", "HDL", "triglycerides", "glucose"], ["progression"]]
found = kcipt_ci.discover(table, algorithm="fci", tiers=tiers, categorical="sex", bootstrap=5)
print(found)
print(found.separations.query("x == 'progression' or y == 'progression'")[["x", "y", "given", "pvalue"]])
found.save("diabetes.png")
