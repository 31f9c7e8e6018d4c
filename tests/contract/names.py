"""List the public names of a tree, and try the calls that they took."""

import ast
import dataclasses
import importlib
import inspect
from inspect import Parameter

VALUE = "value"
FIELD = "field"


def observe(tree):
    """Return `{module: {name: description}}`. A callable is described by its parameters."""
    modules = {}
    for path in sorted((tree / "imagebuild").rglob("*.py")):
        if path.stem == "__main__":  # Importing it runs the program.
            continue
        name = ".".join(path.relative_to(tree).with_suffix("").parts).removesuffix(".__init__")
        module = importlib.import_module(name)
        modules[name] = {}
        for defined, node in _definitions(path):
            value = getattr(module, defined)
            if isinstance(node, ast.ClassDef):
                modules[name] |= _class(defined, value)
            elif isinstance(node, ast.FunctionDef):
                modules[name][defined] = _parameters(value)
            else:
                modules[name][defined] = VALUE
    return modules


def _definitions(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            names = [node.name]
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts = (part for target in targets for part in ast.walk(target))
            names = [part.id for part in parts if isinstance(part, ast.Name)]
        else:
            names = []
        for name in names:
            if not name.startswith("_") or name == "__version__":
                yield name, node


def _class(name, kind):
    # A protocol is never called, and a pydantic model takes its fields.
    is_called = not (getattr(kind, "_is_protocol", False) or hasattr(kind, "model_fields"))
    found = {name: _parameters(kind) if is_called else VALUE}
    own = [each for each in kind.__mro__ if each.__module__.startswith("imagebuild")]
    fields = _fields(kind)
    for member in dict.fromkeys([*fields, *(member for each in own for member in vars(each))]):
        if member.startswith(("_", "model_")):
            continue
        if member in fields:
            found[f"{name}.{member}"] = FIELD
        elif inspect.isfunction(value := getattr(kind, member)) or inspect.ismethod(value):
            found[f"{name}.{member}"] = _parameters(value)
        else:
            found[f"{name}.{member}"] = VALUE
    return found


def _fields(kind):
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(getattr(kind, "model_fields", None) or getattr(kind, "_fields", ()))


def _parameters(function):
    """Write a signature without its types, and with None for each default."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # An exception that has no constructor of its own has no signature.
        return VALUE
    bare = [
        Parameter(each.name, each.kind, default=each.empty if each.default is each.empty else None)
        for each in signature.parameters.values()
    ]
    return str(inspect.Signature(bare))


def problem(module, name, description):
    """Say why an old name cannot be used as before, or return None."""
    owner = importlib.import_module(module)
    *classes, last = name.split(".")
    try:
        for each in classes:
            owner = getattr(owner, each)
        if description == FIELD and last in [*_fields(owner), *_annotated(owner)]:
            return None
        value = getattr(owner, last)
    except AttributeError:
        return "it is gone"
    if description in (VALUE, FIELD):
        return None
    signature = inspect.signature(value)
    for positional, named in _calls(description):
        try:
            bound = signature.bind(*positional, **{each: each for each in named})
        except TypeError as error:
            return f"{description} does not bind: {error}"
        # Each argument is its old name, so one that lands in another's place shows.
        if any(bound.arguments.get(each, each) != each for each in positional):
            return f"{description} has another order now"
    return None


def _annotated(kind):
    return [name for each in kind.__mro__ for name in inspect.get_annotations(each)]


def _calls(description):
    """Yield each split into positional and named arguments, with and without the optional ones."""
    [function] = ast.parse(f"def old{description}: pass").body
    old = function.args
    ordered = [each.arg for each in (*old.posonlyargs, *old.args)]
    required = ordered[: len(ordered) - len(old.defaults)]
    keywords = [each.arg for each in old.kwonlyargs]
    needed = [name for name, d in zip(keywords, old.kw_defaults, strict=True) if d is None]
    first = max(len(old.posonlyargs), 1 if ordered[:1] == ["self"] else 0)
    for names, named in ((required, needed), (ordered, keywords)):
        for count in range(first, len(names) + 1):
            yield names[:count], [*names[count:], *named]
    if old.vararg:
        yield [*ordered, "one more", "two more"], needed
    if old.kwarg:
        yield ordered, [*needed, "one_more"]
