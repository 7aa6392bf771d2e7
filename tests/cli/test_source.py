"""The shape of the source, which docs/architecture.md promises."""

import re
from collections import Counter

import pytest
from harness import ROOT

# What each folder may include, besides itself.
GROUND = ["sim", "records", "scenario"]
LAYERS = {
    "sim": [],
    "records": ["sim"],
    "scenario": ["sim"],
    "topologies": GROUND,
    "models": [*GROUND, "topologies"],
    "workloads": [*GROUND, "topologies"],
    "analysis": GROUND,
    "studies": [*GROUND, "analysis"],
    "validation": [*GROUND, "analysis", "studies"],
    "runtime": [*GROUND, "topologies", "models", "workloads", "analysis", "studies"],
}
# The same inside models/. Each names only folders above it here, so there is no circle.
MODELS = {
    "common": [],
    "cc": [],
    "link": ["common"],
    "routing": ["common"],
    "switch": ["common", "link", "routing"],
    "nic": ["common", "link", "routing"],
    "transport": ["common", "nic"],
    "server": ["common", "nic"],
    "fabric": ["common", "link", "routing", "switch", "nic", "transport", "server"],
    "flow": ["nic", "fabric"],
    "replays": ["nic"],
    "sampling": ["common", "nic", "fabric", "replays"],
    "hybrid": ["common", "switch", "nic", "fabric", "replays"],
    "probes": ["link", "nic", "fabric"],
}
SOURCES = sorted(
    path for folder in (*LAYERS, "app", "include") for path in (ROOT / folder).rglob("*.[ch]")
)


def name_of(path):
    return str(path.relative_to(ROOT))


def code_of(path):
    return re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.S)


def includes_of(folder):
    paths = list((ROOT / folder).rglob("*.[ch]"))
    assert paths
    return {name for path in paths for name in re.findall(r'#include "(.*)"', path.read_text())}


@pytest.mark.parametrize("folder", LAYERS)
def test_a_folder_includes_only_what_it_may(folder):
    included = {name.split("/")[0] for name in includes_of(folder)}
    assert folder in included and included <= {folder, *LAYERS[folder]}


@pytest.mark.parametrize("folder", MODELS)
def test_includes_inside_the_models_point_one_way(folder):
    names = [name.split("/") for name in includes_of(f"models/{folder}")]
    included = {name[1] for name in names if name[0] == "models" and len(name) > 2}
    assert included <= {folder, *MODELS[folder]}
    assert set(MODELS[folder]) <= set(list(MODELS)[: list(MODELS).index(folder)])


def test_nothing_is_loose_among_the_models():
    found = {path.name for path in (ROOT / "models").iterdir()}
    assert found == {*MODELS, "network_model.h", "meson.build"}
    assert '"models/' not in (ROOT / "models" / "network_model.h").read_text()


def test_no_transport_includes_another():
    folders = [path.name for path in (ROOT / "models" / "transport").iterdir() if path.is_dir()]
    assert len(folders) >= 4
    for folder in folders:
        included = includes_of(f"models/transport/{folder}")
        assert {n.split("/")[2] for n in included if n.startswith("models/transport")} == {folder}


@pytest.mark.parametrize(
    ("folder", "words"),
    [
        ("sim", "sdr|embedding|loom_lookup|tensor|pipeline|expert"),
        ("models/nic", r"(?<![a-z])(sdr|rc|go_back|arbiter|claim|fluid)(?![a-z])"),
        ("workloads", r"fluid|\"fidelity\"|has_packets"),
    ],
)
def test_a_folder_does_not_know_what_lies_behind_its_seams(folder, words):
    paths = (ROOT / folder).rglob("*.[ch]")
    assert [name_of(path) for path in paths if re.search(words, code_of(path), re.I)] == []


def test_only_the_command_line_prints_exits_or_tunes_the_process():
    calls = r"\b(stdout|stderr|printf|puts|g_print|g_printerr|exit|mallopt|signal\(|sigaction)\b"
    library = [path for path in SOURCES if not name_of(path).startswith("app/")]
    found = [p for p in library if re.search(calls, re.sub(r'"(\\.|[^"\\])*"', "", code_of(p)))]
    assert [name_of(path) for path in found] == []
    assert not re.search('"(runtime|models)/', (ROOT / "app" / "commands" / "run.c").read_text())


def test_the_built_in_algorithms_use_only_the_public_header():
    sources = [p.read_text() for p in (ROOT / "models").rglob("*.c")]
    algorithms = [
        text
        for text in sources
        if re.search(r"^const loom_cc (?!loom_no_control)\w+ = |choose = ", text, re.M)
    ]
    included = {name for text in algorithms for name in re.findall(r"#include (\S+)", text)}
    assert len(algorithms) == 14
    assert included == {"<loomsim/plugin.h>", "<math.h>", "<sys/queue.h>"}


def test_a_folder_can_be_read_at_a_glance():
    counts = Counter(path.parent for path in SOURCES if path.suffix == ".c")
    assert {name_of(folder): count for folder, count in counts.items() if count > 18} == {}
    assert [name_of(folder) for folder in counts if not (folder / "meson.build").exists()] == []


def test_every_file_opens_by_saying_what_it_is_for():
    assert [name_of(path) for path in SOURCES if not path.read_text().startswith("/* ")] == []


def declarations_in_structs(code):
    for opening in re.finditer(r"\b(struct|union)( \w+)? \{", code):
        depth, end = 1, opening.end()
        while depth:
            depth += {"{": 1, "}": -1}.get(code[end], 0)
            end += 1
        yield from code[opening.end() : end].split(";")


def test_each_field_is_declared_by_itself():
    crowded = [
        f"{name_of(path)}: {' '.join(declaration.split())}"
        for path in SOURCES
        for declaration in declarations_in_structs(code_of(path))
        if "," in re.sub(r"\(.*\)|\{.*\}", "", declaration, flags=re.S)
    ]
    assert crowded == []


def test_a_types_name_has_one_meaning():
    pattern = r"^(?:\}|typedef [^(){};]*) \*?(loom_\w+);"
    names = Counter(
        name
        for path in SOURCES
        if path.name != "plugin.h"  # it stands alone, and so repeats loom_time
        for name in re.findall(pattern, code_of(path), re.M)
    )
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
