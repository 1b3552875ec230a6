"""FLARE's provisioner, then our policy: one kit for each participant of a project file."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from filecmp import dircmp
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from nvflare.lighter.constants import CtxKey, PropKey
from nvflare.lighter.prov_utils import prepare_builders
from nvflare.lighter.provision import prepare_project
from nvflare.lighter.provisioner import Provisioner

from fedseg.errors import FedsegError, refuse_if_any, suggest
from fedseg.federation.deployment.kit import Kit
from fedseg.federation.deployment.policy import ROLES, apply_policy
from fedseg.federation.job import Job, check_site_names, shipped_jobs
from fedseg.files import parse_yaml, read_json, write_json

AUTHORITY = ".authority"  # FLARE's provisioning state, which holds every private key.
_TYPES = ("server", "client", "admin")
_KEYS = {value for name, value in vars(PropKey).items() if name.isupper() and not value.startswith("_")}


def provision(project_file: Path, out: Path, renew: Sequence[str] = ()) -> dict[Kit, bool]:
    """Each participant's kit, and whether it is new. Those already in `out` stay as they are, and stay valid.

    The participants in `renew` get a new key and certificate under the same root; nothing else in their kits changes.
    """
    definition = _read_project(project_file)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out, prefix=".") as scratch:
        workspace = Path(scratch, AUTHORITY)
        workspace.mkdir(mode=0o700)
        if (out / AUTHORITY).exists():
            shutil.copytree(out / AUTHORITY, workspace, dirs_exist_ok=True)
        _forget_certificates(workspace, renew)
        built = _run_provisioner(project_file, definition, workspace)
        if others := [path.name for path in workspace.iterdir() if path != built.parent]:
            raise FedsegError(f"{out} belongs to the project '{others[0]}'. Restore that name, or give another --out.")
        kits = sorted(path for path in built.iterdir() if path.is_dir())
        refuse_if_any(
            f"{project_file} no longer matches these kits. Undo the change, or move them away to have them made again:",
            [str(out / kit.name) for kit in kits if kit.name not in renew and _differ(kit, out / kit.name)],
        )
        new = [kit for kit in kits if not (out / kit.name).exists()]
        for kit in new:
            _complete(Kit.open(kit))
        (out / AUTHORITY).mkdir(mode=0o700, exist_ok=True)
        shutil.copytree(built.parent / "state", out / AUTHORITY / built.parent.name / "state", dirs_exist_ok=True)
        for kit in kits:
            if kit in new:
                kit.rename(out / kit.name)
            elif kit.name in renew:
                shutil.copytree(kit / "startup", out / kit.name / "startup", dirs_exist_ok=True)
    return {Kit.open(out / kit.name): kit in new or kit.name in renew for kit in kits}


def _read_project(path: Path) -> dict[str, Any]:
    parse_yaml(path.read_bytes(), str(path))  # Names what FLARE's reading would pass over, such as a repeated key.
    definition = yaml.safe_load(path.read_bytes())
    participants = definition.get("participants") if isinstance(definition, dict) else None
    if not isinstance(participants, list) or not all(isinstance(one, dict) for one in participants):
        raise FedsegError(f"{path} has no list of `participants`. Start from a copy of provisioning/hospitals.yml.")
    check_site_names([str(one.get("name")) for one in participants if one.get("type") == "client"])
    refuse_if_any(
        f"{path} has mistakes that FLARE would pass over:",
        [f"{one.get('name')}: {mistake}" for one in participants for mistake in _mistakes(one)],
    )
    if any(one.get("connection_security", "mtls") != "mtls" for one in [definition, *participants]):
        raise FedsegError(f"{path} turns off mutual TLS. Remove `connection_security`.")
    return definition


def _mistakes(participant: dict[str, Any]) -> Iterator[str]:
    for key in participant.keys() - _KEYS:
        yield f"unknown key '{key}'. {suggest(str(key), _KEYS)}"
    if (kind := str(participant.get("type"))) not in _TYPES:
        yield f"unknown type '{kind}'. {suggest(kind, _TYPES)}"
    if kind == "admin" and (role := str(participant.get("role"))) not in ROLES:
        yield f"unknown role '{role}'. {suggest(role, ROLES)}"
    for key in participant.keys() & {"fed_learn_port", "admin_port"}:
        if participant[key] not in range(1, 65536):
            yield f"{key} must be a number from 1 to 65535, not {participant[key]!r}."


def on_record(out: Path) -> set[str]:
    """Everyone who has been given a certificate. FLARE cannot revoke one."""
    records = [read_json(path) for path in (out / AUTHORITY).glob("*/state/cert.json")]
    return {name for record in records for name, entry in record.items() if isinstance(entry, dict)}


def _forget_certificates(workspace: Path, names: Sequence[str]) -> None:
    """FLARE issues a certificate only to a participant that has none on record, expired or not."""
    for name in names:
        path = next(workspace.glob("*/state/cert.json"), None)
        record = read_json(path) if path else {}
        if path is None or not isinstance(record.pop(name, None), dict):
            raise FedsegError(f"--renew {name}: no such participant has been provisioned in this --out.")
        write_json(path, record)


def _run_provisioner(path: Path, definition: dict[str, Any], workspace: Path) -> Path:
    try:
        project = prepare_project(definition)
        with redirect_stderr(StringIO()):  # FLARE prints a traceback for each error that it also returns.
            context = Provisioner(str(workspace), prepare_builders(definition)).provision(project, logger=_Silence())
    except Exception as error:  # FLARE meets a wrong project file with errors of every type.
        raise FedsegError(f"FLARE cannot provision {path}: {error}. Compare it with hospitals.yml.") from error
    if context.get(CtxKey.BUILD_ERROR):
        # Its advice would throw the root certificate away, and with it every kit.
        cause = "; ".join(context.get_errors()).partition("Please delete")[0].strip()
        raise FedsegError(f"FLARE cannot provision {path}: {cause}")
    return Path(context[CtxKey.CURRENT_PROD_DIR])


class _Silence:
    debug = info = warning = error = staticmethod(lambda message: None)


def _differ(new: Path, existing: Path) -> bool:
    if not (existing / "startup").is_dir():
        return existing.exists()
    return bool(dircmp(new / "startup", existing / "startup").diff_files)


def _complete(kit: Kit) -> None:
    if kit.role == "admin":
        # The console looks for a relative path here, so `submit_job jobs/fedseg` works as typed.
        for name in shipped_jobs():
            Job.shipped(name).write_for_kits(kit.folder / "transfer/jobs" / name)
    else:
        apply_policy(kit)
