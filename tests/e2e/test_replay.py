"""gpulot replay, on small made-up traces and on the published one."""
import collections
import csv
import json
import random
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from harness import BUILD, DEADLINE_S

POLICIES = ["auto", "binpack", "spread", "random", "bestfit", "fgd"]
NODE_HEADER = "sn,cpu_milli,memory_mib,gpu,model"
POD_HEADER = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec"
NODES = f"{NODE_HEADER}\nsmall,16000,65536,1,T4\nbig,64000,262144,4,V100\n"
PODS = (f"{POD_HEADER}\nwide,8000,1024,4,1000,\nhalf,1000,1024,1,500,T4|P100\n"
        "late,1000,1024,1,600,\nplain,40000,1024,0,0,\n")
PLACEMENTS = "name,node,gpus\nwide,big,0|1|2|3\nhalf,small,0\nlate,,\nplain,big,\n"


def replay(*args, status=0):
    done = subprocess.run([BUILD / "bin" / "gpulot-replay", *map(str, args)], text=True,
                          capture_output=True, timeout=DEADLINE_S)
    assert done.returncode == status, done.stderr
    return done


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


class Trace:
    def __init__(self, folder, nodes=NODES, pods=PODS):
        self.nodes, self.pods, self.out = (folder / f"{n}.csv" for n in ("nodes", "pods", "out"))
        for path, contents in ((self.nodes, nodes), (self.pods, pods)):
            path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())

    def run(self, *args, **options):
        return replay("--nodes", self.nodes, "--pods", self.pods, *args, **options)

    def json(self, *args):
        return json.loads(self.run("--json", *args).stdout)

    def placements(self, *args):
        self.run("--placements", self.out, *args)
        return self.out.read_text()


@pytest.fixture
def busy(tmp_path):
    """Forty nodes, and pods that ask for more than they have."""
    dice = random.Random(7)
    builds = ["96000,393216,8,G2", "16000,65536,2,T4", "48000,131072,4,T4 Super", "32000,65536,0,"]
    nodes = [f"n{i},{builds[i % 4]}" for i in range(40)]
    pods = []
    for i in range(300):
        gpus, milli = dice.choice([(0, 0), (1, 1000), (2, 1000), (4, 1000), (2, 300)] +
                                  [(1, share) for share in (130, 250, 470, 650, 810)] * 2)
        spec = dice.choice(["", "", "", "T4", "G2|T4 Super"]) if gpus else ""
        pods.append(f"p{i},{dice.choice([2, 6, 12])}000,{dice.choice([4, 30]) * 1024},"
                    f"{gpus},{milli},{spec}")
    return Trace(tmp_path, "\n".join([NODE_HEADER, *nodes]), "\n".join([POD_HEADER, *pods]))


def audit(trace):
    """Checks that each pod was placed lawfully if it fitted anywhere. Gives the percent placed."""
    nodes = {node["sn"]: node for node in rows(trace.nodes)}
    pods = {pod["name"]: pod for pod in rows(trace.pods)}
    used = collections.Counter()

    def fitting_cards(pod, node):
        if any(used[node["sn"], key] + int(pod[key]) > int(node[key])
               for key in ("cpu_milli", "memory_mib")):
            return None
        if pod["gpu_spec"] and node["model"] not in pod["gpu_spec"].split("|"):
            return None
        cards = {card for card in range(int(node["gpu"]))
                 if used[node["sn"], card] + int(pod["gpu_milli"]) <= 1000}
        return cards if len(cards) >= int(pod["num_gpu"]) else None

    placed_milli = 0
    for row in rows(trace.out):
        pod = pods[row["name"]]
        if not row["node"]:
            assert all(fitting_cards(pod, node) is None for node in nodes.values()), row
            continue
        cards = {int(card) for card in row["gpus"].split("|") if card}
        assert len(cards) == int(pod["num_gpu"]), row
        assert cards <= fitting_cards(pod, nodes[row["node"]]), row
        used.update({(row["node"], key): int(pod[key]) for key in ("cpu_milli", "memory_mib")})
        used.update({(row["node"], card): int(pod["gpu_milli"]) for card in cards})
        placed_milli += len(cards) * int(pod["gpu_milli"])
    return placed_milli / 10 / sum(int(node["gpu"]) for node in nodes.values())


def test_in_order(tmp_path):
    trace = Trace(tmp_path)
    assert trace.placements("--in-order") == PLACEMENTS
    result = trace.json("--in-order")
    assert (result["policy"], result["pods_offered"], result["pods_placed"]) == ("auto", 4, 3)
    assert (result["allocated_percent"], result["arrived_percent"]) == (90, 102)
    assert result["decisions_per_second"] > 0
    assert "90.00%" in trace.run("--in-order").stdout


def test_the_client_runs_it(lab, tmp_path):
    trace = Trace(tmp_path)
    result = lab.host("no-gpu").json("replay", "--nodes", trace.nodes, "--pods", trace.pods)
    assert result["nodes"] == 2


