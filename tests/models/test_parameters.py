"""Every key must change a result, here, or the last test fails."""

import re

import h5py
import pytest
from harness import MIB, drop, flow_list, flows, incast, servers, sites, star
from schedules import ring
from traces import ALL_REDUCE, collective, compute, kineto_step, write_kineto, write_trace

CONGESTED = (
    incast(6, "3MiB") + 'switch = { buffer = "4MB"; ecn = { kmin = "50kB"; kmax = "900kB"; }; };'
)
RECOVERING = incast(3, "24MiB") + 'nic = { dcqcn = { byte_counter = "100kB"; }; };'
DROPPING = 'preset = "lossy";' + CONGESTED
CLOS = "topology = { leaves = 2; hosts_per_leaf = 2; };" + flows((0, 3, MIB), (1, 2, MIB))
TREE = 'topology = { kind = "fat_tree"; k = 4; };' + flows((0, 15, MIB))
RING = star(4) + 'workload = { size = "4MiB"; slice = "64KiB"; };'
TRAINING = star(2) + 'workload = { kind = "data_parallel"; gradients = "1MB"; forward = "9us"; };'
LINK = CLOS + 'overrides = ({ name = "o"; link = "host0"; delay = "2us"; });'
NODE = CLOS + 'overrides = ({ node = "leaf0"; switch = { latency = "2us"; }; });'
WATCHED = CONGESTED + 'record = { ports = "leaf0"; flows = "host1"; };'
TWO_CLASSES = (
    star(3)
    + 'switch = { buffer = "2MB"; classes = ({ dscp = [26]; }, { dscp = [1]; }); };'
    + f"workload = ({{ {flow_list((1, 0, MIB))} }}, {{ dscp = 1; {flow_list((2, 0, MIB))} }});"
)
BOTH_WAYS = star(3) + flows((1, 0, "4MiB"), (2, 0, "4MiB"), (0, 1, "4MiB"), (2, 1, "4MiB"))
BLOCKED = CLOS + 'switch = { buffer = "1MB"; }; overrides = ({ link = "host3"; rate = "10G"; });'
PERMUTED = """topology = { leaves = 4; hosts_per_leaf = 4; };
    workload = { kind = "permutation"; size = "2MiB"; };"""
FAULTY = CLOS + 'nic = { adaptive_timeout = "65us"; }; faults = ({ %s });'
OUTAGE = 'routing = { kind = "spray"; };' + FAULTY % (
    'kind = "flap"; link = "spine0"; duration = "9us"; detection = "1us"; reroute = "1us";'
)
DRIFT = FAULTY % 'kind = "drift"; node = "*0"; nic = { mtu = 999; };'
ALL_GPUS = TRAINING + 'server = { gpus = 2; }; faults = ({ kind = "slow_gpu"; node = "host0"; });'
TRACE, RECORDING = "trace", "recording"
ALL_TO_ALL = servers(2) + 'server = { gpus = 4; }; workload = { op = "all_to_all"; size = "1MB"; };'
PODS = servers(4, more="pod_size = 2;") + flows((0, 3, MIB))
LLM = """topology = { kind = "rail"; servers = 1; }; server = { gpus = 8; layer_floor = "0s"; };
    workload = { kind = "llm"; layers = 4; hidden = 256; heads = 8; sequence = 256; vocab = 512;
                 global_batch = 8; %s };"""
