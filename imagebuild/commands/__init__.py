"""One function for each command, with the rules for its options."""
