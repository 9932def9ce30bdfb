"""iView X's calibration dialogue: it says which target to show, and we show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sketchgaze.experiment.trackers.base import Outcome, Setup, Stage
from sketchgaze.experiment.trackers.iviewx_link import REPEATS, Link

Point = tuple[float, float]
FIRST_REPLY_MS = 1000
# Wait for valid data, keep the order, accept steady fixations by itself, go slowly, check at the medium level.
SETTINGS = ("ET_CPA 0 1", "ET_CPA 1 0", "ET_CPA 2 1", "ET_CPA 3 0", "ET_LEV 2")
CORNERS = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)])
GRID = np.vstack([(0, 0), CORNERS, [(-1, 0), (0, -1), (1, 0), (0, 1)], CORNERS / 2])


@dataclass
class Walk:
    """What iView X has told us of one calibration."""

    asked: dict[int, Point]
    size_px: Point
    announced: dict[int, Point] = field(default_factory=dict)
    current: int = 0
    shown: set[int] = field(default_factory=set)
    outcome: Outcome | None = None

    def hear(self, name: str, numbers: list[float]) -> None:
        if name == "ET_PNT" and len(numbers) == 3:
            self.announced[int(numbers[0])] = numbers[1], numbers[2]
        elif name == "ET_CHG" and numbers and numbers[0] in self.asked:
            self.current = int(numbers[0])
        elif name == "ET_CSZ" and len(numbers) == 2 and tuple(numbers) != self.size_px:
            self.outcome = Outcome(
                "failed",
                f"iView X calibrates an area of {numbers[0]:g}×{numbers[1]:g} px, which is not the rig's screen. "
                "Set the screen's size in its calibration set-up.",
            )
        # Before the first target, these two can only be left over from an earlier attempt.
        elif name == "ET_BRK" and self.current:
            self.outcome = Outcome("aborted", "Cancelled in iView X.")
        elif name == "ET_FIN" and self.current:
            unseen = len(self.asked) - len(self.shown)
            lost = Outcome("failed", f"iView X accepted {unseen} target(s) that were never shown: a message was lost.")
            self.outcome = lost if unseen else Outcome("done")

    def target_px(self) -> Point | None:
        """Some models ignore the positions that we ask for, so ours stand in only where it has been seen to obey."""
        obeys = all(self.asked.get(number) == point for number, point in self.announced.items())
        return self.announced.get(self.current, self.asked.get(self.current) if obeys else None)


def calibrate(link: Link, stage: Stage, setup: Setup, targets_px: Sequence[Point], timeout_ms: float) -> Outcome:
    deadline_ms = setup.now_ms() + timeout_ms
    screen = setup.screen
    walk = Walk(_numbered(targets_px), (screen.width_px, screen.height_px))
    points = [f"ET_PNT {number} {x} {y}" for number, (x, y) in walk.asked.items()]
    link.insist(*SETTINGS, f"ET_CSZ {screen.width_px} {screen.height_px}", *points)
    link.replies()
    outcome = Outcome("aborted")
    try:
        outcome = _follow(link, stage, setup, walk, deadline_ms)
    finally:
        if outcome.status != "done":
            link.insist("ET_BRK")
    stage.show_target(None)
    return outcome


def _numbered(targets_px: Sequence[Point]) -> dict[int, Point]:
    """Each in the place that its number has in iView X's own grid, in case the fit relies on that."""
    points = np.array(targets_px)
    places = (points - points.mean(axis=0)) / (np.ptp(points, axis=0) / 2)
    order = np.linalg.norm(places[:, None] - GRID, axis=2).argmin(axis=1).argsort(kind="stable")
    return {number: (round(x), round(y)) for number, (x, y) in enumerate(points[order].tolist(), 1)}


def _follow(link: Link, stage: Stage, setup: Setup, walk: Walk, deadline_ms: float) -> Outcome:
    drawn_px, requests, ask_again_ms = None, 0, setup.now_ms()
    while setup.now_ms() < deadline_ms:
        if not walk.current and setup.now_ms() >= ask_again_ms:  # The request or its first target was lost.
            if requests == REPEATS:
                return Outcome("failed", "iView X did not start the calibration.")
            if requests:
                link.insist("ET_BRK")
            link.send(f"ET_CAL {len(walk.asked)}")
            requests, ask_again_ms = requests + 1, setup.now_ms() + FIRST_REPLY_MS
        keys = stage.wait(5)
        for name, *words in link.replies():
            walk.hear(name, [float(word) for word in words if word.removeprefix("-").replace(".", "", 1).isdecimal()])
            if walk.outcome:
                return walk.outcome
            if (target_px := walk.target_px()) != drawn_px:
                stage.show_target(drawn_px := target_px)
            if target_px:
                walk.shown.add(walk.current)
        if "escape" in keys:
            return Outcome("aborted", "Escape was pressed.")
        if "return" in keys and len(walk.shown) == len(walk.asked):
            return Outcome("done", "Ended by the operator, without word from iView X.")
        if "space" in keys and drawn_px:
            link.send("ET_ACC")  # Once only: a repeat would accept the next target as well.
    return Outcome("failed", "It was not finished in time.")
