"""A simulated eye: fixations joined by main-sequence saccades, with blinks. It is no evidence about people."""

import functools
import math
import zlib
from bisect import bisect_right

import numpy as np
import shapely

from sketchgaze.experiment.scene import Scene
from sketchgaze.experiment.trackers.simulated_answers import NO_EFFECT, Effect
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.contours import read_contours
from sketchgaze.stimuli.geometry import Floats, Rect, Screen
from sketchgaze.stimuli.images import ink

# A minimum-jerk movement, as the share of the way covered at even steps of time.
_PHASE = np.linspace(0, 1, 13)
_PROFILE = list(zip(_PHASE.tolist(), (10 * _PHASE**3 - 15 * _PHASE**4 + 6 * _PHASE**5).tolist(), strict=True))
_SMALLEST_SACCADE_DEG = 0.6
_SHORTEST_FIXATION_MS = 90
_GRID = 32
_INK_PLACES = 64
_FACE_PARTS = ("head", "face", "eye", "nose", "mouth", "beak")
_FACE_PULL = 4.0


class Eye:
    """Plans its movements as time passes. `show` and `gaze_px` must be called in order of time."""

    def __init__(self, screen: Screen, start_ms: float, traits: np.random.Generator, rng: np.random.Generator) -> None:
        self._centre_px, self._degree_px, self._rng = screen.centre_px, screen.px_per_degree, rng
        self._dwell_ms = traits.uniform(215, 300)
        self._latency_ms = traits.uniform(170, 230)
        self._reach_px = traits.uniform(5, 9) * self._degree_px
        self._part_share = traits.uniform(0.4, 0.7)
        self._blink_chance = traits.uniform(0.02, 0.06)
        self._scene, self._effect = Scene("blank"), NO_EFFECT
        self._places: tuple[Floats, Floats] | None = None
        self._path_ms, self._path_x, self._path_y = [start_ms], [self._centre_px[0]], [self._centre_px[1]]
        self._onset_ms, self._leave_ms = start_ms, start_ms + self._dwell_ms
        self._blinks_ms: list[float] = []  # Start, end, start, end...
        self.fixations: list[tuple[float, float, float, float]] = []
        """Onset, offset, x and y of each fixation that has ended."""

    def show(self, scene: Scene, flip_ms: float, effect: Effect = NO_EFFECT) -> None:
        self._advance(flip_ms)
        self._scene, self._places, self._effect = scene, None, effect
        self._leave_ms = max(flip_ms + self._latency_ms * self._spread(0.15), self._onset_ms + _SHORTEST_FIXATION_MS)

    def skip_to(self, time_ms: float) -> None:
        """Let unrecorded time pass at no cost."""
        self._leave_ms = max(self._leave_ms, time_ms)

    def gaze_px(self, time_ms: Floats) -> tuple[Floats, Floats]:
        """Where it points; NaN during blinks."""
        self._advance(time_ms[-1])
        past = max(0, bisect_right(self._path_ms, time_ms[0]) - 1)
        del self._path_ms[:past], self._path_x[:past], self._path_y[:past]
        del self._blinks_ms[: bisect_right(self._blinks_ms, time_ms[0]) // 2 * 2]
        x_px, y_px = (np.interp(time_ms, self._path_ms, path) for path in (self._path_x, self._path_y))
        if self._blinks_ms:
            closed = np.searchsorted(self._blinks_ms, time_ms, "right") % 2 == 1
            x_px[closed] = y_px[closed] = np.nan
        return x_px, y_px

    def _advance(self, until_ms: float) -> None:
        while self._leave_ms <= until_ms:
            x, y, start_ms = self._path_x[-1], self._path_y[-1], self._leave_ms
            to_x, to_y = self._next_place(x, y)
            amplitude_deg = math.hypot(to_x - x, to_y - y) / self._degree_px
            if amplitude_deg >= _SMALLEST_SACCADE_DEG:
                self.fixations.append((self._onset_ms, start_ms, x, y))
                duration_ms = 21 + 2.2 * amplitude_deg  # The main sequence.
                for phase, share in _PROFILE:
                    self._path_ms.append(start_ms + phase * duration_ms)
                    self._path_x.append(x + share * (to_x - x))
                    self._path_y.append(y + share * (to_y - y))
                self._onset_ms = start_ms = start_ms + duration_ms
                self._maybe_blink(start_ms - duration_ms / 2)
            dwell_ms = max(_SHORTEST_FIXATION_MS, self._dwell_ms * self._spread(0.35) + self._effect.fixation_ms)
            self._leave_ms = max(start_ms, self._onset_ms) + dwell_ms

    def _maybe_blink(self, start_ms: float) -> None:
        """People blink with a saccade, more when there is nothing to see, and seldom at a target."""
        chance = 0 if self._scene.target_px else self._blink_chance * (0.5 if self._scene.stimulus else 3)
        if self._rng.random() < chance:
            self._onset_ms = max(self._onset_ms, start_ms + 140 * self._spread(0.25))
            self._blinks_ms += [start_ms, self._onset_ms]

    def _next_place(self, x: float, y: float) -> tuple[float, float]:
        scene = self._scene
        if scene.stimulus and scene.rect:
            if self._places is None:
                self._places = _places_of_interest(scene.stimulus, scene.rect, self._part_share, self._rng)
            places, weights = self._places
            places = places + self._degree_px * np.array([self._effect.x_deg, self._effect.y_deg])
            distance_px = np.hypot(places[:, 0] - x, places[:, 1] - y)
            pull = np.cumsum(weights * np.exp(-distance_px / self._reach_px) * (distance_px > self._degree_px) + 1e-12)
            choice = pull.searchsorted(self._rng.random() * pull[-1])
            weights[choice] *= 0.4  # Inhibition of return.
            return self._near(places[choice].tolist(), 0.3)
        if scene.target_px:
            return self._near(scene.target_px, 0.08)
        return self._near(self._centre_px, 0.35 if scene.show == "text" else 0.8)

    def _near(self, place_px: tuple[float, float], sd_deg: float) -> tuple[float, float]:
        sd_px = sd_deg * self._degree_px
        return self._rng.normal(place_px[0], sd_px), self._rng.normal(place_px[1], sd_px)

    def _spread(self, sigma: float) -> float:
        return self._rng.lognormal(0, sigma)


def _places_of_interest(
    stimulus: Stimulus, rect: Rect, part_share: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Screen positions (n, 2) and their weights. Parts get `part_share` of the weight, and ink the rest."""
    files = filter(None, (stimulus.path, stimulus.contours_path))
    density, parts, pulls = _attractions(stimulus, tuple(path.stat().st_mtime_ns for path in files))
    row, column = np.divmod(density.searchsorted(rng.random(_INK_PLACES) * density[-1]), _GRID)
    inked = (np.column_stack([column, row]) + rng.random((_INK_PLACES, 2))) / _GRID
    weights = np.concatenate([np.full(_INK_PLACES, (1 - part_share) / _INK_PLACES), part_share * pulls / pulls.sum()])
    return np.vstack([inked, parts]) * rect[2:] + rect[:2], weights


@functools.lru_cache(maxsize=8192)
def _attractions(stimulus: Stimulus, version: tuple[int, ...]) -> tuple[Floats, Floats, Floats]:
    """What is the same for every viewer: the cumulative pull of the ink, and each part's place and pull."""
    # Dense ink is detail, which draws the eye more than a lone stroke does. A blank page is looked at anywhere.
    density = np.cumsum(ink(stimulus.path, (_GRID, _GRID)).ravel().astype(float) ** 1.5 + 1e-9)
    parts = read_contours(stimulus).parts
    labels = [part.label for part in parts]
    places = shapely.get_coordinates(shapely.point_on_surface([part.shape for part in parts]))
    return density, places, np.array([_pull(label) / labels.count(label) for label in labels])


def _pull(label: str) -> float:
    """Faces attract most. Other parts differ, by a rule that is arbitrary but the same for every viewer."""
    if any(word in label for word in _FACE_PARTS):
        return _FACE_PULL
    return 0.3 + 1.7 * zlib.crc32(label.encode(errors="replace")) / 2**32
