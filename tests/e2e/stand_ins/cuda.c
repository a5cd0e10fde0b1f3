/* A CUDA driver that can only enumerate. STAND_IN_CARDS holds its cards' UUIDs in the order that it
 * numbers them, split by commas, and CUDA_VISIBLE_DEVICES picks from them by number or by UUID. */
#include <stdlib.h>
#include <string.h>

#define MOST_CARDS 16
#define CUDA_ERROR_NO_DEVICE 100

static const char *visible[MOST_CARDS];
static int visible_count;

static int split(const char *variable, char *copy, size_t size, const char **items)
{
    const char *value = getenv(variable);
    strncpy(copy, value ? value : "", size - 1);
    int count = 0;
    for (char *item = strtok(copy, ","); item && count < MOST_CARDS; item = strtok(NULL, ","))
        items[count++] = item;
    return count;
}

int cuInit(unsigned flags)
{
    (void)flags;
    static char all[1024], mask[1024];
    const char *cards[MOST_CARDS];
    int card_count = split("STAND_IN_CARDS", all, sizeof all, cards);
    visible_count = split("CUDA_VISIBLE_DEVICES", mask, sizeof mask, visible);
    for (int i = 0; i < visible_count; i++) {
        char *end = NULL;
        long number = strtol(visible[i], &end, 10);
        if (!*end && number >= 0 && number < card_count)
            visible[i] = cards[number];
        else if (!*end)
            visible_count = i;
    }
    return visible_count ? 0 : CUDA_ERROR_NO_DEVICE;
}

int cuDeviceGetCount(int *count)
{
    *count = visible_count;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid_v2(unsigned char *bytes, int device)
{
    const char *text = visible[device] + strlen("GPU");
    for (int i = 0; i < 16; i++, text += 2) {
        text += *text == '-';
        bytes[i] = (unsigned char)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return 0;
}
