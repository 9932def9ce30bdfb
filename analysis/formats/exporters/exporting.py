"""`export`: any SOURCE as CSV files, a BIDS data set or saliency maps."""

from collections.abc import Sequence
from pathlib import Path

from sketchgaze.analysis.dataset.cohorts import Source
from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.dataset.people import SamePerson
from sketchgaze.analysis.formats.exporters.bids import write_bids
from sketchgaze.analysis.formats.exporters.csv_files import write_csv_files
from sketchgaze.errors import InputError, check_choice
from sketchgaze.files import output_folder

FORMATS = ("csv", "bids", "maps")


def export(
    sources: Sequence[Source] | Source,
    to: str,
    out: Path | str,
    *,
    px_per_degree: float | None = None,
    stimuli: Path | str | None = None,
    sigma_deg: float = 1.0,
    eye: str | None = None,
    keep_first_fixation: bool = False,
    keep_repeats: bool = False,
    same_person: SamePerson | None = None,
) -> Path:
    """Write `sources` to the folder `out`, in place of any earlier result there, and return the folder.

    `sigma_deg` is for maps. `eye` is for BIDS, which must name the eye also where a session does not.
    """
    check_choice("--to", to, FORMATS)
    loaded = load_sources(
        sources,
        px_per_degree=px_per_degree,
        stimuli=stimuli,
        keep_first_fixation=keep_first_fixation,
        keep_repeats=keep_repeats,
        same_person=same_person,
        need_trials=to == "maps",
    )
    out = Path(out)
    for path in loaded.files:
        if path.name == "fixations.csv" and path.resolve().is_relative_to(out.resolve()):
            raise InputError(
                f"{out} holds the source {path.name}, which the export would replace. Choose another folder."
            )
    with output_folder(out, f"export-{to}") as folder:
        if to == "csv":
            write_csv_files(loaded, folder)
        elif to == "bids":
            write_bids(loaded, folder, eye)
        else:
            from sketchgaze.analysis.formats.exporters.saliency import write_saliency_maps

            write_saliency_maps(loaded, folder, sigma_deg)
    return out
