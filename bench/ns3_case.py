"""Web-search traffic on 320 hosts under DCQCN, in ns-3 HPCC's files, which both read."""

from __future__ import annotations

import random
from bisect import bisect
from pathlib import Path

CONFIG, FCT = "config.txt", "fct.txt"
PODS, WIDTH, HOSTS_PER_LEAF = 5, 4, 16
HOSTS = PODS * WIDTH * HOSTS_PER_LEAF
LOAD, BYTES_PER_SECOND, START, DURATION = 0.3, 100e9 / 8, 2.0, 2e-3
SIZES_KB = (0, 10, 20, 30, 50, 80, 200, 1000, 2000, 5000, 10000, 30000)
PERCENTILES = (0, 15, 20, 30, 40, 53, 60, 70, 80, 90, 97, 100)
# ns-3's packet trace and queue monitor are off, as they would slow it.
SETTINGS = f"""TOPOLOGY_FILE topology.txt; FLOW_FILE flows.txt; FCT_OUTPUT_FILE {FCT}
    PFC_OUTPUT_FILE pfc.txt; TRACE_FILE trace.txt; TRACE_OUTPUT_FILE trace.tr; ENABLE_TRACE 0
    QLEN_MON_FILE queues.txt; QLEN_MON_START 9000000000; QLEN_MON_END 9000000001
    SIMULATOR_STOP_TIME 4; PACKET_PAYLOAD_SIZE 1000; BUFFER_SIZE 32; USE_DYNAMIC_PFC_THRESHOLD 1
    L2_CHUNK_SIZE 4000; L2_ACK_INTERVAL 1; L2_BACK_TO_ZERO 0; ACK_HIGH_PRIO 1
    ENABLE_QCN 1; CC_MODE 1; HAS_WIN 0; VAR_WIN 0; GLOBAL_T 1; RATE_BOUND 1; CLAMP_TARGET_RATE 0
    ALPHA_RESUME_INTERVAL 1; RATE_DECREASE_INTERVAL 4; RP_TIMER 300; EWMA_GAIN 0.00390625
    FAST_RECOVERY_TIMES 1; RATE_AI 20Mb/s; RATE_HAI 200Mb/s; MIN_RATE 1000Mb/s
    KMIN_MAP 2 100000000000 400 400000000000 1600; KMAX_MAP 2 100000000000 1600 400000000000 6400
    PMAX_MAP 2 100000000000 0.2 400000000000 0.2"""


def topology() -> list[str]:
    leaves = PODS * WIDTH
    spine, core = HOSTS + leaves, HOSTS + 2 * leaves
    links = [(host, HOSTS + host // HOSTS_PER_LEAF, 100) for host in range(HOSTS)]
    for i in range(leaves):
        links += [(HOSTS + i, spine + i // WIDTH * WIDTH + up, 400) for up in range(WIDTH)]
        links += [(spine + i, core + i % WIDTH * WIDTH + up, 400) for up in range(WIDTH)]
    nodes = core + WIDTH**2
    return [
        f"{nodes} {nodes - HOSTS} {len(links)}",
        " ".join(map(str, range(HOSTS, nodes))),
        *(f"{a} {b} {rate}Gbps 1000ns 0" for a, b, rate in links),
    ]


def bytes_at(percentile: float) -> int:
    i = bisect(PERCENTILES, percentile)
    part = (percentile - PERCENTILES[i - 1]) / (PERCENTILES[i] - PERCENTILES[i - 1])
    return max(1, round(1000 * (SIZES_KB[i - 1] + part * (SIZES_KB[i] - SIZES_KB[i - 1]))))


def flows() -> list[str]:
    draw = random.Random(1)
    mean = sum(bytes_at(percentile + 0.5) for percentile in range(100)) / 100
    time, lines = START, []
    while (time := time + draw.expovariate(HOSTS * LOAD * BYTES_PER_SECOND / mean)) < (
        START + DURATION
    ):
        src, dst = draw.sample(range(HOSTS), 2)
        lines.append(f"{src} {dst} 3 100 {bytes_at(100 * draw.random())} {time:.9f}")
    return lines


def write(folder: Path) -> int:
    """Returns the number of flows."""
    traffic = flows()
    files = {
        CONFIG: [setting.strip() for setting in SETTINGS.replace("\n", ";").split(";")],
        "topology.txt": topology(),
        "flows.txt": [str(len(traffic)), *traffic],
        "trace.txt": ["0"],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    return len(traffic)
