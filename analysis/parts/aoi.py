"""Parts as areas of interest: dwell, first looks, revisits and transitions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import shapely

from sketchgaze.stimuli.contours import Contours

_MEANS = [
    "fixations",
    "dwell_ms",
    "dwell_share",
    "time_to_first_fixation_ms",
    "revisits",
    "area_share",
    "relative_dwell",
]


def aoi_by_viewing(assigned: pd.DataFrame, keys: list[str], contours: Mapping[str, Contours]) -> pd.DataFrame:
    """One row for each viewing and each part of its stimulus, fixated or not. Unknown times and areas are NaN.

    `keys` are the columns that describe a viewing, `viewing` and `stimulus` among them.
    """
    entered = (assigned["part"] != assigned["part"].shift()) | (assigned["viewing"] != assigned["viewing"].shift())
    weight = assigned["duration_ms"].fillna(1.0)
    looks = assigned.assign(entered=entered, share=weight / weight.groupby(assigned["viewing"]).transform("sum"))
    looks = looks[looks["part"] != ""]
    measured = looks.groupby(["viewing", "part"], as_index=False).agg(
        fixations=("share", "size"),
        dwell_ms=("duration_ms", "sum"),
        dwell_share=("share", "sum"),
        time_to_first_fixation_ms=("onset_ms", "min"),
        first_fixation_index=("fixation_index", "min"),
        visits=("entered", "sum"),
    )
    parts = _areas(contours).merge(looks[["stimulus", "part"]].drop_duplicates(), how="outer")
    table = assigned.drop_duplicates("viewing")[keys].merge(parts, on="stimulus")
    table = table.merge(measured, "left", ["viewing", "part"])
    table = table.fillna({"fixations": 0, "dwell_ms": 0, "dwell_share": 0, "visits": 1})
    untimed = table["viewing"].isin(assigned["viewing"][assigned["duration_ms"].isna()])
    dwell_share = table["dwell_share"].where(table["viewing"].isin(assigned["viewing"][weight > 0]))
    table = table.assign(
        dwell_ms=table["dwell_ms"].mask(untimed),
        dwell_share=dwell_share,
        revisits=table["visits"] - 1,
        relative_dwell=dwell_share / table["area_share"],
    ).astype({"fixations": int, "revisits": int, "first_fixation_index": "Int64"})
    columns = [*keys, "part", *_MEANS[:4], "first_fixation_index", *_MEANS[4:]]
    return table.sort_values(["viewing", "part"], ignore_index=True)[columns]


def aoi_by_category(by_viewing: pd.DataFrame) -> pd.DataFrame:
    """Means over the viewings whose stimulus has the part; the time to it, over those that reached it."""
    groups = by_viewing.assign(fixated_share=by_viewing["fixations"] > 0).groupby(["category", "part"])
    table = groups[["fixated_share", *_MEANS]].mean()
    table.insert(0, "n", groups.size())
    return table.reset_index()


def transitions_by_viewing(assigned: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Steps between the neighbours in each part sequence, including those that stay on a part."""
    looks = assigned[assigned["part"] != ""]
    steps = looks.assign(from_part=looks["part"].shift(), to_part=looks["part"])
    steps = steps[looks["viewing"] == looks["viewing"].shift()]
    return steps.groupby([*keys, "from_part", "to_part"], dropna=False).size().reset_index(name="count")


def transitions_by_category(by_viewing: pd.DataFrame) -> pd.DataFrame:
    """The transition matrix without its zeros. The probabilities from one part sum to 1."""
    table = by_viewing.groupby(["category", "from_part", "to_part"], as_index=False)[["count"]].sum()
    return table.assign(probability=table["count"] / table.groupby(["category", "from_part"])["count"].transform("sum"))


def _areas(contours: Mapping[str, Contours]) -> pd.DataFrame:
    """The share of the image that each part's contours cover together."""
    rows = []
    for stimulus, found in contours.items():
        for label in {part.label for part in found.parts}:
            shapes = [part.shape for part in found.parts if part.label == label]
            rows.append((stimulus, label, (shapely.union_all(shapes) if len(shapes) > 1 else shapes[0]).area))
    table = pd.DataFrame(rows, columns=["stimulus", "part", "area_share"])
    return table.astype({"stimulus": str, "part": str, "area_share": np.float64})
