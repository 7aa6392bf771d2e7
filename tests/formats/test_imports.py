"""SONiC's and ConnectX's settings."""

import json
import re

import pytest
from harness import ROOT, incast, star

SAMPLES = ROOT.parent / "shared" / "data" / "sonic"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="no real configurations")

PORTS = ["Ethernet0", "Ethernet8"]
CONFIG = {
    "PORT": {port: {"speed": "400000"} for port in PORTS},
    "CABLE_LENGTH": {"AZURE": {"Ethernet0": "5m", "Ethernet8": "300m"}},
    "PORT_QOS_MAP": {"global": {}, **{port: {"pfc_enable": "3,4"} for port in PORTS}},
    "QUEUE": {f"{port}|3": {"wred_profile": "[WRED_PROFILE|ROCE]"} for port in PORTS},
    "WRED_PROFILE": {
        "UNUSED": {"ecn": "ecn_all", "green_min_threshold": "1", "green_max_threshold": "2"},
        "ROCE": {
            "ecn": "ecn_all",
            "green_min_threshold": "100000",
            "green_max_threshold": "900000",
            "green_drop_probability": "7",
        },
    },
    "BUFFER_POOL": {"ingress_lossless_pool": {"size": "5000000000", "type": "ingress"}},
}
LOOKUP = """# speed cable size xon xoff threshold
100000 5m 2048 0 50000 -2
400000 5m 2048 0 150000 -2
400000 300m 2048 0 350000 -2
"""
MLXCONFIG = """Device #1:
Configurations:                    Next Boot
     CLAMP_TGT_RATE_P1             True(1)
     RPG_AI_RATE_P1                50
     RPG_TIME_RESET_P1             100
     SRIOV_EN                      False(0)
"""
SAME_AS_MLXCONFIG = [
    "* CLAMP_TGT_RATE_P1 False(0) True(1) False(0)\nRPG_AI_RATE_P1 5 50 5\nRPG_TIME_RESET_P1 100",
    "".join(
        f"/sys/bus/pci/devices/0000:3b:00.0/net/eth0/ecn/roce_rp/{line}\n"
        for line in ("clamp_tgt_rate:1", "rpg_ai_rate:50", "rpg_time_reset:100")
    ),
    "rp_clamp_tgt_rate = 1\r\nrp_ai_rate = 0x32\r\nrp_time_reset = 100\r\n",
]


@pytest.fixture
def files(sim):
    (sim.folder / "db.json").write_text(json.dumps(CONFIG, indent=1))
    (sim.folder / "lookup.ini").write_text(LOOKUP)
    (sim.folder / "nic.txt").write_text(MLXCONFIG)


def test_a_switch_imported_is_the_switch_typed(sim, files):
    typed = """switch = { pool = 5000000000; reserve = 2048;
        ecn = { kmin = "100kB"; kmax = "900kB"; pmax = 0.07; };
        pfc = { alpha = 0.25; headroom = 350000; }; };"""
    scenario = incast(4, "2MiB")
    imported = sim.run(scenario + 'switch = { sonic = ["db.json", "lookup.ini"]; };')
    assert imported.digest == sim.run(scenario + typed).digest != sim.run(scenario).digest
    assert imported.stderr == ""
    (sim.folder / "fragment.cfg").write_text(sim.call("import", "db.json", "lookup.ini").stdout)
    assert sim.run(scenario, "preset=fragment.cfg").digest == imported.digest
    (sim.folder / "db.json").unlink()
    assert sim.run(imported.path).digest == imported.digest


@pytest.mark.parametrize(
    ("link", "headroom"),
    [("400G 2m", 150000), ("400G 6m", 350000), ("400G 1km", 350000), ("100G 5m", 50000)],
)
def test_a_port_takes_the_headroom_of_its_rate_and_cable(sim, files, link, headroom):
    rate, cable = link.split()
    settings = (f"topology.rate={rate}", f"topology.delay={cable}", "switch.sonic=lookup.ini")
    assert sim.run(incast(2, 1), *settings).ports().headroom_bytes["leaf0->host0"] == headroom


