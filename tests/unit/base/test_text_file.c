#include "base/text_file.h"

#include "unit.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static void test_decode(void **state)
{
    (void)state;
    static const struct {
        const char *name, *bytes;
        size_t length;
        const char *result;
    } cases[] = {
        {"each length in UTF-8",
         BYTES("\xff\xfe\x7f\0\x80\0\xff\x07\0\x08\xff\xff\0\xd8\0\xdc\xff\xdb\xff\xdf"),
         "\x7f\xc2\x80\xdf\xbf\xe0\xa0\x80\xef\xbf\xbf\xf0\x90\x80\x80\xf4\x8f\xbf\xbf"},
        {"big end first", BYTES("\xfe\xff\0x\x20\xac\xd8\x3d\xde\0"), "x\u20ac\U0001f600"},
        {"only a mark", BYTES("\xff\xfe"), ""},
        {"half a unit", BYTES("\xff\xfex\0z"), "broken UTF-16 at byte 4"},
        {"UTF-16 with no mark", BYTES("x\0y\0"), "line 1: a NUL byte; save the file as UTF-8 text"},
        {"a NUL", BYTES("x\r\ny\0"), "line 2: a NUL byte; save the file as UTF-8 text"},
        {"UTF-8's mark", BYTES("\xef\xbb\xbfx"), "x"},
        {"CRLF, and a lone CR", BYTES("x\ry\r\nz\r"), "x\ry\nz\r"},
        {"CR as the only line end", BYTES("x\ry\r"), "x\ny\n"},
        {"a CR within the only line", BYTES("x\ry"), "x\ry"},
        {"bytes that are not UTF-8", BYTES("caf\xe9"), "caf\xe9"},
        {"empty", BYTES(""), ""},
        {"half a pair at the end", BYTES("\xff\xfe\x3d\xd8"), "broken UTF-16 at byte 2"},
        {"half a pair, and a letter", BYTES("\xff\xfe\x3d\xd8x\0"), "broken UTF-16 at byte 2"},
        {"a pair the wrong way round", BYTES("\xff\xfe\0\xde\x3d\xd8"), "broken UTF-16 at byte 2"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_TEXT struct text text = {0};
        struct error err;
        text_add_bytes(&text, cases[i].bytes, cases[i].length);
        const char *result = text_file_decode(&text, &err) < 0 ? err.text : text_get(&text);
        if (!string_equal(result, cases[i].result))
            fail_msg("%s: %s", cases[i].name, result);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_decode)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
