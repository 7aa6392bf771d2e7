import gzip
import json
import struct

import pytest
from harness import MIB
from pytest import approx
from traces import (
    ALL_GATHER,
    ALL_REDUCE,
    ALL_TO_ALL,
    BARRIER,
    BROADCAST,
    COLLECTIVE,
    COMPUTE,
    GATHER,
    REDUCE,
    REDUCE_SCATTER,
    SCATTER,
    SEND,
    collective,
    compute,
    encode,
    field,
    node,
    recv,
    send,
    varint,
    write_trace,
)

STEP = [compute(1, 100), collective(2, ALL_REDUCE, MIB, [1]), compute(3, 50, [2])]


def microseconds(sim, nodes, *settings, **options):
    return sim.run(write_trace(sim, [nodes], **options), *settings).time * 1e6


def test_a_stream_runs_in_file_order_and_streams_overlap(sim):
    assert microseconds(sim, [compute(9, 10, stream=7), compute(2, 20, stream=7)]) == approx(30)
    assert microseconds(sim, [compute(1, 10, stream=7), compute(2, 20, stream=8)]) == approx(20)
    assert microseconds(sim, [compute(1, 10, tid=7), compute(2, 20, tid=8)]) == approx(20)


def test_compute_without_a_stream_takes_the_device_as_it_becomes_ready(sim):
    assert microseconds(sim, [compute(1, 10, [3]), compute(2, 20), compute(3, 5)]) == approx(35)


def test_communication_overlaps_only_on_another_stream(sim):
    def run(stream):
        nodes = [collective(1, ALL_REDUCE, MIB, stream=stream), compute(2, 100, stream=7)]
        return sim.run(write_trace(sim, [nodes] * 2)).job

    assert run(8)["time_s"] == approx(100e-6) and run(8)["exposed_comm_s"] == 0
    assert run(7)["compute_s"] == approx(100e-6) and run(7)["exposed_comm_s"] > 20e-6


def test_ctrl_deps_count_only_without_data_deps(sim):
    first, second = compute(1, 10, stream=1), compute(2, 20, stream=2, ctrl=[1])
    assert microseconds(sim, [first, second]) == approx(30)
    call_stack = compute(3, 1, [1], stream=3, ctrl=[3, 999])
    assert microseconds(sim, [first, second, call_stack]) == approx(20)


def test_a_collectives_recorded_duration_is_not_used(sim):
    times = [
        sim.run(write_trace(sim, [[collective(1, ALL_REDUCE, MIB, us=us)]] * 2)).time
        for us in (0, 9999)
    ]
    assert times[0] == times[1] < 1e-4


def test_metadata_is_optional_and_an_id_may_be_zero(sim):
    assert microseconds(sim, [compute(0, 10), compute(1, 5, [0])], version=None) == approx(15)


@pytest.mark.parametrize("flag", [True, field(7, 1), field(13, 1)])
def test_host_nodes_are_not_traffic(sim, flag):
    nodes = [node(1, COLLECTIVE, us=7, is_cpu_op=flag), compute(2, 10, [1], is_cpu_op=b"")]
    result = sim.run(write_trace(sim, [nodes] * 2))
    assert result.flows["count"] == 0
    assert (result.job["compute_s"], result.job["host_s"]) == approx((17e-6, 7e-6))


@pytest.mark.parametrize(
    "size",
    [
        field(7, MIB),
        field(11, MIB),
        field(15, 2 * MIB),
        field(17, 2 * MIB),
        varint(19 << 3 | 5) + struct.pack("<I", MIB),
        varint(25 << 3 | 1) + struct.pack("<q", MIB),
        varint(3 << 3 | 1) + struct.pack("<d", MIB),
    ],
    ids=["int32", "uint32", "sint32", "sint64", "fixed32", "sfixed64", "double"],
)
def test_any_encoding_of_a_number(sim, size):
    nodes = [collective(1, ALL_REDUCE, size, extra=field(99, "unknown"))]
    assert sim.run(write_trace(sim, [nodes] * 2)).flows["bytes"] == 2 * MIB


