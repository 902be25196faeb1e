"""The searches, by class and by name. A name gives the settings of the paper it comes from."""

from fslab.searches.annealing import SA
from fslab.searches.auto import Auto
from fslab.searches.base import Search
from fslab.searches.bats import BBA
from fslab.searches.blind import Exhaustive, RandomSearch
from fslab.searches.cuckoos import CS
from fslab.searches.dragonflies import BDA
from fslab.searches.genetic import BGA, GA
from fslab.searches.multiverse import MVO
from fslab.searches.particles import EPSO, HBEPSOG, HBGEPSO
from fslab.searches.sequential import Backward, Floating, Forward
from fslab.searches.whales import WOA
from fslab.searches.wolves import BGWO2, GWO, IGWO

SEARCHES: dict[str, type[Search]] = {
    "bga": BGA,
    "epso": EPSO,
    "hbgepso": HBGEPSO,
    "hbepsog": HBEPSOG,
    "bba": BBA,
    "bda": BDA,
    "bgwo2": BGWO2,
    "igwo": IGWO,
    "gwo": GWO,
    "woa": WOA,
    "mvo": MVO,
    "cs": CS,
    "sa": SA,
    "ga": GA,
    "random": RandomSearch,
    "exhaustive": Exhaustive,
    "forward": Forward,
    "backward": Backward,
    "floating": Floating,
    "auto": Auto,
}
