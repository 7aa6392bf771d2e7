import json
import re

import pytest
from fleets import Fleet
from harness import HEADER, MTU, ROOT, flows, incast, read_table
from test_imports import CONFIG, LOOKUP, MLXCONFIG

FABRIC = "topology = { leaves = 3; hosts_per_leaf = 4; };"
BRIEF = """audit = { incast = { size = "4MiB"; }; large_incast = { size = "512KiB"; };
    all_to_all = { size = "1MiB"; }; all_reduce = { size = "1MiB"; };
    fairness = { size = "64MiB"; }; warm_up = 1; iterations = 1; seeds = { most = 1; }; };"""
# One switch, with the deep pool and the marking of a sound SONiC configuration.
STAR = """topology = { kind = "star"; hosts = 8; delay = "5m"; };
    switch = { pool = "60MB"; pfc = { alpha = 1; }; };"""
# Each test but the long flows is a few packets.
TINY = """audit={incast={size=65536;}; large_incast={size=65536;}; all_to_all={size=65536;};
    all_reduce={size=65536;};}"""
LINE = 50e9 * MTU / (MTU + HEADER)  # bytes of payload a second


def audit(sim, *settings, flags=(), scenario=FABRIC + BRIEF):
    """Returns the checks by name, and the whole under "all"."""
    sets = [word for setting in settings for word in ("--set", setting)]
    if "-o" not in flags and "--static" not in flags:  # tests have many runs in common
        flags = (*flags, "-o", sim.folder.parent / "audits")
    process = sim.call("audit", sim.write(scenario), "--json", *sets, *flags, status=(0, 4))
    whole = json.loads(process.stdout)
    checks = {check["name"]: check for check in whole["checks"]}
    design = {check["name"]: check for check in whole["design"]}
    assert (process.returncode == 4) == any(c["verdict"] == "fail" for c in checks.values())
    return {**checks, **design, "all": whole}


def static(sim, *settings, flags=()):
    return audit(sim, *settings, flags=("--static", *flags))


def troubles(checks):
    return {
        c["name"]: c["verdict"] for c in checks["all"]["checks"] if c["verdict"] in ("warn", "fail")
    }


def test_static_values_are_their_closed_forms(sim):
    checks = static(
        sim, "switch.pool=9MB", "switch.pfc.headroom=200kB", "switch.pfc.shared_headroom=1MB"
    )
    frame, rate = MTU + HEADER, 50e9
    needed = 3 * frame + 84 + rate * 2e-6 + 905 * 64
    rtt = 4 * (2e-6 + (frame + 86) / rate) + 6 * 600e-9 + 2 * 500e-9
    expected = {
        "headroom": 200e3 / needed,
        "worst_headroom": 200e3 / (needed + rate * 600e-9),
        "shared_headroom": 1e6 / (8 * needed),
        "ecn_before_pfc": (4096 + 9e6 / 9) / 1.6e6,
        "ecn_under_load": (4096 + 9e6 / 8 / 2) / 400e3,
        "kmax": 1.6e6 / (rate * rtt),
        "kmin": 400e3 / (rate * rtt),
    }
    assert {name: checks[name]["value"] for name in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "name", "verdict"),
    [
        ("switch.pfc.headroom=170kB topology.uplink_delay=300m", "headroom", "fail"),
        ("preset=infiniband switch.credits.buffer=64kB", "headroom", "fail"),
        (
            "switch.spine.credits={enabled=true;buffer=64000;} switch.leaf.pfc.headroom=9kB",
            "headroom",
            "fail",
        ),
        ("preset=ultra-ethernet switch.ecn.kmax=2MB", "ecn_before_pfc", "fail"),
        ("switch.leaf.pfc.shared_headroom=200kB", "shared_headroom", "warn"),
        ("switch.spine.pfc.shared_headroom=99kB", "shared_headroom", "fail"),
        ("switch.buffer=1MB", "buffer", "fail"),
        ("switch.buffer=64MB switch.pool=64MB", "buffer", "fail"),
        ("switch.leaf.ecn.kmax=30MB", "ecn_before_pfc", "fail"),
        ("switch.ecn.kmin=5MB switch.ecn.kmax=6MB", "ecn_under_load", "warn"),
        ("switch.ecn.kmin=1kB switch.ecn.kmax=50kB", "kmax", "fail"),
        ("switch.ecn.kmin=3MB switch.ecn.kmax=4MB", "kmin", "warn"),
        ("switch.ecn.kmin=9MB switch.ecn.kmax=10MB", "kmin", "fail"),
    ],
)
def test_a_static_fault_is_found_and_its_advice_mends_it(sim, settings, name, verdict):
    assert troubles(static(sim)) == {}
    found = static(sim, *settings.split())[name]
    changes = ["=".join(pair) for pair in re.findall(r"(switch\.\S+) to (\d+kB)", found["advice"])]
    assert found["verdict"] == verdict and changes
    assert static(sim, *settings.split(), *changes)[name]["verdict"] == "pass"


