import csv
import re
import shutil

import pytest

from sketchgaze.analysis.analyze import analyze
from sketchgaze.analysis.dataset.fixation_table import countable
from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.description import describe
from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.maps.congruency import ioc_findings
from sketchgaze.analysis.report.write import write_report
from tests.analysis.report.tables import QUICK, fixation_table, section, words
from tests.analysis.session.made import make_study, record, with_trials
from tests.browser import offline_page

NAMES = ("<img src=x onerror=alert(1)>", "=1+1", "$x_{$", "größe 猫", "../../x", "<!--viewer-->", "</svg></script>")


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Every name is a category, a participant and a part, and two are regimes."""
    folder = tmp_path_factory.mktemp("odd") / "deep" / "out"
    table = fixation_table(NAMES, NAMES, NAMES, stimuli=2)
    table["regime"] = [NAMES[0] if name in NAMES[:4] else NAMES[4] for name in table["participant"]]
    analyze(table.assign(pilot=True), folder, models="paper,majority", title=f"{NAMES[0]}\udcf6")  # Not UTF-8.
    return folder


def test_names_stay_text_in_the_page(odd):
    with offline_page(odd / "report.html") as page:
        assert page.locator("img[src=x]").count() == 0
        assert page.locator("section#files").count() == 1 and page.text_content("h1") == f"{NAMES[0]}?"
        for figure in ("figure4_all", "figure6_all", "figure7_all", "figure8_all"):
            shown = page.locator(f"#{figure} svg").text_content()
            assert all(name in shown for name in NAMES)
        cells = set(page.locator("#parts td").all_text_contents())
        assert cells >= {name.casefold() for name in NAMES}


def test_names_stay_text_in_spreadsheets_and_never_become_paths(odd):
    for path in odd.glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row), path.name
    written = [path for path in odd.parents[1].rglob("*") if path.is_file()]
    assert {path.parent for path in written} == {odd, odd / "figures"}
    assert all(re.fullmatch(r"[\w.-]+", path.name, re.ASCII) for path in written)


def test_a_pilot_is_marked_on_the_page_in_every_figure_and_in_every_table(odd):
    assert "PILOT DATA" in words(odd / "report.html")[:100]
    assert "PILOT DATA" in (odd / "methods.txt").read_text(encoding="utf-8")
    figures = list(odd.glob("figures/*.svg"))
    assert len(figures) > 3 * 6 + 1 and all("PILOT DATA" in words(path) for path in figures)
    for path in odd.glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            assert all(row["pilot"] == "True" for row in csv.DictReader(file)), path.name


def test_an_emailed_page_has_each_figure_with_its_table_and_fits_a_phone(tmp_path):
    analyze(fixation_table(), tmp_path / "out", models=QUICK)
    assert "PILOT" not in words(tmp_path / "out" / "report.html")
    alone = shutil.copy(tmp_path / "out" / "report.html", tmp_path / "alone.html")
    tables = {"3-4": "ioc_by_category", 5: "hotspots", 6: "category_prediction", 7: "part_similarity"}
    with offline_page(alone, width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert "default-src 'none'" in page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
        for number, table in (tables | {8: "part_prediction"}).items():
            caption = page.locator(f"#figure{number}_all figcaption")
            assert "n = " in caption.inner_text() and (number == 5 or "95%" in caption.inner_text())
            with page.expect_download() as download:
                caption.get_by_text(f"{table}.csv", exact=True).click()
            assert download.value.suggested_filename == f"{table}.csv"
            assert download.value.path().read_bytes() == (tmp_path / "out" / f"{table}.csv").read_bytes()
        for link in page.locator("nav a").all():
            assert page.locator(link.get_attribute("href")).count() == 1


@pytest.mark.parametrize("models", ["paper", "paper,best"])
def test_every_figure_is_one_or_two_columns_wide(tmp_path, models):
    analyze(fixation_table([f"category {n}" for n in range(9)], stimuli=2), tmp_path, only="categories", models=models)
    widths_pt = [re.search(r'width="([\d.]+)pt"', path.read_text("utf-8"))[1] for path in tmp_path.glob("*/*.svg")]
    assert len(widths_pt) == 2 and {round(float(width) * 25.4 / 72) for width in widths_pt} <= {89, 183}


def test_the_answers_repeat_the_tables(tmp_path):
    table = fixation_table()
    table.loc[:3, ["x_px", "y_px"]] = table.loc[20:23, ["x_px", "y_px"]].to_numpy()  # One cat is viewed like a dog.
    tables = analyze(table, tmp_path, only="ioc,categories", models="paper").tables
    page = words(tmp_path / "report.html")
    seen, new = (
        tables["category_summary"].query(f"split == '{split}' and durations").iloc[0]
        for split in ("subject", "stimulus")
    )
    assert page.startswith("Eye-tracking study of cat, dog and fish") and "saw different categories" not in page
    assert (
        f"Yes. On new stimuli, where chance is 33.3%, the rate was {new.mean_rate:.1%} (95% CI {new.ci_low:.1%}" in page
    )
    assert f"scored {seen.mean_rate:.1%}, against {seen.control_rate:.1%} with the categories shuffled" in page
    assert f"congruency over 3 categories (15 stimuli) was {tables['ioc_summary']['median_ioc'].item():.2f}" in page
    assert f"Paper's method {new.mean_rate:.1%} chance, 33.3%" in section(tmp_path, "summary")


def test_a_perfect_score_is_not_passed_off_as_certain(tmp_path):
    analyze(fixation_table(), tmp_path, only="categories", models="paper")
    assert "the rate was 100.0% (95% CI " in words(tmp_path / "report.html")
    assert "by best. Not asked for (--models paper). “Best” is the name of" in section(tmp_path, "categories")


def test_the_summary_warns_when_the_viewer_gives_the_category_away(tmp_path):
    table = fixation_table()
    analyze(table.assign(participant=table["participant"] + table["category"]), tmp_path, only="categories")
    assert "saw different categories" in section(tmp_path, "summary")
    assert "category? Yes" not in section(tmp_path, "summary")


def test_the_page_names_whatever_variable_the_findings_are_grouped_by(tmp_path):
    study = make_study(tmp_path / "study", participants=4)
    for participant, dose in zip(study.participants, (5, 5, 10, 10), strict=True):
        record(study, participant, with_trials(dose=dose))
    dataset = load_sources(study.folder)
    fixations = countable(dataset.fixations)
    settings = {"analyses": ("ioc",), "sigma_deg": 1, "keep_repeats": False, "keep_first_fixation": False, "seed": 0}
    found = {"data": describe(dataset, fixations, "dose", settings), "ioc": ioc_findings(fixations, by="dose")}
    write_report(found | {"categories": Findings()}, lambda budget_bytes: "", tmp_path)
    page = words(tmp_path / "report.html")
    for text in ("pools the doses 10 and 5", "congruency, all doses pooled", "Dose Median IOC", "2 in the 10 dose"):
        assert text in page
    assert "regime" not in page and (tmp_path / "figures" / "figure3_10.pdf").exists()


def test_regimes_beyond_the_limit_keep_their_tables_and_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr("sketchgaze.analysis.report.results._MOST_LEVELS", 1)
    table = fixation_table(participants=list("abcd"))
    findings = analyze(
        table.assign(regime=table["participant"].map(dict(zip("abcd", "xxyy", strict=True)))), tmp_path, only="ioc"
    )
    assert set(findings.tables["ioc_by_category"]["regime"]) == {"x", "y", "all"}
    assert {path.stem for path in tmp_path.glob("figures/*")} == {"figure3_x", "figure4_all"}
    assert "only the tables cover these: y." in words(tmp_path / "report.html")
