"""Checking that a base suits a stack, from the output of survey-base.sh, before any compile."""

from imagebuild import resources
from imagebuild.errors import Problem, RecipeError
from imagebuild.host.job import Job
from imagebuild.recipe import layout, versions
from imagebuild.recipe.stack import Stack


def job(stack: Stack) -> Job:
    """Return the job that inspects the base."""
    # Skip a component that needs a system component, whose install script may yet create it.
    from_base = {
        each.name: each.prefix
        for each in stack.components.values()
        if each.from_base and not any(need.install for need in stack.needs_of(each))
    }
    env = {
        "BUILT": " ".join(map("=".join, layout.built_prefixes(stack).items())),
        "FROM_BASE": " ".join(f"{name}={path}" for name, path in from_base.items()),
        "RECIPES_ROCM_PATH": stack.base.rocm_path,
    }
    helper = {"_claim-prefix.sh": resources.script("_claim-prefix.sh")}
    return Job(resources.script("survey-base.sh"), env, helper, as_root=True, needs_network=False)


def judge(stack: Stack, output: str) -> list[Problem]:
    """Return warnings about the base, or raise RecipeError if the stack cannot be built on it."""
    errors = []
    rocm_seen = False
    stated = stack.base.rocm
    where = str(stack.document.origin_of("base", "rocm"))
    for line in output.splitlines():
        match line.split(" ", 2):
            case ["taken", name, why]:
                remedy = f"Give {name} a `prefix` of its own, or use the base's with `from_base`."
                errors.append(Problem(f"{name}: {why}", str(stack.components[name].origin), remedy))
            case ["absent", name, path]:
                message = f"{name} should come from the base, which has no {path}"
                remedy = "A new base may have moved it. Correct `from_base`, or build it."
                errors.append(Problem(message, str(stack.components[name].origin), remedy))
            case ["exports", "ROCM_PATH", path] if _takes_the_bases_rocm(stack):
                message = (
                    f"the base's ROCM_PATH is {path}, and builds would get {stack.base.rocm_path}"
                )
                errors.append(Problem(message, where, f"Add `rocm_path: {path}` to `base`."))
            case ["rocm", found, evidence] if found[:1].isdigit():
                rocm_seen = True
                if stated and not versions.same_line(stated, found):
                    message = f"base.rocm is {stated}, but the image has ROCm {found} ({evidence})"
                    remedy = "Correct base.rocm, because the version rules use it."
                    errors.append(Problem(message, where, remedy))
    if errors:
        raise RecipeError.of(errors)
    if stated and not rocm_seen:
        message = f"the base does not say which ROCm it has, so {stated} is assumed"
        return [Problem(message, where, f"Is base.rocm_path right? It is {stack.base.rocm_path}.")]
    return []


def _takes_the_bases_rocm(stack: Stack) -> bool:
    """Tell whether a Dockerfile's commands rely on a ROCM_PATH that `import` could not know."""
    is_imported = any(each.spec.as_written for each in stack.components.values())
    return is_imported and stack.document.get("base", "rocm_path") is None
