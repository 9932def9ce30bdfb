"""The methods text on the analyses: a paragraph for each one that gave a result."""

from sketchgaze.analysis.report.compared import ALPHA
from sketchgaze.analysis.report.methods_comparison import comparison_paragraphs
from sketchgaze.analysis.report.paper import AUTHORS
from sketchgaze.analysis.report.results import Results
from sketchgaze.wording import listed, whole

_CATEGORY_MODELS = {
    "paper": f"the marginalised map with the highest mean at its fixations, following {AUTHORS}",
    "best": "sketchgaze's model “best”, which weighs evidence from places, order, saccades and any durations",
}
_CATEGORY_SPLITS = {
    "stimulus": (
        "Generalisation to new stimuli was tested by {stimulus_folds} folds of the stimuli within each category, "
        "against chance."
    ),
    "subject": (
        "As in the original study, one participant was also left out at a time. Since a model can then recognise the "
        "stimulus, that rate was tested against a control: the same model, refitted with the categories dealt anew to "
        "the stimuli."
    ),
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
_PART_SPLITS = {"stimulus": "by stimulus", "sequence": "by viewing"}
_INTERVALS = {
    "ioc_summary": (
        "For median congruency, the variance was that of a mean times π/2; over three or more categories, these were "
        "the sample in place of the stimuli."
    ),
    "category_prediction": (
        "For category rates, the standard error was multiplied by 1.5, or by √3 for a single category, since each "
        "viewing also trains the prediction of others; the interval was Wilson's. A single category's was widened by "
        "the spread, over categories, of how often each was named wrongly."
    ),
    "part_similarity": (
        "For pairs of sequences, leaving out a participant or stimulus left out all its pairs, and medians had "
        "Woodruff's interval."
    ),
    "part_prediction": (
        "Part accuracy had its standard error multiplied by 2.5 or, with Wilson's interval, by √3 for one category."
    ),
    "duration_count_correlation": (
        "The correlation had Fisher's interval over categories, widened by the jackknife over participants."
    ),
}


def analysis_paragraphs(results: Results) -> dict[str, list[str]]:
    tables = results.tables
    paragraphs = comparison_paragraphs(results)
    if {"counts", "ioc_by_stimulus", "category_prediction"} & tables.keys():
        paragraphs["Fixation maps"] = _maps(results)
    if "ioc_summary" in tables:
        paragraphs["Congruency"] = _congruency(results)
    if "category_prediction" in tables:
        paragraphs["Category prediction"] = _categories(results)
    if "part_assignment" in tables:
        paragraphs["Parts"] = _parts(results)
    if particular := [text for name, text in _INTERVALS.items() if name in tables]:
        paragraphs["Intervals"] = [
            "Intervals were 95%, from the sum of the jackknife variances over participants and over stimuli, less that "
            "of single viewings, with Satterthwaite's degrees of freedom. Fewer than three of either gave none.",
            *particular,
        ]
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
        f"As this measure rises with the number of viewers, it was not used to compare {results.by}s."
        * (len(results.named_levels) > 1),
    ]


def _categories(results: Results) -> list[str]:
    tables, facts = results.tables, results.facts
    models, splits = (set(tables["category_prediction"][column]) for column in ("model", "split"))
    return [
        f"The category of a viewing was predicted by {_named(_CATEGORY_MODELS, models, ', and by ')}.",
        _named(_CATEGORY_SPLITS, splits, " ").format(**facts),
        "A rate's p was the larger of two: that of a one-sided test by its jackknife variance, and that of "
        f"{whole(facts['permutations'])} permutations of the categories among stimuli with the same viewers. As the "
        "models were not refitted for these, their distribution was widened 1.5 times.",
        "The effect of durations was the gain in the rate over setting every duration to 1, and Cohen's d over "
        "categories." * ("duration_effect" in tables),
        f"The marginalised maps of each {results.by} were also tested on every {results.by}, on the stimuli that they "
        "shared: once without the test participant, as in the original study, and once on new stimuli with equal "
        "training viewings. Only the latter was tested against chance, by the larger p of a one-sided sign test over "
        "categories and the jackknife." * ("regime_ablation" in tables),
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
            "It was marginalised by subtracting the mean over categories. A local maximum above "
            f"{facts['hotspot_share_of_peak']:.0%} of the result's peak was a hotspot if p was at most {ALPHA} against "
            f"the highest standardised value of any category in each of {whole(facts['hotspot_permutations'])} "
            "permutations of the categories among stimuli with the same viewers."
        )
    if "duration_count_correlation" in results.tables:
        sentences.append(
            "The mean duration of fixations was related to their number in a viewing by Pearson's r over categories. "
            f"Its two-sided p was the larger of that against 0 and that against {whole(facts['permutations'])} "
            "permutations of the categories."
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
            "uniformly and at their observed frequencies. Neither baseline keeps a viewing's own parts, so a shared "
            "order was tested, one-sided, by the similarity of two people's sequences less that of the same sequences "
            "shuffled, with Holm's adjustment over categories."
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
        sentences.append("A model's gain was its accuracy less that of naming the commonest training part.")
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
