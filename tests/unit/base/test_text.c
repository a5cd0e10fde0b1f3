#include "base/text.h"

#include "base/alloc.h"
#include "base/environment.h"
#include "base/json.h"
#include "unit.h"

static void test_printable(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"plain \xc3\xb6", "plain \xc3\xb6"}, {"a\nb\x1b[2J", "a\\nb\\x1b[2J"},
        {"\xc2\x9b", "\\xc2\\x9b"},           {"\xff", "\\xff"},
        {"\xe2\x80\xae", "\\xe2\\x80\\xae"},  {"\xc0\xaf", "\\xc0\\xaf"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_TEXT struct text text = {0};
        text_add_printable(&text, cases[i][0]);
        assert_string_equal(text_get(&text), cases[i][1]);
    }
}

static void test_a_copy_never_cuts_a_character(void **state)
{
    (void)state;
    char small[4];
    STRING_COPY(small, "ab\xc3\xb6");
    assert_string_equal(small, "ab");
}

static void test_any_two_bytes_survive_json(void **state)
{
    (void)state;
    for (unsigned pair = 0x101; pair <= 0xffff; pair++) {
        /* After the start of the very characters that carry stray bytes. */
        const char bytes[] = {'\xf4', '\x8f', (char)(pair >> 8), (char)pair, '\0'};
        AUTO_JSON json_t *json = json_from_bytes(bytes);
        AUTO_FREE char *text = json_compact(json);
        AUTO_JSON json_t *parsed = json_loads(text, JSON_DECODE_ANY, NULL);
        AUTO_FREE char *back = json_to_bytes(parsed);
        assert_non_null(back);
        assert_string_equal(back, bytes);
    }
}

static void test_environment_change(void **state)
{
    (void)state;
    static const char before[] = "A=1\0AB=2\0A=again\0C=3\0odd", after[] = "AB=2\0odd\0A=x=y";
    AUTO_TEXT struct text block = {0};
    text_add_bytes(&block, before, sizeof before);
    AUTO_STRINGS struct strings changes = {0};
    strings_split(&changes, "A=x=y,C", ',');
    environment_change(&block, &changes);
    assert_int_equal(block.length, sizeof after);
    assert_memory_equal(block.data, after, sizeof after);
    assert_string_equal(environment_get(&block, "A"), "x=y");
    assert_null(environment_get(&block, "odd"));
}

static void test_xml_text(void **state)
{
    (void)state;
    AUTO_TEXT struct text xml = {0};
    text_add_xml(&xml, "</a>&\x01\xff\u00e9\xef\xbf\xbe");
    assert_string_equal(xml.data, "&lt;/a&gt;&amp;\\x01\\xff\u00e9\ufffd");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_printable),
                                       cmocka_unit_test(test_xml_text),
                                       cmocka_unit_test(test_a_copy_never_cuts_a_character),
                                       cmocka_unit_test(test_any_two_bytes_survive_json),
                                       cmocka_unit_test(test_environment_change)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
