"""Link-level retry: go-back-N on one link."""

import json

import pytest
from harness import HEADER, MTU, ROOT, flows, incast, star

RETRY = 'link_retry = { enabled = true; }; nic = { cc = "none"; };'
FRAME_TIME = (MTU + HEADER) * 8 / 400e9


def lossy(link, loss, more=""):
    return f'overrides = ({{ link = "{link}"; loss = {loss}; {more} }});'


@pytest.mark.parametrize(("loss", "delay_us"), [(0.001, 0.5), (0.01, 1), (0.05, 0.05), (0.2, 1)])
def test_throughput_follows_the_closed_form(sim, loss, delay_us):
    """With N frames in the link's round trip, it is (1 - p) / (1 - p + N p)."""
    packets = 400_000
    link = lossy("host0", loss, f'delay = "{delay_us}us";')
    result = sim.run(RETRY + star(2) + flows((0, 1, packets * MTU)) + link)
    frames = 1 + 2 * delay_us * 1e-6 / FRAME_TIME
    share = packets * FRAME_TIME / result.time
    assert share == pytest.approx((1 - loss) / (1 - loss + frames * loss), rel=0.02)
    network = result.network
    assert network["retransmits"] == network["drops"] == network["out_of_order_packets"] == 0
    replays = result.ports().link_replays["host0->leaf0"]
    assert replays == pytest.approx(packets * loss / (1 - loss), rel=0.15)


def test_a_marginal_link_can_be_run_with_and_without_it(sim):
    scenario = ROOT / "examples" / "faults" / "marginal_link.cfg"
    without, retried = sim.run(scenario), sim.run(scenario, "link_retry.enabled=true")
    assert without.network["link_drops"] > 0 == without.network["link_replays"]
    assert retried.network["link_replays"] > 0 == retried.network["retransmits"]
    assert retried.time < without.time


def test_the_link_gives_a_frame_up_after_its_replays(sim):
    scenario = RETRY + star(2) + flows((0, 1, 20_000 * MTU)) + lossy("host0", 0.1)
    sent = (
        sim.run(scenario, "link_retry.replays=1", "nic.reliability=selective")
        .ports()
        .loc["host0->leaf0"]
    )
    assert sent.link_drops == pytest.approx(0.1**2 * sent.tx_packets, rel=0.2)


def test_a_pause_does_not_wait_for_a_replay(sim):
    """The senders' links replay ACKs for 200 us, which no headroom would outlast."""
    scenario = RETRY + incast(4, "20MB") + lossy("host*", 0.002)
    result = sim.run(scenario, "link_retry.response=200us", "switch.pool=1MB", "nic.ack_every=1")
    assert result.network["pfc_pauses"] > 100 and result.network["drops"] == 0


def test_only_the_links_that_are_named_have_it(sim):
    scenario = RETRY + star(2) + flows((0, 1, "8MB")) + lossy("host*", 0.01)
    ports = sim.run(scenario, "link_retry.links=host0", "nic.reliability=selective").ports()
    assert ports.link_drops["host0->leaf0"] == 0 < ports.link_drops["leaf0->host1"]
    assert "no link matches" in sim.refuse(scenario, "link_retry.links=spine0")


def test_a_diagnosis_finds_the_link_and_what_its_replays_cost(sim):
    sound = RETRY + star(4) + flows((0, 1, 20_000 * MTU))
    struck = sim.run(sound + lossy("host0", 0.01))
    finding = json.loads(sim.call("diagnose", struck.path, "--json").stdout)["findings"][0]
    assert (finding["kind"], finding["place"]) == ("marginal_link", "host0->leaf0")
    assert finding["lost_s"] == pytest.approx(struck.time - sim.run(sound).time, rel=0.05)


def test_it_draws_a_warning_where_no_frame_is_damaged(sim):
    assert "a link that damages frames" in sim.run(RETRY + star(2) + flows((0, 1, 9))).stderr
