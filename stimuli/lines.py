"""Where text may break into lines, and the order in which a line's pieces stand on the screen."""

import unicodedata
from collections.abc import Callable
from itertools import pairwise

from sketchgaze.stimuli.fonts import invisible, script_of

_NEVER_FIRST = "、。，．：；！？・ー々ぁぃぅぇぉっゃゅょァィゥェォッャュョ,.:;!?%…"
_UNSPACED = ("Thai", "Laoo", "Khmr", "Mymr")


def clusters_of(paragraph: str) -> list[str]:
    """Letters with their marks, and conjuncts: what no line break or change of font may part."""
    clusters: list[str] = []
    for character in paragraph:
        attached = unicodedata.category(character)[0] == "M" or invisible(character) or character in "ำຳ"
        if clusters and (attached or (character.isalpha() and _takes_next(clusters[-1][-1]))):
            clusters[-1] += character
        else:
            clusters.append(character)
    return clusters


def _takes_next(character: str) -> bool:
    """A virama, or a Thai or Lao vowel that is written before its consonant."""
    return unicodedata.combining(character) == 9 or character in "เแโใไເແໂໃໄ"


def wrap(clusters: list[str], fits: Callable[[range], bool]) -> list[range]:
    """The clusters of each line, without the spaces at its end. A word that fits no line gets one to itself."""

    def trimmed(start: int, end: int) -> range:
        while end > start and clusters[end - 1] == " ":
            end -= 1
        return range(start, end)

    breaks = [at for at, pair in enumerate(pairwise(clusters), 1) if _may_break(*pair)] + [len(clusters)]
    ends: list[int] = []
    for start, end in pairwise([0, *breaks]):
        # These scripts put spaces between phrases only, and a phrase may be longer than a line.
        unspaced = any(script_of(cluster[0]) in _UNSPACED for cluster in clusters[start:end])
        ends += range(start + 1, end + 1) if unspaced and not fits(trimmed(start, end)) else [end]
    lines, start = [], 0
    for last, end in pairwise(ends):
        if not fits(trimmed(start, end)):
            lines.append(trimmed(start, last))
            start = last
    return [*lines, trimmed(start, len(clusters))]


def _may_break(before: str, after: str) -> bool:
    if after == " " or after[0] in _NEVER_FIRST or unicodedata.category(after[0]) == "Pe":
        return False
    if before[0] in " ་" or before[-1] == "\u200b" or (before in ("-", "/") and after.isalpha()):
        return True
    if unicodedata.category(before[0]) in ("Ps", "Pi") or unicodedata.category(after[0]) == "Pf":
        return False
    # Korean has spaces between words; Chinese and Japanese break between any two characters.
    return any(unicodedata.east_asian_width(c) in "WF" and not "가" <= c <= "힣" for c in (before[0], after[0]))


def direction_levels(clusters: list[str]) -> tuple[int, list[int]]:
    """The paragraph's level and each cluster's, by Unicode's bidirectional algorithm. Odd runs right to left."""
    if not any(unicodedata.bidirectional(cluster[0]) in ("R", "AL", "AN") for cluster in clusters):
        return 0, [0] * len(clusters)
    from bidi import algorithm

    # A cluster goes by its first letter, or by a direction mark typed after it.
    letters = "".join(next((c for c in cluster if c in "\u200e\u200f"), cluster[0]) for cluster in clusters)
    letters = "".join(" " if invisible(c) and c not in "\u200e\u200f" else c for c in letters)
    state = algorithm.get_empty_storage()
    state["base_level"] = base = algorithm.get_base_level(letters)
    state["base_dir"] = "LR"[base]
    algorithm.get_embedding_levels(letters, state)
    algorithm.explicit_embed_and_overrides(state, False)
    algorithm.resolve_weak_types(state, False)
    algorithm.resolve_neutral_types(state, False)
    algorithm.resolve_implicit_levels(state, False)
    return base, [letter["level"] for letter in state["chars"]]


def visual_order(levels: list[int]) -> list[int]:
    """Indices of runs from left to right: from the deepest level up, each stretch that deep is reversed."""
    order = list(range(len(levels)))
    for depth in range(max(levels, default=0), 0, -1):
        start = 0
        for at in range(len(order) + 1):
            if at == len(order) or levels[order[at]] < depth:
                order[start:at] = order[start:at][::-1]
                start = at + 1
    return order
