"""The methods text on the analyses: a paragraph for each one that gave a result."""

from sketchgaze.analysis.report.methods_comparison import comparison_paragraphs
from sketchgaze.analysis.report.paper import AUTHORS
from sketchgaze.analysis.report.results import Results
from sketchgaze.wording import listed, whole

_CATEGORY_MODELS = {
    "paper": f"the marginalised map with the highest mean at its fixations, following {AUTHORS}",
    "best": "sketchgaze's model “best”, which weighs evidence from places, order, saccades and any durations",
}
_CATEGORY_SPLITS = {
    "subject": "leaving one participant out at a time",
    "stimulus": "{stimulus_folds} folds of the stimuli within each category",
}
_PART_MODELS = {
    "pmap": "a hidden Markov model with kernel density emissions decoded by pointwise maximum a posteriori",
    "viterbi": "a hidden Markov model decoded by the Viterbi algorithm",
    "dtw": "dynamic time warping",
    "rnn": "a recurrent network",
    "lstm": "an LSTM",
    "best": "sketchgaze's model “best” (from the whole viewing and from training viewers of the same stimulus)",
    "majority": "a baseline that names the commonest part",
    "random": "a random baseline",
}
_AUGMENTED = {
    "pmap": "the hidden Markov model",
    "viterbi": "the hidden Markov model",
    "dtw": "dynamic time warping",
    "rnn": "the recurrent network",
    "lstm": "the LSTM",
}
_PART_SPLITS = {"sequence": "by viewing", "stimulus": "by stimulus"}


def analysis_paragraphs(results: Results) -> dict[str, list[str]]:
    tables = results.tables
    paragraphs: dict[str, list[str]] = {}
    if any(len(variable.rows) for variable in results.compared):
        paragraphs |= comparison_paragraphs(results)
    if {"counts", "ioc_by_stimulus", "category_prediction"} & tables.keys():
        paragraphs["Fixation maps"] = _maps(results)
    if "ioc_summary" in tables:
        paragraphs["Congruency"] = _congruency(results)
    if "category_prediction" in tables:
        paragraphs["Category prediction"] = _categories(results)
    if "part_assignment" in tables:
        paragraphs["Parts"] = _parts(results)
    if any("ci_low" in table and table["ci_low"].notna().any() for table in tables.values()):
        paragraphs["Intervals"] = ["Each is a 95% interval from the jackknife over participants and over stimuli."]
    return paragraphs


def _congruency(results: Results) -> list[str]:
    facts = results.facts
    sampled = (
        f"In a set of more than {whole(facts['ioc_exact_up_to'])} fixations, these were represented by a "
        f"stratified sample, large enough for an estimated standard error under {facts['ioc_standard_error']:g} "
        "for each stimulus."
    )
    return [
        "Inter-observer congruency was the shuffled AUC with which the other viewers' map of a stimulus predicted "
        "each viewer's fixations, averaged over viewers. The negatives were the fixations on the other stimuli.",
        sampled * (len(results.fixations) > facts["ioc_exact_up_to"]),
        "Stimuli with one viewer were left out." * bool(results.rows("ioc_summary")["single_viewer_stimuli"].any()),
        "For a random baseline, the other viewers' positions were drawn uniformly.",
    ]


def _categories(results: Results) -> list[str]:
    tables, facts = results.tables, results.facts
    models, splits = (set(tables["category_prediction"][column]) for column in ("model", "split"))
    return [
        f"The category of a viewing was predicted by {_named(_CATEGORY_MODELS, models, ', and by ')}.",
        f"Prediction was cross-validated by {_named(_CATEGORY_SPLITS, splits, ' and by ').format(**facts)}.",
        f"An approximate test compared the predictions with {whole(facts['permutations'])} permutations of the "
        "categories among stimuli with the same viewers; as the models were not refitted, the null distribution "
        "was widened by √2.",
        "The effect of durations was Cohen's d over categories, against setting every duration to 1."
        * ("duration_effect" in tables),
        f"The marginalised maps of each {results.by} were also tested on every {results.by}, on the stimuli that they "
        "shared and without the test participant, by a one-sided sign test over categories."
        * ("regime_ablation" in tables),
    ]


def _maps(results: Results) -> list[str]:
    facts = results.facts
    timed = results.fixations["duration_ms"].notna().all()
    weight = "each weighted by its fixation's duration" if timed else "of equal weight"
    sentences = [
        f"A stimulus's map was the sum of a Gaussian (SD {facts['settings']['sigma_deg']:g}°) for every fixation, "
        f"{weight}, standardised to mean 0 and SD 1. A category's map was the mean over its stimuli."
    ]
    if "hotspots" in results.tables:
        sentences.append(
            "It was marginalised by subtracting the mean over categories; hotspots were the local maxima of the result "
            f"above {facts['hotspot_share_of_peak']:.0%} of its peak."
        )
    if "duration_count_correlation" in results.tables:
        sentences.append(
            "The mean duration of fixations was related to their number in a viewing by Pearson's r over categories, "
            f"tested two-sided against {whole(facts['permutations'])} permutations."
        )
    return sentences


def _parts(results: Results) -> list[str]:
    tables, facts = results.tables, results.facts
    stages = tables["part_assignment"]
    sentences = ["Part labels that came with the fixations were used as given."] * bool(stages["given"].any())
    if stages[["only", "smallest", "nearest"]].any(axis=None):
        sentences.append(
            "A fixation was assigned to the smallest part contour that held it or, failing that, to the nearest "
            f"within {facts['part_reach_deg']:g}°."
        )
    sentences.append("Fixations without a part were left out of the part sequences.")
    if "part_similarity" in tables:
        sentences.append(
            "The similarity of two sequences was their longest common subsequence over the longer length "
            f"(Needleman-Wunsch), with z-scores against {facts['random_sequences']} random sequences, of parts drawn "
            "uniformly and at their observed frequencies."
        )
        if tables["part_similarity"]["pairs_sampled"].any():
            sentences.append(
                f"Of a category with more pairs of sequences, {whole(facts['most_pairs'])} were drawn at random."
            )
    if "part_prediction" in tables:
        scores = tables["part_prediction"]
        sentences.append(
            f"Parts were predicted within each category, over {facts['part_trials']} random splits "
            f"{_named(_PART_SPLITS, set(scores['split']), ' and ')} with {facts['part_training_share']:.0%} for "
            f"training, by {listed(name for model, name in _PART_MODELS.items() if model in set(scores['model']))}."
        )
        if learners := dict.fromkeys(name for model, name in _AUGMENTED.items() if model in set(scores["model"])):
            sentences.append(
                f"For {listed(learners)}, each training sequence was joined by {facts['part_copies']} copies with "
                f"every fixation moved by less than {facts['part_jitter_deg']:g}°."
            )
        if "most_dtw_tests" in facts:
            sentences.append(
                f"Dynamic time warping was scored on at most {facts['most_dtw_tests']} test sequences a split."
            )
    return sentences


def _named(names: dict[str, str], present: set[str], joint: str) -> str:
    return joint.join(name for key, name in names.items() if key in present)
