"""The dlrm workload: its bytes against formulas, its planner, and its inputs."""

import gzip
import random

import numpy
import pytest
from harness import GIB, servers, star
from pytest import approx

FLOW = "fidelity=flow"
SMALL = "bottom_mlp = [8]; top_mlp = [4, 1]; cross_layers = 1; cross_rank = 2;"


def dlrm(ranks, keys="", *tables):
    listed = f"tables = ({', '.join(f'{{ {t} }}' for t in tables)}); {SMALL}" if tables else ""
    return star(ranks) + f'workload = {{ kind = "dlrm"; {keys} {listed} }};'


def sent(result, phase):
    """By rank."""
    rows = result.table("operations")
    return rows[rows.name == phase.encode()].groupby("rank").bytes.sum().tolist()


@pytest.mark.parametrize(
    ("ranks", "sharding", "indices", "forward"),
    [
        (8, "table", 49086464, 763363328),
        (8, "column", 4 * 49086464, 763363328),
        (8, "row", 49086464 + 26 * 7 * 65536 * 4, 6106906624),
        (64, "table", 55222272, 858783744),
        (64, "column", 4 * 55222272, 858783744),
        (64, "row", 55222272 + 26 * 63 * 65536 * 4, 54962159616),
    ],
)
def test_mlperfs_bytes(sim, ranks, sharding, indices, forward):
    result = sim.run(dlrm(ranks, f'sharding = "{sharding}"; exchange_bytes = 4;'), FLOW)
    assert sum(sent(result, "indices")) == indices
    assert sum(sent(result, "embeddings")) == sum(sent(result, "embedding gradients")) == forward
    assert sent(result, "gradients") == [4 * 16044545] * ranks
    assert result.flows["bytes"] == indices + 2 * forward + 2 * (ranks - 1) * 4 * 16044545
    shards = result.table("shards")
    assert (shards.rows * shards["columns"]).sum() == 204184588 * 128


TABLES = [
    ('sharding = "table";', 3, 16),
    ('sharding = "column"; shards = 2;', 5, 64),
    ('sharding = "row"; shards = 4;', 6, 32),
    ('sharding = "table";', 2.5, 8),
    ('sharding = "replicated";', 1, 24),
]


@pytest.mark.parametrize("library", ["plain", "nccl"])
@pytest.mark.parametrize("fidelity", ["packet", "flow"])
def test_each_pair_sends_what_the_formulas_say_in_each_phase(sim, library, fidelity):
    ranks, b, e, x = 7, 1000, 2, 8
    tables = [f"rows = 50; {how} pooling = {p}; dimension = {d};" for how, p, d in TABLES]
    keys = f"global_batch = {ranks * b}; element_bytes = {e}; index_bytes = {x};"
    result = sim.run(
        dlrm(ranks, keys, *tables), f"workload.library={library}", f"fidelity={fidelity}"
    )
    indices, forward = numpy.zeros((2, ranks, ranks))  # by holder
    for shard in result.table("shards").query("rank >= 0").itertuples():
        how, pooling, dimension = TABLES[shard.table]
        length = x if "row" in how or pooling % 1 else 0
        indices[shard.rank] += b * (pooling * x / (4 if "row" in how else 1) + length)
        forward[shard.rank] += b * dimension * e / (2 if "column" in how else 1)
    numpy.fill_diagonal(indices, 0)
    numpy.fill_diagonal(forward, 0)
    assert sent(result, "indices") == indices.sum(0).tolist()
    assert sent(result, "embeddings") == forward.sum(1).tolist()
    assert sent(result, "embedding gradients") == forward.sum(0).tolist()
    width = 8 + sum(dimension for _, _, dimension in TABLES)
    dense = 14 * 8 + (2 * 2 * width + width) + (width + 1) * 4 + 5
    assert sent(result, "gradients") == [e * (dense + 50 * 24)] * ranks

    # And the messages themselves. The all-reduce goes only to the next rank.
    messages = result.table("flows").groupby(["src", "dst"]).size_bytes.sum()
    for (src, dst), size in messages.items() if library == "plain" else []:
        ring = 2 * (ranks - 1) / ranks * e * (dense + 50 * 24) * (dst == (src + 1) % ranks)
        expected = indices[dst, src] + forward[src, dst] + forward[dst, src] + ring
        assert size == approx(expected, abs=6 * bool(ring))
    assert messages.sum() == approx(indices.sum() + 2 * forward.sum(), rel=0.04)


