"""Reading, quoting and shortening text. Nothing here does any I/O."""