@pytest.mark.parametrize("policy", POLICIES)
def test_every_pod_that_fits_is_placed_and_no_other(busy, policy):
    result = busy.json("--policy", policy, "--placements", busy.out, "--load", 200)
    assert result["allocated_percent"] == pytest.approx(audit(busy))
    assert 0 < result["pods_placed"] < result["pods_offered"] == len(rows(busy.out))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("protocol", ["--load=130", "--departures"])
def test_the_seed_decides_and_the_index_does_not(busy, policy, protocol):
    flags = ["--policy", policy, protocol]
    first = busy.placements(*flags, "--seed", 1, "--index", "on")
    assert busy.placements(*flags, "--seed", 1, "--index", "off") == first
    assert busy.placements(*flags, "--seed", 2) != first


@pytest.mark.parametrize("load, scale", [(50, 1), (130, 1), (130, 5)])
def test_load_and_scale(busy, load, scale):
    result = busy.json("--load", load, "--scale", scale, "--placements", busy.out)
    assert (result["nodes"], result["gpus"]) == (40 * scale, 140 * scale)
    assert load - 400 / result["gpus"] < result["arrived_percent"] <= load
    assert any(row["node"].endswith("#5") for row in rows(busy.out)) == (scale == 5)


def test_departures_agree_with_erlang(tmp_path):
    """One-card pods on 200 cards are a loss system, whose refusals Erlang's B formula gives."""
    trace = Trace(tmp_path, f"{NODE_HEADER}\nn,8000,8000,8,T4", f"{POD_HEADER}\np,1,1,1,1000,")
    blocked = 1.0
    for cards in range(1, 201):
        blocked = 200 * blocked / (cards + 200 * blocked)
    results = [trace.json("--departures", "--scale", 25, "--seed", seed) for seed in range(10)]
    for key, expected in (("refused_percent", blocked), ("allocated_percent", 1 - blocked)):
        assert sum(result[key] for result in results) / 10 == pytest.approx(100 * expected, abs=1.5)


@pytest.mark.parametrize("protocol", ["--load=130", "--departures"])
def test_auto_beats_binpack_on_memory_and_compute(tmp_path, protocol):
    shapes = [(100, 16), (200, 24), (600, 8), (700, 4), (400, 6), (500, 20), (1000, 40)]
    pods = [f"p,1,1,1,{milli},,{gib * 1024}" for milli, gib in shapes]
    trace = Trace(tmp_path, f"{NODE_HEADER},gpu_memory_mib\nn,9000,9000,8,A,40960",
                  "\n".join([f"{POD_HEADER},gpu_memory_mib", *pods]))
    auto, binpack = trace.json(protocol, "--scale", 50, "--policy", "auto,binpack")["runs"]
    assert auto["allocated_percent"] > binpack["allocated_percent"] + 2


