"""Columns for linear models on real tables: fslab against cross-validated lasso and abess."""

import judges
import numpy as np
import pandas as pd
from abess import LinearRegression, LogisticRegression, MultinomialRegression


@judges.cached
def abess(trial):
    """Best subsets, with a text column's indicators as a group, at abess's own choice of size."""
    ((X, _, sources), encoding_seconds), y = judges.timed(trial.encoded), trial.rows()[1]
    # abess cannot invert a group that holds a constant, or all of a column's indicators.
    kept = X.std(axis=0) > 1e-8
    kept &= ~pd.Index(sources).duplicated(keep=False) | pd.Index(sources).duplicated()
    X, sources = X[:, kept], sources[kept]
    groups = pd.factorize(sources)[0]
    model = LinearRegression
    if trial.classify:
        model = LogisticRegression if y.max() == 1 else MultinomialRegression

    def choose(size=None):
        # These are abess's default sizes, which crash it unless they stop at the number of groups.
        sizes = range(int(len(X) / (np.log(np.log(len(X))) * np.log(X.shape[1]))))
        sizes = np.unique(np.minimum(sizes if size is None else size, groups.max() + 1))
        fitted = model(support_size=sizes, group=groups).fit(X, y)
        return judges.by_weight(np.transpose(fitted.coef_), sources)

    columns, seconds = judges.timed(choose)
    short_lists = {size: choose(size) for size in judges.SHORT_LISTS}
    return judges.Choice(columns, encoding_seconds + seconds, short_lists)


if __name__ == "__main__":
    selectors = {"fslab": judges.fslab_selector("linear"), "lasso": judges.lasso, "abess": abess}
    judges.report(judges.measure(judges.linear_judge, selectors, *judges.arguments(__doc__)))
