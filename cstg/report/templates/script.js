// Every page reads without this. It adds searching, sorting, saving and opening a feature.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const make = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });
const dialog = document.querySelector("dialog");
document.documentElement.classList.add("scripted");

function show(...parts) {
  dialog.lastElementChild.replaceChildren(...parts);
  dialog.open || dialog.showModal();
}

function save(name, type, text) {
  if (window.origin === "null" && window.top !== window) {
    // A sandboxed frame, such as MLflow's, blocks downloads.
    const box = Object.assign(make("textarea", text), { readOnly: true, ariaLabel: name });
    show(make("p", `This frame blocks downloads. Copy the text into ${name}, or open the page on its own.`), box);
    return box.select();
  }
  const href = URL.createObjectURL(new Blob([type === "text/csv" ? "\ufeff" : "", text], { type }));
  Object.assign(make("a", ""), { href, download: name }).click();
}

function csv(rows) {
  const field = (cell) => {
    let text = cell.textContent.trim();
    if (cell.matches("td") && cell.cellIndex >= cell.closest("table")?.dataset.words) text = text.replaceAll("−", "-").replaceAll(",", "");
    else if (/^[=+\-@]/.test(text)) text = "'" + text; // or a spreadsheet would run it
    return `"${text.replaceAll('"', '""')}"`;
  };
  return rows.map((row) => [...row.cells].map(field).join(",") + "\r\n").join("");
}

// A figure with the notes under it, and the heading above it if it has no caption.
function withWords(figure) {
  const parts = [figure], before = figure.previousElementSibling;
  while (parts.at(-1).nextElementSibling?.matches(figure.closest("#discoveries") ? "p" : "p.soft")) parts.push(parts.at(-1).nextElementSibling);
  return !figure.querySelector("figcaption") && before?.matches("h2, h3") ? [before, ...parts] : parts;
}

// A figure as the browser has laid it out, in plain shapes and text.
function svg(figure) {
  const parts = withWords(figure), range = document.createRange();
  range.setStartBefore(parts[0]);
  range.setEndAfter(parts.at(-1));
  const frame = range.getBoundingClientRect();
  const image = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const add = (tag, attributes) => {
    const shape = image.appendChild(document.createElementNS(image.namespaceURI, tag));
    for (const name in attributes) shape.setAttribute(name, attributes[name]);
    return shape;
  };
  for (const element of parts.flatMap((part) => [part, ...all("*", part)])) {
    if (!element.getClientRects().length || element.closest("button, title")) continue;
    const style = getComputedStyle(element), { x, y, width, height } = element.getBoundingClientRect();
    const font = { "font-size": style.fontSize, "font-weight": style.fontWeight };
    if (element instanceof SVGGeometryElement || element instanceof SVGTextElement) {
      const m = element.getScreenCTM(), shape = {};
      for (const name of "fill stroke stroke-width stroke-dasharray opacity text-anchor".split(" "))
        shape[name] = style.getPropertyValue(name);
      for (const name of "x y dy x1 y1 x2 y2 cx cy r width height".split(" ")) {
        const length = element[name]?.baseVal;
        if (length) shape[name] = length.value ?? (length.length ? length[0].value : 0);
      }
      if (element.points) shape.points = [...element.points].map((p) => p.matrixTransform(m)).map((p) => [p.x, p.y]).join(" ");
      else shape.transform = `matrix(${[m.a, m.b, m.c, m.d, m.e, m.f]})`;
      if (element.hasAttribute("d")) shape.d = element.getAttribute("d");
      if (element.localName === "text") add("text", { ...shape, ...font }).textContent = element.textContent;
      else add(element.localName, shape);
      continue;
    }
    if (style.backgroundColor !== "rgba(0, 0, 0, 0)")
      add("rect", { x, y, width, height, fill: style.backgroundColor, stroke: element.matches(".stable") ? "#000" : "none" });
    for (const node of [...element.childNodes].filter((one) => one instanceof Text)) {
      let line, last;
      for (const word of node.data.matchAll(/\S+/g)) {
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        const [box] = range.getClientRects(), upright = style.writingMode === "horizontal-tb";
        if (!box) continue;
        const across = upright ? box.top + 0.8 * box.height : box.left + 0.8 * box.width;
        const transform = upright ? `translate(${box.left} ${across})` : `translate(${across} ${box.bottom}) rotate(-90)`;
        if (across === last) line.textContent += " " + word[0];
        else (line = add("text", { transform, fill: style.color, ...font })).textContent = word[0];
        last = across;
      }
    }
  }
  const width = Math.max(frame.width, ...all(".scroll", figure).map((one) => one.scrollWidth)) + 16;
  const size = { viewBox: [frame.x - 8, frame.y - 8, width, frame.height + 16].join(" "), width, height: frame.height + 16 };
  for (const name in size) image.setAttribute(name, size[name]);
  image.setAttribute("font-family", getComputedStyle(figure).fontFamily);
  return new XMLSerializer().serializeToString(image);
}