def test_memory_and_links_of_cards(tmp_path):
    trace = Trace(tmp_path, f"{NODE_HEADER},gpu_memory_mib,nvlink_group\nn,9000,9000,4,A,16384,2",
                  f"{POD_HEADER},gpu_memory_mib\na,0,0,1,100,,10000\nb,0,0,2,1000,,\n"
                  "c,0,0,1,1000,,20000\nd,0,0,1,100,,10000\ne,0,0,1,950,,100")
    assert trace.placements("--in-order").split() == [
        "name,node,gpus", "a,n,0", "b,n,2|3", "c,,", "d,n,1", "e,,"]


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED_AS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.encode("utf-16"),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "reversed": each_line(lambda line: ",".join(reversed(line.split(",")))),
    "more columns": each_line(lambda line: f'x,{line},"two\nlines, and ""quotes""",'),
    "headings": lambda text: text.replace("cpu_milli,memory_mib", "CPU_MILLI,Memory MiB"),
    "title and blanks": lambda text: 'A "title, here\n\n' + text.replace("\n", "\n,,\n\n"),
    "floats": lambda text: text.replace("1000,", "1000.0,").replace("64000", "6.4e+04"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(tmp_path, form):
    trace = Trace(tmp_path, SAVED_AS[form](NODES), SAVED_AS[form](PODS))
    assert trace.placements("--in-order") == PLACEMENTS


def test_models_are_optional(tmp_path):
    drop_last = each_line(lambda line: line.rpartition(",")[0])
    assert Trace(tmp_path, drop_last(NODES), drop_last(PODS)).placements("--in-order") == PLACEMENTS
    warning = Trace(tmp_path, drop_last(NODES)).run().stderr
    assert "line 3: no node has the model 'T4|P100'" in warning


@pytest.mark.parametrize("file, old, new, words", [
    ("pods", "num_gpu", "cards", "pods.csv: line 1: the header lacks num_gpu"),
    ("pods", "gpu_spec", "num_gpu", "line 1: two columns are named num_gpu"),
    ("pods", "8000", "8k", "line 2: cpu_milli: '8k' is not a whole number"),
    ("pods", "8000", "8.000", "line 2: cpu_milli: '8.000' is not a whole number"),
    ("pods", "8000", "-1", "line 2: cpu_milli: -1 is not from 0"),
    ("pods", "1,600", "1,1600", "line 4: gpu_milli: 1600 is not from 0 to 1000"),
    ("pods", "1,600", "1,0", "line 4: num_gpu is 1 and gpu_milli is 0"),
    ("pods", "1024,1,600,", "1024", "line 4: num_gpu is empty"),
    ("pods", "T4|P100", "T4,P100", "line 3: 7 cells, and the header has 6"),
    ("pods", "late", '"late', "line 4: a quote is not closed"),
    ("pods", PODS, POD_HEADER, "there are no pods"),
    ("pods", PODS, "", "the file is empty"),
    ("pods", PODS, f"{POD_HEADER}\np,1,1,0,0,", "no pod asks for a GPU"),
    ("nodes", NODES, "{}", "no header row; it needs the columns sn, cpu_milli"),
    ("nodes", "big", "small", "nodes.csv: line 3: a second node is named 'small'"),
    ("nodes", "big", "Total", "line 3: this looks like a row of totals"),
    ("nodes", ",4,", ",65,", "line 3: gpu: 65 is not from 0 to 64"),
    ("nodes", NODES, f"{NODE_HEADER}\nn,1,1,0,", "no node has a GPU"),
])
def test_a_broken_file_gets_its_line_and_cause(tmp_path, file, old, new, words):
    broken = {"nodes": NODES, "pods": PODS}[file].replace(old, new)
    assert words in Trace(tmp_path, **{file: broken}).run(status=1).stderr


@pytest.mark.parametrize("flags, status, words", [
    ("--policy best", 2, "--policy: 'best' is not auto, "),
    ("--policy auto,auto", 2, "auto is named twice"),
    ("--load 0", 2, "--load: 0 is not from 1"),
    ("--seed", 2, "--seed needs a value"),
    ("--colour", 2, "unknown flag --colour"),
    ("--p auto", 2, "unknown flag --p"),
    ("--pol=best", 2, "--policy: 'best' is not auto, "),
    ("stray", 2, "unexpected argument 'stray'"),
    ("--in-order --departures", 2, "choose one"),
    ("--in-order --load 50", 2, "has no --load"),
    ("--policy auto,fgd --placements /dev/null", 2, "one policy at a time"),
    ("--scale 200000", 1, "the limits are"),
    ("--scale 100000 --departures --load 1000", 1, "the limit is"),
    ("--pods /absent.csv", 1, "/absent.csv"),
    ("--plot /absent/plot.svg", 1, "/absent/plot.svg"),
    ("--placements /dev/full", 1, "No space left"),
])
def test_bad_usage(tmp_path, flags, status, words):
    assert words in Trace(tmp_path).run(*flags.split(), status=status).stderr


def test_help():
    assert "--placements FILE" in replay("--help").stdout
    assert "--nodes FILE and --pods FILE" in replay(status=2).stderr


def test_a_trace_is_never_overwritten(tmp_path):
    trace = Trace(tmp_path)
    assert "part of the trace" in trace.run("--placements", trace.pods, status=1).stderr
    assert trace.pods.read_text() == PODS


def test_names_stay_text(tmp_path):
    trace = Trace(tmp_path, NODES.replace("big", '"a ""big"", one"'), PODS.replace("wide", "=1+1"))
    trace.pods = trace.pods.rename(tmp_path / "<b>&\x1b.csv")
    trace.placements("--in-order", "--plot", tmp_path / "plot.svg")
    assert rows(trace.out)[0] == {"name": "'=1+1", "node": 'a "big", one', "gpus": "0|1|2|3"}
    assert "<b>&\\x1b.csv" in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()


def test_the_plot_has_each_policy(busy, tmp_path):
    runs = busy.json("--policy", "auto,fgd", "--policy", "random", "--plot", tmp_path / "p.svg")
    plot = ElementTree.parse(tmp_path / "p.svg").getroot()
    assert [run["policy"] for run in runs["runs"]] == ["auto", "fgd", "random"]
    for run in runs["runs"]:
        assert f"{run['policy']} {run['allocated_percent']:.2f}%" in plot.itertext()
    lines = [line.get("points") for line in plot.findall("{*}polyline")]
    assert len(set(lines)) == 6 and not any("nan" in points for points in lines)


def test_the_published_trace(test_data):
    """One seed strays about 0.1 from the mean of ten, which bench/placement takes."""
    folder = test_data / "traces"
    out = replay("--nodes", folder / "openb_node_list_gpu_node.csv", "--index", "on", "--json",
                 "--pods", folder / "openb_pod_list_default.csv", "--policy", "auto,fgd,bestfit")
    auto, fgd, bestfit = (run["allocated_percent"] for run in json.loads(out.stdout)["runs"])
    assert fgd == pytest.approx(95.39, abs=0.3)
    assert bestfit == pytest.approx(93.08, abs=0.3)
    assert 95.8 < auto < 96.6


def test_the_flags_for_jobs_make_no_abbreviation_ambiguous(tmp_path):
    assert json.loads(Trace(tmp_path).run("--j", "--sc", 2).stdout)["nodes"] == 4
    assert replay("--h").stdout.startswith("Usage:")
