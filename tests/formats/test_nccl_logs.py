"""What nccl-tests prints and writes, by its util.cu, and what launchers and NCCL add to that."""

import json

import pytest
from harness import MIB, servers, warnings_of
from pytest import approx

HEAD = """# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 8 maxBytes 16 step: 2(factor) agg iters: 1 validation: 1 graph: 0
#  Rank  0 Group  0 Pid 100 on       7box device  0 [0000:10:00] NVIDIA H100 80GB HBM3
#  Rank  1 Group  0 Pid 101 on       box1 device  0 [0000:10:00] NVIDIA H100 80GB HBM3
"""
COLUMNS = "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
START, RESULT = "16777216 4194304 float sum -1", "    402.8   41.65   41.65       0"
LAST = "1073741824 268435456 float sum -1  23891 44.94 44.94 0  23891 44.94 44.94 0\n"
CLEAN = HEAD + COLUMNS + START + RESULT + RESULT + "\n" + LAST
ROWS = [(16 * MIB, 402.8e-6, 41.65), (1024 * MIB, 23891e-6, 44.94)]
INFO = "7box:100:100 [0] NCCL INFO AllReduce: opCount 3 count 4194304 datatype 7 [nranks=2]\n"
WARN = "\n[2026-01-05 10:00:00] box1:101:140 [0] misc/socket.cc:49 NCCL WARN 4 retries\n"


def scan(sim, log, status=0):
    scenario = sim.write(servers(2) + 'fidelity = "flow";', "scan.cfg")
    return sim.call("scan", scenario, "--log", sim.write(log, "a.log"), "--json", status=status)


def rows_of(process):
    (own,) = json.loads(process.stdout)["scans"]
    points = own["points"]
    return [
        approx((p["size_bytes"], p["measured_time_s"], p["measured_busbw_GBps"])) for p in points
    ]


def labelled(label):
    return "".join(label + line for line in CLEAN.splitlines(keepends=True))


def as_json(gpus=1, time="time", **config):
    devices = [
        {"rank": host * gpus, "group": 0, "hostname": f"box{host}", "device_info": "NVIDIA H100"}
        for host in range(2)
    ]
    results = [
        {"size": size, "redop": "sum", "out_of_place": {time: s * 1e6, "alg_bw": bw, "bus_bw": bw}}
        for size, s, bw in ROWS
    ]
    config |= {"nthreads": 1, "ngpus": gpus, "devices": devices}
    return json.dumps({"args": ["./build/all_reduce_perf"], "config": config, "results": results})


FORMS = {
    "clean": CLEAN,
    "debugging after the root": CLEAN.replace(START, START + INFO),
    "debugging at each piece": CLEAN.replace(START, START + INFO * 3).replace(
        RESULT, RESULT + INFO
    ),
    "a warning of NCCL's": CLEAN.replace(START, START + WARN),
    "timestamps": CLEAN.replace("#wrong\n", "#wrong timestamp\n").replace(
        " 0\n1", " 0  2026-01-05 10:00:00\n1"
    ),
    "iterations": CLEAN.replace("#wrong", "#wrong i_min i_max i_p99 i_cv%")
    .replace(RESULT, RESULT + " 400.1 405.0 405.0 0.31")
    .replace("44.94 0", "44.94 0 2.3e+04 24000 24000 0.5"),
    "no check": CLEAN.replace("41.65       0", "41.65    N/A"),
    "no root": CLEAN.replace(" -1", ""),
    "of 2017": CLEAN.replace("size count type redop root", "bytes N type op").replace(" -1", ""),
    "mpirun": labelled("[1,0]<stdout>:"),
    "mpirun at each piece": labelled("[1,0]<stdout>:").replace(RESULT, "[1,0]<stdout>:" + RESULT),
    "Open MPI 5": labelled("[prterun-box-42@1,0]<stdout>: "),
    "srun": labelled(" 0: "),
    "kubectl": labelled("2026-01-05T10:00:00.123456789Z "),
    "kubectl with a prefix": labelled("[pod/launcher-x/main] "),
    "kubectl with both": labelled("[pod/launcher-x/main] 2026-01-05T10:00:00.123456789Z "),
    "mpirun with timestamps": labelled("Tue Mar  4 10:11:12 2025<stdout>:"),
    "pdsh": labelled("box0: "),
    "colours": labelled("\x1b[32m"),
    "JSON": as_json(),
    "JSON with points": as_json().replace('"rank": 1,', '"rank": 1.0,'),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_log_gives_its_rows(sim, form):
    process = scan(sim, FORMS[form])
    assert rows_of(process) == ROWS and warnings_of(process) == []


@pytest.mark.parametrize("end", ["sum -1", "23891 44.94 44.94 0  238", "44.94 44.94"])
def test_the_last_row_of_a_killed_test_is_left_out(sim, end):
    process = scan(sim, CLEAN[: CLEAN.rindex(end) + len(end)].replace("-1", "1"))
    assert rows_of(process) == ROWS[:1] and "a.log:7: this row is cut short" in process.stderr


def test_json_lists_one_gpu_for_each_process(sim):
    (own,) = json.loads(scan(sim, as_json(gpus=4)).stdout)["scans"]
    assert (own["op"], own["ranks"]) == ("all_reduce", 8)


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (as_json(time="cpu_time"), "a.log: its times are the host's"),
        (as_json(aggregated_iterations=8), "expected a log without -m"),
        (as_json(gpus=10**18), "at most 128 in a process"),
        (as_json(time="other"), "with its time, algbw and busbw"),
        (CLEAN.replace("402.8", "402.8 7"), "a.log:6: expected a row of 13 columns"),
    ],
    ids=["cputime", "aggregated", "too many GPUs", "no time", "long row"],
)
def test_a_log_that_would_be_misread_is_refused(sim, log, message):
    assert message in scan(sim, log, status=2).stderr


@pytest.mark.parametrize(
    "log",
    [
        as_json(blocking_collectives="true"),
        CLEAN.replace("#  Rank  0", "# Blocking Enabled\n# Rank 0"),
    ],
    ids=["JSON", "text"],
)
def test_a_blocking_test_draws_a_warning(sim, log):
    assert "with -z its times include the host's wait" in scan(sim, log).stderr
