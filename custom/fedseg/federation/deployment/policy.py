"""What a kit allows. Stock kits run job code, let the project's admin read a site's files, and stream its errors."""

from pathlib import Path
from typing import Any

from fedseg.federation.deployment.kit import Kit
from fedseg.federation.job import AGGREGATOR, EXECUTOR, GENERATOR, WORKFLOW
from fedseg.files import read_json, write_json

ALLOWED_CLASSES = [WORKFLOW, AGGREGATOR, EXECUTOR, GENERATOR]
ROLES = ("project_admin", "lead", "org_admin", "member")
_STORAGE = "fedseg.federation.KitStorage"
_LOG_STREAMING = ("SiteLogStreamer", "JobLogStreamer", "JobLogReceiver")
_HEARTBEAT_TIMEOUT = 120  # Seconds of silence after which the server drops a site. FLARE's own wait is 600.


def apply_policy(kit: Kit) -> None:
    """Write `local/authorization.json` and `local/resources.json`. Other settings in the latter are kept."""
    local = kit.folder / "local"
    resources = read_json(_in_force(local / "resources.json"))
    resources |= {"class_list_enforcement_mode": "enforce", "class_allow_list": ALLOWED_CLASSES}
    resources["components"] = [one for one in resources["components"] if not one["path"].endswith(_LOG_STREAMING)]
    if kit.role == "server":
        _keep_stores_in_kit(resources)
        resources["servers"][0]["heart_beat_timeout"] = _HEARTBEAT_TIMEOUT
    else:
        resources["allow_log_streaming"] = False
    write_json(local / "resources.json", resources)
    write_json(local / "authorization.json", {"format_version": "1.0", "permissions": _permissions(kit)})


def _permissions(kit: Kit) -> dict[str, dict[str, str]]:
    # Operating a site reveals its paths and hardware, so that is for the hospital's own people.
    everyone = {"view": "any", "byoc": "none", "shell_commands": "none", "configure_job_log": "none"}
    operator = everyone | {"operate": "o:site"}

    def over_jobs(whose: str) -> dict[str, str]:
        return dict.fromkeys(("manage_job", "download_job"), whose)

    return {
        "project_admin": everyone
        | over_jobs("any")
        | {"submit_job": "any", "clone_job": "any", "operate": "any" if kit.role == "server" else "o:site"},
        "lead": operator | over_jobs("n:submitter") | {"submit_job": "any", "clone_job": "n:submitter"},
        "org_admin": operator | over_jobs("o:submitter"),
        "member": everyone,
    }


def _keep_stores_in_kit(resources: dict[str, Any]) -> None:
    """FLARE's default is the system's temporary folder: shared with other users, and emptied at a restart."""
    components = {one["id"]: one for one in resources["components"]}
    if components["job_manager"]["args"]["uri_root"].startswith("/tmp/"):
        components["job_manager"]["args"]["uri_root"] = "store/jobs"
        components["job_store"].update(path=_STORAGE, args={})
    snapshots = resources["snapshot_persistor"]["args"]
    if snapshots["storage"]["args"].get("root_dir", "").startswith("/tmp/"):
        snapshots["storage"] = {"path": _STORAGE, "args": {"folder": "store/snapshots"}}


def _in_force(path: Path) -> Path:
    return path if path.exists() else path.with_name(f"{path.name}.default")
