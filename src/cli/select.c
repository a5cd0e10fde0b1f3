#include "cli/select.h"

#include "base/log.h"

int ask_for_each_id(struct session *session, json_t *body, char *const *ids, struct error *err)
{
    AUTO_JSON json_t *common = body;
    if (!*ids) {
        AUTO_JSON json_t *reply = session_ask(session, TAKE(common), err);
        return reply ? 0 : -1;
    }
    int status = 0;
    for (; *ids; ids++) {
        json_t *request = json_copy(common);
        json_object_set_new(request, "id", json_from_bytes(*ids));
        AUTO_JSON json_t *reply = session_ask(session, request, err);
        if (!reply && session->socket < 0)
            return -1;
        if (!reply) {
            log_notice("%s", err->text);
            status = 1;
        }
    }
    return status;
}
