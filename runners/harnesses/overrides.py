"""What a harness changes of its template."""

from everdict.errors import BadRequest, suggest
from everdict.schemas.harnesses import HarnessSpec, Service
from everdict.schemas.versions import HarnessOverrides, ProcessOverrides


def overridden(template: HarnessSpec, overrides: HarnessOverrides) -> HarnessSpec:
    spec = template.model_copy(deep=True)
    _override(spec, overrides, "overrides")
    spec.params |= overrides.params
    services = {service.name: service for service in spec.services}
    for name, changes in overrides.services.items():
        if name not in services:
            raise BadRequest(f"overrides.services: the template has no service {name!r}. {suggest(name, services)}")
        service = services[name]
        _override(service, changes, f"overrides.services.{name}")
        service.model = changes.model or service.model
        service.readiness.timeout_ms = changes.readiness_timeout_ms or service.readiness.timeout_ms
    if changed := overrides.front_door:
        if spec.kind != "service":
            raise BadRequest("overrides.frontDoor needs a template of the kind service.")
        request, completion = spec.front_door.request, spec.front_door.completion
        request.body_template = request.body_template if changed.body_template is None else changed.body_template
        completion.timeout_ms = changed.timeout_ms or completion.timeout_ms
    return spec


def _override(process: HarnessSpec | Service, changes: ProcessOverrides, where: str) -> None:
    for name in set(changes.unset_env) - process.env.keys():
        raise BadRequest(f"{where}.unsetEnv: the template sets no {name}. {suggest(name, process.env)}")
    process.env = {name: value for name, value in process.env.items() if name not in changes.unset_env} | changes.env
    process.resources = changes.resources or process.resources
