"""The topics, each with the function that observes it in a tree."""

from tests.contract import commands, documents, stacks

# `commands` publishes what `documents` recorded, so it comes later.
TOPICS = {
    "steps": stacks.steps,
    "dockerfiles": stacks.dockerfiles,
    "checks": stacks.check_hashes,
    "documents": documents.observe,
    "commands": commands.observe,
    "flags": commands.flags,
}
