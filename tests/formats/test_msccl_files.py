"""What the reader of MSCCL's XML takes, warns of and refuses."""

import re

import pytest
from harness import ROOT, star
from schedules import block, direct, ring, schedule, step

SAMPLE = (ROOT / "tests" / "samples" / "msccl" / "input.xml").read_text()
OWN = 'workload = { size = "24kB"; msccl = "own.xml"; };'


def refusal(sim, text, ranks=2):
    sim.write(text, "own.xml")
    return sim.refuse(star(ranks) + OWN)


def run(sim, text, ranks=2, *settings):
    sim.write(text, "own.xml")
    return sim.run(star(ranks) + OWN, *settings)


def edit(line, old, new):
    lines = SAMPLE.splitlines(keepends=True)
    assert old in lines[line - 1]
    lines[line - 1] = lines[line - 1].replace(old, new, 1)
    return "".join(lines)


@pytest.mark.parametrize(
    ("line", "old", "new", "message"),
    [
        (2, "<algo", "<topo", "2: expected <algo>; got <topo>"),
        (2, ' ngpus="2"', "", "2: expected the attribute ngpus"),
        (2, 'ngpus="2"', 'ngpus="16000000"', "2: ngpus is 16000000: expected a gpu 2"),
        (2, 'loop="2"', 'loop="1e30"', "2: nchunksperloop: 1e30 is out of range"),
        (2, "allreduce", "alreduce", '2: coll: unknown value "alreduce"'),
        (2, 'maxBytes="0"', 'maxBytes="9"', "2: maxBytes: expected at least minBytes"),
        (3, 'id="0"', 'id="2"', "3: gpu 2: expected an id below ngpus, 2"),
        (4, 'recv="1"', 'recv="0"', "4: gpu 0, tb 0: recv is 0: expected another GPU"),
        (4, 'recv="1"', 'recv="-1"', "5: gpu 0, tb 0, step 0: it receives: expected a GPU"),
        (4, 'chan="0"', 'chan="3"', "16: gpu 1, tb 0, step 0: nothing receives what it sends"),
        (5, 'type="r"', 'type="recv"', '5: gpu 0, tb 0, step 0: type: unknown value "recv"'),
        (5, 'cnt="2"', 'cnt="1"', "5: gpu 0, tb 0, step 0: cnt is 1: expected 2, as gpu 1, tb 0,"),
        (5, 'cnt="2"', 'cnt="99999"', "5: gpu 0, tb 0, step 0: cnt is 99999: expected 1 to"),
        (
            5,
            'cnt="2"',
            'cnt="2" cnt="1"',
            "5: gpu 0, tb 0, step 0: expected the attribute cnt only",
        ),
        (5, 'cnt="2"', "cnt=2", "5: gpu 0, tb 0, step 0: expected well-formed XML"),
        (5, 'dstoff="0"', 'dstoff="1"', "5: gpu 0, tb 0, step 0: dstoff is 1 and cnt is 2: expect"),
        (5, "depid", "dep_id", "5: gpu 0, tb 0, step 0: expected the attribute depid"),
        (5, "/>", ">", "6: gpu 0: expected the element before <step> to end"),
        (6, 's="1"', 's="2"', "6: gpu 0, tb 0, step 1: s is 2: expected steps numbered in order"),
        (6, "<step", "step", "7: gpu 0: expected only elements"),
        (8, 'id="1"', 'id="0"', "8: gpu 0, tb 0: expected each id from 0 to 1 once"),
        (8, 'send="1"', 'send="-1"', "10: gpu 0, tb 1, step 1: it sends: expected a GPU"),
        (9, 'depid="0"', 'depid="2"', "9: gpu 0, tb 1, step 0: depid is 2: expected a tb of its"),
        (9, 'deps="1"', 'deps="2"', "9: gpu 0, tb 1, step 0: deps is 2: expected a step of tb 0"),
        (9, 'depid="0"', 'depid="1"', "9: gpu 0, tb 1, step 0: deadlock: it waits for gpu 0, tb 1"),
        (11, 'type="s"', 'type="nop"', "20: gpu 1, tb 1, step 1: it would wait for ever"),
        (23, "</algo>", "", "23: expected well-formed XML"),
        (23, "</algo>", "</algo><algo/>", "23: expected only one <algo>"),
    ],
)
def test_a_fault_is_refused_with_its_place(sim, line, old, new, message):
    assert f"own.xml:{message}" in refusal(sim, edit(line, old, new))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "own.xml:1: expected well-formed XML"),
        ("<!-- nothing -->", "own.xml:1: expected an <algo>"),
        (schedule("custom", 1, [[], []]), "own.xml:1: expected a step that sends"),
        (schedule("custom", 1, [[], []]).replace('id="1"', 'id="0"'), "gpu 0: expected it only"),
        ("<algo " + 'a="" ' * 10**5 + "/>", "own.xml:1: expected well-formed XML"),
        (
            schedule("custom", 1, [[block(step("s"), send=1)] * 2, [block(step("r"), recv=0)]]),
            "gpu 0, tb 1, step 0: tb 0 also sends to gpu 1 on channel 0",
        ),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_schedule_is_refused(sim, text, message):
    assert message in refusal(sim, text)


