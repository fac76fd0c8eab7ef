"""Where the user's own files are kept. ONNXSMITH_HOME puts them all in one folder."""

import os
from pathlib import Path


def config_folder() -> Path:
    """Settings and the schema library."""
    if home := os.environ.get("ONNXSMITH_HOME"):
        return Path(home)
    import platformdirs

    return platformdirs.user_config_path("onnxsmith", appauthor=False)


def state_folder() -> Path:
    """Recovery files and the log, which are large or belong to this machine."""
    if home := os.environ.get("ONNXSMITH_HOME"):
        return Path(home)
    import platformdirs

    return platformdirs.user_state_path("onnxsmith", appauthor=False)