SERVICE = LLM.replace("sequence = 256;", "").replace("global_batch = 8;", "") % (
    'mode = "inference"; requests = 9; request_rate = 99999; output_tokens = 3; replicas = 2; %s'
)
QUEUED = (
    star(2)
    + """workload = ({ size = 9; placement = "packed"; }, { size = 9; placement = "packed"; });"""
)
TAIL_LOSS = star(2) + flows((0, 1, 1)) + drop("host0", 1)
LONG = incast(3, "24MiB")
CONNECTX = (
    'preset = "connectx";'
    + LONG
    + "nic = { dcqcn = { rpg_time_reset = 20; rpg_byte_reset = 999; }; };"
)
UNCLAMPED = 'preset = "connectx";' + LONG + "nic = { dcqcn = { rpg_time_reset = 20; }; };"
NS3 = 'preset = "ns3-hpcc";' + incast(3, "8MB") + 'nic = { dcqcn = { rp_timer = "30us"; }; };'
SWIFT = 'nic = { cc = "swift"; };' + incast(30, "1MiB")
SLOW_HOST = 'nic = { cc = "swift"; pcie_rate = "50G"; };' + incast(2, "8MiB")
SILENCED = (
    'nic = { cc = "swift"; };'
    + star(2)
    + flows((0, 1, "400kB"))
    + drop("leaf0->host0", *range(1, 170))
)
HPCC = 'nic = { cc = "hpcc"; };' + incast(4, "2MiB")
TIMELY = 'nic = { cc = "timely"; };' + LONG
DCTCP = 'nic = { cc = "dctcp"; };' + incast(8, "4MiB")
SELECTIVE = 'nic = { reliability = "selective"; };' + star(2)
FROZEN = (
    incast(2, "4MiB")
    + """nic = { freeze = { start = "9us"; duration = "1ms"; }; ack_timeout = 5;
                 retry_count = 99; adaptive_retransmission = false; };
    switch = { pfc = { watchdog = { action = "drop";
                                    detection = "99us"; restoration = "99us"; }; }; };"""
)
POISSON = (
    star(4)
    + 'workload = { kind = "poisson"; cdf = "hadoop"; duration = "50us";'
    + 'incast = { senders = 2; size = "9kB"; }; };'
)
ROUTED = (
    "topology = { leaves = 3; hosts_per_leaf = 1; spines = 2;"
    'routes = ({ at = "leaf0"; via = "spine0"; }); };' + flows(*[(0, 1, 1)] * 9)
)
HEADROOM_TABLE = (
    incast(2, 1)
    + """switch = { pfc = { headroom_table = (
    { rate = "400G"; cable = "300m"; }, { rate = "400G"; cable = "900m"; }); }; };"""
)
VENDOR_TABLE = (
    CONGESTED.replace('buffer = "4MB";', 'pool = "2MB"; pfc = { vendor_headroom = ({ %s }); };')
    % 'rate = "400G"; cable = "300m"; headroom = "500kB";'
)
ONE_POD = servers(4) + flows((0, 3, MIB))
SITES = sites(2, delay="20us") + flows((0, 3, "300kB"))
FLAWED = "loss = 0.05; burst = 3; reorder = 0.1;"
FLAWED_LINK = CLOS + f'overrides = ({{ name = "o"; link = "host0"; {FLAWED} }});'
SDR = (
    sites(delay="1ms", loss=0.1)
    + 'nic = { reliability = "%s"; sdr = { chunk = "8KiB"; k = 4; m = 2; }; };'
    + 'workload = { op = "sendrecv"; size = "1MB"; library = "nccl"; slice = "64KiB"; };'
)
STRAYS = (
    sites(delay="10us", duplicate=0.5, stray_delay="500us")
    + 'nic = { reliability = "sdr_rto"; sdr = { slots = 1; }; };'
    + "workload = { size = 9; steps = 30; };"
)
CUT = 'topology = { kind = "fat_tree"; k = 4; }; cut = { policy = "fair"; };' + flows(
    (0, 15, MIB), (0, 14, MIB), (2, 13, 9)
)
DLRM = (
    star(4)
    + """workload = { kind = "dlrm"; global_batch = 64; bottom_mlp = [8]; top_mlp = [1]; %s
                      tables = ({ rows = 999; pooling = 9; }); };"""
)
CREDITED = """preset = "ultra-ethernet"; nic = { cc = "rccc"; };
    topology = { leaves = 2; hosts_per_leaf = 4; spines = 1; };""" + flows(
    (0, 4, "4MB"), (1, 5, "4MB"), (2, 6, "4MB"), (7, 4, "4MB")
)
MRC_PLANES = """preset = "mrc"; server = { nic_ports = 2; };
    topology = { kind = "clos"; planes = 2; leaves = 4; hosts_per_leaf = 1; spines = 2; };
    faults = ({ kind = "link_down"; link = "host0"; port = 1; start = "5us"; duration = "30us"; });
    """ + flows((0, 1, "60MB"))
DRAGONFLY = """topology = { kind = "dragonfly"; switches_per_group = 2; };
    routing = { kind = "ugal"; };
    workload = { kind = "permutation"; shift = 4; size = "200kB"; };"""
