"""Other libraries' wrapper searches, as their manuals set them up. Each returns a mask."""

import random

import numpy as np


def niapy_pso(score, width, n_evaluations, seed=0):
    """`score` takes a mask. The fitness is the one in niapy's feature-selection tutorial."""
    from niapy.algorithms.basic import ParticleSwarmOptimization
    from niapy.problems import Problem
    from niapy.task import Task

    class Selection(Problem):
        def _evaluate(self, x):
            mask = x > 0.5
            return 0.99 * (1 - score(mask)) + 0.01 * mask.mean() if mask.any() else 1.0

    task = Task(Selection(width, lower=0, upper=1), max_evals=n_evaluations)
    return ParticleSwarmOptimization(population_size=20, seed=seed).run(task)[0] > 0.5


def genetic_opt(model, X, y, cv, scoring, population, generations, seed=0):
    from sklearn_genetic import GAFeatureSelectionCV

    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (the library draws from the global generators)
    search = GAFeatureSelectionCV(
        model, cv, scoring, population, generations, verbose=False, refit=True
    )
    return search.fit(X, y).support_


def mafese_pso(model, X, y, n_iterations):
    """It validates on one hold-out split of its own."""
    from mafese import MhaSelector

    settings = {"epoch": n_iterations, "pop_size": 10}
    search = MhaSelector(
        "classification", estimator=model, optimizer="OriginalPSO", optimizer_paras=settings,
        verbose=False, seed=0,
    )  # fmt: skip
    search.fit(X, y, test_size=0.2)
    return search.selected_feature_masks
