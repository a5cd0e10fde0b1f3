#include "base/table.h"
#include "base/width.h"
#include "unit.h"

static struct table table_of(const char *const *cells, size_t columns, bool whole)
{
    struct table table = {.columns = columns, .whole = whole};
    for (; *cells; cells++)
        table_add(&table, "%s", *cells);
    return table;
}

static void test_layouts(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        size_t width;
        bool whole;
        const char *cells[7], *lines;
    } cases[] = {
        {"a pipe cuts nothing, and no line ends in spaces",
         SIZE_MAX,
         false,
         {"ID", "NAME", "WHY", "1", "a very long name, as sweeps have", ""},
         "ID  NAME                              WHY\n1   a very long name, as sweeps have\n"},
        {"wide characters take two columns, and accents none",
         80,
         false,
         {"ID", "NAME", "WHY", "1", "訓練e\u0301", "x"},
         "ID  NAME   WHY\n1   訓練e\u0301  x\n"},
        {"control characters are spelled out",
         80,
         false,
         {"ID", "NAME", "WHY", "1", "\033[2J\n", "x"},
         "ID  NAME       WHY\n1   \\x1b[2J\\n  x\n"},
        {"the widest column is cut",
         32,
         false,
         {"ID", "NAME", "WHY", "1", "a very long name, as sweeps have", "x"},
         "ID  NAME                     WHY\n1   a very long name, as...  x\n"},
        {"a cut never splits a wide character",
         29,
         false,
         {"ID", "NAME", "WHY", "1", "訓練訓練訓練訓練訓練訓練", "x"},
         "ID  NAME                  WHY\n1   訓練訓練訓練訓練...   x\n"},
        {"a whole table wraps its prose",
         30,
         true,
         {"ID", "NAME", "WHY", "1", "a", "waiting for job 12 to succeed"},
         "ID  NAME  WHY\n1   a     waiting for job 12\n          to succeed\n"},
        {"a word that must stay whole gets a line",
         30,
         true,
         {"ID", "NAME", "UUID", "1", "a", "GPU-00000000-1111-2222-33"},
         "ID  NAME\n    UUID\n1   a\n    GPU-00000000-1111-2222-33\n"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct table table = table_of(cases[i].cells, 3, cases[i].whole);
        AUTO_TEXT struct text lines = {0};
        table_render(&table, cases[i].width, false, &lines);
        strings_clear(&table.cells);
        if (!string_equal(text_get(&lines), cases[i].lines))
            fail_msg("%s:\n%s", cases[i].name, text_get(&lines));
    }
}

static void test_every_width_is_kept_to(void **state)
{
    (void)state;
    static const char *const cells[] = {"1000.99999", "訓練訓練訓練訓練訓練訓練訓練", "",
                                        "GPU-00000000-1111-2222-3333-4444 訓 練", NULL};
    for (size_t i = 2 * 8; i < 2 * 100; i++) {
        struct table table = table_of(cells, 4, i % 2);
        AUTO_TEXT struct text lines = {0};
        table_render(&table, i / 2, false, &lines);
        strings_clear(&table.cells);
        for (char *rest = lines.data; rest;)
            assert_in_range(string_width(strsep(&rest, "\n")), 0, i / 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_layouts),
        cmocka_unit_test(test_every_width_is_kept_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