@pytest.mark.parametrize(
    ("settings", "more_room"),
    [
        ("preset=roce", "switch.pfc.alpha=1"),
        ("preset=lossy", "switch.lossy_alpha=8"),
        ("switch.sharing=static", "switch.buffer=1GB"),
        ("preset=ultra-ethernet", "switch.queue_bdps=9"),
        ("switch.credits.enabled=true", "switch.credits.buffer=2MB"),
    ],
)
def test_advice_names_the_key_that_limits_a_port(sim, settings, more_room):
    before, after = (
        static(sim, settings, "switch.ecn.kmax=90MB", *more)["ecn_before_pfc"]
        for more in ((), (more_room,))
    )
    assert f"a higher {more_room.split('=')[0]}" in before["advice"]
    assert after["value"] > 1.5 * before["value"]


def test_a_queue_of_fixed_size_is_full_at_that_size(sim):
    checks = static(sim, "preset=ultra-ethernet")
    assert checks["ecn_before_pfc"]["value"] == pytest.approx(1 / 0.8, rel=1e-4)
    assert checks["ecn_under_load"]["value"] == pytest.approx(1 / 0.2, rel=1e-4)


@pytest.mark.long
def test_a_fabric_with_credits_gets_no_advice_on_pfc(sim):
    checks = audit(sim, "switch.credits={enabled=true;buffer=64000;}")
    assert "switch.credits.buffer" in checks["pauses"]["advice"]
    assert 0 < checks["queue_delay"]["value"] * 50e9 < 4 * 64000  # four lanes feed the queue
    shown = [*checks["all"]["checks"], checks["all"]["admission"]]
    words = [check[key] for check in shown for key in ("title", "evidence", "advice")]
    assert not re.search("pfc|paused|pause threshold", json.dumps(words), re.IGNORECASE)


def test_a_profile_for_ecn_alone_marks(sim):
    answers = ROOT / "tests" / "answers"
    flags = ("--static", "--sonic", answers / "ecn_only.json")
    checks = audit(sim, flags=flags, scenario=(answers / "star.cfg").read_text())
    assert troubles(checks) == {"cnp": "warn"}  # the file gives CNPs no queue of their own
    assert "from 1,600,000 B" in checks["ecn_before_pfc"]["evidence"]


def test_checks_that_do_not_apply_are_skipped_and_missing_marks_fail(sim):
    assert static(sim, "nic.cc=swift")["kmax"]["verdict"] == "skip"
    assert static(sim, "preset=lossy")["headroom"]["verdict"] == "skip"
    assert troubles(static(sim, "switch.spine.ecn.enabled=false")) == {"ecn_before_pfc": "fail"}
    assert audit(sim, "switch.buffer=1MB")["incast"]["verdict"] == "skip"


