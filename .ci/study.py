"""Run the tutorial from its file to its report, and then the command on its table. This needs only causaldata."""

import re
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import kcipt_ci
from kcipt_ci.cli import main

tutorial = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text("utf-8")
report = Path("quitting_smoking.html")
report.unlink(missing_ok=True)
with redirect_stdout(StringIO()):
    exec("\n".join(re.findall(r"```python\n(.*?)```", tutorial, re.S)), names := {})
effect, table = names["effect"], names["table"]
assert abs(effect.low - 2.4) < 0.2 and abs(effect.high - 4.5) < 0.2, effect  # the textbook's interval
assert "quit" in report.read_text("utf-8")
assert kcipt_ci.load("quitting_smoking.json").edges.equals(names["found"].edges)

table.assign(quit=table.quit.map({True: "yes", False: "no"})).to_csv("study.csv", index=False)
assert main(["test", "study.csv", "quit", "gain"]) == 0
kcipt_ci.register()
print(effect)
