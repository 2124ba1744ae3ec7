// The heat map is one stop for the Tab key, however many cells it has. The arrow keys move within it.

const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

for (const table of document.querySelectorAll(".heat table")) {
  const buttons = table.querySelectorAll("button");
  buttons.forEach((button, place) => (button.tabIndex = place ? -1 : 0));
  table.addEventListener("keydown", (event) => {
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    const [down, across] = STEPS[event.key];
    const cell = event.target.closest("td");
    let [row, column] = [cell.parentElement.rowIndex, cell.cellIndex];
    while (table.rows[(row += down)] && (column += across) >= 0 && column < table.rows[0].cells.length) {
      const next = table.rows[row].cells[column]?.querySelector("button");
      if (next?.checkVisibility()) return next.focus();
    }
  });
}