@pytest.mark.long
def test_every_limit_decides_its_verdict(sim):
    base = (
        "switch.pfc.shared_headroom=9MB",
        "switch.pfc.headroom=9kB",
        "switch.buffer=12MB",
        "nic.ack_timeout=6",
    )
    first = audit(sim, *base, flags=("-o", "out"))["all"]
    runs = set(sim.folder.glob("out/runs/*.h5"))
    names = [check["name"] for check in first["checks"]]
    checks = first["checks"][names.index("headroom") :] + first["design"]
    del checks[1]  # worst_headroom leaves a port that is so short to the check before it
    assert all(check["value"] > 0 for check in checks) and len(checks) == 18
    for crossed, verdict in (((), "pass"), (("warn",), "warn"), (("warn", "fail"), "fail")):
        limits = []
        for check in checks:
            strict, lax = (0.99, 1.01) if check["less_is_better"] else (1.01, 0.99)
            name, value = check["name"], check["value"]
            unit = "s" if check["unit"] == "s" else ""
            limits += [
                f"audit.{name}.{key}={value * (strict if key in crossed else lax):.12f}{unit}"
                for key in ("warn", "fail")
            ]
        judged = audit(sim, *base, *limits, flags=("-o", "out"))
        assert {judged[check["name"]]["verdict"] for check in checks} == {verdict}
        assert judged["all"]["verdict"] == verdict
    assert set(sim.folder.glob("out/runs/*.h5")) == runs


@pytest.mark.long
def test_limits_can_be_lifted_but_not_crossed(sim):
    assert troubles(static(sim, "switch.pfc.headroom=9kB", "audit.headroom.fail=never")) == {
        "headroom": "warn"
    }
    assert troubles(static(sim, "switch.pfc.headroom=99kB", "audit.headroom.warn=0.5")) == {}
    for limit, verdict in (("warn=0.5", "pass"), ("warn=1", "warn"), ("fail=1", "fail")):
        found = static(sim, "switch.pfc.headroom=180kB", f"audit.worst_headroom.{limit}")
        assert found["worst_headroom"]["verdict"] == verdict
    crossed = ("--set", "audit.victim={warn=0.1;fail=0.2;}")
    assert "audit.victim.warn" in sim.call("audit", sim.write(FABRIC), *crossed, status=2).stderr


@pytest.mark.long
def test_the_battery_follows_its_settings(sim):
    shape = "audit={ranks=3; hosts=8; incast={senders=3;}; large_incast={senders=5;};}"
    checks = audit(sim, shape, "workload.dscp=10", flags=("-o", "out"))

    def table(check, name):
        return read_table(sim.folder / "out" / "runs" / f"{checks[check]['run']}.h5", name)

    assert list(table("incast", "flows").size_bytes) == [4 << 20] * 3 * 2
    assert list(table("large_incast", "flows").size_bytes) == [512 << 10] * 5 * 2
    assert {4, 1, 5} == set(table("incast", "flows").src)  # from both leaves in turn
    for check in ("all_to_all", "all_reduce"):
        assert list(table(check, "jobs").ranks) == [3, 3, 2]
        assert set(table(check, "steps").collective_bytes) == {1 << 20}
    victim = sim.folder / "out" / "runs" / f"{checks['victim']['run']}.cfg"
    assert victim.read_text().count('dscp = "10"') == 1


@pytest.mark.long
def test_pfc_alone_keeps_throughput_and_hurts_the_victim(sim):
    checks = audit(sim, "preset=pfc-only", "switch.buffer=8MB")
    assert troubles(checks).items() >= {"victim": "fail", "pauses": "fail"}.items()
    assert checks["incast"]["value"] == pytest.approx(1, abs=0.02)
    assert checks["victim"]["value"] < 0.25 and "nic.cc" in checks["victim"]["advice"]
    sound = audit(sim, "audit.incast.size=8MiB", "audit.warm_up=0")
    assert sound["victim"]["value"] > 0.75 and sound["all"]["verdict"] != "fail"
    rates = [float(r) for r in re.findall(r"[\d.]+", sound["fairness"]["evidence"])[:4]]
    assert 300 < sum(rates) < 402
    assert sound["fairness"]["value"] == pytest.approx(
        sum(rates) ** 2 / 4 / sum(r * r for r in rates), abs=0.002
    )


@pytest.mark.long
def test_a_timid_control_is_blamed_for_lost_throughput(sim):
    checks = audit(sim, "preset=dcqcn-paper")
    assert checks["incast"]["verdict"] == "fail" and "additive_step" in checks["incast"]["advice"]
    assert checks["drops"]["verdict"] == "pass"


