"""A backup store that keeps a volume's metadata, as the real ones do, and no data.

A volume with the metadata `lab_fail=backup` cannot be backed up.
"""

import io
import os
from pathlib import Path
from typing import Any

from cinder import objects
from cinder.backup import driver, manager
from cinder.volume import volume_utils

from lab_volume import nothing, slow

# There is no disk to attach.
volume_utils.brick_get_connector_properties = lambda *args, **kwargs: {}
manager.BackupManager._attach_device = lambda *args, **kwargs: {"device": {"path": io.BytesIO()}}
manager.BackupManager._detach_device = nothing


def file_of(backup: objects.Backup) -> Path:
    return Path(os.environ["LAB_RUN"], "tmp", f"{backup.id}.json")


class Driver(driver.BackupDriver):
    def backup(self, backup: objects.Backup, *args: Any, **kwargs: Any) -> None:
        slow(self)
        if self.db.volume_metadata_get(self.context, backup.volume_id).get("lab_fail") == "backup":
            raise RuntimeError("lab_fail asked the backup to fail")
        file_of(backup).write_text(self.get_metadata(backup.volume_id))

    def restore(self, backup: objects.Backup, volume_id: str, *args: Any, **kwargs: Any) -> None:
        slow(self)
        self.put_metadata(volume_id, file_of(backup).read_text())

    def delete_backup(self, backup: objects.Backup) -> None:
        file_of(backup).unlink(missing_ok=True)
