# Writes one man page for scdoc, so that it says just what --help and docs/ say.
#
#     BIN=FOLDER DOCS=FOLDER awk -f expand.awk PAGE.scd
#
# Lines are copied, except for these, which to scdoc are comments:
#
#     ; help PROGRAM              its --help, as the sections SYNOPSIS and DESCRIPTION
#     ; examples PROGRAM          the examples of its --help
#     ; verbs PROGRAM             the --help of each verb that it lists, less the request's flags
#     ; request PROGRAM VERB      those flags
#     ; doc FILE [HEADING]        a page of docs/, or one section of it

function fail(message) {
    printf "%s:%d: %s\n", FILENAME, FNR, message >"/dev/stderr"
    exit 1
}

function escaped(text, specials,    out, i, c) {
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        out = out (index(specials, c) ? "\\" : "") c
    }
    return out
}

function plain(text) { return escaped(text, "\\*_+") }

# These would begin a list, a table, a heading or a comment.
function guarded(text) { return (text ~ /^[^A-Za-z0-9*\\]/ ? "\\" : "") text }

function paragraph(text) { if (text != "") printf "\n%s\n", guarded(text) }
function block(lines) { if (lines != "") printf "\n```\n%s```\n", escaped(lines, "\\") }
function definition(term, meaning) { printf "\n%s\n\t%s\n", guarded(term), guarded(meaning) }

