"""Ultra Ethernet's receiver credit. validation/cases/uet-*.cfg has the larger comparisons."""

import pytest
from harness import MIB, ROOT, drop, flows, incast, star

HTSIM = ROOT / "validation" / "scenarios" / "uet-htsim.cfg"
RCCC = 'preset = "ultra-ethernet"; nic = { cc = "rccc"; };'
FRAME = 4160


@pytest.mark.parametrize(("with_nscc", "recorded_us"), [("false", 2464.44), ("true", 2462.92)])
def test_an_incast_takes_the_time_that_the_consortium_recorded(sim, with_nscc, recorded_us):
    shape = "topology.kind=fat_tree", "topology.k=4", "workload.kind=incast", "workload.size=2MB"
    result = sim.run(HTSIM, *shape, "nic.cc=rccc", f"nic.rccc.nscc={with_nscc}")
    assert result.stderr == "" and result.time * 1e6 == pytest.approx(recorded_us, rel=0.01)


@pytest.mark.parametrize("pace", [0.5, 0.99])
def test_the_receiver_sets_the_pace(sim, pace):
    result = sim.run(RCCC + incast(4, 16 * MIB), f"nic.rccc.pace={pace}")
    assert result.time == pytest.approx(4 * 4096 * FRAME * 8 / (pace * 400e9), rel=0.02)
    assert result.flows["fct_s"]["min"] > 0.98 * result.time


def test_only_speculative_packets_are_trimmed(sim):
    short, long = (sim.run(RCCC + incast(16, size)) for size in (MIB, 8 * MIB))
    assert 0 < long.network["trimmed_packets"] <= 1.1 * short.network["trimmed_packets"]
    nscc = sim.run(RCCC + incast(128, "100kB"), "nic.cc=nscc").network["trimmed_packets"]
    assert sim.run(RCCC + incast(128, "100kB")).network["trimmed_packets"] < nscc / 2


def test_the_last_hop_marks_nothing_unless_it_is_told_to(sim):
    scenario = RCCC + incast(8, MIB)
    assert sim.run(scenario).network["ecn_marks"] == 0
    assert sim.run(scenario, "switch.ecn.last_hop=on").network["ecn_marks"] > 0


def test_a_sender_whose_grants_are_all_lost_asks_again(sim):
    lost = drop("leaf0->host0", *range(2, 150))
    assert sim.run(RCCC + star(2) + flows((0, 1, 4 * MIB)) + lost).status == "completed"


def test_a_connection_that_ran_dry_gets_credit_for_its_next_message(sim):
    """Its receiver is kept busy by another job, so no credit comes unasked."""
    ring = '{ op = "all_reduce"; size = "1MiB"; steps = 6; ranks = 2; }'
    bulk = '{ kind = "flows"; flows = ({ src = 2; dst = 0; size = "100MB"; }); }'
    result = sim.run(RCCC + star(3) + f"workload = ({ring}, {bulk});")
    assert result.network["timeouts"] == 0 and result.time < 4 * 6 * MIB * 8 / 400e9 + 12 * 15e-6


def test_it_backs_off_on_an_oversubscribed_fabric(sim):
    scenario = (
        RCCC
        + """topology = { leaves = 4; hosts_per_leaf = 8; spines = 2; };
        workload = { kind = "permutation"; shift = 8; size = "4MB"; };"""
    )
    trimmed = [
        sim.run(scenario, f"nic.rccc.backs_off={flag}").network["trimmed_packets"]
        for flag in ("true", "false")
    ]
    assert trimmed[0] < trimmed[1] / 3


def test_hybrid_fidelity_leaves_an_incast_to_packets(sim):
    scenario = 'nic = { cc = "rccc"; };' + incast(4, MIB)
    hybrid = sim.run(scenario, "fidelity=hybrid")
    assert "packet by packet" in hybrid.stderr and hybrid.digest == sim.run(scenario).digest
