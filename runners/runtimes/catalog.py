from everdict.errors import BadRequest
from everdict.plugins import SANDBOXES
from everdict.schemas.runtimes import RuntimeSpec
from runners.runtimes.base import HTTP, HttpRuntime, Runtime


def runtime_named(name: str, spec: RuntimeSpec | None = None) -> Runtime:
    """`spec` is what the name stood for at submit. `local` and `docker` need none."""
    if spec is None and name == HTTP:
        return HttpRuntime(HTTP, RuntimeSpec(kind=HTTP))
    if spec is None and name not in ("local", "docker"):
        raise BadRequest(f"The runtime {name!r} has not been resolved.")
    spec = spec or RuntimeSpec(kind=name)
    kind: type[Runtime] = SANDBOXES.find(spec.kind)
    return kind(name, spec)