@pytest.mark.long
def test_a_stalled_test_fails_whatever_the_limits(sim):
    frozen = 'overrides=({node="host0"; nic={freeze={start="50us";};};})'
    found = audit(sim, frozen, "stall_time=1ms", "audit.incast={warn=0;fail=0;}")["incast"]
    assert found["verdict"] == "fail" and "stalled" in found["evidence"]


def test_each_tier_and_the_nics_come_from_their_files(sim):
    sim.write(json.dumps(CONFIG), "a, b.json")
    sim.write(LOOKUP.replace("350000", "99000"), "lookup.ini")
    sim.write(MLXCONFIG, "nic.txt")
    flags = ("--sonic", "a, b.json", "--sonic", "spine=lookup.ini", "--connectx", "nic.txt")
    checks = static(sim, flags=flags)
    assert "connectx" in checks["all"]["fabric"] and "900,000 B" in checks["kmax"]["evidence"]
    assert re.match(r"spine0\[Ethernet0\]->leaf0 has 99,000 B", checks["headroom"]["evidence"])
    assert "leaf" not in checks["headroom"]["advice"]


def test_it_names_the_nic_and_says_if_that_was_assumed(sim):
    run = sim.run(FABRIC + "workload = { size = 8; };", "routing.kind=adaptive").json["nic"]
    nic = static(sim, "routing.kind=adaptive", flags=("-o", "out"))["all"]["nic"]
    assert nic == {**run, "assumed": True} and "ConnectX DCQCN as shipped" in nic["model"]
    text = sim.call("audit", "case.cfg", "--static", "--set", "routing.kind=adaptive").stdout
    sim.call("report", "out")
    for shown in (text, (sim.folder / "out" / "report.html").read_text()):
        assert f"{nic['model']} (assumed" in shown and nic["implied"][0] in shown
    flags = ("--connectx", sim.write(MLXCONFIG, "nic.txt"))
    assert not static(sim, flags=flags)["all"]["nic"]["assumed"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("flag", "text", "said"),
    [
        ("--sonic", json.dumps(CONFIG), "no headroom in these files"),
        ("--connectx", "USER_PROGRAMMABLE_CC True(1)", "USER_PROGRAMMABLE_CC"),
    ],
    ids=["switch", "nic"],
)
def test_what_was_not_simulated_stands_in_the_verdict(sim, flag, text, said):
    flags = (flag, sim.write(text, "equipment"), "-o", "out")
    found = audit(sim, flags=flags, scenario=incast(3, 1) + BRIEF)["all"]
    assert found["verdict"] == "warn" and said in found["caveats"][0]
    verdict = sim.call("audit", "case.cfg", *flags).stdout.split("\n\n")[-1]
    sim.call("report", "out")
    for shown in (verdict, (sim.folder / "out" / "report.html").read_text()):
        assert "GO only for what was simulated" in shown and said in shown


@pytest.mark.long
def test_too_few_hosts_are_refused(sim):
    assert "at least 4 hosts" in sim.call("audit", sim.write(incast(2, 1)), status=2).stderr
    assert audit(sim, scenario=incast(3, 1) + BRIEF)["victim"]["value"] > 0


@pytest.mark.long
def test_settings_for_100g_fail_at_400g_for_want_of_headroom(sim):
    today = """topology = { leaves = 4; hosts_per_leaf = 8; spines = 8; rate = "100G";
            delay = "5m"; uplink_delay = "100m"; };
        nic = { dcqcn = { min_time_between_cnps = 2; }; };
        switch = { buffer = "32MiB"; pfc = { headroom = "58kB"; };
            ecn = { kmin = "50kB"; kmax = "200kB"; pmax = 0.05; }; };"""
    plan = today.replace("100G", "400G") + BRIEF
    checks = audit(sim, flags=("--baseline", sim.write(today, "today.cfg")), scenario=plan)
    assert checks["all"]["baseline"]["checks"][-3]["fail"] == 4 * checks["queue_delay"]["fail"]
    assert checks["all"]["baseline"]["verdict"] == "pass"
    failed = {name for name, verdict in troubles(checks).items() if verdict == "fail"}
    assert {"headroom", "drops"} <= failed
    assert all("pfc.headroom" in checks[name]["advice"] for name in failed)
    assert troubles(audit(sim, "switch.pfc.headroom=119kB", scenario=plan)).get("drops") is None


