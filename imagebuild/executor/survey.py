"""Judging a base before anything is compiled on it, from what survey-base.sh finds there."""

from imagebuild import resources
from imagebuild.errors import Problem, RecipeError
from imagebuild.host.job import Job
from imagebuild.recipe import layout, versions
from imagebuild.recipe.stack import Stack


def job(stack: Stack) -> Job:
    # What a system component that it needs may yet unpack is left to the checks.
    from_base = {
        each.name: each.prefix
        for each in stack.components.values()
        if each.from_base and not any(need.install for need in stack.needs_of(each))
    }
    env = {
        "BUILT": " ".join(map("=".join, layout.built_prefixes(stack).items())),
        "FROM_BASE": " ".join(f"{name}={path}" for name, path in from_base.items()),
        "ROCM_PATH": stack.base.rocm_path,
    }
    helper = {"_claim-prefix.sh": resources.script("_claim-prefix.sh")}
    return Job(resources.script("survey-base.sh"), env, helper, as_root=True)


def judge(stack: Stack, output: str) -> list[Problem]:
    """Warnings about the base. Raises RecipeError if the stack cannot be built on it."""
    errors, rocm_seen = [], False
    stated, where = stack.base.rocm, str(stack.document.origin_of("base", "rocm"))
    for line in output.splitlines():
        match line.split(" ", 2):
            case ["taken", name, why]:
                remedy = f"Give {name} a `prefix` of its own, or use the base's with `from_base`."
                errors.append(Problem(f"{name}: {why}", str(stack.components[name].origin), remedy))
            case ["absent", name, path]:
                message = f"{name} is to come from the base, which has no {path}"
                remedy = "A new base may have moved it. Correct `from_base`, or build it."
                errors.append(Problem(message, str(stack.components[name].origin), remedy))
            case ["rocm", found, teller] if found[:1].isdigit():
                rocm_seen = True
                if stated and not versions.same_line(stated, found):
                    message = f"base.rocm is {stated}, but the image has ROCm {found} ({teller})"
                    errors.append(Problem(message, where, "Correct it: the version rules use it."))
    if errors:
        raise RecipeError.of(errors)
    if stated and not rocm_seen:
        message = f"the base does not say which ROCm it has, so {stated} is taken on trust"
        return [Problem(message, where, f"Is base.rocm_path right? It is {stack.base.rocm_path}.")]
    return []
