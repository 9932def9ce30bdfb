"""The methods text on the analyses: a paragraph for each one that gave a result."""

from sketchgaze.analysis.report.compared import ALPHA
from sketchgaze.analysis.report.covered import shortfalls
from sketchgaze.analysis.report.methods_comparison import comparison_paragraphs
from sketchgaze.analysis.report.paper import AUTHORS
from sketchgaze.analysis.report.results import Results
from sketchgaze.wording import listed, whole

_JACKKNIFE = (
    "Participants and stimuli were treated as crossed random samples. Unless stated otherwise, the variance of an "
    "estimate was the sum of its jackknife variances over participants and over stimuli, less that of single viewings, "
    "with a lower bound set by the latter. Intervals (95%) and tests had Satterthwaite's degrees of freedom, and "
    "needed three participants and three stimuli."
)
_BY_JACKKNIFE = ("comparisons", "ioc_summary", "category_prediction", "part_similarity", "part_prediction")
_CATEGORY_MODELS = {
    "paper": f"the marginalised map with the highest weighted mean at its fixations, following {AUTHORS}",
    "best": "sketchgaze's model “best”, which weighs evidence from places, order, saccades and any durations",
}
_CATEGORY_SPLITS = {
    "stimulus": (
        "Generalisation to new stimuli was tested against chance, by {stimulus_folds}-fold cross-validation over each "
        "category's stimuli."
    ),
    "subject": (
        "For new participants, one participant was left out at a time. Since a model can then recognise the stimulus, "
        "that rate was tested against the same model refitted with the categories shuffled among the stimuli."
    ),
}
_PART_MODELS = {
    "pmap": "a hidden Markov model with kernel density emissions decoded by pointwise maximum a posteriori",
    "viterbi": "a hidden Markov model with kernel density emissions decoded by the Viterbi algorithm",
    "dtw": "dynamic time warping",
    "rnn": "a recurrent network",
    "lstm": "an LSTM",
    "best": "sketchgaze's model “best” (from the whole viewing and from any training viewers of the same stimulus)",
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


def analysis_paragraphs(results: Results) -> dict[str, list[str]]:
    found = {name for name, table in results.tables.items() if len(table)}
    paragraphs = {"Statistical inference": [_JACKKNIFE] * bool(found & set(_BY_JACKKNIFE))}
    paragraphs |= comparison_paragraphs(results)
    if found & {"counts", "ioc_summary", "category_prediction"}:
        paragraphs["Fixation maps"] = [*_maps(results, found), *shortfalls(results, "maps")]
    for title, analysis, table, describe in (
        ("Congruency", "ioc", "ioc_summary", _congruency),
        ("Category prediction", "categories", "category_prediction", _categories),
        ("Parts", "parts", "part_assignment", _parts),
    ):
        if table in found:
            paragraphs[title] = [*describe(results), *shortfalls(results, analysis)]
    return paragraphs


def _maps(results: Results, found: set[str]) -> list[str]:
    facts, timed = results.facts, results.fixations["duration_ms"].notna()
    by_papers_model = len(results.rows("category_summary", model="paper")) > 0
    if not (by_papers_model or found & {"counts", "ioc_summary"}):
        return []
    weight = "weighted by its duration" if timed.any() else "of equal weight"
    weight += " unless any in the analysed set lacked one" * bool(timed.any() and not timed.all())
    marginalised = by_papers_model or "hotspots" in results.tables
    sentences = [
        f"A stimulus's map was the sum of a Gaussian (SD {facts['settings']['sigma_deg']:g}°) for every fixation, "
        f"{weight}, standardised to mean 0 and SD 1."
    ]
    if marginalised or "counts" in found:
        sentences.append(
            "A category's map was the mean over its stimuli"
            f"{', and was marginalised by subtracting the mean over categories' * marginalised}."
        )
    if "hotspots" in results.tables:
        sentences.append(
            f"A local maximum of at least {facts['hotspot_share_of_peak']:.0%} of the marginalised map's peak was a "
            f"hotspot if p ≤ {ALPHA} against the highest standardised value of any category in each of "
            f"{whole(facts['hotspot_permutations'])} permutations of the categories, where possible among stimuli with "
            "the same viewers."
        )
    if "duration_count_correlation" in found:
        sentences.append(
            "The mean duration of unclipped fixations was related to the number of fixations in a viewing by Pearson's "
            "r over categories, with Fisher's interval widened by a jackknife over participants. Its two-sided p was "
            f"the larger of that against 0 and that against {whole(facts['permutations'])} permutations of the "
            "categories."
        )
    return sentences


def _congruency(results: Results) -> list[str]:
    facts = results.facts
    sampled = (
        f"In a set of more than {whole(facts['ioc_exact_up_to'])} fixations, they were a stratified sample, large "
        f"enough for an estimated standard error under {facts['ioc_standard_error']:g} for each stimulus."
    )
    return [
        "Inter-observer congruency was the shuffled AUC with which the other viewers' map of a stimulus predicted "
        "each viewer's fixations, averaged over viewers. The negatives were the fixations on the other stimuli.",
        sampled * (len(results.fixations) > facts["ioc_exact_up_to"]),
        "Stimuli with one viewer were left out." * bool(results.rows("ioc_summary")["single_viewer_stimuli"].any()),
        "For a random baseline, the other viewers' positions were drawn uniformly. Congruency was summarised by each "
        "category's median and by the median of these, with π/2 times the variance of a mean; for the latter, three or "
        "more categories took the place of the stimuli as the sample.",
        f"As this measure rises with the number of viewers, it was not used to compare {results.by}s."
        * (len(results.named_levels) > 1),
    ]


def _categories(results: Results) -> list[str]:
    tables, facts = results.tables, results.facts
    models, splits = (set(tables["category_prediction"][column]) for column in ("model", "split"))
    return [
        f"The category of a viewing was predicted by {_named(_CATEGORY_MODELS, models, ', and by ')}. The rate of "
        "correct predictions was averaged over participants, and then over categories.",
        _named(_CATEGORY_SPLITS, splits, " ").format(**facts),
        "Since each viewing also trains the prediction of others, standard errors were multiplied by 1.5, or by √3 for "
        "a single category. Intervals were Wilson's, and a single category's was widened by how much the categories "
        "differed in being named wrongly. The p of the mean rate was the larger of that of a one-sided jackknife test "
        f"and that of {whole(facts['permutations'])} permutations of the categories, where possible among stimuli with "
        "the same viewers. As the models were not refitted for these, their distribution was widened 1.5 times.",
        "The effect of durations was the gain in the rate over the same model without them, and Cohen's d over "
        "categories." * ("duration_effect" in tables),
        f"The marginalised maps of each {results.by} were also tested on every {results.by}, on the stimuli that they "
        "shared: once without the test participant, and once on new stimuli with equal training viewings. Only the "
        "latter was tested against chance, by the larger p of a one-sided sign test over categories and the jackknife."
        * ("regime_ablation" in tables),
    ]


def _parts(results: Results) -> list[str]:
    tables, facts = results.tables, results.facts
    stages = tables["part_assignment"]
    given = bool(stages["given"].any())
    sentences = ["Part labels that came with the fixations were used as given."] * given
    if stages[["only", "smallest", "nearest"]].any(axis=None):
        sentences.append(
            f"{'For other participants, a' if given else 'A'} fixation was assigned to the smallest part contour that "
            f"held it or, failing that, to the nearest within {facts['part_reach_deg']:g}°."
        )
    sentences.append("Fixations without a part were left out of the part sequences.")
    if "part_similarity" in tables:
        sampled = f", or at most {whole(facts['most_pairs'])} drawn at random"
        sentences.append(
            "The similarity of two sequences was their longest common subsequence over the longer length, with "
            f"z-scores against {facts['random_sequences']} random sequences, of parts drawn uniformly and at their "
            "observed frequencies. These were summarised by the median over a category's pairs"
            f"{sampled * bool(tables['part_similarity']['pairs_sampled'].any())}, with Woodruff's interval; the "
            "jackknife left out all pairs of a participant or stimulus. A shared order was tested, one-sided, by the "
            "mean similarity of two people's sequences less that of the same sequences shuffled, with Holm's "
            "adjustment over categories."
        )
    if "part_prediction" in tables:
        models, splits = (set(tables["part_prediction"][column]) for column in ("model", "split"))
        sentences.append(
            f"Parts were predicted within each category, over {facts['part_trials']} random splits "
            f"{_named(_PART_SPLITS, splits, ' and as many ')} with {facts['part_training_share']:.0%} for training, by "
            f"{listed(name for model, name in _PART_MODELS.items() if model in models)}."
        )
        if learners := dict.fromkeys(name for model, name in _AUGMENTED.items() if model in models):
            sentences.append(
                f"For {listed(learners)}, each training sequence was joined by {facts['part_copies']} copies with "
                f"every fixation moved by less than {facts['part_jitter_deg']:g}°."
            )
        if "most_dtw_tests" in facts:
            sentences.append(
                f"Dynamic time warping was scored on at most {facts['most_dtw_tests']} test sequences a split."
            )
        sentences.append(
            "Accuracy was the share of a test sequence that was labelled correctly, averaged over sequences, splits "
            "and categories, and the gain was its excess over naming the commonest training part. Their standard "
            "errors were multiplied by 2.5, or by √3 for a single category's accuracy, which had Wilson's interval."
        )
    return sentences


def _named(names: dict[str, str], present: set[str], joint: str) -> str:
    return joint.join(name for key, name in names.items() if key in present)
