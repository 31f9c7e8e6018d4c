"""Results, written for programs and for people."""
