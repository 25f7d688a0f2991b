// Fetches the sections that the server has drawn, and replaces those that have changed.
const PERIOD = 500, PATIENCE = 3000; // ms
const board = document.getElementById("board"), offline = document.getElementById("offline");

function show(html) {
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  const parts = [...fresh.content.children], shown = [...board.children];
  if (parts.map(part => part.id).join() !== shown.map(part => part.id).join()) {
    board.replaceChildren(...parts);
  } else { // untouched sections keep the reader's selection
    parts.forEach((part, at) => part.isEqualNode(shown[at]) || shown[at].replaceWith(part));
  }
}

async function refresh() {
  const request = new AbortController(), timer = setTimeout(() => request.abort(), PATIENCE);
  try {
    const response = await fetch("board", { signal: request.signal });
    if (response.ok) show(await response.text());
    offline.hidden = response.ok;
  } catch {
    offline.hidden = false;
  }
  clearTimeout(timer);
  document.title = offline.hidden ? board.firstElementChild.dataset.title : "No connection | simgap";
  setTimeout(refresh, PERIOD);
}

refresh();
