#include "store/loss.h"

#include "base/alloc.h"
#include "base/json.h"

int store_loss_write(struct store *store, const struct store_loss *loss, struct error *err)
{
    AUTO_JSON json_t *json =
        json_pack("{sI sb so}", "found_ms", (json_int_t)loss->found_ms, "jobs_missing",
                  loss->jobs_missing, "text", json_from_bytes(loss->text));
    AUTO_FREE char *text = json_compact(json);
    return store_kv_put(store, "store", "loss", text, err);
}

int store_loss_read(struct store *store, struct store_loss *loss, struct error *err)
{
    AUTO_TEXT struct text text = {0};
    int result = store_kv_get(store, "store", "loss", &text, err);
    AUTO_JSON json_t *json = json_loads(text_get(&text), 0, NULL);
    *loss = (struct store_loss){json_get_integer(json, "found_ms", 0),
                                .jobs_missing = json_get_bool(json, "jobs_missing")};
    JSON_COPY_BYTES(loss->text, json, "text");
    return result;
}
