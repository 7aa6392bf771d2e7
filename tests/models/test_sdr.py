"""SDR, with chosen losses against closed forms, and with random ones against its promises."""

import itertools
import json
import random
import subprocess
import sys

import pytest
from harness import HEADER, KIB, MIB, MTU, ROOT, SEEDS, drop, flows, incast, sites, star
from pytest import approx

SCHEMES = ["sdr_rto", "sdr_nack", "sdr_mds", "sdr_xor"]
OUT, BACK = "border0->border1", "border1->border0"
RTT = 2 * (1e-3 + 6.9e-6) + 0.4e-6
CHUNK = 16 * (MTU + HEADER) * 8 / 400e9  # seconds
ORACLE = ROOT.parent / "shared" / "tools" / "sdr_model.py"


def write(sim, scheme, size, *settings, more="", delay="1ms", **options):
    scenario = sites(delay=delay) + flows((0, 1, size)) + more
    return sim.run(
        scenario, f"nic.wan.reliability={scheme}", "nic.wan.cc=none", *settings, **options
    )


@pytest.mark.parametrize("scheme", SCHEMES)
def test_without_loss_only_parity_costs(sim, scheme):
    result = write(sim, scheme, "16MiB")
    parity = 64 if scheme in ("sdr_mds", "sdr_xor") else 0
    # The last submessage is whole before its parity comes.
    assert result.time == approx((256 + parity * 7 / 8) * CHUNK + RTT, abs=1e-6)
    network = result.network
    assert network["parity_bytes"] == network["wasted_bytes"] == parity * 64 * KIB
    assert network["resent_bytes"] == network["retransmits"] == network["timeouts"] == 0


@pytest.mark.parametrize("chunk", [0, 100, 255])
@pytest.mark.parametrize("packet", [0, 15])
def test_a_lost_chunk_costs_its_timeout(sim, chunk, packet):
    lost = drop(OUT, 16 * chunk + packet + 1)
    result = write(sim, "sdr_rto", "16MiB", "nic.sdr.keep_bits=false", more=lost)
    assert result.time == approx((chunk + 2) * CHUNK + 3 * RTT + RTT, abs=3e-6)
    assert result.network["resent_bytes"] == 64 * KIB and result.network["timeouts"] == 1
    assert result.network["wasted_bytes"] == 60 * KIB


