"""Turning a Dockerfile into a recipe, without running any of it.

`reading` splits the file into actions, `recognising` finds those that a recipe has words for, and
`writing` puts the rest in a working order and writes the files.
"""
