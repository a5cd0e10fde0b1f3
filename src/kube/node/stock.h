/* stock.h - the cards that are this plugin's to offer, its claims on them, and its accounts. */
#pragma once
#include "kube/node/offer.h"
#include "kube/program.h"

struct kube_stock {
    const struct kube_program *program;
    struct node *node; /* the last reading; NULL before the first */
    struct kube_offer offer;
    json_t *accounts; /* as in accounts.h */
    json_t *holdings; /* as in holdings.h, and as last heard; or NULL */

    int lock;
    struct ward *ward;
    struct claims *claims;
    int *claim_fds;
    size_t claim_count;
    struct strings said; /* of each unit, when it was last logged */
};

/* Only one process at a time may have a kubelet's stock. Clear it after a failure too. */
MUST_USE int kube_stock_open(struct kube_stock *stock, const struct kube_program *program,
                             struct error *err);

/* The claims stand. */
void kube_stock_clear(struct kube_stock *stock);

/* Takes in a reading, as a probe gives it. */
void kube_stock_read(struct kube_stock *stock, struct node *node);

/* Makes the offer anew from `node` and `holdings`. A unit is healthy only once its card is claimed,
 * and no pod holds it under settings that have since changed. */
void kube_stock_update(struct kube_stock *stock);

MUST_USE int kube_stock_save_accounts(const struct kube_stock *stock, struct error *err);

/* The commands of these names. */
MUST_USE int kube_stock_resume(struct kube_program *program, struct error *err);
MUST_USE int kube_stock_withdraw(struct kube_program *program, struct error *err);
