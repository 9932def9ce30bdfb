"""Any source as CSV files, a BIDS data set or saliency maps."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from sketchgaze.analysis.dataset.cohorts import Source
from sketchgaze.analysis.dataset.load import SourceOptions, load_sources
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
    sigma_deg: float = 1.0,
    eye: str | None = None,
    **options: Unpack[SourceOptions],
) -> Path:
    """Write sources out for other programs.

    Args:
        sources: Study folders, session files, folders of these, and fixation tables.
        to: "csv", "bids" or "maps".
        out: The folder to write. An earlier export there is replaced.
        sigma_deg: For maps, the SD of the Gaussian in degrees.
        eye: For BIDS, the eye to state if a session names none: "left", "right" or "cyclopean".
        **options: See `SourceOptions`.

    Returns:
        The folder.
    """
    check_choice("`to=`", to, FORMATS)
    dataset = load_sources(sources, need_trials=to == "maps", **options)
    out = Path(out)
    for path in dataset.files:
        if path.name == "fixations.csv" and path.resolve().is_relative_to(out.resolve()):
            raise InputError(
                f"{out} holds the source {path.name}, which the export would replace. Choose another folder."
            )
    with output_folder(out, f"export-{to}") as folder:
        if to == "csv":
            write_csv_files(dataset, folder)
        elif to == "bids":
            write_bids(dataset, folder, eye)
        else:
            from sketchgaze.analysis.formats.exporters.saliency import write_saliency_maps

            write_saliency_maps(dataset, folder, sigma_deg)
    return out
