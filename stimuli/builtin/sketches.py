"""How each of the eight categories is drawn. Animals and vehicles face right."""

import numpy as np
from shapely import Polygon

from sketchgaze.stimuli.builtin.drawing import Drawing, Point, blob, box, curve, limb, oval, polygon, towards


def cat(d: Drawing) -> None:
    (_sitting_cat if d.chance(0.45) else _walking_cat)(d)


def _walking_cat(d: Drawing) -> None:
    half, girth, floor = d.between(22, 28), d.between(10.5, 14), d.between(29, 35)
    stride, curl = d.between(2, 8), d.between(-9, 9)

    def hind(step: float) -> Polygon:
        x = -half + 7
        leg = limb((x, 2), (x + step * 0.4, 13), (x - 4 + step, floor - 10), (x - 3 + step, floor), radii=(6.5, 2))
        return leg | oval(x - 1.5 + step, floor, 3.8, 2.3)

    def fore(step: float) -> Polygon:
        x = half - 7
        leg = limb((x, 3), (x + step * 0.5, 17), (x + step, floor), radii=(4.8, 2.1))
        return leg | oval(x + 1.5 + step, floor, 3.8, 2.3)

    d.solid("leg", hind(stride + 3))
    d.solid("leg", fore(-stride - 1))
    body = blob((-half, -2), (-half + 9, -girth), (2, -girth + 1.5), (half - 4, -girth - 1), (half + 1, 0),
                (half - 8, girth - 1), (0, girth), (-half + 7, girth - 3))  # fmt: skip
    tail = limb((-half + 3, -5), (-half - 7, -12), (-half - 9, -24), (-half - 9 + curl, -35), radii=(2.8, 2))
    d.silhouette(("leg", hind(-stride)), ("leg", fore(stride)), ("tail", tail), ("body", body))
    if d.chance(0.6):
        for x in range(round(-half + 9), round(half - 12), 6):
            d.line((x, -20), (x + 1, -girth + 3), (x, -girth + d.between(7, 10)), within=body)
    with d.at((half + 2, -girth - d.between(0, 5)), d.between(-12, 12), d.between(0.85, 1.05)):
        _cat_head(d)


def _sitting_cat(d: Drawing) -> None:
    wide, floor, curl = d.between(17, 23), d.between(46, 55), d.between(-8, 6)
    tail = (-wide + 4, floor - 5), (-wide - 8, floor - 6), (-wide - 14, floor - 18), (-wide - 13 + curl, floor - 33)
    d.solid("tail", limb(*tail, radii=(3, 2.2)))
    body = blob((-7, 4), (8, 4), (12, 18), (wide - 2, floor - 14), (wide - 5, floor - 1), (0, floor),
                (-wide + 3, floor - 1), (-wide, floor - 15), (-12, 19))  # fmt: skip
    d.solid("body", body)
    for side in (-1, 1):
        d.line((side * 19, floor - 21), (side * 12, floor - 18), (side * 8, floor - 9), within=body)
        d.solid("leg", oval(side * (wide - 6), floor - 1, 6, 3))
    for side in (-1, 1):
        x = side * 4.2
        leg = limb((x * 1.2, floor - 24), (x, floor - 1), radii=(4, 2.8)) | oval(x, floor, 4.1, 3)
        d.solid("leg", leg, open_at=box(-20, 0, 20, floor - 23))
        for toe in (-1.3, 1.3):
            d.line((x + toe, floor + 0.3), (x + toe, floor + 2.8))
    with d.at((0, -2), d.between(-14, 14), d.between(1, 1.2)):
        _cat_head(d)


def _cat_head(d: Drawing) -> None:
    cheek, ear, look = d.between(13, 15), d.between(19, 23), d.between(0, 2)
    ears = [("ear", polygon((side * 2, -9), (side * 11.5, -ear), (side * 13, -2))) for side in (-1, 1)]
    d.silhouette(*ears, ("head", oval(0, 0, cheek, 11.8)))
    almond = d.chance(0.65)
    for side in (-1, 1):
        d.line((side * 7, -11), (side * 10.2, -ear + 5.5), (side * 10.7, -9), straight=True)
        if almond:
            d.solid("eye", oval(look + side * 5.4, -2.5, 2.9, 2.1, -side * 14))
        d.dot("eye", look + side * 5.4, -2.5, 1.1 if almond else 1.5)
        d.line((look, 3.8), (look + side * 1.4, 6.4), (look + side * 4, 6), part="mouth")
        for fan in (-1, 0, 1):
            tip = (side * d.between(20, 24), 3.5 + fan * d.between(3, 4.5))
            d.line((look + side * 7.5, 4 + fan * 1.2), (side * 15, 3.2 + fan * 2.3), tip, part="whiskers")
    d.solid("nose", polygon((look - 2.2, 1.2), (look + 2.2, 1.2), (look, 4.3)))


