// On a phone a table's rows become blocks, in which each cell needs its column's heading.

for (const cell of document.querySelectorAll("td")) {
  cell.dataset.heading = cell.closest("table").rows[0].cells[cell.cellIndex]?.textContent.trim() ?? "";
}
