"""How the benchmark prints its figures."""

from statistics import median


def summary(ratios):
    return f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def report(checks):
    """Each is a name, a figure, a relation and an aim. A noisy machine must not fail a run."""
    for name, value, relation, aim in checks:
        met = value >= aim if relation == ">=" else value <= aim
        print(f"{name:46}{value:8.2f}  aim {relation} {aim}  {'' if met else 'SHORT'}")
