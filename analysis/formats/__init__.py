"""Other programs' files: importers and exporters."""
