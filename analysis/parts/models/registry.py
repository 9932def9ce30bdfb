"""The part models by name."""

from importlib.util import find_spec

from sketchgaze.analysis.parts.models.base import Majority, PartModel, Random
from sketchgaze.analysis.parts.models.best import Best
from sketchgaze.analysis.parts.models.dtw import Dtw
from sketchgaze.analysis.parts.models.hmm import Pmap, Viterbi
from sketchgaze.analysis.parts.models.neural import Lstm, Rnn

PART_MODELS: dict[str, type[PartModel]] = {
    "pmap": Pmap,
    "viterbi": Viterbi,
    "dtw": Dtw,
    "rnn": Rnn,
    "lstm": Lstm,
    "random": Random,
    "majority": Majority,
    "best": Best,
}
NEURAL = ("rnn", "lstm")
HOW_TO_ADD_NEURAL = """run `pip install ".[neural]"` in the project's folder"""


def is_installed(model: str) -> bool:
    return model not in NEURAL or find_spec("jax") is not None
