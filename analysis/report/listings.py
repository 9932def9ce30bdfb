"""The result tables as the page shows them."""

from sketchgaze.analysis.report.blocks import Block, Cell, listing
from sketchgaze.analysis.report.figures.charts import CATEGORY_MODELS, PART_MODELS, SPLITS
from sketchgaze.analysis.report.results import Results
from sketchgaze.wording import estimate, hundredths, p_value, percent, tenths, whole

_CATEGORY: dict[str, Cell] = {"Category": lambda row: row.category}
_DURATIONS: dict[str, Cell] = {"Durations": lambda row: "with" if row.durations else "without"}
_TESTED: dict[str, Cell] = {"Tested on": lambda row: SPLITS[row.split].lower()}
_CATEGORY_MODEL: dict[str, Cell] = {"Model": lambda row: CATEGORY_MODELS[row.model]}
_RATES: dict[str, Cell] = {
    "Mean rate (95% CI)": lambda row: estimate(row.mean_rate, row.ci_low, row.ci_high, percent),
    "Median": lambda row: percent(row.median_rate),
    "Chance": lambda row: percent(row.chance),
}


def _by_regime(
    results: Results,
    table: str,
    title: str,
    words: dict[str, Cell],
    numbers: dict[str, Cell],
    note: str = "",
    also: tuple[str, ...] = (),
    open_rows: int = 16,
) -> list[Block]:
    words = _regime(results) | words
    return listing(title, results.rows(table), words, numbers, (table, *also), note, open_rows=open_rows)


def _regime(results: Results) -> dict[str, Cell]:
    return {"Regime": lambda row: row.regime} if len(results.regimes) > 1 else {}


def counts(results: Results) -> list[Block]:
    numbers: dict[str, Cell] = {
        "Participants": lambda row: whole(row.participants),
        "Stimuli": lambda row: whole(row.stimuli),
        "Categories": lambda row: whole(row.categories),
        "Viewings": lambda row: whole(row.viewings),
        "Fixations": lambda row: whole(row.fixations),
        "Fixations per viewing": lambda row: tenths(row.mean_fixations_per_viewing),
        "Viewers per stimulus": lambda row: tenths(row.mean_viewers_per_stimulus),
        "Median duration (ms)": lambda row: whole(row.median_duration_ms),
    }
    return _by_regime(results, "counts", "What counts", {}, numbers, also=("fixations_used",))


def congruency(results: Results) -> list[Block]:
    numbers: dict[str, Cell] = {
        "Median IOC (95% CI)": lambda row: estimate(row.median_ioc, row.ci_low, row.ci_high, hundredths),
        "Random IOC": lambda row: hundredths(row.median_random_ioc),
        "Categories": lambda row: whole(row.categories),
        "Stimuli": lambda row: whole(row.stimuli),
        "Stimuli with one viewer": lambda row: whole(row.single_viewer_stimuli),
    }
    return _by_regime(results, "ioc_summary", "Over all categories", {}, numbers, "Medians of the categories' medians.")


def maps(results: Results) -> list[Block]:
    part: dict[str, Cell] = {"Part there": lambda row: row.part and f"{row.part} ({row.part_share:.0%} of sketches)"}
    hotspots = results.rows("hotspots")
    place: dict[str, Cell] = {
        "Rank": lambda row: whole(row.rank),
        "From the left": lambda row: f"{row.x:.0%}",
        "From the top": lambda row: f"{row.y:.0%}",
        "Height (SD)": lambda row: hundredths(row.value),
    }
    correlation: dict[str, Cell] = {
        "r (95% CI)": lambda row: estimate(row.r, row.ci_low, row.ci_high, hundredths),
        "p": lambda row: p_value(row.p),
        "Categories": lambda row: whole(row.n),
    }
    named = part if len(hotspots) and hotspots["part"].any() else {}
    judgement = "Whether a hotspot is “functional” or “biological”, as the paper has it, is left to the reader."
    return [
        *_by_regime(results, "hotspots", "Hotspots", _CATEGORY | named, place, judgement, open_rows=0),
        *_by_regime(
            results,
            "duration_count_correlation",
            "Fixation duration against count",
            {},
            correlation,
            "The correlation, over categories, of mean duration with mean fixations per viewing.",
            ("duration_count_by_category",),
        ),
    ]