def test_keys_beside_an_import_win_and_tiers_differ(sim, files):
    scenario = """topology = { leaves = 2; hosts_per_leaf = 1; }; workload = { size = 8; };
        switch = { spine = { sonic = "db.json"; pool = "7MB"; };
                   leaf = { sonic = "db.json"; }; };"""
    pools = sim.run(scenario).table("nodes").set_index("name").shared_pool_bytes
    assert (pools[b"leaf0"], pools[b"spine0"]) == (5e9, 7e6)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"100000"', '"lots"', "green_min_threshold"),
        ('"7"', '"700"', "green_drop_probability"),
        ('"300m"', '"far"', "Ethernet8"),
        ("|ROCE]", "|GONE]", "GONE"),
        ('"3,4"', '"three"', "pfc_enable"),
        ('"ingress"', "ingress", "JSON"),
    ],
)
def test_a_bad_entry_is_refused_with_its_line(sim, files, old, new, said):
    path = sim.folder / "db.json"
    text = path.read_text()
    path.write_text(text.replace(old, new))
    line = text[: text.index(old)].count("\n") + 1
    message = sim.call("import", "db.json", status=2).stderr
    assert f"db.json:{line}:" in message and said in message


def imported(sim, changes, *more):
    """What CONFIG comes to once the entries in `changes` have those fields."""
    sim.write(json.dumps(CONFIG), "db.json")
    process = sim.call("import", "db.json", sim.write(json.dumps(changes), "more.json"), *more)
    return " ".join(process.stdout.split()) + process.stderr


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"wred_green_enable": "false"}, "enabled = true; kmin = 100000;"),
        ({"ecn": "ecn_green_red"}, "enabled = true; kmin = 100000;"),
        ({"ecn": "ecn_yellow_red"}, "enabled = false;"),
        ({"ecn": "ecn_none", "wred_green_enable": "true"}, "drops packets early"),
        ({"green_min_threshold": "0", "green_max_threshold": "0"}, "enabled = false;"),
        ({"green_min_threshold": " 400000"}, "kmin = 400000;"),
        (
            {"ecn_green_min_threshold": "5000", "ecn_green_max_threshold": "7000"},
            "kmin = 5000; kmax = 7000; pmax = 0.07;",
        ),
        ({"ecn_green_mark_probability": "30"}, "pmax = 0.3;"),
    ],
)
def test_a_wred_profile_marks_as_sai_says(sim, fields, said):
    assert said in imported(sim, {"WRED_PROFILE": {"ROCE": fields}})


def test_an_unknown_ecn_mode_is_refused(sim):
    sim.write(json.dumps(CONFIG).replace("ecn_all", "green"), "db.json")
    assert "ROCE: ecn: expected a mode" in sim.call("import", "db.json", status=2).stderr


def test_a_key_for_several_queues_counts_for_each(sim):
    queues = {"Ethernet16,Ethernet24|3-4": {"wred_profile": "UNUSED"}}
    assert "kmin = 1; kmax = 2;" in imported(sim, {"QUEUE": queues})


def test_the_worse_of_a_ports_priority_groups_counts(sim):
    changes = {
        "BUFFER_PROFILE": {"large": {"xoff": "200000"}, "small": {"xoff": "9000"}},
        "BUFFER_PG": {"Ethernet0|3": {"profile": "large"}, "Ethernet0|4": {"profile": "small"}},
    }
    assert '"5m"; headroom = 9000;' in imported(sim, changes)


def test_a_profile_of_the_stock_name_wins_over_the_lookup(sim, files):
    changes = {"BUFFER_PROFILE": {"pg_lossless_400000_5m_profile": {"xoff": "9000"}}}
    said = imported(sim, changes, "lookup.ini")
    assert '"5m"; headroom = 9000;' in said and '"300m"; headroom = 350000;' in said


def test_every_table_of_cables_is_read(sim, files):
    changes = {"CABLE_LENGTH": {"AZURE": {"Ethernet8": "None"}, "MORE": {"Ethernet8": "300m"}}}
    assert '"300m"; headroom = 350000;' in imported(sim, changes, "lookup.ini")


