"""Every --help of a folder of programs."""
import re


def listed(text):
    """The verbs or commands that a help lists."""
    section = re.search(r"^(?:Verbs|Commands):\n((?: .*\n)+)", text, re.M)
    return re.findall(r"^  (\S+)", section[1], re.M) if section else []


def flags(text):
    return re.findall(r"^  (--[a-z-]+)", text.partition("\nExamples:\n")[0], re.M)


def examples(text):
    return re.findall(r"^  (.*)", text.partition("\nExamples:\n")[2], re.M)


def all_helps(host):
    """Each help, by the words that ask for it."""
    found = {}
    for path in sorted((host.build / "bin").iterdir()):
        text = found[path.name,] = host.call("--help", program=path.name).stdout
        if path.name in ("gpulot", "gpulot-kube"):
            for verb in listed(text):
                found[path.name, verb] = host.call(verb, "--help", program=path.name).stdout
    for path in sorted(host.build.glob("lib/gpulot/*/*")):
        found[path.name,] = host.call("--help", program=path).stdout
    return found
