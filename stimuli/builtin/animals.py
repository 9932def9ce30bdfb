"""Cats, birds and fish, facing right."""

from shapely import Polygon

from sketchgaze.stimuli.builtin.drawing import Drawing
from sketchgaze.stimuli.builtin.shapes import blob, box, limb, oval, polygon, towards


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