@pytest.mark.parametrize(
    ("op", "moved"),
    [
        (ALL_REDUCE, 6),
        (ALL_GATHER, 12),
        (REDUCE_SCATTER, 3),
        (8, 3),
        (ALL_TO_ALL, 3),
        (BROADCAST, 3),
        (REDUCE, 3),
        (GATHER, 3),
        (SCATTER, 0.75),
    ],
)
def test_comm_size_is_a_ranks_input(sim, op, moved):
    assert sim.run(write_trace(sim, [[collective(1, op, MIB)]] * 4)).flows["bytes"] == moved * MIB


def test_a_barrier_waits_for_the_slowest(sim):
    ranks = [[compute(1, us), node(2, COLLECTIVE, [1], comm_type=BARRIER)] for us in (1, 500, 1)]
    assert sim.run(write_trace(sim, ranks)).table("steps").end_ps.min() > 500e6


def test_all_to_all_may_be_uneven(sim):
    ranks = [[collective(1, ALL_TO_ALL, size)] for size in (0, 3000, 6000)]
    assert sim.run(write_trace(sim, ranks)).flows["bytes"] == 6000


def test_ids_may_differ_between_ranks(sim):
    other = [collective(70, ALL_REDUCE, MIB, [90]), compute(90, 100), compute(5, 50, [70])]
    assert (
        sim.run(write_trace(sim, [STEP, other])).time == sim.run(write_trace(sim, [STEP] * 2)).time
    )


def test_sends_and_receives_ignore_comm_type(sim):
    ranks = [[send(1, 1, MIB, comm_type=5)], [recv(1, 0, MIB, comm_type=6)]]
    assert sim.run(write_trace(sim, ranks)).flows["bytes"] == MIB


def test_operations_without_a_duration_run_at_the_flop_rate(sim):
    nodes = [compute(1, 0, num_ops=10**12), compute(2, 7, num_ops=10**15)]
    assert microseconds(sim, nodes, "workload.flop_rate=100TFLOP/s") == approx(10007)


def pairs(result):
    table = result.table("flows")
    return set(zip(table.src, table.dst, strict=True))


def in_groups(*names, first=()):
    return [[*first, collective(1, ALL_REDUCE, MIB, pg_name=name)] for name in names]


CROSSED = {(0, 2), (2, 0), (1, 3), (3, 1)}


def test_groups_come_from_a_file_with_comments(sim):
    scenario = write_trace(sim, in_groups("0.0", "b", "0.0", "b", "solo"))
    (sim.folder / "g.json").write_text('// groups\n{"0": [0, 2], "b": [1, 3], // odd\n"solo": [4]}')
    assert pairs(sim.run(scenario, "workload.groups=g.json")) == CROSSED


def test_groups_may_be_embedded(sim):
    groups = {"0": [], "1": [0, 2], "2": [1, 3]}
    config = repr([json.dumps([{"pg_name": name, "ranks": r} for name, r in groups.items()])])
    init = node(7, 1, name="## process_group:init ##", extra=field(8, field(1, config)))
    result = sim.run(write_trace(sim, in_groups("1", "2", "1", "2", first=[init])))
    assert pairs(result) == CROSSED and result.stderr == ""
    assert len(pairs(sim.run(write_trace(sim, in_groups(*"0000", first=[init]))))) == 4


def test_groups_that_are_defined_nowhere_are_inferred_with_a_warning(sim):
    result = sim.run(write_trace(sim, in_groups("1", "2", "1", "2")))
    assert pairs(result) == CROSSED and "no file of groups" in result.stderr


def test_gzip_and_every_way_to_name_a_trace(sim):
    scenario = write_trace(sim, [STEP] * 3)
    digest = sim.run(scenario).digest
    for name, new in [("job.0.et", "job.0.et"), ("job.1.et", "job.1.et.gz")]:
        data = (sim.folder / "trace" / name).read_bytes()
        (sim.folder / "trace" / name).unlink()
        (sim.folder / "trace" / new).write_bytes(gzip.compress(data))
    for path in ["trace", "trace/", "trace/job.2.et", "trace/job"]:
        assert sim.run(scenario, f"workload.path={path}").digest == digest