def categories(results: Results) -> list[Block]:
    test: dict[str, Cell] = {
        "Permutation p": lambda row: p_value(row.p_permutation),
        "Permutations": lambda row: whole(row.permutations),
    }
    effect: dict[str, Cell] = {
        "Mean with": lambda row: percent(row.mean_with),
        "Mean without": lambda row: percent(row.mean_without),
        "d, paired": lambda row: hundredths(row.d_paired),
        "d, pooled SD": lambda row: hundredths(row.d_pooled),
        "Categories": lambda row: whole(row.n),
    }
    regimes: dict[str, Cell] = {"Trained on": lambda row: row.train_regime, "Tested on": lambda row: row.test_regime}
    sign: dict[str, Cell] = {
        "Categories above chance": lambda row: f"{row.above_chance} of {row.n}",
        "Sign test p": lambda row: p_value(row.p_sign),
    }
    models = _CATEGORY_MODEL | _TESTED
    return [
        *_confusions(results),
        *_by_regime(
            results, "category_summary", "Over all categories", models | _DURATIONS, _RATES | test, open_rows=24
        ),
        *_by_regime(results, "duration_effect", "Effect of durations (Cohen's d)", models, effect),
        *listing(
            "Training on one regime, testing on another",
            results.rows("regime_ablation"),
            regimes | _DURATIONS,
            _RATES | sign,
            ("regime_ablation", "regime_ablation_by_category"),
            "The paper's method, on the stimuli that the regimes share. The sign test is one-sided.",
        ),
    ]


def _confusions(results: Results) -> list[Block]:
    cells = results.rows("category_confusion")
    if cells.empty:
        return []
    # One variant of each model, as in the figure.
    variant = cells[["split", "durations"]]
    cells = cells[(variant == variant.groupby(cells["regime"]).transform("max")).all(axis=1)]
    wrong = cells[cells["category"] != cells["predicted"]].sort_values("share", ascending=False, kind="stable")
    words = _regime(results) | _CATEGORY_MODEL | _CATEGORY | {"Taken for": lambda row: row.predicted}
    numbers: dict[str, Cell] = {"Viewings": lambda row: whole(row.viewings), "Share": lambda row: percent(row.share)}
    return listing("Commonest confusions", wrong.head(100), words, numbers, ("category_confusion",), open_rows=0)


def parts(results: Results) -> list[Block]:
    model: dict[str, Cell] = {"Model": lambda row: PART_MODELS[row.model][0]}
    accuracy: dict[str, Cell] = {
        "Accuracy (95% CI)": lambda row: estimate(row.accuracy, row.ci_low, row.ci_high, percent),
        "Categories": lambda row: whole(row.n),
    }
    interest: dict[str, Cell] = {
        "Viewings": lambda row: whole(row.n),
        "Fixated in": lambda row: percent(row.fixated_share),
        "Fixations": lambda row: hundredths(row.fixations),
        "Dwell (ms)": lambda row: whole(row.dwell_ms),
        "Dwell for its area": lambda row: hundredths(row.relative_dwell),
        "First look (ms)": lambda row: whole(row.time_to_first_fixation_ms),
        "Revisits": lambda row: hundredths(row.revisits),
    }
    stages: dict[str, Cell] = {
        "Fixations": lambda row: whole(row.fixations),
        "In one contour": lambda row: whole(row.only),
        "Smallest of several": lambda row: whole(row.smallest),
        "Nearest within 1°": lambda row: whole(row.nearest),
        "Given in the table": lambda row: whole(row.given),
        "No part": lambda row: whole(row.none),
    }
    problem: dict[str, Cell] = {"Stimulus": lambda row: row.stimulus, "Problem": lambda row: row.problem}
    alike: dict[str, Cell] = {
        "Part": lambda row: f"{row.part} ({row.category})",
        "Resembles": lambda row: f"{row.other_part} ({row.other_category})",
    }
    tables = results.findings.tables
    blocks = [
        *_by_regime(
            results, "part_prediction_summary", "Part prediction over all categories", model | _TESTED, accuracy
        ),
        *_by_regime(
            results,
            "part_aoi_by_category",
            "Parts as areas of interest",
            _CATEGORY | {"Part": lambda row: row.part},
            interest,
            "Means over viewings. Dwell for its area is the part's share of the dwell time over its share of the area.",
            ("part_aoi_by_viewing", "part_transitions", "part_transitions_by_viewing"),
        ),
        *_by_regime(results, "part_assignment", "How fixations were given a part", _CATEGORY, stages, open_rows=0),
    ]
    for table, title, words, note in (
        ("contour_problems", "Contours that were repaired or dropped", problem, ""),
        ("similar_part_names", "Part names that look alike", alike, "They were not merged."),
    ):
        if table in tables:
            blocks += listing(title, tables[table], words, {}, (table,), note, open_rows=4)
    return blocks
