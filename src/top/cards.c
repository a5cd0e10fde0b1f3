#include "top/cards.h"

#include <curses.h>

#include "api/job_text.h"
#include "base/alloc.h"
#include "base/output.h"
#include "base/width.h"
#include "top/paint.h"

#define INDEX_WIDTH 3
#define MEMORY_WIDTH 8
#define PERCENT_WIDTH 4
#define SENSORS_WIDTH 10
#define NEARLY_FULL_PERCENT 90

/* A column of width 0 is left out. */
struct card_layout {
    int name, memory_bar, load_bar, graph;
    bool sensors;
};

static const char *short_name(const json_t *card)
{
    static const char *const brands[] = {"NVIDIA ", "GeForce ", "Tesla ", "AMD ", "Instinct "};
    const char *name = json_get_string(card, "name", "-");
    for (size_t i = 0; i < ARRAY_LEN(brands); i++)
        name += string_starts(name, brands[i]) ? strlen(brands[i]) : 0;
    return name;
}

static bool is_healthy(const json_t *card)
{
    return string_equal(json_get_string(card, "health", ""), "healthy");
}

static bool is_taken(const json_t *card)
{
    return json_get_string(card, "claim", NULL) || json_get_string(card, "outsiders", NULL);
}

static char *describe_use(const struct feed *feed, const json_t *card)
{
    bool with_owner = feed->instance->system || json_object_get(feed->host, "cluster");
    struct text use = {0};
    text_add(&use, is_healthy(card) ? "" : cell_of(card, "health").text);
    const json_t *holders = json_object_get(card, "jobs");
    for (size_t i = 0; i < json_array_size(holders); i++) {
        text_separate(&use, i ? "," : " ");
        text_addf(&use, "%s%s", i ? "" : "job ", cell_of(json_array_get(holders, i), "id").text);
    }
    if (json_array_size(holders) == 1 && with_owner)
        text_addf(&use, " %s", cell_of(json_array_get(holders, 0), "user").text);
    bool taken = is_taken(card);
    if (!use.length && !taken && json_get_string(card, "reservation", NULL))
        text_addf(&use, "reservation %s", cell_of(card, "reservation").text);
    else if (!use.length && !taken && json_get_string(card, "reserved_for", NULL))
        text_addf(&use, "reserved for %s", cell_of(card, "reserved_for").text);
    else if (!use.length && !taken)
        text_add(&use, "free");
    const json_t *processes = json_object_get(card, "processes");
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        if (json_get_string(process, "job", NULL))
            continue;
        text_separate(&use, " ");
        text_addf(&use, "+%s",
                  cell_of(process, json_get_string(process, "name", NULL) ? "name" : "pid").text);
    }
    if (json_array_size(holders) == 1 && *time_left_label(json_array_get(holders, 0)).text)
        text_addf(&use, " %s", time_left_label(json_array_get(holders, 0)).text);
    text_add(&use, use.length ? "" : "taken");
    return text_take(&use);
}

static void draw_use(struct pen *pen, const struct feed *feed, const json_t *card)
{
    AUTO_FREE char *use = describe_use(feed, card);
    bool is_held = json_array_size(json_object_get(card, "jobs"));
    enum ink ink = is_taken(card) ? INK_WARNING : is_held ? INK_PLAIN : INK_GOOD;
    pen_print(pen, REST_OF_LINE, is_healthy(card) ? ink : INK_BAD, "%s", use);
}

static int with_gap(int width)
{
    return width ? width + 1 : 0;
}

static int width_before_use(const struct card_layout *layout)
{
    return with_gap(INDEX_WIDTH) + with_gap(layout->name + 1) + with_gap(layout->memory_bar) +
           with_gap(MEMORY_WIDTH) + with_gap(layout->load_bar) + with_gap(PERCENT_WIDTH) +
           with_gap(layout->graph) + with_gap(layout->sensors ? SENSORS_WIDTH : 0) + 1;
}

/* The load is also given as a figure, so its bar gives way to who has the card. */
static struct card_layout lay_out(const struct feed *feed, const json_t *cards)
{
    int name = (int)strlen("NAME"), use = 0, bar = COLS < 60 ? 0 : MIN(COLS / 10, 20);
    for (size_t i = 0; i < json_array_size(cards); i++) {
        AUTO_FREE char *text = describe_use(feed, json_array_get(cards, i));
        name = MAX(name, (int)string_width(short_name(json_array_get(cards, i))));
        use = MAX(use, (int)string_width(text));
    }
    struct card_layout layout = {
        .name = MIN(name, MAX(COLS / 5 - 2, 6)),
        .memory_bar = bar,
        .load_bar = bar,
        .graph = COLS < 76 ? 0 : MIN(10 + (COLS - 80) / 4, HISTORY_LENGTH),
        .sensors = COLS >= 100,
    };
    if (width_before_use(&layout) + use > COLS)
        layout.load_bar = 0;
    return layout;
}

static void draw_memory(struct pen *pen, const struct card_layout *layout, const json_t *card)
{
    int64_t used_mib = json_get_integer(card, "memory_used_mib", UNKNOWN);
    int64_t size_mib = json_get_integer(card, "memory_mib", UNKNOWN);
    int64_t percent = used_mib != UNKNOWN && size_mib > 0 ? used_mib * 100 / size_mib : UNKNOWN;
    if (layout->memory_bar)
        pen_bar(pen, layout->memory_bar, percent < NEARLY_FULL_PERCENT ? INK_GOOD : INK_WARNING,
                percent);
    if (size_mib == UNKNOWN)
        pen_print(pen, MEMORY_WIDTH, INK_PLAIN,
                  json_get_bool(card, "unified_memory") ? "unified" : "?");
    else
        pen_print(pen, MEMORY_WIDTH, INK_PLAIN, "%3s/%sG", gib_label(used_mib).text,
                  gib_label(size_mib).text);
}

