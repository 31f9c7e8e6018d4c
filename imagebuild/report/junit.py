"""Results as JUnit XML: a suite for each recipe, and a case for each step and check."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from imagebuild.results.recipe_result import RecipeResult

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_MARKS = {"failed": "failure", "fail": "failure", "blocked": "skipped", "skip": "skipped"}


def render(results: Iterable[RecipeResult]) -> str:
    root = Element("testsuites", name="imagebuild")
    root.extend([_suite(result) for result in results])
    indent(root)
    return _NOT_XML.sub("\ufffd", tostring(root, "unicode", xml_declaration=False)) + "\n"


def _suite(result: RecipeResult) -> Element:
    suite = Element("testsuite", name=result.name)
    error = result.error
    explained = (
        "\n".join(line for p in error.problems for line in (str(p), *p.details)) if error else ""
    )

    def case(group: str, name: str, seconds: float, mark: str | None, text: str) -> None:
        attributes = {"classname": f"{result.name}.{group}", "name": name, "time": str(seconds)}
        element = SubElement(suite, "testcase", attributes)
        said = {"message": text.partition("\n")[0]} if mark else {}
        SubElement(element, mark or "system-out", said).text = text

    for step in result.steps:
        text = explained if step.action == "failed" else f"{step.action}: {step.reason}"
        case("steps", step.name, step.seconds, _MARKS.get(step.action), text)
    for check in result.checks:
        case(check.tier, check.title, check.seconds, _MARKS.get(check.result), check.detail)
    if error and suite.find("*/failure") is None:
        case("run", "imagebuild", 0, "error", explained)

    suite.set("tests", str(len(suite)))
    for attribute, mark in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"*/{mark}"))))
    if result.notes:
        SubElement(suite, "system-out").text = "\n".join(result.notes)
    return suite
