"""The family "trees" on real tables: its columns beside RFECV's and lasso's, as LightGBM judges.

trees_speed.py times its kernel.
"""

from judges import arguments, fslab_selector, lasso, measure, report, trees_judge
from trees_rivals import rfecv

if __name__ == "__main__":
    selectors = {"fslab": fslab_selector("trees"), "RFECV": rfecv, "lasso": lasso}
    report(measure(trees_judge, selectors, *arguments(__doc__)))
