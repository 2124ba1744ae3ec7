"""A user's project folder, and the commands that they would type in it."""

import io
import json
import shutil
import subprocess
import sys
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path

import typer
import yaml

from evalpipe.checks.options import open_valid_workspace
from evalpipe.cli import app
from evalpipe.cli.session import Options


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Folder:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)

    @property
    def project(self):
        return open_valid_workspace(self.root)

    def write(self, name, content):
        """Text or bytes as they are, and a list of rows as JSON Lines."""
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def configure(self, **sections):
        """Set sections of evalpipe.yaml, and keep the others."""
        file = self.root / "evalpipe.yaml"
        config = yaml.safe_load(file.read_text(encoding="utf-8")) if file.exists() else {}
        self.write(file.name, yaml.safe_dump(config | sections, sort_keys=False))

    def copy_to(self, root, without=()):
        shutil.copytree(self.root, root, ignore=shutil.ignore_patterns(*without), dirs_exist_ok=True)
        return Folder(root)

    def run(self, *arguments):
        """A command in this process, which saves the seconds that its imports take."""
        out, err = io.StringIO(), io.StringIO()
        options = Options(self.root, as_json=False, out=out)
        with redirect_stderr(err):
            status = typer.main.get_command(app).main(list(arguments), standalone_mode=False, obj=options)
        return Ran(status or 0, out.getvalue(), err.getvalue())

    def json(self, *arguments, status=0):
        ran = self.run(*arguments, "--json")
        assert ran.status == status, ran.out[:1500] + ran.err
        return ran.json

    def error(self, *arguments):
        ran = self.run(*arguments)
        assert ran.status == 2, ran.out + ran.err
        assert "internal error" not in ran.err, ran.err
        return ran.err

    def sql(self, query):
        return self.json("sql", query)["rows"]

    def start(self, *arguments, python=(), **options):
        """A command in a process of its own."""
        command = [sys.executable, *python, "-m", "evalpipe", "-C", str(self.root), *arguments]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)

    def shell(self, *arguments, **options):
        process = self.start(*arguments, **options)
        out, err = process.communicate(timeout=120)
        return Ran(process.returncode, out, err)
