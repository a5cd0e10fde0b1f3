"""The man pages name every program, verb, flag and setting."""
import re

from harness import BUILD, ROOT, cards
from helps import all_helps, flags, listed


def page(name):
    """Its text, less roff's changes of font and its escapes."""
    found = [path for path in (BUILD / "man").iterdir() if path.stem == name]
    assert found, f"man/ has no page for {name}"
    return re.sub(r"\\f[BIR]|\\&|\\(?=-)", "", found[0].read_text())


def missing(words, text):
    return {word for word in words if not re.search(rf"(?<![\w-]){word}(?![\w-])", text)}


def test_every_program_has_a_page_with_its_verbs_and_flags(lab):
    for (program, *verb), text in all_helps(lab.host(cards(1))).items():
        assert not missing([*verb, *listed(text), *flags(text)], page(program)), (program, verb)


def test_every_setting_is_in_the_page_of_gpulot_yaml():
    source = "".join(path.read_text() for path in (ROOT / "src/config").glob("*.c"))
    tables = re.findall(r"struct setting \w+\[\] = \{(.*?)\{0\}", source, re.S)
    keys = re.findall(r'\{"(\w+)",', "".join(tables))
    assert {"kill_grace", "slots", "gpu_mode"} <= set(keys)
    assert not missing(keys, page("gpulot.yaml"))


def test_pages_refer_only_to_pages_that_exist():
    pages = {path.name for path in (BUILD / "man").iterdir()}
    for source in (ROOT / "man").glob("*.scd"):
        named = re.findall(r"\*([\w.-]+)\*\((\d\w*)\)", source.read_text())
        assert named and {f"{name}.{section}" for name, section in named} <= pages, source


def test_the_sample_settings_are_valid_with_and_without_their_hashes(lab):
    sample = (ROOT / "deploy/gpulot.yaml").read_text()
    for text in (sample, re.sub(r"^#(?=\w)", "", sample, flags=re.M)):
        findings = lab.host(cards(1), config=text).json("doctor", status=None)["findings"]
        assert [found["level"] for found in findings if found["check"] == "config"] == ["ok"]
