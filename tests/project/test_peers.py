"""The servers of the peer tests answer, and cannot be reached from another machine."""

import subprocess
from ipaddress import ip_address

from tests.peers import need


def assert_loopback_only(pid):
    need("psutil")
    import psutil

    sockets = psutil.Process(pid).net_connections("inet")
    addresses = [ip_address(end.ip) for socket in sockets for end in (socket.laddr, socket.raddr) if end]
    assert {str(getattr(address, "ipv4_mapped", None) or address) for address in addresses} == {"127.0.0.1"}


def test_node_runs_modules(node):
    assert subprocess.check_output([node, "--input-type=module", "-e", "console.log(await 1)"], text=True) == "1\n"


def test_postgres(postgres):
    assert postgres.execute("SELECT %s::int + 1", [1]) == [(2,)]
    assert_loopback_only(postgres.pid)


def test_spark(spark):
    assert spark.sql("SELECT sum(id) FROM range(4)").first()[0] == 6
    assert spark.sparkContext.uiWebUrl is None
    assert_loopback_only(spark.sparkContext._gateway.proc.pid)


def test_s3(s3):
    s3.put("peers/a.txt", b"text")
    assert s3.files().open_input_stream("peers/a.txt").read() == b"text"
    assert_loopback_only(s3.pid)
