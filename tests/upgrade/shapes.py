"""What two builds' reports must have in common, whatever their values."""
import re

from monitoring import samples


def typed_paths(value, path):
    """Each (path, type) in a JSON value. A list's items share one path."""
    found = {(path, type(value).__name__)}
    if isinstance(value, dict):
        found.update(*(typed_paths(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        found.update(*(typed_paths(item, f"{path}[]") for item in value))
    return found


def lost_keys(old, new):
    """Takes reports by name. A key that was only ever null must remain, with any type."""
    lost = []
    for name, report in old.items():
        now = typed_paths(new[name], "")
        now |= {(path, "NoneType") for path, _ in now}
        lost += [(name, *entry) for entry in sorted(typed_paths(report, "") - now)]
    return lost


def series(page):
    """Each metric's type, and each of its labels' names."""
    types = set(re.findall(r"^# TYPE (\S+) (\S+)$", page, re.M))
    return types | {(name, label) for name in set(re.findall(r"^\w+", page, re.M))
                    for labels, _ in samples(page, name) for label in ("a sample", *labels)}


def lost_series(old, new):
    return sorted(series(old) - series(new))
