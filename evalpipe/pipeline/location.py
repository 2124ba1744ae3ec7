"""The code location that workspace.yaml names: the project in $EVALPIPE_PROJECT, or else in the working folder."""

import os
from pathlib import Path

from evalpipe.checks.options import open_valid_workspace
from evalpipe.config.project import CONFIG_FILE, Config
from evalpipe.pipeline.definitions import definitions
from evalpipe.pipeline.instance import PROJECT_VARIABLE
from evalpipe.pipeline.launch import Launch
from evalpipe.store.workspace import Workspace

_folder = Path(os.environ.get(PROJECT_VARIABLE, ".")).resolve()
# Outside any project the asset graph can still be browsed.
_is_project = PROJECT_VARIABLE in os.environ or (_folder / CONFIG_FILE).exists()
if _is_project:
    # The users' code finds its files as it does under a command. A run's process loads this module again, from there.
    os.environ[PROJECT_VARIABLE] = str(_folder)
_project = open_valid_workspace(_folder) if _is_project else Workspace(_folder, Config())
os.chdir(_folder)
defs = definitions(Launch(_project, is_served=True))
