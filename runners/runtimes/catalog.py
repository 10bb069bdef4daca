from everdict.errors import BadRequest
from everdict.schemas.runtimes import RuntimeSpec
from runners.runtimes.base import HTTP, HttpRuntime, LocalRuntime, Runtime


def runtime_named(name: str, spec: RuntimeSpec | None = None) -> Runtime:
    """`spec` is what the name stood for at submit. `local` and `docker` need none."""
    if spec is None and name == HTTP:
        return HttpRuntime()
    if spec is None and name not in ("local", "docker"):
        raise BadRequest(f"The runtime {name!r} has not been resolved.")
    if (spec.kind if spec else name) == "local":
        return LocalRuntime(name)
    from runners.runtimes.containers import ContainerRuntime

    return ContainerRuntime(name, spec or RuntimeSpec(kind="docker"))
