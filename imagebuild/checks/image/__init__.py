"""The check `libraries resolve`: the image works as a cluster will run it."""
