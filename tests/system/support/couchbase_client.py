"""Couchbase's own client for Node.js, and as much of a data service as leads it to a query service."""
import json
import struct

from .fake import Fake, read_exactly
from .http_fakes import PASSWORD, USER
from .local import HOST
from .server import CONDA, output

HELLO, LIST_MECHANISMS, LOG_IN, GET_CONFIG = 0x1f, 0x20, 0x21, 0xb5
HEADER = struct.Struct(">BBHBBHI4sQ")
SCRIPT = """
const [url, username, password, trustStorePath, queries] = process.argv.slice(1);
require("couchbase").connect(url, {username, password, security: {trustStorePath}}).then(async cluster => {
    const said = [];
    for (const [statement, ...parameters] of JSON.parse(queries))
        said.push(await cluster.query(statement, {parameters}).then(
            result => result.meta.status, error => `${error.name} ${error.cause.first_error_code}`));
    console.log(JSON.stringify(said));
    await cluster.close();
});
"""


class DataService(Fake):
    def __init__(self, query_service):
        super().__init__(query_service.pki)
        services = {"kvSSL": self.port, "n1qlSSL": query_service.target.port}
        config = {"rev": 1, "nodesExt": [{"hostname": HOST, "thisNode": True, "services": services}]}
        self.answers = {HELLO: b"", LIST_MECHANISMS: b"PLAIN", LOG_IN: b"",
                        GET_CONFIG: json.dumps(config).encode()}

    def serve(self, connection):
        with self.secured(connection) as peer, peer.makefile("rb") as incoming:
            while True:
                _, opcode, *_, size, opaque, _ = HEADER.unpack(read_exactly(incoming, HEADER.size))
                read_exactly(incoming, size)
                body = self.answers[opcode]
                peer.sendall(HEADER.pack(0x81, opcode, 0, 0, 0, 0, len(body), opaque, 0) + body)

    def query(self, *queries):
        """Each is a statement and its values, and gives a status, or the name and code of an error."""
        url = f"couchbases://{self.address}?enable_dns_srv=false"
        return json.loads(output("node", "-e", SCRIPT, url, USER, PASSWORD, self.pki / "ca.pem",
                                 json.dumps(queries), cwd=CONDA / "npm"))