def test_a_switchs_file_wins_over_the_plans_tiers(sim):
    sim.write(LOOKUP.replace("350000", "99000"), "lookup.ini")
    own = '{ pfc = { headroom = "1MB"; }; }'
    plan = FABRIC + f"switch = {{ leaf = {own}; spine = {own}; }};"
    assert troubles(audit(sim, flags=("--static", "--sonic", "lookup.ini"), scenario=plan)) == {
        "headroom": "fail"
    }


def test_headroom_is_checked_in_every_class_and_an_override_is_named(sim):
    classes = 'switch.classes=({dscp=[26];}, {name="other"; dscp=[10];})'
    found = static(sim, classes, 'overrides=({class="other"; switch={pfc={headroom=9;};};})')[
        "headroom"
    ]
    assert found["verdict"] == "fail" and "overrides.0.switch.pfc.headroom" in found["advice"]


@pytest.mark.long
def test_a_slow_receiver_is_blamed_for_its_pauses(sim):
    assert "nic.pcie_rate" in audit(sim, "nic.pcie_rate=50G")["pauses"]["advice"]


@pytest.mark.long
def test_an_audit_that_does_not_end_leaves_no_earlier_verdict(sim):
    audit(sim, flags=("-o", "out"))
    flags = (
        "--set",
        "switch.pfc.headroom=5kB",
        "--time-limit",
        "1ms",
        "--set",
        "audit.all_reduce.size=9GiB",
    )
    assert "FAIL  headroom" in sim.call("audit", "case.cfg", "-o", "out", *flags, status=1).stdout
    assert "NO-GO" in sim.call("report", "out").stdout


@pytest.mark.long
def test_each_nic_of_a_server_counts_as_a_host(sim):
    fabric = 'preset = "dgx-h100"; server = { gpus = 4; }; topology = { servers = 2; };'
    text = sim.call("audit", sim.write(fabric + BRIEF), status=(0, 4)).stdout
    assert "8 NICs at 400 Gb/s" in text
    assert re.search(r"one by one get ([\d.]+, ){3}[\d.]+ Gb/s", text)


def test_it_runs_the_scenarios_own_collectives_and_tries_admission(sim):
    scenario = """preset = "dgx-h100"; server = { gpus = 2; }; topology = { servers = 4; };
        nic = { qps = 2; }; workload = { channels = 3; slots = 2; };
        audit = { ranks = 4; seeds = { most = 1; }; warm_up = 0; iterations = 1;
                  fairness = { size = "1MiB"; }; incast = { size = "1MiB"; };
                  large_incast = { size = "1MiB"; };
                  all_to_all = { size = "1MiB"; }; all_reduce = { size = "1MiB"; }; };"""
    arguments = ("audit", sim.write(scenario), "--json", "-o", "kept")
    found = json.loads(sim.call(*arguments, status=(0, 4)).stdout)
    check = next(own for own in found["checks"] if own["name"] == "all_reduce")
    text = (sim.folder / "kept" / "runs" / f"{check['run']}.cfg").read_text()
    assert "8 GPUs in groups of 4" in check["evidence"] and "nvlink" not in text
    assert all(
        re.search(rf'{key} = "?{value}', text) for key, value in [("channels", 3), ("qps", 2)]
    )
    assert found["admission"]["verdict"] == "pass" and "0 pauses" in found["admission"]["evidence"]
    for limit in ("warn", "fail"):
        strict = sim.call(*arguments, "--set", f"audit.admission.{limit}=2", status=(0, 4))
        assert json.loads(strict.stdout)["admission"]["verdict"] == limit
        assert json.loads(strict.stdout)["verdict"] == found["verdict"]