@pytest.mark.parametrize(("shared", "reserve"), [("0", 1216), ("4000000", 9216)])
def test_a_size_holds_no_headroom_that_is_shared(sim, shared, reserve):
    changes = {
        "BUFFER_POOL": {"ingress_lossless_pool": {"xoff": shared}},
        "BUFFER_PROFILE": {"p": {"xon": "9216", "xoff": "8000", "size": "9216"}},
        "BUFFER_PG": {"Ethernet0|3-4": {"profile": "p"}},
    }
    assert f"reserve = {reserve};" in imported(sim, changes)


@pytest.mark.parametrize("text", [MLXCONFIG, *SAME_AS_MLXCONFIG])
def test_a_nic_imported_is_the_nic_typed(sim, text):
    (sim.folder / "nic.txt").write_text(text)
    scenario = incast(3, "16MiB")
    typed = "nic.dcqcn={clamp_tgt_rate=1; rpg_ai_rate=50; rpg_time_reset=100;}"
    imported = sim.run(scenario, "nic.connectx=nic.txt")
    assert imported.digest == sim.run(scenario, "preset=connectx", typed).digest
    assert imported.digest != sim.run(scenario, "preset=connectx").digest and imported.stderr == ""


def test_a_nic_with_dcqcn_off_or_a_bad_value(sim):
    (sim.folder / "nic.txt").write_text(MLXCONFIG + "ROCE_CC_PRIO_MASK_P1 0\n")
    result = sim.run(incast(3, "4MiB"), "nic.connectx=nic.txt")
    assert "nic.txt:7" in result.stderr and result.network["cnps"] == 0
    (sim.folder / "nic.txt").write_text(MLXCONFIG.replace("50", str(2**32)))
    assert re.search(r"nic.txt:4: .*out of range", sim.call("import", "nic.txt", status=2).stderr)


def test_a_long_remark_may_be_cut_within_a_letter(sim):
    clean = sim.call("import", sim.write(MLXCONFIG, "nic.txt")).stdout
    remark = "# " + "字" * 400 + "\n"
    assert sim.call("import", sim.write(MLXCONFIG + remark, "nic.txt")).stdout == clean


REAL = {
    "qos-arista7060x6.json": [
        "WRED_LOSSLESS_Q3: green 131072 to 262144 B, 5%, on 130 queues",
        "WRED_LOSSLESS_Q4: green 131072 to 262144 B, 5%, on 130 queues",
        "kmin = 131072; kmax = 262144; pmax = 0.05;",
    ],
    "qos-arista7800r3a-36dm2-d36-lc.json": [
        "AZURE_LOSSLESS: green 2000000 to 10000000 B, 5%, on 264 queues",
        "kmin = 2000000; kmax = 10000000; pmax = 0.05;",
    ],
    "qos-dell9332.json": [
        "AZURE_LOSSLESS: green 1048576 to 2097152 B, 5%, on 64 queues",
        "kmin = 1048576; kmax = 2097152; pmax = 0.05;",
    ],
    "buffer-arista7800r3a-36dm2-d36-lc.json": [
        "buffer = 6441610000;",
        "shared_headroom = 1582033305;",
        "profiles: 3 # Cables: 18 of 5m",
    ],
    "buffer-ft2-p64.json": [
        "buffer = 164733224;",
        "shared_headroom = 17962880;",
        "profiles: 3 # Cables: 64 of 5m",
    ],
    "buffer-lt2-p32o64.json": [
        "buffer = 164619432;",
        "shared_headroom = 33690560;",
        "profiles: 3 # Cables: 32 of 5m, 56 of 500m, 8 of 30m",
    ],
    "buffers-mellanox4600c-t1-dynamic.json": [
        "ingress_lossless_pool: size absent, xoff absent",
        "profiles: 5 # Cables: 8 of 300m, 36 of 5m, 20 of 40m",
    ],
    "arista7060x6-p32o64.pg_profile_lookup.ini": [
        "lookup rows: 8 ",
        '"400G"; cable = "5m"; headroom = 425958;',
        '"800G"; cable = "5m"; headroom = 724662;',
        '"800G"; cable = "300m"; headroom = 1621536;',
    ],
    "nvidia-sn5600.pg_profile_lookup.ini": [
        "lookup rows: 24 ",
        '"400G"; cable = "5m"; headroom = 250880;',
        '"800G"; cable = "5m"; headroom = 295936;',
        '"800G"; cable = "300m"; headroom = 1189888;',
    ],
}


