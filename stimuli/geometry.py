"""The screen as the eye sees it. Positions are pixels from the top-left corner, y down."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sketchgaze.errors import InputError

Floats = NDArray[np.float64]
Point = tuple[float, float]


class Rect(NamedTuple):
    left_px: int
    top_px: int
    width_px: int
    height_px: int


@dataclass(frozen=True)
class Screen:
    """A flat screen, with the eye in front of its centre. Positions are pixels from its top-left corner, y down.

    `angle_deg` turns pixels into degrees, and `fit` says where an image is shown.

    Args:
        width_px, height_px: The resolution.
        width_mm, height_mm: The size of the lit picture.
        distance_mm: From the eye to the centre.
    """

    width_px: int
    height_px: int
    width_mm: float
    height_mm: float
    distance_mm: float

    @property
    def centre_px(self) -> tuple[float, float]:
        return self.width_px / 2, self.height_px / 2

    @property
    def px_per_degree(self) -> float:
        """The width of 1° at the centre, in pixels."""
        return 2 * self.distance_mm * math.tan(math.radians(0.5)) * self.width_px / self.width_mm

    def offset_mm(self, x_px: ArrayLike, y_px: ArrayLike) -> tuple[Floats, Floats]:
        """Distance right of and below the centre."""
        return (
            (np.asarray(x_px, float) - self.width_px / 2) * (self.width_mm / self.width_px),
            (np.asarray(y_px, float) - self.height_px / 2) * (self.height_mm / self.height_px),
        )

    def angle_deg(self, x0_px: ArrayLike, y0_px: ArrayLike, x1_px: ArrayLike, y1_px: ArrayLike) -> Floats:
        """The true visual angle between two points, also far from the centre. NaN stays NaN."""
        (x0, y0), (x1, y1), z = self.offset_mm(x0_px, y0_px), self.offset_mm(x1_px, y1_px), self.distance_mm
        cross = np.sqrt(z**2 * ((y0 - y1) ** 2 + (x1 - x0) ** 2) + (x0 * y1 - y0 * x1) ** 2)
        return np.degrees(np.arctan2(cross, x0 * x1 + y0 * y1 + z**2))

    def fit(self, image_px: tuple[int, int], area_px: tuple[int, int]) -> Rect:
        """Where an image goes when it is scaled, undistorted, to fill the area at the centre."""
        if area_px[0] > self.width_px or area_px[1] > self.height_px:
            raise InputError(
                f"The {self.width_px}×{self.height_px} px screen is too small for the {area_px[0]}×{area_px[1]} px "
                "stimulus area. Use a larger screen, or plan with a protocol that has a smaller `area_px`."
            )
        scale = min(area_px[0] / image_px[0], area_px[1] / image_px[1])
        width, height = (max(1, round(side * scale)) for side in image_px)
        return Rect((self.width_px - width) // 2, (self.height_px - height) // 2, width, height)


PAPER_SCREEN = Screen(1280, 1024, 376.0, 301.0, 600.0)


@dataclass(frozen=True)
class Geometry:
    """What a file or the user has stated about a screen. What is not known is None.

    Args:
        screen_px: Width and height in pixels.
        screen_mm: Width and height of the lit picture.
        distance_mm: From the eye to the centre of the screen.
    """

    screen_px: tuple[int, int] | None = None
    screen_mm: tuple[float, float] | None = None
    distance_mm: float | None = None

    @classmethod
    def of(cls, screen: Screen) -> "Geometry":
        """All that is known of `screen`."""
        return cls((screen.width_px, screen.height_px), (screen.width_mm, screen.height_mm), screen.distance_mm)

    def filled_from(self, other: "Geometry") -> "Geometry":
        """This geometry, with what it lacks taken from `other`."""
        return Geometry(
            self.screen_px or other.screen_px, self.screen_mm or other.screen_mm, self.distance_mm or other.distance_mm
        )

    def screen(self) -> Screen | None:
        """The whole screen, or None while a part is unknown."""
        if self.screen_px and self.screen_mm and self.distance_mm:
            return Screen(*self.screen_px, *self.screen_mm, self.distance_mm)
        return None