def test_dctcps_marks_are_checked(sim):
    assert (
        static(sim, "nic.cc=dctcp", "switch.ecn.kmin=100MB")["ecn_before_pfc"]["verdict"] == "fail"
    )


@pytest.mark.long
@pytest.mark.parametrize("flaw", ["loss = 0.01", "ber = 3e-7"])
def test_the_ideal_fabric_loses_nothing(sim, flaw):
    lossy = f'overrides = ({{ link = "leaf*"; {flaw}; }}); nic = {{ ack_timeout = 8; }};'
    assert audit(sim, scenario=FABRIC + BRIEF + lossy)["all_reduce"]["value"] < 0.5


def result_of(sim, run, table):
    return read_table(sim.folder / "out" / "runs" / f"{run}.h5", table)


@pytest.mark.long
def test_a_cold_burst_is_not_timed_and_bad_settings_still_fail_warm(sim):
    burst = (TINY, "audit.large_incast.size=4MiB")
    cold = audit(sim, *burst, "audit.warm_up=0", scenario=STAR + BRIEF)["large_incast"]
    warm = audit(sim, *burst, flags=("-o", "out"), scenario=STAR + BRIEF)["large_incast"]
    assert cold["verdict"] != "pass" and warm["verdict"] == "pass"
    flows = result_of(sim, warm["run"], "flows").sort_values("start_ps")
    assert len(flows) == 14 and flows.groupby("src").qp.nunique().max() == 1
    least = 7 * (4 << 20) / LINE * 1e12
    assert warm["value"] == pytest.approx(least / flows.fct_ps[7:].max(), rel=0.01)
    assert cold["value"] == pytest.approx(least / flows.fct_ps[:7].max(), rel=0.01)
    harsh = ("nic.dcqcn.rate_to_set_on_first_cnp=20000", "audit.iterations=2", "audit.warm_up=2")
    assert audit(sim, *burst, *harsh, scenario=STAR + BRIEF)["large_incast"]["verdict"] == "fail"


@pytest.mark.long
def test_seeds_are_added_only_while_a_limit_is_within_reach(sim):
    sizes = (TINY, "audit.large_incast.size=4MiB", "audit.warm_up=0", "audit.fairness.size=1MiB")
    limits = [f"audit.{name}={{warn=0;fail=0;}}" for name in ("fairness", "large_incast")]
    settings = (*sizes, *limits, "audit.seeds={least=2;most=4;}")
    kept = {"flags": ("-o", "out"), "scenario": STAR + BRIEF}
    clear = audit(sim, *settings, **kept)["large_incast"]
    least, most = clear["seeds"]["least"], clear["seeds"]["most"]
    assert clear["seeds"]["count"] == 2 and not clear["seeds"]["undecided"]
    assert least < most and clear["value"] == pytest.approx((least + most) / 2)
    settings += (f"audit.large_incast.warn={clear['value']}",)
    near = audit(sim, *settings, **kept)
    assert near["large_incast"]["seeds"]["count"] == 4 and near["incast"]["seeds"]["count"] == 2
    assert near["large_incast"]["seeds"]["undecided"]
    sets = [word for setting in settings for word in ("--set", setting)]
    text = sim.call("audit", "case.cfg", "-o", "out", *sets).stdout
    assert re.search(r"% to [\d.]+% over 4 seeds, which leaves the verdict undecided", text)
    assert "1 of them undecided\nUndecided: large_incast" in text
    frugal = audit(sim, *settings, "audit.traffic=100MiB", **kept)["large_incast"]["seeds"]
    assert frugal["count"] == 2 and frugal["undecided"]
    tables = [read_table(path, "flows") for path in sim.folder.glob("out/runs/*.h5")]
    assert len({own.dst[0] for own in tables if set(own.size_bytes) == {4 << 20}}) == 4


def test_the_least_seeds_cannot_be_more_than_the_most(sim):
    crossed = ("--set", "audit.seeds={least=3;most=2;}")
    assert "seeds.most" in sim.call("audit", sim.write(FABRIC), *crossed, status=2).stderr