static struct label figure(const json_t *card, const char *key, const char *unit)
{
    struct label label = {"-"};
    if (json_is_integer(json_object_get(card, key)))
        snprintf(label.text, sizeof label.text, "%lld%s", (long long)json_get_integer(card, key, 0),
                 unit);
    return label;
}

static void draw_card(struct feed *feed, const struct card_layout *layout, int row,
                      const json_t *card)
{
    struct pen pen = {row, 0};
    pen_print(&pen, INDEX_WIDTH, INK_PLAIN, "%3s", cell_of(card, "index").text);
    pen_print(&pen, layout->name, is_healthy(card) ? INK_PLAIN : INK_BAD, "%s", short_name(card));
    pen.column++;
    draw_memory(&pen, layout, card);
    if (layout->load_bar)
        pen_bar(&pen, layout->load_bar, INK_ACCENT,
                json_get_integer(card, "load_percent", UNKNOWN));
    pen_print(&pen, PERCENT_WIDTH, INK_PLAIN, "%4s", figure(card, "load_percent", "%").text);
    if (layout->graph)
        pen_graph(&pen, layout->graph, feed_history(feed, card) + HISTORY_LENGTH - layout->graph);
    if (layout->sensors)
        pen_print(&pen, SENSORS_WIDTH, INK_PLAIN, "%4s %5s",
                  figure(card, "temperature_c", "C").text, figure(card, "power_w", "W").text);
    pen.column++;
    draw_use(&pen, feed, card);
}

void cards_draw(struct feed *feed, int row, size_t first, size_t count)
{
    const json_t *cards = json_object_get(feed->host, "gpus");
    struct card_layout layout = lay_out(feed, cards);

    struct pen pen = {row, 0};
    pen_print(&pen, INDEX_WIDTH, INK_BOLD, "GPU");
    pen_print(&pen, layout.name + 1, INK_BOLD, "NAME");
    pen_print(&pen, with_gap(layout.memory_bar) + MEMORY_WIDTH, INK_BOLD, "MEMORY");
    pen_print(&pen, with_gap(layout.load_bar) + PERCENT_WIDTH, INK_BOLD, "LOAD");
    if (layout.graph)
        pen_print(&pen, layout.graph, INK_BOLD, "LAST %ds", layout.graph);
    if (layout.sensors)
        pen_print(&pen, SENSORS_WIDTH, INK_BOLD, "TEMP POWER");
    pen_print(&pen, REST_OF_LINE, INK_BOLD, " USE");
    for (size_t i = 0; i < count; i++)
        draw_card(feed, &layout, row + 1 + (int)i, json_array_get(cards, first + i));
}

/* Lists the remarks, most serious first. Returns how many of them are faults. */
static size_t list_remarks(const json_t *host, struct strings *remarks)
{
    const json_t *cards = json_object_get(host, "gpus"), *drift = json_object_get(host, "drift");
    const json_t *driver = json_object_get(host, "driver");
    bool driver_works = string_equal(json_get_string(driver, "state", ""), "ok");
    if (!driver_works)
        strings_add(remarks, cell_of(driver, "problem").text);
    json_to_strings(json_object_get(host, "notices"), remarks);
    for (size_t i = 0; driver_works && i < json_array_size(cards); i++) {
        const json_t *card = json_array_get(cards, i);
        if (!is_healthy(card))
            strings_addf(remarks, "GPU %s is %s: %s", cell_of(card, "index").text,
                         cell_of(card, "health").text, cell_of(card, "health_reason").text);
    }
    size_t faults = remarks->count;
    for (size_t i = 0; i < json_array_size(drift); i++)
        strings_add(remarks, cell_of(json_array_get(drift, i), "message").text);
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const json_t *card = json_array_get(cards, i);
        bool claimed = json_get_string(card, "claim", NULL) != NULL;
        if (claimed || json_get_string(card, "outsiders", NULL))
            strings_addf(remarks, "GPU %s: %s%s", cell_of(card, "index").text,
                         claimed ? "" : "outside gpulot: ",
                         cell_of(card, claimed ? "claim" : "outsiders").text);
    }
    return faults;
}

int cards_draw_remarks(const json_t *host, int row, int most)
{
    AUTO_STRINGS struct strings remarks = {0};
    size_t faults = list_remarks(host, &remarks);
    int count = MIN((int)remarks.count, MAX(most, 0));
    for (int i = 0; i < count; i++) {
        char more[32] = "";
        if (i == count - 1 && remarks.count > (size_t)count)
            snprintf(more, sizeof more, "(and %zu more)", remarks.count - (size_t)count);
        struct pen pen = {row + i, 0};
        enum ink ink = (size_t)i < faults ? INK_BAD : INK_WARNING;
        pen_print(&pen, *more ? COLS - (int)strlen(more) - 1 : COLS, ink, "! %s", remarks.items[i]);
        pen_print(&pen, REST_OF_LINE, INK_BOLD, "%s", more);
    }
    return count;
}
