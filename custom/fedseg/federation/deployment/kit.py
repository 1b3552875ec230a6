"""A FLARE startup kit: whose it is, and whether it reaches its server."""

import socket
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self

from cryptography import x509

from fedseg.errors import FedsegError
from fedseg.files import read_json

Role = Literal["server", "client", "admin"]
_ROLES: tuple[Role, ...] = ("server", "client", "admin")


class Unreachable(FedsegError):
    """No answer from the server, which may only be a matter of waiting."""


@dataclass(frozen=True)
class Kit:
    folder: Path
    role: Role
    host: str
    port: int

    @classmethod
    def open(cls, folder: Path) -> Self:
        for role in _ROLES:
            if (path := folder / "startup" / f"fed_{role}.json").exists():
                config = read_json(path)
                if role == "admin":
                    return cls(folder, role, config["admin"]["host"], config["admin"]["port"])
                host, _, port = config["servers"][0]["service"]["target"].rpartition(":")
                return cls(folder, role, host, int(port))
        raise FedsegError(f"{folder} is not a kit. Give the folder that holds `startup` and `local`.")

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def name(self) -> str:
        return str(self._certificate().subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[0].value)

    @property
    def expiry(self) -> datetime:
        return self._certificate().not_valid_after_utc

    def check_connection(self) -> None:
        """Make the TLS connection that FLARE would: direct, with this kit's certificate, trusting only its root."""
        if self.expiry < datetime.now(UTC):
            raise FedsegError(f"The certificate in {self.folder} expired on {self.expiry:%F}. Ask for a renewed one.")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False  # As in FLARE, which checks the server's name itself when it logs in.
        context.maximum_version = ssl.TLSVersion.TLSv1_2  # In 1.3 a refusal of our certificate comes only later.
        context.load_verify_locations(self.folder / "startup/rootCA.pem")
        context.load_cert_chain(self._credential("crt"), self._credential("key"))
        try:
            with socket.create_connection((self.host, self.port), timeout=10) as raw:
                context.wrap_socket(raw).close()
        except ssl.SSLCertVerificationError as error:
            raise FedsegError(
                f"{self.folder} does not trust what answers at {self.address} ({error.verify_message}). The kit is "
                "from another project, or a proxy is inspecting TLS. Ask for this project's kit, or for an exemption."
            ) from error
        except (ssl.SSLError, ConnectionResetError) as error:
            raise Unreachable(
                f"What answers at {self.address} broke off the TLS handshake ({error}). It does not accept the "
                f"certificate in {self.folder}, or is not the FLARE server. Ask for this project's kit."
            ) from error
        except OSError as error:
            raise Unreachable(
                f"Cannot reach the server at {self.address} ({error}). Check that it is running, that its name "
                "resolves here, and that the firewall lets this machine out to it without a proxy."
            ) from error

    def _credential(self, suffix: str) -> Path:
        return self.folder / "startup" / f"{'server' if self.role == 'server' else 'client'}.{suffix}"

    def _certificate(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate(self._credential("crt").read_bytes())