def marking(kmin, kmax, pmax):
    return f"switch.ecn={{kmin={kmin};kmax={kmax};pmax={pmax};}}"


@pytest.mark.long
@pytest.mark.parametrize(
    ("kmin", "kmax", "pmax", "verdict"),
    [
        (150_000, 1_500_000, 1, "pass"),
        (1 << 20, 2 << 20, 0.05, "pass"),
        (10**6, 25 * 10**6, 0, "fail"),
    ],
    ids=["cumulus", "sonic", "dead"],
)
def test_the_queue_under_load_settles_where_marking_holds_it(sim, kmin, kmax, pmax, verdict):
    settings = (TINY, marking(kmin, kmax, pmax), "audit.fairness.size=512MiB")
    checks = audit(sim, *settings, scenario=STAR + BRIEF)
    delay = checks["queue_delay"]
    assert delay["verdict"] == verdict and (checks["kmin"]["verdict"] == "fail") == (pmax == 0)
    assert "leaf0->host0" in delay["evidence"]
    least, most = (kmin / 4, kmax) if pmax else (kmax / 2, 60e6)
    assert least < delay["value"] * 50e9 < most


@pytest.mark.parametrize(("rate", "cable"), [(100e9, "5m"), (400e9, "5m"), (400e9, "500m")])
def test_marking_must_start_within_two_of_nccls_windows_on_any_fabric(sim, rate, cable):
    def kmin(*thresholds):
        fabric = (f"topology.rate={rate / 1e9:.0f}G", f"topology.delay={cable}")
        checks = static(sim, *fabric, marking(*thresholds))
        assert checks["queue_delay"]["fail"] == pytest.approx((8 << 20) * 8 / rate)
        return checks["kmin"]

    assert kmin(2 * 10**6, 10**7, 0.05)["verdict"] != "fail"
    dead = kmin(10**6, 25 * 10**6, 0)
    assert dead["verdict"] == "fail" and "pmax above 0" in dead["advice"]


@pytest.mark.long
def test_the_design_is_of_the_scenarios_own_job_and_not_in_the_verdict(sim):
    """Pinned routes put both flows on one of two spines, so each gets half of its link."""
    scenario = "topology = { leaves = 2; hosts_per_leaf = 4; spines = 2; };"
    scenario += 'routing = { kind = "pinned"; };' + BRIEF
    one = 100e6 / LINE
    apart = scenario + flows((0, 4, "100MB"), (1, 5, "100MB"))
    together = scenario + flows((0, 4, "100MB"), (2, 6, "100MB"))
    kept = ("-o", "out")
    lax = (TINY, "audit.fairness={warn=0;fail=0;}", "audit.victim={warn=0;fail=0;}")
    for text, times in ((apart, [one, one, 2 * one]), (together, [2 * one, one, 2 * one])):
        found = audit(sim, *lax, "audit.load_balancing.fail=0.6", flags=kept, scenario=text)
        cases = found["load_balancing"]["cases"] + found["outage"]["cases"][1:]
        assert [case["step_time_s"] for case in cases] == pytest.approx(times, rel=0.01)
        assert found["load_balancing"]["value"] == pytest.approx(times[1] / times[0], rel=0.01)
        assert found["outage"]["value"] == pytest.approx(times[0] / times[2], rel=0.01)
    assert [case["label"] for case in cases] == ["pinned", "adaptive", "spine0 out"]
    assert found["load_balancing"]["verdict"] == "fail" and found["all"]["verdict"] != "fail"
    text = sim.call("audit", "case.cfg", *kept, "--set", TINY, status=(0, 4)).stdout
    assert re.search(r"Design.*\n  WARN  load_balancing.*\n.*scenario's flows job.* assumed", text)
    named = audit(sim, TINY, "audit.load_balancing.best=spray", flags=kept, scenario=together)
    assert "with spray" in named["load_balancing"]["evidence"]
    assert "assumed" not in named["load_balancing"]["evidence"]
    job = audit(sim, TINY, "audit.load_balancing.best=te", flags=kept, scenario=together)["outage"]
    assert job["job"] == "the battery's all-reduce (this routing needs packets)"
    endless = scenario + 'workload = { size = "1TiB"; slice = "1KiB"; };'
    job = audit(sim, TINY, "audit.job_time_limit=1ms", flags=kept, scenario=endless)["outage"]
    assert job["job"] == "the battery's all-reduce (the scenario's job is too long to simulate)"