def bird(d: Drawing) -> None:
    flying, plump = d.chance(0.45), d.between(13, 17)
    plump -= 4 * flying
    head, skull = (22, -8.0 if flying else -d.between(14, 19)), d.between(8.5, 10.5) - flying
    if flying:
        with d.at((9, -4), d.between(20, 35), 0.85):
            _spread_wing(d)
    else:
        floor = plump + d.between(11, 17)
        for x in (-2.0, 7.0):
            foot = x + d.between(-1, 3)
            d.line((x, 8), (x - 2, plump + 5), (foot, floor), part="leg", straight=True)
            for toe in ((5, -0.5), (3.5, 2.5), (-3.5, 1.5)):
                d.line((foot, floor), (foot + toe[0], floor + toe[1]), part="leg")
    with d.at((-19, 1), d.between(-10, 28), d.between(0.9, 1.25)):
        tail = blob((4, -3), (-21, -6), (-23, -3), (-21, -2), (-24, 0), (-21, 2), (-22, 5), (-18, 5.5), (4, 3))
        d.solid("tail", tail)
        for side in (-1, 1):
            d.line((-21, side * 2), (-8, side * 0.8))
    with d.at(head, d.between(-14, 12)):
        tip = skull + d.between(7, 12)
        d.solid("beak", polygon((skull - 3, -3.6), (tip, 0.5), (skull - 3, 3.8), rounding=0.15))
        d.line((skull - 2, 0.4), (tip - 2, 0.5))
    body = blob((-24, 0), (-10, -plump * 0.45), (8, -plump * 0.8), (18, -12), (26, -4), (19, plump * 0.62),
                (3, plump), (-13, plump * 0.6))  # fmt: skip
    d.silhouette(("body", body), ("head", oval(*head, skull)))
    d.dot("eye", head[0] + 2.8, head[1] - 2, 1.4)
    if flying:
        with d.at((3, -1), d.between(-22, -2), d.between(0.95, 1.15)):
            _spread_wing(d)
    else:
        with d.at((1, 1), d.between(-10, 4), plump / 15):
            wing = blob((12, -4), (4, -7), (-8, -3), (-20, 1), (-20, 1), (-9, 6.5), (4, 8), (12, 3))
            d.solid("wing", wing, open_at=oval(13, -3, 5))
            for row in (0, 1):
                d.line((-14 + 4 * row, 1.5 + 3 * row), (-5, 1.5 + 3 * row), (3, -0.5 + 4 * row))


def _spread_wing(d: Drawing) -> None:
    wing = blob((8, 1), (10, -14), (3, -29), (-15, -42), (-15, -42), (-12, -30), (-11, -12), (-8, 1))
    feathers = [((-13, -35), 40), ((-13, -28), 25), ((-13, -21), 12), ((-12, -14), 0), ((-10, -7), -10)]
    for tip, angle in feathers:
        wing |= oval(*towards(tip, 5, angle), 9, 3.6, angle)
    d.solid("wing", wing, open_at=box(-20, -2, 20, 10))
    for tip, angle in feathers[:-1]:
        d.line((tip[0], tip[1] + 3.8), towards((tip[0], tip[1] + 3.8), d.between(8, 12), angle))


def fish(d: Drawing) -> None:
    deep, fork, fan, fin = d.between(13, 24), d.between(3, 12), d.between(13, 20), d.between(8, 14)
    with d.at((0, 0), d.between(-15, 12)):
        with d.at((-30, 0), d.between(-12, 12)):
            tips = (-21, -fan), (-21, -fan), (-21 + fork, 0), (-21, fan), (-21, fan)
            tail = blob((4, -2), (-8, -fan * 0.6), *tips, (-8, fan * 0.6), (4, 2))
            d.solid("tail", tail)
            for ray in (-0.6, -0.2, 0.2, 0.6):
                d.line((-6, ray * 6), (-24, ray * fan * 1.3), within=tail)
        top = blob((16, 4 - deep), (5, -deep - fin * 0.8), (-11, -deep - fin), (-11, -deep - fin), (-10, -deep),
                   (-16, -deep * 0.5))  # fmt: skip
        d.solid("fin", top)
        for x in (-4, 2, 8):
            d.line((x, -deep + 3), (x - 6, -deep - fin), within=top)
        d.solid("fin", blob((6, deep - 4), (1, deep + 5), (-9, deep + 9), (-9, deep + 9), (-8, deep - 6)))
        body = blob((38, 0), (28, -deep * 0.62), (7, -deep), (-14, -deep * 0.68), (-31, -3), (-31, 3),
                    (-14, deep * 0.68), (7, deep), (28, deep * 0.62))  # fmt: skip
        body -= polygon((42, -1), (31, 2.5), (42, 6), rounding=0.1)
        gill = d.between(15, 19)
        face = oval(gill + 26, 0, 26, deep * 1.5)
        d.silhouette(("body", body), ("head", body & face), ("mouth", body & oval(35, 2.5, 5)))
        d.line((gill + 7, -deep), (gill + 1.5, -deep / 2), (gill, 0), (gill + 1.5, deep / 2), (gill + 7, deep),
               within=body)  # fmt: skip
        d.solid("eye", oval(27, -deep * 0.25, d.between(2.6, 3.4)))
        d.dot("eye", 27.4, -deep * 0.25, 1.3)
        if d.chance(0.6):
            for column, x in enumerate(range(-16, 10, 7)):
                for y in range(-21 + column % 2 * 4, 22, 8):
                    if body.contains(oval(x, y, 5)):
                        d.line((x + 1, y - 2.8), (x - 1.6, y), (x + 1, y + 2.8))
        elif d.chance(0.7):
            for x in (-18, -12, -2, 4):
                d.line((x + 2, -deep), (x - 1.5, 0), (x + 2, deep), within=body)
        with d.at((gill - 3, deep * 0.25), d.between(-35, -5)):
            d.solid("fin", blob((0, -1.5), (-11, -4), (-13, 0), (-10, 4), (0, 1.5)), open_at=oval(1.5, 0, 2.8))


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


DRAW = {draw.__name__: draw for draw in (airplane, bicycle, bird, car, cat, fish, flower, house)}
"""The order is part of each sketch's seed."""
