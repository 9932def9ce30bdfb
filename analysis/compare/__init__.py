"""Whether, where and when the levels of a variable differ."""
