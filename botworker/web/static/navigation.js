// Keeps the numbers in the navigation up to date, so that a page left open shows new work.

async function recount() {
  if (document.hidden) return;
  const response = await fetch("/admin/api/open").catch(() => null);
  if (!response?.ok) return;
  const counts = await response.json();
  for (const badge of document.querySelectorAll("[data-open]")) {
    const paths = badge.dataset.open.split(" ");
    const count = paths.reduce((sum, path) => sum + (counts[path] ?? 0), 0);
    badge.closest("a").href = paths.find((path) => counts[path]) ?? paths[0];
    badge.firstChild.textContent = count;
    badge.hidden = !count;
  }
}

setInterval(recount, 10_000);
document.addEventListener("visibilitychange", recount);
