"""Faults at flow fidelity, against closed forms and against packets."""

import json

import pytest
from harness import HEADER, MIB, MTU, fixed_timeout, flows, star
from pytest import approx
from test_faults import CLOS, STREAM, fault, timeout, used_uplink

FLOW = "fidelity=flow"
NIC = 50e9 * MTU / (MTU + HEADER)
ACROSS = CLOS + flows((0, 2, "50MB"))


@pytest.mark.parametrize(
    "entry",
    [
        fault("slow_link", link="host1", rate="100G", start="200us", duration="400us"),
        fault("slow_receiver", node="host1", rate="100G", start="200us", duration="400us"),
    ],
)
def test_a_quarter_of_the_rate_loses_three_quarters_of_its_time(sim, entry):
    assert sim.run(STREAM + entry, FLOW).time - sim.run(STREAM, FLOW).time == approx(300e-6)


def test_flows_share_what_a_slow_link_has_left(sim):
    scenario = star(3) + flows((0, 2, "10MB"), (1, 2, "10MB"))
    result = sim.run(scenario + fault("slow_link", link="host2", rate="40G"), FLOW)
    assert result.time == approx(20e6 / (NIC / 10), rel=0.002)


@pytest.mark.parametrize(("down", "waits"), [("5ms", 1), ("150ms", 3)])
def test_an_outage_costs_whole_timeouts(sim, down, waits):
    entry = fault("link_down", link="host1", start="300us", duration=down)
    result = sim.run(STREAM + entry, FLOW, *fixed_timeout(14))
    assert result.time - sim.run(STREAM, FLOW).time == approx(waits * timeout(14))
    assert result.network["timeouts"] == waits and "no effect" not in result.stderr


@pytest.mark.parametrize("cc", ["dcqcn", "swift"])
def test_a_short_outage_needs_no_timeout_if_the_sender_has_no_window(sim, cc):
    entry = fault("link_down", link="host1", start="300us", duration="100us")
    exact, own = (sim.run(STREAM + entry, f"nic.cc={cc}", *more) for more in ([], [FLOW]))
    assert (own.network["timeouts"] > 0) == (exact.network["timeouts"] > 0) == (cc == "swift")
    assert cc == "swift" or own.time == approx(exact.time, rel=0.02)


def test_a_later_message_shows_the_gap_that_an_outage_left(sim):
    scenario = star(8) + 'workload = { size = "16MiB"; };'
    scenario += fault("link_down", link="host3", start="200us", duration="100us")
    exact, own = sim.run(scenario), sim.run(scenario, FLOW)
    assert exact.network["timeouts"] == 0 and own.time == approx(exact.time, rel=0.1)


@pytest.mark.parametrize(
    ("entry", "finding"),
    [
        (fault("slow_link", link="host1", rate="100G", duration="2ms"), "slow link: host1"),
        (fault("slow_receiver", node="host1", rate="100G"), "slow receiver: host1"),
        (fault("link_down", link="host1", start="1us", duration="5ms"), "link down: host1"),
    ],
)
def test_diagnose_names_the_fault_and_its_cost(sim, entry, finding):
    healthy, result = sim.run(STREAM, FLOW), sim.run(STREAM + entry, FLOW)
    assert f"1. {finding}" in sim.call("diagnose", result.path).stdout.replace("leaf0->", "")
    first = json.loads(sim.call("diagnose", result.path, "--json").stdout)["findings"][0]
    assert first["lost_s"] == approx(result.time - healthy.time, rel=0.02)


@pytest.mark.parametrize("scheme", ["go_back_n", "selective"])
@pytest.mark.parametrize("down", ["5ms", "300ms", "12s"])
def test_a_flap_costs_what_it_does_by_packets(sim, down, scheme):
    scenario = star(2) + flows((0, 1, "5MB"))
    scenario += fault("link_down", link="host1", start="30us", duration=down)
    exact, own = (sim.run(scenario, f"nic.reliability={scheme}", *more) for more in ([], [FLOW]))
    assert own.time == approx(exact.time, rel=0.01)
    assert own.network["timeouts"] == exact.network["timeouts"]


def test_a_flow_goes_on_by_the_new_route_and_each_keeps_its_bytes(sim):
    used = used_uplink(sim, ACROSS)
    other = ({"leaf0->spine0", "leaf0->spine1"} - {used}).pop()
    scenario = ACROSS + fault("link_down", link=used, start="400us", detection="1ms")
    exact, own = sim.run(scenario), sim.run(scenario, FLOW)
    assert own.time == approx(exact.time, rel=0.01)
    sent = own.ports().tx_bytes
    assert sent[used] == approx(400e-6 * 50e9, rel=0.001)
    assert sent[used] + sent[other] == sent["host0->leaf0"]


def test_a_flow_returns_to_a_link_that_is_back(sim):
    used = used_uplink(sim, ACROSS)
    entry = fault("link_down", link=used, duration="500us", detection="0s", reroute="0s")
    result = sim.run(ACROSS + entry, FLOW)
    assert result.time == approx(sim.run(ACROSS, FLOW).time) and result.network["timeouts"] == 0
    assert result.ports().tx_bytes[used] == approx((50e6 / NIC - 500e-6) * 50e9, rel=0.001)


@pytest.mark.parametrize("size", [MIB, 0])
def test_a_partition_fails_the_job_and_names_the_link(sim, size):
    scenario = star(2) + flows((0, 1, size)) + fault("link_down", link="host1")
    exact, own = sim.run(scenario, status=3), sim.run(scenario, FLOW, status=3)
    assert "retry limit" in own.stderr and "down: leaf0->host1" in own.stderr
    assert own.json["sim_time_s"] == approx(exact.json["sim_time_s"], rel=0.001)
    assert sim.run(scenario, FLOW, "nic.ack_timeout=0", status=3).status == "failed"


@pytest.mark.parametrize(
    ("entry", "setting", "reason"),
    [
        (fault("marginal_link", link="host0"), "seed=1", "loses single packets"),
        (fault("slow_link", link="leaf0->spine0"), "routing.kind=spray", "sprayed"),
        (fault("link_down", link="host0"), "nic.reliability=sdr_nack", "packet by packet"),
    ],
)
def test_what_only_packets_can_tell_is_refused(sim, entry, setting, reason):
    assert reason in sim.refuse(ACROSS + entry, FLOW, setting)


def test_timeouts_have_no_effect_without_an_outage(sim):
    assert "no effect at fidelity flow" in sim.run(STREAM, FLOW, "nic.retry_count=3").stderr
