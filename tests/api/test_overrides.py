import pytest

from everdict.errors import BadRequest

AGENT = {"name": "agent", "image": "agent:1", "port": 80, "needs": ["store"], "env": {"A": "a", "B": "b"}}
STORE = {"name": "store", "image": "store:1", "env": {"A": "a"}}


def test_a_harness_changes_one_service_of_its_template_and_its_front_door(idle_api):
    idle_api.post("/harness-templates", {"id": "base", "version": "1", "kind": "service", "services": [AGENT, STORE]})

    def make(**overrides):
        instance = {"id": "mine", "version": "1", "template": {"id": "base"}, "overrides": overrides}
        return idle_api.post("/harnesses", instance)["document"]

    with pytest.raises(BadRequest, match=r"no service 'agnet'\. Did you mean 'agent'"):
        make(services={"agnet": {}})
    with pytest.raises(BadRequest, match="unsetEnv: the template sets no B"):
        make(services={"store": {"unsetEnv": ["B"]}})
    with pytest.raises(BadRequest, match="would never see the case"):
        make(frontDoor={"bodyTemplate": {"q": "fixed"}})
    same = {"resources": {"memoryMb": 64}, "model": "large"}
    changes = same | {"env": {"A": "1"}, "unsetEnv": ["B"], "readinessTimeoutMs": 5}
    made = make(services={"agent": changes}, frontDoor={"bodyTemplate": {"q": "{{task}}"}, "timeoutMs": 9})
    assert made["services"] == [AGENT | same | {"env": {"A": "1"}, "readiness": {"timeoutMs": 5}}, STORE]
    assert made["frontDoor"] == {"request": {"bodyTemplate": {"q": "{{task}}"}}, "completion": {"timeoutMs": 9}}


def test_a_command_has_no_front_door_to_change(idle_api):
    idle_api.post("/harness-templates", {"id": "base", "version": "1", "command": "true"})
    instance = {"id": "mine", "version": "1", "template": {"id": "base"}}
    with pytest.raises(BadRequest, match="kind service"):
        idle_api.post("/harnesses", instance | {"overrides": {"frontDoor": {"timeoutMs": 9}}})
