/* Single values: sizes, durations, ids, arrays, versions, dates, and text on its way to a terminal,
 * a shell, JSON or a label. What is read must be in range, and read back from its label. */
#include <ctype.h>

#include "base/signal_name.h"
#include "base/text_file.h"
#include "base/when.h"
#include "base/width.h"
#include "fuzz.h"
#include "inventory/label_text.h"
#include "inventory/model.h"
#include "job/grid.h"
#include "job/retry.h"
#include "nvml/notation.h"
#include "pbs/directives.h"
#include "pbs/notation.h"
#include "request/version.h"

#define NOW 1800000000

static void try_amounts(const char *text, struct error *err)
{
    int64_t value = UNKNOWN, again = UNKNOWN;
    if (accepted(integer_parse(text, -5, 5000, &value, err) == 0, err))
        CHECK(value >= -5 && value <= 5000 && value == strtoll(text, NULL, 10));
    if (accepted(milli_parse(text, 1000000, &value, err) == 0, err)) {
        CHECK(milli_parse(milli_label(value).text, 1000000, &again, err) == 0 && again == value);
        CHECK(value == (int64_t)(strtod(text, NULL) * 1000 + 0.5));
    }
    struct size size = {UNKNOWN, false};
    if (accepted(size_parse(text, &size, err) == 0, err))
        CHECK(size.mib > 0 && size.mib <= SIZE_MAX_MIB);
    else
        CHECK(size.mib == UNKNOWN);
    if (accepted(batch_size_parse(text, &value, err) == 0, err)) {
        CHECK(value >= 0 && value <= SIZE_MAX_MIB);
        /* A size that both dialects can spell means the same in each. */
        CHECK(size.mib == UNKNOWN || size.mib == value);
    }
}

static void try_times(const char *text, struct error *err)
{
    int64_t seconds = UNKNOWN, pbs_seconds = UNKNOWN, again = UNKNOWN;
    if (accepted(duration_parse(text, &seconds, err) == 0, err)) {
        CHECK(duration_parse(duration_label(seconds).text, &again, err) == 0 && again == seconds);
        CHECK(duration_parse(age_label(seconds).text, &again, err) == 0 && again <= seconds);
    }
    if (accepted(batch_time_parse(text, &pbs_seconds, err) == 0, err)) {
        CHECK(batch_time_parse(batch_time_label(pbs_seconds).text, &again, err) == 0);
        CHECK(again == pbs_seconds && (seconds == UNKNOWN || seconds == pbs_seconds));
    }
    int64_t go_ms = go_duration_ms(text);
    CHECK(go_ms >= UNKNOWN && go_ms <= DURATION_MAX_S * 1000);
    time_t when = 0;
    if (accepted(pbs_date_parse(text, NOW, &when, err) == 0, err))
        CHECK(when > NOW || strcspn(text, ".") >= strlen("YYMMDDhhmm"));
}

static void try_steering(const char *text, struct error *err)
{
    int64_t time_ms = 0;
    if (accepted(when_parse(text, NOW * INT64_C(1000), WHEN_FUTURE, &time_ms, err) == 0, err))
        CHECK(time_ms % 1000 == 0);
    int signal = 0, signal_again = 0;
    if (accepted(signal_parse(text, &signal, err) == 0, err))
        CHECK(signal_parse(signal_label(signal).text, &signal_again, err) == 0 &&
              signal_again == signal);
    unsigned on = 0, on_again = 0;
    if (accepted(retry_on_parse(text, &on, err) == 0, err))
        CHECK(retry_on_parse(retry_on_label(on).text, &on_again, err) == 0 && on_again == on);
    CHECK(!isalnum((unsigned char)*text) || model_matches(text, text));

    AUTO_GRID struct grid grid = {0}, again = {0};
    if (!accepted(grid_add(&grid, text, err) == 0, err))
        return;
    AUTO_JSON json_t *stored = grid_to_json(&grid);
    CHECK(grid_from_json(&again, stored, err) == 0 && grid_size(&again) == grid_size(&grid));
    AUTO_TEXT struct text expanded = {0};
    grid_expand(&grid, (int)grid_size(&grid), NULL, text, &expanded);
    CHECK(expanded.length <= grid_expanded_bytes(&grid, text));
}

