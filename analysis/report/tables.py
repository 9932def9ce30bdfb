"""The result tables as the page shows them."""

from collections.abc import Iterator

from sketchgaze.analysis.report.compared import ALPHA
from sketchgaze.analysis.report.elements import Columns, Element, Table, level_column, table_of
from sketchgaze.analysis.report.figures.category_maps import clear_hotspots
from sketchgaze.analysis.report.figures.charts import CATEGORY_MODELS, PART_MODELS, SPLITS
from sketchgaze.analysis.report.figures.confusion import leading_variant
from sketchgaze.analysis.report.results import Results
from sketchgaze.wording import estimate, hundredths, p_value, percent, tenths, whole

_CATEGORY: Columns = {"Category": lambda row: row.category}
_CATEGORIES: Columns = {"Categories": lambda row: whole(row.n)}
_DURATIONS: Columns = {"Durations": lambda row: "with" if row.durations else "without"}
_TESTED: Columns = {"Tested on": lambda row: SPLITS[row.split].lower()}
_CATEGORY_MODEL: Columns = {"Model": lambda row: CATEGORY_MODELS[row.model]}

_UNADJUSTED = "Nothing is adjusted for the number of rows."


def _points(share: float) -> str:
    return tenths(100 * share)


COUNTS = table_of(
    "counts",
    "The fixations that count",
    {},
    {
        "Participants": lambda row: whole(row.participants),
        "Stimuli": lambda row: whole(row.stimuli),
        "Categories": lambda row: whole(row.categories),
        "Viewings": lambda row: whole(row.viewings),
        "Fixations": lambda row: whole(row.fixations),
        "Fixations per viewing": lambda row: tenths(row.mean_fixations_per_viewing),
        "Viewers per stimulus": lambda row: tenths(row.mean_viewers_per_stimulus),
        "Median duration (ms)": lambda row: whole(row.median_duration_ms),
    },
    "These are of the viewings that have a fixation. They describe the data, and test nothing.",
    also=("fixations_used",),
)
CONGRUENCY = table_of(
    "ioc_summary",
    "Over all categories",
    {},
    {
        "Median IOC (95% CI)": lambda row: estimate(row.median_ioc, row.ci_low, row.ci_high, hundredths),
        "Random IOC": lambda row: hundredths(row.median_random_ioc),
        "Categories": lambda row: whole(row.categories),
        "Stimuli": lambda row: whole(row.stimuli),
        "Stimuli with one viewer": lambda row: whole(row.single_viewer_stimuli),
    },
    "Medians of the categories' medians. Congruency rises with the number of viewers, so pooling raises it.",
)
DURATION_AND_COUNT = table_of(
    "duration_count_correlation",
    "Fixation duration against count",
    {},
    {
        "r (95% CI)": lambda row: estimate(row.r, row.ci_low, row.ci_high, hundredths),
        "r, shuffled": lambda row: hundredths(row.control_r),
        "p": lambda row: p_value(row.p),
        **_CATEGORIES,
    },
    "The correlation, over categories, of mean duration with mean fixations per viewing. In a fixed time, longer "
    "fixations are fewer in any set of stimuli, so p asks whether r goes beyond that of shuffled categories.",
    also=("duration_count_by_category",),
)
CATEGORY_RATES = table_of(
    "category_summary",
    "Over all categories",
    _TESTED | _CATEGORY_MODEL | _DURATIONS,
    {
        "Mean rate (95% CI)": lambda row: estimate(row.mean_rate, row.ci_low, row.ci_high, percent),
        "Median": lambda row: percent(row.median_rate),
        "Chance": lambda row: percent(row.chance),
        "Shuffled": lambda row: percent(row.control_rate),
        "p": lambda row: p_value(row.p_permutation),
    },
    "For a new stimulus, p is against chance. For a new participant, it is against the same model with shuffled "
    f"categories, which can still recognise the stimulus. {_UNADJUSTED}",
    open_rows=24,
)
DURATION_EFFECT = table_of(
    "duration_effect",
    "Prediction with and without durations",
    _TESTED | _CATEGORY_MODEL,
    {
        "With": lambda row: percent(row.mean_with),
        "Without": lambda row: percent(row.mean_without),
        "Gain (95% CI)": lambda row: estimate(row.gain, row.ci_low, row.ci_high, _points),
        "d, paired": lambda row: hundredths(row.d_paired),
        "d, pooled SD": lambda row: hundredths(row.d_pooled),
    },
    "Judge by the gain, which is in percentage points. The paper's Cohen's d, over categories, has no interval "
    f"and can be large by chance. {_UNADJUSTED}",
)
PART_ACCURACY = table_of(
    "part_prediction_summary",
    "Part prediction over all categories",
    {**_TESTED, "Model": lambda row: PART_MODELS[row.model][0]},
    {
        "Accuracy (95% CI)": lambda row: estimate(row.accuracy, row.ci_low, row.ci_high, percent),
        "Gain (95% CI)": lambda row: estimate(row.gain, row.gain_ci_low, row.gain_ci_high, _points),
        **_CATEGORIES,
    },
    f"The gain is over always naming the commonest part, in percentage points. {_UNADJUSTED}",
)
AREAS_OF_INTEREST = table_of(
    "part_aoi_by_category",
    "Parts as areas of interest",
    _CATEGORY | {"Part": lambda row: row.part},
    {
        "Viewings": lambda row: whole(row.n),
        "Fixated in": lambda row: percent(row.fixated_share),
        "Fixations": lambda row: hundredths(row.fixations),
        "Dwell (ms)": lambda row: whole(row.dwell_ms),
        "Dwell for its area": lambda row: hundredths(row.relative_dwell),
        "First look (ms)": lambda row: whole(row.time_to_first_fixation_ms),
        "Revisits": lambda row: hundredths(row.revisits),
    },
    "Untested means over viewings. Dwell for its area is a part's share of the dwell time over its share of the area.",
    also=("part_aoi_by_viewing", "part_transitions", "part_transitions_by_viewing"),
)
PART_ASSIGNMENT = table_of(
    "part_assignment",
    "How fixations were given a part",
    _CATEGORY,
    {
        "Fixations": lambda row: whole(row.fixations),
        "In one contour": lambda row: whole(row.only),
        "Smallest of several": lambda row: whole(row.smallest),
        "Nearest within 1°": lambda row: whole(row.nearest),
        "Given in the table": lambda row: whole(row.given),
        "No part": lambda row: whole(row.none),
    },
    open_rows=0,
)


