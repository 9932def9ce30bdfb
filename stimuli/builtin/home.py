"""Houses and potted flowers."""

import numpy as np

from sketchgaze.stimuli.builtin.drawing import Drawing
from sketchgaze.stimuli.builtin.shapes import blob, box, curve, limb, oval, polygon, towards


def house(d: Drawing) -> None:
    half, peak, upstairs = d.between(26, 36), -d.between(20, 30), d.chance(0.35)
    floor = d.between(48, 54) if upstairs else d.between(32, 40)
    ridge = half * d.between(0.5, 0.7) if d.chance(0.45) else 0
    if d.chance(0.85):
        x, top = half * d.between(0.4, 0.55), peak - (7 if ridge else -2)
        d.solid("chimney", box(x - 3.5, top, x + 3.5, -2))
        d.solid("chimney", box(x - 4.8, top - 2.5, x + 4.8, top))
        if d.chance(0.6):
            puffs = (0, -5), (3, -9), (7, -8), (9, -12), (14, -11), (17, -15)
            d.line(*((x + dx, top + dy) for dx, dy in puffs), part="smoke")
    d.solid("wall", box(-half, -1, half, floor))
    roof = polygon((-half - 7, 0), (-ridge, peak), (ridge, peak), (half + 7, 0))
    d.solid("roof", roof)
    if ridge:
        for y in np.linspace(peak, 0, 5)[1:-1]:
            d.line(*((x, y + at % 2 * 1.8) for at, x in enumerate(np.arange(-48, 48, 3.5))), within=roof)
    elif d.chance(0.7):
        d.solid("window", oval(0, peak * 0.38, 4.5))
        d.line((-4.5, peak * 0.38), (4.5, peak * 0.38))
        d.line((0, peak * 0.38 - 4.5), (0, peak * 0.38 + 4.5))
    columns = [-half * 0.64, 0, half * 0.64] if half > 30 else [-half * 0.48, half * 0.48]
    door = columns[d.count(0, 1)]
    opening = box(door - 6, floor - 23, door + 6, floor + 10, rounding=5.8 if d.chance(0.4) else 0.2)
    d.solid("door", opening & box(-60, 0, 60, floor))
    d.dot("", door + 3.3, floor - 10, 0.9)
    side = d.between(5, 6.5)
    for x in columns:
        for y in [12.0] * upstairs + [floor - 18] * (x != door):
            d.solid("window", box(x - side, y - side, x + side, y + side))
            d.line((x - side, y), (x + side, y))
            d.line((x, y - side), (x, y + side))


def flower(d: Drawing) -> None:
    tall, lean, bend = d.between(44, 56), d.between(-12, 12), d.between(-5, 5)
    rim, deep = d.between(13, 18), d.between(20, 26)
    path = (0.0, 2.0), (lean * 0.2 + bend, -tall * 0.35), (lean * 0.6 + bend, -tall * 0.7), (lean, -tall)
    spine = curve(*path)
    for side in (-1, 1):
        x, y = spine[d.count(3, 8)]
        with d.at((x, y), -90 + side * d.between(48, 70), d.between(0.85, 1.15)):
            d.solid("leaf", blob((0, 0), (0, 0), (9, -5), (17, -4), (25, 0), (25, 0), (16, 4.5), (8, 4.5)))
            d.line((1, 0), (10, -0.5), (19, 0))
    d.solid("stem", limb(*path, radii=(1.2, 1)))
    d.solid("pot", polygon((-rim + 1.5, 4), (rim - 1.5, 4), (rim * 0.62, deep), (-rim * 0.62, deep), rounding=1))
    d.solid("pot", box(-rim, 0, rim, 5.5, rounding=0.8))
    with d.at(path[-1], lean * 1.5):
        if d.chance(0.25):
            d.solid("petal", blob((-6, -8), (0, -21), (0, -21), (6, -8), (0, 2)))
            for side in (-1, 1):
                tip = (side * 11, -19)
                d.solid("petal", blob((0, 4), (side * 9, 1), (side * 11.5, -8), tip, tip, (side * 2, -11), (-side, -3)))
            return
        petals, heart, length = d.count(5, 12), d.between(4.5, 7), d.between(6.5, 8)
        for angle in np.linspace(0, 360, petals, endpoint=False) + d.between(0, 60):
            centre = towards((0, 0), heart + length - 2.5, angle)
            d.solid("petal", oval(*centre, length * d.between(0.93, 1.07), 30 / petals + 0.3, angle))
        d.solid("centre", oval(0, 0, heart))
        for angle in range(0, 360, 72) if d.chance(0.6) else ():
            d.dot("", *towards((0, 0), heart * d.between(0.35, 0.6), angle), 0.5)
