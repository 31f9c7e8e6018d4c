"""The tables of the kinds of source and of the tiers agree with the recipe's schema."""

import re
from typing import get_args

from imagebuild.recipe.source import KINDS, SOURCE_KEYS
from imagebuild.recipe.spec import ComponentSpec
from imagebuild.resources import DATA
from imagebuild.results.tier import TIERS, Tier


def test_every_key_of_a_kind_is_in_the_schema():
    assert {*SOURCE_KEYS, *(kind.address_key() for kind in KINDS)} <= {*ComponentSpec.model_fields}


def test_no_key_chooses_two_kinds():
    keys = [key for kind in KINDS for key in kind.keys]
    assert len(keys) == len(set(keys))


def test_every_tier_that_a_recipe_may_name_has_its_traits():
    assert get_args(Tier) == TIERS


def test_no_module_decides_by_the_name_of_a_tier():
    comparison = re.compile(r"""tier (==|!=|in|not in) [({\[]?["']""")
    modules = list(DATA.rglob("*.py"))
    assert DATA / "checks" / "checker.py" in modules
    assert [each.name for each in modules if comparison.search(each.read_text())] == []
