"""Small tables with plain answers, each of which misleads a simple score."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris


def counts_of_varying_depth(random):
    kinds = np.arange(400) % 4
    rates = random.lognormal(-1, 1.2, 250) * (1 + 4 * (random.random((4, 250)) < 0.1))
    depths = random.lognormal(0, 0.8, (400, 1))
    return random.poisson(rates[kinds] * depths * random.gamma(4, 1 / 4, (400, 250))), kinds


def iris(_):
    return load_iris(return_X_y=True)


def groups_of_islands(random):
    islands = np.arange(360) % 12
    centres = 30 * np.eye(3).repeat(4, axis=0) + random.normal(0, 3, (12, 3))
    return centres[islands] + random.normal(0, 0.2, (360, 3)), islands // 4


def unrelated_categories(random):
    groups = np.arange(450) % 3
    frame = pd.DataFrame(5 * np.eye(3, 4)[groups] + random.normal(size=(450, 4))).add_prefix("x")
    return frame.assign(paid=random.random(450) < 0.5, shop=random.choice([*"abcd"], 450)), groups


def one_mistyped_cell(random):
    groups = np.arange(450) % 3
    x = random.normal([40, 100, 7], [2, 9, 3], (450, 3)) + np.outer(groups, [20, 0, 0])
    x[17, 0] = 88888
    return x, groups


def very_unequal_sizes(random):
    groups = np.repeat(np.arange(5), [400, 150, 40, 15, 6])
    return 9 * np.eye(5, 8)[groups] + random.normal(size=(len(groups), 8)), groups
