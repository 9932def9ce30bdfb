"""Designs from the plan to the analysis."""

import pytest

import sketchgaze as sg
from sketchgaze.analysis.dataset.sessions import REPEAT
from sketchgaze.experiment.displays.virtual import VirtualDisplay
from sketchgaze.protocols.methods import design_words
from tests.experiment.rigged import run_rigged
from tests.protocols.changed import changed
from tests.stimuli.folders import write_images
from tests.studies import small_study


@pytest.mark.parametrize(
    ("name", "reference", "levels", "words"),
    [
        ("mixed", "misled", {"primed", "unprimed"}, "a gray screen (0.8 to 1.2 s, drawn at random)"),
        ("naming", "brief", {"long"}, "(until an answer was typed, for at most 15 s)"),
        ("memory", "new", {"old", "study"}, "old (in block 2, the stimuli of study again"),
        ("window", "full", {"mask", "window"}, "with a window of diameter {window_deg}° or a mask"),
    ],
)
def test_a_templates_conditions_are_compared(name, reference, levels, words, tmp_path):
    people = 3 if len(sg.load_protocol(name).rotated) == 3 else 4
    study = small_study(tmp_path, name, design={"participants": people, "practice_trials": 0})
    sg.simulate(study)
    tables = sg.compare(study.folder, measures=["fixations"]).tables
    compared = tables["comparisons"]
    assert (set(compared["by"]), set(compared["reference"]), set(compared["level"])) == (
        {"condition"},
        {reference},
        levels,
    )
    assert len(tables["viewings"]) == len(study.plan) and set(tables["viewings"]["excluded"]) == {""}
    assert words in design_words(study.protocol)


def test_the_report_describes_a_protocol_with_a_range(tmp_path):
    study = small_study(tmp_path, "mixed", design={"practice_trials": 0})
    run_rigged(study)
    sg.analyze(study.folder, tmp_path / "out", only="compare")
    assert design_words(study.protocol) in (tmp_path / "out/methods.txt").read_text("utf-8")


def test_a_planned_second_viewing_counts_and_one_after_an_interruption_does_not(tmp_path):
    class Interrupted(VirtualDisplay):
        viewings = 0

        def draw(self, scene, frame=None):
            self.viewings += bool(scene.stimulus)
            if self.viewings == 6 and not scene.stimulus and scene.phase:
                raise KeyboardInterrupt
            super().draw(scene, frame)

    study = small_study(tmp_path, "memory")
    run_rigged(study, display=Interrupted)
    run_rigged(study, resume=True)
    viewings = sg.load_sources([study.folder]).viewings.set_index("trial")
    assert viewings["excluded"][viewings["excluded"] != ""].to_dict() == {6: REPEAT}
    assert set(viewings["showing"][viewings["condition"] == "old"]) == {2}


def test_an_edit_never_relabels_what_was_recorded(tmp_path, caplog):
    study = small_study(tmp_path, "mixed", design={"practice_trials": 0, "participants": 3})
    run_rigged(study)
    others = study.rows["participant"] != "P01"

    def viewings_after(**columns):
        study.rows.assign(**columns).to_csv(study.folder / "plan.csv", index=False)
        return sg.load_sources([study.folder]).viewings

    assert len(viewings_after(gray_ms=study.rows["gray_ms"].mask(others, 999.5))) == 8 and "plan.csv" not in caplog.text
    assert "size" not in viewings_after(size=3) and "has size for trials recorded without" in caplog.text
    with pytest.raises(sg.InputError, match=r"P01 had condition \w+ in trial 1, where plan.csv has easy"):
        viewings_after(condition="easy")


def test_a_recorded_condition_or_cue_can_be_neither_respelt_nor_removed(tmp_path):
    write_images(tmp_path, ["in/a"])
    (tmp_path / "list.csv").write_text("stimulus,condition,cue\na,007,yak")
    protocol = changed("primed", design={"groups": 1, "participants": 1, "practice_trials": 0})
    study = sg.plan(tmp_path / "in", protocol, tmp_path / "study", trials=tmp_path / "list.csv")
    run_rigged(study)
    for rows, message in [
        (study.rows.assign(condition=7), "condition 007"),
        (study.rows.drop(columns="cue"), "cue yak"),
    ]:
        rows.to_csv(study.folder / "plan.csv", index=False)
        with pytest.raises(sg.InputError, match=f"P01 had {message} in trial 1"):
            sg.load_sources([study.folder])


def test_an_image_phase_shows_the_studys_copy(tmp_path):
    shown = []

    class Watching(VirtualDisplay):
        def draw(self, scene, frame=None):
            shown.extend(filter(None, [scene.image]))
            super().draw(scene, frame)

    write_images(tmp_path, ["in/a", "masks/noise"])
    (tmp_path / "list.csv").write_text("stimulus,mask\na,masks/noise.png")
    phases = [
        {"name": "stimulus", "show": "stimulus", "ms": 200},
        {"name": "mask", "show": "image", "image": "{mask}", "ms": 200},
    ]
    protocol = changed("naming", phase=phases, conditions=None, design={"practice_trials": 0})
    study = sg.plan(tmp_path / "in", protocol, tmp_path / "study", trials=tmp_path / "list.csv")
    assert run_rigged(study, display=Watching).ending == "complete"
    assert shown == list((study.folder / "images").iterdir())
