"""The reference for a comparison: R's lmerTest, from Debian's `r-cran-lmertest`."""

import hashlib
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.peers import WORK


def lmer_tests(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """`p` and `seconds` for each table of participant, stimulus, level (0 or 1) and value. Fits are kept on disk."""
    folder, results = WORK / "lmer", []
    folder.mkdir(parents=True, exist_ok=True)
    for table in tables:
        text = table[["participant", "stimulus", "level", "value"]].to_csv(index=False, float_format="%.7g")
        results.append(folder / f"{hashlib.sha256(text.encode()).hexdigest()[:20]}.txt")
        if not results[-1].exists():
            results[-1].with_suffix(".csv").write_text(text, encoding="utf-8")
    if not all(path.exists() for path in results):
        if not shutil.which("Rscript"):
            raise SystemExit("The peer needs R with lmerTest: apt-get install r-cran-lmertest.")
        subprocess.run(["Rscript", Path(__file__).with_name("comparisons_peer.R"), folder], check=True)
    return pd.DataFrame([np.loadtxt(path) for path in results], columns=["p", "seconds"])
