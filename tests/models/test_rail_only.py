"""Fabrics whose rails have no spines above them."""

import pytest
from harness import flow_list

NVLINKS = "".join(f"{gpu} {4 + gpu // 2} 3600Gbps 0.000025ms 0\n" for gpu in range(4))
RAILS = NVLINKS + "".join(f"{gpu} {6 + gpu % 2} 400Gbps 0.0005ms 0\n" for gpu in range(4))
SPINE = "6 8 400Gbps 0.0005ms 0\n7 8 400Gbps 0.0005ms 0\n"
NO_PATH = "cannot reach host"


def rails(workload, servers=4):
    return f"""topology = {{ kind = "rail"; servers = {servers}; spines = 0; }};
        server = {{ gpus = 4; }}; workload = {workload};"""


@pytest.mark.parametrize(("op", "time"), [("all_reduce", 220.6e-6), ("all_to_all", 212.5e-6)])
def test_a_collective_takes_as_long_as_under_a_spine_that_it_does_not_use(sim, op, time):
    sim.write("8 2 2 2 8 H100\n4 5 6 7\n" + RAILS, "rails.txt")
    sim.write("9 2 2 3 10 H100\n4 5 6 7 8\n" + RAILS + SPINE, "spine.txt")
    scenario = f"""topology = {{ kind = "file"; path = "rails.txt"; }};
        workload = {{ kind = "collective"; op = "{op}"; size = "16MiB"; }};"""
    alone, under = sim.run(scenario), sim.run(scenario, "topology.path=spine.txt")
    assert under.ports().filter(like="switch8", axis=0).tx_data_packets.sum() == 0
    assert alone.time == pytest.approx(under.time, rel=0.01) and alone.stderr == ""
    assert alone.time == pytest.approx(time, rel=0.02)


@pytest.mark.parametrize("fidelity", ["packet", "flow", "hybrid"])
@pytest.mark.parametrize(
    "keys",
    [
        'op = "all_reduce"; algorithm = "ring";',
        'op = "all_reduce"; algorithm = "tree"; pxn = false;',
        'op = "all_reduce"; algorithm = "sharp";',
        'op = "all_gather"; ranks = 10;',
        'op = "all_gather"; algorithm = "pat"; gpus_per_host = 1;',
        'op = "broadcast";',
        'op = "all_to_all"; ranks = 7;',
    ],
)
def test_nccl_keeps_to_the_rails(sim, fidelity, keys):
    result = sim.run(rails(f'{{ size = "1MiB"; {keys} }}'), f"fidelity={fidelity}")
    assert result.status == "completed"


@pytest.mark.parametrize(
    "keys",
    [
        'op = "all_to_all"; pxn = false;',
        'library = "plain";',
        "nvlink = false;",
        "gpus = [3, 4];",
        flow_list((0, 5, 1)) + "gpus_per_host = 4;",
    ],
)
def test_traffic_that_must_cross_rails_is_refused(sim, keys):
    message = sim.refuse(rails(f"{{ {keys} }}"))
    assert NO_PATH in message and "from NIC" in message


def test_a_model_trains_on_rails(sim):
    job = '{ kind = "llm"; model = "llama3-8b"; layers = 2; tp = 4; pp = 2; dp = 2; }'
    assert sim.run(rails(job), "fidelity=flow").status == "completed"
    assert NO_PATH in sim.refuse(rails(job), "topology.servers_per_leaf=2")


def test_a_job_waits_for_gpus_that_reach_each_other(sim):
    first = '{ name = "first"; size = "8MiB"; gpus = [0, 1]; }'
    second = '{ name = "second"; size = 9; ranks = 4; gpus_per_host = 2; placement = "packed"; }'
    result = sim.run(rails(f"({first}, {second})", servers=2))
    places = result.table("places").query("job == 1")
    assert list(places.gpu) == [0, 1, 0, 1] and places.start_ps.min() > 0


def test_a_rail_that_is_cut_stops_only_the_jobs_that_use_it(sim):
    cables = "from,from_port,to\ngpu1,a,t0\ngpu2,a,t0\ngpu1,b,t1\ngpu2,b,t2\n"
    scenario = f"""topology = {{ kind = "file"; path = "{sim.write(cables, "c.csv")}"; }};
        server = {{ gpus = 2; }}; workload = {{ size = 9; }};"""
    assert "in parts" in sim.run(scenario, "workload.gpus_per_host=1").stderr
    assert "from NIC 1 to NIC 1" in sim.refuse(scenario)
    assert "though their hosts' first" in sim.refuse(
        scenario, "server.nics=1", "server.nic_ports=2"
    )