# Splits a help into part["Usage"], part["text"], and a part for each heading.
function read_help(words, part,    command, line, name) {
    split("", part)
    command = "\"$BIN\"/" words " --help"
    while ((command | getline line) > 0) {
        part["all"] = part["all"] line "\n"
        if (sub(/^Usage: /, "", line) || (name == "Usage" && sub(/^       /, "", line)))
            name = "Usage"
        else if (line ~ /^[A-Z][a-z]+:$/) {
            name = substr(line, 1, length(line) - 1)
            continue
        } else if (name == "Usage" && sub(/^  /, "", line)) {
            name = "text"
            line = toupper(substr(line, 1, 1)) substr(line, 2) ".\n"
        } else if (line !~ /^ /)
            name = name == "Examples" || name == "after" ? "after" : "text"
        if (name == "Usage")
            sub(/^\[/, "     [", line)
        if (name == "Examples")
            sub(/^  /, "", line)
        part[name] = part[name] line "\n"
    }
    if (close(command) || part["Usage"] == "")
        fail(words " --help gave no usage")
}

function paragraphs(text,    piece, count, i) {
    count = split(text, piece, /\n\n+/)
    for (i = 1; i <= count; i++) {
        gsub(/^\n+|\n+$/, "", piece[i])
        gsub(/\n/, " ", piece[i])
        paragraph(plain(piece[i]))
    }
}

function entries(text,    line, count, i, gap, meaning) {
    gsub(/\n    */, "  ", text)
    count = split(text, line, "\n")
    for (i = 1; i < count; i++) {
        sub(/^ +/, "", line[i])
        gap = index(line[i] "  ", "  ")
        meaning = substr(line[i], gap)
        gsub(/ +/, " ", meaning)
        definition("*" plain(substr(line[i], 1, gap - 1)) "*", plain(substr(meaning, 2)))
    }
}

function show_help(program,    part) {
    read_help(program, part)
    print "# SYNOPSIS"
    block(part["Usage"])
    if (part["text"] part["Commands"] part["Keys"] part["Flags"] ~ /[^\n]/)
        print "\n# DESCRIPTION"
    paragraphs(part["text"])
    entries(part["Commands"] part["Keys"] part["Flags"])
}

# Of the verbs that share a long list of flags, only the first has it in full.
function verb_flags(text,    line, count, i, word, fresh, names, repeats) {
    gsub(/\n    */, "  ", text)
    count = split(text, line, "\n")
    for (i = 1; i < count; i++) {
        split(line[i], word, " ")
        if (flag_seen[line[i]]++)
            names = names (repeats++ ? ", *" : "*") word[1] "*"
        else
            fresh = fresh line[i] "\n"
    }
    entries(repeats > 3 ? fresh : text)
    if (repeats > 3)
        paragraph("As above: " names ".")
}

function show_verbs(program,    part, line, count, i, word, seen) {
    read_help(program, part)
    count = split(part["Verbs"] part["Commands"], line, "\n")
    for (i = 1; i < count; i++) {
        split(line[i], word, " ")
        read_help(program " " word[1], part)
        if (seen[part["all"]]++)
            continue
        printf "\n## %s\n", word[1]
        block(part["Usage"])
        paragraphs(part["text"])
        entries(part["Commands"] part["Keys"])
        verb_flags(part["Flags"])
        paragraph(part["Examples"] == "" ? "" : "For example:")
        block(part["Examples"])
    }
}

# Code becomes bold, and a link its text.
function inline(text,    piece, count, i, out, label) {
    while (match(text, /!?\[[^][]*\]\([^() ]*\)/)) {
        label = substr(text, RSTART, RLENGTH)
        gsub(/^!.*|^\[|\]\(.*/, "", label)
        text = substr(text, 1, RSTART - 1) label substr(text, RSTART + RLENGTH)
    }
    count = split(text, piece, "`")
    for (i = 1; i <= count; i++) {
        if (i % 2)
            gsub(/\*\*/, "", piece[i])
        out = out (i % 2 ? plain(piece[i]) : "*" plain(piece[i]) "*")
    }
    return out
}

function cells(row, cell,    count, i) {
    gsub(/\\\|/, "\001", row)
    count = split(substr(row, 2), cell, "|") - 1
    for (i = 1; i <= count; i++) {
        gsub(/^ +| +$/, "", cell[i])
        gsub(/\001/, "|", cell[i])
    }
    return count
}

# A terminal is too narrow for these tables, so each row becomes a term and its definition.
function table(rows,    row, count, heading, columns, cell, i, j, meaning, label, text) {
    count = split(rows, row, "\n")
    columns = cells(row[1], heading)
    for (i = 3; i < count; i++) {
        cells(row[i], cell)
        meaning = ""
        for (j = 2; j <= columns; j++) {
            label = columns == 2 || heading[j] ~ /^(Meaning|Value)$/ ? "" : heading[j] ": "
            if (cell[j] == "")
                continue
            text = guarded(inline(label cell[j]))
            if (meaning == "")
                meaning = text
            else
                meaning = label == "" ? text "++\n" meaning : meaning "++\n" text
        }
        printf "\n%s\n%s", guarded(inline(cell[1])), meaning == "" ? "" : "\t" meaning "\n"
    }
}

function flush() {
    if (kind == "code")
        block(gathered)
    else if (kind == "table")
        table(gathered)
    else if (kind == "item")
        printf "\n- %s\n", inline(gathered)
    else
        paragraph(inline(gathered))
    kind = gathered = ""
}

function gather(new_kind, text) {
    if (kind != new_kind)
        flush()
    kind = new_kind
    gathered = gathered text
}

function markdown(line) {
    if (line == "")
        flush()
    else if (line ~ /^\|/)
        gather("table", line "\n")
    else if (sub(/^(-|[0-9]+\.) /, "", line)) {
        flush()
        gather("item", line)
    } else if (kind != "item" && kind != "text" && sub(/^    /, "", line))
        gather("code", line "\n")
    else {
        sub(/^ +/, "", line)
        gather(kind == "item" ? kind : "text", (kind == "item" || kind == "text" ? " " : "") line)
    }
}

function show_doc(name, wanted,    path, line, fenced, showing, found) {
    path = ENVIRON["DOCS"] "/" name
    while ((getline line <path) > 0) {
        if (line ~ /^```/) {
            flush()
            fenced = !fenced
        } else if (!fenced && line ~ /^#+ /) {
            flush()
            sub(/^#+ /, "", line)
            gsub(/`/, "", line)
            if (wanted == "" && found)
                printf "\n## %s\n", line
            showing = wanted == "" || line == wanted
            found = found || showing
        } else if (showing && fenced)
            gather("code", line "\n")
        else if (showing)
            markdown(line)
    }
    flush()
    close(path)
    if (!found)
        fail("docs/" name " has no heading '" wanted "'")
}

$1 != ";" { print; next }
$2 == "help" { show_help($3); next }
$2 == "examples" { read_help($3, own); block(own["Examples"]); next }
$2 == "verbs" { show_verbs($3); next }
$2 == "request" { read_help($3 " " $4, own); entries(own["Request"]); next }
$2 == "doc" { page = $3; sub(/^; doc [^ ]+ ?/, ""); show_doc(page, $0); next }
{ fail("unknown directive " $2) }
