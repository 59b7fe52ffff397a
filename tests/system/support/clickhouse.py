"""ClickHouse, with one user."""
import json

from .local import HOST, accepts, free_port
from .server import Server, output

USER, PASSWORD = "weir", "click house:1"


class ClickHouse(Server):
    """With `pki` its HTTP port wants TLS."""

    def prepare(self):
        self.native_port = free_port()
        web = "https_port" if self.pki else "http_port"
        (self.dir / "config.xml").write_text(f"""<yandex>
            <logger><console>1</console><level>warning</level></logger>
            <listen_host>{HOST}</listen_host><listen_reuse_port>1</listen_reuse_port>
            <{web}>{self.port}</{web}><tcp_port>{self.native_port}</tcp_port>
            <keep_alive_timeout>1</keep_alive_timeout>
            <openSSL><server>
                <certificateFile>{self.dir}/server.pem</certificateFile>
                <privateKeyFile>{self.dir}/server.key</privateKeyFile>
                <verificationMode>none</verificationMode>
            </server></openSSL>
            <path>{self.dir}/</path><default_database>default</default_database>
            <mark_cache_size>5368709120</mark_cache_size>
            <users_config>config.xml</users_config><default_profile>default</default_profile>
            <profiles><default/></profiles><quotas><default/></quotas>
            <users><{USER}>
                <password>{PASSWORD}</password><profile>default</profile><quota>default</quota>
                <networks><ip>{HOST}</ip></networks>
            </{USER}></users>
            </yandex>""")

    def command_line(self):
        return ["clickhouse-server", f"--config-file={self.dir}/config.xml"]

    def is_ready(self):
        return accepts(self.port) and accepts(self.native_port)

    def client(self, sql):
        return ["clickhouse-client", "--host", HOST, "--port", self.native_port, "--user", USER,
                "--password", PASSWORD, "--query", sql]

    def run(self, sql):
        return output(*self.client(sql), input=b"")

    def select(self, sql):
        return [json.loads(line) for line in self.run(f"{sql} FORMAT JSONEachRow").splitlines()]
