"""The JSON that commands print."""

import json

import pytest

from imagebuild.errors import Problem
from imagebuild.results.documents import as_json


@pytest.mark.parametrize(("count", "is_indented"), [(2, True), (20_000, False)])
def test_a_long_document_says_the_same_on_one_line(count, is_indented):
    text = as_json({"problems": [Problem("caf\udce9")] * count})
    document = json.loads(text)
    assert document["schema"] == 1
    assert [each["message"] for each in document["problems"]] == ["caf\udce9"] * count
    assert (len(text.splitlines()) > 1) == is_indented
