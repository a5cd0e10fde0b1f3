#include "pbs/options.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"
#include "batch/script.h"
#include "config/pbs.h"

#define VALUED_LETTERS "aAbcCdDeFijJkKlLmMNopPqrRStTuvwW"
#define SWITCH_LETTERS "fhInVxXz"

static bool is_shape(const char *name)
{
    static const char *const shapes[] = {"l.nodes", "l.procs", "l.select"};
    return string_index(shapes, ARRAY_LEN(shapes), name) >= 0;
}

static void warn_of_replacement(const struct batch_option *old, const char *name, const char *value,
                                int line, struct batch_diagnostics *diags)
{
    if (!string_equal(old->name, name))
        batch_warn(diags, old->line, "%s= is replaced by the later %s=", old->name + 2, name + 2);
    else if (line > 0 && old->value && value && !string_equal(old->value, value))
        batch_warn(diags, old->line, "-%c%s%s '%.80s' is replaced by '%.80s' on line %d", *name,
                   name[1] ? " " : "", name[1] ? name + 2 : "", old->value, value, line);
}

void pbs_options_set(struct batch_options *options, const char *name, const char *value, int line,
                     struct batch_diagnostics *diags)
{
    bool shape = is_shape(name);
    for (size_t i = 0; i < options->count; i++) {
        const struct batch_option *old = &options->items[i];
        if (string_equal(old->name, name) || (shape && is_shape(old->name))) {
            warn_of_replacement(old, name, value, line, diags);
            batch_options_remove(options, old);
            break;
        }
    }
    batch_options_set(options, name, value, line, diags);
}

void pbs_options_merge(struct batch_options *options, const struct batch_options *later,
                       struct batch_diagnostics *diags)
{
    for (size_t i = 0; i < later->count; i++)
        pbs_options_set(options, later->items[i].name, later->items[i].value, later->items[i].line,
                        diags);
}

/* The state of parsing one option's list. */
struct list {
    struct batch_options *options;
    int line;
    struct batch_diagnostics *diags;
};