@pytest.mark.long
@pytest.mark.long
@pytest.mark.parametrize(("links", "speed"), [(2, 0.5), (1, 0)])
def test_with_one_spine_the_busiest_link_goes_out(sim, links, speed):
    shape = f'topology={{leaves=2;spines=1;parallel_links={links};delay="5m";}}'
    found = audit(sim, TINY, shape, "routing.kind=adaptive", "audit.all_reduce.size=4MiB")
    assert re.fullmatch(r"(leaf.->spine0|spine0->leaf.) out", found["outage"]["cases"][1]["label"])
    assert found["outage"]["value"] == pytest.approx(speed, rel=0.15)
    assert ("cannot end" in found["outage"]["evidence"]) == (links == 1)
    assert found["load_balancing"]["verdict"] == "skip"


def test_the_text_groups_places_by_reason_and_counts_the_rest(sim):
    fleet = Fleet(leaves=2, hosts_per_leaf=8)
    for number, port in enumerate(fleet.switches["leaf0"]["PORT"].values()):
        port["mtu"] = "1500"
        fleet.switches["leaf1"]["PORT"][f"Ethernet{8 * number}"]["mtu"] = str(2000 + number)
    text = sim.call("audit", sim.write(fleet.write(sim.folder)), "--static", status=4).stdout
    lines = text.split("FAIL  mtu")[1].split("->")[0].splitlines()[2:-1]
    first = ", ".join(f"leaf0 Ethernet{8 * number}" for number in range(6))
    assert lines[0].startswith(f"        at {first} and 4 more: ") and len(lines) == 6
    assert lines[1].startswith("        at leaf1 Ethernet0: ") and "at 6 more" in lines[5]


@pytest.mark.long
def test_the_ideal_fabric_has_none_of_the_ports_own_settings(sim):
    fleet = Fleet()
    for profile in fleet.switches["leaf0"]["BUFFER_PROFILE"].values():
        profile["dynamic_th"] = "-8"
    found = audit(sim, TINY, flags=("-o", "out"), scenario=fleet.write(sim.folder) + BRIEF)
    runs = sim.folder / "out" / "runs"
    ideal = (runs / f"{found['outage']['cases'][0]['run']}.cfg").read_text()
    assert "devices" in (runs / f"{found['incast']['run']}.cfg").read_text()
    assert not re.search("devices|fleet|alpha", ideal)


def test_a_hybrid_audit_confirms_by_packets_what_does_not_clearly_pass(sim):
    lenient = 'audit.all_to_all={size="1MiB"; warn="1%"; fail="1%";}', "audit.pauses.warn=never"
    checks = audit(sim, *lenient, "audit.all_reduce.warn=200%", flags=["--hybrid"])
    assert "at hybrid fidelity" in checks["all_to_all"]["evidence"]
    assert checks["all_reduce"]["verdict"] == "warn"
    assert checks["all_reduce"]["run"] == audit(sim)["all_reduce"]["run"]


def test_evidence_from_a_seed_that_is_unlike_the_mean_says_so(sim):
    sizes = "audit.all_to_all.size=8MiB", "audit.all_reduce.size=8MiB", "audit.warm_up=0"
    checks = audit(sim, *sizes, "nic.cc=none", "switch.buffer=4MB", "audit.seeds={least=2;most=2;}")
    told = []
    for check in checks["all"]["checks"]:
        if check.get("seeds") and check["seeds"]["count"] == 2:
            # Each of two seeds is half of their range from the mean.
            is_far = (check["seeds"]["most"] - check["seeds"]["least"]) / 2 > 0.1 * check["value"]
            told.append(check["evidence"].startswith("on one seed, "))
            assert told[-1] == is_far
    assert any(told) and not all(told)
