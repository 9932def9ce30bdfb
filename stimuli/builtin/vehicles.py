"""Cars, airplanes and bicycles, facing right."""

import numpy as np

from sketchgaze.stimuli.builtin.drawing import Drawing
from sketchgaze.stimuli.builtin.shapes import Point, blob, box, limb, oval, polygon, towards


def car(d: Drawing) -> None:
    deep, roof, tyre = d.between(14, 19), -d.between(14, 19), d.between(7.5, 10)
    back, front = d.between(-44, -26), d.between(20, 28)
    slope = 5 if back < -37 else 11
    cabin = polygon((back - 4, 6), (back + slope, roof), (front - 12, roof), (front + 5, 6), rounding=d.between(3, 9))
    nose = d.between(1, 5)
    hull = polygon((-48, 0), (front, -1), (47, nose), (49, deep), (-49, deep), rounding=d.between(2, 5))
    d.silhouette(("roof", cabin), ("body", hull))
    glass, pillar = cabin.buffer(-2.6), (back + front) / 2 + d.between(-2, 2)
    d.solid("window", glass & box(-60, -40, pillar - 1.3, -0.8))
    d.solid("window", glass & box(pillar + 1.3, -40, 60, -0.8))
    d.solid("door", polygon((pillar, 1.5), (front - 3, 1.5), (front - 4, deep - 2), (pillar, deep - 2), rounding=1))
    d.line((pillar + 2.5, 4.5), (pillar + 7, 4.5))
    if d.chance(0.5):
        d.line((pillar - 14, 4.5), (pillar - 10, 4.5))
    d.solid("light", oval(44, nose + 4, 2.8, 2.3))
    d.solid("light", box(-48, 3, -44, 7.5))
    for side in (-1, 1):
        d.solid("bumper", limb((side * 43, deep - 1), (side * 50, deep - 1), radii=(1.7, 1.7)))
    hub, bolts = d.between(0.35, 0.6) * tyre, d.chance(0.5)
    for x in (-d.between(27, 31), d.between(29, 32)):
        d.solid("wheel", oval(x, deep, tyre))
        d.solid("", oval(x, deep, hub))
        for angle in range(d.count(0, 70), 360, 72) if bolts else ():
            d.line((x, deep), towards((x, deep), hub, angle))


def airplane(d: Drawing) -> None:
    girth, sweep, span = d.between(6, 8.5), d.between(12, 26), d.between(28, 38)
    root, fin = d.between(8, 15), d.between(17, 23)
    with d.at((0, 0), d.between(-24, 6)):
        far_tip = -span * 0.85
        d.solid("wing", polygon((root + 2, 0), (root - sweep - 2, far_tip), (root - sweep - 10, far_tip),
                                (root - 19, 0), rounding=1.5))  # fmt: skip
        d.solid("tail", polygon((-30, -2), (-44, -fin - 3), (-51, -fin - 3), (-46, -2), rounding=1.2))
        hull = blob((50, 2), (43, -girth * 0.55), (32, -girth), (0, -girth), (-28, -girth * 0.9), (-48, -4.5),
                    (-48, -1), (-26, girth * 0.8), (0, girth), (36, girth))  # fmt: skip
        d.solid("fuselage", hull)
        d.solid("cockpit", hull & box(35, -20, 60, -0.3, rounding=1.5))
        square = d.chance(0.4)
        for x in np.linspace(-23, 28, d.count(6, 9)):
            d.solid("window", box(x - 1.5, -3.8, x + 1.5, -0.6, 0.5) if square else oval(x, -2.2, 1.6))
        d.solid("tail", polygon((-35, -1), (-47, 12), (-53, 12), (-45, -1), rounding=1), open_at=box(-60, -5, 0, -0.5))
        if d.chance(0.7):
            for share in (0.38, 0.66)[: d.count(1, 2)]:
                x, y = root - sweep * share, 2 + (span - 2) * share
                d.solid("engine", box(x - 6, y - 2.7, x + 8, y + 2.7, rounding=2))
                d.solid("", oval(x + 7, y, 1.2, 2.5))
        wing = polygon((root, 2), (root - sweep, span), (root - sweep - 8, span), (root - 21, 2), rounding=1.5)
        d.solid("wing", wing, open_at=box(-60, -5, 60, 2.6))


def bicycle(d: Drawing) -> None:
    radius, spokes = d.between(17, 21), d.count(4, 6) * 2
    rear, front, crank = (-d.between(28, 32), 0.0), (d.between(28, 33), 0.0), (-4.0, 2.0)
    seat, neck = (-d.between(11, 15), -radius - 8), (front[0] - d.between(9, 13), -radius - d.between(7, 11))
    tyres = d.chance(0.55)
    for hub in (rear, front):
        d.solid("wheel", oval(*hub, radius))
        if tyres:
            d.solid("", oval(*hub, radius - 2.2))
        for angle in np.linspace(0, 360, spokes, endpoint=False) + d.between(0, 40):
            d.line(hub, towards(hub, radius - 2.2 * tyres, angle + d.between(-4, 4)))
    saddle, stem = (seat[0] - 2, seat[1] - d.between(5, 9)), (neck[0] - 2.5, neck[1] - d.between(7, 11))
    top_bar = (crank[0] - 4, -11) if d.chance(0.25) else seat
    tubes: list[tuple[Point, Point]] = [(rear, seat), (top_bar, neck), (neck, crank), (crank, saddle), (front, stem)]
    for ends in tubes:
        d.solid("frame", limb(*ends, radii=(0.9, 0.9)))
    for side in (-1, 1):
        d.line((rear[0], side * 2.3), (crank[0], crank[1] + side * 4.6), part="chain")
    d.solid("chain", oval(*crank, 4.6))
    for hub in (rear, front):
        d.solid("", oval(*hub, 2.3))
    turn = d.between(40, 130)
    for x, y in (towards(crank, 9, turn), towards(crank, 9, turn + 180)):
        d.line(crank, (x, y))
        d.solid("pedal", box(x - 3, y - 1.1, x + 3, y + 1.1))
    with d.at(saddle, d.between(-6, 6)):
        d.solid("seat", blob((-7, -2.5), (-2, -2.6), (8, -2), (8, 0), (0, 1.5), (-6, 1.8)))
    racing = ((-2, 0), (7, -1), (11, 3), (8, 7.5), (4, 7.5))
    upright = ((1, 1), (1, -3), (-4, -5), (-11, -4))
    with d.at(stem):
        d.solid("handlebar", limb(*(racing if d.chance(0.45) else upright), radii=(1.1, 1.3)))
