/* grpc_caller SOCKET PATH BYTES TIMEOUT_MS once|stream - makes one call for test_grpc_client.py,
 * and prints the size of each reply's body, then the status. */
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "echo.pb-c.h"
#include "grpc/client.h"

static void print_reply(const void *message, void *context)
{
    (void)context;
    printf("reply %zu\n", ((const Echo__Note *)message)->body.len);
}

static void print_status(const struct grpc_status *status, const void *reply, void *context)
{
    if (reply)
        print_reply(reply, context);
    printf("status %d %s\n", status->code, status->text);
}

int main(int argc, char **argv)
{
    if (argc != 6)
        return 2;
    Echo__Note note = ECHO__NOTE__INIT;
    note.body.len = strtoul(argv[3], NULL, 10);
    AUTO_FREE uint8_t *body = xcalloc(note.body.len, 1);
    note.body.data = body;

    struct event_base *base = event_base_new();
    grpc_client_start(base, &(struct grpc_plan){
                                .socket_path = argv[1],
                                .path = argv[2],
                                .request = &note.base,
                                .reply = &echo__note__descriptor,
                                .timeout_ms = strtoll(argv[4], NULL, 10),
                                .on_update = string_equal(argv[5], "stream") ? print_reply : NULL,
                                .on_done = print_status,
                            });
    event_base_dispatch(base);
    event_base_free(base);
    return 0;
}