def test_a_pair_with_nothing_to_say_has_no_message(sim):
    scenario = dlrm(5, 'mode = "inference"; global_batch = 50;', "rows = 999;")
    rows = sim.run(scenario, "workload.sharding=table").table("flows")
    assert len(rows) == 8 and ((rows.src == 0) ^ (rows.dst == 0)).all()


def test_a_step_keeps_its_order_and_overlaps(sim):
    rows = sim.run(dlrm(8, "prefetch = false;"), FLOW).table("operations").query("rank == 0")
    start, end = (rows.groupby("name")[key] for key in ("start_ps", "end_ps"))
    start, end = start.min(), end.max()
    assert end[b"indices"] == start[b"look-up"]
    assert end[b"look-up"] == start[b"embeddings"] == start[b"bottom MLP"]
    assert end[b"embeddings"] == start[b"interaction"]
    assert end[b"top MLP backward"] == start[b"gradients"]
    assert end[b"interaction backward"] == start[b"embedding gradients"] < end[b"gradients"]
    assert end[b"embedding gradients"] == start[b"table update"]
    assert start[b"optimizer"] == max(end[b"gradients"], end[b"table update"])


def test_a_look_up_is_bound_by_memory_and_prefetching_hides_the_indices(sim):
    scenario = dlrm(2, 'sharding = "table"; global_batch = 8192;', "rows = 9999; pooling = 99;")
    settings = ["server.memory_rate=1TB/s", "server.memory_efficiency=0.5"]
    plain, early = (
        sim.run(scenario, *settings, f"workload.prefetch={p}") for p in ("false", "true")
    )
    rows = plain.table("operations").query("name == b'look-up'")
    fewer = sim.run(scenario, *settings, "workload.tables.0.pooling=9").table("operations")
    times = [(own.end_ps - own.start_ps).max() for own in (rows, fewer.query("name == b'look-up'"))]
    assert times[0] - times[1] == approx(8192 * 90 * 512 / 0.5)
    assert plain.time - early.time == approx(4096 * 99 * 4 * 8 / 400e9, rel=0.2)


@pytest.mark.parametrize("ranks", [2, 8, 64])
def test_the_planner_beats_each_sharding_and_keeps_within_memory(sim, ranks):
    results = {
        how: sim.run(dlrm(ranks, f'sharding = "{how}";'), FLOW, "server.gpu=h100")
        for how in ("auto", "table", "column", "row")
    }
    planned = results.pop("auto")
    assert planned.job["memory"]["fits"] and planned.stderr == ""
    assert planned.time < min(result.time for result in results.values())


def test_the_planner_cuts_what_no_gpu_holds(sim):
    scenario = dlrm(8, "global_batch = 64;", "rows = 1e9; dimension = 16;", "rows = 99; count = 9;")
    result = sim.run(scenario, "server.memory=20GiB")
    assert result.job["memory"]["fits"] and result.table("places").memory_bytes.max() < 20 * GIB
    assert set(result.table("shards").query("table == 0").sharding) == {b"row"}
    assert "do not fit" in sim.run(scenario, "server.memory=4GiB").stderr
    assert "do not fit" in sim.refuse(scenario, "server.memory=4GiB", "workload.must_fit=true")


def drawn(sim, source, rows, pooling, *settings):
    keys = f'mode = "inference"; sharding = "row"; indices = "{source}";'
    return sim.run(dlrm(4, keys, f"rows = {rows}; pooling = {pooling};"), FLOW, *settings)


