#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "cap/array_size.h"
#include "cap/limit.h"
#include "unit.h"

#define HAMI "CUDA_DEVICE_MEMORY_LIMIT"

/* "UUID-or-ordinal bytes path;" for each, or the name of what is malformed. */
static void describe(char *const *environment, char *text, size_t size)
{
    static struct limits limits;
    memset(&limits, 0, sizeof limits);
    limits_read(&limits, environment, 7);
    snprintf(text, size, "%s", limits.malformed ? limits.malformed : "");
    for (size_t i = 0; !limits.malformed && i < limits.count; i++) {
        const struct limit *limit = &limits.items[i];
        snprintf(text + strlen(text), size - strlen(text), "%s#%d %ju %s;", limit->uuid,
                 limit->ordinal, (uintmax_t)limit->bytes, limit->path);
    }
}

static void test_variables(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        char *environment[4];
        const char *read;
    } cases[] = {
        {"none", {"GPULOT_CAP=", "GPULOT_CAPS=x"}, ""},
        {"two", {"GPULOT_CAP=A:1:/a:b,B:0:/c"}, "A#0 1048576 /a:b;B#0 0 /c;"},
        {"a job in a container",
         {"GPULOT_JOB_CAP=A:1:/j", "GPULOT_CAP=A:2:/c"},
         "A#0 2097152 /c;A#0 1048576 /j;"},
        {"two claims",
         {"GPULOT_CAP_CLAIM_1=A:1:/a", "GPULOT_CAP=B:2:/b", "GPULOT_CAP_CLAIM_2=B:2:/b"},
         "A#0 1048576 /a;B#0 2097152 /b;"},
        {"two claims on one card",
         {"GPULOT_CAP_CLAIM_2=A:2:/b,B:1:/c", "GPULOT_CAP_CLAIM_1=A:6:/a", "GPULOT_CAP=A:6:/a"},
         "A#0 8388608 /a;B#0 1048576 /c;"},
        {"a claim does not widen the device plugin's share",
         {"GPULOT_CAP=A:1:/a", "GPULOT_CAP_CLAIM_1=A:6:/b"},
         "A#0 6291456 /b;A#0 1048576 /a;"},
        {"a cleared claim", {"GPULOT_CAP_CLAIM_1="}, ""},
        {"a bad claim", {"GPULOT_CAP_CLAIM_1=A"}, "GPULOT_CAP_CLAIM_*"},
        {"a daemon", {"GPULOT_JOB_CAP=A:1:/j", "GPULOT_MANAGER=x"}, ""},
        {"no file", {"GPULOT_CAP=A:1"}, "GPULOT_CAP"},
        {"a relative file", {"GPULOT_JOB_CAP=A:1:a"}, "GPULOT_JOB_CAP"},
        {"no size", {"GPULOT_CAP=A::/a"}, "GPULOT_CAP"},
        {"only a card", {"GPULOT_CAP=A"}, "GPULOT_CAP"},
        {"a last comma", {"GPULOT_CAP=A:1:/a,"}, "GPULOT_CAP"},
        {"wraps at 64 bits", {"GPULOT_CAP=A:18446744073709551617:/a"}, "GPULOT_CAP"},
        {"wraps as bytes", {"GPULOT_CAP=A:17592186044416:/a"}, "GPULOT_CAP"},
        {"HAMi's units",
         {HAMI "_1=2k", HAMI "_2=3", HAMI "_3=0"},
         "#1 2048 /dev/shm/gpulot-cap-7-1;#2 3 /dev/shm/gpulot-cap-7-2;"},
        {"HAMi's second card",
         {HAMI "_1=1G", "NVIDIA_VISIBLE_DEVICES=GPU-a,GPU-b", "CUDA_DEVICE_MEMORY_SHARED_CACHE=/c"},
         "GPU-b#1 1073741824 /c.gpulot-1;"},
        {"cards not named",
         {HAMI "_0=1", "NVIDIA_VISIBLE_DEVICES=all"},
         "#0 1 /dev/shm/gpulot-cap-7-0;"},
        {"ours before HAMi's", {HAMI "_0=1m", "GPULOT_CAP=A:2:/c"}, "A#0 2097152 /c;"},
        {"an unknown unit", {HAMI "_0=1MiB"}, HAMI},
        {"negative", {HAMI "=-1"}, HAMI},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        char text[1024];
        describe(cases[i].environment, text, sizeof text);
        if (strcmp(text, cases[i].read) != 0)
            fail_msg("%s: %s", cases[i].name, text);
    }
}

static void test_too_many_or_too_long(void **state)
{
    (void)state;
    char variable[1024] = "GPULOT_CAP=A:1:/a", text[4096];
    for (int count = 2; count <= LIMITS_MAX + 1; count++) {
        snprintf(variable + strlen(variable), 8, ",A:1:/a");
        describe((char *[]){variable, NULL}, text, sizeof text);
        assert_int_equal(strcmp(text, "GPULOT_CAP") == 0, count > LIMITS_MAX);
    }
    snprintf(variable, sizeof variable, "GPULOT_CAP=A:1:/%0*d", LIMIT_PATH_SIZE - 1, 0);
    describe((char *[]){variable, NULL}, text, sizeof text);
    assert_string_equal(text, "GPULOT_CAP");
}

static void test_a_card_has_each_limit_that_names_it(void **state)
{
    (void)state;
    static struct limits limits;
    limits_read(&limits,
                (char *[]){HAMI "_1=1", "GPULOT_JOB_CAP=GPU-aB:1:/a,MIG-cd:1:/b,GPU-ab:2:/c", NULL},
                0);
    assert_int_equal(limits_select(&limits, "ab", 0), 2 | 8);
    assert_int_equal(limits_select(&limits, "MIG-cd", 1), 1 | 4);
    assert_int_equal(limits_select(&limits, "abc", 2), 0);
}

static void test_array_sizes(void **state)
{
    (void)state;
    enum { BYTE = 0x01, FLOAT = 0x20, BC1 = 0x91, NV12 = 0xb0 };
    static const struct {
        const char *name;
        struct cuda_shape shape;
        unsigned levels;
        uint64_t bytes;
    } cases[] = {
        {"a row", {100, 0, 0, FLOAT, 2, 0}, 1, 800},
        {"compressed", {16, 16, 0, BC1, 4, 0}, 1, 128},
        {"video", {16, 16, 0, NV12, 3, 0}, 1, 384},
        {"an unknown format is the widest", {2, 2, 0, 0x7000, 1, 0}, 1, 64},
        {"each level halves every side", {4, 4, 4, BYTE, 1, 0}, 3, 64 + 8 + 1},
        {"but not the layers", {4, 4, 4, BYTE, 1, CUDA_ARRAY3D_LAYERED}, 3, 64 + 16 + 4},
        {"too many levels", {2, 2, 6, BYTE, 1, CUDA_ARRAY3D_CUBEMAP}, UINT32_MAX, 24 + 6},
        {"sparse", {1024, 1024, 0, FLOAT, 4, CUDA_ARRAY3D_SPARSE}, 1, 0},
        {"wraps at 64 bits", {UINT32_MAX + 1UL, UINT32_MAX + 1UL, 0, BYTE, 1, 0}, 1, UINT64_MAX},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        uint64_t bytes = array_bytes(&cases[i].shape, cases[i].levels);
        if (bytes != cases[i].bytes)
            fail_msg("%s: %ju", cases[i].name, (uintmax_t)bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_variables),
        cmocka_unit_test(test_too_many_or_too_long),
        cmocka_unit_test(test_a_card_has_each_limit_that_names_it),
        cmocka_unit_test(test_array_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
