"""Sources joined into one study: its people, exclusions, viewings and events."""
