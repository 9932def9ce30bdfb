"""Readers of the files that trackers and their software write."""
