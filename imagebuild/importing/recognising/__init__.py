"""Finding the actions that build a catalogue component or install packages."""
