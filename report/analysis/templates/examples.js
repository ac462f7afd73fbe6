// Searching the examples.

const search = document.getElementById("search");
const found = document.getElementById("found");
const examples = [...document.querySelectorAll("#examples li")];

function showMatches() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const example of examples) {
    const text = example.textContent.toLowerCase();
    example.hidden = !words.every((word) => text.includes(word));
  }
  const shown = examples.filter((example) => !example.hidden);
  found.textContent = `${shown.length} of ${examples.length}`;
}

if (search) {
  search.addEventListener("input", showMatches);
  showMatches();
}