static bool same_id(struct job_id a, struct job_id b)
{
    return a.number == b.number && a.index == b.index;
}

static void try_ids(const char *text, struct error *err)
{
    struct job_id id, again;
    if (accepted(job_id_parse(text, &id, err) == 0, err))
        CHECK(job_id_parse(job_id_label(id).text, &again, err) == 0 && same_id(id, again));
    if (accepted(pbs_id_parse(text, "box", &id, err) == 0, err)) {
        AUTO_FREE char *written = pbs_id_text(id, false, "box");
        CHECK(pbs_id_parse(written, "box", &again, err) == 0 && same_id(id, again));
    }
    size_t count = 0;
    AUTO_FREE int *members = array_parse(text, &count, err);
    if (!accepted(members, err))
        return;
    CHECK(count > 0 && count <= ARRAY_MAX_MEMBERS && members[0] >= 0);
    for (size_t i = 1; i < count; i++)
        CHECK(members[i] > members[i - 1]);
}

static void try_hardware(const char *text)
{
    struct version version;
    if (version_parse(text, &version))
        CHECK(version_range_valid(text) && version_in_range(&version, text));
    if (version_range_valid(text))
        version_in_range(&(struct version){{550, 54}, 2}, text);
    struct nvml_pci pci, again;
    if (bus_id_parse(text, &pci)) {
        CHECK(bus_id_parse(pci.bus_id, &again));
        check_same(pci.bus_id, again.bus_id);
    }
    uint8_t uuid[16];
    if (uuid_parse(text, uuid))
        CHECK(strcasecmp(uuid_label(uuid).text, text) == 0);
    struct mig_profile profile;
    if (mig_profile_parse(text, &profile))
        CHECK(profile.compute_slices >= 1 && profile.compute_slices <= profile.gpu_slices);
}

static void try_text(const char *text)
{
    AUTO_TEXT struct text shown = {0}, cut = {0}, quoted = {0};
    text_add_printable(&shown, text);
    for (const char *c = text_get(&shown); *c; c++)
        CHECK(!iscntrl((unsigned char)*c));
    text_add_cut(&cut, text_get(&shown), 12);
    AUTO_JSON json_t *utf8 = json_string(text_get(&cut));
    CHECK(utf8 && string_width(text_get(&cut)) <= 12);

    AUTO_STRINGS struct strings words = {0};
    text_add_shell_word(&quoted, text);
    CHECK(batch_words_split(text_get(&quoted), &words, NULL) && words.count == 1);
    check_same(words.items[0], text);

    AUTO_JSON json_t *carried = json_from_bytes(text);
    AUTO_FREE char *sent = json_compact(carried);
    AUTO_JSON json_t *received = json_loads(sent, JSON_DECODE_ANY, NULL);
    AUTO_FREE char *bytes = json_to_bytes(received);
    CHECK(bytes && string_equal(bytes, text));

    struct label_text label = label_text_make(text, "-SHARED");
    CHECK(isalnum((unsigned char)*label.text) && strstr(label.text, "SHARED"));
}

static void try_text_file(const uint8_t *bytes, size_t length, struct error *err)
{
    AUTO_TEXT struct text contents = {0};
    text_add_bytes(&contents, bytes, length);
    if (accepted(text_file_decode(&contents, err) == 0, err))
        CHECK(strlen(contents.data) == contents.length);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_FREE char *text = fuzz_string(bytes, length);
    struct error err = {0};
    try_amounts(text, &err);
    try_times(text, &err);
    try_ids(text, &err);
    try_steering(text, &err);
    try_hardware(text);
    try_text(text);
    try_text_file(bytes, length, &err);
    return 0;
}
