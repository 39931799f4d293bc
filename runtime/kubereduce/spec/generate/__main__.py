"""Rewrites the generated files. Run it from the project's root."""

from pathlib import Path

from kubereduce.spec.generate import generated_files

for name, text in generated_files().items():
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    print(name)
