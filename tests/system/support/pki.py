"""Certificates for tests, and TLS clients that trust them."""
import ssl
import subprocess


class Pki:
    """An authority named "ca". pki / "name.pem" and pki / "name.key" are the files of each certificate."""

    def __init__(self, directory):
        self.directory = directory
        self.issue("ca", signed=False)

    def __truediv__(self, name):
        return self.directory / name

    def issue(self, name, *options, signed=True, common_name=None, password=None):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                        "-utf8", "-subj", f"/CN={common_name or name}",
                        "-keyout", f"{name}.key", "-out", f"{name}.pem",
                        *(["-passout", f"pass:{password}"] if password else ["-nodes"]),
                        *(["-CA", "ca.pem", "-CAkey", "ca.key"] if signed else []), *options],
                       cwd=self.directory, check=True, capture_output=True)

    def issue_server(self, name):
        self.issue(name, "-addext", "subjectAltName=IP:127.0.0.1,IP:::1")

    def issue_expired_authority(self):
        """The authority as it was long ago: whoever trusts this finds every certificate expired."""
        subprocess.run(["openssl", "x509", "-in", "ca.pem", "-key", "ca.key", "-days", "-1",
                        "-out", "expired-ca.pem"], cwd=self.directory, check=True, capture_output=True)

    def server_context(self, name, clients_of=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self / f"{name}.pem", self / f"{name}.key")
        if clients_of:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self / f"{clients_of}.pem")
        return context

    def client_context(self, certificate=None):
        context = ssl.create_default_context(cafile=self / "ca.pem")
        if certificate:
            context.load_cert_chain(self / f"{certificate}.pem", self / f"{certificate}.key")
        return context