def test_each_operation_records_what_released_it(sim):
    table = sim.run(write_trace(sim, [STEP] * 2)).table("operations").query("rank == 0")
    assert list(table.released_by) == [-1, 1, 2] and list(table.last_peer) == [-1, 1, -1]
    assert list(table.start_ps[1:]) == list(table.end_ps[:-1])


@pytest.mark.long
@pytest.mark.parametrize("packed", [False, True])
def test_a_truncated_file_is_refused_wherever_it_is_cut(sim, packed):
    scenario = write_trace(sim, [STEP[:2]] * 2)
    path = sim.folder / "trace" / "job.1.et"
    data = gzip.compress(path.read_bytes()) if packed else path.read_bytes()
    for length in range(0, len(data), 3):
        path.write_bytes(data[:length])
        assert "job.1.et" in sim.refuse(scenario)


@pytest.mark.parametrize(
    ("ranks", "groups", "message"),
    [
        ([[compute(1, 1, [5])]], None, "needs node 5, which is not in the file"),
        ([[compute(1, 1), compute(1, 1)]], None, "same id"),
        ([[compute(1, 1, [2], stream=1), compute(2, 1, stream=1)]], None, "cycle"),
        ([[compute(1, 1 << 62)]], None, "30 days"),
        ([[node(1, SEND, comm_size=1)], STEP[:1]], None, "comm_dst"),
        ([[send(1, 2, 1)], STEP[:1]], None, "comm_dst is 2: expected 0 to 1"),
        ([[collective(1, ALL_REDUCE, -1)]], None, "comm_size is -1"),
        ([[send(1, 0, 8)]], None, "its own rank"),
        ([[node(1, 0, comm_size=8)]], None, "its type is 0"),
        ([[compute(1, 1, is_cpu_op="maybe")]], None, "a number in is_cpu_op"),
        ([[collective(1, 12, 1)]], None, "comm_type is 12"),
        (
            [[collective(1, ALL_REDUCE, 8)], [collective(1, ALL_GATHER, 8)]],
            None,
            "all_gather of 8 B",
        ),
        ([[collective(1, ALL_REDUCE, 8)], [collective(1, ALL_REDUCE, 9)]], None, "of 9 B"),
        (in_groups("a", "a"), {"b": [0, 1]}, 'group "a", which is not in'),
        (in_groups("a", "a"), {"a": [0, 1, 2]}, "rank 2, which has no file"),
        (in_groups("a", "a"), {"a": [0]}, "not a member"),
        (in_groups("a", "a"), {"a": [0, 0]}, "distinct ranks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_trace_is_refused(sim, ranks, groups, message):
    assert message in sim.refuse(write_trace(sim, ranks, groups))


def test_an_old_schema_is_refused(sim):
    assert "0.0.4 or later" in sim.refuse(write_trace(sim, [STEP], version="0.0.3"))


def test_a_missing_file_or_host_is_refused(sim):
    scenario = write_trace(sim, [STEP] * 3)
    assert "rank 2 has no host" in sim.refuse(scenario, "topology.hosts=2")
    (sim.folder / "trace" / "job.1.et").unlink()
    assert "none for rank 1" in sim.refuse(scenario)


def test_a_send_that_nobody_receives_draws_a_warning(sim):
    assert (
        "sends and receives differ" in sim.run(write_trace(sim, [[send(1, 1, 8)], STEP[:1]])).stderr
    )


def test_waiting_for_a_straggler_is_not_blamed_on_the_fabric(sim):
    ranks = [[compute(1, us), collective(2, ALL_REDUCE, MIB, [1])] for us in (10000, 10)]
    job = sim.run(write_trace(sim, ranks)).job
    assert job["compute_s"] == approx(0.01) and 10e-6 < job["exposed_comm_s"] < 50e-6


@pytest.mark.parametrize(
    ("nodes", "groups", "warning"),
    [
        ([collective(1, ALL_REDUCE, 8, is_cpu_op="true")], None, "no device node communicates"),
        ([*STEP, compute(9, 0, tensor_size=8)], None, "2 nodes have a tensor_size"),
    ],
    ids=["traffic", "time"],
)
def test_what_seems_to_be_missing_draws_a_warning(sim, nodes, groups, warning):
    assert warning in sim.run(write_trace(sim, [nodes] * 2, groups)).stderr


def with_inputs(name, inputs):
    return node(9, COMPUTE, name=name, extra=field(8, field(1, inputs)), is_cpu_op=True)


CUT_SHORT = '[\'[{"pg_name": "0", "ranks": [], "group_size": 4, "group_count": 9}, {"pg_na'


@pytest.mark.parametrize(
    ("more", "files"),
    [
        ([], {"comm_group.json": '{"unused": [2, 3]}'}),
        ([], {"job.json": '{"1": [0, 1], "2": [2, 3]}'}),
        ([], {"job.3.et.part": ""}),
        ([with_inputs("## process_group:init ##", CUT_SHORT)], {}),
        ([with_inputs("record_param_comms", "[[], 1, 0, 'allreduce', [], [], 4]")], {}),
        ([with_inputs("record_param_comms", "[[], 0, 'allreduce', [], [], 1, 2, 2]")], {}),
        ([collective(9, ALL_REDUCE, 8, pg_size=4)], {}),
        ([collective(9, ALL_REDUCE, 8, pg_ranks="[0, 1, 2, 3]")], {}),
        ([node(9, SEND, is_cpu_op=True, comm_dst=3)], {}),
    ],
    ids=["groups", "stg", "leftover", "init", "size", "stride", "pg_size", "pg_ranks", "peer"],
)
def test_a_set_that_lacks_its_last_ranks_is_refused_unless_it_is_replayed(sim, more, files):
    scenario = write_trace(sim, [STEP + more] * 2)
    for name, text in files.items():
        sim.write(text, f"trace/{name}")
    assert "shows a job of at least 4 ranks" in sim.refuse(scenario)
    assert sim.run(scenario, "topology.hosts=4", "workload.ranks=4").job["ranks"] == 4


def test_an_all_gather_holds_the_inputs_of_ranks_that_have_no_file(sim):
    scenario = write_trace(sim, [[collective(1, ALL_GATHER, MIB, pg_size=4)]] * 2)
    rows = sim.run(scenario, "topology.hosts=4", "workload.ranks=4").table("operations")
    assert list(rows.bytes) == [4 * MIB] * 4


def test_a_files_metadata_or_name_may_show_the_job(sim):
    scenario = write_trace(sim, [STEP] * 2)
    path = sim.folder / "trace" / "job.1.et"
    metadata = field(1, "0.0.4") + field(2, field(1, "input_file") + field(29, '<algo ngpus="8">'))
    path.write_bytes(varint(len(metadata)) + metadata + encode(STEP, None))
    assert "input_file in" in sim.refuse(scenario)
    for name in ("job_16npus", "a100_gpus_step_5_rank"):
        for rank in (0, 1):
            (sim.folder / f"{name}.{rank}.et").write_bytes(encode(STEP))
    assert "at least 16 ranks" in sim.refuse(scenario, "workload.path=job_16npus")
    assert sim.run(scenario, "workload.path=a100_gpus_step_5_rank").stderr == ""


def test_a_group_that_one_rank_alone_uses_shows_that_files_are_missing(sim):
    assert 'only rank 0 uses group "3"' in sim.refuse(write_trace(sim, in_groups("3", "4")))


def test_a_recorded_kernel_that_communicates_is_no_compute(sim):
    generated = compute(1, 100, name="update_after_allreduce")
    recorded = compute(2, 300, [1], name="vllm::cross_device_reduce_1stage", stream=7)
    result = sim.run(write_trace(sim, [[generated, recorded]] * 2))
    assert (result.job["compute_s"], result.job["exposed_comm_s"]) == approx((100e-6, 300e-6))
    assert "outside NCCL" in result.stderr
