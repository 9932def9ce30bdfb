"""Colours and sizes that the figures, the page and the viewer share."""

# Okabe and Ito's palette, which stays distinct under every common colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
PURPLE, SKY, BLACK, YELLOW = "#cc79a7", "#56b4e9", "#000000", "#f0e442"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, YELLOW)

WHITE = "#ffffff"
INK, MUTED, GREY, LINE, STRIPE, WARN = "#1b1f24", "#57606a", "#8c939b", "#dcdfe3", "#f5f6f7", "#a33c00"

COLUMN_MM, PAGE_MM = 89.0, 183.0  # One and two columns of a journal.
SMALL_PT, TEXT_PT = 6.0, 7.0