def hotspots(results: Results) -> Iterator[Element]:
    rows = clear_hotspots(results)
    words = level_column(results, rows) | _CATEGORY
    if len(rows) and rows["part"].any():
        words["Part there"] = lambda row: row.part and f"{row.part} ({row.part_share:.0%} of sketches)"
    numbers: Columns = {
        "From the left": lambda row: f"{row.x:.0%}",
        "From the top": lambda row: f"{row.y:.0%}",
        "Height (SD)": lambda row: hundredths(row.value),
        "p": lambda row: p_value(row.p),
    }
    note = (
        f"The peaks with p ≤ {ALPHA}; the table file has the others too. Whether a hotspot is “functional” or "
        "“biological”, as the paper has it, is left to the reader."
    )
    yield Table("Hotspots", rows, words, numbers, ("hotspots",), note, open_rows=0)


def confusions(results: Results) -> Iterator[Element]:
    if (cells := results.rows("category_confusion")).empty:
        return
    cells = leading_variant(cells)
    wrong = cells[cells["category"] != cells["predicted"]].sort_values("share", ascending=False, kind="stable")
    words = level_column(results, cells) | _CATEGORY_MODEL | _CATEGORY | {"Taken for": lambda row: row.predicted}
    numbers: Columns = {"Viewings": lambda row: whole(row.viewings), "Share": lambda row: percent(row.share)}
    note = "As in the figure. They are untested: even guesses have their commonest confusions."
    yield Table("Commonest confusions", wrong.head(100), words, numbers, ("category_confusion",), note, open_rows=0)


def regime_ablation(results: Results) -> Iterator[Element]:
    yield Table(
        f"Training on one {results.by}, testing on another",
        results.rows("regime_ablation"),
        {"Trained on": lambda row: row.train_regime, "Tested on": lambda row: row.test_regime, **_DURATIONS},
        {
            "Matched rate (95% CI)": lambda row: estimate(
                row.matched_rate, row.matched_ci_low, row.matched_ci_high, percent
            ),
            "Chance": lambda row: percent(row.chance),
            "Categories above": lambda row: f"{whole(row.matched_above_chance)} of {row.n}",
            "p": lambda row: p_value(row.p_sign),
            "As in the paper": lambda row: percent(row.mean_rate),
        },
        ("regime_ablation", "regime_ablation_by_category"),
        f"The paper's method, on the stimuli that the {results.by}s share. The matched rate is of new stimuli, with "
        "equal training viewings, and p is of it against chance. The last column, on seen stimuli, favours whichever "
        f"{results.by} has more viewers to train on. {_UNADJUSTED}",
    )


def contour_checks(results: Results) -> Iterator[Element]:
    name = "contour_problems"
    words: Columns = {"Stimulus": lambda row: row.stimulus, "Problem": lambda row: row.problem}
    yield Table("Contours that were repaired or dropped", results.table(name), words, {}, (name,), open_rows=4)
    name, note = "similar_part_names", "They were not merged."
    words = {
        "Part": lambda row: f"{row.part} ({row.category})",
        "Resembles": lambda row: f"{row.other_part} ({row.other_category})",
    }
    yield Table("Part names that look alike", results.table(name), words, {}, (name,), note, open_rows=4)