@pytest.mark.parametrize("exponent", [0.5, 1, 1.4])
def test_zipf_reads_as_many_rows_as_its_law_says(sim, exponent):
    chances = numpy.arange(1, 1 << 20, dtype=float) ** -exponent
    distinct = (1 - (1 - chances / chances.sum()) ** (65536 * 8)).sum()
    result = drawn(sim, "zipf", 1 << 20, 8, f"workload.zipf_exponent={exponent}")
    assert result.job["reuse"] == approx(65536 * 8 / distinct, rel=0.02)
    lookups = result.table("shards").lookups
    assert lookups.sum() == 65536 * 8 and lookups.max() / lookups.sum() > chances[0] / chances.sum()


def test_production_indices_have_its_reuse(sim):
    assert drawn(sim, "production", 10**8, 50).job["reuse"] == approx(7.6, rel=0.03)


def test_indices_that_change_nothing_are_warned_of(sim):
    result = drawn(sim, "zipf", 999, 1, "workload.sharding=table")
    assert "no table is sharded by rows" in result.stderr


TWO = dlrm(2, 'indices = "i.txt"; sharding = "table"; mode = "inference";', "rows = 99; count = 2;")


@pytest.mark.parametrize(
    "text",
    [
        "1 2 3,4\n5,6\n,7\n8 8,9\n",
        "C1\tC2\r\n1,2,3\t4\r\n5\t6\r\n\r\n\t7\r\n8,8\t9",
        '# a comment\nusers,items\n"[1, 2, 3]",4\n5,6\n[],7\n8|8,9\n',
        "1 2 3;4\n5;6\n;7\n8 8;9\n",
    ],
    ids=range(4),
)
def test_an_index_file_gives_each_sample_its_rows(sim, text):
    sim.write(text, "i.txt")
    result = sim.run(TWO)
    assert result.table("shards").lookups.tolist() == [6, 4] and result.job["reuse"] == approx(
        10 / 9
    )
    # Rank 1 has two indices and two lengths for the first table; rank 0 two for the second.
    assert sent(result, "indices") == [2 * 4, (2 + 2) * 4]


def test_criteos_layout_is_read_as_it_is_and_no_further_than_needed(sim):
    draw = random.Random(1)
    hashes = [[f"{draw.getrandbits(32):08x}" for _ in range(26)] for _ in range(3000)]
    hashes[5][25] = ""
    text = "".join("\t".join(["1", "", "-1", *"12345678901", *row]) + "\n" for row in hashes)
    (sim.folder / "day.gz").write_bytes(gzip.compress(text.encode())[:-999])
    result = sim.run(dlrm(4, 'indices = "day.gz"; global_batch = 64;'), FLOW)
    job = result.table("jobs").iloc[0]
    sizes = result.table("shards").query("sharding != b'column'").groupby("table").rows.sum()
    assert job.lookups == 64 * 26 - 1 and sizes[5] == 3 and job.rows_read < 64 * 26 - 200
    assert "truncated" in sim.refuse(dlrm(4, 'indices = "day.gz";'))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3,99\n", 'i.txt:2: table 1 has "99": expected a row from 0 to 98'),
        ("1,2\n3,-1\n", 'i.txt:2: table 1 has "-1"'),
        ("1,2\n3.5,1\n", 'i.txt:2: table 0 has "3.5"'),
        ("1,2,3\n", "i.txt:1: it has 3 columns: expected one for each of the 2 tables"),
        ("1,2\n3\n", "i.txt:2: it has 1 columns: expected 2"),
        ("1,2\n", "the file has 1 samples: expected 2"),
    ],
    ids=range(6),
)
def test_a_bad_index_file_is_refused(sim, text, message):
    sim.write(text, "i.txt")
    assert message in sim.refuse(TWO)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("global_batch = 3;", "at least one for each of 4 ranks"),
        ('sharding = "row"; shards = 5;', "workload.shards: expected at most 4"),
        ("global_batch = 1e8;", "too large"),
        ("tables = ();", "expected 1 to"),
        ("top_mlp = [];", "top_mlp"),
    ],
)
def test_a_bad_model_is_refused(sim, keys, message):
    assert message in sim.refuse(dlrm(4, keys))


