"""Which of a recipe's local files are private: those that `git add` would not take as they are."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from imagebuild import resources
from imagebuild.host.local_path import LocalPath, walk_source
from imagebuild.recipe.loading.project import SHIPPED, Project
from imagebuild.recipe.stack import Stack
from imagebuild.sources import git
from imagebuild.sources.kinds.path import LocalSource
from imagebuild.steps.standalone import LocalFiles, SourceFiles


def local_files(project: Project, stack: Stack) -> LocalFiles:
    """Sort the stack's `path` sources, patches and `files` into public and private ones."""
    named = dict(_named_files(stack))
    sources = {
        name: each.source
        for name, each in stack.components.items()
        if isinstance(each.source, LocalSource)
    }
    paths = [*named, *(source.path.resolve() for source in sources.values())]
    public = git.addable(_top_of(project), paths) if paths else set()
    return LocalFiles(
        frozenset(content for path, content in named.items() if path not in public),
        {name: _split(source, public) for name, source in sources.items()},
    )


def marked(project: Project, stack: Stack) -> Stack:
    """Return the stack with each component that is built from a private file marked as private."""
    local = local_files(project, stack)
    components = dict(stack.components)
    for name, each in stack.components.items():
        in_source = name in local.sources and bool(local.sources[name].private)
        beside_it = any(file.content in local.private for file in (*each.patches, *each.files))
        if (in_source or beside_it) and not each.spec.public:
            components[name] = replace(each, is_private=True)
    return replace(stack, components=components)


def files_of(source: LocalPath) -> dict[str, Path | bytes]:
    """Return the files of a source's copy, each by what follows the copy's name in its path."""
    if source.is_archive:
        return {"": source.path.resolve()}
    files: dict[str, Path | bytes] = {}
    for name, path in walk_source(source):
        if path.is_symlink() or path.is_file():
            files[f"/{name}"] = path
        elif not any(path.iterdir()):
            files[f"/{name}/.gitkeep"] = b""
    return files


def _top_of(project: Project) -> Path:
    """Return the folder in which the user would run `git init`, if there is no repository yet."""
    folder = project.folder.resolve()
    return Path.cwd() if folder.is_relative_to(Path.cwd()) else folder.parent


def _named_files(stack: Stack) -> Iterator[tuple[Path, bytes]]:
    """Yield the path and the content of each patch and file that imagebuild does not ship."""
    for name, component in stack.components.items():
        for key in ("patches", "files"):
            for index, file in enumerate(getattr(component, key)):
                origin = stack.document.origin_of("components", name, key, index)
                path = origin.path_to(getattr(component.spec, key)[index]).resolve()
                if not any(path.is_relative_to(own.resolve()) for own in (resources.DATA, SHIPPED)):
                    yield path, file.content


def _split(source: LocalPath, public: set[Path]) -> SourceFiles:
    files = files_of(source)
    return SourceFiles(
        {name: file for name, file in files.items() if file in public},
        {name: file for name, file in files.items() if file not in public},
    )