RETRIED = """topology = { kind = "star"; hosts = 2; loss = 0.2; }; link_retry = { enabled = true; };
    nic = { reliability = "selective"; };""" + flows((0, 1, MIB))
FILES = {
    "r.xml": ring(4, orders=[[0, 2, 1, 3]]),
    "f.csv": "src,dst,size\n0,1,5\n",
    "g.json": '{"g": [2, 1, 0]}',
    "m.cm": "Nodes 2\nConnections 1\n0->1 start 5000 size 1\n",
    "a.txt": "3 1 2\n2\n0 2 1Gbps 1us 0\n1 2 1Gbps 1us 0\n",
    "b.txt": "3 1 2\n2\n0 2 2Gbps 1us 0\n1 2 2Gbps 1us 0\n",
}


def under(group, changes):
    return " ".join(f"{group}.{change}" for change in changes.split())


CHANGES = {
    CREDITED: "nic.rccc.nscc=true switch.ecn.last_hop=on "
    + under("nic.rccc", "max_credit=1 grant=8KiB pace=0.9 backs_off=false"),
    MRC_PLANES: "nic.sprayer=mixed nic.selective.fast_resend=0.5 nic.failover=10us "
    + under("nic.mrc", "active=8 spares=0 probe_period=10us answers=1"),
    MRC_PLANES + 'nic = { sprayer = "mixed"; };': "nic.mixed.paths=2",
    DRAGONFLY: "workload.shift=7 routing.ugal.bias=0 routing.ugal.valiant=true "
    + under(
        "topology",
        """hosts_per_switch=3 switches_per_group=3 global_ports=3 groups=3
            local_rate=100G local_delay=2us global_rate=100G global_delay=2us""",
    ),
    RETRIED: under("link_retry", "enabled=false links=host0 response=1us replays=1"),
    CONGESTED: """seed=2 stop_time=50us topology.rate=100G topology.delay=2us
        topology.loss=0.001 topology.hosts=8 preset=pfc-only switch.buffer=5MB switch.sharing=static
        switch.latency=1us switch.pfc.enabled=false switch.pfc.alpha=0.25
        switch.pfc.headroom=200kB switch.pfc.xon_offset=200kB switch.pfc.quanta=512
        switch.ecn.enabled=false switch.ecn.kmin=0 switch.ecn.kmax=100kB switch.ecn.pmax=1
        switch.ecn.mark_on=arrival switch.leaf={latency="0s";} switch.classes=({lossless=false;})
        nic.mtu=1024 nic.latency=0s nic.pfc_response=0s nic.ack_every=1 nic.cc=none
        nic.cnp_interval=1us workload.kind=permutation workload.steps=2 workload.start=1us
        workload.senders=2 workload.size=1 workload.name=x workload={size=5;}
        overrides=({link="host0";rate="1T";}) record.flow_table=false""",
    RECOVERING: """nic.dcqcn.g=0.5 nic.dcqcn.initial_alpha=0.5 nic.dcqcn.alpha_period=1us
        nic.dcqcn.increase_period=50us nic.dcqcn.byte_counter=1MB nic.dcqcn.fast_recovery_steps=1
        nic.dcqcn.additive_step=9G nic.dcqcn.hyper_step=9G nic.dcqcn.min_rate=100G""",
    DROPPING: "switch.lossy_alpha=0.1 switch.reserve=100kB",
    TAIL_LOSS: "nic.adaptive_retransmission=false nic.adaptive_timeout=1ms nic.loss_probes=false",
    TAIL_LOSS + 'preset = "dcqcn-tuned";': "nic.ack_timeout=5 nic.retry_count=0",
    TAIL_LOSS + 'routing = { kind = "spray"; };': "nic.reorder_time=1ms",
    CLOS: """topology.kind=star topology.leaves=3 topology.hosts_per_leaf=3
        topology.spines=1 topology.parallel_links=2
        topology.uplink_rate=100G topology.uplink_delay=0s switch.spine={latency="0s";}
        workload.flows=({src=0;dst=1;size=1;}) workload.flows.0.src=1 workload.flows.0.dst=1
        workload.flows.0.size=1 workload.flows.0.start=1us workload.path=f.csv
        workload.hosts=3,2,1,0""",
    BLOCKED: "switch.pfc.response=0s",
    TREE: 'topology.k=6 topology.core_rate=100G topology.core_delay=0s switch.core={latency="0s";}',
    RING: """workload.op=reduce workload.ranks=3 workload.algorithm=tree workload.channels=2
        workload.slice=1MiB workload.slots=1 workload.first_host=1 nic.qps=2
        record.operation_table=false workload.msccl=r.xml""",
    TRAINING: """workload.gradients=2MB workload.bucket=100kB workload.forward=1us
        workload.backward=1us workload.optimizer=1us""",
    LINK: """overrides.o.link=host1 overrides.o.rate=1G overrides.o.delay=0s overrides.o.loss=0.01
        overrides.o.drop=3 overrides.o.drop_every=200""",
    NODE: """overrides.0.node=spine* overrides.0.switch={latency="0s";}""",
    CLOS
    + 'overrides = ({ port_rate = "1G"; nic = { mtu = 512; }; });': "overrides.0.port_rate=400G",
    CLOS + 'overrides = ({ node = "host0"; });': "overrides.0.nic={mtu=512;}",
    WATCHED: """record.ports=host1 record.flows=host2 record.interval=1us
        record.start=50us record.stop=50us""",
    TWO_CLASSES: """switch.classes.1.dscp=2 switch.classes.1.lossless=false
        switch.classes.1.strict=true
        switch.classes.1.weight=5
        workload.1.dscp=26 nic.dscp=1""",
    BOTH_WAYS: "nic.ack_dscp=data nic.cnp_dscp=26",
    incast(2, 100).replace(
        "size", "steps = 2; size"
    ): "notice_delay=1us workload.keep_connections=true",
    'topology = { delay = "1ms"; }; nic = { ack_timeout = 0; };'
    + flows((0, 1, 1)): "stall_time=1us",
    incast(6, "3MiB"): """switch.ecn.kmin_per_gbps=100 switch.ecn.kmax_per_gbps=9kB
        wire.data_header=90 wire.ack=90 wire.least_ack=200 wire.cnp=200 wire.gap=0
        wire.resolution=1ns nic.dcqcn.variant=ns3 nic.dcqcn.initial_rate=9G nic.bdp_window=fixed
        nic.pcie_rate=100G nic.freeze.start=9us workload.jitter=1us workload.flows_per_sender=2""",
    CONGESTED + "wire = {};": """wire.pfc=200 switch.pfc.rules=ns3 switch.pool=1MB
        switch.pfc.shared_headroom=50kB switch.pfc.headroom_table=({cable="5m";})
        record.pause_table=false record.packets=host1 record.overview=false""",
    HEADROOM_TABLE: under("switch.pfc.headroom_table.0", "rate=1G cable=1m headroom=9kB"),
    VENDOR_TABLE: under("switch.pfc.vendor_headroom.0", "rate=1T cable=1m headroom=9kB")
    + " switch.cell=254 switch.partitions=2 switch.pfc.vendor_headroom=()",
    ONE_POD: "topology.spines=2 switch.port_count=64 switch.capacity=25.6T",
    star(2) + flows((0, 1, 1)): "wire.pad_payload=false",
    CONNECTX: under(
        "nic.dcqcn",
        """roce_cc_cnp_moderation=2
            min_time_between_cnps=50 dce_tcp_rtt=9 dce_tcp_g=900 initial_alpha_value=99
            rate_to_set_on_first_cnp=9000 rate_reduce_monitor_period=30 rpg_gd=13 rpg_min_dec_fac=90
            rpg_min_rate=99000 rpg_max_rate=99000 clamp_tgt_rate=1 rpg_time_reset=50
            rpg_byte_reset=99 rpg_threshold=5 rpg_ai_rate=9000 rpg_hai_rate=9000""",
    ),
    UNCLAMPED: "nic.dcqcn.clamp_tgt_rate_after_time_inc=0",
    'preset = "connectx";' + BOTH_WAYS: "nic.dcqcn.cnp_dscp=26",
    NS3: """nic.dcqcn.alpha_resume_interval=9us nic.dcqcn.rate_decrease_interval=50us
        nic.dcqcn.rp_timer=99us nic.dcqcn.fast_recovery_times=5 nic.dcqcn.rate_ai=9G
        nic.dcqcn.rate_hai=9G nic.dcqcn.clamp_target_rate=true nic.dcqcn.g=0.5
        nic.dcqcn.min_rate=20G""",
    SWIFT: under(
        "nic.swift",
        """base_target=50us hop_scale=9us fs_range=0s fs_min_cwnd=2 fs_max_cwnd=9 ai=5
            beta=0.2 max_mdf=0.1 min_cwnd=20 max_cwnd=9 initial_cwnd=1 header_bytes=8""",
    ),
    SLOW_HOST: "nic.swift.endpoint_target=2us nic.swift.endpoint_gain=1 nic.buffer=99kB",
    SILENCED: "nic.swift.min_timeout=1ms nic.swift.reset_threshold=1",
    HPCC: """nic.hpcc.eta=0.5 nic.hpcc.max_stage=0 nic.hpcc.additive_step=9G nic.hpcc.min_rate=200G
        nic.hpcc.fast_react=false nic.hpcc.header_bytes=0""",
    TIMELY: """nic.timely.t_low=9us nic.timely.t_high=60us nic.timely.min_rtt=99us
        nic.timely.alpha=0.1 nic.timely.beta=0.1 nic.timely.additive_step=9G
        nic.timely.hyper_step=9G nic.timely.min_rate=99G nic.timely.header_bytes=0""",
    DCTCP: "nic.dctcp.g=0.5 nic.dctcp.additive_step=50G nic.dctcp.min_rate=300G",
    'nic = { cc = "hpcc"; }; topology = { leaves = 2; };'
    + flows((1, 0, MIB), (2, 0, MIB)): "nic.base_rtt=own",
    star(2) + flows((0, 1, MIB)) + drop("host0", 5): "nic.reliability=selective",
    star(2) + flows((0, 1, MIB)) + drop("host0", 5, 73): "nic.nak_interval=1us",
    SELECTIVE
    + flows((0, 1, 1))
    + drop("host0", 1): "nic.selective.low_timeout=9us nic.selective.few_packets=0",
    SELECTIVE
    + flows((0, 1, 20000))
    + drop("host0", 5): "nic.selective.high_timeout=99us nic.selective.window=1",
    'nic = { ack_dscp = "data"; }; switch = { buffer = "1MB"; };'
    + BOTH_WAYS: "nic.acks_pass_pauses=true",
    FROZEN: """nic.freeze.duration=2ms switch.pfc.watchdog.action=alert
        switch.pfc.watchdog.detection=300us switch.pfc.watchdog.restoration=1ms""",
    POISSON: """workload.cdf=web_search workload.load=0.5 workload.duration=99us
        workload.warm_up=9us
        workload.incast.senders=3 workload.incast.size=5kB workload.incast.period=9us
        workload.incast.load=0.1""",
    ROUTED: """topology.routes=() topology.routes.0.at=leaf2 topology.routes.0.to=host2
        topology.routes.0.via=spine1""",
    'topology = { kind = "file"; path = "a.txt"; };'
    'workload = { kind = "flows"; path = "m.cm"; };': "topology.path=b.txt workload.start_unit=ns",
    TWO_CLASSES + 'overrides = ({ class = "0"; nic = { mtu = 512; }; });': "overrides.0.class=1",
    star(3) + 'fidelity = "hybrid"; workload = { op = "all_to_all"; size = "1MiB"; steps = 9; };': (
        "hybrid.train=1 workload.reuse_above=0"
    ),
    ALL_TO_ALL: """fidelity=flow topology.servers=3 topology.servers_per_leaf=1 workload.pxn=false
        workload.nvlink=false workload.gpus_per_host=2 workload.gpus=0,5 workload.library=plain
        workload.launch_time=1ms """
    + under(
        "server",
        """gpu=a100 gpus=2 nics=2 nics_used=0,2 nic_place=cpu gpudirect=off nvlink_rate=10G
            pcie_rate=100G proxy_delay=9us""",
    ),
    ALL_TO_ALL.replace("gpus = 4;", 'gpus = 4; gpudirect = "off";'): "server.pcie_switches=1",
    servers(1) + "workload = {};": "workload.protocol=ll",
    servers(1) + 'workload = { size = "1MiB"; };': "server.ll_rate=1GB/s",
    servers(4) + 'workload = { size = "1MiB"; };': "server.ll128=false",
    PODS: "topology.pod_size=4 topology.oversubscription=99 workload.placement=random",
    QUEUED: "schedule_interval=1ms compare_alone=true",
    TRAINING + " ": "workload.compute_speed=2 workload.compute_jitter=0.1 workload.stragglers=1",
    TRAINING.replace("forward", "stragglers = [1]; forward"): "workload.straggler_slowdown=2",
    LLM % "dp = 2;": under(
        "server",
        """flops=1TFLOP/s memory=1GB memory_rate=9GB/s compute_efficiency=0.1 memory_efficiency=0.1
            layer_floor=1ms sustained_clock=0.1 speed_spread=0.1 kernel_speed=2 attention_speed=2
            elementwise_speed=2 step_uncertainty=1""",
    )
    + " "
    + under(
        "workload",
        """model=llama3-8b layers=2 hidden=512 kv_heads=2 ffn=64 vocab=64 gated=true
            tied_embeddings=false experts=2 precision=fp8 tp=2 sequence=64 global_batch=4
            micro_batch=2 pp=2 cp=2 dp=4 recompute=full flash_attention=false zero=1
            software=nemo gradient_bits=32 head_size=64 kv_rank=16 window=16 mtp_layers=1""",
    ),
    LLM % "dp = 1; flash_attention = false;": "workload.heads=4",
    LLM % "tp = 2; pp = 2; dp = 1;": under(
        "workload",
        """order=pp-tp interleave=2 stage_layers=1,3 sequence_parallel=false tp_overlap=full
            pp_overlap=true""",
    ),
    LLM % "cp = 2; dp = 1;": "workload.cp_method=ulysses",
    LLM % "experts = 4; ep = 2; dp = 4;": under(
        "workload",
        """top_k=1 shared_experts=1 ep=4 expert_skew=2 dense_layers=1 dispatcher=deepep
            ep_overlap=true""",
    ),
    LLM % "dp = 1; kv_rank = 16; window = 16; experts = 2; dense_layers = 1;": under(
        "workload", "q_rank=16 rope_size=64 windowed_layers=1 dense_ffn=64"
    ),
    LLM % "experts = 4; ep = 2; tp = 2; pp = 2; dp = 2;": under(
        "workload", "expert_tp=1 schedule=dualpipe"
    ),
    LLM.replace("servers = 1", "servers = 2").replace("gpus = 8", "gpus = 2")
    % 'experts = 4; ep = 4; dispatcher = "deepep";': "workload.token_hosts=1",
    LLM % "zero = 3; dp = 4;": "workload.reshard=false workload.shard=2",
    LLM % "bucket = 1000; dp = 2;": "workload.dp_overlap=false workload.overlap_slowdown=0",
    LLM % "zero = 1; dp = 2; experts = 2;": """workload.gather_overlap=true server.expert_speed=0.1
        server.expert_uncertainty=1 server.calibrated_on=a100""",
    LLM % "dp_overlap = true; dp = 2;": "workload.bucket=1kB",
    SERVICE % "": under(
        "workload",
        """mode=training replicas=1 prefill_replicas=1 requests=3 request_rate=1 prompt_tokens=9
            output_tokens=9 length_spread=0 max_batch=1 max_batch_tokens=1 concurrency=1
            chunked_prefill=true kv_precision=fp8""",
    ),
    SERVICE % "experts = 4; tp = 2; ep = 2;": "workload.dp_attention=true",
    SERVICE % "prefill_replicas = 1;": "workload.kv_overlap=false",
    DLRM % "" + "server = { gpus = 2; };": "workload.holders=gpu",
    SITES: under(
        "topology",
        """sites=3 hosts_per_site=3 border_rate=100G wan.rate=100G wan.delay=9km wan.loss=0.1
            wan.links=2 wan.ber=1e-5 wan.reorder=0.5 wan.duplicate=0.5 site={leaves=2;}""",
    )
    + ' nic.wan={mtu=1024;} switch.border={latency="0s";}',
    sites(more="sites = 4;") + flows((0, 2, 1)): "topology.wan.shape=ring",
    SITES.replace("wan = {", "wan = {" + FLAWED): under(
        "topology.wan", "burst=9 burst_loss=0.5 stray_delay=1ms"
    ),
    FLAWED_LINK: under(
        "overrides.o", "ber=1e-6 burst=9 burst_loss=0.5 reorder=0 duplicate=0.1 stray_delay=1ms"
    ),
    sites(2) + 'workload = { size = "1MB"; };': "workload.hierarchical=true",
    SDR % "sdr_rto": under(
        "nic.sdr", "chunk=4KiB keep_bits=false slots=1 timeout_rtts=2 min_timeout=9ms copies=2"
    ),
    SDR % "sdr_mds": under(
        "nic.sdr", "k=3 m=1 nack_delay=1ms fallback_rtts=0.5 encode_rate=1G decode_rate=1G"
    ),
    STRAYS: "nic.sdr.generations=99",
    CUT: under(
        "cut",
        """policy=fifo tier=spine links=leaf0->spine* arbiter=host3 quantum=8KiB utilisation=0.5
            threshold=1kB retry=1us""",
    ),
    DLRM % 'sharding = "row";': under(
        "workload",
        """mode=inference ranks=2 global_batch=8 tables=({rows=9;}) tables.0.rows=9
            tables.0.dimension=4 tables.0.pooling=2 tables.0.count=2 tables.0.sharding=table
            tables.0.shards=2 dimension=4 exchange=get sharding=column shards=2 indices=zipf
            prefetch=false element_bytes=2 index_bytes=8 dense_features=99 bottom_mlp=9,9
            exchange_bytes=4
            top_mlp=9,1 cross_layers=0 cross_rank=9""",
    ),
    DLRM % 'exchange = "get_reduce"; indices = "zipf";': """workload.zipf_exponent=2
        switch.traci.table=1 nic.traci.requests=1""",
    DLRM % 'exchange = "get_reduce";'
    + "nic = { traci = { requests = 1; }; };": "switch.traci.cache=0",
    star(3) + 'workload = { size = "1MB"; algorithm = "sharp"; };': """switch.sharp.slots=0
        nic.sharp.window=4KiB""",
    PERMUTED: """routing.kind=pinned routing.hash=qp nic.entropy=random
        switch.credits.enabled=true""",
    PERMUTED + 'routing = { kind = "spray"; };': """routing.spray.round_robin=false
        nic.selective.gap=loss""",
    PERMUTED + 'routing = { kind = "adaptive"; };': "routing.adaptive.step=1",
    PERMUTED
    + 'routing = { kind = "flowlet"; };': "routing.flowlet.interval=1ns routing.base=pinned",
    PERMUTED + 'routing = { kind = "te"; te = { period = "20us"; }; };': """routing.te.period=10us
        routing.te.delay=9us""",
    PERMUTED + 'preset = "infiniband";': "switch.credits.buffer=20kB",
    PERMUTED + 'preset = "ultra-ethernet";': "nic.entropies=2",
    'preset = "ultra-ethernet";' + incast(16, "1MiB"): under(
        "switch",
        "queue_bdps=2 trim.enabled=false trim.dscp=26 ecn.kmin_bdps=0.7 ecn.kmax_bdps=0.3",
    )
    + " "
    + under(
        "nic.nscc", "target=1us max_window=1 gamma=0.1 delay_gain=0.5 quick_adapt=false timeout=9us"
    ),
    RING + "nic = { qps = 2; };": "nic.qp_mode=split nic.sharp.by_default=true server.nic_ports=2",
    ALL_TO_ALL + 'record = { packets = "host0"; };': "nic.cts_dscp=48",
    'topology = { kind = "clos"; pods = 2; leaves = 2; hosts_per_leaf = 2; };'
    + 'server = { gpus = 2; nic_ports = 2; }; workload = { size = "1MB"; };': under(
        "topology",
        """pods=3 planes=2 core_oversubscription=2 core_parallel_links=2""",
    ),
    'topology = { kind = "clos"; leaves = 2; hosts_per_leaf = 2; };'
    + 'server = { gpus = 2; }; workload = { size = "1MB"; };': "topology.rails=true",
    'topology = { kind = "torus"; dimensions = [5]; };'
    + 'workload = { op = "all_to_all"; size = "9MB"; };': """
        topology.dimensions=3,2 topology.wrap=false routing.lanes=off""",
    'topology = { kind = "topoopt"; hosts = 5; };'
    + 'workload = { size = "1MB"; };': "topology.ports=2",
    OUTAGE: under(
        "faults.0",
        "kind=link_down link=host0 start=5us duration=3us mtbf=90us"
        " times=1 period=30us pick=1 port=1 detection=never reroute=1ms",
    ),
    FAULTY % 'kind = "slow_link"; link = "host0";': "faults.0.rate=9G",
    FAULTY % 'kind = "marginal_link"; link = "host0";': under(
        "faults.0",
        """launch_dbm=-0.9 sensitivity_dbm=-4.3 connectors=1 connector_db=0.6 dirt_db=3.3
        length=1m fibre_db_per_km=1 fec=none""",
    ),
    DRIFT: 'faults=() faults.0.nic={mtu=500;} faults.0.switch={latency="9us";}',
    ALL_GPUS: under("faults.0", "node=host1 gpu=1 slowdown=2"),
    CONGESTED + "seed = 1;": under("record", "delays=host1 counters=false counter_interval=9us"),
    RECORDING: "workload.profiler_step=1 workload.keep_skew=false",
    TRACE: "workload.flop_rate=1TFLOP/s workload.groups=g.json",
}
CASES = [(scenario, change) for scenario, changes in CHANGES.items() for change in changes.split()]

