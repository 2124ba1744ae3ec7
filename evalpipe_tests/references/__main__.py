"""Write docs/reference/ from the code: python -m evalpipe_tests.references"""

from evalpipe_tests.references.pages import FOLDER, PAGES, text_of

for name in PAGES if __name__ == "__main__" else ():
    (FOLDER / name).write_text(text_of(name), encoding="utf-8", newline="\n")
    print(f"Wrote {FOLDER / name}")
