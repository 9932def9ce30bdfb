"""Predicting a stimulus's category from gaze."""
