"""Congestion controls from outside the program."""

import shutil

import pytest
from harness import (
    HEADER,
    MIB,
    MTU,
    ROOT,
    US,
    build_plugin,
    drop,
    fixed_timeout,
    flows,
    incast,
    star,
)

WITNESS = ROOT / "tests" / "cli" / "witness.c"
WATCHED = 'plugins = "witness.so"; nic = { cc = "witness"; }; record = { flows = "*"; };'
BASE = WATCHED + "topology = { leaves = 2; hosts_per_leaf = 1; };"


@pytest.fixture
def witness(sim):
    build_plugin(WITNESS, sim.folder)


@pytest.fixture
def example(sim):
    build_plugin(ROOT / "examples" / "plugin" / "backlog.c", sim.folder)
    shutil.copy(ROOT / "examples" / "plugin" / "backlog.cfg", sim.folder)
    return sim.folder / "backlog.cfg"


def last_counts(result):
    rows = result.table("series/cc")
    return dict(zip(rows.name.str.decode("utf-8"), rows.value, strict=True)), rows.time_ps.max()


@pytest.mark.parametrize("target", [5, 20])
def test_the_example_holds_the_queue_at_its_target(sim, example, target):
    result = sim.run(
        example, f"nic.backlog.target={target}us", "record.flows=*", "record.start=500us"
    )
    assert (
        result.stderr == "" and result.time < 1.03 * 8 * 16 * MIB * 8 / 400e9 * (MTU + HEADER) / MTU
    )
    assert result.series("queue_delay_us").value.median() == pytest.approx(target, rel=0.2)


def test_the_example_repeats_on_any_kernel_and_from_its_result(sim, example):
    result = sim.run(example)
    assert sim.run(example, flags=["--verify"]).digest == result.digest
    assert sim.run(example, flags=["--threads", 3, "--force-threads"]).digest == result.digest
    assert sim.run(result.path).digest == result.digest


def test_its_keys_are_like_any_other(sim, example):
    listed = sim.call("params", "nic.backlog", "--plugin", "backlog.so").stdout
    assert "nic.backlog.target = 5us\n    The queueing delay to aim for." in listed
    assert "out of range: expected 100ns to 1s" in sim.refuse(example, "nic.backlog.target=2s")
    assert 'did you mean "target"' in sim.refuse(example, "nic.backlog.targt=1us")
    assert "(it needs nic.cc = backlog)" in sim.run(example, "nic.cc=none").stderr
    assert sim.run(incast(2, MIB), "plugins=backlog.so", "nic.cc=backlog").stderr == ""


def test_every_hook_is_called(sim, witness):
    result = sim.run(BASE + flows((0, 1, "1GB")), "stop_time=1ms", "nic.witness.mark_every=100")
    counts, time = last_counts(result)
    ports = result.ports()
    assert counts["sends"] == ports.tx_data_packets["host0->leaf0"]
    assert ports.tx_bytes["host0->leaf0"] == counts["sends"] * (MTU + HEADER + 12)
    assert counts["sends"] == pytest.approx(100e9 * 1e-3 / 8 / (MTU + HEADER + 12), abs=1)
    assert counts["acked"] == counts["received"] == counts["port_packets"] > 0.98 * counts["sends"]
    assert counts["cnps"] == pytest.approx(counts["received"] / 10, abs=1)
    assert counts["hops"] == 103 and counts["ticks"] == time / (10 * US) - 1
    assert result.network["ecn_marks"] == counts["sends"] // 100
    assert counts["losses"] == counts["timeouts"] == 0


@pytest.mark.parametrize(("lost", "hook"), [([5], "losses"), (range(1, 40), "timeouts")])
def test_it_hears_of_losses(sim, witness, lost, hook):
    scenario = BASE + flows((0, 1, "1GB")) + drop("host0->leaf0", *lost)
    counts, _ = last_counts(sim.run(scenario, "stop_time=99us", *fixed_timeout(2)))
    assert counts[hook] == 1


@pytest.mark.parametrize("slip", ["rate=0bps", "tick=0s"])
def test_absurd_limits_cannot_hang_a_run(sim, witness, slip):
    scenario = WATCHED + star(2) + flows((0, 1, MIB))
    result = sim.run(scenario, f"nic.witness.{slip}", "stall_time=1ms", status=(0, 3))
    assert result.status == ("stalled" if "rate" in slip else "completed")


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("LOOM_PLUGIN(&witness);", "const void *unused = &witness;", "it is no loomsim plug-in"),
        (
            "LOOM_PLUGIN(&witness);",
            "#undef LOOM_PLUGIN_VERSION\n#define LOOM_PLUGIN_VERSION 99\nLOOM_PLUGIN(&witness);",
            "built with version 99",
        ),
        (
            "LOOM_PLUGIN(&witness);",
            "#undef LOOM_PLUGIN_VERSION\n#define LOOM_PLUGIN_VERSION 1\nLOOM_PLUGIN(&witness);",
            "version 1 of plugin.h, which is too old: rebuild it",
        ),
        ('"witness"', '"swift"', "already an algorithm named swift"),
        ('"witness"', '"mtu"', "the name mtu is taken"),
        ('"witness"', '"my cc"', "a name of letters"),
        (
            '"0s", "1s", "10us"',
            '"0", "1", "10us"',
            "witness.tick needs a least and a largest value",
        ),
        ('"0s", "1s", "10us"', '"0s", "1s", "2s"', "witness.tick needs a default within its range"),
        ("sizeof(witness_config)", "8", "lies outside config_size"),
        ("sizeof(witness_header)", "9999", "header_size of at most 512"),
        (".sample = sample,", "", "both series and sample"),
    ],
)
def test_a_faulty_plugin_is_refused(sim, before, after, message):
    (sim.folder / "witness.c").write_text(WITNESS.read_text().replace(before, after))
    build_plugin(sim.folder / "witness.c", sim.folder)
    refusal = sim.refuse(WATCHED + incast(2, 1))
    assert "case.cfg:1: plugins: cannot load" in refusal and message in refusal


@pytest.mark.parametrize(
    ("path", "message"),
    [("none.so", "no such file"), ("case.cfg", "case.cfg: "), (WITNESS, "cc -shared")],
)
def test_what_is_no_library_is_refused(sim, path, message):
    assert message in sim.refuse(incast(2, 1), f"plugins={path}").split("cannot load")[1]


def test_a_plugin_of_an_earlier_header_loads(sim):
    source = (ROOT / "tests" / "cli" / "witness.c").read_text()
    earlier = "#undef LOOM_PLUGIN_VERSION\n#define LOOM_PLUGIN_VERSION 2\nLOOM_PLUGIN("
    (sim.folder / "old.c").write_text(source.replace("LOOM_PLUGIN(", earlier))
    build_plugin(sim.folder / "old.c", sim.folder)
    assert sim.run(incast(2, MIB), "plugins=old.so", "nic.cc=witness").status == "completed"


def test_a_built_in_algorithm_works_as_a_plugin(sim):
    source = (ROOT / "models" / "cc" / "hpcc.c").read_text().replace('"hpcc"', '"mine"')
    (sim.folder / "mine.c").write_text(source.replace("loom_hpcc", "mine") + "LOOM_PLUGIN(&mine);")
    build_plugin(sim.folder / "mine.c", sim.folder)
    scenario = incast(4, MIB) + 'plugins = ["mine.so"];'
    assert sim.run(scenario, "nic.cc=mine").digest == sim.run(scenario, "nic.cc=hpcc").digest