/* `item` is KEY, one of `separators`, and VALUE. */
static void set_keyed(const struct list *list, char letter, const char *item,
                      const char *separators)
{
    size_t length = strcspn(item, separators);
    AUTO_FREE char *typed = xstrndup(item, length);
    AUTO_FREE char *value = xstrdup(item[length] ? item + length + 1 : "");
    char *key = string_trim(typed);
    for (char *c = key; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    /* `-l wd` is one site's way to start in the submit directory, and widely copied. */
    if (!pbs_name_is_plain(key) || (!*string_trim(value) && !string_equal(key, "wd"))) {
        batch_refuse(list->diags, list->line, "-%c: '%.80s' is not NAME=VALUE", letter, item);
        return;
    }
    AUTO_FREE char *name = xasprintf("%c.%s", letter, key);
    pbs_options_set(list->options, name, string_trim(value), list->line, list->diags);
}

/* PBS Pro's ncpus=4:mem=8gb, outside a chunk, is a list too. */
static void add_resource(const struct list *list, const char *item)
{
    bool joins = (string_starts(item, "ncpus=") || string_starts(item, "ngpus=") ||
                  string_starts(item, "mem=")) &&
                 strchr(item, '=') != strrchr(item, '=');
    AUTO_FREE char *copy = xstrdup(item);
    for (char *rest = copy; rest;) {
        char *next = joins ? strchr(rest, ':') : NULL;
        /* The colons of a time are followed by digits. */
        while (next && isdigit((unsigned char)next[1]))
            next = strchr(next + 1, ':');
        if (next)
            *next++ = '\0';
        set_keyed(list, 'l', rest, "=");
        rest = next;
    }
}

static void add_resources(const struct list *list, const char *text)
{
    AUTO_STRINGS struct strings items = {0};
    strings_split(&items, text, ',');
    bool nodes = false, procs = false;
    for (size_t i = 0; i < items.count; i++) {
        nodes = nodes || strncasecmp(items.items[i], "nodes=", strlen("nodes=")) == 0;
        procs = procs || strncasecmp(items.items[i], "procs=", strlen("procs=")) == 0;
        if (nodes && procs) {
            batch_refuse(list->diags, list->line, "nodes= and procs= cannot be in one -l");
            return;
        }
        if (*items.items[i] || items.count == 1)
            add_resource(list, items.items[i]);
    }
}

static void add_attribute(const struct list *list, const char *item)
{
    if (strncasecmp(item, "x=", 2) != 0) {
        set_keyed(list, 'W', item, "=");
        return;
    }
    AUTO_STRINGS struct strings extensions = {0};
    strings_split(&extensions, item + 2, ';');
    for (size_t i = 0; i < extensions.count; i++) {
        if (*extensions.items[i] || i == 0)
            set_keyed(list, 'l', extensions.items[i], ":=");
    }
}

/* A comma begins a new attribute only before NAME=, since depend= has commas of its own. */
static void add_attributes(const struct list *list, const char *text)
{
    AUTO_STRINGS struct strings pieces = {0};
    strings_split(&pieces, text, ',');
    AUTO_TEXT struct text item = {0};
    for (size_t i = 0; i < pieces.count; i++) {
        text_separate(&item, ",");
        text_add(&item, pieces.items[i]);
        if (i + 1 == pieces.count || strchr(pieces.items[i + 1], '=')) {
            add_attribute(list, text_get(&item));
            text_clear(&item);
        }
    }
}

/* Reads up to a comma that is outside quotes, and returns what follows; NULL if a quote is open. */
static const char *read_variable_value(const char *text, struct text *value)
{
    if (*text == '\'' || *text == '"') {
        const char *close = strchr(text + 1, *text);
        if (!close)
            return NULL;
        text_add_bytes(value, text + 1, (size_t)(close - text - 1));
        text = close + 1;
    }
    size_t length = strcspn(text, ",");
    text_add_bytes(value, text, length);
    return text + length;
}

static void add_variables(const struct list *list, const char *text)
{
    while (*(text += strspn(text, ", \t"))) {
        size_t length = 0;
        while (isalnum((unsigned char)text[length]) || text[length] == '_')
            length++;
        AUTO_TEXT struct text value = {0};
        bool valued = text[length] == '=';
        const char *rest = valued ? read_variable_value(text + length + 1, &value) : text + length;
        if (!rest || !length || isdigit((unsigned char)*text) || (*rest && *rest != ',')) {
            batch_refuse(list->diags, list->line,
                         "-v: '%.80s' is not NAME or NAME=VALUE; write a value with commas as "
                         "\"NAME='a,b'\"",
                         text);
            return;
        }
        AUTO_FREE char *name = xasprintf("v.%.*s", (int)length, text);
        pbs_options_set(list->options, name, valued ? text_get(&value) : NULL, list->line,
                        list->diags);
        text = rest;
    }
}

static void add_option(const struct list *list, char letter, const char *value)
{
    if (letter == 'l')
        add_resources(list, value);
    else if (letter == 'W')
        add_attributes(list, value);
    else if (letter == 'v')
        add_variables(list, value);
    else
        pbs_options_set(list->options, (char[]){letter, '\0'}, value, list->line, list->diags);
}

/* Takes the options in the first word, and returns how many words they used. */
static size_t take_options(const struct list *list, char *const *words)
{
    const char *letter = words[0] + batch_dash_length(words[0]);
    if (*words[0] != '-')
        batch_warn(
            list->diags, list->line,
            "'%.80s' has an en dash or the like for '-'; Torque skips it, and here it counts",
            words[0]);
    for (; *letter && strchr(SWITCH_LETTERS, *letter); letter++)
        add_option(list, *letter, "");
    if (!*letter)
        return 1;
    if (!strchr(VALUED_LETTERS, *letter)) {
        batch_refuse(list->diags, list->line, "unknown option '%.80s'", words[0]);
        return 1;
    }
    if (!letter[1] && !words[1]) {
        batch_refuse(list->diags, list->line, "-%c needs a value", *letter);
        return 1;
    }
    /* PSI/J writes -N=NAME. */
    AUTO_TEXT struct text value = {0};
    text_add(&value, letter[1] ? letter + 1 + (letter[1] == '=') : words[1]);
    size_t used = letter[1] ? 1 : 2;
    /* In a directive, a list goes on past a blank after its comma. */
    while (list->line > 0 && value.length && value.data[value.length - 1] == ',' && words[used] &&
           !batch_dash_length(words[used]))
        text_add(&value, words[used++]);
    add_option(list, *letter, text_get(&value));
    return used;
}

bool pbs_options_parse(struct batch_options *options, char *const *words, int line,
                       struct strings *operands, struct batch_diagnostics *diags)
{
    const struct list list = {options, line, diags};
    bool options_ended = false, dashes_lead = false;
    while (words && *words) {
        if (operands && !options_ended && string_equal(*words, "--")) {
            options_ended = true;
            dashes_lead = !operands->count;
            words++;
        } else if (!options_ended && batch_dash_length(*words)) {
            words += take_options(&list, words);
        } else if (operands) {
            strings_add(operands, *words++);
        } else {
            batch_warn(diags, line, "'%.80s' is not an option, and is skipped", *words++);
        }
    }
    return dashes_lead;
}

bool pbs_option_schedules(const char *name)
{
    if (string_starts(name, "l."))
        return !string_equal(name, "l.wd");
    return string_equal(name, "W.depend") || (*name && !name[1] && strchr("aAcKnpPqr", *name));
}

bool pbs_option_is_stored(const char *name)
{
    return !string_starts(name, "v.");
}
