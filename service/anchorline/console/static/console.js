// Forms are sent in the background, so that a refusal appears beside the form and the chosen file
// and options are still there to mend. Every page also works without this script.

async function parsed(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function save(response, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = name;
  link.click();
}

function box(kind, textContent) {
  return Object.assign(document.createElement("div"), { className: `box ${kind}`, textContent });
}

function show(form, content) {
  let slot = form.querySelector("[data-outcome]");
  if (!slot) {
    slot = form.appendChild(document.createElement("div"));
    slot.dataset.outcome = "";
    slot.tabIndex = -1;
  }
  slot.replaceChildren(content);
  slot.focus();
}

async function send(form, button) {
  const body = new FormData(form, button);
  const response = await fetch(form.getAttribute("action"), { method: "POST", body });
  const file = /filename="(.*)"/.exec(response.headers.get("Content-Disposition") ?? "");
  if (response.redirected) {
    location.assign(response.url);
  } else if (file) {
    await save(response, file[1]);
    const warning = decodeURIComponent(response.headers.get("File-Warnings") ?? "");
    const saved = box(warning ? "look" : "fine", `Saved as ${file[1]}.`);
    for (const textContent of warning.split("\n").filter(Boolean)) {
      saved.append(Object.assign(document.createElement("p"), { textContent }));
    }
    show(form, saved);
  } else {
    const outcome = (await parsed(response)).getElementById("outcome");
    show(form, outcome ?? box("blocks", `The service answered with status ${response.status}.`));
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  try {
    await send(form, event.submitter);
  } catch {
    show(form, box("blocks", "The form could not be sent. If its file was changed, choose it again."));
  } finally {
    form.ariaBusy = null;
  }
});

// What is published is what was previewed, so a changed tick needs a new preview first.
document.getElementById("findings")?.addEventListener("change", ({ currentTarget }) => {
  const changed = [...currentTarget.elements].some((tick) => tick.checked !== tick.defaultChecked);
  document.getElementById("publish")?.toggleAttribute("disabled", changed);
});

// A part of the page with the id "live" is kept current, and the page reloads when it is gone.
async function follow() {
  try {
    const response = await fetch(location.href);
    const fresh = (await parsed(response)).getElementById("live");
    if (fresh) document.getElementById("live").replaceWith(fresh);
    else if (response.status < 500) return location.reload();
  } catch {
    // The service may be restarting: ask again.
  }
  setTimeout(follow, 500);
}

if (document.getElementById("live")) setTimeout(follow, 200);
