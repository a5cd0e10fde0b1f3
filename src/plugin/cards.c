#include "plugin/cards.h"

#include <unistd.h>

#include "base/alloc.h"

int plugin_cards_open(struct plugin_cards *cards, const struct host_identity *host,
                      struct plugin_identity identity, const char *folder, bool writable,
                      struct error *err)
{
    cards->health = health_store_open(folder, identity.program, writable, err);
    if (!cards->health)
        return -1;
    cards->claims = claims_open(host, identity.kind, identity.manager, err);
    return cards->claims ? 0 : -1;
}

static void close_claims(const struct claim_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        close(list->fds[i]);
    free(list->fds);
}

void plugin_cards_clear(struct plugin_cards *cards)
{
    close_claims(&cards->renewed);
    close_claims(&cards->held);
    claims_free(cards->claims);
    health_store_free(cards->health);
    node_free(cards->node);
}

void plugin_cards_update(struct plugin_cards *cards, struct node *node)
{
    if (node) {
        node_free(cards->node);
        cards->node = node;
    }
    health_store_review(cards->health, cards->node);
}

int plugin_cards_claim(struct plugin_cards *cards, const char *uuid, struct error *err)
{
    int fd = claim_persist(cards->claims, uuid, err);
    if (fd < 0)
        return -1;
    *ARRAY_PUSH(cards->renewed.fds, cards->renewed.count) = fd;
    return 0;
}

void plugin_cards_commit_claims(struct plugin_cards *cards)
{
    close_claims(&cards->held);
    cards->held = cards->renewed;
    cards->renewed = (struct claim_list){0};
}

int plugin_cards_withdraw(const struct host_identity *host, enum manager_kind kind,
                          const char *manager, struct strings *report, struct error *err)
{
    struct claims *claims = claims_open(host, kind, manager, err);
    AUTO_STRINGS struct strings freed = {0};
    int result = claims ? claims_withdraw(claims, &freed, err) : -1;
    claims_free(claims);
    strings_sort(&freed);
    for (size_t i = 0; i < freed.count; i++)
        strings_addf(report, "Freed %s.", freed.items[i]);
    return result;
}
