import subprocess
import sys

STALE_LIST = """
from matplotlib.font_manager import fontManager
from sketchgaze.analysis.report.figures.fonts import drawable

fontManager.ttflist = [font for font in fontManager.ttflist if "DejaVu" in font.name]
assert drawable("größe 猫")[0] == "größe 猫"
"""


def test_a_font_installed_after_matplotlib_listed_them_is_found():
    subprocess.run([sys.executable, "-c", STALE_LIST], check=True)
