"""A throwaway authority, and its certificate for 127.0.0.1."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import trustme

# Also in the certificate, since nginx can verify only a name. It is never looked up.
SERVER_NAME = "provider.test"


@dataclass(frozen=True)
class Certificates:
    directory: Path

    @classmethod
    def issue(cls, directory: Path) -> Self:
        files, authority = cls(directory), trustme.CA()
        issued = authority.issue_cert("127.0.0.1", SERVER_NAME)
        authority.cert_pem.write_to_path(files.authority)
        issued.cert_chain_pems[0].write_to_path(files.certificate)
        issued.private_key_pem.write_to_path(files.key)
        return files

    @property
    def authority(self) -> Path:
        return self.directory / "authority.pem"

    @property
    def certificate(self) -> Path:
        return self.directory / "certificate.pem"

    @property
    def key(self) -> Path:
        return self.directory / "key.pem"

    def for_a_client(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.authority)

    def for_a_server(self, protocol: str) -> ssl.SSLContext:
        """`protocol` is the one name offered by ALPN, such as h2."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        context.set_alpn_protocols([protocol])
        return context
