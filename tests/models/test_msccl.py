"""Collectives that run by a user's own schedule."""

import pytest
from harness import ACK, DELAY, HEADER, KIB, MIB, MTU, NIC_LATENCY, SWITCH_LATENCY, servers, star
from pytest import approx
from schedules import block, direct, rail_rings, ring, schedule, step
from test_rail_only import NO_PATH, rails
from traces import ALL_REDUCE, ALL_TO_ALL, collective, write_trace

FIDELITIES = ["packet", "hybrid", "flow"]
NCCL = "workload.library=nccl"
BYTE = 8 / 400e9
# From the posting of an empty message until it arrives, on a star.
FLIGHT = 2 * DELAY + SWITCH_LATENCY + NIC_LATENCY

LLM = """workload = { kind = "llm"; layers = 2; hidden = 256; heads = 8; sequence = 256;
    vocab = 512; global_batch = 8; %s };"""


def own(sim, *texts):
    names = [sim.write(text, f"own{index}.xml") for index, text in enumerate(texts)]
    return "workload.msccl=" + ",".join(names)


def bytes_between(result):
    return result.table("flows").groupby(["src", "dst"]).size_bytes.sum().to_dict()


def reversed_ring(ranks, collective="allreduce", more=""):
    """Its traffic cannot be taken for the built-in ring's."""
    return ring(ranks, collective, [range(ranks)[::-1]], more=more)


@pytest.mark.parametrize("fidelity", FIDELITIES)
@pytest.mark.parametrize(
    ("op", "name", "channels", "more"),
    [
        ("all_reduce", "allreduce", 1, ""),
        ("all_reduce", "allreduce", 2, 'slice = "16KiB"; slots = 2;'),
        ("all_gather", "allgather", 1, 'slice = "64KiB";'),
        ("reduce_scatter", "reduce_scatter", 3, ""),
    ],
)
def test_a_ring_takes_the_plain_rings_time(sim, fidelity, op, name, channels, more):
    scenario = star(6) + f'fidelity = "{fidelity}"; '
    scenario += f'workload = {{ op = "{op}"; size = "1152KiB"; steps = 2; {more} }};'
    built_in = sim.run(scenario, f"workload.channels={channels}")
    result = sim.run(scenario, own(sim, ring(6, name, [range(6)] * channels)))
    assert result.time == built_in.time and result.stderr == ""
    assert bytes_between(result) == bytes_between(built_in)


@pytest.mark.parametrize("fidelity", FIDELITIES)
@pytest.mark.parametrize(("proto", "size"), [("LL", MIB), ("LL128", MIB), ("Simple", 48 * MIB)])
def test_a_ring_takes_nccls_time(sim, fidelity, proto, size):
    scenario = star(4) + f'fidelity = "{fidelity}"; workload = {{ size = {size}; }};'
    forced = "workload.algorithm=ring", "workload.channels=2", f"workload.protocol={proto}"
    built_in = sim.run(scenario, NCCL, *forced)
    result = sim.run(scenario, NCCL, own(sim, ring(4, orders=[range(4)] * 2, proto=proto)))
    assert result.time == approx(built_in.time, rel=0.04) and result.stderr == ""
    assert result.job["critical_path"]["communication"]["wire_s"] == approx(result.time, rel=0.02)


@pytest.mark.parametrize(("hosts", "tolerance"), [(1, 0.001), (2, 0.03)])
def test_rings_on_servers_take_nccls_time(sim, hosts, tolerance):
    scenario = servers(hosts) + 'workload = { size = "16MiB"; };'
    built_in = sim.run(scenario, "workload.algorithm=ring", "workload.protocol=simple")
    result = sim.run(scenario, own(sim, ring(8 * hosts, orders=rail_rings(hosts, 8) * 2)))
    assert result.time == approx(built_in.time, rel=tolerance) and result.stderr == ""


@pytest.mark.parametrize("op", ["all_to_all", "gather", "scatter", "sendrecv"])
def test_a_direct_schedule_takes_the_built_in_time(sim, op):
    scenario = star(4) + f'workload = {{ op = "{op}"; size = "256KiB"; }};'
    built_in, result = (
        sim.run(scenario),
        sim.run(scenario, own(sim, direct(4, op.replace("_", "")))),
    )
    assert result.time == approx(built_in.time, rel=0.01) and result.stderr == ""
    assert bytes_between(result) == bytes_between(built_in)


