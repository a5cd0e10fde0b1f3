#include "queue/timeline.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

/* Its reservations never overlap, so they are in order of both beginning and end. */
struct track {
    char host[HOST_NAME_SIZE];
    char uuid[GPU_UUID_SIZE]; /* empty for the host's maintenance */
    const struct reservation **reservations;
    size_t count;
};

void timeline_clear(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->track_count; i++) {
        free(timeline->tracks[i]->reservations);
        free(timeline->tracks[i]);
    }
    free(timeline->tracks);
    map_clear(&timeline->tracks_by_key, NULL);
    map_clear(&timeline->by_id, NULL);
    *timeline = (struct timeline){0};
}

static size_t count_tracks(const struct reservation *reservation)
{
    const struct grant *grant = &reservation->grant;
    return reservation->is_maintenance ? grant->task_count : grant->gpu_count;
}

static struct track *open_track(struct timeline *timeline, const struct reservation *reservation,
                                size_t place)
{
    const struct grant *grant = &reservation->grant;
    const struct grant_gpu *card = reservation->is_maintenance ? NULL : &grant->gpus[place];
    const char *host = grant->tasks[card ? (size_t)card->task : place].host;
    AUTO_FREE char *key = xasprintf("%s %s", host, card ? card->uuid : "");
    struct track *track = map_get(&timeline->tracks_by_key, key);
    if (track)
        return track;
    track = *ARRAY_PUSH(timeline->tracks, timeline->track_count) = xcalloc(1, sizeof *track);
    STRING_COPY(track->host, host);
    STRING_COPY(track->uuid, card ? card->uuid : "");
    map_put(&timeline->tracks_by_key, key, track);
    return track;
}

/* The place of the first reservation that ends after `time_ms`, or else the count. */
static size_t first_ending_after(const struct track *track, int64_t time_ms)
{
    size_t low = 0, high = track->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (track->reservations[middle]->span.until_ms > time_ms)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void timeline_add(struct timeline *timeline, struct reservation *reservation)
{
    snprintf(reservation->closed_reason, sizeof reservation->closed_reason,
             "is booked for maintenance by reservation %" PRId64, reservation->id);
    map_put(&timeline->by_id, integer_label(reservation->id).text, reservation);
    for (size_t i = 0; i < count_tracks(reservation); i++) {
        struct track *track = open_track(timeline, reservation, i);
        size_t place = first_ending_after(track, reservation->span.from_ms);
        *ARRAY_PUSH(track->reservations, track->count) = NULL;
        memmove(track->reservations + place + 1, track->reservations + place,
                (track->count - 1 - place) * sizeof *track->reservations);
        track->reservations[place] = reservation;
    }
}

void timeline_remove(struct timeline *timeline, const struct reservation *reservation)
{
    map_remove(&timeline->by_id, integer_label(reservation->id).text);
    for (size_t i = 0; i < count_tracks(reservation); i++) {
        struct track *track = open_track(timeline, reservation, i);
        size_t kept = 0;
        for (size_t j = 0; j < track->count; j++) {
            if (track->reservations[j] != reservation)
                track->reservations[kept++] = track->reservations[j];
        }
        track->count = kept;
    }
    if (!timeline->by_id.count)
        timeline_clear(timeline);
}

struct reservation *timeline_find(const struct timeline *timeline, int64_t id)
{
    return id ? map_get(&timeline->by_id, integer_label(id).text) : NULL;
}

/* The track's first reservation that is in the way, or NULL. */
static const struct reservation *first_in_way(const struct track *track,
                                              struct timeline_query query)
{
    if (query.maintenance_only && *track->uuid)
        return NULL;
    size_t place = first_ending_after(track, query.span.from_ms);
    if (place < track->count && track->reservations[place]->id == query.except)
        place++;
    const struct reservation *first = place < track->count ? track->reservations[place] : NULL;
    return first && first->span.from_ms < query.span.until_ms ? first : NULL;
}

static bool grant_uses(const struct grant *grant, const struct track *track)
{
    return *track->uuid ? grant_find(grant, track->uuid) != NULL
                        : grant_has_host(grant, track->host);
}

struct overlap timeline_overlap(const struct timeline *timeline, struct timeline_query query,
                                const struct grant *grant)
{
    struct overlap found = {0};
    for (size_t i = 0; i < timeline->track_count; i++) {
        const struct reservation *first = first_in_way(timeline->tracks[i], query);
        if (!first || (grant && !grant_uses(grant, timeline->tracks[i])))
            continue;
        if (!found.first_to_begin || first->span.from_ms < found.first_to_begin->span.from_ms)
            found.first_to_begin = first;
        if (!found.first_to_end || first->span.until_ms < found.first_to_end->span.until_ms)
            found.first_to_end = first;
    }
    return found;
}

void timeline_withhold(const struct timeline *timeline, struct timeline_query query,
                       struct pool *pool)
{
    for (size_t i = 0; i < timeline->track_count; i++) {
        const struct track *track = timeline->tracks[i];
        const struct reservation *first = first_in_way(track, query);
        if (first && first->is_maintenance) {
            pool_close(pool, track->host, first->closed_reason);
        } else if (first) {
            char reason[48];
            snprintf(reason, sizeof reason, "booked by reservation %" PRId64, first->id);
            pool_withhold(pool, track->host, track->uuid, reason);
        }
    }
}
