"""Link-level retry at hybrid fidelity, against the closed form and against packets."""

from statistics import mean

import pytest
from harness import GIB, HEADER, MTU, servers, star
from pytest import approx
from test_hybrid import CLOS, HYBRID, NIC, both, collective
from test_link_retry import FRAME_TIME, RETRY, lossy

FRAMES = 1 + 2e-6 / FRAME_TIME  # in a link's round trip
RING = RETRY + CLOS + collective("all_gather", "512MiB")
SEND = RETRY + star(2) + collective("broadcast", "2GiB")


def marginal(link, more=""):
    return f'faults = ({{ kind = "marginal_link"; link = "{link}"; dirt_db = 3.1; {more} }});'


def assert_alike(exact, own, *counts):
    assert own.time == approx(exact.time, rel=0.03)
    for name in counts:
        assert own.ports()[name].sum() == approx(exact.ports()[name].sum(), rel=0.1)


@pytest.mark.parametrize("loss", [1e-6, 1e-4, 1e-3, 1e-2, 0.1])
@pytest.mark.parametrize("link", ["host0", "host1"])
def test_a_long_flow_follows_the_closed_form(sim, link, loss):
    """Its data crosses the one link from a NIC, and the other from a switch."""
    result = sim.run(SEND + lossy(link, loss), HYBRID, "workload.size=16GiB")
    share = 16 * GIB / NIC / result.time
    assert share == approx((1 - loss) / (1 - loss + FRAMES * loss), rel=0.02)
    assert result.json["hybrid"]["packets"] == result.network["drops"] == 0
    replays = result.ports().link_replays["host0->leaf0" if link == "host0" else "leaf0->host1"]
    assert replays == approx(16 * GIB / MTU * loss / (1 - loss), rel=0.1, abs=5)


@pytest.mark.parametrize("cc", ["none", "swift", "dctcp"])
@pytest.mark.parametrize("link", ["host2", "leaf0->spine0", "*"])
def test_a_ring_is_held_up_as_it_is_by_packets(sim, link, cc):
    exact, own = both(sim, RING + lossy(link, 0.01), f"nic.cc={cc}")
    assert own.time == approx(exact.time, rel=0.06)
    assert own.network["link_replays"] == approx(exact.network["link_replays"], rel=0.1)


def test_acks_are_replayed_too(sim):
    exact, own = both(sim, SEND + lossy("host1", 0.02), "nic.ack_every=2")
    back = "host1->leaf0"
    assert own.ports().link_replays[back] == approx(exact.ports().link_replays[back], rel=0.1)


def test_a_queue_behind_the_link_marks_and_pauses(sim):
    crowded = RETRY + CLOS + collective("all_to_all", "32MiB", "steps = 4;")
    exact, own = both(sim, crowded + lossy("leaf*->spine0", 0.01))
    assert_alike(exact, own, "link_replays", "ecn_marks")
    assert own.network["pfc_pauses"] == approx(exact.network["pfc_pauses"], rel=0.5)


def test_dcqcn_answers_the_stalls_as_it_does_by_packets(sim):
    exact, own = (
        mean(
            sim.run(RING + lossy("host2", 0.01), "nic.cc=dcqcn", *more, f"seed={seed}").time
            for seed in range(12)
        )
        for more in ([], [HYBRID])
    )
    assert own == approx(exact, rel=0.08)


@pytest.mark.parametrize("link", ["host2", "leaf0->spine0"])
def test_a_link_may_be_marginal_for_a_part_of_the_run(sim, link):
    scenario = RING + marginal(link, 'start = "5ms"; duration = "100ms";')
    exact, own = both(sim, scenario, "workload.steps=10")
    assert exact.time > 1.03 * sim.run(RING, "workload.steps=10", HYBRID).time
    assert own.json["hybrid"]["packets"] == 0
    assert_alike(exact, own, "link_replays", "fec_corrected", "fec_uncorrectable")


def test_a_measured_skip_counts_its_replays(sim):
    exact, own = both(sim, RING + marginal("host2"), "workload.size=2GiB", "nic.cc=swift")
    assert own.json["hybrid"]["skipped"] > 0.3
    assert_alike(exact, own, "link_replays", "fec_corrected", "fec_uncorrectable")


def test_a_reused_round_counts_its_replays(sim):
    rounds = RETRY + CLOS + collective("all_to_all", "32MiB", 'steps = 40; reuse_above = "0";')
    exact, own = both(sim, rounds + marginal("host2"))
    assert own.json["hybrid"]["reused"] > 0.3
    assert_alike(exact, own, "link_replays", "fec_corrected", "fec_uncorrectable")


def test_links_that_seldom_stall_are_skipped(sim):
    faint = RETRY + servers(2) + 'overrides = ({ link = "*"; ber = 1e-11; });'
    faint += collective("all_reduce", "1024GiB")
    result = sim.run(faint, HYBRID)
    assert result.json["hybrid"]["skipped"] > 0.99
    damaged = result.network["data_packet_hops"] * 8 * (MTU + HEADER) * 1e-11
    assert result.network["link_replays"] == approx(damaged, rel=0.1)


def test_bursts_of_errors_draw_as_many_replays_as_by_packets(sim):
    exact, own = both(sim, SEND + lossy("host0", 0.05, "burst = 8;"))
    assert own.json["hybrid"]["packets"] == 0
    assert_alike(exact, own, "link_replays")


def test_a_link_that_may_give_a_frame_up_carries_real_packets(sim):
    settings = "link_retry.replays=1", "nic.reliability=selective", "workload.size=256MiB"
    exact, own = both(sim, RING + lossy("host2", 0.05), *settings)
    assert own.json["hybrid"]["packets"] > 0
    assert own.network["link_replays"] == approx(exact.network["link_replays"], rel=0.1)
    assert own.network["link_drops"] == approx(exact.network["link_drops"], rel=0.35)


@pytest.mark.parametrize("link", ["host0", "host1"])
def test_real_packets_feel_the_stalls(sim, link):
    """A packet that is to be dropped, but never comes, keeps the flow to packets."""
    scenario = SEND + lossy(link, 0.02, "drop = [1000000000];")
    exact, own = both(sim, scenario, "topology.hosts=16", "workload.hosts=[0,1]")
    assert own.json["hybrid"]["packets"] > 0.9
    assert_alike(exact, own, "link_replays")
