"""Who is who across sources. `P01` of two cohorts is two people, unless the user maps them to one."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sketchgaze.analysis.dataset.cohorts import Cohort
from sketchgaze.errors import InputError

SamePerson = Sequence[str] | Mapping[str, str]
Member = tuple[str, str]
"""A cohort's name and a participant's id in it."""


def member_labels(cohorts: Sequence[Cohort]) -> dict[Member, str]:
    """The ids as they are; or, if two cohorts share one, each as `<cohort>/<id>`."""
    members = [(cohort.name, participant) for cohort in cohorts for participant in cohort.participants]
    uses = Counter(key for cohort in cohorts for key in {name.casefold() for name in cohort.participants})
    shared = any(count > 1 for count in uses.values())
    return {member: "/".join(member) if shared else member[1] for member in members}


def person_labels(
    cohorts: Sequence[Cohort], labels: Mapping[Member, str], same_person: SamePerson | None
) -> dict[Member, str]:
    """Members that `same_person` joins take the label of the first of them.

    Each entry is `primed/P01=unprimed/P07`, or `primed=unprimed` where equal ids are the same people throughout.
    A source goes by its name in results, or by that of its folder or file.
    """
    if isinstance(same_person, Mapping):
        entries = [list(pair) for pair in same_person.items()]
    else:
        entries = [entry.split("=") for entry in ([same_person] if isinstance(same_person, str) else same_person or ())]
    people, rank = dict(labels), {label: place for place, label in enumerate(labels.values())}
    for names in entries:
        for group in _groups([_in_results(name.strip(), cohorts) for name in names], labels):
            joined = {people[member] for member in group}
            first = min(joined, key=rank.__getitem__)
            people = {member: first if label in joined else label for member, label in people.items()}
    return people


def _in_results(name: str, cohorts: Sequence[Cohort]) -> str:
    source, slash, participant = name.partition("/")
    meant = [cohort.name for cohort in cohorts if source in (cohort.name, cohort.source_name)]
    return meant[0] + slash + participant if len(meant) == 1 else name


def _groups(names: list[str], labels: Mapping[Member, str]) -> list[list[Member]]:
    by_name = {"/".join(member): member for member in labels} | {label: member for member, label in labels.items()}
    cohorts = list(dict.fromkeys(cohort for cohort, _ in labels))
    if len(set(names)) > 1 and all(name in by_name for name in names):
        return [[by_name[name] for name in names]]
    if len(set(names)) > 1 and all(name in cohorts for name in names):
        ids = dict.fromkeys(participant for cohort, participant in labels if cohort in names)
        return [[(cohort, one) for cohort in names if (cohort, one) in labels] for one in ids]
    unknown = [name for name in names if name not in by_name and name not in cohorts]
    cause = f"{unknown[0]!r} has no data here" if unknown else "it must join two participants, or two sources"
    raise InputError(
        f"`same_person={'='.join(names)}`: {cause}. Write SOURCE/ID=SOURCE/ID, or SOURCE=SOURCE where equal ids are "
        f"the same people. The sources are named {', '.join(cohorts)}."
    )
