"""Finished measurements, stored one to a file, so that a benchmark can be stopped, or rerun in part."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cells:
    folder: Path
    again: bool

    @classmethod
    def add_flags(cls, parser):
        parser.add_argument("--out", type=Path, default=Path(__file__).parent / "out")
        parser.add_argument("--again", action="store_true", help="measure anew what --out has stored")

    def get(self, name, measure):
        """The stored cell of this name, or else the JSON values that `measure()` returns."""
        path = self.folder / f"{name}.json"
        if self.again or not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(measure()))
        return json.loads(path.read_text())
