const collator = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const compare = heading.classList.contains("number")
    ? (a, b) => Number(a.dataset.key.replace("inf", "Infinity")) - Number(b.dataset.key.replace("inf", "Infinity"))
    : (a, b) => collator.compare(a.textContent, b.textContent);
  const cells = [...body.rows].map((row) => row.cells[heading.cellIndex]);
  const isMissing = (cell) => cell.classList.contains("missing");
  const known = cells.filter((cell) => !isMissing(cell)).sort((a, b) => direction * compare(a, b));
  body.replaceChildren(...[...known, ...cells.filter(isMissing)].map((cell) => cell.parentNode));
}

for (const heading of document.querySelectorAll("th")) heading.onclick = () => sortBy(heading);

for (const box of document.querySelectorAll("input[type=search]")) {
  box.oninput = () => {
    for (const row of box.parentNode.querySelector("tbody").rows) {
      row.hidden = !row.textContent.toLowerCase().includes(box.value.toLowerCase());
    }
  };
}

onbeforeprint = () => document.querySelectorAll("details").forEach((part) => (part.open = true));
