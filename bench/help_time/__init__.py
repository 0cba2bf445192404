"""How soon the command answers `--help`."""
