"""Nothing damaged is left under a final name, or read as if it were whole."""

import random
import resource
import signal
import subprocess

import h5py
import pytest
from harness import LOOMSIM, ROOT, SEEDS, incast, wait_until

READING = [
    "run", "report", "export", "diagnose", "counters", "delays", "forecast", "topology",
    "audit --static", "sweep --vary seed=1,2 -o out", "tune -o out", "scan -b 1K -e 1K",
]  # fmt: skip
WRITING = [
    "run case.cfg", "report good.h5", "export good.h5", "export good.h5 --format perfetto",
    "export good.h5 --format pcap", "export good.h5 --format ns3-fct", "init", "topology case.cfg",
]  # fmt: skip


@pytest.fixture
def good(sim):
    path = sim.run(incast(4, "1MiB"), "record.packets=host1").path
    return path.rename(sim.folder / "good.h5")


@pytest.mark.parametrize("command", READING)
def test_every_command_refuses_a_damaged_foreign_or_newer_file(sim, good, command):
    (sim.folder / "cut.h5").write_bytes(good.read_bytes()[:9000])
    with h5py.File(sim.folder / "foreign.h5", "w") as file:
        file["flows"] = [1, 2, 3]
    with h5py.File(good, "r+") as file:
        file.attrs["format_version"] = 2
    name, *flags = command.split()
    for path, message in [
        ("cut.h5", "damaged"),
        ("foreign.h5", "not a loomsim result"),
        ("good.h5", "format version 2"),
    ]:
        process = sim.call(name, path, *flags, status=2)
        assert process.stdout == "" and path in process.stderr and message in process.stderr


def test_a_changed_byte_in_the_scenario_shows(sim, good):
    good.write_bytes(good.read_bytes().replace(b"mtu = 4096", b"mtu = 4092"))
    assert "damaged" in sim.call("run", good, status=2).stderr


@pytest.mark.long
def test_a_changed_byte_is_refused_or_harmless(sim, good):
    commands = [("export", good, "--table", table) for table in ("flows", "packets")]
    commands.append(("diagnose", good))
    data, rng = good.read_bytes(), random.Random(1)
    expected, refusals = [sim.call(*command).stdout for command in commands], 0
    for _ in range(2 * SEEDS):
        changed = bytearray(data)
        for _ in range(3):
            changed[rng.randrange(8, len(data))] ^= 1 << rng.randrange(8)
        good.write_bytes(changed)
        for command, clean in zip(commands, expected, strict=True):
            process = sim.call(*command, status=(0, 2))
            assert "damaged" in process.stderr if process.returncode else process.stdout == clean
            refusals += process.returncode != 0
    assert refusals > 0


@pytest.mark.parametrize("command", WRITING)
def test_a_full_disk_leaves_no_file(sim, good, command):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    said = sim.call(*command.split(), "-o", "out.dot", status=1, preexec_fn=fill).stderr
    assert "File too large" in said and not list(sim.folder.glob("out*"))


def test_kill_9_keeps_the_earlier_result(sim, good):
    before = good.read_bytes()
    process = sim.start("run", sim.write(incast(8, "1TiB")), "-o", good)
    wait_until(lambda: any(draft.stat().st_size for draft in sim.folder.glob("good.h5.part-*")))
    process.kill()
    process.communicate()
    assert process.returncode == -signal.SIGKILL and good.read_bytes() == before


def test_a_closed_pipe_loses_no_result(sim, good):
    command = [LOOMSIM, "run", "case.cfg", "-o", "out.h5"]
    with subprocess.Popen(command, cwd=sim.folder, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert sim.call("export", "out.h5").stdout == sim.call("export", good).stdout


@pytest.mark.parametrize("command", ["report", "export", "diagnose", "topology", "run"])
def test_format_1_opens(sim, command):
    name, *flags = command.split()
    process = sim.call(name, ROOT / "tests" / "format1.h5", *flags)
    assert process.stdout or (sim.folder / "report.html").stat().st_size
