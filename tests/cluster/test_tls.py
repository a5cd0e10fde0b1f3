"""The database behind TLS."""
import shutil
import subprocess

from clusters import NETWORK


def make_certificate(lab, address):
    stem = lab.fresh("certificate")
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-subj", f"/CN={address}", "-addext",
                    f"subjectAltName=IP:{address}", "-keyout", f"{stem}.key", "-out", stem],
                   check=True, capture_output=True)
    shutil.chown(f"{stem}.key", "postgres")
    return stem


def test_every_connection_is_encrypted_and_a_false_server_is_refused(cluster, lab):
    postgres = cluster.postgres
    true, false = (make_certificate(lab, f"{NETWORK}.1") for _ in range(2))
    postgres.stop()
    postgres.settings = ["ssl=on", f"ssl_cert_file={true}", f"ssl_key_file={true}.key"]
    postgres.start()
    checked = f"{cluster.url}?sslmode=verify-full&sslrootcert="
    cluster.url = f"{checked}{true}"
    a, b = cluster.join("a"), cluster.join("b")
    job = a.submit("--where", "host = b", "sh", "-c", "head -c 1000000 /dev/zero | tr '\\0' x")
    b.call("wait", job)
    assert a.call("logs", job).stdout == "x" * 1000000
    assert postgres.sql("SELECT count(*) >= 3, bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity"
                        " USING (pid) WHERE usename = 'lab'") == [["t", "t"]]
    refused = cluster.host("c").call("cluster", "join", f"{checked}{false}", status=1)
    assert "certificate verify failed" in refused.stderr
