"""These functions say which services start first, and which one takes the cases. Both raise BadRequest."""

from graphlib import CycleError, TopologicalSorter

from everdict.errors import BadRequest, suggest
from everdict.schemas.harnesses import HarnessSpec, Service


def in_order(services: list[Service]) -> list[Service]:
    by_name = {service.name: service for service in services}
    if len(by_name) < len(services):
        raise BadRequest("harness.services: two services have the same name.")
    for service in services:
        if unknown := set(service.needs).difference(by_name):
            hint = suggest(min(unknown), by_name)
            raise BadRequest(f"harness.services: {service.name} needs {min(unknown)!r}, which is none. {hint}")
    try:
        return [by_name[name] for name in TopologicalSorter({s.name: s.needs for s in services}).static_order()]
    except CycleError as error:
        raise BadRequest(f"harness.services: {' needs '.join(reversed(error.args[1]))}, so none can start.") from None


def front_door_of(spec: HarnessSpec) -> Service:
    needed = {name for service in spec.services for name in service.needs}
    listening = {service.name: service for service in spec.services if service.port}
    names = [spec.front_door.service] if spec.front_door.service else [n for n in listening if n not in needed]
    if len(names) != 1 or names[0] not in listening:
        raise BadRequest("harness.frontDoor.service must name the service that takes the cases, and that needs a port.")
    return listening[names[0]]
