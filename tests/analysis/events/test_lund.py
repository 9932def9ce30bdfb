"""Agreement with human coders."""

import subprocess
import sys

import pytest

from benchmarks import lund
from benchmarks.detector import TARGETS
from sketchgaze.analysis.detect import detect
from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.stimuli.geometry import Geometry


@pytest.fixture(scope="module")
def recordings(shared):
    return lund.read_lund(shared / "data" / "lund")


@pytest.mark.parametrize("condition", TARGETS)
def test_targets_by_the_reference_scorer_which_the_benchmark_matches(shared, recordings, tmp_path, condition):
    source = shared / "data" / "lund"
    scorer = [sys.executable, shared / "tools" / "score_detector.py", source]
    if condition != "as recorded":
        source, recordings = tmp_path / "noisy", lund.with_reference_noise(recordings)
        subprocess.run([*scorer, "--noise", "0.3", "--write", source], check=True)
    for path in source.glob("*.csv"):
        detect(path, tmp_path / path.name, ImportOptions(geometry=Geometry.of(lund.SCREEN)))
    words = subprocess.run([*scorer, tmp_path], check=True, capture_output=True, text=True).stdout.split()
    kappa, f1 = float(words[1]), float(words[-1])
    assert kappa >= TARGETS[condition][0] and f1 >= TARGETS[condition][1]
    assert lund.score(recordings, map(lund.fixations_of, recordings)) == pytest.approx((kappa, f1), abs=0.002)


@pytest.mark.parametrize("condition", lund.CONDITIONS)
def test_worse_data_still_agree_with_the_coders(recordings, condition):
    changed = lund.under(condition, recordings, seed=7)
    kappa, f1 = lund.score(changed, map(lund.fixations_of, changed))
    assert kappa > 0.64 and f1 > 0.84