// The table of features. Only a page of its rows is in the document, which keeps it quick.
const table = document.querySelector("#feature-table"), search = document.querySelector("#search");
const rows = all("#features tbody tr");
let matches = rows, shown = 0;

function turn(count) {
  table.tBodies[0].replaceChildren(...matches.slice(0, (shown = Math.min(count, matches.length))));
  document.querySelector("#count").value = `${shown.toLocaleString("en")} of ${matches.length.toLocaleString("en")} shown`;
  document.querySelector("#more").hidden = shown === matches.length;
}

function filter() {
  const wanted = search.value.trim().toLowerCase(), text = (row, at) => row.cells[at].textContent.toLowerCase();
  const found = rows.filter((row) => text(row, 0).includes(wanted) || text(row, 1).startsWith(wanted));
  matches = [...new Set([...found.filter((row) => text(row, 0) === wanted), ...found])];
  turn(30);
}

function sort(heading) {
  const sign = heading.ariaSort === "ascending" || (!heading.ariaSort && "down" in heading.dataset) ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const keys = new Map(rows.map((row) => [row, row.cells[heading.cellIndex].textContent]));
  const number = (text) => parseFloat(text.replace("<1", "0.5").replace("≤", ""));
  const compare = "number" in heading.dataset ? (a, b) => number(a) - number(b) : new Intl.Collator("en", { numeric: true }).compare;
  rows.sort((a, b) => !keys.get(a) - !keys.get(b) || sign * compare(keys.get(a), keys.get(b)) || 0);
  filter();
}

// A feature without a card of its own opens as its row and its gates.
function open(row) {
  const list = make("dl", ""), gates = row.dataset.gates?.split(" ");
  for (const cell of [...row.cells].slice(1))
    if (cell.textContent) list.append(make("dt", table.rows[0].cells[cell.cellIndex].textContent), make("dd", cell.textContent));
  all("#contexts li").forEach((context, k) => list.append(make("dt", context.textContent), make("dd", gates?.[k] ?? "0.00")));
  const meaning = all("#statuses dt").find((term) => term.textContent === row.cells[1].textContent);
  show(make("h3", row.cells[0].textContent), make("p", meaning.nextElementSibling.textContent), list);
}

if (table) {
  document.querySelector("#rest")?.remove();
  for (const { cells: [name] } of rows) if (!name.firstElementChild) name.replaceChildren(make("button", name.textContent));
  for (const heading of table.rows[0].cells) heading.replaceChildren(make("button", heading.textContent));
  search.addEventListener("input", filter);
  filter();
}
for (const figure of all("figure")) figure.append(Object.assign(make("button", "Save as SVG"), { className: "save" }));

document.addEventListener("click", (event) => {
  if (event.target === dialog) return dialog.close();
  const control = event.target.closest("a[href^='#'], button");
  if (!control) return;
  if (control.matches("a")) {
    event.preventDefault(); // such links are dead in a sandboxed frame
    const target = document.getElementById(control.getAttribute("href").slice(1));
    if (target.matches(".feature")) return show(make("h3", target.firstElementChild.firstChild.textContent), target.lastElementChild.cloneNode(true));
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.scrollIntoView();
  } else if (control.matches("#close")) dialog.close();
  else if (control.matches("#more")) turn(shown + 300);
  else if (control.matches("#save-features")) save("features.csv", "text/csv", csv([table.rows[0], ...matches]));
  else if (control.matches("#save-effects")) save("effects-table.csv", "text/csv", csv(all("#effect-table tr")));
  else if (control.matches("#save-coefficients")) save("coefficients.csv", "text/csv", csv(all("#coefficients-table tr")));
  else if (control.matches(".save")) save("figure.svg", "image/svg+xml", svg(control.parentNode));
  else if (control.matches("thead *")) sort(control.parentNode);
  else open(control.closest("tr"));
});

// On a narrow axis, a label that would run into the one before it is hidden.
function thin(axis) {
  let before;
  for (const label of all(":scope > text:not(.end, .zone, .name)", axis)) {
    const box = label.getBoundingClientRect(), collides = before?.top === box.top && box.left < before.right + 4;
    label.style.opacity = collides ? 0 : "";
    if (!collides) before = box;
  }
}
const axes = new ResizeObserver((changed) => changed.forEach(({ target }) => all("svg", target).forEach(thin)));
for (const part of [...all("figure"), dialog]) axes.observe(part);

let folded = [];
addEventListener("beforeprint", () => (folded = all("details:not([open])")).forEach((one) => (one.open = true)));
addEventListener("afterprint", () => folded.forEach((one) => (one.open = false)));
