"""A user's table, checked and typed once."""

from fslab.problem.problem import Problem, make_problem

__all__ = ["Problem", "make_problem"]
