"""NICs with several ports: MRC over all planes, and failing over from one port to another."""

import pytest
from harness import MIB, US, flows

MRC_PAYLOAD = 4096 / 4194  # of a frame


def planes(ports, preset="mrc", size="40MB"):
    """Hosts 0 and 2 are on different leaves of each plane."""
    return f"""preset = "{preset}"; server = {{ nic_ports = {ports}; }};
        topology = {{ kind = "clos"; planes = {ports}; leaves = {2 * ports}; hosts_per_leaf = 2;
                     spines = 4; rate = "100G"; }};""" + flows((0, 2, size))


def down(link, more=""):
    return f'faults = ({{ kind = "link_down"; link = "{link}"; start = "20us"; {more} }});'


def rate_of(result):
    return result.flows["bytes"] * 8 / result.time


def data_by_port(result, host):
    ports = result.table("ports")
    return list(ports[ports.node == host].tx_data_packets)


@pytest.mark.parametrize("ports", [1, 4, 8])
@pytest.mark.parametrize("sprayer", ["mrc", "mixed"])
def test_one_queue_pair_uses_every_plane(sim, ports, sprayer):
    result = sim.run(planes(ports), f"nic.sprayer={sprayer}")
    assert len(result.table("flows")) == 1 and result.network["retransmits"] == 0
    assert 0.95 < rate_of(result) / (ports * 100e9 * MRC_PAYLOAD) <= 1
    assert max(data_by_port(result, 0)) - min(data_by_port(result, 0)) <= 2
    assert result.flows["slowdown"]["max"] < 1.03


@pytest.mark.parametrize("host", ["host0", "host2"])
@pytest.mark.parametrize("control", ["nscc", "rccc"])
def test_half_of_the_ports_keep_half_of_the_rate(sim, host, control):
    result = sim.run(planes(8, size="200MB") + down(host, "pick = 4;"), f"nic.cc={control}")
    assert rate_of(result) == pytest.approx(400e9 * MRC_PAYLOAD, rel=0.1)


def test_a_dead_path_is_avoided_long_before_the_routes_change(sim):
    scenario = planes(4, size="100MB") + down("leaf0->spine0", 'detection = "1s";')
    result = sim.run(scenario, "record.packets=leaf0->spine0")
    frames = result.table("packets")
    lost = frames[(frames.kind == b"data") & (frames.node < frames.peer_node)].time_ps
    assert 20 * US < lost.max() < 200 * US  # a spare may lead over the same link, and must fail too
    assert rate_of(result) > 0.9 * 400e9 * MRC_PAYLOAD and (frames.kind == b"probe").any()


def test_a_port_that_comes_back_is_used_again(sim):
    result = sim.run(planes(2, size="100MB") + down("host0", 'port = 1; duration = "500us";'))
    first, second = data_by_port(result, 0)
    assert 0.75 * first < second < first


def test_a_ring_on_two_planes_does_not_wait_for_its_dead_port(sim):
    """Its window shrinks to a packet or two, so resends that took that port would each time out."""
    scenario = """preset = "mrc"; server = { nic_ports = 2; }; nic = { failover = "never"; };
        topology = { kind = "clos"; planes = 2; leaves = 4; hosts_per_leaf = 4; rate = "200G"; };
        workload = { op = "all_reduce"; size = "16MiB"; steps = 4; };"""
    struck = sim.run(scenario + down("host0->leaf0").replace("20us", "300us"))
    assert 1.5 < struck.time / sim.run(scenario).time < 2.1


def test_delays_add_up_over_the_planes(sim):
    delays = sim.run(planes(4, size=1000 * 4096), "record.delays=*").table("delays")
    sent = delays[delays.node == 0]
    assert len(sent) == 4 and sent.packets.sum() == 1000 and delays.packets.sum() == 4000


@pytest.mark.parametrize("fault", ['"link_down"', '"slow_link"; rate = "10G"'])
def test_flow_fidelity_refuses_a_fault_of_one_sprayed_port(sim, fault):
    scenario = planes(4) + down("host0", "port = 0;").replace('"link_down"', fault)
    assert "strikes only some of a sprayed flow's" in sim.refuse(scenario, "fidelity=flow")


def test_telemetry_from_several_paths_draws_a_warning(sim):
    assert "hpcc reads what switches write" in sim.run(planes(2, size=9), "nic.cc=hpcc").stderr


def test_trains_carry_a_run_that_never_fails_over(sim):
    ring = 'workload = { op = "all_reduce"; size = "4MiB"; };'
    scenario = planes(2, "roce").split("workload")[0] + ring
    scenario += down("host0", 'port = 0; duration = "100us";')
    result = sim.run(scenario, "fidelity=hybrid", "nic.failover=never")
    assert result.json["hybrid"]["trains"] > 0


@pytest.mark.parametrize("first", ["MRC", "ultra-ethernet", "infiniband"])
@pytest.mark.parametrize("last", ["roce", "infiniband", "ultra-ethernet"])
def test_a_later_transport_takes_the_place_of_an_earlier_one(sim, first, last):
    scenario = planes(2, last, MIB)
    assert sim.run(scenario, f'preset=["{first}", "{last}"]').digest == sim.run(scenario).digest


def test_a_fast_resend_saves_the_timeout(sim):
    scenario = planes(1) + 'overrides = ({ link = "host0"; drop = [100]; });'
    fast, slow = sim.run(scenario), sim.run(scenario, "nic.selective.fast_resend=never")
    assert (fast.network["retransmits"], fast.network["timeouts"]) == (1, 0)
    assert slow.network["timeouts"] == 1


@pytest.mark.parametrize("host", ["host0", "host2"])
@pytest.mark.parametrize(
    "setting",
    [
        "nic.reliability=go_back_n",
        "nic.reliability=selective",
        "nic.reliability=sdr_nack",
        "nic.entropy=recycled",
        "nic.cc=swift",
        "fidelity=hybrid",
        "fidelity=flow",
    ],
)
def test_a_job_outlives_one_of_its_ports(sim, host, setting):
    scenario = planes(2, "roce", 4 * MIB) + down(host, "port = 0;")
    result = sim.run(scenario, setting)
    assert result.status == "completed" and 0.1 < result.time < 0.35
    assert sim.run(scenario, setting, "nic.failover=never", status=3).status == "failed"


def test_failing_over_takes_the_time_that_is_set(sim):
    scenario = planes(2, "roce", 40 * MIB) + down("host0", "port = 0;")
    alone = 40 * MIB * 8 / 100e9 * 4178 / 4096
    for delay in (100e-6, 1e-3):
        time = sim.run(scenario, f"nic.failover={delay}s").time
        assert time == pytest.approx(alone + delay, abs=30e-6)


def test_new_messages_keep_off_a_port_that_is_down_from_the_start(sim):
    scenario = planes(4, "roce") + down("host2", "port = 0;").replace("20us", "0s")
    result = sim.run(scenario, "nic.entropy=random")
    assert result.network["drops"] == 0 and rate_of(result) > 0.9 * 300e9
