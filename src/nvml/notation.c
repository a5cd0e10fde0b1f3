#include "nvml/notation.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

/* Moves *cursor past a number of at most eight digits and then `unit`, or leaves it alone. */
static bool read_number(const char **cursor, int base, const char *unit, uint32_t *number)
{
    size_t digits = strspn(*cursor, base == 16 ? "0123456789abcdefABCDEF" : "0123456789");
    if (digits == 0 || digits > 8 || !string_starts(*cursor + digits, unit))
        return false;
    *number = (uint32_t)strtoul(*cursor, NULL, base);
    *cursor += digits + strlen(unit);
    return true;
}

bool bus_id_parse(const char *text, struct nvml_pci *pci)
{
    uint32_t domain = 0, bus = 0, device = 0, function = 0;
    if (strchr(text, ':') != strrchr(text, ':') && !read_number(&text, 16, ":", &domain))
        return false;
    if (!read_number(&text, 16, ":", &bus) || !read_number(&text, 16, ".", &device) ||
        !read_number(&text, 16, "", &function) || *text || bus > 0xff || device > 0xff ||
        function > 7)
        return false;
    *pci = (struct nvml_pci){.domain = domain, .bus = bus, .device = device};
    snprintf(pci->bus_id, sizeof pci->bus_id, "%08X:%02X:%02X.%X", domain, bus, device, function);
    STRING_COPY(pci->short_bus_id, pci->bus_id + MIN(strspn(pci->bus_id, "0"), 4));
    return true;
}

bool bus_id_of(const struct nvml_pci *reported, struct nvml_pci *pci)
{
    char text[sizeof reported->bus_id + 1];
    if (*reported->bus_id)
        snprintf(text, sizeof text, "%.*s", (int)sizeof reported->bus_id, reported->bus_id);
    else
        snprintf(text, sizeof text, "%.*s", (int)sizeof reported->short_bus_id,
                 reported->short_bus_id);
    return bus_id_parse(text, pci);
}

static bool dash_comes_before(size_t byte)
{
    return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

struct label uuid_label(const uint8_t bytes[16])
{
    struct label label;
    char *end = label.text;
    for (size_t i = 0; i < 16; i++)
        end += sprintf(end, "%s%02x", dash_comes_before(i) ? "-" : "", bytes[i]);
    return label;
}

bool uuid_parse(const char *text, uint8_t bytes[16])
{
    for (size_t i = 0; i < 16; i++, text += 2) {
        if (dash_comes_before(i) && *text++ != '-')
            return false;
        if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
            return false;
        bytes[i] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return !*text;
}

bool mig_profile_parse(const char *text, struct mig_profile *profile)
{
    struct mig_profile read = {0};
    bool divided = read_number(&text, 10, "c.", &read.compute_slices);
    if (!read_number(&text, 10, "g.", &read.gpu_slices) ||
        !read_number(&text, 10, "gb", &read.memory_gb))
        return false;
    if (!divided)
        read.compute_slices = read.gpu_slices;
    if (!read.compute_slices || read.compute_slices > read.gpu_slices || read.gpu_slices > 8 ||
        !read.memory_gb || (*text && *text != '+' && *text != '-'))
        return false;
    *profile = read;
    return true;
}

unsigned mig_memory_eighths(int64_t slice_mib, int64_t card_mib)
{
    return (unsigned)MIN(howmany(slice_mib * 8, card_mib), 8);
}

struct label mig_profile_label(const struct nvml_attributes *slice, int64_t card_mib)
{
    int64_t slice_mib = (int64_t)MIN(slice->memory_mib, (uint64_t)SIZE_MAX_MIB);
    int64_t gb = howmany(slice_mib, 1024);
    if (card_mib > 0)
        gb = (mig_memory_eighths(slice_mib, card_mib) * howmany(card_mib, 1024) + 4) / 8;
    struct label label;
    int length = 0;
    if (slice->compute_slices != slice->gpu_slices)
        length = snprintf(label.text, sizeof label.text, "%uc.", slice->compute_slices);
    snprintf(label.text + length, sizeof label.text - (size_t)length, "%ug.%" PRId64 "gb",
             slice->gpu_slices, gb);
    return label;
}
