"""A check's `expect` means what it does to Python's `re`, and its search can be stopped."""

import re

import pytest

from imagebuild.errors import Interrupted
from imagebuild.host.machine import Machine

LOG = "first x\nset {e} aab \\{d}\nPASSED\n"
ENDLESS = "(a|aa)+$"


@pytest.fixture
def search(tmp_path):
    def search(pattern, text, timeout=60, waiting=lambda: None):
        (tmp_path / "log").write_text(text)
        return Machine(tmp_path).search(pattern, tmp_path / "log", timeout, waiting)

    return search


@pytest.mark.parametrize(
    "pattern",
    [
        *("^PASSED$", r"\Aset", "(?s)first.*PASSED", "a{2}b", "a{3,}b", "^a{,2}set"),
        *("x{d}", "{e}", r"\{e\}", r"\\{d}", "(?:FAILED){e<=6}", "[{]e", r"\N{DIGIT ONE}"),
    ],
)
def test_a_pattern_means_what_it_does_to_re(search, pattern):
    assert search(pattern, LOG) is bool(re.search(pattern, LOG, re.MULTILINE))


def test_a_search_ends_at_its_timeout(search):
    assert search(ENDLESS, "a" * 80 + "b", timeout=0.05) is None


def test_a_search_is_left_behind_on_ctrl_c(search):
    def stop():
        raise Interrupted("stopped")

    with pytest.raises(Interrupted):
        search(ENDLESS, "a" * 80 + "b", timeout=0.5, waiting=stop)
