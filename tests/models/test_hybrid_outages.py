"""Outages at hybrid fidelity, and the real packets that meet them, against packets."""

import pytest
from harness import star
from pytest import approx
from test_faults import fault
from test_hybrid import CLOS, both, collective

TWO_SPINES = "topology = { leaves = 2; hosts_per_leaf = 4; spines = 2; };"
NO_CC = "nic.cc=none"


def plain(op, size):
    return f'workload = {{ op = "{op}"; size = {size}; }};'


def lossy(link):
    """Its flows send real packets, though they end before it loses one."""
    return f'overrides = ({{ link = "{link}"; drop = [100000000]; }});'


@pytest.mark.parametrize("seed", range(1, 5))
def test_an_outage_that_a_queue_outlasts_costs_no_timeout(sim, seed):
    outage = fault("link_down", link="leaf1->spine0", start="300us", duration="200us")
    scenario = TWO_SPINES + collective("all_to_all", 33000001) + outage
    exact, own = both(sim, scenario, NO_CC, f"seed={seed}")
    assert own.time == approx(exact.time, rel=0.03)
    assert own.network["link_drops"] == approx(exact.network["link_drops"], rel=0.05)


@pytest.mark.parametrize("kind", ["link_down", "flap"])
def test_an_outage_loses_what_was_queued_and_trains_go_on_until_it_is_near(sim, kind):
    """The flows have long kept a deep queue at the link."""
    outage = fault(kind, link="leaf0->spine0", start="15ms", duration="50us")
    scenario = CLOS + plain("all_to_all", 600_000_000) + outage
    exact, own = both(sim, scenario, NO_CC)
    assert own.time == approx(exact.time, rel=0.01)
    assert own.network["link_drops"] == approx(exact.network["link_drops"], rel=0.05)
    assert own.json["hybrid"]["packets"] < 0.5


def test_a_switch_that_goes_down_loses_as_much_as_by_packets(sim):
    outage = fault("switch_down", node="spine0", start="300us", duration="100us")
    exact, own = both(sim, TWO_SPINES + collective("all_to_all", 33000001) + outage, NO_CC)
    assert own.time == approx(exact.time, rel=0.03)
    assert own.network["link_drops"] == approx(exact.network["link_drops"], rel=0.05)


@pytest.mark.parametrize("reliability", ["go_back_n", "selective"])
def test_a_short_last_packet_does_not_overtake_the_one_before(sim, reliability):
    scenario = star(16) + plain("all_gather", 16 * (100 * 4096 + 1)) + lossy("host0")
    exact, own = both(sim, scenario, NO_CC, f"nic.reliability={reliability}")
    assert own.json["hybrid"]["packets"] > 0
    assert own.ports().out_of_order_packets.sum() == exact.ports().out_of_order_packets.sum() == 0
    assert own.time == approx(exact.time, rel=0.01)


@pytest.mark.parametrize("hosts", [10, 32])
def test_real_packets_and_trains_share_a_nic_evenly(sim, hosts):
    """A flow that had more than its share would end before the others."""
    exact, own = both(sim, star(hosts) + plain("all_to_all", 32_000_000) + lossy("host1"), NO_CC)
    assert 0 < own.json["hybrid"]["packets"] < 1
    assert own.table("flows").fct_ps.min() == approx(exact.table("flows").fct_ps.min(), rel=0.05)
    assert own.time == approx(exact.time, rel=0.03)


def test_a_message_posted_during_a_skip_is_not_held_up_by_it(sim):
    """Or else a later outage would strike another part of the job."""
    fabric = "topology = { leaves = 2; hosts_per_leaf = 2; spines = 2; };"
    exact, own = both(sim, fabric + plain("reduce_scatter", 17000001), NO_CC, "workload.steps=3")
    assert own.json["hybrid"]["skipped"] > 0
    assert own.time == approx(exact.time, rel=0.01)
