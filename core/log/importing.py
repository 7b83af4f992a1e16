from polyrec.core.syncing.importing import ImportCounts, commit_import

__all__ = ["ImportCounts", "commit_import"]
