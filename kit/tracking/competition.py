"""Which competition a workspace's data is from, and how to send a submission to it."""

from typing import Any

from kit.tracking import published
from kit.tracking.kaggle import NSURL_SLUG
from kit.workspace.layout import Workspace
from kit.workspace.prepared import is_prepared, read_manifest


def is_nsurl(manifest: dict[str, Any]) -> bool:
    return manifest.get("hashes", {}).get("test") == published.NSURL_TEST_HASH


def competition_of(manifest: dict[str, Any]) -> str | None:
    return manifest.get("competition", NSURL_SLUG if is_nsurl(manifest) else None)


def how_to_send(workspace: Workspace, name: str, manifest: dict[str, Any]) -> list[str]:
    """Ends with a command that works as it stands, which `submit` does only once the competition is known."""
    command = workspace.command("leaderboard", "submit", name)
    if competition_of(manifest):
        return [f"Next: {command}"]
    sending = f"To send {name}, run `{command}` with --competition and the name in the competition's address."
    return [*([] if manifest.get("sample") else [sending]), f"Next: {workspace.command('report')}"]


def manifest_if_any(workspace: Workspace) -> dict[str, Any]:
    return read_manifest(workspace) if is_prepared(workspace) else {}
