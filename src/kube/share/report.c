#include "kube/share/report.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "config/kubernetes.h"

#define TYPE_PREFIX "NVIDIA-"
#define HEARTBEAT_VERSION 1

char *kube_report_text(const struct kube_report *report)
{
    AUTO_TEXT struct text text = {0};
    for (size_t i = 0; i < report->count; i++) {
        struct kube_card card = report->cards[i];
        for (char *separator; (separator = strpbrk(card.name, ",:"));)
            *separator = ' ';
        text_addf(&text, "%s,%" PRId64 ",%" PRId64 "," TYPE_PREFIX "%s,%s,hami-core:", card.uuid,
                  card.slots, card.memory_mib, card.name, card.healthy ? "true" : "false");
    }
    return text_take(&text);
}

static int parse_card(const char *record, struct kube_card *card, struct error *err)
{
    AUTO_STRINGS struct strings fields = {0};
    strings_split(&fields, record, ',');
    if (fields.count < 6 || !*fields.items[0] || strlen(fields.items[0]) >= GPU_UUID_SIZE ||
        strchr(fields.items[0], ';') ||
        integer_parse(fields.items[1], 0, KUBE_MAX_COPIES, &card->slots, NULL) < 0 ||
        integer_parse(fields.items[2], 1, SIZE_MAX_MIB, &card->memory_mib, NULL) < 0)
        return error_set(err, ERROR_INVALID,
                         KUBE_REGISTER_KEY " is malformed: '%.120s' is not "
                                           "UUID,SLOTS,MIB,TYPE,HEALTHY,MODE",
                         record);
    if (!string_starts(fields.items[3], TYPE_PREFIX))
        return error_set(err, ERROR_REFUSED, "its cards are another vendor's: %.80s",
                         fields.items[3]);
    if (string_equal(fields.items[5], "mig"))
        return error_set(err, ERROR_REFUSED, "its cards are in Volcano's mig mode");
    STRING_COPY(card->uuid, fields.items[0]);
    STRING_COPY(card->name, fields.items[3] + strlen(TYPE_PREFIX));
    card->healthy = string_equal(fields.items[4], "true");
    return 0;
}

int kube_report_parse(struct kube_report *report, const char *text, struct error *err)
{
    AUTO_STRINGS struct strings records = {0};
    strings_split(&records, text, ':');
    for (size_t i = 0; i < records.count; i++) {
        struct kube_card card = {0};
        if (!*records.items[i])
            continue;
        if (parse_card(records.items[i], &card, err) < 0)
            return -1;
        if (kube_report_find(report, card.uuid))
            return error_set(err, ERROR_INVALID, KUBE_REGISTER_KEY " names %s twice", card.uuid);
        if (report->count == NODE_MAX_GPUS)
            return error_set(err, ERROR_INVALID, KUBE_REGISTER_KEY " has over %d cards",
                             NODE_MAX_GPUS);
        *ARRAY_PUSH(report->cards, report->count) = card;
    }
    return report->count ? 0 : error_set(err, ERROR_NOT_FOUND, "it shares no GPU");
}

void kube_report_clear(struct kube_report *report)
{
    free(report->cards);
    *report = (struct kube_report){0};
}

const struct kube_card *kube_report_find(const struct kube_report *report, const char *uuid)
{
    for (size_t i = 0; i < report->count; i++) {
        if (string_equal(report->cards[i].uuid, uuid))
            return &report->cards[i];
    }
    return NULL;
}

char *kube_heartbeat_text(struct kube_heartbeat heartbeat)
{
    AUTO_JSON json_t *value =
        json_pack("{si sI sI}", "version", HEARTBEAT_VERSION, "sent_ms",
                  (json_int_t)heartbeat.sent_ms, "interval_ms", (json_int_t)heartbeat.interval_ms);
    return json_compact(value);
}

int kube_heartbeat_parse(struct kube_heartbeat *heartbeat, const char *text, struct error *err)
{
    if (!*text)
        return error_set(err, ERROR_NOT_FOUND, "its gpulot-kube node is not reporting");
    AUTO_JSON json_t *value = json_loads(text, 0, NULL);
    heartbeat->sent_ms = json_get_integer(value, "sent_ms", UNKNOWN);
    heartbeat->interval_ms = json_get_integer(value, "interval_ms", UNKNOWN);
    if (json_get_integer(value, "version", 0) != HEARTBEAT_VERSION || heartbeat->sent_ms < 0 ||
        heartbeat->interval_ms <= 0 || heartbeat->interval_ms > DURATION_MAX_S * 1000)
        return error_set(err, ERROR_INVALID,
                         KUBE_HEARTBEAT_KEY " is malformed, or of a later version");
    return 0;
}
