"""Fixation maps, congruency and saliency scores."""
