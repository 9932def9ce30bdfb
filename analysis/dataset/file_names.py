"""File names and labels for users' texts. They stay distinct also where letter case is ignored."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

from sketchgaze.files import safe_name


def file_names(texts: Iterable[str]) -> dict[str, str]:
    """A text such as `P01` is its own file name; any other gets a safe one."""
    distinct = list(dict.fromkeys(texts))
    uses = Counter(text.lower() for text in distinct)
    return {
        text: text
        if text.isascii() and uses[text.lower()] == 1 and safe_name(text.lower()) == text.lower()
        else safe_name(text)
        for text in distinct
    }


def stimulus_paths(categories: Mapping[str, str]) -> dict[str, str]:
    """`<category>/<name>`, without a suffix, for each stimulus of `categories`."""
    folders, paths = file_names(categories.values()), dict[str, str]()
    members: dict[str, list[str]] = {}
    for stimulus, category in categories.items():
        members.setdefault(category, []).append(stimulus)
    for category, stimuli in members.items():
        short = [stimulus.removeprefix(f"{category}/") for stimulus in stimuli]
        texts = short if len(set(short)) == len(short) else stimuli
        names = file_names(texts)
        paths |= {stimulus: f"{folders[category]}/{names[text]}" for stimulus, text in zip(stimuli, texts, strict=True)}
    return paths


def bids_labels(texts: Iterable[str]) -> dict[str, str]:
    """Letters and digits only. A text that is a label already has the first claim to it."""
    plain = {text: re.sub("[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", text))[:40] for text in texts}
    labels, taken = {}, set()
    for text in sorted(plain, key=lambda text: plain[text] != text):
        label, copy = plain[text] or "x", 1
        while label.lower() in taken:
            label = f"{plain[text]}x{(copy := copy + 1)}"
        labels[text] = label
        taken.add(label.lower())
    return labels
