#include "cluster/admin.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/output.h"
#include "postgres/schema.h"

#define URL_MAX_BYTES 65536

static struct store *connect_to(const char *url, struct error *err)
{
    AUTO_TEXT struct text given = {0};
    if (!string_equal(url, "-"))
        text_add(&given, url);
    else if (fd_read_all(STDIN_FILENO, URL_MAX_BYTES, &given, err) < 0)
        return NULL;
    AUTO_JSON json_t *credential = postgres_parse(given.data ? string_trim(given.data) : "", err);
    return credential ? postgres_connect(credential, "gpulot cluster", err) : NULL;
}

int admin_init(const char *url, struct error *err)
{
    struct store *store = connect_to(url, err);
    int made = store ? schema_make(store, err) : -1;
    store_close(store);
    if (made >= 0)
        print_line("%s; 'gpulot cluster join URL' on a host adds it.",
                   made ? "The cluster is made" : "The cluster was there already");
    return MIN(made, 0);
}

/* The daemon has another working directory. */
static void make_paths_absolute(json_t *postgres)
{
    static const char *const keys[] = {"sslcert", "sslkey", "sslrootcert", "sslcrl", "sslcrldir"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        AUTO_FREE char *given = json_get_bytes(postgres, keys[i]);
        AUTO_FREE char *path = given && access(given, F_OK) == 0 ? path_absolute(given) : NULL;
        if (path && *given != '/')
            json_object_set_new(postgres, keys[i], json_from_bytes(path));
    }
}

int admin_join(struct session *session, const char *url, struct error *err)
{
    struct store *store = connect_to(url, err);
    AUTO_FREE char *id = store ? schema_cluster_id(store, err) : NULL;
    json_t *postgres = id ? postgres_credential(store) : NULL;
    store_close(store);
    if (!id)
        return -1;
    make_paths_absolute(postgres);
    AUTO_JSON json_t *reply = session_ask(session,
                                          json_pack("{ss s{ss so}}", "op", "enrol", "credential",
                                                    "cluster", id, "postgres", postgres),
                                          err);
    if (!reply)
        return -1;
    int64_t gpus = json_get_integer(reply, "gpus", 0);
    print_line("%s is in the cluster, with %lld GPU%s.", session->instance.host.name,
               (long long)gpus, plural(gpus));
    return 0;
}

int admin_leave(struct session *session, bool force, struct error *err)
{
    AUTO_JSON json_t *reply =
        session_ask(session, json_pack("{ss sb}", "op", "leave", "force", force), err);
    if (!reply)
        return -1;
    print_line("%s has left the cluster.", session->instance.host.name);
    if (force)
        log_notice("the cluster was not told; 'gpulot cluster gone %s' on a member does that",
                   session->instance.host.name);
    return 0;
}

int admin_gone(struct session *session, const char *host, struct error *err)
{
    AUTO_JSON json_t *reply = session_ask(
        session, json_pack("{ss so}", "op", "gone", "host", json_from_bytes(host)), err);
    if (!reply)
        return -1;
    int64_t jobs = json_get_integer(reply, "jobs", 0);
    print_line("%s is out of the cluster; %lld job%s had not ended there.", host, (long long)jobs,
               plural(jobs));
    return 0;
}

int admin_status(struct session *session, bool as_json, struct error *err)
{
    AUTO_JSON json_t *reply = session_ask(session, json_pack("{ss}", "op", "nodes"), err);
    if (!reply)
        return -1;
    json_object_del(reply, "nodes");
    const json_t *cluster = json_object_get(reply, "cluster");
    if (as_json)
        print_json(reply);
    else if (json_is_null(cluster))
        print_line("%s is in no cluster.", session->instance.host.name);
    else
        print_line("%s schedules, as epoch %s. %s of %s hosts can be heard.",
                   cell_of(cluster, "scheduler").text, cell_of(cluster, "epoch").text,
                   cell_of(cluster, "hosts_heard").text, cell_of(cluster, "hosts").text);
    return 0;
}