def test_a_deadlock_is_refused_with_its_circle(sim):
    steps = step("r"), step("nop"), step("s")
    gpus = [[block(*steps, send=peer, recv=peer)] for peer in (1, 0)]
    assert (
        "own.xml:4: gpu 0, tb 0, step 0: deadlock: it waits for gpu 1, tb 0, step 2 (line 13), "
        "which waits for gpu 1, tb 0, step 0 (line 11), which waits for gpu 0, tb 0, step 2 "
        "(line 6), which waits for this step"
    ) in refusal(sim, schedule("custom", 1, gpus))


def test_a_long_circle_is_cut_short(sim):
    gpus = [[block(step("rcs"), send=(n + 1) % 2000, recv=(n - 1) % 2000)] for n in range(2000)]
    message = refusal(sim, schedule("custom", 1, gpus))
    assert "others, which wait for this step" in message and len(message) < 1000


def test_other_tools_ways_of_writing_it_are_the_same(sim):
    head, first, second = re.split(r"(?=  <gpu)", SAMPLE.replace("</algo>\n", ""))
    forms = [
        '<?xml version="1.0" encoding="utf-8"?>' + SAMPLE.replace("\n", "").replace('"', "'"),
        SAMPLE.replace('" ', '"\n').replace("/>", "></step>"),
        edit(3, ">", '><copy i_off="0" o_off="0"/>').replace("<algo", '<algo redop="nop"'),
        head + second + first + "</algo>",
    ]
    results = [run(sim, text) for text in (SAMPLE, *forms)]
    assert {(result.digest, result.stderr) for result in results} == {(results[0].digest, "")}


def test_a_dependency_that_msccl_would_miss_draws_a_warning(sim):
    result = run(sim, edit(6, 'hasdep="1"', 'hasdep="0"'))
    assert "own.xml:6: gpu 0, tb 0, step 1: line 9 depends on this step" in result.stderr
    assert result.time == run(sim, SAMPLE).time


TO_ROOT = [
    [block(step("rrc"), recv=1)],
    [block(step("rrs"), recv=2, send=0)],
    [block(step("s"), send=1)],
]


@pytest.mark.parametrize(
    ("op", "text", "old", "new"),
    [
        ("all_reduce", ring(3), '"rrs"', '"rcs"'),
        ("all_gather", ring(3, "allgather"), 'dstoff="1"', 'dstoff="2"'),
        ("reduce_scatter", ring(3, "reduce_scatter"), '"rrc"', '"r"'),
        ("all_to_all", direct(3, "alltoall"), '"cpy"', '"nop"'),
        ("broadcast", direct(3, "broadcast"), 'dstbuf="o"', 'dstbuf="s"'),
        ("reduce", schedule("reduce", 1, TO_ROOT), '"rrs"', '"rcs"'),
        ("gather", direct(3, "gather"), 'dstoff="1"', 'dstoff="2"'),
        ("scatter", direct(3, "scatter"), 'srcoff="1"', 'srcoff="2"'),
        ("sendrecv", direct(3, "sendrecv"), 'srcbuf="i"', 'srcbuf="s"'),
    ],
    ids=range(9),
)
def test_one_that_does_not_compute_its_collective_draws_a_warning(sim, op, text, old, new):
    assert run(sim, text, 3, f"workload.op={op}").stderr == ""
    wrong = run(sim, text.replace(old, new, 1), 3, f"workload.op={op}")
    assert re.search(rf"own.xml:\d+: gpu \d: the schedule does not compute its {op}", wrong.stderr)


def test_shares_must_be_whole_chunks(sim):
    text = ring(3, "allgather").replace('loop="3"', 'loop="4"')
    assert "multiple of ngpus" in run(sim, text, 3, "workload.op=all_gather").stderr


def test_buffers_of_absurd_size_take_no_memory(sim):
    text = re.sub(r'(chunks|loop)="\d"', r'\1="16777216"', SAMPLE)
    assert run(sim, text).flows["bytes"] == 3
