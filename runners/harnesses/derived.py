"""This module makes a harness from a template, or from another version with new pins. Each is stored whole."""

import re
from itertools import count
from typing import Any

from django.db import transaction

from everdict.core.digests import content_digest
from everdict.errors import BadRequest, NotFound, suggest
from everdict.models import Entry
from everdict.registry import entries
from everdict.schemas.harnesses import HarnessSpec, Pins, Service
from everdict.schemas.registry import Ref
from everdict.schemas.versions import (
    HarnessInstance,
    HarnessOverrides,
    ProcessOverrides,
    Repin,
    Repinned,
    TemplateRegistration,
    TemplateSpec,
)
from everdict.storage.blobs import find_blobs
from everdict.workspaces.access import Caller
from runners.harnesses import store

TEMPLATE = "harness_template"
_INSTANCE = "harness_instance"


def register_template(caller: Caller, given: TemplateRegistration) -> Entry:
    find_blobs(caller.workspace, given.files)
    spec = TemplateSpec(**dict(given.spec()), category=given.category)
    return entries.register(caller, TEMPLATE, given.id, given.version, spec)[0]


@transaction.atomic
def register_instance(caller: Caller, given: HarnessInstance) -> Entry:
    template = entries.resolve(caller.workspace, TEMPLATE, given.template)
    base = TemplateSpec.model_validate_json(template.document).spec()
    spec = overridden(store.resolved_spec(Entry(document=base.to_json()), given.pins), given.overrides)
    spec.description = given.description or spec.description
    entry = store.register_harness(caller, given.id, given.version, spec)
    entries.register(caller, _INSTANCE, given.id, given.version, given.model_copy(update={"template": template.ref}))
    return entry


def instance_of(harness: Entry) -> HarnessInstance:
    if instance := _stored_instance(harness):
        return instance
    raise NotFound(f"The harness {harness} was not made from a template.")


@transaction.atomic
def repin(caller: Caller, ref: Ref, request: Repin) -> Repinned:
    base = entries.resolve(caller.workspace, store.KIND, ref)
    pinned = request.pins.model_dump(exclude_none=True)
    if not pinned:
        raise BadRequest("pins: give at least one.")
    for image in _images(pinned):
        if not request.allow_tags and not re.search(r"@sha256:[0-9a-f]{64}$", image):
            raise BadRequest(f"A tag can move, so name {image} by its @sha256: digest, or set allowTags.")
    spec = store.resolved_spec(base, request.pins)
    unchanged = content_digest(spec) == base.digest and request.version is None
    version = base.version if unchanged else request.version or _next_version(caller.workspace, base)
    if not unchanged:
        store.register_harness(caller, base.name, version, spec)
        if instance := _stored_instance(base):
            earlier = instance.pins.model_dump(exclude_none=True)
            pins = {slot: earlier.get(slot, {}) | pin if isinstance(pin, dict) else pin for slot, pin in pinned.items()}
            changes = {"version": version, "pins": Pins(**earlier | pins)}
            entries.register(caller, _INSTANCE, base.name, version, instance.model_copy(update=changes))
    return Repinned(
        workspace=caller.workspace,
        id=base.name,
        version=version,
        base=base.version,
        unchanged=unchanged,
        pins=request.pins,
    )


def _stored_instance(harness: Entry) -> HarnessInstance | None:
    rows = Entry.objects.filter(workspace_id=harness.workspace_id, kind=_INSTANCE, name=harness.name)
    stored = rows.filter(version=harness.version).first()
    return HarnessInstance.model_validate_json(stored.document) if stored else None


def _images(pins: dict[str, Any]) -> list[str]:
    slots = [pin for slot, pin in pins.items() if slot in ("image", "services")]
    return [image for pin in slots for image in (pin.values() if isinstance(pin, dict) else [pin])]


def _next_version(workspace: str, base: Entry) -> str:
    taken = set(
        Entry.objects.filter(workspace_id=workspace, kind=store.KIND, name=base.name).values_list("version", flat=True)
    )
    if numbered := re.fullmatch(r"(v?\d+\.\d+\.)(\d{1,17})", base.version, re.ASCII):
        versions = (f"{numbered[1]}{patch}" for patch in count(int(numbered[2]) + 1))
    else:
        versions = (f"{re.sub(r'-r[0-9]+$', '', base.version)[:190]}-r{number}" for number in count(2))
    return next(version for version in versions if version not in taken)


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
    if unknown := set(changes.unset_env) - process.env.keys():
        name = min(unknown)
        raise BadRequest(f"{where}.unsetEnv: the template sets no {name}. {suggest(name, process.env)}")
    process.env = {name: value for name, value in process.env.items() if name not in changes.unset_env} | changes.env
    process.resources = changes.resources or process.resources