def hop(size):
    return FLIGHT + (size + (size // MTU) * HEADER + MTU + HEADER) * BYTE


# GPU 1 receives three chunks from GPU 0, and sends one to GPU 2.
RECEIVE, SEND = step("r", count=3), step("s")


@pytest.mark.parametrize(
    ("middle", "is_in_turn"),
    [
        ([block(RECEIVE, recv=0), block(SEND, send=2)], False),
        ([block(SEND, RECEIVE, recv=0, send=2)], False),
        ([block(RECEIVE, SEND, recv=0, send=2)], True),
        ([block(RECEIVE, recv=0), block(step("s", needs=(0, 0)), send=2)], True),
        ([block(step("nop", needs=(1, 0)), SEND, send=2), block(RECEIVE, recv=0)], True),
    ],
)
def test_a_step_waits_for_those_before_it_and_for_what_it_needs(sim, middle, is_in_turn):
    gpus = [[block(step("s", count=3), send=1)], middle, [block(step("r"), recv=1)]]
    scenario = star(3) + 'workload = { size = "1MiB"; };'
    result = sim.run(scenario, own(sim, schedule("custom", 4, gpus)))
    last_ack = FLIGHT + 2 * ACK * BYTE
    assert result.time == approx(hop(768 * KIB) + is_in_turn * hop(256 * KIB) + last_ack, rel=0.02)
    assert bytes_between(result) == {(0, 1): 768 * KIB, (1, 2): 256 * KIB} and result.stderr == ""


def test_with_nccl_a_large_chunk_goes_down_a_chain_piece_by_piece(sim):
    """Each GPU receives in one block and sends in another, so only loops let the hops overlap."""
    passing = [block(step("r"), recv=0), block(step("s", "o0", needs=(0, 0)), send=2)]
    gpus = [[block(step("s"), step("cpy"), send=1)], passing, [block(step("r"), recv=1)]]
    scenario = star(3) + 'fidelity = "flow"; workload = { op = "broadcast"; size = "256MiB"; };'
    setting = own(sim, schedule("broadcast", 1, gpus))
    assert sim.run(scenario, setting).time == approx(2 * hop(256 * MIB), rel=0.01)
    assert sim.run(scenario, setting, NCCL).time == approx(hop(256 * MIB), rel=0.02)


def test_the_protocol_is_the_files_unless_one_is_set(sim):
    scenario = star(4) + 'workload = { size = "64KiB"; library = "nccl"; };'
    setting = own(sim, ring(4, proto="LL"))
    payload = 2 * 3 * 64 * KIB
    assert sim.run(scenario, setting).flows["bytes"] == 2 * payload  # half of LL is flags
    assert sim.run(scenario, setting, "workload.protocol=simple").flows["bytes"] == payload


@pytest.mark.parametrize(("size", "sink"), [(999, 1), (1000, 3), (2000, 3), (2001, 2), (3001, 1)])
def test_the_first_file_whose_range_has_the_size_serves(sim, size, sink):
    files = [
        reversed_ring(4, more='minBytes="1000" maxBytes="2000"'),
        ring(4, orders=[[0, 2, 1, 3]], more='minBytes="1500" maxBytes="3000"'),
    ]
    result = sim.run(star(4), f"workload.size={size}", own(sim, *files))
    assert [to for source, to in bytes_between(result) if source == 0] == [sink]
    assert result.stderr.count("serves no collective") == (2 if sink == 1 else 1)


def test_a_job_of_one_collective_refuses_files_that_cannot_serve_it(sim):
    setting = own(sim, ring(4))
    assert "the job's all_reduce on 3 ranks; " in sim.refuse(star(3), setting)
    assert "own0.xml is for all_reduce on 4" in sim.refuse(star(4), setting, "workload.op=reduce")


def test_a_schedule_comes_before_the_algorithm_and_sharp(sim):
    scenario = star(4) + 'workload = { size = "64KiB"; algorithm = "sharp"; channels = 2; };'
    result = sim.run(scenario, own(sim, reversed_ring(4)))
    assert set(bytes_between(result)) == {(0, 3), (3, 2), (2, 1), (1, 0)}
    assert "algorithm: has no effect" in result.stderr and "channels: has no" in result.stderr


@pytest.mark.parametrize("fidelity", FIDELITIES)
def test_it_serves_the_data_parallel_groups_of_a_training_step(sim, fidelity):
    scenario = star(8) + f'fidelity = "{fidelity}";' + LLM % 'tp = 2; library = "plain";'
    names = ["allreduce", "allgather", "reduce_scatter"]
    built_in = sim.run(scenario, "workload.zero=1")
    same = sim.run(scenario, "workload.zero=1", own(sim, *(ring(4, name) for name in names[1:])))
    assert same.time == approx(built_in.time, rel=0.001) and same.stderr == ""
    usual = bytes_between(sim.run(scenario, "workload.zero=0"))
    turned = sim.run(scenario, "workload.zero=0", own(sim, reversed_ring(4), ring(3)))
    assert bytes_between(turned) == approx({(b, a): size for (a, b), size in usual.items()})
    assert turned.stderr.count("warning") == 1 and "own1.xml serves no collective" in turned.stderr


@pytest.mark.parametrize("fidelity", FIDELITIES)
def test_it_serves_tensor_parallelism_beside_nccl(sim, fidelity):
    scenario = servers(2) + f'fidelity = "{fidelity}";' + LLM % "tp = 8; sequence_parallel = false;"
    built_in = sim.run(scenario, "workload.protocol=simple")
    result = sim.run(scenario, "workload.protocol=simple", own(sim, reversed_ring(8)))
    within = result.table("flows").query("src == dst")
    assert len(within) and set((within.src_gpu.astype(int) - within.dst_gpu) % 8) == {1}
    assert result.flows["bytes"] > built_in.flows["bytes"] and result.stderr == ""


def test_an_uneven_all_to_all_is_left_to_the_library(sim):
    scenario = star(4) + 'fidelity = "flow";' + LLM % "experts = 4; top_k = 1; ep = 4;"
    setting = own(sim, direct(4, "alltoall"))
    assert sim.run(scenario, setting).stderr == ""
    assert "serves no collective" in sim.run(scenario, setting, "workload.expert_skew=2").stderr


def test_it_serves_a_traces_collectives_unless_their_sizes_differ(sim):
    def nodes(rank):
        return [collective(1, ALL_REDUCE, 3000), collective(2, ALL_TO_ALL, 300 * (rank + 1), [1])]

    scenario = write_trace(sim, [nodes(rank) for rank in range(3)])
    result = sim.run(scenario, own(sim, reversed_ring(3), direct(3, "alltoall")))
    assert (bytes_between(result)[0, 2], bytes_between(result)[0, 1]) == (4000 + 100, 100)
    assert result.stderr.count("warning") == 1 and "own1.xml serves no collective" in result.stderr


@pytest.mark.parametrize("library", ["plain", "nccl"])
def test_threads_and_the_checker_give_one_digest(sim, library):
    scenario = """topology = { kind = "rail"; servers = 4; }; server = { gpus = 2; };
        nic = { qps = 2; }; workload = { kind = "data_parallel"; gradients = "1MB";
        bucket = "300kB"; forward = "9us"; backward = "30us"; compute_jitter = 0.3; steps = 2; };"""
    settings = f"workload.library={library}", own(sim, ring(8, orders=rail_rings(4, 2)))
    ways = [("--threads", 1), ("--threads", 3), ("--verify",)]
    results = [sim.run(scenario, *settings, flags=flags) for flags in ways]
    assert len({result.digest for result in results}) == 1 and results[0].stderr == ""


def test_only_the_pairs_that_it_joins_need_a_path(sim):
    scenario = rails('{ size = "1MiB"; pxn = false; }', servers=2)
    assert sim.run(scenario, own(sim, ring(8, orders=[[0, 1, 2, 3, 7, 6, 5, 4]]))).stderr == ""
    assert NO_PATH in sim.refuse(scenario, own(sim, ring(8)))
    assert sim.run(scenario, own(sim, ring(8)), "workload.pxn=true").stderr == ""


def test_topoopt_cables_the_pairs_that_it_joins(sim):
    scenario = """preset = "pfc-only"; topology = { kind = "topoopt"; hosts = 8; };
        workload = { op = "broadcast"; size = "64KiB"; };"""
    gpus = [[block(step("s"), send=5)], [], [], [], [], [block(step("r"), recv=0)], [], []]
    ports = sim.run(scenario, own(sim, schedule("custom", 1, gpus))).ports()
    assert ports.tx_data_packets.sum() == 64 * KIB // MTU * (1 + 2)  # in and out of the two hosts


def test_it_is_simulated_each_time_while_other_exchanges_are_reused(sim):
    nodes = [collective(1, ALL_TO_ALL, 4 * MIB), collective(2, ALL_TO_ALL, 8 * MIB, [1])]
    text = direct(4, "alltoall").replace("inplace", f'maxBytes="{4 * MIB}" inplace')
    settings = own(sim, text), "fidelity=flow", "workload.steps=30"
    result = sim.run(write_trace(sim, [nodes] * 4), *settings, "workload.reuse_above=0")
    counts = result.table("flows").size_bytes.value_counts()
    assert counts[MIB] == 30 * 4 * 3 > counts[2 * MIB]


def test_a_congested_one_is_put_down_to_the_fabric(sim):
    scenario = """topology = { leaves = 2; hosts_per_leaf = 2; spines = 1; }; fidelity = "flow";
        overrides = ({ link = "spine0"; rate = "100G"; }); workload = { size = "16MiB"; };"""
    result = sim.run(scenario, own(sim, ring(4, orders=[[0, 2, 1, 3]])))
    wire = result.job["critical_path"]["communication"]["wire_s"]
    assert result.time > 7 * wire and wire == approx(6 * hop(4 * MIB), rel=0.1)


@pytest.mark.parametrize(
    ("library", "wait"),
    [("plain", ", at tb 0, step 1"), ("nccl", " to clear it to send, at tb 0, step 0")],
)
def test_a_stalled_rank_says_which_step_waits(sim, library, wait):
    ranks = [
        [collective(i, ALL_REDUCE, KIB, pg_name=name, stream=1) for i, name in enumerate(order)]
        for order in ("ab", "ba")
    ]
    scenario = write_trace(sim, ranks, {"a": [0, 1], "b": [0, 1]})
    result = sim.run(scenario, own(sim, ring(2)), f"workload.library={library}", status=3)
    assert f"waits for rank 1{wait} of its schedule" in result.stderr


def test_a_run_may_stop_in_the_middle_of_one(sim):
    result = sim.run(star(4), own(sim, ring(4)), NCCL, "stop_time=100us")
    assert result.status == "stopped" and result.flows["completed"] < result.flows["count"]
