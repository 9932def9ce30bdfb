"""What a recording is: its tables, its HDF5 file, its journal and its clocks."""
