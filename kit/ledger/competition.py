"""Which competition a workspace's data is from, and how to send a submission to it."""

from kit.ledger import published
from kit.ledger.kaggle import NSURL_SLUG
from kit.workspace.layout import Workspace
from kit.workspace.manifest import Manifest
from kit.workspace.prepared_files import is_prepared, read_manifest


def is_nsurl(manifest: Manifest) -> bool:
    return manifest.hashes.get("test") == published.NSURL_TEST_HASH


def competition_of(manifest: Manifest) -> str | None:
    return manifest.competition or (NSURL_SLUG if is_nsurl(manifest) else None)


def how_to_send(workspace: Workspace, name: str, manifest: Manifest) -> list[str]:
    """Ends with a command that works as it stands, which `submit` does only once the competition is known."""
    command = workspace.command("leaderboard", "submit", name)
    if competition_of(manifest):
        return [f"Next: {command}"]
    sending = f"To send {name}, run `{command}` with --competition and the name in the competition's address."
    return [*([] if manifest.sample else [sending]), f"Next: {workspace.command('report')}"]


def manifest_if_any(workspace: Workspace) -> Manifest:
    return read_manifest(workspace) if is_prepared(workspace) else Manifest()
