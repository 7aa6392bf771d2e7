"""How deeply DCQCN cuts rings that collide, at hybrid fidelity and by packets."""

import numpy
from harness import US
from pytest import approx
from test_hybrid import HYBRID, collective

COLLIDING = """preset = "dgx-h100";
topology = { kind = "leaf_spine"; leaves = 2; hosts_per_leaf = 2; spines = 4; };
record = { flows = "*"; stop = "750us"; };
""" + collective("all_gather", "416MiB")


def level(result):
    """The mean logarithm of the lowest rates that the data between the leaves is allowed."""
    rows = result.table("series/flows")
    rows = rows[(rows.src // 2 != rows.dst // 2) & (rows.time_ps > 650 * US)]
    flows = rows.groupby(["src", "qp"])
    return numpy.log(flows.allowed_rate_bps.min()[flows.tx_rate_bps.max() > 1e9]).mean()


def test_rates_fall_as_far_when_the_rings_come_back_together(sim):
    """All are cut at the start, and rise at once 300 us later. That sets their lasting targets."""
    exact, own = (
        numpy.mean([level(sim.run(COLLIDING, *more, f"seed={seed}")) for seed in range(24)])
        for more in ([], [HYBRID])
    )
    assert own == approx(exact, abs=0.18)


def test_a_short_burst_over_long_cables_is_marked_as_by_packets(sim):
    scenario = """topology = { leaves = 2; hosts_per_leaf = 2; spines = 1; delay = "20us"; };
        workload = { op = "all_gather"; size = "4MB"; hosts = [2, 1, 3, 0]; };"""
    exact, own = (sim.run(scenario, f"fidelity={kind}") for kind in ("packet", "hybrid"))
    assert exact.network["ecn_marks"] > 20
    assert own.network["ecn_marks"] == approx(exact.network["ecn_marks"], rel=0.3)
