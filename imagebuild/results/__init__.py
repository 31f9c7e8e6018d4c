"""What a run produces: the results of steps and checks, and measurements."""
