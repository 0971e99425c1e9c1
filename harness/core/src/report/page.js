const filter = document.getElementById("filter");
const rows = [...document.querySelectorAll("#frames tr")];

function applyFilter() {
  const wanted = filter.value.toLowerCase();
  for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
  document.getElementById("count").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

filter.value = new URLSearchParams(location.search).get("filter") ?? "";
filter.addEventListener("input", applyFilter);
applyFilter();
