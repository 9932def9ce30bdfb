"""The methods text on the comparisons."""

from collections.abc import Iterator

from sketchgaze.analysis.report.compared import ALPHA, Compared, quoted
from sketchgaze.analysis.report.covered import shortfalls
from sketchgaze.analysis.report.results import Results
from sketchgaze.wording import listed, pluralize, some, whole

_DEFINITIONS = {
    "mean_duration_ms": (
        "Mean durations left out fixations known to be cut short by the stimulus's onset or offset{or_window}."
    ),
    "first_saccade_latency_ms": "The first saccade's latency was taken only where a fixation was in progress at onset.",
    "spread_deg": "Spread was the RMS distance of a viewing's fixations from their mean position.",
    "pupil_change": (
        "Pupil size was taken less its mean in the {pupil_baseline_ms:g} ms before onset, without blinks and "
        "{blink_margin_ms:g} ms on either side; it was not corrected for gaze position or brightness."
    ),
    "ioc": (
        "To match the numbers of viewers, congruency was the shuffled AUC of one viewer's fixations on one other's "
        "map, against a sample of that level's fixations on other stimuli. It was averaged over the pairs of a "
        "stimulus's viewers within a level (in random panels of up to 16), and then over stimuli."
    ),
    "category_rate": (
        "The category rate was that of the marginalised category maps on new stimuli, with each level trained on "
        "equally many viewings of every stimulus, averaged over random draws; as it was cross-validated, its standard "
        "error was multiplied by 1.5."
    ),
    "part_similarity": (
        "The similarity of part sequences was their longest common subsequence over the longer length, averaged over "
        "the pairs within a category that shared neither person nor stimulus, or over a random sample of them."
    ),
}
_STEPS = "In a table, the step from one fixation to the next stood for a saccade."


def comparison_paragraphs(results: Results) -> dict[str, list[str]]:
    variables = [variable for variable in results.compared if len(variable.rows)]
    refused = listed(variable.by for variable in results.compared if variable.rows.empty)
    refusal = f"The viewings could not be compared by {refused}." * bool(refused)
    if not variables:
        return {"Comparisons": [refusal]}
    measured = {name for variable in variables for name in variable.rows["measure"]}
    or_window = " or by the time window" * bool(results.facts["settings"].get("window"))
    return {
        "Comparisons": [
            *map(_design, variables),
            refusal,
            *(
                text.format(**results.facts, or_window=or_window)
                for name, text in _DEFINITIONS.items()
                if name in measured
            ),
            _STEPS * (results.facts["from_table"] and "saccade_amplitude_deg" in measured),
            "A measure was compared in the viewings that had it, which for a rare one may change the design."
            * any(variable.rows["method"].str.contains("between participants").nunique() > 1 for variable in variables),
            "For a measure of a viewing, the difference was a weighted least-squares slope, after removing the mean of "
            "each participant and stimulus that had both levels. A level's mean had Wilson's interval if it was a rate "
            "or of a yes-or-no response. Two-sided p-values, but not intervals, were adjusted by Holm's method over "
            f"all the levels and measures of a variable, and a difference was claimed at an adjusted p ≤ {ALPHA}.",
            *shortfalls(results, "compare"),
        ],
        "Where and when": list(_where_and_when(results, variables)),
    }


def _design(variable: Compared) -> str:
    rows, parts = variable.rows, variable.parts
    measures = list(rows.drop(parts.index)["words"].unique())
    measures += [f"looking at each of {parts['measure'].nunique()} parts"] * bool(len(parts))
    people = "between" if variable.is_between("participants") else "within"
    stimuli = "on different sets of stimuli" if variable.is_between("stimuli") else "on the stimuli that they shared"
    return (
        f"For {variable.by}, {some(map(quoted, variable.levels), 'other level')} "
        f"{'was' if len(variable.levels) == 1 else 'were each'} compared with {quoted(variable.reference)}, {people} "
        f"participants and {stimuli}, in {listed(measures)} ({pluralize(len(rows), 'comparison')})."
    )


def _where_and_when(results: Results, variables: list[Compared]) -> Iterator[str]:
    facts, tested = results.facts, []
    if "map_clusters" in results.tables:
        tested.append(
            f"each viewing's map, on a grid of {facts['map_cells']} cells along the longer side and smoothed by a "
            f"Gaussian (SD {facts['settings']['sigma_deg']:g}°, and at least half a cell)"
        )
    if "time_course" in results.tables:
        courses = results.tables["time_course"]["measure"].unique()
        words = [facts["time_courses"][name][0] for name in courses]
        parts = [one.removeprefix("looking at ") for one in words if one.startswith("looking at ")]
        words = words[: len(words) - len(parts)] + [
            f"looking at {pluralize(len(parts), 'part')} ({', '.join(parts)})"
        ] * bool(parts)
        tested.append(f"the time courses of {listed(words)}")
    if tested:
        yield (
            f"Cluster permutation tests (Maris and Oostenveld, 2007) compared {', and '.join(tested)}. Neighbouring "
            "places with p < 0.05 in one direction formed a cluster, whose summed |t| was set against the largest in "
            f"each of {whole(facts['cluster_permutations'])} rearrangements of the participants and, separately, of "
            "the stimuli; the larger p was kept. It was adjusted by Bonferroni's method for the number of maps, or of "
            "time courses."
        )
    if any("saccade_directions" in variable.tables for variable in variables):
        yield (
            "The share of saccades in each sector of 45° was compared like any measure of a viewing, and adjusted by "
            "Holm's method over the sectors and levels."
        )
