// Sends a route's form from the page, and shows the answer under it.
for (const form of document.querySelectorAll(".route form")) {
  // These are off without a script, since a form would send them empty.
  for (const field of form.querySelectorAll(":disabled")) field.disabled = false;

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const url = new URL(form.getAttribute("action"), location.href);
    // fetch refuses an address that carries a login.
    url.username = url.password = "";
    url.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const body = form.querySelector("textarea")?.value;
    const token = form.querySelector("[type=password]")?.value;
    const headers = {
      ...(body !== undefined && { "Content-Type": "application/json" }),
      ...(token && { Authorization: `Bearer ${token}` }),
    };
    const { method } = form.dataset;
    const shown = Object.assign(document.createElement("pre"), { tabIndex: 0 });
    try {
      const response = await fetch(url, { method, headers, body });
      const answer = JSON.stringify(await response.json(), null, 2);
      shown.textContent = `${method} ${url}\n${response.status} ${response.statusText}\n\n${answer}`;
    } catch {
      shown.textContent = `${method} ${url}\nThe server gave no answer in JSON.`;
    }
    form.nextElementSibling.replaceChildren(shown);
  });
}
