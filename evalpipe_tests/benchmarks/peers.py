"""Other tools, installed from their registries into a folder of their own. None is a dependency of evalpipe."""

import os
import subprocess
import sys
import venv
from pathlib import Path

from evalpipe_tests.benchmarks.measuring import cost_of
from evalpipe_tests.endpoint import unused_url

HOME = Path(sys.prefix) / "peers"
FROM_PYPI = ("arize-phoenix-evals==3.9.4", "openai==3.77.0", "pandas==3.1.2", "pyarrow")
PROMPTFOO = "promptfoo@0.126.0"
"""It needs Node.js 22.22 or later on PATH."""


def script(name, *arguments):
    """The cost of one of peer_scripts/, in the peers' Python."""
    python, installed = HOME / "python/bin/python", HOME / "python" / "+".join(FROM_PYPI)
    if not installed.exists():
        venv.create(HOME / "python", with_pip=True, symlinks=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *FROM_PYPI], check=True, stdout=sys.stderr)
        installed.touch()
    return cost_of([python, Path(__file__).with_name("peer_scripts") / f"{name}.py", *map(str, arguments)])


def promptfoo(folder, *arguments):
    prefix = HOME / PROMPTFOO
    program = prefix / "node_modules/.bin/promptfoo"
    if not program.exists():
        install = ["npm", "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", PROMPTFOO]
        subprocess.run(install, check=True, stdout=sys.stderr)
    off = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION", "DEBUG_LOG", "ERROR_LOG")
    # With telemetry off it still reports that telemetry is off. A proxy that is not there keeps that on this machine.
    proxy = {"https_proxy": unused_url(), "no_proxy": "127.0.0.1"}
    settings = {f"PROMPTFOO_DISABLE_{name}": "1" for name in off} | proxy | {k.upper(): v for k, v in proxy.items()}
    settings |= {"PROMPTFOO_CONFIG_DIR": str(folder.root / "promptfoo"), "OPENAI_API_KEY": "none"}
    return cost_of([program, *arguments], cwd=folder.root, env=os.environ | settings)