# Names of hosts (test_cabling.py), labels for --set (test_scenarios.py), a key that is accepted
# only to be warned of (test_congestion.py), plug-ins (test_plugins.py), imports (test_imports.py),
# and a key that refuses (test_llm.py).
NOTHING_TO_CHANGE = {
    "workload.must_fit",
    "nic.dcqcn.cnp_802p_prio",
    "nic.connectx",
    "switch.sonic",
    "switch.nvue",
    "switch.eos",
    "switch.junos",
    "fleet",
    "plugins",
    "topology.slurm",
    "topology.host_names",
    "workload.nodes",
    "overrides.name",
    "faults.name",
    "switch.classes.name",
}


def observe(sim, scenario, *settings):
    result = sim.run(scenario, *settings, status=(0, 3))
    tables = ["flows", "operations", "pauses", "packets"]
    tables += ["series/ports", "series/flows", "series/fabric", "series/counters", "delays"]
    with h5py.File(result.path) as file:
        rows = [file[name][:].tolist() for name in tables]
    return result.stderr, (result.digest, result.json["jobs"], rows)


@pytest.fixture(scope="module")
def unchanged():
    """What each scenario gives as it stands, once it is known."""
    return {}


# Cases of one scenario run much the same code, so the sanitizers take every third.
@pytest.mark.parametrize(
    ("scenario", "change"),
    [
        pytest.param(*case, id=case[1], marks=[pytest.mark.long] * (index % 3 > 0))
        for index, case in enumerate(CASES)
    ],
)
def test_it_has_an_effect(sim, unchanged, scenario, change):
    for name, text in FILES.items():
        (sim.folder / name).write_text(text)
    if scenario == TRACE:
        nodes = [compute(1, 0, num_ops=10**9), collective(2, ALL_REDUCE, MIB, pg_name="g")]
        scenario = write_trace(sim, [nodes] * 3, {"g": [0, 1, 2]})
    if scenario == RECORDING:
        scenario = write_kineto(sim, [kineto_step(at) + kineto_step(at + 9000) for at in (0, 500)])
    warnings, changed = observe(sim, scenario, change)
    if scenario not in unchanged:
        unchanged[scenario] = observe(sim, scenario)[1]
    assert changed != unchanged[scenario]
    assert f"{change.split('=')[0]}: has no effect" not in warnings


def test_every_key_is_tried(sim):
    declared = set(re.findall(r"^(\S+) = ", sim.call("params").stdout, re.MULTILINE))
    tried = {re.sub(r"\.(\d|o)\.", ".", change.split("=")[0]) for _, change in CASES}
    # Those of studies have theirs in test_sweep.py, test_audit.py and test_fabrics.py.
    of_studies = {key for key in declared if key.startswith(("sweep.", "audit.", "bill."))}
    # Imports write these, and test_fleet.py shows what each does.
    of_devices = {key for key in declared if ".devices" in key}
    assert declared == tried | NOTHING_TO_CHANGE | of_studies | of_devices