@pytest.mark.long
@pytest.mark.parametrize("exchange", ["pooled", "get_reduce"])
def test_it_runs_on_servers_with_nccl(sim, exchange):
    job = f'workload = {{ kind = "dlrm"; global_batch = 64; exchange = "{exchange}"; steps = 2;'
    result = sim.run(servers(2, "dgx-a100") + job + SMALL + "};", flags=["--verify"])
    assert result.stderr == "" and result.job["critical_path"]["embedding"]["total_s"] > 0


def test_small_tables_are_not_replicated_past_the_memory(sim):
    scenario = (
        star(8)
        + """fidelity = "flow"; server = { memory = "3GB"; };
        workload = { kind = "dlrm"; must_fit = true; cross_layers = 0; top_mlp = [1];
                     bottom_mlp = [128]; tables = ({ rows = 8000; count = 200; }); };"""
    )
    assert sim.run(scenario).job["memory"]["fits"]


def test_mlperf_sends_in_16_bits_what_it_keeps_in_32(sim):
    wide, narrow = (
        sim.run(dlrm(8, f'sharding = "table"; exchange_bytes = {size};'), FLOW) for size in (4, 2)
    )
    assert sum(sent(narrow, "embeddings")) == 763363328 / 2
    assert sent(narrow, "gradients") == [2 * 16044545] * 8
    kept = [result.table("places").memory_bytes.sum() for result in (wide, narrow)]
    assert kept[1] == approx(kept[0], rel=0.01) and kept[1] > 204184588 * 128 * 4


def test_a_host_that_holds_a_table_sums_it_by_nvlink_and_sends_along_rails(sim):
    job = f"""workload = {{ kind = "dlrm"; global_batch = 3200; holders = "host"; pxn = false;
        exchange_bytes = 4;
        tables = ({{ rows = 80000; pooling = 9; sharding = "table"; }}); {SMALL} }};"""
    result = sim.run(servers(4) + job, FLOW)
    assert sent(result, "embeddings") == [3 * 100 * 512] * 8 + [0] * 24
    assert sent(result, "partial sums") == sent(result, "gradients of sums") == [3200 * 512] * 8
    memory = result.table("places").memory_bytes
    assert list(memory[:8] - memory[8]) == [10000 * (512 + 4) + 3200 * 512] * 8
    assert "each has all its 8 ranks" in sim.refuse(servers(4) + job, "workload.ranks=20")
    assert "holders: has no effect" in sim.run(servers(1) + job, FLOW).stderr


@pytest.mark.parametrize(
    ("preset", "hosts", "batch", "measured"),
    [
        ("dgx-h100", 1, 55296, 3.6e-3),
        ("dgx-b200", 1, 55296, 2.18e-3),
        ("dgx-h100", 16, 135168, 1.82e-3),
    ],
)
def test_the_usual_job_is_near_mlperfs_published_steps(sim, preset, hosts, batch, measured):
    job = f'workload = {{ kind = "dlrm"; global_batch = {batch}; }};'
    result = sim.run(servers(hosts, preset) + job, FLOW)
    assert result.stderr == "" and result.time == approx(measured, rel=0.15)


@pytest.mark.parametrize(
    ("keys", "each"), [("", 2), ("element_bytes = 4;", 2), ("exchange_bytes = 4;", 4)]
)
def test_sums_travel_in_16_bits_unless_their_size_is_given(sim, keys, each):
    result = sim.run(dlrm(2, f'global_batch = 64; sharding = "table"; {keys}', "rows = 999;"), FLOW)
    assert sum(sent(result, "embeddings")) == 32 * 128 * each
