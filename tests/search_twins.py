"""The papers' searches in plain NumPy, sharing no code with fslab but drawing in the same order.

Each takes `f`, which gives one mask's fitness, and is judged by the masks that it asks about.
"""

import math

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def fitness_of(f, agents, threshold=0.5):
    return np.array([f(agent > threshold) for agent in agents])


class Archive:
    """Every agent ever judged, to pick leaders from."""

    def __init__(self, f):
        self.f, self.agents, self.fitness = f, [], []

    def judge(self, agents):
        self.agents += list(agents.astype(float))
        self.fitness += list(fitness_of(self.f, agents))
        return np.array(self.fitness[-len(agents) :])

    def top(self, count):
        return np.array(self.agents)[np.argsort(self.fitness, kind="stable")[:count]]


def spin(fitness, draw):
    lead = fitness.max() - fitness
    odds = lead / lead.sum() if lead.any() else np.full(len(lead), 1 / len(lead))
    return int(np.argmax(np.cumsum(odds) > draw))


def generation(f, x, fit, rng):
    n, d = x.shape
    pool, children = np.argsort(fit, kind="stable")[: math.ceil(n / 2)], []
    for u in rng.random((n // 2, 7)):
        i, k, m = (pool[int(draw * len(pool))] for draw in u[[0, 1, 4]])
        if u[2] < 0.95:
            children.append((i, np.r_[x[i, : d // 2], x[k, d // 2 :]]))
            children.append((k, np.r_[x[k, : d // 2], x[i, d // 2 :]]))
        if u[3] < 0.05:
            children.append((m, x[m] ^ np.isin(np.arange(d), (u[5:] * d).astype(int))))
    for parent, child in children:
        if f(child) < fit[parent]:
            x[parent], fit[parent] = child, f(child)


def paper_a(order):
    def search(f, d, n, T, rng):
        x, v = rng.random((n, d)) > 0.5, np.zeros((n, d))
        fit = fitness_of(f, x)
        p, p_fit = x * 1.0, fit.copy()
        g, g_fit = p[fit.argmin()].copy(), fit.min()
        for t in range(T):
            for step in order:
                if step == "G":
                    generation(f, x, fit, rng)
                else:
                    r1, r2, u = rng.random((3, n, d))
                    v = (0.9 - t * 0.5 / T) * v + 2 * r1 * (p - x) + 2 * r2 * (g - x)
                    v = v.clip(-6, 6)
                    x = u < sigmoid(v)
                    fit = fitness_of(f, x)
                p[fit < p_fit], p_fit = x[fit < p_fit], np.minimum(fit, p_fit)
                if p_fit.min() < g_fit:
                    g, g_fit = p[p_fit.argmin()].copy(), p_fit.min()

    return search


def ga(f, d, n, T, rng):
    x = rng.random((n, d)) > 0.5
    fit = fitness_of(f, x)
    for _ in range(T):
        children = np.array([x[spin(fit, u)] for u in rng.random(n)])
        for pair, (crosses, point) in enumerate(rng.random((math.ceil(n / 2), 2))):
            tails = children[2 * pair : 2 * pair + 2, 1 + int(point * (d - 1)) :]
            if crosses < 0.8:
                tails[:] = tails[::-1].copy()
        children ^= rng.random((n, d)) < 0.01
        x, fit = np.r_[x, children], np.r_[fit, fitness_of(f, children)]
        best = np.argsort(fit, kind="stable")[:n]
        x, fit = x[best], fit[best]


def bba(f, d, n, T, rng):
    x, v, seen = rng.random((n, d)) > 0.5, np.zeros((n, d)), Archive(f)
    fit, loudness, r0 = seen.judge(x), 1 + rng.random(n), rng.random(n)
    rate = r0
    for t in range(1, T + 1):
        (g,), (beta, pulse), (epsilon, u) = seen.top(1), rng.random((2, n)), rng.random((2, n, d))
        v += (g - x) * 2 * beta[:, None]
        walk = g + (2 * epsilon - 1) * loudness.mean()
        new = u < sigmoid(np.where((pulse > rate)[:, None], walk, v))
        new_fit = seen.judge(new)
        take = (rng.random(n) < loudness) & (new_fit < fit)
        x[take], fit[take] = new[take], new_fit[take]
        loudness = np.where(take, 0.9 * loudness, loudness)
        rate = np.where(take, r0 * (1 - math.exp(-0.9 * t)), rate)


def bda(f, d, n, T, rng):
    x, seen = 1.0 * (rng.random((n, d)) > 0.5), Archive(f)
    seen.judge(x)
    step = 1.0 * (rng.random((n, d)) > 0.5)
    for t in range(1, T + 1):
        food, enemy = seen.top(1)[0], seen.agents[np.argmax(seen.fitness)]
        m, u, new = max(0, 0.1 - 0.2 * t / T), rng.random(4), []
        for i in range(n):
            others = np.arange(n) != i
            forces = [
                2 * u[0] * m * -(x[others] - x[i]).sum(axis=0),
                2 * u[1] * m * step[others].mean(axis=0),
                2 * u[2] * m * (x[others].mean(axis=0) - x[i]),
                2 * u[3] * (food - x[i]),
                m * (enemy + x[i]),
            ]
            new.append(sum(forces) + (0.9 - 0.5 * t / T) * step[i])
        step = np.clip(new, -6, 6)
        x = np.where(rng.random((n, d)) < abs(step) / np.sqrt(1 + step**2), 1 - x, x)
        seen.judge(x)


def pack_mean(x, leaders, a, rng):
    draws = rng.random((3, 2, *x.shape))
    moves = [L - (2 * a * r1 - a) * abs(2 * r2 * L - x) for L, (r1, r2) in zip(leaders, draws)]  # noqa: B905
    return np.mean(moves, axis=0)


def bgwo2(f, d, n, T, rng):
    x, seen = rng.random((n, d)) > 0.5, Archive(f)
    seen.judge(x)
    for t in range(1, T + 1):
        y = pack_mean(x, seen.top(3), 2 - 2 * t / T, rng)
        x = rng.random((n, d)) < sigmoid(10 * (y - 0.5))
        seen.judge(x)


def wolves(disturb=False, random_a=False, oscillate=False, moving_weight=False):
    def search(f, d, n, T, rng):
        x, leaders, r = rng.random((n, d)), [], 0.5
        for t in range(T + 1):
            if t:
                u_a, u_q, u_r = rng.random(3)
                a = 2 * u_a if random_a else 2 - 2 * t / T
                moved = pack_mean(x, [position for position, _ in leaders], a, rng)
                if disturb and t > 2 * T / 3:
                    Q = u_q * math.sin(math.pi * t / T) * (1 + x.std(axis=1) / x.mean(axis=1))
                    moved += Q[:, None] * rng.uniform(-1, 1, (n, d))
                x, r = moved.clip(0, 1), 0.5 + oscillate * u_r * math.sin(t) / math.e
            beta = moving_weight * (0.01 - 0.005 * ((T - t) / T) ** 20)
            leaders += [(position, position > r) for position in x]
            leaders = sorted(leaders, key=lambda wolf, beta=beta: f(wolf[1], beta))[:3]

    return search


def woa(f, d, n, T, rng):
    x, seen = rng.random((n, d)), Archive(f)
    seen.judge(x)
    for t in range(1, T + 1):
        a, (g,), moved = 2 - 2 * t / T, seen.top(1), []
        for whale, (r1, r2, p, r3, pick) in zip(x, rng.random((n, 5)), strict=True):
            A, turn = 2 * a * r1 - a, (-1 - t / T - 1) * r3 + 1
            prey = g if abs(A) < 1 else x[int(pick * n)]
            spiral = abs(g - whale) * math.exp(turn) * math.cos(2 * math.pi * turn) + g
            moved.append(prey - A * abs(2 * r2 * prey - whale) if p < 0.5 else spiral)
        x = np.clip(moved, 0, 1)
        seen.judge(x)


def mvo(f, d, n, T, rng):
    x, seen = rng.random((n, d)), Archive(f)
    fit = seen.judge(x)
    for t in range(1, T + 1):
        donors = [[spin(fit, draw) for draw in row] for row in rng.random((n, d))]
        exchange, wormhole, jump = rng.random((3, n, d))
        x = np.where(exchange < (fit / np.linalg.norm(fit))[:, None], x[donors, np.arange(d)], x)
        near_best = seen.top(1) + (1 - (t / T) ** (1 / 6)) * (2 * jump - 1)
        x = np.where(wormhole < 0.2 + 0.8 * t / T, near_best, x).clip(0, 1)
        fit = seen.judge(x)


def cs(f, d, n, T, rng):
    x, seen = rng.random((n, d)), Archive(f)
    fit = seen.judge(x)
    for phase in range(2 * T):
        if phase % 2 == 0:
            u, v, z = rng.standard_normal((3, n, d))
            step = 0.01 * 0.6965745025576967 * u / abs(v) ** (2 / 3) * (x - seen.top(1)) * z
        else:
            step = (x[rng.permutation(n)] - x[rng.permutation(n)]) * rng.random()
            step *= rng.random((n, d)) > 0.25
        new = (x + step).clip(0, 1)
        new_fit = seen.judge(new)
        x, fit = np.where((new_fit <= fit)[:, None], new, x), np.minimum(fit, new_fit)


def sa(f, d, n, T, rng):
    x = min(rng.random((n, d)) > 0.5, key=f)
    for temperature in np.geomspace(0.01, 0.0001, T + 1)[1:]:
        for kind, add, drop, accept in rng.random((n, 4)):
            new, move = x.copy(), ["add", "drop", "swap"][int(3 * kind)]
            if move != "drop" and not x.all():
                new[np.flatnonzero(~x)[int(add * (~x).sum())]] = True
            if move != "add":
                new[np.flatnonzero(x)[int(drop * x.sum())]] = False
            if accept < math.exp(min(0, (f(x) - f(new)) / temperature)):
                x = new


def random(f, d, n, T, rng):
    fitness_of(f, rng.random((n * (T + 1), d)))


TWINS = {
    "bga": paper_a("G"),
    "epso": paper_a("P"),
    "hbgepso": paper_a("GP"),
    "hbepsog": paper_a("PG"),
    "bba": bba,
    "bda": bda,
    "bgwo2": bgwo2,
    "igwo": wolves(True, True, True, True),
    "gwo": wolves(),
    "woa": woa,
    "mvo": mvo,
    "cs": cs,
    "sa": sa,
    "ga": ga,
    "random": random,
}
