"""fleet.py DIRECTORY...: sets up pfx(7)'s ClickHouse recipe, with a shard in each directory.

Each gets server.xml, for a server on a free port of 127.0.0.1, and clickhouse-client.xml, which
leads a client that runs there to that server. The recipe's steps become scripts here.
"""
import pathlib
import re
import socket
import sys

page = (pathlib.Path(__file__).parent / "../../man/pfx.7").read_text()
section = re.search(r"^\.Ss How do I profile a fleet.*?\n(.*?)^\.S[hs] ", page, re.M | re.S)[1]
displays = re.findall(r"^\.Bd -literal.*?\n(.*?)^\.Ed", section, re.M | re.S)
for step, display in zip(("create", "feed", "hottest", "folded"), displays, strict=True):
    pathlib.Path(f"{step}.sh").write_text(display.replace("\\(aq", "'").replace("\\e", "\\"))

listeners = [socket.create_server(("127.0.0.1", 0)) for _ in sys.argv[1:]]
ports = [listener.getsockname()[1] for listener in listeners]
addresses = [f"<host>127.0.0.1</host><port>{port}</port>" for port in ports]
shards = "".join(f"<shard><replica>{address}</replica></shard>" for address in addresses)
for name, port, address in zip(sys.argv[1:], ports, addresses):
    directory = pathlib.Path(name).resolve()
    directory.mkdir(exist_ok=True)
    (directory / "clickhouse-client.xml").write_text(f"<config>{address}</config>")
    (directory / "server.xml").write_text(f"""<yandex>
        <listen_host>127.0.0.1</listen_host><tcp_port>{port}</tcp_port>
        <path>{directory}/data/</path><mark_cache_size>10000000</mark_cache_size>
        <logger><level>warning</level><console>1</console></logger>
        <remote_servers><fleet>{shards}</fleet></remote_servers>
        <profiles><default/></profiles><quotas><default/></quotas>
        <users><default>
            <password/><networks><ip>127.0.0.1</ip></networks>
            <profile>default</profile><quota>default</quota>
        </default></users>
    </yandex>""")
