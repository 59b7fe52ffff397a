"""OpenSearch from conda-forge, which has no security plugin and so neither TLS nor logins."""
import json
import shutil
from urllib.request import Request, urlopen

from .local import HOST, PATIENCE, free_port
from .server import CONDA, Server

HOME = CONDA / "opensearch/libexec/opensearch"


class OpenSearch(Server):
    user = "nobody"

    def prepare(self):
        """It wants a home with a folder for plugins that it can write to."""
        (self.dir / "modules").mkdir()
        for name in "lib", "agent", "modules/transport-netty4":  # the other modules only slow its start
            (self.dir / name).symlink_to(HOME / name)
        for name in "bin", "config":
            shutil.copytree(HOME / name, self.dir / name)
        for name in "plugins", "logs":
            (self.dir / name).mkdir()

    def environment(self):
        return {"OPENSEARCH_JAVA_HOME": CONDA / "opensearch/lib/jvm",
                "OPENSEARCH_JAVA_OPTS": "-Xms384m -Xmx384m -XX:TieredStopAtLevel=1 -XX:-AlwaysPreTouch "
                                        "-XX:-UseG1GC -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions "
                                        "-XX:-BytecodeVerificationRemote"}

    def command_line(self):
        return [self.dir / "bin/opensearch", "-Ediscovery.type=single-node", f"-Enetwork.host={HOST}",
                f"-Ehttp.port={self.port}", f"-Etransport.port={free_port()}",
                "-Ecluster.routing.allocation.disk.threshold_enabled=false",
                "-Eaction.auto_create_index=auto-*"]

    def is_ready(self):
        try:
            return self.call("GET", "_cluster/health")["status"] != "red"
        except OSError:
            return False

    def call(self, method, path, body=None):
        request = Request(f"http://{self.address}/{path}", body and json.dumps(body).encode(),
                          {"Content-Type": "application/json"}, method=method)
        with urlopen(request, timeout=PATIENCE) as answer:
            return json.load(answer)

    def documents(self, index):
        """By their ids."""
        self.call("POST", f"{index}/_refresh")
        hits = self.call("GET", f"{index}/_search?size=10000")["hits"]["hits"]
        return {hit["_id"]: hit["_source"] for hit in hits}
