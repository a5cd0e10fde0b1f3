"""Stages a simulated host, captures `gpulot top` there from tmux, and writes it as SVG.

    python3 tests/picture.py > docs/top.svg
"""
import html
import re
import sys

from harness import Lab, machine
from monitoring import process, set_card
from terminal import Terminal
from workloads import enqueue, occupy

COLUMNS, ROWS = 100, 25
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 12
BACKGROUND, FOREGROUND = "#14171c", "#d5dae1"
COLOURS = {31: "#f2777a", 32: "#8fd18a", 33: "#f0c674", 36: "#6cc7dd"}
BLOCKS = "▁▂▃▄▅▆▇█"
# For each card in use: its memory, and the loads that it goes through.
WORK = {0: (71200, [97, 100, 88, 35]), 1: (70900, [99, 96, 90, 30]), 2: (70900, [100, 95, 85, 38]),
        3: (71000, [98, 100, 91, 33]), 4: (17400, [42, 66, 58]), 5: (3100, [0])}


def stage(lab):
    host = lab.host(machine("eight-h100"), config="sampling: {idle_after: 5s}")
    host.env["GPULOT_NODE"] = "lab1"
    train = occupy(host, "--pin", "0,1,2,3", "--name", "pretrain-7b", "--time", "12h")
    evaluate = occupy(host, "--pin", "4", "--share", "20G", "--name", "eval")
    embed = occupy(host, "--pin", "4", "--share", "10G", "--name", "embed")
    notebook = occupy(host, "--pin", "5", "--name", "notebook")
    enqueue(host, "--gpus", "4", "--name", "finetune")
    enqueue(host, "--after", train.id, "--name", "export")
    set_card(host, 6, processes=[process(1900001, 22000, "ollama")], utilization_percent=12,
             temperature_c=41, power_mw=131000)
    set_card(host, 7, utilization_percent=0, temperature_c=29, power_mw=68000)
    terminal = Terminal(host, "top", columns=COLUMNS, rows=ROWS)
    for second in range(17):
        for index, pid in enumerate([train.pid] * 4 + [evaluate.pid, notebook.pid]):
            memory_mib, loads = WORK[index]
            load = loads[second % len(loads)]
            processes = [process(pid, memory_mib)] + [process(embed.pid, 8300)] * (index == 4)
            set_card(host, index, processes=processes, utilization_percent=load,
                     temperature_c=33 + load * 2 // 5, power_mw=90000 + load * 5600)
        terminal.shows(f"{WORK[4][1][second % 3]}%")
    terminal.press(*["Down"] * 4)
    terminal.shows("> 5")
    return terminal.screen("-e", "-N")


def styled_cells(capture):
    """Each (row, column, character, style), where a style is the set of SGR codes in force."""
    style = frozenset()
    for row, line in enumerate(capture.splitlines()):
        column = 0
        for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if character:
                yield row, column, character, style
                column += 1
                continue
            for code in (int(code or 0) for code in codes.split(";")):
                kept = style - set(COLOURS) if code in COLOURS or code == 39 else style
                style = kept | {code} if code else frozenset()


def to_svg(capture):
    """Each word is placed by itself, so that the columns hold in any font."""
    shapes, words, follows = [], [], None
    for row, column, character, style in styled_cells(capture):
        x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
        colour = next((COLOURS[code] for code in style if code in COLOURS), FOREGROUND)
        eighths = 8 if 7 in style else BLOCKS.find(character) + 1
        if eighths:
            height = (CELL_HEIGHT - (0 if 7 in style else 3)) * eighths // 8
            shapes.append(f'<rect x="{x}" y="{y + CELL_HEIGHT - height}" width="{CELL_WIDTH}" '
                          f'height="{height}" fill="{colour}"/>')
        if character != " " and character not in BLOCKS:
            look = (f'fill="{BACKGROUND if 7 in style else colour}"'
                    + ' font-weight="bold"' * (1 in style) + ' opacity=".5"' * (2 in style))
            if follows != (x, y, look):
                words.append([f'x="{x}" y="{y + CELL_HEIGHT - 5}" {look}', ""])
            words[-1][1] += character
            follows = (x + CELL_WIDTH, y, look)
    texts = [f'<text {place} textLength="{len(word) * CELL_WIDTH}">{html.escape(word)}</text>'
             for place, word in words]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * MARGIN + COLUMNS * CELL_WIDTH}" '
        f'height="{2 * MARGIN + ROWS * CELL_HEIGHT}" font-size="15" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">',
        "<title>gpulot top on a simulated host with eight H100s</title>",
        f'<rect width="100%" height="100%" rx="6" fill="{BACKGROUND}"/>',
        '<g shape-rendering="crispEdges">', *shapes, "</g>", *texts, "</svg>\n"])


if __name__ == "__main__":
    scratch = Lab()
    try:
        sys.stdout.write(to_svg(stage(scratch)))
    finally:
        scratch.close()
