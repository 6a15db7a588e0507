const { maps, anatomy, corner, size, colours } = content;
const LEVELS = (colours.length - 1) / 2;
const PLANES = [[1, 2], [0, 2], [0, 1]]; // across and up, for a cut along x, y and z
const [menu, onlySignificant, readout] = ["select", "input", "output"].map((tag) => document.querySelector(tag));
const canvases = document.querySelectorAll("canvas");
let shown, point;

async function unpack(volume) {
  const bytes = Uint8Array.from(atob(volume.data), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  volume.voxels = new Int8Array(await new Response(stream).arrayBuffer());
}

// A map's second layer says which voxels are significant.
function valueAt(volume, [x, y, z], layer = 0) {
  let index = layer;
  for (let axis = 0; axis < 3; axis++) {
    const row = volume.toVoxel[axis];
    const voxel = Math.round(row[0] * x + row[1] * y + row[2] * z + row[3]);
    if (voxel < 0 || voxel >= volume.shape[axis]) return 0;
    index = index * volume.shape[axis] + voxel;
  }
  return volume.voxels[index];
}

function colourAt(place) {
  const grey = 1.75 * valueAt(anatomy, place);
  const value = valueAt(shown, place);
  // Without a threshold, weak values fade into the anatomy.
  const opacity = onlySignificant.checked ? valueAt(shown, place, 1) : Math.min(1, (2.5 * Math.abs(value)) / LEVELS);
  return colours[value + LEVELS].map((part) => opacity * part + (1 - opacity) * grey);
}

function draw() {
  canvases.forEach((canvas, axis) => {
    const [across, up] = PLANES[axis];
    const image = new ImageData(canvas.width, canvas.height);
    const place = [...point];
    for (let row = 0; row < canvas.height; row++) {
      for (let column = 0; column < canvas.width; column++) {
        place[across] = corner[across] + column;
        place[up] = corner[up] + canvas.height - 1 - row;
        const gaps = [across, up].map((one) => Math.abs(place[one] - point[one]));
        const onCross = Math.min(...gaps) === 0 && Math.max(...gaps) > 6;
        image.data.set([...(onCross ? [0, 158, 115] : colourAt(place)), 255], 4 * (row * canvas.width + column));
      }
    }
    const context = canvas.getContext("2d");
    context.putImageData(image, 0, 0);
    context.fillStyle = "#fff";
    if (axis) context.fillText("L", 2, 12);
  });
  const value = (valueAt(shown, point) * shown.step).toFixed(1);
  const verdict = valueAt(shown, point, 1) ? "significant" : "not significant";
  readout.value = `(${point.join(", ")}) mm: ${shown.statistic} ≈ ${value}, ${verdict}. Significant voxels: ${shown.significant}.`;
}

async function choose() {
  const chosen = maps[menu.selectedIndex];
  if (!chosen.voxels) await unpack(chosen);
  [shown, point] = [chosen, [...chosen.peak]];
  document.getElementById("low").textContent = (-LEVELS * shown.step).toFixed(1);
  document.getElementById("high").textContent = (LEVELS * shown.step).toFixed(1);
  draw();
}

canvases.forEach((canvas, axis) => {
  const [across, up] = PLANES[axis];
  [canvas.width, canvas.height] = [size[across], size[up]];
  canvas.style.width = `${(300 * size[across]) / Math.max(...size)}px`;
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    if (!event.buttons || !shown) return;
    const scale = canvas.width / canvas.clientWidth;
    point[across] = corner[across] + Math.floor(event.offsetX * scale);
    point[up] = corner[up] + canvas.height - 1 - Math.floor(event.offsetY * scale);
    draw();
  };
});
document.getElementById("ramp").style.background = `linear-gradient(to right, ${colours.map((one) => `rgb(${one})`)})`;
for (const { name } of maps) menu.add(new Option(name, name, false, name === content.first));
unpack(anatomy).then(choose).then(() => {
  menu.onchange = choose;
  onlySignificant.onchange = draw;
});
