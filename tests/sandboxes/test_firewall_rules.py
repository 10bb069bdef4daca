"""The rules as a pure function. Nothing here opens a connection."""

from ipaddress import IPv4Interface, ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from everdict.errors import BadRequest
from everdict.outbound.addresses import is_public
from runners.sandboxes.containers.docker_firewall import Group, ipv4_rules
from runners.sandboxes.containers.docker_images import adds_from_url, base_images
from tests.support.evals import in_container


def passes(address, port=80, *, resolvers=(), allowed=(), group=None):
    for rule in ipv4_rules(resolvers, [], list(allowed), group):
        if ip_address(address) in ip_network(rule.network) and rule.port in (None, port):
            return rule.allow
    return True


@given(st.ip_addresses(v=4).filter(lambda address: address not in ip_network("192.0.0.0/24")))
def test_a_container_reaches_the_addresses_that_a_users_url_may(address):
    assert passes(address) == is_public(str(address))


@pytest.mark.parametrize("address", ["169.254.169.254", "100.100.100.200", "168.63.129.16"])
def test_a_metadata_address_must_be_listed_by_itself(address):
    assert not passes(address, allowed=["0.0.0.0/1", "128.0.0.0/1"])
    assert passes(address, allowed=[f"{address}/32"])


def test_a_private_resolver_is_reached_only_for_dns():
    assert passes("169.254.169.254", 53, resolvers=["169.254.169.254"])
    assert not passes("169.254.169.254", 80, resolvers=["169.254.169.254"])


def test_a_group_reaches_its_members_and_not_the_engines_machine():
    group = Group(IPv4Interface("172.20.0.2/16"), "172.20.0.1")
    expected = {"172.20.0.3": True, "172.20.0.1": False, "172.21.0.3": False}
    assert {address: passes(address, group=group) for address in expected} == expected


def test_an_add_that_may_name_a_url_is_found():
    expected = {
        "ADD http://host.example/a /a": True,
        "  add --chown=a:b \\\n# Why.\n\n  https://host.example/a /a": True,
        'ADD ["http://host.example/a", "/a"]': True,
        "ARG FROM\nADD $FROM /a": True,
        "# escape=`\nAD`\nD http://host.example/a /a": True,
        "ADD --chown=a:b data.tar $HOME/\nRUN wget http://host.example/a": False,
    }
    assert {text: adds_from_url(text) for text in expected} == expected


def test_base_images_are_found_through_arguments_and_stages():
    dockerfile = 'ARG V="3.12"\nFROM --platform=a python:${V} AS Build\nARG V=2\nFROM build\nFROM scratch\nfrom node:$V'
    assert base_images(dockerfile) == ["python:3.12", "node:3.12"]


def test_a_runtime_that_the_rules_cannot_hold_is_refused_on_a_server(idle_api, settings):
    settings.ALLOW_LOCAL_RUNTIME = False
    runtime = {"kind": "docker", "runtimeClass": "runsc"}
    with pytest.raises(BadRequest, match="public addresses only, under runsc"):
        idle_api.post("/scorecards/plan", in_container(runtime))
    assert idle_api.post("/scorecards/plan", in_container(runtime | {"privateNetworks": ["0.0.0.0/0"]}))["cases"] == 1