@needs_samples
@pytest.mark.parametrize("name", REAL)
def test_a_real_configuration_imports_and_runs(sim, name):
    fragment = " ".join(sim.call("import", SAMPLES / name).stdout.split())
    assert [part for part in REAL[name] if part not in fragment] == []
    assert sim.run(incast(3, "1MiB"), f"switch.sonic={SAMPLES / name}").status == "completed"


@needs_samples
def test_a_real_switch_imports_from_four_files(sim):
    names = ["qos-arista7060x6.json", "buffer-lt2-p32o64.json"]
    paths = [*(SAMPLES / name for name in names), *SAMPLES.glob("arista7060x6-p32o64.*.ini")]
    process = sim.call("import", *paths, "--tier", "leaf")
    assert "no headroom" not in process.stderr
    assert '"800G"; cable = "5m"; headroom = 724662;' in " ".join(process.stdout.split())


@pytest.mark.parametrize(
    ("name", "ends"),
    {
        "MIN_TIME_BETWEEN_CNPS": (0, 131071),
        "RPG_BYTE_RESET": (0, 100000, 2**32 - 1),
        "RPG_THRESHOLD": (0, 31),
        "RPG_GD": (0, 15),
        "RPG_AI_RATE": (0, 2**32 - 1),
        "RPG_HAI_RATE": (0, 2**32 - 1),
        "RPG_MIN_RATE": (0, 2**32 - 1),
        "RPG_MAX_RATE": (0, 2**32 - 1),
        "RATE_TO_SET_ON_FIRST_CNP": (0, 2**32 - 1),
    }.items(),
)
def test_a_connectx_runs_at_the_ends_of_mstflints_ranges(sim, name, ends):
    for value in ends:
        path = sim.write(f"{name}_P1 {value}\n", "cx.txt")
        assert f"{name.lower()} = {value}" in sim.call("import", path).stdout
        scenario = 'nic = { connectx = "cx.txt"; }; workload = { kind = "incast"; size = "4MB"; };'
        result = sim.run(star(5) + scenario)
        assert result.flows["completed"] == 4 and result.network["ecn_marks"] > 0


def test_a_threshold_may_have_a_space_before_it(sim):
    """SONiC reads its numbers with stoi, which passes over blanks."""
    profile = {"ecn": "ecn_all", "green_min_threshold": " 166912", "green_drop_probability": "20"}
    tables = {"WRED_PROFILE": {"A": profile | {"green_max_threshold": "1600000 "}}}
    out = sim.call("import", sim.write(json.dumps(tables), "space.json")).stdout
    assert "kmin = 166912;" in out and "kmax = 1600000;" in out


@pytest.mark.parametrize("wrap", [lambda own: own, lambda own: {"type": "hash", "value": own}])
def test_a_dump_of_redis_gives_what_its_tables_do(sim, wrap):
    flat = {f"{name}|{key}": wrap(own) for name in CONFIG for key, own in CONFIG[name].items()}
    whole, dumped = (
        sim.call("import", sim.write(json.dumps(own), "config_db.json")).stdout
        for own in (CONFIG, flat)
    )
    assert dumped == whole and "kmin" in whole


@pytest.mark.parametrize(
    ("text", "name"),
    [("{%- set cable = '5m' %}\n{}", "a Jinja template"), ("<DeviceMiniGraph>", "a minigraph")],
)
def test_sonics_sources_of_a_configuration_are_named(sim, text, name):
    message = sim.call("import", sim.write(text, "buffers.json.j2"), status=2).stderr
    assert f"this is {name}, which is not read" in message
