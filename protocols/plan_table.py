"""plan.csv: dealing stimuli to participants, and reading the result back."""

import math
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sketchgaze.errors import InputError
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.texts import block_count
from sketchgaze.tables import read_table
from sketchgaze.tables.cells import numbers_or_texts

COLUMNS = ["participant", "trial", "block", "stimulus", "category"]
MAX_ROWS = 2_000_000


def participant_id(number: int) -> str:
    return f"P{number:02d}"


def deal(ids: Iterable[str], groups: int, seed: int) -> list[list[str]]:
    """Random groups whose sizes differ by at most one, overall and within every category."""
    rng = np.random.default_rng([seed, 0])
    by_category: dict[str, list[str]] = {}
    for id_ in sorted(ids):
        by_category.setdefault(_category(id_), []).append(id_)
    piles = list(by_category.values())
    deck = [piles[at][card] for at in rng.permutation(len(piles)) for card in rng.permutation(len(piles[at]))]
    return [deck[group::groups] for group in range(min(groups, len(deck)))]


def trials_for(number: int, group: Iterable[str], protocol: Protocol, seed: int) -> pd.DataFrame:
    """The rows of the participant with this number: the group in their own order, in blocks of even length."""
    ids = sorted(group)
    order = [ids[at] for at in np.random.default_rng([seed, number]).permutation(len(ids))]
    index = np.arange(len(ids), dtype=np.int64)
    return pd.DataFrame(
        {
            "participant": participant_id(number),
            "trial": index + 1,
            "block": index * block_count(protocol, len(ids)) // len(ids) + 1,
            "stimulus": order,
            "category": [_category(id_) for id_ in order],
        }
    )


def replacement_rows(plan: pd.DataFrame, replaced: str, number: int, protocol: Protocol, seed: int) -> pd.DataFrame:
    """The rows of the participant with this number, who takes the place of `replaced`. They are the same each time."""
    variables = plan[plan["participant"] == replaced].drop(columns=["participant", "trial", "block", "category"])
    return trials_for(number, variables["stimulus"], protocol, seed).merge(variables, on="stimulus")


def read_plan(path: Path, protocol: Protocol, ids: Collection[str]) -> pd.DataFrame:
    """The plan in order of participant and trial, if it can still be run. Further columns are variables."""
    plan = read_table(
        path, COLUMNS, numbers=("trial", "block"), texts=("participant", "stimulus", "category"), others=True
    )
    variables = {name: numbers_or_texts(plan[name]) for name in plan if name not in COLUMNS}
    plan = plan[COLUMNS].assign(**variables)
    plan = plan.fillna({name: "" for name, values in variables.items() if values.dtype == "str"})
    if plan.empty:
        raise InputError(f"{path} has no trials. Restore it, or plan a new study.")

    def refuse(wrong: ArrayLike, problem: str) -> None:
        if (rows := np.flatnonzero(wrong)).size:
            row = plan.iloc[rows[0]]
            raise InputError(
                f"{path}, participant {row['participant']!r}, trial {row['trial']:g} ({row['stimulus']!r}): "
                f"{problem}. Undo the edit, or plan a new study."
            )

    who, names = pd.factorize(plan["participant"].fillna(""))
    refuse(~np.asarray(names.str.fullmatch(r"P[0-9]{2,6}"))[who], "participants are named P01, P02 and so on")
    # A spreadsheet may have sorted the rows another way.
    numbers = np.array([int(name[1:]) for name in names])[who]
    plan = plan.iloc[np.lexsort((plan["trial"], who, numbers))].reset_index(drop=True)
    who = pd.factorize(plan["participant"])[0]
    first = np.diff(who, prepend=-1) > 0
    refuse(np.where(first, plan["trial"], plan["trial"].diff()) != 1, "trials must count 1, 2, 3… without a gap")
    step = plan["block"].diff()
    refuse(np.where(first, plan["block"] != 1, ~step.isin((0, 1))), "blocks must count up from 1 without a gap")
    last, groups = np.roll(first, -1), protocol.design.groups
    refuse(
        last & ~plan["trial"].isin((len(ids) // groups, math.ceil(len(ids) / groups))),
        f"this is their last trial, but study.toml deals {len(ids)} stimuli into {groups} groups",
    )
    refuse(
        last & (plan["block"] != np.minimum(plan["trial"], protocol.design.breaks + 1)),
        f"the number of blocks does not match the {protocol.design.breaks} breaks in study.toml",
    )
    which, unique = pd.factorize(plan["stimulus"].fillna(""))
    stimuli = unique.tolist()
    refuse(np.array([id_ not in ids for id_ in stimuli])[which], "study.toml does not list this stimulus")
    categories = pd.Series([_category(id_) for id_ in stimuli]).take(which).reset_index(drop=True)
    refuse(plan["category"] != categories, "the category is not that of the stimulus")
    refuse(pd.Series(who * len(stimuli) + which).duplicated(), "the participant would see this stimulus twice")
    return plan.astype({"trial": "int64", "block": "int64"})


def _category(id_: str) -> str:
    return id_.partition("/")[0]
