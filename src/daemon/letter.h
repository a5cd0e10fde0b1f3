/* letter.h - what a cluster's daemons and its head say to each other, through the database.
 *
 * A letter is a JSON object with a "kind" and the host that it is "from", and an attachment.
 * Letters from one sender keep their order. They are lost only when a host's link or the head is
 * replaced, and after either the host says `hello` and repeats all that still holds. Keys and kinds
 * may be added, and are passed over where they are not known.
 *
 * From a host to the head, with the "epoch" of the head that it is meant for, and the "line" of its
 * link, which is greater for each later one:
 *   hello    "offer", and "parts": a report on each part that it has not been told to forget
 *   offer    "offer": its cards, and what is in a job's way there (member/offer.h)
 *   report   "part": the state of its part of one job (member/part.h)
 *   pause    the client with this "ticket" is "suspended", or no longer is
 *   bye      its daemon has gone
 *
 * From the head to a host, most about the part with this "token":
 *   welcome  its hello has been read
 *   backlog  "backlog": for the metrics of the head's own host (desk/backlog.h)
 *   drain    it was drained while it was silent, for this "reason"
 *   order    take these cards and set their modes; start at once if it says "go"
 *   go       every host is ready; "rendezvous" is where the first listens
 *   stop     end it, for this "reason"; if it is "unbegun" everywhere, just give it back
 *   signal   send it those of these "signals" (cluster/span.h) that it has not had
 *   forget   the ends of the parts with these "tokens" are stored
 *
 * Between any two:
 *   call     a client's "request", with a "ticket" and what the kernel told its daemon of the
 * client reply    a "body" for the call with this "ticket"; one with "forward" names the host to
 * ask hangup   the client with this "ticket" has gone */
#pragma once
#include "api/message.h"

/* The head's address. */
#define TO_HEAD ""

/* Room for the largest request and all that is said about it. */
#define LETTER_MAX_BYTES (4 * MESSAGE_MAX_BYTES)

static inline bool letter_is(const json_t *letter, const char *kind)
{
    return string_equal(json_get_string(letter, "kind", ""), kind);
}

/* Adds the letter's JSON, a NUL and `attachment`, which may be NULL. */
void letter_seal(const json_t *letter, const struct text *attachment, struct text *sealed);

/* Fills the empty `letter`. One that cannot be read has no kind. */
void letter_open(const struct text *sealed, struct message *letter);