@pytest.mark.parametrize("lost", [[1], [1600], [4096], list(range(4000, 4097))], ids=range(4))
def test_a_nack_mends_a_loss_in_one_round_trip(sim, lost):
    result = write(sim, "sdr_nack", "16MiB", more=drop(OUT, *lost))
    assert result.time == approx(lost[-1] / 16 * CHUNK + 50e-6 + 2 * RTT, abs=12e-6)
    assert result.network["resent_bytes"] == len({(n - 1) // 16 for n in lost}) * 64 * KIB
    assert result.network["timeouts"] == 0


@pytest.mark.parametrize(
    "second",
    ['{ link = "border1->border0"; drop = [2]; }', '{ link = "leaf0->border0"; drop = [1025]; }'],
)
def test_a_lost_nack_or_resend_costs_one_more(sim, second):
    """The second reply after a loss in the last chunk of two is the NACK."""
    size, first = ("128KiB", 20) if "border1" in second else ("4MiB", 1009)
    more = f'overrides = ({{ link = "{OUT}"; drop = [{first}]; }}, {second});'
    result = write(sim, "sdr_nack", size, more=more)
    assert result.time == approx(3 * RTT + 100e-6, abs=100e-6) and result.network["timeouts"] == 0


@pytest.mark.parametrize(("keep", "copies"), [("true", 2), ("false", 3)])
def test_kept_bits_add_copies_up(sim, keep, copies):
    result = write(sim, "sdr_rto", "64KiB", f"nic.sdr.keep_bits={keep}", more=drop(OUT, 3, 16 + 5))
    assert result.time == approx((3 * copies - 2) * RTT, rel=0.01)


def test_a_lost_ack_is_made_good_by_the_next(sim):
    result = write(sim, "sdr_rto", "16MiB", more=drop(BACK, *range(10, 42)))
    assert result.network["resent_bytes"] == 0


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_lost_last_word_is_said_again(sim, scheme):
    replies = 9 if scheme in ("sdr_mds", "sdr_xor") else 1
    result = write(sim, scheme, "64KiB", more=drop(BACK, *range(1, replies + 1)))
    assert result.time == approx(4 * RTT, rel=0.02) and result.flows["bytes"] == 64 * KIB
    assert result.network["late_packets"] >= 16


def decodes(scheme, k, m, lost):
    """From the definitions: by counting, and by solving the parity equations over GF(2)."""
    if scheme == "sdr_mds":
        return len(lost) <= m
    rows = [1 << i for i in range(k)] + [sum(1 << j for j in range(i, k, m)) for i in range(m)]
    basis = []
    for row in (row for i, row in enumerate(rows) if i not in lost):
        for known in basis:
            row = min(row, row ^ known)
        basis += [row] if row else []
    return len(basis) == k


@pytest.mark.parametrize("scheme", ["sdr_mds", "sdr_xor"])
@pytest.mark.parametrize(
    ("k", "m", "data"), [(4, 2, 4), (5, 3, 5), (3, 1, 3), (2, 3, 2), (8, 3, 4)]
)
def test_a_code_recovers_exactly_the_patterns_that_it_should(sim, scheme, k, m, data):
    """Every pattern, each in a message of its own. No fallback begins before all have gone."""
    count = data + m
    patterns = [c for n in range(count + 1) for c in itertools.combinations(range(count), n)]
    lost = [i * count + chunk + 1 for i, pattern in enumerate(patterns) for chunk in pattern]
    messages = flows(*[(0, 1, data * MTU - 5, f"{2 * i}us") for i in range(len(patterns))])
    settings = [
        f"nic.sdr.k={k}",
        f"nic.sdr.m={m}",
        "nic.sdr.chunk=4KiB",
        f"nic.reliability={scheme}",
    ]
    rows = (
        sim.run(sites() + messages + drop(OUT, *lost), *settings).table("flows").sort_values("id")
    )
    expected = [decodes(scheme, data, m, pattern) for pattern in patterns]
    assert (rows.fallbacks == 0).tolist() == expected == (rows.slowdown < 1.01).tolist()
    assert rows.retransmits.tolist() == [0 if ok else data for ok in expected]


def test_a_fallback_begins_a_round_trip_after_the_end(sim):
    nine_chunks = drop(OUT, *range(1, 9 * 16, 16))
    result = write(sim, "sdr_mds", "4MiB", more=nine_chunks)
    assert result.time == approx((80 + 32) * CHUNK + 3 * RTT, abs=4e-6)
    assert (result.network["fallbacks"], result.network["resent_bytes"]) == (1, 2 * MIB)


def test_a_slow_encoder_sets_the_pace(sim):
    result = write(sim, "sdr_xor", "16MiB", "nic.sdr.encode_rate=100Gbps")
    assert result.time == approx(14 * MIB * 8 / 100e9 + 40 * CHUNK + RTT, abs=2e-6)


def test_decoding_takes_time_only_after_a_loss(sim):
    slow = "nic.sdr.decode_rate=10Mbps"  # longer than all its copies' timeouts
    assert write(sim, "sdr_mds", "2MiB", slow).time == approx(32 * CHUNK + RTT, abs=1e-6)
    result = write(sim, "sdr_mds", "2MiB", slow, more=drop(OUT, 7))
    assert result.time == approx(33 * CHUNK + RTT + 2 * MIB * 8 / 10e6, abs=1e-6)


STREAM = """workload = { op = "sendrecv"; size = "256KiB"; library = "nccl"; channels = 1;
                         slots = 4096; slice = "4KiB"; };"""


@pytest.mark.parametrize("slots", [4, 16])
def test_slots_limit_the_messages_under_way(sim, slots):
    scenario = sites(delay="1ms") + STREAM
    free = sim.run(scenario, "nic.reliability=sdr_rto")
    result = sim.run(scenario, "nic.reliability=sdr_rto", f"nic.sdr.slots={slots}")
    assert result.time - free.time == approx((free.flows["count"] / 2 / slots - 1) * RTT, rel=0.01)


def strays(sim, generations, **options):
    """A duplicate comes up to 15 round trips late, and each of those uses the one slot again."""
    scenario = sites(delay="10us", duplicate=0.5, stray_delay="500us") + STREAM
    settings = ["nic.reliability=sdr_rto", "nic.sdr.slots=1", f"nic.sdr.generations={generations}"]
    return sim.run(scenario, *settings, **options)


def test_a_packet_of_an_old_generation_changes_nothing(sim):
    result = strays(sim, 32, flags=["--verify"])
    assert result.flows["bytes"] == 512 * KIB and result.network["late_packets"] > 20
    assert result.network["retransmits"] == 0


def test_too_few_generations_fail_the_job(sim):
    assert "a late packet landed in a newer message" in strays(sim, 2, status=3).stderr


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_dead_link_fails_the_job_with_its_reason(sim, scheme):
    result = write(sim, scheme, "100kB", "topology.wan.loss=1", "nic.sdr.copies=5", status=3)
    assert result.status == "failed" and "sent nic.sdr.copies times" in result.stderr
    assert result.network["resent_bytes"] == 4 * 100000


def test_a_message_of_too_many_chunks_fails_with_its_reason(sim):
    result = write(sim, "sdr_rto", "16TiB", "nic.sdr.chunk=4KiB", status=3)
    assert "raise nic.sdr.chunk" in result.stderr


def test_a_queue_is_not_taken_for_a_loss(sim):
    """Two senders into one link, whose queue comes to ten times the idle RTT."""
    scenario = sites(4, delay="50us") + flows(*[(i, 4 + i, "48MiB") for i in range(2)])
    for scheme in ("sdr_rto", "sdr_nack"):
        settings = [f"nic.reliability={scheme}", "nic.cc=none", "switch.border.buffer=200MB"]
        result = sim.run(scenario, *settings, "nic.sdr.min_timeout=1us")
        assert result.network["resent_bytes"] == 0 < result.network["max_queue_bytes"] - 40 * MIB


def test_dcqcn_runs_over_it(sim):
    scenario = star(4) + flows(*[(i, 3, "8MiB") for i in range(3)])
    queues = [
        sim.run(scenario, "nic.reliability=sdr_nack", f"nic.cc={cc}").network["max_queue_bytes"]
        for cc in ("none", "dcqcn")
    ]
    assert queues[1] < queues[0] / 2


def test_settings_of_other_schemes_are_warned_of(sim):
    idle = ["nic.sdr.k=4", "nic.sdr.nack_delay=1ms", "nic.wan.ack_timeout=9"]
    warnings = write(sim, "sdr_rto", 1, *idle).stderr
    assert all(f"{setting.split('=')[0]}: has no effect" in warnings for setting in idle)


@pytest.mark.parametrize("seed", range(2 * SEEDS))
def test_every_message_completes_once_or_fails_with_a_reason(sim, seed):
    """--verify checks that each byte is delivered once, and that no packet is unaccounted for."""
    draw = random.Random(seed)
    wan = {"delay": draw.choice(["20us", "1ms"]), "loss": draw.choice([0, 0.01, 0.1, 0.3])}
    wan |= {"reorder": draw.choice([0, 0.3]), "duplicate": draw.choice([0.01, 0.3])}
    wan |= {"stray_delay": draw.choice(["2us", "300us", "9ms"]), "burst": draw.choice([1.5, 40])}
    sdr = {"chunk": draw.choice([4096, 20000]), "keep_bits": draw.choice(["true", "false"])}
    sdr |= {"k": draw.randint(1, 9), "m": draw.randint(1, 4), "slots": draw.choice([2, 1024])}
    sdr |= {"copies": draw.choice([4, 255, 255]), "decode_rate": draw.choice(["1Gbps", "auto"])}
    settings = [f"nic.sdr.{key}={value}" for key, value in sdr.items()]
    settings += [f"nic.wan.reliability={SCHEMES[seed % 4]}", f"seed={seed}"]
    settings += [f"cut.policy={draw.choice(['off', 'off', 'fair', 'smallest'])}"]
    size, op = draw.randint(4, 400000), draw.choice(["all_to_all", "all_reduce"])
    job = f'workload = {{ op = "{op}"; size = {size}; steps = 2; slice = "30kB"; }};'
    result = sim.run(sites(2, **wan) + job, *settings, flags=["--verify"], status=(0, 3))
    threads = ["--threads", 2] if seed % 2 else ["--threads", 1]
    assert (
        sim.run(sites(2, **wan) + job, *settings, flags=threads, status=(0, 3)).digest
        == result.digest
    )
    if result.status == "completed":
        assert result.flows["bytes"] == 2 * size * (3 if op == "all_to_all" else 6)
        assert result.flows["completed"] == result.flows["count"]
    else:
        assert result.status == "failed" and (sdr["copies"] == 4 or sdr["slots"] == 2)
        assert "nic.sdr.copies" in result.stderr or "nic.sdr.generations" in result.stderr


@pytest.mark.long
@pytest.mark.skipif(not ORACLE.exists(), reason="the model is not here")
@pytest.mark.parametrize("scheme", SCHEMES)
def test_means_agree_with_the_model_away_from_the_published_points(sim, scheme):
    model = "--mib 2 --drop 0.006 --rtt-ms 8 --chunk 32768 -k 10 -m 2 --keep-bits --json --scheme"
    command = [sys.executable, ORACLE, *model.split(), scheme[4:], "--samples", "20000"]
    expected = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    settings = ["topology.wan.loss=0.006", "workload.steps=2000", "nic.sdr.chunk=32KiB"]
    result = write(sim, scheme, "2MiB", *settings, "nic.sdr.k=10", "nic.sdr.m=2", delay="4ms")
    assert result.flows["slowdown"]["mean"] == approx(expected["mean"], rel=0.05)


def test_a_slow_first_chunk_is_not_taken_for_a_lost_one(sim):
    scenario = sites(8, delay="100us") + 'workload = { op = "all_to_all"; size = "1MiB"; };'
    network = sim.run(scenario, "nic.reliability=sdr_nack", "nic.cc=none").network
    assert network["resent_bytes"] == 0 < network["max_queue_bytes"] - MIB


@pytest.mark.parametrize("control", ["swift", "hpcc", "timely", "dctcp", "nscc", "rccc"])
def test_any_congestion_control_acts_as_it_does_on_a_reliable_connection(sim, control):
    scenario = f'nic = {{ cc = "{control}"; }};' + incast(8, "4MB")
    reliable, sdr = sim.run(scenario), sim.run(scenario, "nic.reliability=sdr_nack")
    assert sdr.stderr == "" and sdr.time == pytest.approx(reliable.time, rel=0.01)
    assert sdr.network["max_queue_bytes"] == pytest.approx(
        reliable.network["max_queue_bytes"], rel=0.05
    )


@pytest.mark.parametrize("control", ["swift", "dctcp", "rccc"])
def test_a_window_that_is_lost_whole_opens_again(sim, control):
    scenario = star(2) + flows((0, 1, "4MB")) + drop("host0", *range(3, 200))
    settings = f"nic.cc={control}", "nic.reliability=sdr_rto", "nic.sdr.chunk=2MiB"
    assert sim.run(scenario, *settings, flags=["--verify"]).status == "completed"


@pytest.mark.parametrize("scheme", ["sdr_rto", "sdr_nack"])
def test_a_sender_without_credit_asks_for_some_to_resend(sim, scheme):
    scenario = """nic = { cc = "rccc"; }; overrides = ({ link = "host1"; loss = 0.01; });
        workload = { kind = "incast"; senders = 1; size = "1kB"; steps = 1000; };"""
    result = sim.run(star(2) + scenario, f"nic.reliability={scheme}")
    assert result.status == "completed" and result.network["retransmits"] > 1
