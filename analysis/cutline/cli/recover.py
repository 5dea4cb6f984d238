from pathlib import Path

from cutline.store.recovery import Recovery, recover


def command(folder: Path | None) -> Recovery:
    """Restore a damaged or missing ledger or settings file from its last good copy."""
    return recover(folder)
